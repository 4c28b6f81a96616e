//! Filters, run over every decoded string that a model or a server would read.

mod detect;

use std::collections::BTreeSet;
use std::ops::Range;

use bytes::Bytes;

use self::detect::find_builtin;
use super::Findings;
use crate::config::{Builtin, Filter, FilterAction, Phase, Policy};
use crate::id::Digest;
use crate::wire::{Node, Reason, Refusal, splice};

/// What the built-in filter does with the credentials that it finds.
#[derive(Clone, Copy)]
pub enum Credentials<'a> {
    /// Warn of them.
    Note,
    /// Redact all but those with these digests, which are sorted.
    RedactExcept(&'a [Digest]),
}

pub struct Filtered {
    /// The JSON with its redactions, if there are any.
    pub redacted: Option<Bytes>,
    /// The sorted digests of the credentials that were noted.
    pub credentials: Vec<Digest>,
}

pub fn apply(
    root: &Node<'_>,
    policy: &Policy,
    phase: Phase,
    credentials: Credentials<'_>,
    findings: &mut Findings,
) -> Result<Filtered, Refusal> {
    let filters: Vec<_> = policy.filters.iter().filter(|filter| filter.phases.contains(&phase)).collect();
    let mut pass = Pass {
        filters: &filters,
        credentials: policy.credential_filter.then_some(credentials),
        matched: Vec::new(),
        noted: BTreeSet::new(),
        edits: Vec::new(),
        hidden_text: false,
    };
    pass.walk(root, Zone::Protocol);

    let subject = if phase == Phase::Request { "ask" } else { "answer" };
    for (name, action) in pass.matched {
        let matches = format!("the {subject} matches the filter `{name}`");
        match action {
            FilterAction::Refuse => return Err(Reason::Filtered.because(matches).key("policy.filters")),
            FilterAction::Redact => findings.changes.push(format!("`{name}` redacted in the {subject}")),
            FilterAction::Warn | FilterAction::Review => findings.warn(matches),
        }
        findings.needs_review |= action == FilterAction::Review;
    }
    if !pass.noted.is_empty() {
        findings.warn(format!("the {subject} contains a credential"));
    }
    if pass.hidden_text {
        findings.warn(format!("the {subject} contains hidden or direction-changing characters"));
    }
    let redacted = if pass.edits.is_empty() { None } else { Some(splice::replace(root.raw(), pass.edits)) };
    Ok(Filtered { redacted, credentials: pass.noted.into_iter().collect() })
}

/// Who chose the keys in a part of the JSON.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Zone {
    /// MCP did. Its labels and ids are not content, and redacting them would break the message.
    Protocol,
    /// A server, model or user did, so keys and numbers are content too.
    Data,
    /// The same, in a JSON Schema. Its numbers are bounds, which must stay numbers.
    Schema,
}

const LABELS: [&str; 11] = [
    "type",
    "role",
    "id",
    "toolUseId",
    "name",
    "mimeType",
    "mode",
    "action",
    "stopReason",
    "model",
    "includeContext",
];
const DATA: [&str; 4] = ["input", "structuredContent", "metadata", "_meta"];
const SCHEMAS: [&str; 3] = ["inputSchema", "outputSchema", "requestedSchema"];

struct Pass<'p, 'a> {
    filters: &'p [&'p Filter],
    credentials: Option<Credentials<'p>>,
    matched: Vec<(&'p str, FilterAction)>,
    noted: BTreeSet<Digest>,
    edits: Vec<(&'a [u8], String)>,
    hidden_text: bool,
}

impl<'p, 'a> Pass<'p, 'a> {
    fn walk(&mut self, node: &Node<'a>, zone: Zone) {
        if let Some(items) = node.array() {
            for item in items {
                self.walk(item, zone);
            }
        } else if let Some(text) = node.as_str() {
            self.scan(node.raw(), text, true);
        } else if node.is_object() {
            self.walk_members(node, zone);
        } else if zone == Zone::Data && node.number().is_some() {
            self.scan(node.raw(), &String::from_utf8_lossy(node.raw()), true);
        }
    }

    fn walk_members(&mut self, node: &Node<'a>, zone: Zone) {
        let is_media = matches!(node.get_text("type").as_deref(), Some("image" | "audio"));
        let is_resource = node.get("uri").is_some();
        let is_form_answer = node.get("action").is_some();
        for (key, value) in node.members() {
            let is_string = value.raw().starts_with(b"\"");
            let is_any = |names: &[&str]| names.iter().any(|name| key.is(name));
            if zone != Zone::Protocol {
                self.scan(key.raw, &key.text(), true);
                self.walk(value, zone);
            } else if is_any(&SCHEMAS) {
                self.walk(value, Zone::Schema);
            } else if is_any(&DATA) || (is_form_answer && key.is("content")) {
                self.walk(value, Zone::Data);
            } else if is_string && is_any(&LABELS) {
                self.scan(value.raw(), value.as_str().unwrap_or_default(), false);
            } else if !(is_string && ((is_resource && key.is("blob")) || (is_media && key.is("data")))) {
                self.walk(value, zone);
            }
        }
    }

    /// Looks at one string. In a label, only the built-in filter looks.
    fn scan(&mut self, raw: &'a [u8], text: &str, is_content: bool) {
        self.hidden_text |= has_hidden_text(text);
        let mut redactions: Vec<(Range<usize>, &str)> = Vec::new();
        for range in self.credentials.map(|_| find_builtin(Builtin::Credentials, text)).unwrap_or_default() {
            let digest = Digest::of(text.get(range.clone()).unwrap_or_default());
            match self.credentials {
                Some(Credentials::RedactExcept(known)) if known.binary_search(&digest).is_ok() => {}
                Some(Credentials::RedactExcept(_)) => {
                    self.note(Builtin::Credentials.name(), FilterAction::Redact);
                    redactions.push((range, Builtin::Credentials.name()));
                }
                _ => drop(self.noted.insert(digest)),
            }
        }
        for &filter in if is_content { self.filters } else { &[] } {
            let ranges = find(filter, text);
            if !ranges.is_empty() {
                self.note(filter.name(), filter.then);
            }
            if filter.then == FilterAction::Redact {
                redactions.extend(ranges.into_iter().map(|range| (range, filter.name())));
            }
        }
        if !redactions.is_empty() {
            self.edits.push((raw, splice::quote(&redact(text, redactions))));
        }
    }

    fn note(&mut self, name: &'p str, action: FilterAction) {
        if !self.matched.contains(&(name, action)) {
            self.matched.push((name, action));
        }
    }
}

fn find(filter: &Filter, text: &str) -> Vec<Range<usize>> {
    match (&filter.pattern, filter.builtin) {
        (Some(pattern), _) => {
            pattern.0.find_iter(text).map(|found| found.range()).filter(|r| !r.is_empty()).collect()
        }
        (None, builtin) => builtin.map(|builtin| find_builtin(builtin, text)).unwrap_or_default(),
    }
}

fn redact(text: &str, mut redactions: Vec<(Range<usize>, &str)>) -> String {
    redactions.sort_by_key(|(range, _)| range.start);
    let (mut out, mut done) = (String::new(), 0);
    for (range, name) in redactions {
        // A match that overlaps the one before it only lengthens that one.
        if let Some(kept) = text.get(done..range.start) {
            out.extend([kept, "[redacted:", name, "]"]);
        }
        done = done.max(range.end);
    }
    out + text.get(done..).unwrap_or_default()
}

/// The invisible characters that ordinary writing has no use for: direction overrides and tag characters.
fn has_hidden_text(text: &str) -> bool {
    // In UTF-8, they all start with one of two bytes.
    memchr::memchr2_iter(0xe2, 0xf3, text.as_bytes())
        .filter_map(|at| text.get(at..)?.chars().next())
        .any(|c| matches!(c, '\u{202d}' | '\u{202e}' | '\u{e0000}'..='\u{e007f}'))
}

#[cfg(test)]
mod tests;
