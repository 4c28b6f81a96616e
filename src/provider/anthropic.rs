//! Anthropic's Messages.

use serde_json::{Value, json};

use super::completion::{Completion, Prompt, ToolUse, count, input_of, with};
use crate::config::{Model, Parameter};
use crate::cost::Metered;
use crate::id::Digest;
use crate::wire::Node;
use crate::wire::prompt::Block;

pub const VERSION: &str = "2026-10-21";

/// This version of the API has no temperature.
pub fn request(model: &Model, prompt: &Prompt<'_>) -> Result<Value, &'static str> {
    let (system, speeches): (Vec<_>, Vec<_>) =
        prompt.speeches.iter().partition(|speech| speech.role == "system");
    let system =
        system.iter().flat_map(|speech| &speech.blocks).find_map(Block::text).filter(|text| !text.is_empty());
    let mut messages = Vec::new();
    for (turn, speech) in speeches.iter().enumerate() {
        let content = blocks(&speech.blocks, turn)?;
        messages.extend((!content.is_empty()).then(|| json!({ "role": speech.role, "content": content })));
    }
    let tools = prompt.tools.iter().map(
        |tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema }),
    );
    let has_tools = !prompt.tools.is_empty();
    let choice = prompt
        .tool_choice
        .as_deref()
        .filter(|_| has_tools)
        .map(|mode| json!({ "type": if mode == "required" { "any" } else { mode } }));
    // The API refuses a stop sequence of white space alone. The answer is cut at it afterwards.
    let stops: Vec<_> =
        prompt.stop.iter().filter(|stop| !stop.trim().is_empty()).map(ToString::to_string).collect();

    let body = with(
        json!({ "model": model.id(), "messages": messages, "max_tokens": prompt.max_tokens }),
        "system",
        system,
    );
    let body = with(with(body, "tools", has_tools.then(|| tools.collect::<Vec<_>>())), "tool_choice", choice);
    Ok(with(
        body,
        "stop_sequences",
        Some(stops).filter(|stops| !stops.is_empty() && !model.omit.contains(&Parameter::Stop)),
    ))
}

/// The API refuses a blank text block, and an error that says nothing.
fn blocks(own: &[Block<'_>], turn: usize) -> Result<Vec<Value>, &'static str> {
    let block = |block: &Block<'_>| {
        Ok(match block {
            Block::Media { is_image: false, .. } => return Err("takes no audio"),
            Block::Media { mime_type, data, .. } => {
                json!({ "type": "image", "source": { "type": "base64", "media_type": mime_type, "data": data } })
            }
            Block::ToolUse { id, name, input } => {
                let input =
                    Node::parse(input.as_bytes()).map_or_else(|_| json!({}), |input| input.to_value());
                json!({ "type": "tool_use", "id": tool_id(id, turn), "name": name, "input": input })
            }
            Block::ToolResult { id, is_error, blocks: inner } => {
                let id = tool_id(id, turn.saturating_sub(1));
                let mut content = blocks(inner, turn)?;
                if *is_error && content.is_empty() {
                    content.push(json!({ "type": "text", "text": "Error" }));
                }
                json!({ "type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": content })
            }
            Block::Text(text) | Block::Other(text) => json!({ "type": "text", "text": text }),
        })
    };
    own.iter().filter(|block| block.text().is_none_or(|text| !text.trim().is_empty())).map(block).collect()
}

/// The API wants ids of plain characters that are unique in the whole history. MCP promises neither, but the
/// API's own ids are both.
fn tool_id(id: &str, turn: usize) -> String {
    let is_own = id.starts_with("toolu_")
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_own { id.to_owned() } else { format!("toolu_{turn}_{}", Digest::of(id).short(16)) }
}

pub fn completion(reply: &Node<'_>) -> Option<Completion> {
    let content = reply.get("content")?.array()?;
    let of_type = |kind: &'static str| {
        content.iter().filter(move |block| block.get_text("type").is_some_and(|own| own == kind))
    };
    let tool_use = |block: &Node<'_>| {
        let input = block.get("input").and_then(input_of);
        Some(ToolUse {
            id: block.get_text("id").map(Into::into),
            name: block.get_text("name")?.into(),
            input,
        })
    };
    let usage = |usage: &Node<'_>| {
        let cached = ["cache_read_input_tokens", "cache_creation_input_tokens"]
            .into_iter()
            .filter_map(|key| count(usage, key));
        Some(Metered {
            input: cached.fold(count(usage, "input_tokens")?, |sum, more| sum + more),
            output: count(usage, "output_tokens")?,
        })
    };
    let stop_reason = reply.get_text("stop_reason").map(|reason| match &*reason {
        "end_turn" => "endTurn".to_owned(),
        "stop_sequence" => "stopSequence".to_owned(),
        "max_tokens" => "maxTokens".to_owned(),
        "tool_use" => "toolUse".to_owned(),
        other => other.to_owned(),
    });
    Some(Completion {
        text: of_type("text").filter_map(|block| block.get_text("text")).collect(),
        tool_uses: of_type("tool_use").map(tool_use).collect::<Option<_>>()?,
        stop_reason,
        model: reply.get_text("model").map(Into::into),
        usage: reply.get("usage").and_then(usage),
    })
}
