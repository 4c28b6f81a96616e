//! Erasing a principal's content. Their open asks hold some of it, and so end first.

use std::sync::Arc;

use crate::flight::{Event, Flight};
use crate::gate::Gate;
use crate::gate::sweep::write_off;
use crate::gate::transaction::FlightTx;
use crate::id::Principal;
use crate::ledger::{Detail, LedgerError, NewReceipt, ReceiptEvent, Result, Tx};
use crate::text::count;

/// The most flights whose content one transaction erases, so that asks never wait long behind it.
const STEP: usize = 100;

#[derive(Clone, Copy, Debug, Default)]
pub struct Erasure {
    /// Prompts, answers, tool calls, edits, reasoning and servers' states.
    pub items: usize,
    pub open_asks: usize,
}

impl std::fmt::Display for Erasure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of content, and ended {}", count(self.items, "item"), count(self.open_asks, "open ask"))
    }
}

impl Gate {
    /// The receipt comes last, so that it is true. An erasure that was cut short has none, and can be run again.
    pub async fn erase(self: &Arc<Self>, principal: Principal, actor: String) -> Result<Erasure> {
        let gate = Arc::clone(self);
        let whose = principal.clone();
        let mut erasure = self.ledger.write(move |tx| gate.erase_flights(tx, &whose)).await?;

        let whose = principal.clone();
        let files = self.ledger.read(move |tx| tx.content_files_of(&whose)).await?;
        for step in files.chunks(STEP).map(<[_]>::to_vec) {
            let erase = move |tx: &Tx<'_>| step.iter().map(|file| tx.erase_file(file)).sum::<Result<usize>>();
            erasure.items += self.ledger.write(erase).await?;
        }

        let detail =
            Detail { actor: Some(actor), message: Some(format!("erased {erasure}")), ..Detail::default() };
        let entry = NewReceipt::new(ReceiptEvent::Erased, self.clock.now(), detail);
        let entry = NewReceipt { principal: Some(principal), ..entry };
        self.ledger.write(move |tx| tx.append(&entry)).await?;
        Ok(erasure)
    }

    /// A flight's own record goes too, since it may hold a form, or a refusal that quotes the ask.
    fn erase_flights(&self, tx: &Tx<'_>, principal: &Principal) -> Result<Erasure> {
        // Even with nothing left to erase, the log may hold what an earlier erasure could not clear.
        tx.note_erasure()?;
        let mut erasure = Erasure::default();
        for (id, session) in tx.flight_ids_of(principal)? {
            erasure.items += tx.erase_file(&id)?;
            match tx.flight::<Flight>(&id) {
                Ok(Some(flight)) => {
                    erasure.open_asks += flight.open_asks().count();
                    let mut open = FlightTx::open(self, tx, flight)?;
                    open.apply(Event::Erased)?;
                    open.delete()?;
                }
                Ok(None) => {}
                Err(LedgerError::Record(_) | LedgerError::Altered(_)) => {
                    write_off(tx, &id, &session, self.clock.now())?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(erasure)
    }
}
