//! JSON with comments, changed by splicing its text, so that every byte outside an edit stays.
//!
//! Each way to add has an exact inverse, which is how `unwrap` gives back the original bytes with no record of them.

use std::ops::Range;

use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseError;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions};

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

pub struct Document<'a> {
    text: &'a str,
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
    pub fn parse(text: &'a str) -> Result<Self, ParseError> {
        let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
        let parsed = jsonc_parser::parse_to_ast(text, &collect, &JSONC)?;
        Ok(Self { text, tokens: parsed.tokens.unwrap_or_default(), root: parsed.value })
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

    /// Puts `members` first in an array or an object.
    pub fn prepend(&self, container: &Value, members: &[String]) -> Edit {
        let members = members.join(", ");
        match members_of(container).first() {
            Some(first) => Edit::insert(first.start, format!("{members},{}", self.lead(first.start))),
            None => Edit::insert(container.start() + 1, members),
        }
    }

    /// Adds an array or an object after `sibling`. It gets a space inside its brackets, which one that was
    /// empty before [`Self::prepend`] never has: see [`Self::was_added`].
    pub fn add(&self, sibling: &ObjectProp, key: &str, [open, close]: [char; 2], members: &[String]) -> Edit {
        let (lead, members) = (self.lead(sibling.start()), members.join(", "));
        Edit::insert(sibling.end(), format!(",{lead}{}: {open} {members} {close}", quote(key)))
    }

    /// Whether a container that is about to be emptied came from [`Self::add`].
    pub fn was_added(&self, container: &Value) -> bool {
        self.source(container).get(1..3) == Some(" \"")
    }

    /// Takes members out of an array or an object, by their places, with their commas.
    pub fn remove(&self, container: &Value, goes: impl Fn(usize) -> bool) -> Vec<Edit> {
        let members = members_of(container);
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
