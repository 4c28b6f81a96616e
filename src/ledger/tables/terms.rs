//! The terms that admitted an ask, under their digest. Receipts name them, and a flight goes on under them.

use crate::config::Terms;
use crate::id::Digest;
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::params;
use crate::ledger::{LedgerError, Result, Tx};

static HAS_TERMS: Lookup<()> = Lookup::new("SELECT 1 FROM terms WHERE digest = ?1", |_| Ok(()));

impl Tx<'_> {
    pub fn save_terms(&self, terms: &Terms) -> Result<()> {
        let digest = terms.digest();
        if self.look_up(&HAS_TERMS, params![digest])?.is_empty() && !self.is_rehearsing() {
            self.send("INSERT INTO terms VALUES (?1, ?2)", params![digest, terms.to_json()])?;
            self.learn(&HAS_TERMS, params![digest], vec![()]);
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
