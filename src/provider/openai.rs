//! Chat Completions.

use serde_json::{Value, json};

use super::completion::{Completion, Prompt, ToolUse, count, input_of, with};
use crate::config::{Model, Parameter};
use crate::cost::Metered;
use crate::wire::Node;
use crate::wire::prompt::{Block, Speech};

const MAX_STOPS: usize = 4;

/// OpenAI's own reasoning models reject `max_tokens`. Some compatible servers know nothing else, and would
/// write without any limit.
pub fn request(model: &Model, prompt: &Prompt<'_>, is_openai: bool) -> Result<Value, &'static str> {
    let sends = |parameter| !model.omit.contains(&parameter);
    let limit =
        if is_openai || !sends(Parameter::MaxTokens) { "max_completion_tokens" } else { "max_tokens" };
    let mut messages = Vec::new();
    for speech in &prompt.speeches {
        push_messages(speech, &mut messages)?;
    }
    let tools = prompt.tools.iter().map(|tool| {
        json!({ "type": "function", "function": { "name": tool.name, "description": tool.description, "parameters": tool.schema } })
    });
    let has_tools = !prompt.tools.is_empty();
    let stops: Vec<_> = prompt.stop.iter().take(MAX_STOPS).map(ToString::to_string).collect();

    let body = json!({ "model": model.id(), "messages": messages, limit: prompt.max_tokens });
    let body = with(body, "tools", has_tools.then(|| tools.collect::<Vec<_>>()));
    let body = with(body, "tool_choice", prompt.tool_choice.as_deref().filter(|_| has_tools));
    let body = with(
        body,
        "temperature",
        prompt.temperature.filter(|_| sends(Parameter::Temperature)).map(|t| t.clamp(0.0, 2.0)),
    );
    Ok(with(body, "stop", Some(stops).filter(|stops| !stops.is_empty() && sends(Parameter::Stop))))
}

fn push_messages(speech: &Speech<'_>, messages: &mut Vec<Value>) -> Result<(), &'static str> {
    let (mut parts, mut calls, before) = (Vec::new(), Vec::new(), messages.len());
    for block in &speech.blocks {
        match block {
            Block::ToolUse { id, name, input } => {
                let arguments = if input.is_empty() { "{}" } else { input };
                calls.push(json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } }));
            }
            // A tool message holds text only, so its media follow in a message of the user's.
            Block::ToolResult { id, is_error, blocks } => {
                let text = blocks.iter().filter_map(Block::text).collect::<Vec<_>>().join("\n");
                messages.push(json!({ "role": "tool", "tool_call_id": id, "content": format!("{}{text}", if *is_error { "Error: " } else { "" }) }));
                for media in blocks.iter().filter(|block| block.text().is_none()) {
                    parts.push(part(media)?);
                }
            }
            other => parts.push(part(other)?),
        }
    }
    if parts.is_empty() && messages.len() > before {
        return Ok(());
    }
    // Plain text is the one form that every compatible server reads.
    let texts: Option<Vec<_>> = parts.iter().map(|part| part.get("text")?.as_str()).collect();
    let content = texts.map(|texts| texts.join("\n")).map_or_else(|| parts.clone().into(), Value::from);
    messages.push(with(
        json!({ "role": speech.role, "content": content }),
        "tool_calls",
        Some(calls).filter(|calls| !calls.is_empty()),
    ));
    Ok(())
}

fn part(block: &Block<'_>) -> Result<Value, &'static str> {
    Ok(match block {
        Block::Media { is_image: true, mime_type, data } => {
            json!({ "type": "image_url", "image_url": { "url": format!("data:{mime_type};base64,{data}") } })
        }
        Block::Media { mime_type, data, .. } => {
            let format = match &**mime_type {
                "audio/wav" | "audio/wave" | "audio/x-wav" => "wav",
                "audio/mpeg" | "audio/mp3" => "mp3",
                _ => return Err("takes audio as WAV or MP3 only"),
            };
            json!({ "type": "input_audio", "input_audio": { "data": data, "format": format } })
        }
        other => json!({ "type": "text", "text": other.text().unwrap_or_default() }),
    })
}

pub fn completion(reply: &Node<'_>) -> Option<Completion> {
    let choice = reply.get("choices")?.array()?.first()?;
    let message = choice.get("message")?;
    let tool_use = |call: &Node<'_>| {
        let function = call.get("function")?;
        let input = match function.get("arguments") {
            Some(arguments) if let Some(text) = arguments.text().filter(|text| !text.trim().is_empty()) => {
                Node::parse(text.as_bytes()).ok().and_then(|input| input_of(&input))
            }
            Some(arguments) if arguments.is_object() => input_of(arguments),
            _ => Some("{}".into()),
        };
        Some(ToolUse {
            id: call.get_text("id").map(Into::into),
            name: function.get_text("name")?.into(),
            input,
        })
    };
    let said = message.get("content").map(|content| {
        content.one_or_many().iter().filter_map(|part| part.text().or_else(|| part.get_text("text")))
    });
    let refusal = message.get_text("refusal").filter(|refusal| !refusal.is_empty());
    let stop_reason = choice.get_text("finish_reason").map(|reason| match &*reason {
        _ if refusal.is_some() => "refusal".to_owned(),
        "stop" => "endTurn".to_owned(),
        "length" => "maxTokens".to_owned(),
        "tool_calls" => "toolUse".to_owned(),
        other => other.to_owned(),
    });
    Some(Completion {
        text: said.into_iter().flatten().chain(refusal).collect(),
        tool_uses: message
            .get("tool_calls")
            .and_then(Node::array)
            .unwrap_or_default()
            .iter()
            .map(tool_use)
            .collect::<Option<_>>()?,
        stop_reason,
        model: reply.get_text("model").map(Into::into),
        usage: reply.get("usage").and_then(|usage| {
            let input = count(usage, "prompt_tokens")?;
            // Some compatible servers count a model's reasoning in the total alone.
            let rest = count(usage, "total_tokens").unwrap_or_default() - input;
            Some(Metered { input, output: count(usage, "completion_tokens")?.max(rest) })
        }),
    })
}
