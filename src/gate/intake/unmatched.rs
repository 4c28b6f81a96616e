//! An answer that came with no handle, so that its ask is unknown.

use std::sync::Arc;

use bytes::Bytes;

use super::rate::{self, OverRate};
use super::refuse;
use crate::config::Terms;
use crate::flight::{Delivery, Flightless};
use crate::gate::prepare::is_quick;
use crate::gate::{Gate, stop, unavailable};
use crate::ledger::{Result, Tx};
use crate::policy::{self, Asker, CheckedAnswer};
use crate::time::Time;
use crate::wire::{Kind, Refusal};

enum Recorded {
    Delivered(Delivery),
    Refused(Refusal),
    OverRate(OverRate),
}

impl Gate {
    /// Filters and records it, and returns it as it may be forwarded.
    pub async fn pass_unmatched(
        self: &Arc<Self>,
        asker: Asker,
        terms: Arc<Terms>,
        kind: Kind,
        result: Bytes,
    ) -> Result<Delivery, Refusal> {
        let (for_check, is_quick) = (Arc::clone(&terms), is_quick(kind, &result));
        let checked = match self
            .offload
            .run_unless(is_quick, move || policy::check_unmatched_answer(&for_check, kind, &result))
            .await
        {
            Ok(checked) => checked,
            Err(refusal) => return Err(self.refuse(asker, terms, vec![(kind, None)], refusal).await),
        };
        let (clock, arrived, recorded, under) =
            (self.clock, self.clock.now(), asker.clone(), Arc::clone(&terms));
        let written = self.ledger.write(move |tx| {
            let now = clock.now();
            match rate::count_for_all(tx, &recorded, &under, &[kind], arrived, now)? {
                Some(over) => Ok(Recorded::OverRate(over)),
                None => record(tx, &recorded, &under, kind, checked, now),
            }
        });
        match written.await {
            Ok(Recorded::Delivered(delivery)) => Ok(delivery),
            Ok(Recorded::Refused(refusal)) => Err(refusal),
            Ok(Recorded::OverRate(over)) => Err(self.over_rate(&asker, &terms, &over).refusal().await),
            Err(error) => Err(unavailable(&asker, &error)),
        }
    }
}

fn record(
    tx: &Tx<'_>,
    asker: &Asker,
    terms: &Terms,
    kind: Kind,
    checked: CheckedAnswer,
    now: Time,
) -> Result<Recorded> {
    let session = tx.session_for(&asker.server, &asker.principal, now)?;
    if let Some(refusal) = stop::stop_order(tx, &session, now)? {
        return refuse::record(tx, asker, terms, &[(kind, None)], refusal, now).map(Recorded::Refused);
    }
    tx.save_terms(terms)?;
    let (delivery, writes) = Flightless { asker, terms, session: &session.id, now }.deliver(kind, checked);
    refuse::end_flightless(tx, writes, now)?;
    Ok(Recorded::Delivered(delivery))
}
