//! Which prompts, answers and envelopes a flight still needs. Content touches the disk only if a later step, perhaps
//! in another process, will read it.

use super::{Ask, Flight, Stage};
use crate::config::Terms;
use crate::id::Digest;
use crate::policy::Route;

impl Flight {
    /// What the ledger must hold for the next step.
    pub fn needed_content(&self, terms: &Terms) -> Vec<Digest> {
        let mut needed = Vec::from_iter(self.handle.as_ref().map(|handle| handle.envelope));
        let prompt = |ask: &Ask| ask.profile.digest;
        match self.stage {
            Stage::Review(_) => {
                let answers = || self.open_asks().filter_map(|ask| ask.answer.as_ref());
                needed.extend(self.open_asks().map(prompt));
                needed.extend(answers().map(|answer| answer.digest));
                needed.extend(self.open_asks().filter_map(Ask::proposed_answer).map(|answer| answer.digest));
                needed.extend(answers().filter_map(|answer| Some(answer.reasoning?.digest)));
            }
            // With no handle, the caller takes the next step itself, and has the content in memory.
            Stage::Calling | Stage::Running | Stage::Sent if self.handle.is_none() => {}
            // A task is never sent again.
            Stage::Sent if self.is_task => {}
            // The host's turn may come in a later request.
            Stage::Calling => {
                needed.extend(self.open_asks().filter(|ask| ask.awaits(Route::Host)).map(prompt));
            }
            Stage::Running => {
                needed.extend(self.open_asks().filter(|ask| self.reads_again(ask, terms)).map(prompt));
            }
            // Each retry of a modern tool call is sent with the approved arguments.
            Stage::Sent | Stage::Suspended => needed.extend(self.open_asks().map(prompt)),
            Stage::Delivered => {}
            Stage::Shown | Stage::Returned | Stage::Refused(_) | Stage::Dropped => needed.clear(),
        }
        needed
    }

    /// Whether a prompt that the host has been sent may be sent again, or shown to a reviewer.
    fn reads_again(&self, ask: &Ask, terms: &Terms) -> bool {
        let kind = ask.profile.kind();
        self.carrier.is_polled()
            || terms.policy.may_review_answers(kind)
            || (kind.is_answered_by_person() && terms.policy.has_fallback_answerer())
    }

    /// The answers that a host with the handle may come for again. They stay if the ledger has them already.
    pub fn repeatable_answers(&self) -> Vec<Digest> {
        if self.stage != Stage::Delivered || self.handle.is_none() {
            return Vec::new();
        }
        self.asks.iter().filter_map(|ask| Some(ask.answer.as_ref()?.digest)).collect()
    }

    /// Whether a later step may need content that only its caller has. That is so only while a legacy host works on
    /// a prompt whose answer may be reviewed.
    pub fn needs_callers_content(&self, terms: &Terms) -> bool {
        self.stage == Stage::Running
            && self.handle.is_none()
            && self.asks.iter().any(|ask| terms.policy.may_review_answers(ask.profile.kind()))
    }
}
