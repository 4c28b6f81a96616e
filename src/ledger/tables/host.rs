//! The host that last connected to each server, for `assent status`. Nothing is decided by it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::config::Terms;
use crate::id::ServerName;
use crate::ledger::store::value::params;
use crate::ledger::{Result, Tx};
use crate::policy::Capabilities;
use crate::time::Time;
use crate::wire::Era;

/// What a host said of itself, and what it was held to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastHost {
    #[serde(rename = "name")]
    pub name: Option<String>,
    #[serde(rename = "version")]
    pub version: Option<String>,
    #[serde(rename = "era")]
    pub era: Era,
    #[serde(rename = "protocol")]
    pub protocol: Option<String>,
    #[serde(rename = "declared")]
    pub declared: Capabilities,
    /// When the process that it connected to first saw it.
    #[serde(rename = "connected_at")]
    pub connected_at: Time,
    /// They include that process's flags, of which a command at a terminal knows nothing.
    #[serde(rename = "terms")]
    pub terms: Arc<Terms>,
}

impl Tx<'_> {
    pub fn set_last_host(&self, server: &ServerName, host: &LastHost) -> Result<()> {
        let sql = "INSERT INTO hosts VALUES (?1, ?2) ON CONFLICT (server) DO UPDATE SET record = ?2";
        self.execute(sql, params![server, serde_json::to_string(host)?]).map(drop)
    }

    pub fn last_hosts(&self) -> Result<BTreeMap<ServerName, LastHost>> {
        let hosts = self.rows("SELECT server, record FROM hosts", params![], |row| {
            Ok((row.get(0)?, serde_json::from_str(&row.text(1)?)?))
        })?;
        Ok(hosts.into_iter().collect())
    }
}
