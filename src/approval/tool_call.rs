//! A tool call and its tool's definition, laid out for a reviewer. The model wrote the one, and the server the other.
//!
//! No argument may hide another. So short ones come before long ones, and where there is no room for everything, each
//! argument is cut by itself.

use std::borrow::Cow;
use std::fmt::Write;

use super::quoting::{abridge, quote};
use crate::text::{Visible, count, identifier};
use crate::wire::{Node, indented, splice};

/// Arguments of no more bytes than this keep the order that the model gave them.
const SHORT: usize = 200;
/// Below this depth, a value is shown as JSON whatever it holds.
const MAX_DEPTH: usize = 6;
/// The most arguments that an abridged view shows. It names the others.
const MOST_ABRIDGED: usize = 12;
/// With fewer characters than this, an argument on one line would say next to nothing.
const LEAST_ROOM: usize = 24;

/// An argument, or a part of one.
pub struct Argument<'a> {
    /// It is safe to show.
    pub label: String,
    pub value: Layout<'a>,
}

pub enum Layout<'a> {
    Text(Cow<'a, str>),
    Json(&'a [u8]),
    /// An object or a list that holds text of several lines, which JSON would run into one.
    Parts(Vec<Argument<'a>>),
}

impl<'a> Layout<'a> {
    fn of(value: &Node<'a>, depth: usize) -> Self {
        if let Some(text) = value.text() {
            return Self::Text(text);
        }
        let has_lines = memchr::memmem::find(value.raw(), br"\n").is_some();
        if !has_lines || depth >= MAX_DEPTH {
            return Self::Json(value.raw());
        }
        let parts = value.children().enumerate().map(|(index, (key, part))| Argument {
            label: match key {
                Some(key) => format!(".{}", identifier(&key.text(), usize::MAX)),
                None => format!("[{index}]"),
            },
            value: Self::of(part, depth + 1),
        });
        Self::Parts(parts.collect())
    }

    /// What a reader could not tell from the value as it is shown, such as whether `true` is text.
    pub fn note(&self) -> Option<String> {
        match self {
            Self::Text(text) if text.is_empty() => Some("empty text".to_owned()),
            Self::Text(text) if text.contains('\n') => Some(count(text.lines().count(), "line")),
            Self::Text(text) if text.trim().len() < text.len() => {
                Some("starts or ends with white space".to_owned())
            }
            Self::Json(_) => Some("JSON".to_owned()),
            Self::Text(_) | Self::Parts(_) => None,
        }
    }
}

impl Argument<'_> {
    fn write(&self, out: &mut String, depth: usize) {
        let indent = "  ".repeat(depth);
        let what = if depth == 0 { "argument " } else { "" };
        let note = self.value.note().map(|note| format!(" ({note})")).unwrap_or_default();
        let heading = format!("{what}{}{note}", self.label);
        match &self.value {
            Layout::Text(text) => quote(out, &indent, &heading, text),
            Layout::Json(json) => quote(out, &indent, &heading, &indented(json)),
            Layout::Parts(parts) => {
                let _ = writeln!(out, "{indent}{heading}:");
                for part in parts {
                    part.write(out, depth + 1);
                }
            }
        }
    }

    fn transcript(&self) -> String {
        let mut out = String::new();
        self.write(&mut out, 0);
        out
    }
}

/// The arguments of a `{"name": …, "arguments": …}`.
pub fn arguments<'a>(call: &Node<'a>) -> Vec<Argument<'a>> {
    let mut members: Vec<_> = call.get("arguments").map(Node::members).into_iter().flatten().collect();
    members.sort_by_key(|(_, value)| value.raw().len().max(SHORT));
    let laid_out = members.into_iter().map(|(key, value)| Argument {
        label: identifier(&key.text(), usize::MAX),
        value: Layout::of(value, 0),
    });
    laid_out.collect()
}

/// What a definition says of its tool in words, as labels and untrusted text.
pub fn self_description(definition: &[u8]) -> Vec<(&'static str, String)> {
    let Ok(tool) = Node::parse(definition) else {
        // Parsers would disagree on what it says, so no one reading of it is shown.
        return vec![("definition", String::from_utf8_lossy(definition).into_owned())];
    };
    let member = |name| {
        let value = tool.get(name)?;
        Some((name, value.text().map_or_else(|| indented(value.raw()), Cow::into_owned)))
    };
    ["title", "description", "annotations"].into_iter().filter_map(member).collect()
}

/// All of the call, and what its server says of the tool.
pub(super) fn transcript(call: &Node<'_>, definition: Option<&[u8]>) -> String {
    let arguments = arguments(call);
    let mut out = definition_parts(definition).concat();
    if arguments.is_empty() {
        out.push_str(NO_ARGUMENTS);
    }
    out.extend(arguments.iter().map(Argument::transcript));
    out
}

const NO_ARGUMENTS: &str = "The call has no arguments.\n";

/// The same in parts, of about `most` characters in all.
pub(super) fn abridged(call: &Node<'_>, definition: Option<&[u8]>, most: usize) -> Vec<String> {
    let arguments = arguments(call);
    let (shown, left_out) = arguments.split_at(arguments.len().min(MOST_ABRIDGED));
    let share = most / (shown.len() + 1);
    let mut parts: Vec<_> = shown.iter().map(|argument| abridge(argument.transcript(), share)).collect();
    if arguments.is_empty() {
        parts.push(NO_ARGUMENTS.to_owned());
    }
    if !left_out.is_empty() {
        parts.push(format!("There is no room here for {}\n", names(left_out)));
    }
    // The arguments come first here, since a host may show only the top of a dialog.
    parts.extend(definition_parts(definition).into_iter().map(|part| abridge(part, most / 8)));
    parts
}

fn definition_parts(definition: Option<&[u8]>) -> Vec<String> {
    let part = |(label, text): (&str, String)| {
        let mut out = String::new();
        quote(&mut out, "", &format!("the tool's {label}, by its server"), &text);
        out
    };
    definition.map(self_description).into_iter().flatten().map(part).collect()
}

/// `2 arguments: path, content`
pub(super) fn names(arguments: &[Argument<'_>]) -> String {
    if arguments.is_empty() {
        return "no arguments".to_owned();
    }
    let labels: Vec<_> = arguments.iter().map(|argument| argument.label.as_str()).collect();
    format!("{}: {}", count(arguments.len(), "argument"), Visible::line(&labels.join(", "), 300))
}

/// The arguments on one line. Their number leads, since a host may cut the line anywhere.
pub(super) fn one_line(call: &Node<'_>, most: usize) -> String {
    match call.get("arguments").map_or(0, |arguments| arguments.members().len()) {
        0 => "no arguments".to_owned(),
        number => format!("{} │ {}", count(number, "argument"), shortest_first(call, most)),
    }
}

/// `path="notes.txt" content="…"`, in about `most` characters that are safe to show.
pub(super) fn shortest_first(call: &Node<'_>, most: usize) -> String {
    let mut members: Vec<_> = call.get("arguments").map(Node::members).into_iter().flatten().collect();
    members.sort_by_key(|(key, value)| key.raw.len() + value.raw().len());
    let mut parts = Vec::new();
    let mut room = most;
    for (index, (key, value)) in members.iter().enumerate() {
        let remaining = members.len() - index;
        if room < LEAST_ROOM {
            parts.push(format!("… and {remaining} more"));
            break;
        }
        let json = match value.text() {
            Some(text) => splice::quote(&text),
            None => indented(value.raw()).lines().map(str::trim_start).collect::<Vec<_>>().join(" "),
        };
        let whole = format!("{}={json}", identifier(&key.text(), usize::MAX));
        let shown = Visible::line(&whole, (room / remaining).max(LEAST_ROOM)).to_string();
        room = room.saturating_sub(shown.chars().count() + 1);
        parts.push(shown);
    }
    parts.join(" ")
}

#[cfg(test)]
mod tests;
