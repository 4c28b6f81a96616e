//! Rate limits, for each server, principal and kind of ask.
//!
//! Each process counts asks as they arrive, which touches no disk, and so a flood costs little. Those that pass are
//! counted again in the ledger, where the rate holds for all processes together.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use super::bucket::{WINDOW, Window};
use super::refuse;
use crate::config::{Rate, Terms};
use crate::flight::{Counted, LedgerWrite, located, refusal_event};
use crate::gate::Gate;
use crate::id::Digest;
use crate::ledger::{self, Tx};
use crate::policy::Asker;
use crate::time::Time;
use crate::wire::{Kind, Reason, Refusal};

/// Past this many refusals that wait for their receipt, the next go without it.
const MAX_WAITING: usize = 1000;

/// An over-rate refusal, whose receipt may still be on its way to the disk.
pub struct Throttled {
    refusal: Refusal,
    window: Arc<Window>,
}

impl Throttled {
    /// The refusal, unless it is worth waiting for its receipt.
    pub fn ready(&self) -> Option<Refusal> {
        let receipt = self.window.receipt.get();
        if receipt.is_none() && Arc::strong_count(&self.window) <= MAX_WAITING {
            return None;
        }
        Some(self.refusal.clone().with_receipt(receipt.cloned().flatten()))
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

/// Each kind that is among the asks and has a rate, with that rate and how many there are of it.
fn count_by_kind(terms: &Terms, asks: &[Kind]) -> impl Iterator<Item = (Kind, Rate, NonZeroU32)> {
    Kind::ALL.into_iter().filter_map(|kind| {
        let count = asks.iter().filter(|own| **own == kind).count();
        Some((kind, terms.policy.rate(kind)?, NonZeroU32::new(u32::try_from(count).unwrap_or(u32::MAX))?))
    })
}

/// Asks that do not fit a rate now.
pub(in crate::gate) struct OverRate {
    kind: Kind,
    rate: Rate,
    count: NonZeroU32,
    wait: Duration,
}

/// Counts asks in the ledger. `arrived` is when this process counted them.
pub(in crate::gate) fn count_for_all(
    tx: &Tx<'_>,
    asker: &Asker,
    terms: &Terms,
    asks: &[Kind],
    arrived: Time,
    now: Time,
) -> ledger::Result<Option<OverRate>> {
    for (kind, rate, count) in count_by_kind(terms, asks) {
        // A rate that is changed starts full, as it does in each process.
        let bucket = Digest::of_parts([
            asker.server.as_str(),
            asker.principal.as_str(),
            kind.name(),
            &rate.to_string(),
        ]);
        if let Some(wait) = tx.take_from_rate(bucket, rate, count, arrived, now)? {
            return Ok(Some(OverRate { kind, rate, count, wait }));
        }
    }
    Ok(None)
}

impl Gate {
    /// Counts the asks that came together, all or none. Call it in the order in which asks arrive.
    pub fn throttle(
        self: &Arc<Self>,
        asker: &Asker,
        terms: &Arc<Terms>,
        asks: &[Kind],
    ) -> Result<(), Throttled> {
        // Before any rate is spent, since trying again could not help.
        for (kind, rate, count) in count_by_kind(terms, asks) {
            if count > rate.count {
                let why = format!(
                    "{count} asks for {kind} came together, and can never fit this server's limit of {rate}"
                );
                return Err(self.throttled(asker, terms, kind, rate, Reason::RateLimited.because(why)));
            }
        }
        for (kind, rate, count) in count_by_kind(terms, asks) {
            if let Err(wait) = self.rates.with_bucket(asker, kind, rate, |bucket| bucket.take(count)) {
                return Err(self.told_to_wait(asker, terms, &OverRate { kind, rate, count, wait }));
            }
        }
        Ok(())
    }

    /// Refuses asks that fitted this process's count, and not the ledger's.
    pub(in crate::gate) fn over_rate(
        self: &Arc<Self>,
        asker: &Asker,
        terms: &Arc<Terms>,
        over: &OverRate,
    ) -> Throttled {
        let OverRate { kind, rate, count, wait } = *over;
        self.rates.with_bucket(asker, kind, rate, |bucket| bucket.follow_ledger(count, wait));
        self.told_to_wait(asker, terms, over)
    }

    fn told_to_wait(self: &Arc<Self>, asker: &Asker, terms: &Arc<Terms>, over: &OverRate) -> Throttled {
        let OverRate { kind, rate, wait, .. } = *over;
        let millis = u64::try_from(wait.as_micros().div_ceil(1000).max(1)).unwrap_or(u64::MAX);
        let why = match kind {
            Kind::Sampling | Kind::Elicitation => format!("{kind} is limited to {rate} for this server"),
            Kind::Tool => format!("tool calls are limited to {rate} for this server"),
        };
        self.throttled(
            asker,
            terms,
            kind,
            rate,
            Reason::RateLimited.because(why).with("retryAfterMs", millis),
        )
    }

    /// Counts the refusal in the window that is open, or opens one and writes its receipt.
    fn throttled(
        self: &Arc<Self>,
        asker: &Asker,
        terms: &Arc<Terms>,
        kind: Kind,
        rate: Rate,
        refusal: Refusal,
    ) -> Throttled {
        shorten_turn();
        let refusal = refusal.key(format!("{}.rate", kind.policy_key()));
        let window = self.rates.with_bucket(asker, kind, rate, |bucket| {
            if let Some(window) = bucket.window.as_ref().filter(|window| window.opened.elapsed() < WINDOW) {
                window.untallied.fetch_add(1, Relaxed);
                return Arc::clone(window);
            }
            let window =
                Arc::new(Window { opened: Instant::now(), receipt: SetOnce::new(), untallied: 0.into() });
            tokio::spawn(Arc::clone(self).record_window(
                Arc::clone(&window),
                asker.clone(),
                Arc::clone(terms),
                kind,
                refusal.clone(),
            ));
            Arc::clone(bucket.window.insert(window))
        });
        Throttled { refusal: located(refusal, terms), window }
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
                let (outcome, now) = (refusal_event(&terms, Reason::RateLimited), self.clock.now());
                let one = Counted::one(&asker.server, &asker.principal, kind, outcome, now);
                let counted = Counted { reason: Some(Reason::RateLimited.name()), asks, ..one };
                let tally = vec![LedgerWrite::Tally(Box::new(counted))];
                drop(self.ledger.write(move |tx| refuse::end_flightless(tx, tally, now)));
            }
        }
        if more > 0 {
            tracing::warn!(server = %asker.server, reason = %recorded.reason, "{more} more within the minute: {recorded}");
        }
    }
}
