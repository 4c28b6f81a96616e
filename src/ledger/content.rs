//! Prompts, answers and servers' states, by digest. They are the only content that the ledger ever holds.

use bytes::Bytes;

use super::value::params;
use super::{Result, Tx};
use crate::id::{Digest, FlightId};
use crate::time::Time;

impl Tx<'_> {
    pub fn put_content(&self, flight: &FlightId, digest: Digest, body: &[u8]) -> Result<()> {
        let sql = "INSERT INTO contents VALUES (?1, ?2, NULL, ?3) ON CONFLICT DO NOTHING";
        self.execute(sql, params![flight, digest, body]).map(drop)
    }

    pub fn content(&self, flight: &FlightId, digest: Digest) -> Result<Option<Bytes>> {
        let sql = "SELECT body FROM contents WHERE flight = ?1 AND digest = ?2";
        self.row(sql, params![flight, digest], |row| row.get::<Vec<u8>>(0).map(Into::into))
    }

    /// Lets reviewed content outlive its flight.
    pub fn keep_content(&self, flight: &FlightId, digest: Digest, until: Time) -> Result<()> {
        let sql =
            "UPDATE contents SET keep_until = ?3 WHERE flight = ?1 AND digest = ?2 AND keep_until IS NULL";
        self.execute(sql, params![flight, digest, until]).map(drop)
    }

    /// Erases the flight's content, but for what is kept and what is `needed`.
    pub fn erase_contents(&self, flight: &FlightId, needed: &[Digest]) -> Result<()> {
        let sql = "SELECT digest FROM contents WHERE flight = ?1 AND keep_until IS NULL";
        for digest in self
            .rows(sql, params![flight], |row| row.get(0))?
            .iter()
            .filter(|digest| !needed.contains(digest))
        {
            self.execute("DELETE FROM contents WHERE flight = ?1 AND digest = ?2", params![flight, digest])?;
            self.shared.erased.set(true);
        }
        Ok(())
    }
}
