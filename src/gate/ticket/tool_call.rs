//! What a carrier reports of a reviewed tool call that it has sent.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::Ticket;
use super::turn::gone;
use crate::flight::{Event, Flight, Stage, ToolOutcome};
use crate::gate::prepare::NewHandle;
use crate::gate::transaction::FlightTx;
use crate::gate::{Gate, catalog, stop, unavailable};
use crate::ledger::{Result, Tx};
use crate::wire::Refusal;

/// How long a response waits for its receipt. The tool has run, so the host gets the response whatever the ledger does.
const PATIENCE: Duration = Duration::from_secs(2);

impl Ticket {
    /// Whether a reviewer has edited the call.
    pub fn was_edited(&self) -> bool {
        is_edited(&self.flight)
    }

    /// Notes that the server wants input. The host may be given the handle once this has succeeded.
    pub async fn suspend(mut self, new: NewHandle) -> Result<(), Refusal> {
        let handle = new.stored();
        let token = handle.token.clone();
        let written = self.gate.reopen(&self.flight, move |mut open| {
            open.contents.insert(handle.envelope, new.envelope);
            open.apply(Event::InputRequired(handle))?;
            if let Some(refusal) = open.stopped_meanwhile()? {
                open.apply(Event::Blocked(refusal))?;
            }
            open.save()?;
            Ok(open.flight)
        });
        let written = written.await.map_err(|error| unavailable(self.flight.asker(), &error))?;
        self.is_waiting = false;
        let flight = written.ok_or_else(gone)?;
        match flight.stage() {
            Stage::Suspended if flight.handle().is_some_and(|handle| handle.token == token) => Ok(()),
            Stage::Refused(refusal) => Err(refusal.clone()),
            _ => Err(gone()),
        }
    }

    /// Records the call's outcome.
    pub async fn returned(mut self, outcome: ToolOutcome) {
        self.is_waiting = false;
        let written = self.gate.reopen_until_written(&self.flight, move |mut open| {
            open.apply(Event::Returned(outcome))?;
            open.save()?;
            // Nobody can come for it any more, since its handle is spent.
            if open.flight.is_over() { open.delete() } else { Ok(()) }
        });
        drop(tokio::time::timeout(PATIENCE, self.gate.unfinished.spawn(written)).await);
    }

    /// Notes that the call goes on as the task with this name. Whichever process sees its result records that.
    pub async fn became_task(mut self, task: String) {
        self.is_waiting = false;
        let gate = Arc::clone(&self.gate);
        let handle = NewHandle { token: task, envelope: Bytes::new(), results: 0 }.stored();
        let written = self.gate.reopen_until_written(&self.flight, move |open| {
            // This write is made again if its commit's reply is lost, and must not take its own flight for an earlier one.
            if open.flight.handle() == Some(&handle) {
                return Ok(());
            }
            gate.forget_call(open.tx, &handle.token)?;
            open.notify(Event::BecameTask(handle))
        });
        drop(tokio::time::timeout(PATIENCE, self.gate.unfinished.spawn(written)).await);
    }
}

impl Gate {
    /// Notes that a call which took no review has become the task with this name. Servers do use an id again, and
    /// this task's result is not that of an earlier call.
    pub async fn reuse_task(self: &Arc<Self>, task: String) {
        let gate = Arc::clone(self);
        let written = self.ledger.write(move |tx| gate.forget_call(tx, &task));
        drop(tokio::time::timeout(PATIENCE, written).await);
    }

    /// Records the outcome of the reviewed call that became this task, if one did. Returns the params that it ran
    /// with, if a reviewer edited them.
    pub async fn task_returned(self: &Arc<Self>, task: String, is_error: bool) -> Option<Bytes> {
        let gate = Arc::clone(self);
        let written = self.ledger.write(move |tx| {
            let Some(flight) = tx.flight_with_handle::<Flight>(&task)? else { return Ok(None) };
            let mut open = FlightTx::open(&gate, tx, flight)?;
            open.apply(Event::Returned(ToolOutcome::TaskResult { is_error }))?;
            open.save()?;
            match open.flight.asks().first() {
                Some(ask) if is_edited(&open.flight) => open.content(ask.profile.digest),
                _ => open.delete().map(|()| None),
            }
        });
        tokio::time::timeout(PATIENCE, written).await.ok()?.ok()?
    }

    fn forget_call(&self, tx: &Tx<'_>, task: &str) -> Result<()> {
        let Some(flight) = tx.flight_with_handle::<Flight>(task)? else { return Ok(()) };
        let mut open = FlightTx::open(self, tx, flight)?;
        open.apply(Event::Superseded)?;
        open.save()?;
        open.delete()
    }
}

impl FlightTx<'_> {
    /// A block, a revocation or a change of the tool cannot stop a call that its server is running. So one that came
    /// meanwhile takes hold when the server wants another round.
    fn stopped_meanwhile(&self) -> Result<Option<Refusal>> {
        if let Some(session) = self.tx.session(self.flight.session())?
            && let Some(refusal) = stop::stop_order(self.tx, &session, self.now)?
        {
            return Ok(Some(refusal));
        }
        let Some(ask) = self.flight.open_asks().next() else { return Ok(None) };
        catalog::recheck_pin(self.tx, &self.terms, &self.flight.asker().server, &ask.profile.class)
    }
}

fn is_edited(flight: &Flight) -> bool {
    flight.asks().iter().any(|ask| ask.revision > 1)
}
