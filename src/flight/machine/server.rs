//! The stages in which a server runs a reviewed tool call.
//!
//! The call is sent at most once for each approval. Only the step that enters [`Stage::Sent`] releases it, and only
//! two steps do that: the one that spends the consent, and the one that spends the handle of a suspended call.

use std::time::Duration;

use super::receipt::consent_detail;
use super::transition::Transition;
use crate::flight::{Caller, Effect, Handle, LedgerWrite, Stage, ToolOutcome};
use crate::ledger::{Detail, ReceiptEvent};
use crate::policy::Route;

/// assent does not cut a tool short. Past this time, it only stops waiting to record the outcome.
const LONGEST_RUN: Duration = Duration::from_hours(24);

impl Transition<'_> {
    /// Returns whether the flight is a tool call.
    pub(super) fn call_server(&mut self) -> bool {
        let Some(&index) = self.awaiting(Route::Server).first() else { return false };
        let Some(detail) = self.ask(index).map(|ask| consent_detail(&ask.consent)) else { return false };
        self.record(index, ReceiptEvent::Called, detail);
        // The same call made again finds a flight by its fingerprint. With none, it needs a consent of its own.
        self.flight.fingerprint = None;
        self.send();
        true
    }

    pub(super) fn send(&mut self) {
        self.effects.push(Effect::Send);
        self.enter(Stage::Sent, LONGEST_RUN);
    }

    pub(super) fn suspend(&mut self, handle: Handle) {
        self.await_with(handle);
        // The host may be answering the server's asks, or showing a dialog for their review.
        self.enter(Stage::Suspended, self.terms.limits.run_time.0.max(self.terms.review_timeout.0));
    }

    /// A host need never ask how its task ended. So the call gives up its place under `limits.open_asks` and its
    /// room under `limits.stored` now, or such a host would be locked out for a day. What a person has reviewed is
    /// kept all the same.
    pub(super) fn become_task(&mut self, handle: Handle) {
        self.await_with(handle);
        self.flight.is_task = true;
        let calls: Vec<_> = self.open().map(|(_, ask)| ask.profile.digest).collect();
        for call in calls {
            self.write(LedgerWrite::AskEnded(self.flight.session.clone()));
            self.effects.push(Effect::Erase(call));
        }
    }

    /// Lets the caller go, so that any process can take the call's next step. The new handle takes the place of the
    /// last, so that no earlier retry can be repeated.
    pub(super) fn await_with(&mut self, handle: Handle) {
        if let Some(spent) = self.flight.handle.take()
            && spent.envelope != handle.envelope
        {
            self.effects.push(Effect::Erase(spent.envelope));
        }
        self.flight.handle = Some(handle);
        self.flight.caller = Caller::Away(None);
        self.effects.push(Effect::Save);
    }

    pub(super) fn take_outcome(&mut self, outcome: ToolOutcome) {
        let (ToolOutcome::Result { is_error } | ToolOutcome::TaskResult { is_error }) = outcome;
        for index in self.open_indexes() {
            self.end(index, ReceiptEvent::Returned, Detail { is_error: Some(is_error), ..Detail::default() });
        }
        self.finish(Stage::Returned);
        // A host may fetch a task's result again, and must then be told again what ran.
        if let ToolOutcome::TaskResult { .. } = outcome {
            self.enter(Stage::Returned, LONGEST_RUN);
        }
    }

    pub(super) fn lose_outcome(&mut self) {
        self.drop_all(ReceiptEvent::Cancelled, "no final response was seen, so its outcome is unknown");
    }
}
