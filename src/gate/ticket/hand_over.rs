//! What becomes of a flight whose caller goes on at another process, because this one shuts down or by mistake.

use std::sync::Arc;
use std::time::Duration;

use super::Ticket;
use crate::flight::{Carrier, Event, Flight, Stage};
use crate::gate::Gate;
use crate::gate::transaction::FlightTx;
use crate::id::{FlightId, Principal, ServerName};
use crate::ledger::{Result, Tx};
use crate::wire::Refusal;

/// How long a host that has been handed over gets to reach another process, before its flight is parked.
const RETURN: Duration = Duration::from_secs(1);
/// Longer than a process that shuts down keeps an idle connection.
const PAUSE: Duration = Duration::from_millis(1200);

impl Ticket {
    /// Whether it is in review while the process shuts down, which waits for no person.
    pub fn is_interrupted(&self) -> bool {
        self.flight.is_in_review() && self.gate.stopping.is_cancelled()
    }

    /// Whether its caller can be told to come back with a handle.
    pub fn can_be_handed_over(&self) -> bool {
        self.visit.can_wait && self.visit.token.is_some()
    }

    /// Notes that the host is being told to come back with the handle, which it is to do at another process.
    ///
    /// There may be no other, so the flight is parked if the host has not come in a moment. If it were parked at
    /// once, an identical call could take it from under the retry.
    pub async fn hand_over(self) -> Result<(), Refusal> {
        // A retry has come here on a connection that was kept alive. Its host may have many of those, and allows a
        // call only some ten results, so it is kept until they have closed.
        if self.came_late && self.results() > 0 {
            tokio::time::sleep(PAUSE).await;
        }
        self.note_stepping_out(false).await?;
        self.gate.unfinished.clone().spawn(async move {
            tokio::time::sleep(RETURN).await;
            self.park().await;
        });
        Ok(())
    }
}

impl Gate {
    /// Refuses the legacy ask that another process waits on, since its answer has come to this one. Only that
    /// process has its prompt and the way to its server, and it would wait until `limits.run_time` is over.
    pub fn refuse_misrouted(
        self: &Arc<Self>,
        id: FlightId,
        server: ServerName,
        principal: Principal,
        refusal: Refusal,
    ) {
        let gate = Arc::clone(self);
        drop(self.ledger.write(move |tx| {
            let Some(flight) = tx.flight::<Flight>(&id)? else { return Ok(()) };
            let is_hosts_own = flight.asker().server == server && flight.asker().principal == principal;
            if is_hosts_own && waits_elsewhere_for_host(tx, &flight)? {
                FlightTx::open(&gate, tx, flight)?.notify(Event::Blocked(refusal))?;
            }
            Result::<()>::Ok(())
        }));
    }
}

fn waits_elsewhere_for_host(tx: &Tx<'_>, flight: &Flight) -> Result<bool> {
    let Some(waiter) = flight.caller().waiter() else { return Ok(false) };
    Ok(flight.carrier() == Carrier::Request
        && *flight.stage() == Stage::Running
        && waiter.owner != tx.owner()?)
}
