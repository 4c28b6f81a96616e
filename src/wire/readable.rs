//! The text in an ask, an answer or a tool call that a person would read, as opposed to its JSON.

use super::scan::Scanner;
use super::tree::MAX_DEPTH;
use super::{Unreadable, key};

/// The keys whose values are the protocol's own words, ids, or media in base64.
const PLUMBING: [&str; 11] = [
    "role",
    "type",
    "mimeType",
    "data",
    "id",
    "toolUseId",
    "elicitationId",
    "mode",
    "includeContext",
    "stopReason",
    "maxTokens",
];
/// Under these keys a peer chooses the keys itself, so every value counts.
const FREE_FORM: [&str; 4] = ["arguments", "input", "structuredContent", "metadata"];

/// Whether `is_wanted` holds for any string or number in `json`. It is given no key, and no escape.
pub fn any(json: &[u8], is_wanted: &dyn Fn(&str) -> bool) -> bool {
    let mut reader = Reader { is_wanted, has_found: false };
    // What was found before a fault in the JSON still counts.
    drop(reader.value(&mut Scanner::new(json), false, 0));
    reader.has_found
}

struct Reader<'a> {
    is_wanted: &'a dyn Fn(&str) -> bool,
    has_found: bool,
}

impl Reader<'_> {
    fn value(
        &mut self,
        scanner: &mut Scanner<'_>,
        is_free_form: bool,
        depth: usize,
    ) -> Result<(), Unreadable> {
        if self.has_found || depth > MAX_DEPTH {
            return scanner.value().map(drop);
        }
        match scanner.peek() {
            Some(b'[') => scanner.array(|scanner| self.value(scanner, is_free_form, depth + 1)).map(drop),
            Some(b'{') => {
                let object = scanner.object(|scanner, key| {
                    let is_one_of = |names: &[&str]| names.iter().any(|name| key.is(name));
                    // A form may have a field called `id` or `type`, whose value is then an object.
                    if !is_free_form && is_one_of(&PLUMBING) && scanner.peek() != Some(b'{') {
                        return scanner.value().map(drop);
                    }
                    self.value(scanner, is_free_form || is_one_of(&FREE_FORM), depth + 1)
                });
                object.map(drop)
            }
            Some(b't' | b'f' | b'n') => scanner.value().map(drop),
            _ => {
                let span = scanner.value()?;
                let raw = scanner.slice(span);
                self.has_found =
                    (self.is_wanted)(&key::text(raw).unwrap_or_else(|| String::from_utf8_lossy(raw)));
                Ok(())
            }
        }
    }
}
