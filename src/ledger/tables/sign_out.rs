//! The browsers that have signed out of the inbox. Their cookies still carry a good seal, so every process looks here.

use crate::ledger::store::value::params;
use crate::ledger::{Result, Tx};
use crate::time::Time;

impl Tx<'_> {
    /// `keep_until` is when the last of that browser's cookies will have expired.
    pub fn sign_out(&self, browser: &str, now: Time, keep_until: Time) -> Result<()> {
        self.execute("DELETE FROM sign_outs WHERE keep_until < ?1", params![now])?;
        let sql = "INSERT INTO sign_outs VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.execute(sql, params![browser, keep_until]).map(drop)
    }

    pub fn has_signed_out(&self, browser: &str) -> Result<bool> {
        Ok(self.row("SELECT 1 FROM sign_outs WHERE browser = ?1", params![browser], |_| Ok(()))?.is_some())
    }
}
