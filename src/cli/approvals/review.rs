//! Finding and deciding an approval at the terminal, for the single commands and for `watch` alike.

use crate::approval::{ApprovalView, DecideError, Decider, Decision, Links, Reviewer, parked_note};
use crate::cli::context::{Handles, actor};
use crate::cli::outcome::Result;
use crate::config::Config;
use crate::id::ApprovalId;
use crate::ledger::{Ledger, Scope};
use crate::wire::Kind;

/// Records the terminal's decision, and says what now stands.
pub async fn decide(handles: &Handles, id: ApprovalId, decision: Decision) -> Result<String> {
    let scope = decision.scope;
    let reviewer = Reviewer::without_vote(actor());
    let closed = handles.gate.decide(id.clone(), decision, reviewer).await.map_err(|error| match error {
        DecideError::NoAnswer => format!("{id}: {error}. Give it with --answer"),
        _ => format!("{id}: {error}"),
    })?;
    // A repeat of an approval is no error, but it does not widen the first.
    let covered = match closed.kind {
        Kind::Sampling | Kind::Elicitation => "Later asks of its class",
        Kind::Tool => "Later calls of its tool, with this exact definition and any arguments,",
    };
    let grant = match closed.ruling.as_ref().map_or(Scope::Once, |ruling| ruling.scope) {
        Scope::Once if scope == Scope::Once => String::new(),
        standing if standing == Scope::Once || !closed.can_grant() => " It made no grant.".to_owned(),
        Scope::Always => format!(" {covered} are granted until you revoke that."),
        _ => format!(" {covered} are granted for this session."),
    };
    let parked = parked_note(&closed, handles.clock.now()).map(|note| format!(" It is parked. {note}"));
    Ok(format!("{id} is {}.{grant}{}", closed.state, parked.unwrap_or_default()))
}

pub async fn find(ledger: &Ledger, id: &ApprovalId) -> Result<ApprovalView> {
    let wanted = id.clone();
    let view = ledger.read(move |tx| ApprovalView::find(tx, &wanted)).await?;
    Ok(view.ok_or_else(|| format!("{id}: {}", DecideError::Unknown))?)
}

pub async fn links(config: &Config, ledger: &Ledger) -> Result<Links> {
    Ok(Links::new(&config.settings.admin, None, ledger.link_key().await?))
}
