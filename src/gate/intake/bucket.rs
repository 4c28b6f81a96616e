//! What is left of each rate, for each server, principal and kind of ask.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use crate::config::Rate;
use crate::id::{Principal, ReceiptId, ServerName};
use crate::policy::Asker;
use crate::wire::Kind;

/// Over-rate refusals share one receipt for this long, so that a flood cannot fill the ledger or the log.
pub const WINDOW: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Rates(Mutex<HashMap<(ServerName, Principal, Kind), Bucket>>);

pub(super) struct Bucket {
    rate: Rate,
    /// When it will be full again, which each ask moves forward. The ledger keeps the same for all processes.
    full_at: Instant,
    used: Instant,
    pub window: Option<Arc<Window>>,
}

pub(super) struct Window {
    pub opened: Instant,
    pub receipt: SetOnce<Option<ReceiptId>>,
    /// The refusals that are not in the usage totals yet.
    pub untallied: AtomicU32,
}

impl Bucket {
    const fn new(rate: Rate, now: Instant) -> Self {
        Self { rate, full_at: now, used: now, window: None }
    }

    /// Counts all these asks, or else says how long it will be until they all fit.
    pub fn take(&mut self, asks: NonZeroU32) -> Result<(), Duration> {
        let now = Instant::now();
        let full_at = self.full_at.max(now) + self.rate.refill(asks);
        let wait = full_at.saturating_duration_since(now + self.rate.per);
        if !wait.is_zero() {
            return Err(wait);
        }
        self.full_at = full_at;
        Ok(())
    }

    /// Takes the ledger's word that these asks fit only after `wait`. They were counted here, and if they stayed so,
    /// a caller who came back when it was told to would be refused again.
    pub fn follow_ledger(&mut self, asks: NonZeroU32, wait: Duration) {
        self.full_at = Instant::now() + (self.rate.per + wait).saturating_sub(self.rate.refill(asks));
    }
}

impl Rates {
    pub(super) fn with_bucket<T>(
        &self,
        asker: &Asker,
        kind: Kind,
        rate: Rate,
        act: impl FnOnce(&mut Bucket) -> T,
    ) -> T {
        let now = Instant::now();
        let mut buckets = self.0.lock();
        if buckets.len() == buckets.capacity() {
            buckets.retain(|_, bucket| now - bucket.used < bucket.rate.per.max(WINDOW));
        }
        let key = (asker.server.clone(), asker.principal.clone(), kind);
        let bucket = buckets.entry(key).or_insert_with(|| Bucket::new(rate, now));
        if bucket.rate != rate {
            *bucket = Bucket::new(rate, now);
        }
        bucket.used = now;
        act(bucket)
    }
}
