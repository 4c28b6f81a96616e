//! A flight's whole state, which is one record in the ledger. Anyone may read it, and only the machine changes it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Accounts, Ask, Caller, Carrier, Handle, Interval};
use crate::config::{Phase, Terms};
use crate::id::{ApprovalId, Digest, FlightId, OwnerId, SessionId};
use crate::ledger::FlightRow;
use crate::policy::Asker;
use crate::telemetry::{Trace, is_tracing};
use crate::time::Time;
use crate::wire::Refusal;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flight {
    pub(super) id: FlightId,
    pub(super) asker: Asker,
    pub(super) session: SessionId,
    /// Which of the session's budgets it is under. `None` is the first.
    #[serde(default)]
    pub(super) session_budget: Option<SessionId>,
    pub(super) terms: Digest,
    pub(super) carrier: Carrier,
    /// The digest of the originating call, where it is known.
    pub(super) call: Option<Digest>,
    /// Covers the session and the asks, for as long as an identical flight could resume this one.
    pub(super) fingerprint: Option<Digest>,
    pub(super) handle: Option<Handle>,
    pub(super) caller: Caller,
    /// Whether a poll has had the one showing that an ask gets when several calls have its task's id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) was_shown: bool,
    /// Whether it is a tool call that goes on as a task, and so only awaits its outcome.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_task: bool,
    /// The process that last called providers for it.
    pub(super) runner: Option<OwnerId>,
    pub(super) admitted: Time,
    pub(super) stage: Stage,
    pub(super) entered: Time,
    /// When the stage times out or, once the flight is over, when it is forgotten.
    pub(super) deadline: Time,
    /// The time spent in review.
    pub(super) waited: Duration,
    pub(super) asks: Vec<Ask>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Waiting for every ask's consent in this phase, and then for the caller.
    Review(Phase),
    /// Providers are answering.
    Calling,
    /// The host is answering.
    Running,
    Delivered,
    /// Its links were shown to the host, and take no answer.
    Shown,
    /// A tool call is with its server.
    Sent,
    /// The server has asked for input, and the tool call goes on when the host comes back with the handle.
    Suspended,
    /// The server has given a tool call its final response.
    Returned,
    Refused(Refusal),
    /// The host failed, or the caller left.
    Dropped,
}

/// Asks that have passed their checks, and are about to be [admitted](super::Event::Admitted).
pub struct NewFlight {
    pub id: FlightId,
    pub asker: Asker,
    pub session: SessionId,
    pub session_budget: SessionId,
    pub carrier: Carrier,
    pub call: Option<Digest>,
    pub fingerprint: Option<Digest>,
    pub handle: Option<Handle>,
    pub asks: Vec<Ask>,
}

impl Flight {
    pub fn new(new: NewFlight, terms: &Terms, now: Time) -> Self {
        Self {
            id: new.id,
            asker: new.asker,
            session: new.session,
            session_budget: Some(new.session_budget),
            terms: terms.digest(),
            carrier: new.carrier,
            call: new.call,
            fingerprint: new.fingerprint,
            handle: new.handle,
            caller: Caller::Away(None),
            was_shown: false,
            is_task: false,
            runner: None,
            admitted: now,
            stage: Stage::Review(Phase::Request),
            entered: now,
            deadline: now + terms.review_timeout.0,
            waited: Duration::ZERO,
            asks: new.asks,
        }
    }

    pub fn id(&self) -> &FlightId {
        &self.id
    }

    pub fn asker(&self) -> &Asker {
        &self.asker
    }

    pub fn session(&self) -> &SessionId {
        &self.session
    }

    pub fn terms(&self) -> Digest {
        self.terms
    }

    pub fn carrier(&self) -> Carrier {
        self.carrier
    }

    pub fn call(&self) -> Option<Digest> {
        self.call
    }

    pub fn handle(&self) -> Option<&Handle> {
        self.handle.as_ref()
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn was_shown(&self) -> bool {
        self.was_shown
    }

    pub fn admitted(&self) -> Time {
        self.admitted
    }

    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    pub fn entered(&self) -> Time {
        self.entered
    }

    pub fn deadline(&self) -> Time {
        self.deadline
    }

    pub fn asks(&self) -> &[Ask] {
        &self.asks
    }

    pub fn session_budget(&self) -> &SessionId {
        self.session_budget.as_ref().unwrap_or(&self.session)
    }

    pub fn open_asks(&self) -> impl Iterator<Item = &Ask> {
        self.asks.iter().filter(|ask| !ask.ended)
    }

    pub fn open_approvals(&self) -> Vec<ApprovalId> {
        self.open_asks().filter_map(|ask| ask.consent.open_approval().cloned()).collect()
    }

    pub fn is_in_review(&self) -> bool {
        matches!(self.stage, Stage::Review(_))
    }

    pub fn is_over(&self) -> bool {
        match self.stage {
            Stage::Review(_) | Stage::Calling | Stage::Running | Stage::Sent | Stage::Suspended => false,
            Stage::Delivered | Stage::Shown | Stage::Returned | Stage::Refused(_) | Stage::Dropped => true,
        }
    }

    /// Whether a block or a revocation can still stop it. A tool call that its server is running is beyond that.
    pub fn can_be_stopped(&self) -> bool {
        !self.is_over() && self.stage != Stage::Sent
    }

    /// Whether its outcome can no longer be collected, although the sweeper has yet to delete it.
    pub fn is_forgotten(&self, now: Time) -> bool {
        self.is_over() && self.deadline <= now
    }

    /// A person's answer was meant for one occasion, so it is never handed to a later ask.
    fn has_persons_answer(&self) -> bool {
        self.open_asks().any(|ask| ask.profile.kind().is_answered_by_person() && ask.answer.is_some())
    }

    /// Whether nobody can come for it any more, since its caller has left and no other ask may resume it.
    pub fn is_stranded(&self) -> bool {
        self.caller == Caller::Parked && self.handle.is_none() && self.has_persons_answer()
    }

    /// Whether an identical flight, from `call` by `carrier`, may take this one's place.
    pub fn can_resume(&self, carrier: Carrier, call: Option<Digest>, now: Time) -> bool {
        self.caller.has_given_up(now)
            && self.fingerprint.is_some()
            && !self.has_persons_answer()
            && carrier.expects_answer() == self.carrier.expects_answer()
            && self.call.zip(call).is_none_or(|(own, theirs)| own == theirs)
    }

    pub(super) fn accounts(&self, ask: &Ask) -> Accounts {
        Accounts {
            tool_loop: ask.position.tool_loop.clone(),
            session_budget: self.session_budget().clone(),
            server: self.asker.server.clone(),
            // Only the flights of 0.1.0 name no budget of their session.
            principal: if self.session_budget.is_some() { Some(self.asker.principal.clone()) } else { None },
            admitted: self.admitted,
        }
    }

    /// The span of the ask's interval that is open.
    pub fn current_span(&self, ask: &Ask) -> Option<Trace> {
        self.span_of(ask, ask.timeline.intervals().len().checked_sub(1))
    }

    /// The span of the interval that begins with the ask's next receipt.
    pub(super) fn next_span(&self, ask: &Ask) -> Option<Trace> {
        self.span_of(ask, Some(ask.timeline.intervals().len()))
    }

    fn span_of(&self, ask: &Ask, interval: Option<usize>) -> Option<Trace> {
        let trace = self.asker.trace?;
        // With no export the interval has no span, so the host's own is the better parent.
        if trace.has_span() && !is_tracing() {
            return Some(trace);
        }
        Some(Interval::span(trace, &ask.id, interval?))
    }

    /// The columns by which the ledger finds it.
    pub fn row(&self) -> FlightRow<'_> {
        // One that is with its host cannot be resumed, and identical asks would each read it in vain.
        let fingerprint = if self.caller == Caller::Away(None) { None } else { self.fingerprint };
        let owner = match self.stage {
            Stage::Calling => self.runner.as_ref(),
            Stage::Review(_) | Stage::Running | Stage::Sent => {
                self.caller.waiter().map(|waiter| &waiter.owner)
            }
            Stage::Suspended
            | Stage::Delivered
            | Stage::Shown
            | Stage::Returned
            | Stage::Refused(_)
            | Stage::Dropped => None,
        };
        FlightRow {
            id: &self.id,
            session: &self.session,
            handle: self.handle.as_ref().map(|handle| handle.token.as_str()),
            fingerprint,
            owner,
            deadline: self.deadline,
            parked_from: self.caller.gone_from(),
            is_task: self.is_task,
        }
    }
}
