//! What the seal of an inbox's cookie cannot tell: whether assent gave it out, and whether its browser has signed out.

use crate::id::Digest;
use crate::ledger::store::value::params;
use crate::ledger::{Result, Tx};
use crate::time::Time;

impl Tx<'_> {
    /// `cookie` is the digest of its value, from which nobody can make the cookie.
    pub fn sign_in(&self, cookie: Digest, now: Time, keep_until: Time) -> Result<()> {
        self.execute("DELETE FROM sign_ins WHERE keep_until < ?1", params![now])?;
        let sql = "INSERT INTO sign_ins VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.execute(sql, params![cookie, keep_until]).map(drop)
    }

    pub fn has_signed_in(&self, cookie: Digest) -> Result<bool> {
        Ok(self.row("SELECT 1 FROM sign_ins WHERE cookie = ?1", params![cookie], |_| Ok(()))?.is_some())
    }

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
