//! What a carrier may read of its flight, as of the ticket's last step.

use bytes::Bytes;

use super::Ticket;
use crate::flight::{Carrier, Stage};
use crate::id::{ApprovalId, Digest, FlightId};
use crate::telemetry::Trace;

impl Ticket {
    /// What the carrier stored with the handle.
    pub fn envelope(&self) -> &Bytes {
        &self.envelope
    }

    /// Whether this is what the carrier stored. That is known even once the envelope itself has been erased.
    pub fn has_envelope(&self, envelope: &[u8]) -> bool {
        self.flight.handle().is_some_and(|handle| handle.envelope == Digest::of(envelope))
    }

    pub fn id(&self) -> &FlightId {
        self.flight.id()
    }

    pub fn token(&self) -> &str {
        self.visit.token.as_deref().unwrap_or_default()
    }

    /// How many `input_required` results the call has had.
    pub fn results(&self) -> u32 {
        self.flight.handle().map_or(0, |handle| handle.results)
    }

    pub fn call(&self) -> Option<Digest> {
        self.flight.call()
    }

    pub fn trace(&self) -> Option<Trace> {
        self.flight.asker().trace
    }

    pub fn carrier(&self) -> Carrier {
        self.flight.carrier()
    }

    pub fn is_in_review(&self) -> bool {
        self.flight.is_in_review()
    }

    pub fn is_running(&self) -> bool {
        *self.flight.stage() == Stage::Running
    }

    /// Whether it is a task's, and ended with neither an answer nor a refusal.
    pub fn is_withdrawn(&self) -> bool {
        self.flight.carrier().is_polled() && *self.flight.stage() == Stage::Dropped
    }

    pub fn is_delivered(&self) -> bool {
        *self.flight.stage() == Stage::Delivered
    }

    /// Whether the answers were delivered to this caller first. Whoever has the handle can have them delivered again.
    pub fn was_first_to_deliver(&self) -> bool {
        self.has_delivered
    }

    pub fn open_approvals(&self) -> Vec<ApprovalId> {
        self.flight.open_approvals()
    }
}
