//! A prompt, in terms that both APIs can be translated from. It borrows from the ask, and JSON stays as it was
//! written, so that a provider is sent digit for digit what was approved.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::cost::Tokens;
use crate::wire::prompt::{self, Block, Speech};
use crate::wire::{Node, splice};

/// Why a prompt cannot go to a provider, to follow "the model's provider".
pub type Untranslatable = &'static str;

pub const UNREADABLE: Untranslatable = "cannot be sent an ask that is not JSON";
pub const NO_SUCH_MEDIA: Untranslatable = "does not take the ask's media";

pub struct Prompt<'a> {
    pub speeches: Vec<Speech<'a>>,
    pub tools: Vec<Tool<'a>>,
    /// `auto`, `required` or `none`.
    pub tool_choice: Option<Cow<'a, str>>,
    pub stop: Vec<Cow<'a, str>>,
    pub temperature: Option<f64>,
    pub max_tokens: Tokens,
}

pub struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub description: Cow<'a, str>,
    pub schema: &'a RawValue,
}

/// What an answer is held to, whether or not the provider held the model to it.
pub struct Trim {
    pub(super) stop: Vec<String>,
    pub(super) forbids_tools: bool,
}

impl<'a> Prompt<'a> {
    pub fn read(params: &'a [u8], max_tokens: Tokens) -> Result<Self, Untranslatable> {
        let ask = Node::parse(params).map_err(|_| UNREADABLE)?;
        let list = |key| ask.get_items(key).iter();
        let tool = |tool: &Node<'a>| -> Result<_, Untranslatable> {
            Ok(Tool {
                name: tool.get_text("name").unwrap_or_default(),
                description: tool.get_text("description").unwrap_or_default(),
                schema: verbatim(tool.get("inputSchema").map_or(br#"{"type":"object"}"#, Node::raw))?,
            })
        };
        let mode = ask.get("toolChoice").and_then(|choice| choice.get_text("mode"));
        let mut speeches = prompt::of_ask(&ask);
        for speech in &mut speeches {
            strip_meta(&mut speech.blocks);
        }
        Ok(Self {
            speeches,
            tools: list("tools").map(tool).collect::<Result<_, _>>()?,
            tool_choice: mode.filter(|mode| matches!(&**mode, "auto" | "required" | "none")),
            stop: list("stopSequences").filter_map(Node::text).filter(|stop| !stop.is_empty()).collect(),
            temperature: ask.get("temperature").and_then(Node::number),
            max_tokens,
        })
    }

    /// Both APIs refuse a choice among no tools.
    pub fn choice_among_tools(&self) -> Option<&str> {
        self.tool_choice.as_deref().filter(|_| !self.tools.is_empty())
    }

    pub fn into_trim(self) -> Trim {
        Trim {
            stop: self.stop.into_iter().map(Cow::into_owned).collect(),
            forbids_tools: self.tool_choice.as_deref() == Some("none"),
        }
    }
}

/// JSON that serde writes out as it is.
pub fn verbatim(json: &[u8]) -> Result<&RawValue, Untranslatable> {
    serde_json::from_slice(json).map_err(|_| UNREADABLE)
}

/// The JSON of a tool use's input. Both APIs need one.
pub fn input_or_empty(input: &str) -> &str {
    if input.is_empty() { "{}" } else { input }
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
