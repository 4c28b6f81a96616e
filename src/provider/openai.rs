//! Chat Completions.

use serde::Serialize;
use serde_json::value::RawValue;

use super::completion::{Completion, ToolUse, count, input_of};
use super::prompt::{NO_SUCH_MEDIA, Prompt, Untranslatable, input_or_empty};
use crate::config::{Model, Parameter};
use crate::cost::{Metered, Tokens};
use crate::policy::MediaType;
use crate::wire::Node;
use crate::wire::prompt::{Block, Speech};

const MAX_STOPS: usize = 4;

#[derive(Serialize)]
pub struct Request<'p> {
    model: &'p str,
    messages: Vec<Message<'p>>,
    #[serde(flatten)]
    limit: Limit,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'p>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'p str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stop: Vec<&'p str>,
}

/// OpenAI's own reasoning models reject `max_tokens`. Some compatible servers know nothing else, and would
/// write without any limit.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Limit {
    MaxTokens(Tokens),
    MaxCompletionTokens(Tokens),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'p> {
    function: Function<'p>,
}

#[derive(Serialize)]
struct Function<'p> {
    name: &'p str,
    description: &'p str,
    parameters: &'p RawValue,
}

#[derive(Serialize)]
struct Message<'p> {
    role: &'p str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'p str>,
    content: Content<'p>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'p>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'p> {
    Text(String),
    Parts(Vec<Part<'p>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'p> {
    Text { text: &'p str },
    ImageUrl { image_url: Image },
    InputAudio { input_audio: Audio<'p> },
}

#[derive(Serialize)]
struct Image {
    url: String,
}

#[derive(Serialize)]
struct Audio<'p> {
    data: &'p str,
    format: &'static str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'p> {
    id: &'p str,
    function: Called<'p>,
}

#[derive(Serialize)]
struct Called<'p> {
    name: &'p str,
    arguments: &'p str,
}

pub fn request<'p>(
    model: &'p Model,
    prompt: &'p Prompt<'_>,
    is_openai: bool,
) -> Result<Request<'p>, Untranslatable> {
    let sends = |parameter| !model.omit.contains(&parameter);
    let mut messages = Vec::new();
    for speech in &prompt.speeches {
        push_messages(speech, &mut messages)?;
    }
    let functions = prompt.tools.iter().map(|tool| Function {
        name: &tool.name,
        description: &tool.description,
        parameters: tool.schema,
    });
    let stops = prompt.stop.iter().map(|stop| &**stop).take(MAX_STOPS);
    Ok(Request {
        model: model.id(),
        messages,
        limit: if is_openai || !sends(Parameter::MaxTokens) {
            Limit::MaxCompletionTokens(prompt.max_tokens)
        } else {
            Limit::MaxTokens(prompt.max_tokens)
        },
        tools: functions.map(|function| Tool { function }).collect(),
        tool_choice: prompt.choice_among_tools(),
        temperature: prompt.temperature.filter(|_| sends(Parameter::Temperature)).map(|t| t.clamp(0.0, 2.0)),
        stop: stops.filter(|_| sends(Parameter::Stop)).collect(),
    })
}

fn push_messages<'p>(speech: &'p Speech<'_>, messages: &mut Vec<Message<'p>>) -> Result<(), Untranslatable> {
    let (mut said, mut tool_calls, before) = (Vec::new(), Vec::new(), messages.len());
    for block in &speech.blocks {
        match block {
            Block::ToolUse { id, name, input } => {
                tool_calls.push(ToolCall { id, function: Called { name, arguments: input_or_empty(input) } });
            }
            // A tool message holds text only, so its media follow in a message of the user's.
            Block::ToolResult { id, is_error, blocks } => {
                let text = blocks.iter().filter_map(Block::text).collect::<Vec<_>>().join("\n");
                let content = Content::Text(if *is_error { format!("Error: {text}") } else { text });
                messages.push(Message {
                    role: "tool",
                    tool_call_id: Some(id),
                    content,
                    tool_calls: Vec::new(),
                });
                said.extend(blocks.iter().filter(|block| block.text().is_none()));
            }
            other => said.push(other),
        }
    }
    if said.is_empty() && messages.len() > before {
        return Ok(());
    }
    // Plain text is the one form that every compatible server reads.
    let content = match said.iter().map(|block| block.text()).collect::<Option<Vec<_>>>() {
        Some(texts) => Content::Text(texts.join("\n")),
        None => Content::Parts(said.into_iter().map(part).collect::<Result<_, _>>()?),
    };
    messages.push(Message { role: &speech.role, tool_call_id: None, content, tool_calls });
    Ok(())
}

fn part<'p>(block: &'p Block<'_>) -> Result<Part<'p>, Untranslatable> {
    let Block::Media { is_image, mime_type, data } = block else {
        return Ok(Part::Text { text: block.text().unwrap_or_default() });
    };
    Ok(match MediaType::of(*is_image, mime_type) {
        MediaType::Wav => Part::InputAudio { input_audio: Audio { data, format: "wav" } },
        MediaType::Mp3 => Part::InputAudio { input_audio: Audio { data, format: "mp3" } },
        MediaType::Other => return Err(NO_SUCH_MEDIA),
        image => Part::ImageUrl { image_url: Image { url: format!("data:{image};base64,{data}") } },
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
        tool_uses: message.get_items("tool_calls").iter().map(tool_use).collect::<Option<_>>()?,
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
