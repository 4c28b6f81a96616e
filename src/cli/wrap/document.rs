//! JSON with comments, or TOML, changed by splicing its text, so that every byte outside an edit stays.
//!
//! Each way to add has an exact inverse, which is how `unwrap` gives back the original bytes with no record of them.

use std::ops::Range;

use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions};

use super::toml;
use crate::wire::splice::quote;

/// What hosts read: JSON, with comments and trailing commas at most.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Toml,
}

pub struct Document<'a> {
    text: &'a str,
    syntax: Syntax,
    tokens: Vec<TokenAndRange<'a>>,
    pub root: Option<Value<'a>>,
}

pub struct Edit {
    range: Range<usize>,
    text: String,
}

impl Edit {
    pub fn replace(node: &impl Ranged, text: impl Into<String>) -> Self {
        Self { range: span(node), text: text.into() }
    }

    fn insert(at: usize, text: String) -> Self {
        Self { range: at..at, text }
    }
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, syntax: Syntax) -> Result<Self, String> {
        if syntax == Syntax::Toml {
            let root = toml::parse(text).map_err(|error| format!("not valid TOML: {error}"))?;
            return Ok(Self { text, syntax, tokens: toml::tokens(text), root: Some(root) });
        }
        let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
        let parsed = jsonc_parser::parse_to_ast(text, &collect, &JSONC);
        let parsed = parsed.map_err(|error| format!("not valid JSON: {error}"))?;
        Ok(Self { text, syntax, tokens: parsed.tokens.unwrap_or_default(), root: parsed.value })
    }

    /// The text after `edits`, which do not overlap.
    pub fn edited(&self, mut edits: Vec<Edit>) -> String {
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let (mut text, mut copied) = (String::new(), 0);
        for edit in edits {
            text.extend([self.slice(copied..edit.range.start), &edit.text]);
            copied = edit.range.end;
        }
        text + self.slice(copied..self.text.len())
    }

    /// A node as it is written, escapes and all.
    pub fn source(&self, node: &impl Ranged) -> &'a str {
        self.slice(span(node))
    }

    /// A member of an object. `value` is written already.
    pub fn member(&self, key: &str, value: &str) -> String {
        match self.syntax {
            Syntax::Json => format!("{}: {value}", quote(key)),
            Syntax::Toml => format!("{} = {value}", quote(key)),
        }
    }

    /// Gives a property another name. TOML has three ways to write a key, and the new one is written like the old.
    pub fn rename(&self, property: &ObjectProp, key: &str) -> Edit {
        let is_plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let written = match self.source(&property.name).chars().next() {
            Some('\'') if is_plain => format!("'{key}'"),
            Some(first) if is_plain && first != '"' => key.to_owned(),
            _ => quote(key),
        };
        Edit::replace(&property.name, written)
    }

    /// Puts `members` first in an array or an object.
    pub fn prepend(&self, container: &Value, members: &[String]) -> Edit {
        if self.is_in_lines(container) {
            let lines = members.iter().flat_map(|member| [self.newline(), member]);
            return Edit::insert(self.line_end(container.start()), lines.collect());
        }
        let members = members.join(", ");
        match members_of(container).first() {
            Some(first) => Edit::insert(first.start, format!("{members},{}", self.lead(first.start))),
            None => Edit::insert(container.start() + 1, members),
        }
    }

    /// Adds an array or an object to `parent`, after `sibling`. It gets a space inside its brackets, which one that
    /// was empty before [`Self::prepend`] never has: see [`Self::was_added`].
    pub fn add(
        &self,
        parent: &Value,
        sibling: &ObjectProp,
        key: &str,
        [open, close]: [char; 2],
        members: &[String],
    ) -> Edit {
        let value = format!("{open} {} {close}", members.join(", "));
        let member = match self.syntax {
            Syntax::Json => self.member(key, &value),
            Syntax::Toml => format!("{key} = {value}"),
        };
        if self.is_in_lines(parent) {
            // The sibling's indent, and the dotted keys that lead to it.
            let before = self.slice(self.line_break_before(sibling.start())..sibling.start());
            let before = before.trim_start_matches(['\r', '\n', '\u{feff}']);
            return Edit::insert(self.line_end(sibling.end()), format!("{}{before}{member}", self.newline()));
        }
        Edit::insert(sibling.end(), format!(",{}{member}", self.lead(sibling.start())))
    }

    /// Whether a container that is about to be emptied came from [`Self::add`].
    pub fn was_added(&self, container: &Value) -> bool {
        self.source(container).get(1..3) == Some(" \"")
    }

    /// Takes members out of an array or an object, by their places, with their commas.
    pub fn remove(&self, container: &Value, goes: impl Fn(usize) -> bool) -> Vec<Edit> {
        let members = members_of(container);
        if self.is_in_lines(container) {
            let going = members.iter().enumerate().filter(|(place, _)| goes(*place));
            return going
                .map(|(_, member)| self.cut(self.line_break_before(member.start)..member.end))
                .collect();
        }
        let (Some(first), Some(last)) = (members.first(), members.last()) else { return Vec::new() };
        let Some((_, kept)) = members.iter().enumerate().find(|(place, _)| !goes(*place)) else {
            let rest = self.tokens_in(last.end..container.end());
            let comma = rest.iter().find(|token| token.token == Token::Comma);
            return vec![self.cut(first.start..comma.map_or(last.end, |comma| comma.range.end))];
        };
        let later = (1..).zip(members.iter().zip(members.iter().skip(1)));
        let later = later.filter(|(place, (_, member))| member.start > kept.start && goes(*place));
        std::iter::once(first.start..kept.start)
            .chain(later.map(|(_, (before, member))| before.end..member.end))
            .map(|range| self.cut(range))
            .collect()
    }

    /// Deletes all of `range` but its comments, which someone wrote there since.
    fn cut(&self, range: Range<usize>) -> Edit {
        let comments = self.tokens_in(range.clone()).iter().filter_map(|token| match token.token {
            Token::CommentLine(_) => Some(format!(" {}{}", self.source(&token.range), self.newline())),
            Token::CommentBlock(_) => Some(format!(" {}", self.source(&token.range))),
            _ => None,
        });
        Edit { text: comments.collect(), range }
    }

    /// What sets the member at `start` apart from the one before: a line break and its indent, or a space.
    fn lead(&self, start: usize) -> String {
        match self.slice(0..start).rsplit_once('\n') {
            Some((_, indent)) if indent.trim().is_empty() => format!("{}{indent}", self.newline()),
            _ => " ".to_owned(),
        }
    }

    /// Whether it is a TOML table with a line for each member, and so with no commas.
    fn is_in_lines(&self, container: &Value) -> bool {
        container.as_object().is_some() && !self.source(container).starts_with('{')
    }

    /// Where the line before that of `at` ends.
    fn line_break_before(&self, at: usize) -> usize {
        let before = self.slice(0..at).rsplit_once('\n').map_or("", |(before, _)| before);
        before.strip_suffix('\r').unwrap_or(before).len()
    }

    fn line_end(&self, at: usize) -> usize {
        let rest = self.slice(at..self.text.len());
        at + rest.find(['\r', '\n']).unwrap_or(rest.len())
    }

    fn newline(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }

    fn tokens_in(&self, range: Range<usize>) -> &[TokenAndRange<'a>] {
        let place = |at| self.tokens.partition_point(|token| token.range.start < at);
        self.tokens.get(place(range.start)..place(range.end)).unwrap_or_default()
    }

    fn slice(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

fn members_of(container: &Value) -> Vec<Range<usize>> {
    match container {
        Value::Array(array) => array.elements.iter().map(span).collect(),
        _ => properties(container).iter().map(span).collect(),
    }
}

/// An object's properties. Any other value has none.
pub fn properties<'a>(value: &'a Value<'a>) -> &'a [ObjectProp<'a>] {
    value.as_object().map_or(&[], |object| &object.properties)
}

/// Of two properties with one name, hosts read the last.
pub fn property<'a>(value: &'a Value<'a>, key: &str) -> Option<&'a ObjectProp<'a>> {
    properties(value).iter().rfind(|property| property.name.as_str() == key)
}

pub fn string<'a>(value: &'a Value<'a>) -> Option<&'a str> {
    value.as_string_lit().map(|literal| &*literal.value)
}
