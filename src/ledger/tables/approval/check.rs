//! Holds a row of `approvals` to the chain. The row is a copy for quick reading, and where the two differ, the chain
//! is right.

use serde_json::json;

use super::{Approval, ApprovalState, Ruling, Vote};
use crate::config::Phase;
use crate::id::{ApprovalId, Digest};
use crate::ledger::chain::detail::cut;
use crate::ledger::{Detail, Receipt, ReceiptEvent, Result, Tx};

const ALTERED: &str = "this approval was changed in the ledger, and no longer agrees with its receipts";

impl Approval {
    /// Covers all that a reviewer is told of its content. The receipt `review_requested` holds it, and so does
    /// each `voted`, since a vote may bring an edit.
    /// Receipts are kept for years, so what it covers, and how, must never change.
    pub fn seal(&self) -> Digest {
        let cause = self.cause.as_ref().map(|cause| (&cause.method, &cause.name));
        let whose = json!([self.id, self.flight, self.ask, self.session, self.server, self.principal, cause]);
        let what =
            json!([self.kind, self.class.to_string(), self.route, self.phase, self.revision, self.round]);
        let words = json!([self.summary, self.warnings, self.changes, self.model, self.ceiling.tokens]);
        Digest::of(json!([whose, what, words, self.digest, self.request_digest, self.created_at]).to_string())
    }

    /// Whether its row was changed. Its content is then not shown, and it cannot be approved.
    pub fn is_altered(&self) -> bool {
        self.warnings.first().is_some_and(|warning| warning == ALTERED)
    }
}

impl Tx<'_> {
    /// The approval as it may be shown. One that was changed says so, and has the chain's decision.
    pub(super) fn checked(&self, mut approval: Approval) -> Result<Approval> {
        let mut receipts = self.receipts_of(&approval.ask)?;
        if approval.state == ApprovalState::Open {
            // A forged receipt could vouch for a harmless text, and so have a reviewer approve another.
            receipts.retain(|receipt| self.trusts(receipt));
        }
        let vouched = ApprovalReceipts::read(&approval.id, receipts);
        if vouched.contradiction(&approval).is_some() {
            vouched.correct(&mut approval);
        }
        Ok(approval)
    }

    pub(in crate::ledger) fn receipts_about(&self, approval: &Approval) -> Result<ApprovalReceipts> {
        Ok(ApprovalReceipts::read(&approval.id, self.receipts_of(&approval.ask)?))
    }
}

/// What the chain says of one approval.
#[derive(Default)]
pub struct ApprovalReceipts {
    request: Option<(Receipt, Detail)>,
    /// The newest answer at the time of the request.
    answer: Option<Digest>,
    /// The `voted` receipts, oldest first.
    votes: Vec<Detail>,
    decision: Option<(Receipt, Detail)>,
    has_ask_ended: bool,
}

impl ApprovalReceipts {
    fn read(id: &ApprovalId, receipts: Vec<Receipt>) -> Self {
        let mut vouched = Self::default();
        for receipt in receipts {
            let Ok(event) = receipt.event.parse::<ReceiptEvent>() else { continue };
            vouched.has_ask_ended |= event.ends_ask();
            if !matches!(
                event,
                ReceiptEvent::Answered
                    | ReceiptEvent::ReviewRequested
                    | ReceiptEvent::Voted
                    | ReceiptEvent::Approved
                    | ReceiptEvent::Declined
            ) {
                continue;
            }
            let detail = receipt.detail();
            if event == ReceiptEvent::Answered && vouched.request.is_none() {
                vouched.answer = detail.answer_digest;
            }
            if detail.approval.as_ref() != Some(id) || !receipt.matches_its_hash() {
                continue;
            }
            match event {
                ReceiptEvent::ReviewRequested => vouched.request = Some((receipt, detail)),
                ReceiptEvent::Voted => vouched.votes.push(detail),
                ReceiptEvent::Approved | ReceiptEvent::Declined => vouched.decision = Some((receipt, detail)),
                _ => {}
            }
        }
        vouched
    }

    pub fn has_request(&self) -> bool {
        self.request.is_some()
    }

    /// The first way in which the row differs.
    pub fn contradiction(&self, approval: &Approval) -> Option<&'static str> {
        let Some((receipt, detail)) = &self.request else { return Some("no receipt asks for this review") };
        let is_as_requested = match self.votes.last().unwrap_or(detail).seal {
            Some(seal) => seal == approval.seal(),
            None => self.agrees_without_seal(receipt, detail, approval),
        };
        if !is_as_requested {
            return Some("it is not the review that its receipt asks for");
        }
        if !self.agrees_on_votes(approval) {
            return Some("its quorum or its votes are not those in its receipts");
        }
        let is_as_decided = match (&self.decision, &approval.ruling) {
            (Some((receipt, detail)), Some(ruling)) => {
                approval.state == state_after(receipt)
                    && approval.closed_at == receipt.time.parse().ok()
                    && is_same_ruling(ruling, detail)
            }
            (None, None) => match approval.state {
                ApprovalState::Approved | ApprovalState::Declined => false,
                ApprovalState::Open => !self.has_ask_ended,
                _ => true,
            },
            _ => false,
        };
        if is_as_decided { None } else { Some("its decision is not the one in its receipts") }
    }

    /// The receipts that say how many people the approval takes and who has voted, newest first.
    fn counts(&self) -> impl Iterator<Item = &Detail> {
        let request = self.request.iter().map(|(_, detail)| detail);
        let decision = self.decision.iter().map(|(_, detail)| detail);
        request.chain(&self.votes).chain(decision).filter(|detail| detail.quorum.is_some()).rev()
    }

    fn agrees_on_votes(&self, approval: &Approval) -> bool {
        let newest = self.counts().next();
        let has_receipt = |vote: &Vote| {
            self.counts().any(|detail| {
                detail.actor.as_ref() == Some(&vote.actor)
                    && detail.by == vote.by
                    && detail.message.as_deref().map(cut) == vote.reason.as_deref().map(cut)
            })
        };
        approval.quorum == newest.and_then(|detail| detail.quorum)
            && approval.voters() == newest.and_then(|detail| detail.voters.clone()).unwrap_or_default()
            && approval.votes.iter().all(has_receipt)
            && approval.answer == self.votes.last().and_then(|vote| vote.answer_digest)
            && approval.is_revised == self.votes.iter().any(|vote| vote.digest_before.is_some())
    }

    /// The receipts of 0.1.0 have no seal, but they do name the content and whose it is.
    fn agrees_without_seal(&self, receipt: &Receipt, detail: &Detail, approval: &Approval) -> bool {
        let is_same_content = match approval.phase {
            Phase::Request => approval.digest == approval.request_digest,
            Phase::Response => self.answer.is_none_or(|answer| answer == approval.digest),
        };
        is_same_content
            && receipt.digest == Some(approval.request_digest.to_string())
            && receipt.server.as_deref() == Some(approval.server.as_str())
            && receipt.principal.as_deref() == Some(approval.principal.as_str())
            && receipt.session.as_deref() == Some(approval.session.as_str())
            && detail.kind == Some(approval.kind)
            && detail.phase == Some(approval.phase)
            && detail.revision == Some(approval.revision)
    }

    fn correct(self, approval: &mut Approval) {
        approval.quorum = self.counts().find_map(|detail| detail.quorum);
        approval.votes.clear();
        if let Some((receipt, _)) = self.request {
            approval.server = receipt.server.unwrap_or_default().into();
            approval.principal = receipt.principal.unwrap_or_default().into();
        }
        ALTERED.clone_into(&mut approval.summary);
        approval.warnings = vec![ALTERED.to_owned()];
        approval.changes.clear();
        approval.cause = None;
        approval.ruling = None;
        if let Some((receipt, detail)) = self.decision {
            approval.state = state_after(&receipt);
            approval.closed_at = receipt.time.parse().ok();
            approval.ruling = Some(Ruling {
                actor: detail.actor.unwrap_or_default(),
                by: detail.by,
                reason: detail.message,
                scope: detail.scope.unwrap_or_default(),
                content: Digest::ZERO,
                edited: detail.digest_after,
                changes: detail.changes.unwrap_or_default(),
                session_ended: false,
            });
        } else if self.has_ask_ended {
            approval.state = ApprovalState::Withdrawn;
        } else {
            approval.state = ApprovalState::Open;
        }
    }
}

fn state_after(decision: &Receipt) -> ApprovalState {
    if decision.event == ReceiptEvent::Approved.name() {
        ApprovalState::Approved
    } else {
        ApprovalState::Declined
    }
}

fn is_same_ruling(ruling: &Ruling, detail: &Detail) -> bool {
    detail.actor.as_ref() == Some(&ruling.actor)
        && detail.by == ruling.by
        && detail.message.as_deref().map(cut) == ruling.reason.as_deref().map(cut)
        && detail.scope.unwrap_or_default() == ruling.scope
        && detail.digest_after == ruling.edited
        && detail.changes.as_deref().unwrap_or_default() == ruling.changes
}
