//! The deadlines of parked asks, the asks of dead processes, and retention.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::damaged;
use crate::config::{Live, Period};
use crate::flight::{Event, Flight, Stage};
use crate::gate::Gate;
use crate::gate::transaction::{FlightTx, foresight};
use crate::ledger::{Result, Tx};
use crate::time::Time;

const EVERY: Duration = Duration::from_secs(2);
const PURGE_EVERY: Duration = Duration::from_mins(10);
/// The pause after a purge that failed.
const PURGE_AGAIN: Duration = Duration::from_secs(10);
/// A smaller step back is not worth acting on.
const SET_BACK: Duration = Duration::from_secs(1);
/// The most flights in one transaction, so that new asks never wait long behind a sweep.
const STEP: usize = 200;

/// Who sweeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
    /// `run` or `serve`.
    Sidecar,
    /// It may well run with no `keep.receipts` of its own, so it is never the first to purge a ledger.
    Inbox,
}

impl Gate {
    /// Sweeps and purges from now on, starting at once. A ledger that cannot be used is reported once, not at
    /// every try.
    pub async fn keep_sweeping(self: Arc<Self>, config: Live, process: Process) {
        let mut next_purge = Instant::now();
        let mut last_keep = None;
        let mut purged = Ok(());
        let mut failure = None;
        loop {
            let keep = config.load().settings.ledger.keep.receipts;
            // The ledger hears of a longer time at once, since another process may be about to purge.
            if Instant::now() >= next_purge || last_keep != Some(keep) {
                // A process whose clock was ahead may have left asks behind that would not end before that date.
                let rewound = self.rewind_flights(self.clock.now() + SET_BACK).await;
                purged = self.purge(keep, process).await.and(rewound);
                next_purge = Instant::now() + if purged.is_ok() { PURGE_EVERY } else { PURGE_AGAIN };
                last_keep = Some(keep);
            }
            let error = self.sweep().await.and(purged.clone()).err().map(|error| error.to_string());
            if error != failure
                && let Some(error) = &error
            {
                tracing::error!(
                    key = "ledger.url",
                    "{error}; asks are refused until it can be written, and other traffic flows"
                );
            }
            failure = error;
            tokio::time::sleep(EVERY).await;
        }
    }

    /// It reads first, so that a quiet ledger is not locked.
    pub async fn sweep(self: &Arc<Self>) -> Result<()> {
        self.follow_clock().await?;
        let clock = self.clock;
        let has_work = move |tx: &Tx<'_>| {
            let now = clock.now();
            Ok(tx.has_flights_due(now)?
                || !tx.dead_owners()?.is_empty()
                || tx.has_stale_recent_content(now)?)
        };
        while self.ledger.read(has_work).await? {
            let gate = Arc::clone(self);
            self.ledger.write(move |tx| gate.sweep_in(tx)).await?;
        }
        Ok(())
    }

    /// A clock that is set back would add as much to every wait. So those that seem not to have begun begin again.
    async fn follow_clock(self: &Arc<Self>) -> Result<()> {
        let (latest, now) = (Time::from_millis(self.latest.load(Relaxed)), self.clock.now());
        if latest.since(now) < SET_BACK {
            self.latest.fetch_max(now.millis(), Relaxed);
            return Ok(());
        }
        self.rewind_flights(now).await?;
        self.ledger.write(move |tx| tx.hasten_outbox(now)).await?;
        self.latest.store(now.millis(), Relaxed);
        tracing::warn!("the clock went back from {latest}, so open asks wait anew");
        Ok(())
    }

    /// Begins anew each stage that seems to have been entered later than `after`.
    async fn rewind_flights(self: &Arc<Self>, after: Time) -> Result<()> {
        let ahead = self.ledger.read(move |tx| {
            let all =
                tx.flights_due::<Flight>(Time::from_millis(i64::MAX), usize::MAX)?.into_iter().flatten();
            Ok(all
                .filter(|flight| flight.entered() > after)
                .map(|flight| flight.id().clone())
                .collect::<Vec<_>>())
        });
        for ids in ahead.await?.chunks(STEP).map(<[_]>::to_vec) {
            let gate = Arc::clone(self);
            let rewind = move |tx: &Tx<'_>| {
                for id in &ids {
                    if let Some(flight) = tx.flight(id)? {
                        FlightTx::open(&gate, tx, flight)?.notify(Event::Rewound)?;
                    }
                }
                Result::<()>::Ok(())
            };
            self.ledger.write(rewind).await?;
        }
        Ok(())
    }

    fn sweep_in(&self, tx: &Tx<'_>) -> Result<()> {
        let now = self.clock.now();
        for owner in tx.dead_owners()? {
            tx.release_claims(&owner, now)?;
            for flight in tx.flights_of_owner::<Flight>(&owner)? {
                let event = if *flight.stage() == Stage::Calling {
                    Event::RunnerLost
                } else if let Some(waiter) = flight.caller().waiter() {
                    Event::Left(waiter.clone())
                } else {
                    continue;
                };
                FlightTx::open(self, tx, flight)?.notify(event)?;
            }
        }
        let due = tx.flights_due::<Flight>(now, STEP)?;
        tx.foresee(|tx| due.iter().flatten().try_for_each(|flight| foresight(flight)(tx)))?;
        for due in due {
            match due {
                Ok(flight) if flight.is_over() => FlightTx::open(self, tx, flight)?.delete()?,
                Ok(flight) => FlightTx::open(self, tx, flight)?.notify(Event::Tick)?,
                Err((id, session)) => damaged::write_off(tx, &id, &session, now)?,
            }
        }
        tx.purge_recent_content(now)
    }

    /// Tells the ledger how long this process keeps receipts, and removes what is past its time.
    pub async fn purge(&self, keep: Period, process: Process) -> Result<()> {
        let clock = self.clock;
        let step = move |tx: &Tx<'_>| {
            tx.keep_at_least(keep)?;
            if process == Process::Sidecar {
                tx.allow_purging()?;
            }
            tx.purge(clock.now())
        };
        loop {
            let purged = self.ledger.write(step).await?;
            if purged.has_more {
                continue;
            }
            if let Some(broken) = purged.broken {
                tracing::error!("old receipts are kept, because the chain is broken: {broken}");
            }
            return Ok(());
        }
    }
}
