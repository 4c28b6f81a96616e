//! What can still be learned from a message that is too long or too broken to read: who is waiting for it.

use super::scan::Scanner;
use super::{Id, Kind, key};

/// A longer line is not copied to find out whether it is a log.
const LONGEST_LOG: usize = 1 << 20;

/// A guess, good enough to address an error. Nothing is forwarded on the strength of it.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is seen by itself, in text that follows no rule")]
pub struct Salvaged {
    pub id: Option<Id>,
    /// Whether it reads as a request or a notification, even if the method itself is out of sight.
    pub has_method: bool,
    /// Whether its params have `inputResponses`.
    pub has_answers: bool,
    /// The kind of ask that one of its methods names.
    pub ask: Option<Kind>,
    /// Whether it began like a message, and not like a line of logging.
    pub is_message: bool,
    /// Whether it has no member `jsonrpc`, as far as can be seen.
    pub lacks_jsonrpc: bool,
}

impl Salvaged {
    /// Looks at the start and the end, which are the two places where SDKs write the id.
    fn from_ends(head: &[u8], tail: &[u8]) -> Self {
        let mut found = Self::default();
        let mut has_outcome = false;
        let mut has_jsonrpc = false;
        // A batch is known by its first message.
        let head = head.trim_ascii_start().strip_prefix(b"[").unwrap_or(head);
        // The scan is expected to stop at the fault; what it saw before that stands.
        let scanned = Scanner::new(head).object(|scanner, key| {
            has_jsonrpc |= key.is("jsonrpc");
            let is_method = key::resembles(&key.bytes, "method");
            found.has_method |= is_method || key.is("params");
            has_outcome |= (key.is("result") || key.is("error")) && scanner.peek() != Some(b'n');
            found.is_message |=
                ["jsonrpc", "method", "params", "result", "error", "id"].iter().any(|name| key.is(name));
            if key.is("params") {
                let params = scanner.object(|scanner, key| {
                    found.has_answers |= key.is("inputResponses");
                    scanner.value().map(drop)
                });
                return params.map(drop);
            }
            let span = scanner.value()?;
            if is_method {
                found.ask = found.ask.or_else(|| Kind::resembling(&key::text(scanner.slice(span))?));
            } else if key.is("id") && scanner.peek().is_some() {
                found.id = found.id.take().or_else(|| id(scanner.slice(span)));
            }
            Ok(())
        });
        let may_come_later = scanned.is_err() && may_have_jsonrpc_later(head, tail);
        found.lacks_jsonrpc = !has_jsonrpc && !may_come_later;
        // Some responses echo the method of their request.
        found.has_method &= !has_outcome;
        if found.is_message && found.id.is_none() {
            found.id = last_id(tail);
        }
        found
    }

    /// Whether, coming from a server, it ends a call. An ask never does, whatever else it has.
    pub fn settles_call(&self) -> bool {
        !self.has_method && self.ask.is_none()
    }

    pub fn from_start(bytes: &[u8]) -> Self {
        Self::from_ends(bytes, &[])
    }

    pub fn from_whole(bytes: &[u8]) -> Self {
        let mut found = Self::from_ends(bytes, bytes);
        // The scan stops at a number that JSON lacks, and the rest is then a guess. Without those, it sees every key.
        if let Some(finite) = with_finite_numbers(bytes) {
            found.lacks_jsonrpc = Self::from_ends(&finite, &finite).lacks_jsonrpc;
        }
        found
    }
}

/// The TypeScript SDK writes `jsonrpc` after a message's content. So where the end is missing, its way of
/// beginning has to do.
fn may_have_jsonrpc_later(head: &[u8], tail: &[u8]) -> bool {
    head.starts_with(br#"{"result":"#)
        || head.starts_with(br#"{"method":"#)
        || memchr::memmem::rfind(tail, br#""jsonrpc""#).is_some()
}

/// The text with `0` for each `NaN` and `Infinity`, which Python writes into JSON, if it has any and may be a log.
fn with_finite_numbers(bytes: &[u8]) -> Option<Vec<u8>> {
    if bytes.len() > LONGEST_LOG {
        return None;
    }
    let text = String::from_utf8_lossy(bytes);
    let finite = text.replace("NaN", "0").replace("Infinity", "0");
    if finite.len() < text.len() { Some(finite.into_bytes()) } else { None }
}

/// The last `"id"`, if the object that it stands in is the one that ends the text.
fn last_id(tail: &[u8]) -> Option<Id> {
    let rest = [b"{", tail.get(memchr::memmem::rfind(tail, br#""id""#)?..)?].concat();
    let mut scanner = Scanner::new(&rest);
    scanner.value().and_then(|_| scanner.finish()).ok()?;
    id(super::splice::get(&rest, &["id"])?)
}

fn id(raw: &[u8]) -> Option<Id> {
    // Only a scalar is parsed: the tree of a long array would take many times its size.
    let is_scalar = matches!(raw.first(), Some(b'"' | b'-' | b'0'..=b'9'));
    if !is_scalar || serde_json::from_slice::<serde_json::Value>(raw).is_err() {
        return None;
    }
    Some(Id::from_json(raw))
}

/// The two ends of a message that is being dropped as it is read.
#[derive(Debug, Default)]
pub struct Ends {
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Ends {
    const KEPT: usize = 1024;

    pub fn push(&mut self, piece: &[u8]) {
        self.head.extend(piece.iter().take(Self::KEPT - self.head.len()));
        self.tail.extend(piece.iter().skip(piece.len().saturating_sub(Self::KEPT)));
        self.tail.drain(..self.tail.len().saturating_sub(Self::KEPT));
    }

    pub fn salvage(&self) -> Salvaged {
        Salvaged::from_ends(&self.head, &self.tail)
    }
}

#[cfg(test)]
mod tests;
