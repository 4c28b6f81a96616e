//! Finding a flight again by its handle.

use std::sync::Arc;
use std::time::Duration;

use super::Ticket;
use super::visit::Visit;
use crate::flight::Flight;
use crate::gate::transaction::FlightTx;
use crate::gate::{Gate, unavailable};
use crate::ledger::{Result, Tx};
use crate::policy::Asker;
use crate::wire::Refusal;

/// How long a host's retry, which may hold an answer, waits for a database that is away. SDKs give up after a minute.
const RETRY_PATIENCE: Duration = Duration::from_secs(30);

impl Gate {
    /// The flight behind a handle, if it is this asker's.
    pub async fn find(self: &Arc<Self>, asker: &Asker, token: String) -> Result<Option<Ticket>, Refusal> {
        let (gate, server, principal) = (Arc::clone(self), asker.server.clone(), asker.principal.clone());
        let foreseen = token.clone();
        // A host is given a handle only once that is committed.
        let ledger = self.ledger.foreseeing(move |tx| tx.load_handle(&foreseen)).for_committed_reads();
        let found = ledger.read_patiently(RETRY_PATIENCE, move |tx| {
            tx.load_handle(&token)?;
            let Some(flight) = tx.flight_with_handle::<Flight>(&token)? else { return Ok(None) };
            if flight.asker().server != server || flight.asker().principal != principal {
                return Ok(None);
            }
            ticket_for(&gate, tx, flight)
        });
        found.await.map_err(|error| unavailable(asker, &error))
    }

    /// The flights whose handles begin with `prefix`, which must name the asker.
    pub async fn find_all(self: &Arc<Self>, asker: &Asker, prefix: String) -> Result<Vec<Ticket>, Refusal> {
        let gate = Arc::clone(self);
        let found = self.ledger.read_patiently(RETRY_PATIENCE, move |tx| {
            let mut tickets = Vec::new();
            for flight in tx.flights_with_handles(&prefix)? {
                tickets.extend(ticket_for(&gate, tx, flight)?);
            }
            Ok(tickets)
        });
        found.await.map_err(|error| unavailable(asker, &error))
    }
}

fn ticket_for(gate: &Arc<Gate>, tx: &Tx<'_>, flight: Flight) -> Result<Option<Ticket>> {
    if flight.is_forgotten(gate.clock.now()) {
        return Ok(None);
    }
    let visit = Visit::to(&flight);
    Ticket::new(gate, FlightTx::open(gate, tx, flight)?, visit).map(Some)
}
