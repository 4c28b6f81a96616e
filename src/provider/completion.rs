//! A prompt and its completion, in terms that both APIs can be translated from and to.

use std::borrow::Cow;

use bytes::Bytes;
use serde_json::{Value, json};

use crate::cost::{Metered, Tokens};
use crate::telemetry::Trace;
use crate::wire::prompt::{self, Block, Speech};
use crate::wire::{Node, splice};

pub struct Prompt<'a> {
    pub(super) speeches: Vec<Speech<'a>>,
    pub(super) tools: Vec<Tool<'a>>,
    /// `auto`, `required` or `none`.
    pub(super) tool_choice: Option<Cow<'a, str>>,
    pub(super) stop: Vec<Cow<'a, str>>,
    pub(super) temperature: Option<f64>,
    pub(super) max_tokens: Tokens,
    pub(super) trace: Option<Trace>,
}

pub(super) struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub description: Cow<'a, str>,
    pub schema: Value,
}

impl<'a> Prompt<'a> {
    pub fn read(ask: &Node<'a>, max_tokens: Tokens) -> Self {
        let list = |key| ask.get(key).and_then(Node::array).unwrap_or_default().iter();
        let tool = |tool: &Node<'a>| Tool {
            name: tool.get_text("name").unwrap_or_default(),
            description: tool.get_text("description").unwrap_or_default(),
            schema: tool.get("inputSchema").map_or_else(|| json!({ "type": "object" }), Node::to_value),
        };
        let mode = ask.get("toolChoice").and_then(|choice| choice.get_text("mode"));
        let mut speeches = prompt::of_ask(ask);
        for speech in &mut speeches {
            strip_meta(&mut speech.blocks);
        }
        Self {
            speeches,
            tools: list("tools").map(tool).collect(),
            tool_choice: mode.filter(|mode| matches!(&**mode, "auto" | "required" | "none")),
            stop: list("stopSequences").filter_map(Node::text).filter(|stop| !stop.is_empty()).collect(),
            temperature: ask.get("temperature").and_then(Node::number),
            max_tokens,
            trace: None,
        }
    }

    /// Has the provider told which span its work comes under.
    pub fn within(self, trace: Option<Trace>) -> Self {
        Self { trace, ..self }
    }
}

/// Blocks that are sent as their JSON would otherwise take their `_meta` along.
fn strip_meta(blocks: &mut [Block<'_>]) {
    for block in blocks {
        match block {
            Block::ToolResult { blocks, .. } => strip_meta(blocks),
            Block::Other(json) => {
                let bare =
                    splice::remove(&splice::remove(json.as_bytes(), &["_meta"]), &["resource", "_meta"]);
                *json = String::from_utf8_lossy(&bare).into_owned().into();
            }
            _ => {}
        }
    }
}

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

impl Completion {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.tool_uses.is_empty()
    }

    /// The `CreateMessageResult`, or `None` if the model garbled a tool's input. `routed` names the model if
    /// the provider did not.
    pub fn to_result(&self, prompt: &Prompt<'_>, routed: &str) -> Option<Bytes> {
        // Some models take no stop sequences, and some only four.
        let cut = prompt.stop.iter().filter_map(|stop| self.text.find(&**stop)).min();
        let text =
            json!({ "type": "text", "text": cut.and_then(|cut| self.text.get(..cut)).unwrap_or(&self.text) });
        let text = Bytes::from(text.to_string());
        let is_cut_short = self.stop_reason.as_deref() == Some("maxTokens")
            && self.tool_uses.iter().any(|tool| tool.input.is_none());
        let is_forbidden = prompt.tool_choice.as_deref() == Some("none");
        let keeps_uses = cut.is_none() && !is_cut_short && !is_forbidden;
        let tool_use = |tool: &ToolUse| {
            let id = tool
                .id
                .clone()
                .filter(|id| !id.is_empty())
                .unwrap_or_else(|| format!("call_{}", crate::id::random()));
            let block = json!({ "type": "tool_use", "id": id, "name": tool.name }).to_string();
            Some(splice::set(block.as_bytes(), &["input"], tool.input.as_ref()?))
        };
        let uses: Vec<_> =
            self.tool_uses.iter().filter(|_| keeps_uses).map(tool_use).collect::<Option<_>>()?;
        let (content, stop_reason) = match cut {
            // SDKs reject an array unless they offered tools.
            _ if !uses.is_empty() => (
                splice::array((!self.text.is_empty()).then_some(text).into_iter().chain(uses)),
                Some("toolUse"),
            ),
            Some(_) => (text, Some("stopSequence")),
            None if is_forbidden && self.stop_reason.as_deref() == Some("toolUse") => (text, Some("endTurn")),
            None => (text, self.stop_reason.as_deref()),
        };
        let result =
            json!({ "role": "assistant", "content": {}, "model": self.model.as_deref().unwrap_or(routed) });
        Some(splice::set(
            with(result, "stopReason", stop_reason).to_string().as_bytes(),
            &["content"],
            content,
        ))
    }
}

/// The object with one more member, if there is a value for it.
pub(super) fn with(mut object: Value, key: &str, value: Option<impl Into<Value>>) -> Value {
    if let Some((members, value)) = object.as_object_mut().zip(value) {
        members.insert(key.to_owned(), value.into());
    }
    object
}

/// A tool's input, if it is an object.
pub(super) fn input_of(node: &Node<'_>) -> Option<Bytes> {
    node.is_object().then(|| Bytes::copy_from_slice(node.raw()))
}

/// A count of tokens in a provider's `usage`. One that no call could take, such as an unsigned -1, is no count.
pub(super) fn count(usage: &Node<'_>, key: &str) -> Option<Tokens> {
    serde_json::from_slice(usage.get(key)?.raw()).ok().filter(|count| *count < Tokens(1_000_000_000))
}
