//! Taking consent back.

use std::sync::Arc;

use super::block;
use crate::flight::{Event, Flight, session_revoked};
use crate::gate::Gate;
use crate::gate::transaction::FlightTx;
use crate::id::{GrantId, SessionId};
use crate::ledger::{Detail, Grant, NewReceipt, ReceiptEvent, Result, Session, Tx};
use crate::time::Time;
use crate::wire::Refusal;

/// The refusal for a new ask in this session, if a block covers it or it has been revoked.
pub fn stop_order(tx: &Tx<'_>, session: &Session, now: Time) -> Result<Option<Refusal>> {
    let blocks = tx.blocks(now)?;
    if let Some(block) = blocks.iter().find(|block| block.target.covers(&session.server, &session.principal))
    {
        return Ok(Some(block::refusal(block)));
    }
    Ok(if session.revoked { Some(session_revoked()) } else { None })
}

impl Gate {
    /// Returns whether there was such a grant.
    pub async fn revoke_grant(self: &Arc<Self>, id: GrantId, actor: String) -> Result<bool> {
        let gate = Arc::clone(self);
        let revoked = self.ledger.write(move |tx| {
            let Some(grant) = tx.remove_grant(&id)? else { return Ok(false) };
            let flights = tx.flights_of_asker::<Flight>(&grant.key.server, &grant.key.principal)?;
            record(tx, grant, &actor, gate.clock.now())?;
            for flight in flights.into_iter().filter(|flight| !flight.is_over()) {
                FlightTx::open(&gate, tx, flight)?.notify(Event::GrantRevoked(id.clone()))?;
            }
            Ok(true)
        });
        revoked.await
    }

    /// Refuses the session's open asks, drops its grants, and refuses its new asks until it ends.
    /// Returns when that is, or `None` if there is no such session.
    pub async fn revoke_session(self: &Arc<Self>, id: SessionId, actor: String) -> Result<Option<Time>> {
        let gate = Arc::clone(self);
        let revoked = self.ledger.write(move |tx| {
            let now = gate.clock.now();
            let Some(session) = tx.session(&id)? else { return Ok(None) };
            let until = tx.mark_revoked(&session, now)?;
            let detail = Detail { actor: Some(actor.clone()), until: Some(until), ..Detail::default() };
            let entry = NewReceipt::new(ReceiptEvent::SessionRevoked, now, detail);
            tx.append(&NewReceipt {
                server: Some(session.server),
                principal: Some(session.principal),
                session: Some(session.id),
                ..entry
            })?;
            for grant in tx.remove_session_grants(&id)? {
                record(tx, grant, &actor, now)?;
            }
            for flight in tx.flights_of_session(&id)? {
                FlightTx::open(&gate, tx, flight)?.notify(Event::Revoked { actor: actor.clone() })?;
            }
            Ok(Some(until))
        });
        revoked.await
    }
}

fn record(tx: &Tx<'_>, grant: Grant, actor: &str, now: Time) -> Result<()> {
    let id = grant.id.revocation();
    let detail = Detail {
        grant: Some(grant.id),
        approval: Some(grant.approval),
        actor: Some(actor.to_owned()),
        ..Detail::default()
    };
    let entry = NewReceipt::new(ReceiptEvent::GrantRevoked, now, detail);
    tx.append(&NewReceipt {
        id,
        server: Some(grant.key.server),
        principal: Some(grant.key.principal),
        session: grant.session,
        ..entry
    })
}
