//! The last definition seen of each tool.

use bytes::Bytes;

use crate::id::{Digest, ServerName};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::{Row, int, params};
use crate::ledger::{Result, Tx};
use crate::policy::ToolDefinition;
use crate::text::named_enum;
use crate::time::Time;

/// A tool whose definition nobody has accepted, although its server's tools are pinned.
const WAITS: &str =
    "(pins.digest <> tools.digest OR (pins.digest IS NULL AND pinned_servers.server IS NOT NULL))";
const JOINED: &str = "FROM tools LEFT JOIN pins ON pins.server = tools.server AND pins.name = tools.name \
                      LEFT JOIN pinned_servers ON pinned_servers.server = tools.server";

/// What a call needs to know of its tool.
#[derive(Clone, Copy, Debug)]
pub struct KnownTool {
    /// Of the last definition seen.
    pub digest: Digest,
    /// Of the definition that it is held to, if it has a pin.
    pub pinned: Option<Digest>,
}

impl KnownTool {
    pub fn matches_pin(&self) -> bool {
        self.pinned == Some(self.digest)
    }
}

named_enum! {
    /// How a tool's last definition stands to its pin.
    pub enum ToolState {
        /// Its server's tools have not been pinned.
        Unpinned = "unpinned",
        Pinned = "pinned",
        Changed = "changed",
        /// It appeared after its server's tools were pinned.
        New = "new",
    }
}

impl ToolState {
    /// Whether it is for a reviewer to accept.
    pub const fn waits(self) -> bool {
        matches!(self, Self::Changed | Self::New)
    }
}

/// All that the ledger has on a tool, but for its definitions.
#[derive(Clone, Debug)]
pub struct ToolRow {
    pub server: ServerName,
    pub name: String,
    pub digest: Digest,
    pub pinned: Option<Digest>,
    pub state: ToolState,
    /// When this definition was first seen.
    pub seen: Time,
    /// The bytes of its definition.
    pub size: usize,
    /// The bytes of its pin's definition, or 0.
    pub pinned_size: usize,
    /// The last change that reviewers were told of, and when. Accepting the tool clears it.
    pub reported: Option<(Digest, Time)>,
    /// Whether a receipt says that it would have been hidden.
    pub observed: bool,
}

impl ToolRow {
    const SELECT: &str = "SELECT tools.server, tools.name, tools.digest, pins.digest, pinned_servers.server, seen, \
                          CAST(length(tools.definition) AS BIGINT), CAST(length(pins.definition) AS BIGINT), \
                          reported, reported_at, observed";

    fn read(row: &Row<'_>) -> Result<Self> {
        let digest = row.get(2)?;
        let pinned = row.get(3)?;
        let is_pinning_over = row.get::<Option<ServerName>>(4)?.is_some();
        let state = match pinned {
            Some(pinned) if pinned == digest => ToolState::Pinned,
            Some(_) => ToolState::Changed,
            None if is_pinning_over => ToolState::New,
            None => ToolState::Unpinned,
        };
        Ok(Self {
            server: row.get(0)?,
            name: row.get(1)?,
            digest,
            pinned,
            state,
            seen: row.get(5)?,
            size: row.get::<u32>(6)? as usize,
            pinned_size: row.get::<Option<u32>>(7)?.unwrap_or(0) as usize,
            reported: row.get::<Option<Digest>>(8)?.zip(row.get(9)?),
            observed: row.get(10)?,
        })
    }
}

impl Tx<'_> {
    pub fn known_tool(&self, server: &ServerName, name: &str) -> Result<Option<KnownTool>> {
        static KNOWN: Lookup<KnownTool> = Lookup::new(
            "SELECT tools.digest, pins.digest FROM tools LEFT JOIN pins USING (server, name) \
             WHERE server = ?1 AND name = ?2",
            |row| Ok(KnownTool { digest: row.get(0)?, pinned: row.get(1)? }),
        );
        Ok(self.look_up(&KNOWN, params![server, name])?.pop())
    }

    /// The last definition seen. If it is not what its digest names, the error is
    /// [`Altered`](crate::ledger::LedgerError::Altered).
    pub fn tool_definition(&self, server: &ServerName, name: &str) -> Result<Option<Bytes>> {
        let sql = "SELECT definition, digest FROM tools WHERE server = ?1 AND name = ?2";
        self.row(sql, params![server, name], |row| self.checked_body(row, row.get(1)?))
    }

    pub fn tool(&self, server: &ServerName, name: &str) -> Result<Option<ToolRow>> {
        let sql = format!("{} {JOINED} WHERE tools.server = ?1 AND tools.name = ?2", ToolRow::SELECT);
        self.row(&sql, params![server, name], ToolRow::read)
    }

    /// One server's tools, by name.
    pub fn tools_of(&self, server: &ServerName) -> Result<Vec<ToolRow>> {
        let sql = format!("{} {JOINED} WHERE tools.server = ?1 ORDER BY tools.name", ToolRow::SELECT);
        self.rows(&sql, params![server], ToolRow::read)
    }

    /// Every server's tools, with those first that wait for a reviewer.
    pub fn tools(&self, skip: usize, limit: usize) -> Result<Vec<ToolRow>> {
        let order = format!("CASE WHEN {WAITS} THEN 0 ELSE 1 END, tools.server, tools.name");
        let sql = format!("{} {JOINED} ORDER BY {order} LIMIT ?1 OFFSET ?2", ToolRow::SELECT);
        self.rows(&sql, params![int(limit), int(skip)], ToolRow::read)
    }

    /// How many of the tools that reviewers were told of still wait for them.
    pub fn count_reported_tools(&self) -> Result<u32> {
        let sql = format!("SELECT count(*) {JOINED} WHERE reported IS NOT NULL AND {WAITS}");
        Ok(self.row(&sql, params![], |row| row.get(0))?.unwrap_or(0))
    }

    pub fn servers_with_tools(&self) -> Result<Vec<ServerName>> {
        self.rows("SELECT DISTINCT server FROM tools ORDER BY server", params![], |row| row.get(0))
    }

    pub fn put_tool(
        &self,
        server: &ServerName,
        name: &str,
        definition: &ToolDefinition,
        now: Time,
    ) -> Result<()> {
        let sql = "INSERT INTO tools (server, name, digest, seen, observed, definition) \
                   VALUES (?1, ?2, ?3, ?4, FALSE, ?5) \
                   ON CONFLICT (server, name) DO UPDATE SET digest = ?3, seen = ?4, definition = ?5";
        self.execute(sql, params![server, name, definition.digest, now, &*definition.json]).map(drop)
    }

    pub fn forget_tool(&self, server: &ServerName, name: &str) -> Result<()> {
        self.execute("DELETE FROM tools WHERE server = ?1 AND name = ?2", params![server, name]).map(drop)
    }

    pub fn mark_tool_reported(&self, server: &ServerName, name: &str, now: Time) -> Result<()> {
        let sql = "UPDATE tools SET reported = digest, reported_at = ?3 WHERE server = ?1 AND name = ?2";
        self.execute(sql, params![server, name, now]).map(drop)
    }

    pub fn mark_tool_observed(&self, server: &ServerName, name: &str) -> Result<()> {
        let sql = "UPDATE tools SET observed = TRUE WHERE server = ?1 AND name = ?2";
        self.execute(sql, params![server, name]).map(drop)
    }

    /// Makes the tool's next change news again.
    pub fn unmark_tool(&self, server: &ServerName, name: &str) -> Result<()> {
        let sql = "UPDATE tools SET reported = NULL, reported_at = NULL, observed = FALSE \
                   WHERE server = ?1 AND name = ?2";
        self.execute(sql, params![server, name]).map(drop)
    }
}
