//! A prompt and its completion, in terms that both APIs can be translated from and to.

use std::borrow::Cow;

use bytes::Bytes;
use serde_json::{Value, json};

use crate::cost::{Metered, Tokens};
use crate::telemetry::Trace;
use crate::wire::Node;
use crate::wire::prompt::{self, Speech};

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
        Self {
            speeches: prompt::of_ask(ask),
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
    /// `None` if the model wrote something that is no JSON object.
    pub input: Option<Value>,
}

impl Completion {
    /// The `CreateMessageResult`, or `None` if the model garbled a tool's input. `routed` names the model if
    /// the provider did not.
    pub fn to_result(&self, prompt: &Prompt<'_>, routed: &str) -> Option<Bytes> {
        // Some models take no stop sequences, and some only four.
        let cut = prompt.stop.iter().filter_map(|stop| self.text.find(&**stop)).min();
        let text =
            json!({ "type": "text", "text": cut.and_then(|cut| self.text.get(..cut)).unwrap_or(&self.text) });
        let tool_use = |tool: &ToolUse| {
            let id = tool
                .id
                .clone()
                .filter(|id| !id.is_empty())
                .unwrap_or_else(|| format!("call_{}", crate::id::random()));
            Some(json!({ "type": "tool_use", "id": id, "name": tool.name, "input": tool.input.as_ref()? }))
        };
        let uses: Vec<_> =
            self.tool_uses.iter().filter(|_| cut.is_none()).map(tool_use).collect::<Option<_>>()?;
        let (content, stop_reason) = match cut {
            // SDKs reject an array unless they offered tools.
            _ if !uses.is_empty() => {
                ((!self.text.is_empty()).then_some(text).into_iter().chain(uses).collect(), Some("toolUse"))
            }
            Some(_) => (text, Some("stopSequence")),
            None => (text, self.stop_reason.as_deref()),
        };
        let result = json!({ "role": "assistant", "content": content, "model": self.model.as_deref().unwrap_or(routed) });
        Some(with(result, "stopReason", stop_reason).to_string().into())
    }
}

/// The object with one more member, if there is a value for it.
pub(super) fn with(mut object: Value, key: &str, value: Option<impl Into<Value>>) -> Value {
    if let Some((members, value)) = object.as_object_mut().zip(value) {
        members.insert(key.to_owned(), value.into());
    }
    object
}

/// A count of tokens in a provider's `usage`. One that no call could take, such as an unsigned -1, is no count.
pub(super) fn count(usage: &Node<'_>, key: &str) -> Option<Tokens> {
    serde_json::from_slice(usage.get(key)?.raw()).ok().filter(|count| *count < Tokens(1_000_000_000))
}
