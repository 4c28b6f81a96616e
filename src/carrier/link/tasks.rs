//! What a link remembers of its tasks between polls.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::call::Call;
use super::recent::Recent;
use crate::carrier::senders::Senders;
use crate::id::{self, Digest, FlightId};
use crate::wire::{Message, Refusal};

#[derive(Default)]
pub struct Tasks {
    /// By the digest of the task's id.
    known: Recent<Digest, KnownTask>,
    /// Each task's latest notified status, while that is with the gate or in review. By the same digest.
    pub queued: Mutex<HashMap<Digest, watch::Sender<QueuedStatus>>>,
    /// By the digest of the ask's flight's id.
    asks: Recent<Digest, AskTimes>,
    /// The asks whose review something is waiting on.
    pub followed: Mutex<HashSet<FlightId>>,
    /// Held while asks are admitted.
    pub admitting: tokio::sync::Mutex<()>,
    instance: OnceLock<String>,
}

/// What is known of the task that has one id now.
#[derive(Clone, Default)]
pub struct KnownTask {
    /// How many tasks have had the id.
    pub generation: u32,
    /// How many of them the ledger has been told of.
    pub recorded: u32,
    /// Whether a status under this id has ever been queued.
    pub has_queued: bool,
    pub may_have_open_asks: bool,
    /// With when it became known.
    pub ending: Option<(TaskEnding, Instant)>,
}

#[derive(Clone)]
pub enum TaskEnding {
    /// The server has said that it is over. An earlier status may still come after that, since polls overlap.
    ByServer,
    /// assent refused one of its asks, and cancelled it.
    Refused(Refusal),
}

/// A `notifications/tasks` on its way to the host.
#[derive(Clone)]
pub struct QueuedStatus {
    pub status: Message,
    /// The call by which the host listens.
    pub subscription: Option<Arc<Call>>,
    pub senders: Arc<dyn Senders>,
}

#[derive(Clone, Default)]
struct AskTimes {
    first_shown: Option<Instant>,
    answer_last_sent: Option<Instant>,
}

impl Tasks {
    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn get(&self, task: &str) -> KnownTask {
        self.known.get(&Digest::of(task)).unwrap_or_default()
    }

    pub fn update<T>(&self, task: &str, change: impl FnOnce(&mut KnownTask) -> T) -> T {
        self.known.update(Digest::of(task), change)
    }

    /// Tells this link's tasks from those of every other.
    pub fn instance(&self) -> &str {
        self.instance.get_or_init(id::random)
    }

    pub fn note_ending(&self, task: &str, ending: TaskEnding) {
        self.update(task, |known| known.ending = Some((ending, Instant::now())));
    }

    /// Has the task's queued status shown again, if it has one.
    pub fn show_again(&self, task: &str) {
        if let Some(queued) = self.queued.lock().get(&Digest::of(task)) {
            queued.send_modify(|_| {});
        }
    }

    pub fn note_shown(&self, ask: &FlightId) {
        self.asks
            .update(Digest::of(ask.as_str()), |times| *times.first_shown.get_or_insert_with(Instant::now));
    }

    /// How long ago the host was first shown the ask.
    pub fn since_shown(&self, ask: &FlightId) -> Option<Duration> {
        Some(self.asks.get(&Digest::of(ask.as_str()))?.first_shown?.elapsed())
    }

    pub fn note_sent(&self, ask: &FlightId) {
        self.asks.update(Digest::of(ask.as_str()), |times| times.answer_last_sent = Some(Instant::now()));
    }

    /// How long ago the server was last sent the ask's answer.
    pub fn since_sent(&self, ask: &FlightId) -> Option<Duration> {
        Some(self.asks.get(&Digest::of(ask.as_str()))?.answer_last_sent?.elapsed())
    }
}
