//! A flight whose record cannot be read. At its deadline it is deleted, and its asks are ended from their receipts.

use crate::flight::{self, Flight, LedgerWrite};
use crate::gate::transaction::perform;
use crate::id::{FlightId, SessionId};
use crate::ledger::{Result, Tx};
use crate::time::Time;

pub fn write_off(tx: &Tx<'_>, id: &FlightId, session: &SessionId, now: Time) -> Result<()> {
    let message = format!("the ledger's flight {id} cannot be read, so its open asks are refused");
    tx.after_commit(move || tracing::error!("{message}"));
    let is_task = tx.is_task(id)?;
    tx.delete_flight(id)?;
    let others = tx.flights_born_with::<Flight>(id)?;
    let known = tx.session(session)?;
    for ask in tx.asks_born_with(id)? {
        // Another flight may have been admitted in the same millisecond.
        if others.iter().flat_map(Flight::asks).any(|other| other.id == ask) {
            continue;
        }
        let story = tx.story(ask.as_str())?;
        for write in flight::write_off(ask, &story, session, known.as_ref(), now) {
            // A call was counted out of its session when it became a task.
            if is_task && matches!(write, LedgerWrite::AskEnded(_)) {
                continue;
            }
            perform(tx, write, now)?;
        }
    }
    Ok(())
}
