//! Reads TOML into the tree that JSON is read into, so that one wrapper serves both.
//!
//! A table that is not inline has no brackets around its members. It reaches to its last member from its header or,
//! if dotted keys make it, from its name.

use jsonc_parser::ast::{
    Array, BooleanLit, NullKeyword, Object, ObjectProp, ObjectPropName, StringLit, Value,
};
use jsonc_parser::common::{Range, Ranged};
use jsonc_parser::tokens::{Token, TokenAndRange};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

/// An error has the line and the cause. The line's own text is left out, since it may hold a secret.
pub fn parse(text: &str) -> Result<Value<'_>, String> {
    let root = DeTable::parse(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("{} on line {}", error.message(), before.matches('\n').count() + 1)
    })?;
    Ok(table(place(&root), root.into_inner()))
}

/// The commas and the comments, which are all the tokens that an edit looks at.
pub fn tokens(text: &str) -> Vec<TokenAndRange<'_>> {
    let lexed = toml_parser::Source::new(text).lex().filter_map(|lexed| {
        let token = match lexed.kind() {
            TokenKind::Comma => Token::Comma,
            TokenKind::Comment => Token::CommentLine(""),
            _ => return None,
        };
        Some(TokenAndRange { range: Range::new(lexed.span().start(), lexed.span().end()), token })
    });
    lexed.collect()
}

fn value(spanned: Spanned<DeValue<'_>>) -> Value<'_> {
    let range = place(&spanned);
    match spanned.into_inner() {
        DeValue::String(value) => Value::StringLit(StringLit { range, value }),
        DeValue::Boolean(value) => Value::BooleanLit(BooleanLit { range, value }),
        DeValue::Array(items) => {
            Value::Array(Array { range, elements: items.into_iter().map(value).collect() })
        }
        DeValue::Table(members) => table(range, members),
        // Nothing reads these, and an edit needs only their place.
        DeValue::Integer(_) | DeValue::Float(_) | DeValue::Datetime(_) => {
            Value::NullKeyword(NullKeyword { range })
        }
    }
}

fn table(range: Range, members: DeTable<'_>) -> Value<'_> {
    let mut properties = Vec::new();
    for (key, member) in members {
        let name = StringLit { range: place(&key), value: key.into_inner() };
        properties.push(ObjectProp { name: ObjectPropName::String(name), value: value(member) });
    }
    properties.sort_by_key(Ranged::start);
    let end = range.end.max(properties.last().map_or(0, Ranged::end));
    Value::Object(Object { range: Range::new(range.start, end), properties })
}

fn place<T>(spanned: &Spanned<T>) -> Range {
    Range::new(spanned.span().start, spanned.span().end)
}
