//! An ask and its answer, laid out for reading. Whatever has no layout of its own is shown as JSON, so that
//! nothing which a model or a server might read goes unseen.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use super::layout::empty;
use super::show::{Text, json, thousands};
use super::{form, tool_call};
use crate::approval::{ApprovalView, conversation};
use crate::config::Phase;
use crate::ledger::Detail;
use crate::policy::Class;
use crate::policy::form::Form;
use crate::text::Visible;
use crate::wire::prompt::ContentBlock;
use crate::wire::{Kind, Node};

/// SVG is a document, and can hold text that its picture does not show.
const RASTERS: [&str; 6] = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/bmp"];

/// Where an elicitation stands for the reader of its page.
#[derive(Clone, Copy)]
pub enum Asking<'a> {
    /// The reader is the one who is asked, so the caller adds the form's controls, and a link can be followed.
    ForReader,
    ForAnother,
    /// With what a receipt has of the answer.
    Answered(&'a Detail),
}

pub fn render(view: &ApprovalView, edited: Option<&[u8]>, asking: Asking<'_>) -> Markup {
    let parts = each_part(view, edited, |content, phase| match (view.approval.kind, phase) {
        (Kind::Sampling, _) => sampling(content, phase),
        (Kind::Elicitation, Phase::Request) => elicitation(view, content, asking),
        (Kind::Elicitation, Phase::Response) => members(&others(content, "", &[])),
        (Kind::Tool, _) => tool_call::arguments(content),
    });
    html! {
        (parts)
        @if let Some(definition) = &view.tool { (tool_call::definition(definition)) }
    }
}

pub fn exact(view: &ApprovalView, edited: Option<&[u8]>) -> Markup {
    each_part(view, edited, |content, _| html! { div.card { (json(content.raw())) } })
}

/// What is under review comes first.
fn each_part(
    view: &ApprovalView,
    edited: Option<&[u8]>,
    show: impl Fn(&Node<'_>, Phase) -> Markup,
) -> Markup {
    let part = |content: Option<&[u8]>, phase| match content.and_then(|content| Node::parse(content).ok()) {
        Some(content) => show(&content, phase),
        None if phase == Phase::Response && view.approval.kind.is_answered_by_person() => {
            html! { p.card.soft { "A person's answer is not kept after its review." } }
        }
        None => empty("The content has been erased", "Its digest remains in the receipts."),
    };
    html! {
        @if edited.is_some() {
            h2 { "As it was edited" }
            (part(edited, view.approval.phase))
            h2 { "Before the edit" }
        }
        @if let Some(answer) = &view.answer {
            h2 { "The answer that is voted on" }
            div.card { (json(answer)) }
            h2 { "To this ask" }
        }
        @if view.approval.phase == Phase::Response {
            @if edited.is_none() { h2 { "The answer" } }
            (part(view.response.as_deref(), Phase::Response))
            h2 { "To this ask" }
        }
        (part(view.request.as_deref(), Phase::Request))
    }
}

fn sampling(content: &Node<'_>, phase: Phase) -> Markup {
    let tools = if phase == Phase::Request { content.get_items("tools") } else { &[] };
    let mut rest = Vec::new();
    if phase == Phase::Request {
        rest = others(content, "", &["systemPrompt", "messages", "tools"]);
        for (index, message) in content.get_items("messages").iter().enumerate() {
            unshown(message, &format!("messages[{index}]."), &["role", "content"], &mut rest);
        }
    } else {
        unshown(content, "", &["role", "content"], &mut rest);
    }
    html! {
        ol.card.conversation {
            @for message in conversation(content, phase) {
                li.system[message.role == "system"].assistant[message.role == "assistant"] {
                    span.role { (Text(&message.role)) }
                    div.blocks { (blocks(&message.blocks)) }
                }
            }
        }
        @if !tools.is_empty() {
            h2 { "Tools on offer" }
            ul.card.rows.tools { @for offered in tools { li { (tool(offered)) } } }
        }
        @if !rest.is_empty() { h2 { "Other members" } (members(&rest)) }
    }
}

fn blocks(all: &[ContentBlock<'_>]) -> Markup {
    html! {
        @for block in all {
            @match block {
                ContentBlock::Text(text) => p.text { (Text(text)) },
                ContentBlock::Media { is_image, mime_type, data } => (media(*is_image, mime_type, data)),
                ContentBlock::ToolUse { id, name, input } => div.tool {
                    p.small { "Calls " code { (Text(name)) } span.soft { (Text(id)) } }
                    (json(input.as_bytes()))
                },
                ContentBlock::ToolResult { id, is_error, blocks: inner } => div.tool.failed[*is_error] {
                    p.small {
                        @if *is_error { "Tool error" } @else { "Tool result" }
                        span.soft { (Text(id)) }
                    }
                    (blocks(inner))
                },
                ContentBlock::Other(raw) => div.tool { (json(raw.as_bytes())) },
            }
        }
    }
}

fn media(is_image: bool, mime_type: &str, data: &str) -> Markup {
    let is_raster = is_image && RASTERS.iter().any(|raster| raster.eq_ignore_ascii_case(mime_type));
    let sound = if is_image { None } else { audio_type(mime_type) };
    let bytes = BASE64_STANDARD.decode(data).ok();
    // What is not a picture or a sound after all may still be read by a model.
    let text = bytes.as_ref().map_or(Some(data), |bytes| str::from_utf8(bytes).ok());
    let is_shown = (is_raster || sound.is_some()) && text.is_none_or(|text| text.contains('\0'));
    let size = bytes.as_ref().map_or(data.len(), Vec::len);
    html! {
        figure {
            @if !is_shown && let Some(text) = text {
                div.tool { pre.json { (Text(text)) } }
            } @else if is_raster {
                img src={ "data:" (mime_type) ";base64," (data) } alt="An image in the message";
            } @else if let Some(essence) = sound {
                audio controls src={ "data:" (essence) ";base64," (data) } {}
            }
            figcaption.soft.small {
                (Text(mime_type)) ", " (thousands(size as u64)) " bytes"
                @if !is_shown { ", not rendered" }
            }
        }
    }
}

/// The type without its parameters, if it is a sound's and has no character that could break out of a data URL.
fn audio_type(mime_type: &str) -> Option<&str> {
    let essence = mime_type.split(';').next()?;
    let subtype = essence.strip_prefix("audio/")?;
    let is_plain = subtype.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    is_plain.then_some(essence)
}

fn tool(offered: &Node<'_>) -> Markup {
    let description = offered.get_text("description");
    let shown: &[&str] = if description.is_some() { &["name", "description"] } else { &["name"] };
    html! {
        details {
            summary {
                code { (Text(&offered.get_text("name").unwrap_or_default())) }
                span.text.soft { (Text(&description.unwrap_or_default())) }
            }
            @for (name, value) in others(offered, "", shown) { p.small.soft { (name) } (json(value.raw())) }
        }
    }
}

fn elicitation(view: &ApprovalView, params: &Node<'_>, asking: Asking<'_>) -> Markup {
    let (origin, shown) = match &view.approval.class {
        Class::Url(origin) => (Some(origin), "url"),
        _ => (None, "requestedSchema"),
    };
    let rest = others(params, "", &["message", "mode", shown]);
    let answers = matches!(asking, Asking::ForReader);
    html! {
        ol.card.conversation {
            li {
                span.role { "server" }
                p.text { (Text(&params.get_text("message").unwrap_or_default())) }
            }
        }
        @if let Some(origin) = origin {
            (link(origin, &params.get_text("url").unwrap_or_default(), answers))
        } @else if let Some(schema) = params.get("requestedSchema") {
            (asked_form(schema, asking))
        }
        @if !rest.is_empty() { h2 { "Other members" } (members(&rest)) }
    }
}

fn asked_form(schema: &Node<'_>, asking: Asking<'_>) -> Markup {
    html! {
        div.card.about-form {
            @if let Ok(form) = Form::read(schema) {
                (form::captions(&form))
                @match asking {
                    Asking::ForReader => {},
                    Asking::ForAnother => {
                        p.soft.small { "The form as it was asked. Its values are the server's defaults, and no answer." }
                        fieldset disabled aria-label="The form" { (form::render(&form, None, None, &[])) }
                    },
                    Asking::Answered(reply) => (form::answered(&form, reply)),
                }
            }
            (form::whole(schema))
        }
    }
}

/// `origin` is the parsed one, in ASCII. The URL's own text is the server's, and may be made to mislead.
fn link(origin: &str, url: &str, answers: bool) -> Markup {
    let target = url::Url::parse(url).ok().filter(|url| url.origin().ascii_serialization() == origin);
    html! {
        div.card.destination {
            p.soft.small { "The link leads to" }
            p.origin { (Text(origin)) }
            p.soft.small { "As the server wrote it" }
            pre.json { (Text(url)) }
            @if answers && let Some(target) = target {
                a.button href=(target) target="_blank" rel="noopener noreferrer" { "Open it in a new tab" }
            }
        }
    }
}

/// A member's path, safe to show, and its value.
type Member<'n, 'a> = (String, &'n Node<'a>);

fn others<'n, 'a>(object: &'n Node<'a>, path: &str, shown: &[&str]) -> Vec<Member<'n, 'a>> {
    let rest = object.members().iter().filter(|(key, _)| !shown.iter().any(|name| key.is(name)));
    rest.map(|(key, value)| (format!("{path}{}", Visible::line(&key.text(), usize::MAX)), value)).collect()
}

/// Collects the members of a message, and of its blocks, that the conversation has no place for.
fn unshown<'n, 'a>(parent: &'n Node<'a>, path: &str, shown: &[&str], rest: &mut Vec<Member<'n, 'a>>) {
    rest.extend(others(parent, path, shown));
    if !shown.contains(&"content") {
        return;
    }
    let content = parent.get("content");
    for (index, block) in content.map(Node::one_or_many).into_iter().flatten().enumerate() {
        let shown: &[&str] = match block.get_text("type").as_deref() {
            Some("text") => &["type", "text"],
            Some("image" | "audio") => &["type", "mimeType", "data"],
            Some("tool_use") => &["type", "id", "name", "input"],
            Some("tool_result") => &["type", "toolUseId", "isError", "content", "structuredContent"],
            _ => continue,
        };
        unshown(block, &format!("{path}content[{index}]."), shown, rest);
    }
}

fn members(all: &[Member<'_, '_>]) -> Markup {
    html! {
        dl.card.members { @for (name, value) in all { dt { code { (name) } } dd { (json(value.raw())) } } }
    }
}
