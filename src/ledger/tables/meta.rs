//! Values of the whole ledger: its secrets and its settings.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::id;
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::params;
use crate::ledger::{LedgerError, Result, Tx};

impl Tx<'_> {
    /// A secret that every process on this ledger shares, for signing links.
    pub fn link_key(&self) -> Result<String> {
        Ok(self.worker.signer.harden(self.meta("link_key")?))
    }

    /// A random token that every process on this ledger shares. The first caller makes it.
    pub fn admin_token(&self) -> Result<String> {
        if self.worker.signer.has_key() {
            // Whoever can read the database could take it, and have a process with the key sign their approval.
            return Err(LedgerError::Store(
                "with `ledger.signing_key` it keeps no token; set `admin.token`".into(),
            ));
        }
        let sql = "INSERT INTO meta VALUES ('admin_token', ?1) ON CONFLICT DO NOTHING";
        self.execute(sql, params![id::random() + &id::random()])?;
        self.meta("admin_token")
    }

    /// A value of the whole ledger, which `meta` holds as JSON.
    pub(in crate::ledger) fn setting<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.record("SELECT value FROM meta WHERE name = ?1", params![name])
    }

    pub(in crate::ledger) fn set_setting(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO meta VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
        self.execute(sql, params![name, serde_json::to_string(value)?]).map(drop)
    }

    fn meta(&self, name: &str) -> Result<String> {
        static META: Lookup<String> = Lookup::new("SELECT value FROM meta WHERE name = ?1", |row| row.get(0));
        let value = self.look_up(&META, params![name])?.pop();
        value.ok_or_else(|| LedgerError::Record(format!("it has no {name}")))
    }
}
