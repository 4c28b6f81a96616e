//! A model's answer, in terms that both APIs can be translated to, and as the result that the server gets.

use bytes::Bytes;
use memchr::memmem;
use serde::Serialize;
use serde_json::value::RawValue;

use super::prompt::{Trim, verbatim};
use crate::cost::{Metered, Tokens};
use crate::wire::Node;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Completion {
    pub(super) text: String,
    pub(super) tool_uses: Vec<ToolUse>,
    /// In MCP's words where it has one.
    pub(super) stop_reason: Option<String>,
    /// The model that the provider says answered.
    pub model: Option<String>,
    pub usage: Option<Metered>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ToolUse {
    pub id: Option<String>,
    pub name: String,
    /// As the model wrote it, so that no number is rounded. `None` if it is no JSON object.
    pub input: Option<Bytes>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CreateMessageResult<'c> {
    role: &'static str,
    content: Content<'c>,
    model: &'c str,
    #[serde(skip_serializing_if = "Option::is_none")]
    stop_reason: Option<&'c str>,
}

/// SDKs reject an array unless they offered tools.
#[derive(Serialize)]
#[serde(untagged)]
enum Content<'c> {
    One(Block<'c>),
    Many(Vec<Block<'c>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'c> {
    Text { text: &'c str },
    ToolUse { id: String, name: &'c str, input: &'c RawValue },
}

impl ToolUse {
    fn to_block(&self) -> Option<Block<'_>> {
        let id = self.id.clone().filter(|id| !id.is_empty());
        Some(Block::ToolUse {
            id: id.unwrap_or_else(|| format!("call_{}", crate::id::random())),
            name: &self.name,
            input: verbatim(self.input.as_ref()?).ok()?,
        })
    }
}

impl Completion {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.tool_uses.is_empty()
    }

    /// The `CreateMessageResult`, or `None` if the model garbled a tool's input. `routed` names the model if
    /// the provider did not.
    pub fn to_result(&self, trim: &Trim, routed: &str) -> Option<Bytes> {
        // Some models take no stop sequences, and some only four.
        let cut =
            trim.stop.iter().filter_map(|stop| memmem::find(self.text.as_bytes(), stop.as_bytes())).min();
        let text = Block::Text { text: cut.and_then(|cut| self.text.get(..cut)).unwrap_or(&self.text) };
        let reported = self.stop_reason.as_deref();
        let is_cut_short =
            reported == Some("maxTokens") && self.tool_uses.iter().any(|tool| tool.input.is_none());
        let (content, stop_reason) = if cut.is_some() {
            (Content::One(text), Some("stopSequence"))
        } else if trim.forbids_tools && reported == Some("toolUse") {
            (Content::One(text), Some("endTurn"))
        } else if trim.forbids_tools || is_cut_short || self.tool_uses.is_empty() {
            (Content::One(text), reported)
        } else {
            let said = (!self.text.is_empty()).then_some(Some(text));
            let blocks = said.into_iter().chain(self.tool_uses.iter().map(ToolUse::to_block));
            (Content::Many(blocks.collect::<Option<_>>()?), Some("toolUse"))
        };
        let model = self.model.as_deref().unwrap_or(routed);
        let result = CreateMessageResult { role: "assistant", content, model, stop_reason };
        serde_json::to_vec(&result).ok().map(Bytes::from)
    }
}

/// A tool's input, if it is an object.
pub(super) fn input_of(node: &Node<'_>) -> Option<Bytes> {
    node.is_object().then(|| Bytes::copy_from_slice(node.raw()))
}

/// A count of tokens in a provider's `usage`. One that no call could take, such as an unsigned -1, is no count.
pub(super) fn count(usage: &Node<'_>, key: &str) -> Option<Tokens> {
    serde_json::from_slice(usage.get(key)?.raw()).ok().filter(|count| *count < Tokens(1_000_000_000))
}
