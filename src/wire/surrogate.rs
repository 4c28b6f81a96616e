//! Half of a surrogate pair. JSON can spell one, as `\ud800`, though it is no character and many parsers refuse it.

use std::ops::Range;

const ESCAPE: usize = r"\ud800".len();

/// Where each lone surrogate is spelled in `json`, and its number.
pub fn lone_surrogates(json: &str) -> Vec<(Range<usize>, u16)> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    let mut found = Vec::new();
    let mut read_up_to = 0;
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < read_up_to {
            continue;
        }
        // What a backslash escapes starts no escape itself, even if it is a backslash.
        read_up_to = at + 2;
        match unit(at) {
            Some(0xd800..=0xdbff) if matches!(unit(at + ESCAPE), Some(0xdc00..=0xdfff)) => {
                read_up_to = at + 2 * ESCAPE;
            }
            Some(half @ 0xd800..=0xdfff) => found.push((at..at + ESCAPE, half)),
            _ => {}
        }
    }
    found
}
