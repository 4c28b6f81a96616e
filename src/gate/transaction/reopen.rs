//! Taking a further step on a flight, even if the ledger is away for a while.

use std::sync::Arc;
use std::time::Duration;

use super::FlightTx;
use crate::flight::{Ask, Flight};
use crate::gate::Gate;
use crate::ledger::{GrantKey, LedgerError, Result, Tx};

/// The pause between tries at a ledger that cannot be written.
const AGAIN: Duration = Duration::from_millis(500);

/// The lookups that a step of this flight is likely to make.
pub(in crate::gate) fn foresight(flight: &Flight) -> impl Fn(&Tx<'_>) -> Result<()> + use<> {
    let (id, approvals) = (flight.id().clone(), flight.open_approvals());
    let keeps_reasoning = |ask: &&Ask| ask.position.previous.is_some() || ask.profile.model().is_some();
    let loops: Vec<_> =
        flight.asks().iter().filter(keeps_reasoning).map(|ask| ask.position.tool_loop.clone()).collect();
    move |tx| {
        tx.foresee_flight(&id)?;
        loops.iter().try_for_each(|tool_loop| tx.foresee_reasoning(tool_loop))?;
        approvals.iter().try_for_each(|approval| tx.unchecked_approval(approval).map(drop))
    }
}

impl Gate {
    /// Opens the flight as the ledger has it now, or gives `None` if it is gone. Until its deadline, a flight
    /// outlasts a database that is away, so `act` must be safe to repeat.
    pub(in crate::gate) fn reopen<T, F>(
        self: &Arc<Self>,
        flight: &Flight,
        act: F,
    ) -> impl Future<Output = Result<Option<T>>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(FlightTx<'_>) -> Result<T> + Clone + Send + 'static,
    {
        self.reopen_for_answers(flight, Vec::new(), act)
    }

    /// The same, for a step that will look for these `grants`.
    pub(in crate::gate) fn reopen_for_answers<T, F>(
        self: &Arc<Self>,
        flight: &Flight,
        grants: Vec<GrantKey>,
        act: F,
    ) -> impl Future<Output = Result<Option<T>>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(FlightTx<'_>) -> Result<T> + Clone + Send + 'static,
    {
        let (of_flight, session) = (foresight(flight), flight.session().clone());
        let ledger = self.ledger.foreseeing(move |tx| {
            of_flight(tx)?;
            grants.iter().try_for_each(|key| tx.grant_for(key, &session, None).map(drop))
        });
        let (gate, id) = (Arc::clone(self), flight.id().clone());
        ledger.write_patiently(flight.deadline().since(self.clock.now()), move |tx| {
            tx.flight(&id)?.map(|flight| act(FlightTx::open(&gate, tx, flight)?)).transpose()
        })
    }

    /// Like [`Gate::reopen`], for news that nobody would bring again. It also outlasts a locked file or a full
    /// disk, since without it the flight would keep its reservation, and any caller, until its deadline.
    pub(in crate::gate) fn reopen_until_written<T, F>(
        self: &Arc<Self>,
        flight: &Flight,
        act: F,
    ) -> impl Future<Output = Result<Option<T>>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(FlightTx<'_>) -> Result<T> + Clone + Send + 'static,
    {
        let (gate, first, flight) = (Arc::clone(self), self.reopen(flight, act.clone()), flight.clone());
        async move {
            let mut written = first.await;
            while matches!(written, Err(LedgerError::Store(_)))
                && gate.clock.now() < flight.deadline()
                && !gate.stopping.is_cancelled()
            {
                tokio::time::sleep(AGAIN).await;
                written = gate.reopen(&flight, act.clone()).await;
            }
            written
        }
    }
}
