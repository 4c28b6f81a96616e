//! A tool as reviewers see it, and its JSON: a line of `tools list --json` or `tools show --json`.

use std::borrow::Cow;

use bytes::Bytes;
use serde::Serialize;
use serde_json::value::RawValue;

use super::difference::{self, DifferenceLine};
use crate::id::{Digest, ServerName};
use crate::ledger::{Result, ToolRow, ToolState, Tx};
use crate::time::Time;
use crate::wire::portable;

pub struct ToolView {
    pub tool: ToolRow,
    /// The last definition seen, which `tool.digest` names.
    definition: Bytes,
    pinned_definition: Option<Bytes>,
}

#[derive(Serialize)]
pub struct ToolJson<'a> {
    /// The server's name, a slash and the tool's.
    id: String,
    server: &'a ServerName,
    name: &'a str,
    state: ToolState,
    digest: Digest,
    pinned: Option<Digest>,
    seen_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    definition: Option<Cow<'a, RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pinned_definition: Option<Cow<'a, RawValue>>,
}

impl<'a> From<&'a ToolRow> for ToolJson<'a> {
    fn from(tool: &'a ToolRow) -> Self {
        Self {
            id: format!("{}/{}", tool.server, tool.name),
            server: &tool.server,
            name: &tool.name,
            state: tool.state,
            digest: tool.digest,
            pinned: tool.pinned,
            seen_at: tool.seen,
            definition: None,
            pinned_definition: None,
        }
    }
}

impl ToolView {
    pub fn find(tx: &Tx<'_>, server: &ServerName, name: &str) -> Result<Option<Self>> {
        let Some(tool) = tx.tool(server, name)? else { return Ok(None) };
        let definition = tx.tool_definition(server, name)?.unwrap_or_default();
        Ok(Some(Self { tool, definition, pinned_definition: tx.pinned_definition(server, name)? }))
    }

    /// From its pin to its last definition. That of a tool which does not wait has no line added or removed.
    pub fn difference(&self) -> Vec<DifferenceLine> {
        let old =
            if self.tool.state.waits() { self.pinned_definition.as_ref() } else { Some(&self.definition) };
        difference::between(old.map(Bytes::as_ref), &self.definition)
    }

    pub fn data(&self) -> ToolJson<'_> {
        ToolJson {
            definition: portable(&self.definition),
            pinned_definition: self.pinned_definition.as_deref().and_then(portable),
            ..ToolJson::from(&self.tool)
        }
    }
}
