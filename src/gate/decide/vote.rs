//! Who may vote toward a quorum, and on which content. The flight does the counting.
//!
//! An approval with a quorum stays open after an edit, so its content can change under a voter. Two checks bind each
//! vote to what its voter saw: it must name the new digest, and it must have been checked against the same revision.

use super::proposal::brings_content;
use super::standing::Submission;
use crate::approval::{Choice, DecideError};
use crate::config::Quorum;
use crate::ledger::{Approval, ApprovalState, Vote};

impl Submission {
    /// Refuses an approval that would not count toward `quorum`. Anyone may decline.
    pub fn check_voter(&self, approval: &Approval, quorum: Option<Quorum>) -> Result<(), DecideError> {
        let (Some(quorum), Choice::Approve) = (quorum, self.decision.choice) else { return Ok(()) };
        if !self.reviewer.may_vote {
            Err(DecideError::NoVote(quorum))
        } else if approval.is_own(&self.reviewer.name) {
            Err(DecideError::OwnAsk)
        } else {
            Ok(())
        }
    }

    /// Whether this vote stands already, so that there is nothing to check or record. A vote that changed the digest
    /// cannot name the new one when it is sent again.
    pub fn repeats_vote(&self, approval: &Approval, state: ApprovalState) -> bool {
        let is_this = |vote: &Vote| {
            vote.is_of(&self.reviewer.name)
                && vote.content == self.content
                && vote.scope == self.scope(approval)
        };
        let is_settled = match state {
            ApprovalState::Open => brings_content(&self.decision),
            ApprovalState::Approved => true,
            _ => false,
        };
        self.decision.choice == Choice::Approve && is_settled && approval.votes.iter().any(is_this)
    }

    /// Refuses a decision that may have been made on other content than the approval has now.
    pub fn check_digest(&self, approval: &Approval, state: ApprovalState) -> Result<(), DecideError> {
        let is_vote = self.decision.choice == Choice::Approve && state == ApprovalState::Open;
        // The first answer changes the digest too. But it leaves the request as it was, so whoever brings an answer
        // need not have seen it.
        let would_take_answer = is_vote && approval.answer.is_some() && self.decision.answer.is_none();
        let needs_new_digest = approval.is_revised || would_take_answer;
        match &self.decision.digest {
            Some(digest) if *digest == approval.digest.to_string() => Ok(()),
            Some(_) if needs_new_digest => Err(DecideError::Revised),
            Some(digest) if approval.answer.is_some() && *digest == approval.request_digest.to_string() => {
                Ok(())
            }
            Some(_) => Err(DecideError::WrongDigest),
            None if is_vote && needs_new_digest => Err(DecideError::Revised),
            None => Ok(()),
        }
    }
}
