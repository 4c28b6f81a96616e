//! Finding and deciding an approval at the terminal, for the single commands and for `watch` alike.

use super::answer;
use crate::approval::{ApprovalView, DecideError, Decider, Decision, Intent, Links, Reviewer};
use crate::cli::context::{Handles, actor};
use crate::cli::outcome::Result;
use crate::config::Config;
use crate::id::{self, ApprovalId};
use crate::ledger::{ApprovalState, Ledger};
use crate::policy::Action;

/// Records the terminal's decision, and says what now stands.
pub async fn decide(handles: &Handles, id: ApprovalId, decision: Decision) -> Result<String> {
    let reviewer = Reviewer::without_vote(actor());
    let intent = Intent::of(&decision, &reviewer);
    let action = decision.answer.as_deref().and_then(answer::action);
    let name = id::short(id.as_str());
    let closed = handles.gate.decide(id, decision, reviewer).await.map_err(|error| match error {
        DecideError::NoAnswer => format!("{name}: {error}. Give it with --answer"),
        _ => format!("{name}: {error}"),
    })?;
    let how = match action {
        _ if closed.state != ApprovalState::Approved => String::new(),
        Some(action @ (Action::Decline | Action::Cancel)) => format!(", with the answer `{action}`"),
        _ if closed.is_edited() => ", as edited".to_owned(),
        _ => String::new(),
    };
    let mut sentences = vec![format!("{name} is {}{how}.", closed.state)];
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
