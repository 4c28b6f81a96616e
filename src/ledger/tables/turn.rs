//! The tool turns that link a loop's asks.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::id::{AskId, Digest, ReceiptId, SessionId};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::{int, params};
use crate::ledger::{KeptReasoning, Result, Tx};
use crate::policy::routing::Standing;
use crate::time::Time;

/// A delivered answer with tool uses, which the loop's next ask will quote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolTurn {
    #[serde(rename = "tool_loop")]
    pub tool_loop: AskId,
    #[serde(rename = "round")]
    pub round: u32,
    /// How long the loop had run, without its waits for review.
    #[serde(rename = "elapsed")]
    pub elapsed: Duration,
    #[serde(rename = "delivered")]
    pub delivered: Time,
    #[serde(rename = "receipt")]
    pub receipt: ReceiptId,
    /// The routing policy that the loop is under, if a provider has answered in it.
    #[serde(rename = "standing")]
    pub standing: Option<Standing>,
    /// Of this answer and the loop's earlier ones, oldest first.
    #[serde(rename = "reasoning", default, skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<KeptReasoning>,
}

/// A loop's end is a row among the turns, with this in place of the digest of any tool uses.
fn end_mark(tool_loop: &AskId) -> Digest {
    Digest::of_parts(["end", tool_loop.as_str()])
}

/// The `seq`, the round and the record of the newest turns with some tool uses.
static NEWEST: Lookup<(i64, u32, String)> = Lookup::new(
    "SELECT seq, round, record FROM turns WHERE session = ?1 AND uses = ?2 AND continued = ?3 \
     ORDER BY seq DESC LIMIT ?4",
    |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)),
);

impl Tx<'_> {
    pub fn add_turn(&self, session: &SessionId, uses: Digest, turn: &ToolTurn) -> Result<()> {
        let params = params![session, uses, int(self.head()?.seq), turn.round, serde_json::to_string(turn)?];
        self.forget(&NEWEST, params![session, uses]);
        self.send("INSERT INTO turns VALUES (?1, ?2, FALSE, ?3, ?4, ?5)", params)
    }

    /// No ask continues the loop after this, and its reasoning is erased.
    pub fn end_loop(&self, session: &SessionId, tool_loop: &AskId) -> Result<()> {
        let sql = "INSERT INTO turns VALUES (?1, ?2, TRUE, 0, 0, '{}') ON CONFLICT DO NOTHING";
        self.send(sql, params![session, end_mark(tool_loop)])?;
        self.forget(&NEWEST, params![session, end_mark(tool_loop)]);
        self.erase_reasoning(tool_loop)
    }

    fn has_loop_ended(&self, session: &SessionId, tool_loop: &AskId) -> Result<bool> {
        Ok(!self.look_up(&NEWEST, params![session, end_mark(tool_loop), true, 1_i64])?.is_empty())
    }

    /// The turn that an ask with these tool uses and this many tool turns continues, unless its loop has ended.
    ///
    /// Models repeat themselves, so several may match. One that nothing has continued yet comes first, and
    /// among the newest of those, one whose round fits the history.
    pub fn continue_turn(
        &self,
        session: &SessionId,
        uses: Digest,
        tool_turns: u32,
    ) -> Result<Option<ToolTurn>> {
        let mut found = self.look_up(&NEWEST, params![session, uses, false, 256_i64])?;
        if found.is_empty() {
            found = self.look_up(&NEWEST, params![session, uses, true, 1_i64])?;
        }
        let Some((seq, _, record)) =
            found.iter().find(|(_, round, _)| *round == tool_turns).or(found.first())
        else {
            return Ok(None);
        };
        let sql = "UPDATE turns SET continued = TRUE \
                   WHERE session = ?1 AND uses = ?2 AND continued = FALSE AND seq = ?3";
        self.send(sql, params![session, uses, seq])?;
        self.forget(&NEWEST, params![session, uses]);
        let turn: ToolTurn = serde_json::from_str(record)?;
        Ok(if self.has_loop_ended(session, &turn.tool_loop)? { None } else { Some(turn) })
    }
}
