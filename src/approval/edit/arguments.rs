//! The part of a tool call that can be edited.

use bytes::Bytes;

use crate::text::identifier;
use crate::wire::{Node, splice};

/// The most texts that get a field of their own. Any other can be changed in the JSON.
const MOST_TEXTS: usize = 100;

/// A call with no arguments is edited as if it had an empty object of them.
pub fn of(call: &[u8]) -> &[u8] {
    splice::get(call, &["arguments"]).unwrap_or(b"{}")
}

/// The call with `compact`, which is `edited` without white space, as its arguments. `None` if that is no change.
pub fn replace(call: &[u8], edited: &Node<'_>, compact: &[u8]) -> Result<Option<Bytes>, String> {
    if !edited.is_object() {
        return Err("the arguments must be a JSON object".to_owned());
    }
    if Node::parse(of(call)).is_ok_and(|before| before.digest() == edited.digest()) {
        return Ok(None);
    }
    Ok(Some(splice::set(call, &["arguments"], compact)))
}

/// The strings among the arguments, at any depth, each with its path.
pub fn strings<'n, 'a>(call: &'n Node<'a>) -> Vec<(String, &'n Node<'a>)> {
    let mut found = Vec::new();
    if let Some(arguments) = call.get("arguments") {
        collect("", arguments, &mut found);
    }
    found
}

fn collect<'n, 'a>(path: &str, value: &'n Node<'a>, found: &mut Vec<(String, &'n Node<'a>)>) {
    if value.raw().starts_with(b"\"") {
        found.push((path.to_owned(), value));
    }
    for (index, (key, child)) in value.children().enumerate() {
        if found.len() == MOST_TEXTS {
            return;
        }
        let path = match key {
            Some(key) if path.is_empty() => identifier(&key.text(), 80),
            Some(key) => format!("{path}.{}", identifier(&key.text(), 80)),
            None => format!("{path}[{index}]"),
        };
        collect(&path, child, found);
    }
}
