//! Every way in which an ask ends goes through [`Transition::end`], once.

use std::time::Duration;

use super::receipt;
use super::transition::Transition;
use crate::config::Phase;
use crate::cost::{Cost, Tokens};
use crate::flight::timeline::Timeline;
use crate::flight::{Counted, Effect, LedgerWrite, Stage, located, refusal_event, session_revoked};
use crate::id::{ApprovalId, ReceiptId};
use crate::ledger::{ApprovalState, Detail, ReceiptEvent};
use crate::policy::Route;
use crate::wire::{Reason, Refusal};

/// How long a flight's outcome can still be collected, and its delivery repeated.
const REMEMBER: Duration = Duration::from_mins(10);

impl Transition<'_> {
    pub(super) fn end(&mut self, index: usize, event: ReceiptEvent, detail: Detail) -> Option<ReceiptId> {
        let ask = self.ask(index).filter(|ask| !ask.ended)?;
        let never_ran = match self.flight.stage {
            Stage::Review(Phase::Request) => ask.answer.is_none(),
            Stage::Calling => ask.awaits(Route::Host),
            _ => false,
        };
        let cost = if never_ran { Cost::default() } else { ask.billed.unwrap_or(ask.charged) };
        self.charge(index, cost);
        let ask = self.flight.asks.get_mut(index)?;
        ask.ended = true;
        let detail = receipt::with_cost(ask.profile.kind(), ask.charged, detail);
        let model = ask.profile.model().or_else(|| ask.answer.as_ref()?.model.as_ref()).cloned();
        let kind = ask.profile.kind();
        let counted =
            Counted { model, reason: detail.reason.map(Reason::name), cost, ..self.counted(kind, event) };
        if !self.flight.is_task {
            self.write(LedgerWrite::AskEnded(self.flight.session.clone()));
        }
        self.write(LedgerWrite::Tally(Box::new(counted)));
        self.record(index, event, detail)
    }

    /// Hands over the timelines of the asks that have ended. The flight that is saved no longer has them, so no
    /// other process reports them again.
    pub(super) fn report(&mut self) {
        if self.flight.asks.iter().all(|ask| ask.timeline.end().is_none()) {
            return;
        }
        self.effects.push(Effect::Report(Box::new(self.flight.clone())));
        for ask in self.flight.asks.iter_mut().filter(|ask| ask.timeline.end().is_some()) {
            ask.timeline = Timeline::default();
        }
    }

    pub(super) fn finish(&mut self, stage: Stage) {
        self.flight.fingerprint = None;
        self.enter(stage, REMEMBER);
    }

    /// Refuses all the open asks. The refusal names the receipt of the one that caused it.
    pub(super) fn refuse(
        &mut self,
        refusal: Refusal,
        cause: Option<usize>,
        closed: ApprovalState,
        detail: &Detail,
    ) {
        let mut refusal = located(refusal, self.terms);
        for index in self.open_indexes() {
            let own =
                if cause.is_none_or(|cause| cause == index) { detail.clone() } else { Detail::default() };
            let approval = self.close_approval(index, closed).or(own.approval.clone());
            let own =
                Detail { reason: Some(refusal.reason), message: Some(refusal.to_string()), approval, ..own };
            let receipt = self.end(index, refusal_event(self.terms, refusal.reason), own);
            if refusal.receipt.is_none() || cause == Some(index) {
                refusal.receipt = receipt;
            }
        }
        self.finish(Stage::Refused(refusal));
    }

    pub(super) fn time_out(&mut self) {
        if matches!(self.flight.stage, Stage::Sent | Stage::Suspended) {
            return self.lose_outcome();
        }
        let refusal = if self.flight.stage == Stage::Running {
            if self.flight.carrier.is_declined_by_silence() {
                for index in self.awaiting(Route::Host) {
                    self.settle(index, Tokens(0));
                }
            }
            let why = format!("the host did not answer within {}", self.terms.limits.run_time);
            Reason::TimedOut.because(why).key("limits.run_time")
        } else if self.flight.stage == Stage::Calling {
            Reason::TimedOut
                .because(format!("the model did not answer within {}", self.terms.limits.run_time))
                .key("limits.run_time")
        } else {
            let undecided = self.open().any(|(_, ask)| ask.consent.open_approval().is_some());
            let what = if undecided {
                "nobody decided"
            } else {
                "the ask was approved, but nobody came back for it"
            };
            Reason::ApprovalExpired
                .because(format!("{what} within {}", self.terms.review_timeout))
                .key("approvals.timeout")
        };
        self.refuse(refusal, None, ApprovalState::Expired, &Detail::default());
    }

    pub(super) fn revoke(&mut self, actor: String) {
        let detail = Detail { actor: Some(actor), ..Detail::default() };
        self.refuse(session_revoked(), None, ApprovalState::Revoked, &detail);
    }

    pub(super) fn fail(&mut self) {
        for index in self.open_indexes() {
            self.charge(index, Cost::default());
        }
        self.drop_all(ReceiptEvent::Failed, "the host answered with an error");
    }

    /// Ends a task's ask, and forgets its outcome so that nothing finds its approval or its answer again.
    ///
    /// It keeps its handle. A late or repeated answer then comes here and is refused, and not to whichever question
    /// has the same key by then.
    pub(super) fn supersede(&mut self) {
        if self.flight.stage != Stage::Dropped {
            self.drop_all(ReceiptEvent::Cancelled, "the server gave its task's id or its key to another ask");
        }
    }

    pub(super) fn drop_if_stranded(&mut self) {
        if self.flight.is_stranded() {
            self.drop_all(
                ReceiptEvent::Cancelled,
                "its caller left, and a person's answer is kept for no other",
            );
        }
    }

    pub(super) fn drop_all(&mut self, event: ReceiptEvent, why: &str) {
        for index in self.open_indexes() {
            let approval = self.close_approval(index, ApprovalState::Withdrawn);
            self.end(index, event, Detail { approval, ..receipt::message(why) });
        }
        self.finish(Stage::Dropped);
    }

    fn close_approval(&mut self, index: usize, state: ApprovalState) -> Option<ApprovalId> {
        let approval = self.ask(index)?.consent.open_approval()?.clone();
        self.write(LedgerWrite::CloseApproval(approval.clone(), state, None));
        Some(approval)
    }
}
