//! Rate limits, for each server, principal and kind of ask. They come first and touch no disk.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use governor::clock::Clock as _;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use super::{Gate, refuse};
use crate::config::{Rate, Terms};
use crate::id::{Principal, ReceiptId, ServerName};
use crate::ledger::Detail;
use crate::policy::Asker;
use crate::wire::{Kind, Reason, Refusal};

/// Over-rate refusals share one receipt for this long, so that a flood cannot fill the ledger or the log.
const WINDOW: Duration = Duration::from_mins(1);
/// Past this many refusals that wait for their receipt, the next go without it.
const MAX_WAITING: usize = 1000;

#[derive(Default)]
pub struct Rates(Mutex<HashMap<(ServerName, Principal, Kind), Bucket>>);

struct Bucket {
    rate: Rate,
    limiter: RateLimiter<NotKeyed, InMemoryState, Elapsed, NoOpMiddleware<Duration>>,
    used: Instant,
    window: Option<Arc<Window>>,
}

struct Window {
    opened: Instant,
    receipt: SetOnce<Option<ReceiptId>>,
    /// The refusals that are not in the usage totals yet.
    untallied: AtomicU32,
}

/// tokio's clock, which tests can pause.
struct Elapsed(Instant);

impl governor::clock::Clock for Elapsed {
    type Instant = Duration;

    fn now(&self) -> Duration {
        self.0.elapsed()
    }
}

impl Bucket {
    fn new(rate: Rate, now: Instant) -> Self {
        let quota = Quota::with_period(rate.per / rate.count.get()).unwrap_or(Quota::per_second(rate.count));
        let limiter = RateLimiter::direct_with_clock(quota.allow_burst(rate.count), Elapsed(now));
        Self { rate, limiter, used: now, window: None }
    }
}

/// An over-rate refusal, whose receipt may still be on its way to the disk.
pub struct Throttled {
    refusal: Refusal,
    window: Arc<Window>,
}

impl Throttled {
    /// The refusal, unless it is worth waiting for its receipt.
    pub fn ready(&self) -> Option<Refusal> {
        let receipt = self.window.receipt.get();
        (receipt.is_some() || Arc::strong_count(&self.window) > MAX_WAITING)
            .then(|| self.refusal.clone().with_receipt(receipt.cloned().flatten()))
    }

    pub async fn refusal(self) -> Refusal {
        let receipt = self.window.receipt.wait().await.clone();
        self.refusal.with_receipt(receipt)
    }
}

/// tokio lets a task take 128 steps before the next one runs. An ask over the rate counts for many, so that other
/// traffic waits behind a few of a flood's asks and not behind a hundred.
fn shorten_turn() {
    const STEPS: usize = 16;
    for _ in 0..STEPS {
        tokio::task::coop::consume_budget().now_or_never();
    }
}

impl Gate {
    /// Counts one ask. Call it in the order in which asks arrive.
    pub fn throttle(
        self: &Arc<Self>,
        asker: &Asker,
        terms: &Arc<Terms>,
        kind: Kind,
    ) -> Result<(), Throttled> {
        let (rate, now) = (terms.policy.rate(kind), Instant::now());
        let mut buckets = self.rates.0.lock();
        if buckets.len() == buckets.capacity() {
            buckets.retain(|_, bucket| now - bucket.used < bucket.rate.per.max(WINDOW));
        }
        let bucket = buckets
            .entry((asker.server.clone(), asker.principal.clone(), kind))
            .or_insert_with(|| Bucket::new(rate, now));
        if bucket.rate != rate {
            *bucket = Bucket::new(rate, now);
        }
        bucket.used = now;
        let Err(until) = bucket.limiter.check() else { return Ok(()) };
        shorten_turn();

        let wait = until.wait_time_from(bucket.limiter.clock().now()).as_micros().div_ceil(1000).max(1);
        let refusal = Reason::RateLimited
            .because(format!("{kind} is limited to {rate} for this server"))
            .key(format!("policy.{kind}.rate"))
            .with("retryAfterMs", u64::try_from(wait).unwrap_or(u64::MAX));
        let window =
            if let Some(window) = bucket.window.as_ref().filter(|window| now - window.opened < WINDOW) {
                window.untallied.fetch_add(1, Relaxed);
                Arc::clone(window)
            } else {
                let window = Arc::new(Window { opened: now, receipt: SetOnce::new(), untallied: 0.into() });
                tokio::spawn(Arc::clone(self).record_window(
                    Arc::clone(&window),
                    asker.clone(),
                    Arc::clone(terms),
                    kind,
                    refusal.clone(),
                ));
                Arc::clone(bucket.window.insert(window))
            };
        Err(Throttled { refusal: refuse::located(refusal, terms), window })
    }

    async fn record_window(
        self: Arc<Self>,
        window: Arc<Window>,
        asker: Asker,
        terms: Arc<Terms>,
        kind: Kind,
        refusal: Refusal,
    ) {
        let recorded = self.refuse(asker.clone(), Arc::clone(&terms), vec![(kind, None)], refusal).await;
        drop(window.receipt.set(recorded.receipt.clone()));
        let mut more = 0;
        while window.opened.elapsed() <= WINDOW && !self.stopping.is_cancelled() {
            self.stopping.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
            let asks = window.untallied.swap(0, Relaxed);
            if asks > 0 {
                more += u64::from(asks);
                let (asker, outcome, now) = (asker.clone(), refuse::refusal_event(&terms), self.clock.now());
                let detail =
                    Detail { kind: Some(kind), reason: Some(Reason::RateLimited), ..Detail::default() };
                drop(self.ledger.write(move |tx| refuse::tally(tx, &asker, outcome, &detail, asks, now)));
            }
        }
        if more > 0 {
            tracing::warn!(server = %asker.server, reason = %recorded.reason, "{more} more within the minute: {recorded}");
        }
    }
}
