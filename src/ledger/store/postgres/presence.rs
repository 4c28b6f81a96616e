//! Which replicas are alive, as their advisory locks show.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::locks::lock_key;
use crate::id::OwnerId;
use crate::ledger::store::value::Row;

/// The keys of the advisory locks that are held.
pub const HELD: &str = "SELECT classid::int8 << 32 | objid::int8 FROM pg_locks WHERE locktype = 'advisory'";
/// How long a living replica may be without its lock, while it connects again.
const GRACE: Duration = Duration::from_secs(10);
/// For how long after one transaction has asked who is alive, the next are expected to ask too.
const IN_DEMAND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Presence {
    /// The answer to [`HELD`], if this transaction has it.
    held: Option<HashSet<i64>>,
    asked: Option<Instant>,
    /// When a lost connection was last replaced. The other replicas may have lost theirs too.
    reconnected: Option<Instant>,
    /// Since when each owner has been seen without its lock.
    absent: HashMap<OwnerId, Instant>,
}

impl Presence {
    pub fn after_reconnecting() -> Self {
        Self { reconnected: Some(Instant::now()), ..Self::default() }
    }

    /// Whether a transaction that begins now had better run [`HELD`] in its first round trip.
    pub fn is_in_demand(&self) -> bool {
        self.asked.is_some_and(|asked| asked.elapsed() < IN_DEMAND)
    }

    /// `held` is the answer to [`HELD`], if the new transaction has run it.
    pub fn begin(&mut self, held: Option<&[tokio_postgres::Row]>) {
        self.held = held.map(keys);
    }

    /// `ask` runs [`HELD`], if that is needed. If it cannot, the owner counts as alive.
    pub fn is_alive(
        &mut self,
        owner: &OwnerId,
        ask: impl FnOnce() -> Option<Vec<tokio_postgres::Row>>,
    ) -> bool {
        if self.reconnected.is_some_and(|time| time.elapsed() < GRACE) {
            return true;
        }
        self.asked = Some(Instant::now());
        if self.held.is_none() {
            self.held = ask().as_deref().map(keys);
        }
        self.held.as_ref().is_none_or(|held| held.contains(&lock_key(owner)))
    }

    /// Those of the owners that have no lock now, which have had none for too long to be connecting again.
    pub fn long_gone(&mut self, mut owners: Vec<OwnerId>) -> Vec<OwnerId> {
        self.absent.retain(|owner, _| owners.contains(owner));
        owners
            .retain(|owner| self.absent.entry(owner.clone()).or_insert_with(Instant::now).elapsed() >= GRACE);
        owners
    }
}

fn keys(rows: &[tokio_postgres::Row]) -> HashSet<i64> {
    rows.iter().filter_map(|row| Row(row).get(0).ok()).collect()
}
