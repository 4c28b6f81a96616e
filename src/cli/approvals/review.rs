//! Finding and deciding an approval at the terminal, for the single commands and for `watch` alike.

use crate::approval::{ApprovalView, DecideError, Decider, Decision, Intent, Links, Reviewer};
use crate::cli::context::{Handles, actor};
use crate::cli::outcome::Result;
use crate::config::Config;
use crate::id::ApprovalId;
use crate::ledger::Ledger;

/// Records the terminal's decision, and says what now stands.
pub async fn decide(handles: &Handles, id: ApprovalId, decision: Decision) -> Result<String> {
    let reviewer = Reviewer::without_vote(actor());
    let intent = Intent::of(&decision, &reviewer);
    let closed = handles.gate.decide(id.clone(), decision, reviewer).await.map_err(|error| match error {
        DecideError::NoAnswer => format!("{id}: {error}. Give it with --answer"),
        _ => format!("{id}: {error}"),
    })?;
    let mut sentences = vec![format!("{id} is {}.", closed.state)];
    sentences.extend(intent.notes(&closed, handles.clock.now()));
    Ok(sentences.join(" "))
}

pub async fn find(ledger: &Ledger, id: &ApprovalId) -> Result<ApprovalView> {
    let wanted = id.clone();
    let view = ledger.read(move |tx| ApprovalView::find(tx, &wanted)).await?;
    Ok(view.ok_or_else(|| format!("{id}: {}", DecideError::Unknown))?)
}

pub async fn links(config: &Config, ledger: &Ledger) -> Result<Links> {
    Ok(Links::new(&config.settings.admin, None, ledger.link_key().await?))
}
