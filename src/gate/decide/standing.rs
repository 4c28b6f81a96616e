//! Whether an approval can still take a decision. That is asked before the decision is checked, and again when it is
//! recorded, since another may have come in between.

use crate::approval::{Choice, DecideError, Decision, Reviewer};
use crate::flight::Flight;
use crate::id::{ApprovalId, Digest};
use crate::ledger::{Approval, ApprovalState, LedgerError, Ruling, Scope, Tx};
use crate::time::Time;

/// One decision on one approval.
pub(super) struct Submission {
    pub id: ApprovalId,
    pub decision: Decision,
    pub reviewer: Reviewer,
    /// The digest of its edit and its answer.
    pub content: Digest,
}

pub(super) enum Standing {
    Open(Box<Approval>, Box<Flight>),
    /// This very decision has been recorded before.
    Repeat(Box<Approval>),
    Rejected(DecideError),
}

impl Submission {
    /// `approval` is the one that it names, if there is one.
    pub fn standing(
        &self,
        tx: &Tx<'_>,
        approval: Option<Approval>,
        now: Time,
    ) -> Result<Standing, LedgerError> {
        let Self { id, decision, .. } = self;
        let Some(approval) = approval else { return Ok(Standing::Rejected(DecideError::Unknown)) };
        let state = approval.state_at(now);
        if let Err(error) = self.check_voter(&approval, approval.quorum) {
            return Ok(Standing::Rejected(error));
        }
        if self.repeats_vote(&approval, state) {
            return Ok(Standing::Repeat(Box::new(approval)));
        }
        if let Err(error) = self.check_digest(&approval, state) {
            return Ok(Standing::Rejected(error));
        }
        let is_same = |ruling: &Ruling| {
            let wanted = if ruling.session_ended { Scope::Session } else { ruling.scope };
            wanted == self.scope(&approval) && ruling.content == self.content
        };
        let is_repeat = approval.ruling.as_ref().is_some_and(is_same);
        match (state, decision.choice) {
            (ApprovalState::Open, _) => {}
            (ApprovalState::Declined, Choice::Decline) => return Ok(Standing::Repeat(Box::new(approval))),
            (ApprovalState::Approved, Choice::Approve) if is_repeat => {
                return Ok(Standing::Repeat(Box::new(approval)));
            }
            (state, _) => {
                return Ok(Standing::Rejected(match approval.ruling {
                    Some(Ruling { actor, .. }) => DecideError::Overtaken { state, actor },
                    None => DecideError::Closed(state),
                }));
            }
        }
        if decision.choice == Choice::Approve && approval.is_altered() {
            return Ok(Standing::Rejected(DecideError::Invalid { what: "decision", why: approval.summary }));
        }
        let flight: Flight =
            tx.flight(&approval.flight)?.ok_or_else(|| LedgerError::Record(format!("{id} has no ask")))?;
        // After a clock has gone back, the ask's time can be up before the approval's.
        if flight.deadline() <= now {
            return Ok(Standing::Rejected(DecideError::Closed(ApprovalState::Expired)));
        }
        Ok(Standing::Open(Box::new(approval), Box::new(flight)))
    }

    pub fn ruling(&self, approval: &Approval) -> Ruling {
        Ruling {
            actor: self.reviewer.name.clone(),
            by: self.decision.by.clone(),
            reason: self.decision.reason.clone(),
            scope: self.scope(approval),
            content: self.content,
            edited: None,
            changes: Vec::new(),
            session_ended: false,
        }
    }

    pub fn scope(&self, approval: &Approval) -> Scope {
        let is_grantable = self.decision.choice == Choice::Approve && approval.can_grant();
        if is_grantable { self.decision.scope } else { Scope::Once }
    }
}
