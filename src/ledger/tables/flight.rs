//! The gate's records of asks in flight, and of the terms that admitted them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::Terms;
use crate::id::{AskId, Digest, FlightId, OwnerId, Principal, ServerName, SessionId};
use crate::ledger::store::value::{Params, Row, int, params};
use crate::ledger::{LedgerError, Result, Tx};
use crate::text::Visible;
use crate::time::Time;

/// A larger record has a server's form, keys or tool names in it, and counts towards its `limits.stored`.
/// The rates bound the smaller ones, which so cost no upkeep.
const ORDINARY: usize = 16 << 10;

/// What [`Tx::read_flight`] reads.
const SELECT: &str = "SELECT id, session, handle, fingerprint, state FROM flights";

/// The columns by which a flight is found.
#[derive(Debug)]
pub struct FlightRow<'a> {
    pub id: &'a FlightId,
    pub session: &'a SessionId,
    pub handle: Option<&'a str>,
    /// Set while an identical ask could resume it.
    pub fingerprint: Option<Digest>,
    /// The process in which its caller waits.
    pub owner: Option<&'a OwnerId>,
    pub deadline: Time,
    /// The time from which its caller counts as having left.
    pub parked_from: Option<Time>,
}

impl Tx<'_> {
    pub fn save_flight(&self, row: &FlightRow<'_>, record: &impl Serialize) -> Result<()> {
        let fingerprint = row.fingerprint.map(String::from);
        let place = signed_place(row.id.as_str(), row.handle, fingerprint.as_deref());
        let record = self.worker.signer.sign_record(&place, serde_json::to_string(record)?);
        let weight = if record.len() > ORDINARY { int(record.len()) } else { 0 };
        self.execute(
            "INSERT INTO flights (id, session, handle, fingerprint, owner, deadline, state, parked_from, weight, server) \
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, COALESCE((SELECT server FROM sessions WHERE id = ?2), '')) \
             ON CONFLICT (id) DO UPDATE \
             SET handle = ?3, fingerprint = ?4, owner = ?5, deadline = ?6, state = ?7, parked_from = ?8, weight = ?9",
            params![row.id, row.session, row.handle, row.fingerprint, row.owner, row.deadline, record, row.parked_from, weight],
        )?;
        Ok(())
    }

    /// The time from which the flight's caller counts as having left. A caller whose process was killed has left
    /// too, although the flight says so only once another process has swept it.
    pub(in crate::ledger) fn parked_from(&self, id: &FlightId) -> Result<Option<Time>> {
        let sql = "SELECT owner, parked_from FROM flights WHERE id = ?1";
        let row = self.row(sql, params![id], |row| Ok((row.get::<Option<OwnerId>>(0)?, row.get(1)?)))?;
        Ok(match row {
            Some((Some(owner), _)) if !self.is_alive(&owner) => Some(Time::EPOCH),
            Some((_, parked_from)) => parked_from,
            None => None,
        })
    }

    pub fn delete_flight(&self, id: &FlightId) -> Result<()> {
        self.execute("DELETE FROM flights WHERE id = ?1", params![id])?;
        self.erase_contents(id, &[])
    }

    pub fn flight<T: DeserializeOwned>(&self, id: &FlightId) -> Result<Option<T>> {
        self.row(&format!("{SELECT} WHERE id = ?1"), params![id], |row| self.read_flight(row))
    }

    pub fn flight_with_handle<T: DeserializeOwned>(&self, handle: &str) -> Result<Option<T>> {
        self.row(&format!("{SELECT} WHERE handle = ?1"), params![handle], |row| self.read_flight(row))
    }

    /// The one way to read a flight. It says what may be released, so a process with a key reads only signed ones.
    fn read_flight<T: DeserializeOwned>(&self, row: &Row<'_>) -> Result<T> {
        let id = row.text(0)?;
        let handle: Option<String> = row.get(2)?;
        let fingerprint: Option<String> = row.get(3)?;
        let record = row.text(4)?;
        let place = signed_place(&id, handle.as_deref(), fingerprint.as_deref());
        if !self.worker.signer.trusts_record(&place, &record) {
            return Err(LedgerError::Altered(format!(
                "the flight {} is not signed by `ledger.signing_key` or one of `ledger.trusted_keys`",
                Visible::name(&id)
            )));
        }
        Ok(serde_json::from_str(&record)?)
    }

    /// The flights whose handles begin with `prefix`.
    pub fn flights_with_handles<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>> {
        let sql = format!("{SELECT} WHERE handle >= ?1 AND handle < ?2 ORDER BY handle");
        self.rows(&sql, params![prefix, format!("{prefix}~")], |row| self.read_flight(row))
    }

    /// The flights with this fingerprint that no living process attends, oldest first.
    pub fn unattended_flights<T: DeserializeOwned>(&self, fingerprint: Digest) -> Result<Vec<T>> {
        let which = "fingerprint = ?1 AND (owner IS NULL OR owner <> ?2) ORDER BY id";
        self.readable_flights(which, params![fingerprint, self.worker.own])
    }

    pub fn flights_of_session<T: DeserializeOwned>(&self, session: &SessionId) -> Result<Vec<T>> {
        self.readable_flights("session = ?1", params![session])
    }

    pub fn flights_of_asker<T: DeserializeOwned>(
        &self,
        server: &ServerName,
        principal: &Principal,
    ) -> Result<Vec<T>> {
        self.readable_flights(
            "session IN (SELECT id FROM sessions WHERE server = ?1 AND principal = ?2)",
            params![server, principal],
        )
    }

    pub fn flights_of_owner<T: DeserializeOwned>(&self, owner: &OwnerId) -> Result<Vec<T>> {
        self.readable_flights("owner = ?1", params![owner])
    }

    pub fn has_flights_due(&self, now: Time) -> Result<bool> {
        Ok(self
            .row("SELECT 1 FROM flights WHERE deadline <= ?1 LIMIT 1", params![now], |_| Ok(()))?
            .is_some())
    }

    /// A record that cannot be read is given as its id and session.
    pub fn flights_due<T: DeserializeOwned>(
        &self,
        now: Time,
        limit: usize,
    ) -> Result<Vec<Result<T, (FlightId, SessionId)>>> {
        let sql = format!("{SELECT} WHERE deadline <= ?1 ORDER BY deadline LIMIT ?2");
        self.rows(&sql, params![now, int(limit)], |row| match self.read_flight(row) {
            Ok(flight) => Ok(Ok(flight)),
            Err(_) => Ok(Err((row.get(0)?, row.get(1)?))),
        })
    }

    /// One damaged record must not stop the work on all others, so it is set aside until its deadline.
    fn readable_flights<T: DeserializeOwned>(&self, which: &str, params: Params<'_>) -> Result<Vec<T>> {
        let sql = format!("{SELECT} WHERE {which}");
        let rows = self.rows(&sql, params, |row| Ok((row.get::<String>(0)?, self.read_flight(row))))?;
        let mut flights = Vec::new();
        for (id, record) in rows {
            if let Ok(flight) = record {
                flights.push(flight);
            } else {
                self.execute(
                    "UPDATE flights SET fingerprint = NULL, owner = NULL WHERE id = ?1",
                    params![id],
                )?;
            }
        }
        Ok(flights)
    }

    /// The asks that were admitted or refused in the same millisecond as this flight, which its own asks were.
    /// Ids start with that time.
    pub fn asks_born_with(&self, flight: &FlightId) -> Result<Vec<AskId>> {
        let from = format!("rct_{}", flight.as_str().get(4..15).unwrap_or_default());
        let sql =
            "SELECT DISTINCT ask FROM receipts WHERE id > ?1 AND id < ?2 AND ask IS NOT NULL ORDER BY ask";
        self.rows(sql, params![from, format!("{from}~")], |row| row.get(0))
    }

    pub fn save_terms(&self, terms: &Terms) -> Result<()> {
        if self.row("SELECT 1 FROM terms WHERE digest = ?1", params![terms.digest()], |_| Ok(()))?.is_none() {
            self.execute("INSERT INTO terms VALUES (?1, ?2)", params![terms.digest(), terms.to_json()])?;
        }
        Ok(())
    }

    /// The terms that a flight is to go on under. They must be the ones that admitted it.
    pub fn checked_terms(&self, digest: Digest) -> Result<Terms> {
        let sql = "SELECT record FROM terms WHERE digest = ?1";
        match self.row(sql, params![digest], |row| row.get::<String>(0))? {
            Some(record) if Digest::of(&record) == digest => Ok(serde_json::from_str(&record)?),
            _ => {
                Err(LedgerError::Altered(format!("the terms {digest} were changed or removed in the ledger")))
            }
        }
    }

    pub fn terms(&self, digest: Digest) -> Result<Option<Terms>> {
        self.record("SELECT record FROM terms WHERE digest = ?1", params![digest])
    }
}

/// The columns by which a caller comes to a flight, which its signature covers.
fn signed_place<'a>(id: &'a str, handle: Option<&'a str>, fingerprint: Option<&'a str>) -> [&'a str; 4] {
    ["flights", id, handle.unwrap_or_default(), fingerprint.unwrap_or_default()]
}
