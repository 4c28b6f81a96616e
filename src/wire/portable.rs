//! A peer's JSON as any parser can read it, for showing it inside JSON of assent's own.
//!
//! Some valid JSON makes common parsers give up, and then one peer's value would hide a whole list or event from its
//! reader. This is only for showing: what is sent on keeps its bytes.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::lone_surrogates;
use super::scan::{Scanner, Span};
use super::tree::MAX_DEPTH;

/// Just under the most that a 64-bit float holds.
const LARGEST: f64 = 1e308;
/// Deeper than any ask or call, and still under `serde_json`'s 128 within an event. A tool's definition has no limit.
const DEEPEST: usize = MAX_DEPTH + 10;

/// A lone surrogate becomes U+FFFD, a larger number than `1e308` becomes that, and what lies too deep becomes null.
/// `None` if it is not JSON.
pub fn portable(json: &[u8]) -> Option<Cow<'_, RawValue>> {
    let json: &RawValue = serde_json::from_slice(json).ok()?;
    let mut text = Cow::Borrowed(json.get());
    for (place, _) in lone_surrogates(json.get()) {
        // Both spellings have one length, so nothing moves.
        text.to_mut().replace_range(place, r"\ufffd");
    }
    let excesses = excesses(&text)?;
    if !excesses.is_empty() {
        let (mut mended, mut copied) = (String::new(), 0);
        for (place, stand_in) in excesses {
            mended.extend([text.get(copied..place.start)?, stand_in]);
            copied = place.end;
        }
        mended.push_str(text.get(copied..)?);
        text = Cow::Owned(mended);
    }
    match text {
        Cow::Borrowed(_) => Some(Cow::Borrowed(json)),
        Cow::Owned(mended) => RawValue::from_string(mended).ok().map(Cow::Owned),
    }
}

/// Each value that is too large or too deep, with what stands in for it. A number's sign is left out, and so stays.
fn excesses(json: &str) -> Option<Vec<(Span, &'static str)>> {
    let bytes = json.as_bytes();
    let value_at = |at: usize| Some(at..at + Scanner::new(bytes.get(at..)?).value().ok()?.end);
    let mut found = Vec::new();
    let (mut at, mut depth) = (0, 0);
    while let Some(byte) = bytes.get(at) {
        let mut token = at..at + 1;
        match byte {
            b'"' => token = value_at(at)?,
            b'0'..=b'9' => {
                token = value_at(at)?;
                if json.get(token.clone())?.parse::<f64>().ok()? > LARGEST {
                    found.push((token.clone(), "1e308"));
                }
            }
            b'[' | b'{' if depth == DEEPEST => {
                token = value_at(at)?;
                found.push((token.clone(), "null"));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        at = token.end;
    }
    Some(found)
}
