//! The gate's records of asks in flight.

use std::rc::Rc;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::content::Item;
use crate::id::{AskId, Digest, FlightId, OwnerId, Principal, ServerName, SessionId};
use crate::ledger::lookup::Lookup;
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
    /// Whether it is a tool call that has become a task. It gets a new handle with that.
    pub is_task: bool,
}

/// A row of `flights`, as a transaction remembers it.
#[derive(Clone)]
struct StoredFlight {
    handle: Option<String>,
    fingerprint: Option<String>,
    owner: Option<OwnerId>,
    parked_from: Option<Time>,
    /// Left out if it is larger than [`ORDINARY`].
    record: Option<Rc<str>>,
}

impl StoredFlight {
    const COLUMNS: &str = "handle, fingerprint, owner, parked_from, CASE WHEN weight = 0 THEN state END";

    fn read(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            handle: row.get(0)?,
            fingerprint: row.get(1)?,
            owner: row.get(2)?,
            parked_from: row.get(3)?,
            record: row.text(4).ok().map(Rc::from),
        })
    }
}

static BY_ID: LazyLock<Lookup<StoredFlight>> = LazyLock::new(|| {
    Lookup::formatted(
        format!("SELECT {} FROM flights WHERE id = ?1", StoredFlight::COLUMNS),
        StoredFlight::read,
    )
});
// These two may name a flight that has changed since, so what they find is checked against `BY_ID`.
static BY_HANDLE: Lookup<FlightId> =
    Lookup::new("SELECT id FROM flights WHERE handle = ?1", |row| row.get(0));
static UNATTENDED: Lookup<(FlightId, Option<OwnerId>)> = Lookup::new(
    "SELECT id, owner FROM flights WHERE fingerprint = ?1 AND (owner IS NULL OR owner <> ?2) ORDER BY id",
    |row| Ok((row.get(0)?, row.get(1)?)),
);

impl Tx<'_> {
    /// The id of a flight that the ledger has nothing of yet.
    pub fn new_flight_id(&self, now: Time) -> FlightId {
        let id = FlightId::mint(now);
        self.learn(&BY_ID, params![id], Vec::new());
        self.note_contents(&id, Vec::new());
        id
    }

    pub fn save_flight(&self, row: &FlightRow<'_>, record: &impl Serialize) -> Result<()> {
        let fingerprint = row.fingerprint.map(String::from);
        let place = signed_place(row.id.as_str(), row.handle, fingerprint.as_deref());
        let record = self.worker.signer.sign_record(&place, serde_json::to_string(record)?);
        let weight = if record.len() > ORDINARY { int(record.len()) } else { 0 };
        let FlightRow { id, session, handle, owner, deadline, parked_from, .. } = row;
        // Setting a column rewrites its index even if the value is the same, and most steps keep the handle.
        if self.stored_flight(id)?.is_some_and(|stored| stored.handle.as_deref() == *handle) {
            self.send(
                "UPDATE flights SET fingerprint = ?2, owner = ?3, deadline = ?4, state = ?5, parked_from = ?6, weight = ?7 \
                 WHERE id = ?1",
                params![id, fingerprint, owner, deadline, record, parked_from, weight],
            )?;
        } else {
            let is_task = i64::from(row.is_task);
            self.send(
                "INSERT INTO flights (id, session, handle, fingerprint, owner, deadline, state, parked_from, weight, is_task, server) \
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, COALESCE((SELECT server FROM sessions WHERE id = ?2), '')) \
                 ON CONFLICT (id) DO UPDATE \
                 SET handle = ?3, fingerprint = ?4, owner = ?5, deadline = ?6, state = ?7, parked_from = ?8, weight = ?9, is_task = ?10",
                params![id, session, handle, fingerprint, owner, deadline, record, parked_from, weight, is_task],
            )?;
        }
        self.grown.update(|bytes| bytes + weight.cast_unsigned());
        if let Some(handle) = row.handle {
            self.learn(&BY_HANDLE, params![handle], vec![row.id.clone()]);
        }
        if let Some(fingerprint) = row.fingerprint
            && row.owner != Some(&self.worker.own)
        {
            self.forget(&UNATTENDED, params![fingerprint]);
        }
        let stored = StoredFlight {
            handle: row.handle.map(str::to_owned),
            fingerprint,
            owner: row.owner.cloned(),
            parked_from: row.parked_from,
            record: if weight == 0 { Some(record.into()) } else { None },
        };
        self.learn(&BY_ID, params![row.id], vec![stored]);
        Ok(())
    }

    /// The lookups of a step that starts from this flight.
    pub fn foresee_flight(&self, id: &FlightId) -> Result<()> {
        self.stored_flight(id)?;
        self.items(id).map(drop)
    }

    /// Reads the flight that has this handle, and its content. Neither lookup needs the other's answer, so they can
    /// share a round trip. No write amends them, so this is only for a transaction that reads.
    pub fn load_handle(&self, handle: &str) -> Result<()> {
        static FLIGHT: LazyLock<Lookup<(FlightId, StoredFlight)>> = LazyLock::new(|| {
            let sql = format!("SELECT {}, id FROM flights WHERE handle = ?1", StoredFlight::COLUMNS);
            Lookup::formatted(sql, |row| Ok((row.get(5)?, StoredFlight::read(row)?)))
        });
        static ITEMS: LazyLock<Lookup<Item>> =
            LazyLock::new(|| Item::lookup("flight = (SELECT id FROM flights WHERE handle = ?1)"));

        let items = self.look_up(&ITEMS, params![handle])?;
        let found = self.look_up(&FLIGHT, params![handle])?.pop();
        self.learn(&BY_HANDLE, params![handle], found.iter().map(|(id, _)| id.clone()).collect());
        if let Some((id, stored)) = found {
            self.learn(&BY_ID, params![id], vec![stored]);
            self.note_contents(&id, items);
        }
        Ok(())
    }

    fn stored_flight(&self, id: &FlightId) -> Result<Option<StoredFlight>> {
        Ok(self.look_up(&BY_ID, params![id])?.pop())
    }

    fn flight_record<T: DeserializeOwned>(&self, id: &FlightId, stored: &StoredFlight) -> Result<Option<T>> {
        match &stored.record {
            Some(record) => {
                let place =
                    signed_place(id.as_str(), stored.handle.as_deref(), stored.fingerprint.as_deref());
                self.trusted_flight(id.as_str(), place, record).map(Some)
            }
            None => self.row(&format!("{SELECT} WHERE id = ?1"), params![id], |row| self.read_flight(row)),
        }
    }

    /// The time from which the flight's caller counts as having left. A caller whose process was killed has left
    /// too, although the flight says so only once another process has swept it.
    pub(in crate::ledger) fn parked_from(&self, id: &FlightId) -> Result<Option<Time>> {
        Ok(match self.stored_flight(id)? {
            Some(StoredFlight { owner: Some(owner), .. }) if !self.is_alive(&owner) => Some(Time::EPOCH),
            Some(stored) => stored.parked_from,
            None => None,
        })
    }

    pub fn delete_flight(&self, id: &FlightId) -> Result<()> {
        self.send("DELETE FROM flights WHERE id = ?1", params![id])?;
        self.learn(&BY_ID, params![id], Vec::new());
        self.erase_contents(id, &[])
    }

    pub fn flight<T: DeserializeOwned>(&self, id: &FlightId) -> Result<Option<T>> {
        let Some(stored) = self.stored_flight(id)? else { return Ok(None) };
        self.flight_record(id, &stored)
    }

    pub fn flight_with_handle<T: DeserializeOwned>(&self, handle: &str) -> Result<Option<T>> {
        let Some(id) = self.look_up(&BY_HANDLE, params![handle])?.pop() else { return Ok(None) };
        match self.stored_flight(&id)? {
            Some(stored) if stored.handle.as_deref() == Some(handle) => self.flight_record(&id, &stored),
            _ => Ok(None),
        }
    }

    fn read_flight<T: DeserializeOwned>(&self, row: &Row<'_>) -> Result<T> {
        let id = row.text(0)?;
        let handle: Option<String> = row.get(2)?;
        let fingerprint: Option<String> = row.get(3)?;
        self.trusted_flight(&id, signed_place(&id, handle.as_deref(), fingerprint.as_deref()), &row.text(4)?)
    }

    /// The one way to read a flight. It says what may be released, so a process with a key reads only signed ones.
    fn trusted_flight<T: DeserializeOwned>(&self, id: &str, place: [&str; 4], record: &str) -> Result<T> {
        if !self.worker.signer.trusts_record(&place, record) {
            return Err(LedgerError::Altered(format!(
                "the flight {} is not signed by `ledger.signing_key` or one of `ledger.trusted_keys`",
                Visible::name(id)
            )));
        }
        Ok(serde_json::from_str(record)?)
    }

    /// The flights whose handles begin with `prefix`.
    pub fn flights_with_handles<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>> {
        let sql = format!("{SELECT} WHERE handle >= ?1 AND handle < ?2 ORDER BY handle");
        self.rows(&sql, params![prefix, format!("{prefix}~")], |row| self.read_flight(row))
    }

    /// The flights with this fingerprint that no living process attends, oldest first.
    pub fn unattended_flights<T: DeserializeOwned>(&self, fingerprint: Digest) -> Result<Vec<T>> {
        let mut flights = Vec::new();
        for (id, owner) in self.look_up(&UNATTENDED, params![fingerprint, self.worker.own])? {
            if owner.is_some_and(|owner| self.is_alive(&owner)) {
                continue;
            }
            let Some(stored) = self.stored_flight(&id)? else { continue };
            if stored.fingerprint != Some(fingerprint.into())
                || stored.owner.as_ref() == Some(&self.worker.own)
            {
                continue;
            }
            match self.flight_record(&id, &stored) {
                Ok(flight) => flights.extend(flight),
                Err(LedgerError::Record(_) | LedgerError::Altered(_)) => self.set_aside(id.as_str())?,
                Err(error) => return Err(error),
            }
        }
        Ok(flights)
    }

    /// It leaves out the calls that have become tasks. There may be a day's worth of them, and nothing can stop one.
    pub fn flights_of_session<T: DeserializeOwned>(&self, session: &SessionId) -> Result<Vec<T>> {
        self.readable_flights("session = ?1 AND NOT is_task", params![session])
    }

    /// The same, over all the sessions of a server and a principal.
    pub fn flights_of_asker<T: DeserializeOwned>(
        &self,
        server: &ServerName,
        principal: &Principal,
    ) -> Result<Vec<T>> {
        self.readable_flights(
            "session IN (SELECT id FROM sessions WHERE server = ?1 AND principal = ?2) AND NOT is_task",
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

    fn readable_flights<T: DeserializeOwned>(&self, which: &str, params: Params<'_>) -> Result<Vec<T>> {
        let sql = format!("{SELECT} WHERE {which}");
        let rows = self.rows(&sql, params, |row| Ok((row.get::<String>(0)?, self.read_flight(row))))?;
        let mut flights = Vec::new();
        for (id, record) in rows {
            match record {
                Ok(flight) => flights.push(flight),
                Err(_) => self.set_aside(&id)?,
            }
        }
        Ok(flights)
    }

    /// One damaged record must not stop the work on all others, so it is set aside until its deadline.
    fn set_aside(&self, id: &str) -> Result<()> {
        self.execute("UPDATE flights SET fingerprint = NULL, owner = NULL WHERE id = ?1", params![id])
            .map(drop)
    }

    /// It needs no readable record.
    pub fn is_task(&self, id: &FlightId) -> Result<bool> {
        Ok(self.row("SELECT 1 FROM flights WHERE id = ?1 AND is_task", params![id], |_| Ok(()))?.is_some())
    }

    /// The flights that were admitted in the same millisecond as this one.
    pub fn flights_born_with<T: DeserializeOwned>(&self, flight: &FlightId) -> Result<Vec<T>> {
        let from = format!("flt_{}", birth(flight));
        self.readable_flights("id > ?1 AND id < ?2", params![from, format!("{from}~")])
    }

    /// The asks that were admitted or refused in the same millisecond as this flight, which its own asks were.
    pub fn asks_born_with(&self, flight: &FlightId) -> Result<Vec<AskId>> {
        let from = format!("rct_{}", birth(flight));
        let sql =
            "SELECT DISTINCT ask FROM receipts WHERE id > ?1 AND id < ?2 AND ask IS NOT NULL ORDER BY ask";
        self.rows(sql, params![from, format!("{from}~")], |row| row.get(0))
    }
}

/// The time with which the ids of a flight, of its asks and of their receipts start.
fn birth(flight: &FlightId) -> &str {
    flight.as_str().get(4..15).unwrap_or_default()
}

/// The columns by which a caller comes to a flight, which its signature covers.
fn signed_place<'a>(id: &'a str, handle: Option<&'a str>, fingerprint: Option<&'a str>) -> [&'a str; 4] {
    ["flights", id, handle.unwrap_or_default(), fingerprint.unwrap_or_default()]
}
