//! What a model needs back in the later rounds of a tool loop. It is content like any other, filed under the
//! loop's id in place of a flight's.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::cost::Tokens;
use crate::id::{AskId, Digest, FlightId, ServerName};
use crate::ledger::{Result, Tx};
use crate::time::Time;

/// Says where one answer's reasoning is, and holds none of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KeptReasoning {
    /// Of the content.
    #[serde(rename = "digest")]
    pub digest: Digest,
    /// Of the tool uses that it led to.
    #[serde(rename = "turn")]
    pub turn: Digest,
    /// The identity of the model that wrote it. No other is sent it.
    #[serde(rename = "model")]
    pub model: Digest,
    /// The most that it can count as input.
    #[serde(rename = "tokens")]
    pub tokens: Tokens,
}

fn filed_under(tool_loop: &AskId) -> FlightId {
    tool_loop.as_str().into()
}

impl Tx<'_> {
    /// Keeps all of the loop's reasoning until that time, and with it the body that is `added`.
    pub fn keep_reasoning(
        &self,
        server: &ServerName,
        tool_loop: &AskId,
        added: Option<&[u8]>,
        until: Time,
    ) -> Result<()> {
        let key = filed_under(tool_loop);
        if let Some(body) = added {
            self.put_content(server, &key, Digest::of(body), body)?;
        }
        self.keep_contents(&key, until)
    }

    /// `None` once it has been erased.
    pub fn reasoning(&self, tool_loop: &AskId, digest: Digest) -> Result<Option<Bytes>> {
        self.content(&filed_under(tool_loop), digest)
    }

    pub(in crate::ledger) fn erase_reasoning(&self, tool_loop: &AskId) -> Result<()> {
        self.erase_all_contents(&filed_under(tool_loop))
    }

    /// The lookup of a step that reads, keeps or erases the loop's reasoning.
    pub fn foresee_reasoning(&self, tool_loop: &AskId) -> Result<()> {
        self.items(&filed_under(tool_loop)).map(drop)
    }
}
