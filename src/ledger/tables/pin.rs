//! Pins: the definition that each tool is held to.

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::id::{Digest, ReceiptId, ServerName};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::params;
use crate::ledger::{Result, Tx};
use crate::time::Time;

/// The tools that one page of a list has shown to be new or changed. Reviewers are told of them together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolChanges {
    /// That of the first tool's receipt.
    #[serde(rename = "id")]
    pub id: ReceiptId,
    #[serde(rename = "time")]
    pub time: Time,
    #[serde(rename = "server")]
    pub server: ServerName,
    /// How many there are. `tools` may have only the first of them.
    #[serde(rename = "total")]
    pub total: usize,
    #[serde(rename = "tools")]
    pub tools: Vec<ToolChange>,
}

/// A tool that is not as it was pinned.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolChange {
    /// As the server wrote it. Show it as text.
    #[serde(rename = "name")]
    pub name: String,
    /// Of its definition as it is now.
    #[serde(rename = "digest")]
    #[schemars(with = "String")]
    pub digest: Digest,
    /// Of the definition that it is pinned to. A new tool has none.
    #[serde(rename = "pinned")]
    #[schemars(with = "Option<String>")]
    pub pinned: Option<Digest>,
}

impl Tx<'_> {
    /// Whether the server's tools are still pinned as they are listed, with nobody asked.
    pub fn is_pinning(&self, server: &ServerName) -> Result<bool> {
        static PINNED: Lookup<()> = Lookup::new("SELECT 1 FROM pinned_servers WHERE server = ?1", |_| Ok(()));
        Ok(self.look_up(&PINNED, params![server])?.is_empty())
    }

    pub fn end_pinning(&self, server: &ServerName) -> Result<()> {
        self.execute("INSERT INTO pinned_servers VALUES (?1)", params![server]).map(drop)
    }

    /// Holds the tool to the last definition seen of it.
    pub fn pin_tool(&self, server: &ServerName, name: &str, now: Time) -> Result<()> {
        let sql = "INSERT INTO pins SELECT server, name, digest, CAST(?3 AS BIGINT), definition FROM tools \
                   WHERE server = ?1 AND name = ?2 ON CONFLICT (server, name) DO UPDATE \
                   SET digest = excluded.digest, since = excluded.since, definition = excluded.definition";
        self.execute(sql, params![server, name, now]).map(drop)
    }

    /// Whether this definition is both the last one seen of some tool of the server, and that tool's pin.
    pub fn is_current_pin(&self, server: &ServerName, digest: Digest) -> Result<bool> {
        static CURRENT: Lookup<()> = Lookup::new(
            "SELECT 1 FROM tools JOIN pins USING (server, name, digest) WHERE server = ?1 AND digest = ?2",
            |_| Ok(()),
        );
        Ok(!self.look_up(&CURRENT, params![server, digest])?.is_empty())
    }

    pub fn forget_unpinned_tools(&self, server: &ServerName) -> Result<()> {
        let sql =
            "DELETE FROM tools WHERE server = ?1 AND name NOT IN (SELECT name FROM pins WHERE server = ?1)";
        self.execute(sql, params![server]).map(drop)
    }

    /// If it is not what its digest names, the error is [`Altered`](crate::ledger::LedgerError::Altered).
    pub fn pinned_definition(&self, server: &ServerName, name: &str) -> Result<Option<Bytes>> {
        let sql = "SELECT definition, digest FROM pins WHERE server = ?1 AND name = ?2";
        self.row(sql, params![server, name], |row| self.checked_body(row, row.get(1)?))
    }
}
