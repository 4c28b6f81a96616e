//! What came of a decision, in words for whoever made it. The inbox, the API and the terminal all say the same.

use super::{Decision, Reviewer, parked_note};
use crate::ledger::{Approval, ApprovalState, Ruling, Scope};
use crate::text::Visible;
use crate::time::Time;
use crate::wire::Kind;

/// What a reviewer meant their decision to be, to hold against what stands afterwards.
pub struct Intent {
    actor: String,
    by: Option<String>,
    reason: Option<String>,
    pub scope: Scope,
}

impl Intent {
    pub fn of(decision: &Decision, reviewer: &Reviewer) -> Self {
        let Decision { by, reason, scope, .. } = decision;
        Self { actor: reviewer.name.clone(), by: by.clone(), reason: reason.clone(), scope: *scope }
    }

    /// The decision that stands, if it is another than this one. To agree with it is no error, and records nothing.
    pub fn overtaken_by<'a>(&self, approval: &'a Approval) -> Option<&'a Ruling> {
        let ruling = approval.ruling.as_ref()?;
        let is_own = ruling.actor == self.actor && ruling.by == self.by && ruling.reason == self.reason;
        let has_voted = approval.state == ApprovalState::Approved && approval.has_vote_of(&self.actor);
        if is_own || has_voted { None } else { Some(ruling) }
    }

    /// All that the approval's state leaves unsaid, in whole sentences.
    pub fn notes(&self, approval: &Approval, now: Time) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(first) = self.overtaken_by(approval) {
            let (actor, state) = (Visible::name(&first.actor), approval.state);
            notes.push(format!("It was {state} by {actor} first, so this decision is not recorded."));
        }
        notes.extend(grant_note(approval));
        notes.extend(surprises(approval, self.scope));
        notes.extend(parked_note(approval, now).map(|note| format!("It is parked. {note}")));
        notes
    }
}

/// What the approval's grant covers, if it made one.
pub fn grant_note(approval: &Approval) -> Option<String> {
    let covered = match approval.kind {
        Kind::Sampling | Kind::Elicitation => "Later asks of its class",
        Kind::Tool => "Later calls of its tool, with this exact definition and any arguments,",
    };
    match approval.ruling.as_ref()?.scope {
        Scope::Once => None,
        Scope::Session => Some(format!("{covered} are granted for this session.")),
        Scope::Always => Some(format!("{covered} are granted until you revoke that.")),
    }
}

/// How an approval came out otherwise than its reviewer meant, who `wanted` that scope.
pub fn surprises(approval: &Approval, wanted: Scope) -> Vec<String> {
    let mut notes = Vec::new();
    let changed =
        |what: &str, changes: &[String]| format!("The policy changed the {what}: {}.", changes.join("; "));
    // An edit that waits for more votes has taken the place of what was asked, with its own changes.
    if approval.state == ApprovalState::Open && approval.is_revised && !approval.changes.is_empty() {
        notes.push(changed("edit", &approval.changes));
    }
    let Some(ruling) = &approval.ruling else { return notes };
    if !ruling.changes.is_empty() {
        notes.push(changed(if ruling.edited.is_some() { "edit" } else { "answer" }, &ruling.changes));
    }
    if ruling.session_ended {
        notes.push("It made no grant, since its session had ended.".to_owned());
    } else if approval.state == ApprovalState::Approved
        && ruling.scope == Scope::Once
        && wanted != Scope::Once
    {
        notes.push("It made no grant.".to_owned());
    }
    notes
}
