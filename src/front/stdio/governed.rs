//! The governed calls of a host on stdio, from their arrival until the server takes them.
//!
//! They wait in tasks of their own, so nothing about them would slow the host. This bounds their number instead.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::carrier::{self, Call, Link};
use crate::memory::{self, Lane};
use crate::net::GovernedCall;
use crate::net::queue::Queued;
use crate::relay::{HeldCall, Released};
use crate::wire::{Message, Reason};

/// The most that wait at once for the gate or for the server. Those that are large also count against `limits.memory`.
const MAX_WAITING: usize = 1000;
/// How long the host is left unread while there is no place for another call. It cannot be for long, since its input
/// may have the cancellations and the decisions that would free one.
const PATIENCE: Duration = Duration::from_secs(1);

/// How long the calls that take no review may still go on once the host's input has ended.
const GRACE: Duration = Duration::from_secs(1);

pub struct GovernedCalls {
    places: Arc<Semaphore>,
    link: Arc<Link>,
    /// Cancelled a little after the host has left, when not even the calls that take no review may go on.
    ended: CancellationToken,
}

/// One call's place among those that wait.
pub struct Place {
    _permit: OwnedSemaphorePermit,
}

impl GovernedCalls {
    pub fn new(link: Arc<Link>) -> Self {
        Self { places: Arc::new(Semaphore::new(MAX_WAITING)), link, ended: CancellationToken::new() }
    }

    /// A script writes its calls and closes its output at once, and still reads the responses. So the calls that only
    /// wait for their receipts go on, as they would have if they were not governed.
    pub async fn end_input(&self) {
        self.link.note_host_left();
        let all_places = self.places.acquire_many(u32::try_from(MAX_WAITING).unwrap_or(u32::MAX));
        drop(tokio::time::timeout(GRACE, all_places).await);
    }

    /// No call that waits now will be sent.
    pub fn end(&self) {
        self.link.note_host_left();
        self.ended.cancel();
    }

    /// Slows a host that is only faster than the ledger. Returns whether there is a place now.
    pub async fn room(&self, is_worth_waiting: bool) -> bool {
        if self.places.available_permits() > 0 {
            return true;
        }
        is_worth_waiting && tokio::time::timeout(PATIENCE, self.places.acquire()).await.is_ok()
    }

    pub fn take_place(&self) -> Option<Place> {
        let permit = Arc::clone(&self.places).try_acquire_owned().ok()?;
        Some(Place { _permit: permit })
    }

    /// Waits for the gate's word on a new call, which is refused if it has no place.
    pub async fn released(&self, mut held: HeldCall, place: Option<&Place>) -> Released {
        if place.is_none() {
            let why = format!("{MAX_WAITING} earlier calls still wait for a review or for the server");
            let ending = carrier::refused(held.call(), &Reason::Unavailable.because(why));
            held = held.ending_in(ending);
        }
        self.ended.run_until_cancelled(held.released()).await.unwrap_or(Released::Ended)
    }

    /// The request for the server's queue. It keeps its place until it is written to a child or left out, or an HTTP
    /// server has begun its reply.
    pub fn queued(&self, call: Arc<Call>, request: &Message, place: Option<Place>) -> Queued {
        let link = Arc::clone(&self.link);
        let ended = self.ended.clone();
        let governed = GovernedCall::new(move || {
            let _kept = &place;
            call.is_finished() || ended.is_cancelled() || (call.is_reviewed() && link.has_host_left())
        });
        Queued { bytes: memory::leaving(Lane::ToServer, request.bytes().clone()), governed: Some(governed) }
    }
}
