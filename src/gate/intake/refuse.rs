//! Refusals of asks that never became a flight.

use std::sync::Arc;

use crate::config::Terms;
use crate::flight::{Denial, Flightless, LedgerWrite, Refused, located};
use crate::gate::transaction::perform;
use crate::gate::{Gate, report};
use crate::ledger::{Result, Tx};
use crate::policy::Asker;
use crate::time::Time;
use crate::wire::Refusal;

impl Gate {
    /// Records that these asks were refused. Returns the refusal, naming its receipt if one could be written.
    pub async fn refuse(
        &self,
        asker: Asker,
        terms: Arc<Terms>,
        asks: Vec<Refused>,
        refusal: Refusal,
    ) -> Refusal {
        let (clock, server, unrecorded) =
            (self.clock, asker.server.clone(), located(refusal.clone(), &terms));
        let (foreseen, under) = (asker.clone(), Arc::clone(&terms));
        let ledger = self.ledger.foreseeing(move |tx| {
            tx.session_for(&foreseen.server, &foreseen.principal, clock.now())?;
            tx.save_terms(&under)
        });
        let recorded = ledger.write(move |tx| record(tx, &asker, &terms, &asks, refusal, clock.now())).await;
        recorded.unwrap_or_else(|error| {
            tracing::error!(%server, reason = %unrecorded.reason, "refused with no receipt: {unrecorded}; {error}");
            unrecorded
        })
    }
}

/// The refusal names the first ask's receipt.
pub fn record(
    tx: &Tx<'_>,
    asker: &Asker,
    terms: &Terms,
    asks: &[Refused],
    denial: impl Into<Denial>,
    now: Time,
) -> Result<Refusal> {
    let session = tx.session_for(&asker.server, &asker.principal, now)?.id;
    tx.save_terms(terms)?;
    let (refusal, writes) = Flightless { asker, terms, session: &session, now }.refuse(asks, denial.into());
    for write in &writes {
        if let LedgerWrite::Receipt(receipt) = write {
            let (asker, receipt) = (asker.clone(), receipt.clone());
            tx.after_commit(move || report::trace_flightless(&asker, &receipt));
        }
    }
    end_flightless(tx, writes, now)?;
    Ok(refusal)
}

/// Performs the writes that end such asks. They have no timeline to be reported from, so the tallies are counted.
pub fn end_flightless(tx: &Tx<'_>, writes: Vec<LedgerWrite>, now: Time) -> Result<()> {
    for write in writes {
        if let LedgerWrite::Tally(counted) = &write {
            let counted = counted.clone();
            tx.after_commit(move || report::count_flightless(&counted));
        }
        perform(tx, write, now)?;
    }
    Ok(())
}
