//! Finding and erasing all of one principal's content.
//!
//! Content is filed under a flight or a tool loop, each of which is one principal's. So two principals who send the
//! same prompt have a copy each, and erasing one leaves the other.

use std::collections::BTreeSet;

use crate::id::{FlightId, Principal, SessionId};
use crate::ledger::store::value::{int, params};
use crate::ledger::{Approval, Result, Tx};

/// How many approvals are in memory at once.
const PAGE: usize = 1000;

impl Tx<'_> {
    pub fn flight_ids_of(&self, principal: &Principal) -> Result<Vec<(FlightId, SessionId)>> {
        let sql =
            "SELECT id, session FROM flights WHERE session IN (SELECT id FROM sessions WHERE principal = ?1)";
        self.rows(sql, params![principal], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// What the content of the principal's ended flights and of their loops is filed under.
    ///
    /// Content that has outlived its approval is among it, whoever's it was. Nothing can show that any more, and
    /// nothing says that it is not theirs.
    pub fn content_files_of(&self, principal: &Principal) -> Result<Vec<FlightId>> {
        let sql = "SELECT DISTINCT flight FROM contents WHERE flight NOT IN (SELECT id FROM flights)";
        let mut files = BTreeSet::<FlightId>::from_iter(self.rows(sql, params![], |row| row.get(0))?);

        let sql = "SELECT id, record FROM approvals WHERE id > ?1 ORDER BY id LIMIT ?2";
        let mut last = String::new();
        loop {
            let page = self.rows(sql, params![last, int(PAGE)], |row| {
                Ok((row.get::<String>(0)?, serde_json::from_str::<Approval>(&row.text(1)?).ok()))
            })?;
            let Some((id, _)) = page.last() else { break };
            last.clone_from(id);
            for approval in page.into_iter().filter_map(|(_, approval)| approval) {
                if approval.principal != *principal {
                    files.remove(&approval.flight);
                }
            }
        }

        let mut own = Vec::new();
        for file in files {
            // A loop is named after its first ask. A flight's id names no ask, and so finds no receipts.
            let receipts = self.receipts_of(&file.as_str().into())?;
            if receipts.iter().all(|receipt| receipt.principal.as_deref() == Some(principal.as_str())) {
                own.push(file);
            }
        }
        Ok(own)
    }

    /// Erases all that is filed there, even what is kept. Returns how many items there were.
    pub fn erase_file(&self, file: &FlightId) -> Result<usize> {
        let items =
            self.rows("DELETE FROM contents WHERE flight = ?1 RETURNING digest", params![file], |_| Ok(()))?;
        self.note_erasure()?;
        Ok(items.len())
    }

    /// Whether the store's log has yet to be cleared of what this process has erased.
    pub fn is_erasure_pending(&self) -> bool {
        self.worker.erased.get()
    }
}
