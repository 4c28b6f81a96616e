//! Editing what is under review, either its words or all of its JSON, in the inbox and at the terminal alike. Of a tool
//! call, both ways show and change only the `arguments`. An editor's text is `spelled` so that nothing in it is lost.

mod arguments;
mod spelled;

use std::fmt::Write;

use bytes::Bytes;

pub use self::spelled::Spelled;
use super::ApprovalView;
use crate::config::Phase;
use crate::text::{Visible, is_hidden};
use crate::wire::{Kind, Node, indented, splice};

/// One string that a person would read as prose.
pub struct Passage<'a> {
    /// It is safe to show.
    pub label: String,
    pub text: Spelled,
    raw: &'a [u8],
}

impl<'a> Passage<'a> {
    fn of(label: &str, string: Option<&Node<'a>>) -> Option<Self> {
        let raw = string?.raw();
        Some(Self { text: Spelled::of_json(raw)?, label: Visible::line(label, 300).to_string(), raw })
    }
}

/// The words of what is under review. A form's answer has none, since it has only fields.
pub fn passages(view: &ApprovalView) -> Vec<Passage<'_>> {
    let Ok(content) = Node::parse(reviewed(view)) else { return Vec::new() };
    let mut found = Vec::new();
    match (view.approval.kind, view.approval.phase) {
        (Kind::Tool, _) => {
            let strings = arguments::strings(&content).into_iter();
            found.extend(strings.filter_map(|(path, string)| Passage::of(&path, Some(string))));
        }
        (Kind::Sampling, _) => {
            found.extend(Passage::of("system", content.get("systemPrompt")));
            for message in content.get("messages").unwrap_or(&content).one_or_many() {
                collect(&message.get_text("role").unwrap_or_default(), message, &mut found);
            }
        }
        (Kind::Elicitation, Phase::Request) => found.extend(Passage::of("server", content.get("message"))),
        (Kind::Elicitation, Phase::Response) => {}
    }
    found
}

fn collect<'a>(label: &str, parent: &Node<'a>, found: &mut Vec<Passage<'a>>) {
    for block in parent.get("content").map(Node::one_or_many).unwrap_or_default() {
        found.extend(Passage::of(label, block.get("text")));
        collect("tool result", block, found);
    }
}

/// The content with what was `typed` for each of its [`passages`], or `None` if that changes nothing.
pub fn with_words(view: &ApprovalView, typed: &[&str]) -> Result<Option<Bytes>, String> {
    let passages = passages(view);
    if passages.len() != typed.len() {
        return Err("its passages are not those of this approval".to_owned());
    }
    let changed = passages.iter().zip(typed).filter(|(passage, typed)| !passage.text.is_untouched(typed));
    let mut edits: Vec<_> =
        changed.map(|(passage, typed)| (passage.raw, passage.text.to_json(typed))).collect();
    if edits.is_empty() {
        return Ok(None);
    }
    // Splicing goes by the order in the JSON, where the system prompt may come last.
    edits.sort_by_key(|(raw, _)| raw.as_ptr());
    Ok(Some(splice::replace(reviewed(view), edits)))
}

/// The JSON to edit.
pub fn json(view: &ApprovalView) -> String {
    let content = reviewed(view);
    for_editor(if view.approval.kind == Kind::Tool { arguments::of(content) } else { content })
}

/// The content with what was `typed` in place of its [`json`], or `None` if that changes nothing.
pub fn with_json(view: &ApprovalView, typed: &str) -> Result<Option<Bytes>, String> {
    // It is parsed by serde_json first, whose error gives the line and the column.
    serde_json::from_str::<serde::de::IgnoredAny>(typed).map_err(|why| format!("it is not JSON: {why}"))?;
    let edited = Node::parse(typed.as_bytes()).map_err(|why| why.to_string())?;
    if view.approval.kind == Kind::Tool {
        return arguments::replace(reviewed(view), &edited, &without_spaces(edited.raw()));
    }
    if edited.digest() == view.approval.digest {
        return Ok(None);
    }
    Ok(Some(without_spaces(edited.raw())))
}

/// Indented JSON for an editor, which can mark nothing. So its hidden characters are written as escapes.
pub fn for_editor(json: &[u8]) -> String {
    let json = indented(json);
    let mut out = String::new();
    for (at, c) in json.char_indices() {
        if is_hidden(&json, at, c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(out, "\\u{unit:04x}");
            }
        } else {
            out.push(c);
        }
    }
    out
}

fn reviewed(view: &ApprovalView) -> &[u8] {
    let content = if view.approval.phase == Phase::Request { &view.request } else { &view.response };
    content.as_deref().unwrap_or_default()
}

/// Takes the editor's indentation out again, so that it is not counted as tokens.
fn without_spaces(json: &[u8]) -> Bytes {
    let mut kept = Vec::with_capacity(json.len());
    let mut in_string = false;
    let mut is_escaped = false;
    for &byte in json {
        if byte == b'"' && !is_escaped {
            in_string = !in_string;
        }
        is_escaped = byte == b'\\' && !is_escaped;
        if in_string || !byte.is_ascii_whitespace() {
            kept.push(byte);
        }
    }
    kept.into()
}
