//! Blocks: emergency stops for a server, a principal or everything. And the servers that one can name.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::id::{Principal, ReceiptId, ServerName};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::params;
use crate::ledger::{Result, Tx};
use crate::text::Visible;
use crate::time::Time;

/// What a block covers. Each part that is given must match, so with neither it covers everything.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    /// A server's name, which may leave out the digest that ends a derived one.
    #[serde(rename = "server")]
    pub server: Option<ServerName>,
    #[serde(rename = "principal")]
    pub principal: Option<Principal>,
}

impl Target {
    pub fn covers_server(&self, server: &ServerName) -> bool {
        self.server.as_ref().is_none_or(|name| server.goes_by(name.as_str()))
    }

    pub fn covers(&self, server: &ServerName, principal: &Principal) -> bool {
        self.covers_server(server) && self.principal.as_ref().is_none_or(|own| own == principal)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.server {
            Some(server) => write!(f, "the server {}", Visible::name(server.as_str()))?,
            None => f.write_str("every server")?,
        }
        match &self.principal {
            Some(principal) => write!(f, ", for {}", Visible::name(principal.as_str())),
            None => f.write_str(", for everyone"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Block {
    #[serde(rename = "target")]
    pub target: Target,
    /// With none, it holds until it is lifted.
    #[serde(rename = "until")]
    pub until: Option<Time>,
    #[serde(rename = "reason")]
    pub reason: Option<String>,
    #[serde(rename = "actor")]
    pub actor: String,
    #[serde(rename = "created_at")]
    pub created_at: Time,
    #[serde(rename = "receipt")]
    pub receipt: ReceiptId,
}

impl Block {
    pub fn holds_at(&self, now: Time) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl Tx<'_> {
    /// Takes the place of any block with the same target.
    pub fn add_block(&self, block: &Block) -> Result<()> {
        let sql = "INSERT INTO blocks VALUES (?1, ?2) ON CONFLICT (target) DO UPDATE SET record = ?2";
        self.execute(sql, params![serde_json::to_string(&block.target)?, serde_json::to_string(block)?])
            .map(drop)
    }

    /// Returns whether there was such a block.
    pub fn remove_block(&self, target: &Target) -> Result<bool> {
        let removed =
            self.execute("DELETE FROM blocks WHERE target = ?1", params![serde_json::to_string(target)?])?;
        Ok(removed > 0)
    }

    /// The blocks that hold now. Those that have run out stay in the table, in case the clock is wrong.
    pub fn blocks(&self, now: Time) -> Result<Vec<Block>> {
        static ALL: Lookup<Block> =
            Lookup::new("SELECT record FROM blocks ORDER BY target", |row| row.json(0));
        let mut blocks = self.look_up(&ALL, params![])?;
        blocks.retain(|block| block.holds_at(now));
        Ok(blocks)
    }

    pub fn add_server(&self, server: &ServerName) -> Result<()> {
        self.execute("INSERT INTO servers VALUES (?1) ON CONFLICT DO NOTHING", params![server]).map(drop)
    }

    /// Every server that a process on this ledger has stood before.
    pub fn servers(&self) -> Result<Vec<ServerName>> {
        self.rows("SELECT name FROM servers ORDER BY name", params![], |row| row.get(0))
    }
}
