//! The ledger a page at a time, for readers whose cost must not grow with it.

use crate::id::SessionId;
use crate::ledger::store::value::{int, params};
use crate::ledger::{Approval, Grant, Result, Session, Tx};
use crate::time::Time;

impl Tx<'_> {
    /// Reads an index alone, so it counts an expired approval until the next sweep closes it.
    pub fn count_open_approvals(&self) -> Result<u32> {
        let sql = "SELECT count(*) FROM approvals WHERE state = 'open'";
        Ok(self.row(sql, params![], |row| row.get(0))?.unwrap_or_default())
    }

    /// The approvals that can still be decided, oldest first, from the one after `after`.
    pub fn open_approvals_page(
        &self,
        now: Time,
        after: Option<&Approval>,
        limit: usize,
    ) -> Result<Vec<Approval>> {
        let sql = "SELECT record FROM approvals WHERE state = 'open' AND expires > ?1 \
                   AND created >= ?2 AND (created > ?2 OR id > ?3) ORDER BY created, id LIMIT ?4";
        let (created, id) = after.map_or((0, ""), |last| (last.created_at.millis(), last.id.as_str()));
        self.approvals(sql, params![now, created, id, int(limit)])
    }

    /// The grants in force, newest first, from the one after the id `after`.
    pub fn grants_page(&self, now: Time, after: Option<&str>, limit: usize) -> Result<Vec<Grant>> {
        let sql = "SELECT record FROM grants WHERE id < ?2 AND (session IS NULL OR EXISTS \
                   (SELECT 1 FROM sessions WHERE sessions.id = grants.session AND ends > ?1)) \
                   ORDER BY id DESC LIMIT ?3";
        self.records(sql, params![now, after.unwrap_or("~"), int(limit)])
    }

    /// The sessions that are in progress or still have an ask open, newest first, from the one after `after`.
    pub fn sessions_page(&self, now: Time, after: Option<&str>, limit: usize) -> Result<Vec<Session>> {
        let sql = "SELECT id FROM sessions WHERE id < ?2 AND (ends > ?1 OR open_asks > 0) \
                   ORDER BY id DESC LIMIT ?3";
        let ids: Vec<SessionId> =
            self.rows(sql, params![now, after.unwrap_or("~"), int(limit)], |row| row.get(0))?;
        ids.iter().filter_map(|id| self.session(id).transpose()).collect()
    }
}
