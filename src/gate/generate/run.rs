//! Makes a flight's calls side by side, for as long as the flight wants their answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::cleared::{Cleared, ClearedCalls};
use super::record::Finished;
use crate::cost::Cost;
use crate::flight::{Event, Flight, Stage};
use crate::gate::Gate;
use crate::gate::prepare::Judgements;
use crate::id::FlightId;
use crate::ledger::Result;

impl Gate {
    pub(in crate::gate) async fn generate(self: Arc<Self>, calls: ClearedCalls) {
        let all = join_all(calls.cleared.iter().map(|cleared| self.finish_call(&calls, cleared)));
        let finished = tokio::select! {
            biased;
            // It was cancelled or revoked, or has timed out.
            Ok(()) = self.wait_while(calls.flight.id(), |flight| *flight.stage() == Stage::Calling) => return,
            finished = all => finished,
        };
        if let Err(error) = self.record_calls(&calls.flight, finished).await {
            tracing::error!(server = %calls.flight.asker().server, "a model's answer is lost, and its ask will time out: {error}");
        }
        let asks = calls.cleared.iter().map(|cleared| &cleared.ask);
        let keys: Vec<_> = asks.filter_map(|ask| Some((ask.id.clone(), calls.cache_key(ask)?))).collect();
        if !keys.is_empty() {
            // It may wait for a reviewer, so it must not hold up a shutdown as the calls do.
            tokio::spawn(self.evict_if_refused(calls.flight.id().clone(), keys));
        }
    }

    async fn finish_call(self: &Arc<Self>, calls: &ClearedCalls, cleared: &Cleared) -> Finished {
        let outcome = self.call(calls, cleared).await;
        // The flight may end while it waits for the other calls, and is then charged what this one cost.
        if calls.cleared.len() > 1 {
            self.bill(calls, cleared.index, Some(outcome.cost())).await;
        }
        Finished {
            index: cleared.index,
            ask: cleared.ask.clone(),
            params: cleared.permit.params().clone(),
            outcome,
        }
    }

    async fn record_calls(self: &Arc<Self>, flight: &Flight, finished: Vec<Finished>) -> Result<()> {
        let mut judgements = Judgements::default();
        loop {
            let (finished, known) = (finished.clone(), judgements.clone());
            let written = self.reopen_until_written(flight, move |open| open.record_calls(finished, &known));
            let Some(unjudged) = written.await?.flatten() else { return Ok(()) };
            judgements = self.judge(unjudged, judgements).await;
        }
    }

    /// Follows a flight for as long as it exists and `holds` is true of it.
    pub(super) async fn wait_while(&self, id: &FlightId, holds: fn(&Flight) -> bool) -> Result<()> {
        let changed = Arc::<Notify>::default();
        loop {
            let (id, watcher) = (id.clone(), Arc::clone(&changed));
            let foreseen = id.clone();
            let ledger =
                self.ledger.foreseeing(move |tx| tx.foresee_flight(&foreseen).and(tx.head().map(drop)));
            let still_holds = ledger.read(move |tx| match tx.flight::<Flight>(&id)? {
                Some(flight) if holds(&flight) => {
                    tx.watch(flight.asks().iter().map(|ask| &ask.id), &watcher).map(|()| true)
                }
                _ => Ok(false),
            });
            if !still_holds.await? {
                return Ok(());
            }
            changed.notified().await;
        }
    }

    /// Records [`Event::Billed`], and returns whether that worked and the answer is still wanted.
    async fn bill(self: &Arc<Self>, calls: &ClearedCalls, index: usize, cost: Option<Cost>) -> bool {
        let is_wanted = self.reopen(&calls.flight, move |mut open| {
            open.apply(Event::Billed(index, cost))?;
            open.save().map(|()| *open.flight.stage() == Stage::Calling)
        });
        matches!(is_wanted.await, Ok(Some(true)))
    }

    /// Waits before a retry. The reservation is held, but an ask that ends meanwhile costs nothing. So the retry
    /// goes out only once the ledger knows that the pause is over.
    pub(super) async fn pause(self: &Arc<Self>, calls: &ClearedCalls, index: usize, time: Duration) -> bool {
        if !self.bill(calls, index, Some(Cost::default())).await {
            return false;
        }
        tracing::info!(server = %calls.flight.asker().server, "the provider will be tried again in {time:.1?}");
        tokio::time::sleep(time).await;
        self.bill(calls, index, None).await
    }
}
