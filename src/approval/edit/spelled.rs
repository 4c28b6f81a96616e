//! A text as an editor holds it, and the way back. What a reviewer does not touch must come back exactly, even within
//! a text that they change.
//!
//! An editor cannot mark a hidden character, and a browser changes line ends and NULs. So those are spelled out, as
//! `<U+202E>`, and each such spelling is sent as the character that it stands for.

use std::fmt::Write;

use crate::text::Visible;
use crate::wire::{lone_surrogates, splice};

/// How [`Visible`] begins to spell out a character.
const OPENING: &str = "<U+";

pub struct Spelled {
    /// Its line ends are line feeds.
    pub shown: String,
    /// Whether every line ends in CR LF. The CRs are then not shown, and a line that is added gets one too.
    has_crlf: bool,
}

impl Spelled {
    pub fn of_text(text: &str) -> Self {
        let has_crlf = has_only_crlf(text);
        Self { shown: spell(text, has_crlf), has_crlf }
    }

    /// `None` if `raw` is no JSON string.
    pub fn of_json(raw: &[u8]) -> Option<Self> {
        let inside = str::from_utf8(raw).ok()?.strip_prefix('"')?.strip_suffix('"')?;
        let unescape = |part: &str| serde_json::from_str::<String>(&format!("\"{part}\"")).ok();
        // A Rust string cannot hold a lone surrogate, so the text is read in parts that each end at one.
        let mut parts = Vec::new();
        let mut start = 0;
        for (place, half) in lone_surrogates(inside) {
            parts.push((unescape(inside.get(start..place.start)?)?, format!("{OPENING}{half:04X}>")));
            start = place.end;
        }
        parts.push((unescape(inside.get(start..)?)?, String::new()));
        let whole: String = parts.iter().flat_map(|(text, half)| [text.as_str(), half]).collect();
        let has_crlf = has_only_crlf(&whole);
        let shown = parts.iter().map(|(text, half)| spell(text, has_crlf) + half).collect();
        Some(Self { shown, has_crlf })
    }

    /// Whether the text has a spelling in it, which its reader may need explained.
    pub fn has_spellings(&self) -> bool {
        self.shown.contains(OPENING)
    }

    /// A browser posts each line end as CR LF, whatever it was given.
    pub fn is_untouched(&self, typed: &str) -> bool {
        typed.replace("\r\n", "\n") == self.shown
    }

    /// What was typed in this text's place, as a JSON string.
    pub fn to_json(&self, typed: &str) -> String {
        let line_end = if self.has_crlf { "\r\n" } else { "\n" };
        let quoted = splice::quote(&typed.replace("\r\n", "\n").replace('\n', line_end));
        let mut pieces = quoted.split(OPENING);
        let mut json = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            if let Some((digits, rest)) = piece.split_once('>')
                && let Some(units) = code_units(digits)
            {
                for unit in units {
                    let _ = write!(json, "\\u{unit:04x}");
                }
                json.push_str(rest);
            } else {
                json.extend([OPENING, piece]);
            }
        }
        json
    }
}

fn has_only_crlf(text: &str) -> bool {
    text.contains('\n') && text.matches('\n').count() == text.matches("\r\n").count()
}

/// Text that only looks like a spelling has its `<` spelled out, so that it comes back as text.
fn spell(text: &str, has_crlf: bool) -> String {
    let mut text = text.replace(OPENING, "<U+003C>U+");
    if has_crlf {
        text = text.replace("\r\n", "\n");
    }
    Visible::block(&text).to_string()
}

/// The UTF-16 of the code point with these hex digits.
fn code_units(digits: &str) -> Option<Vec<u16>> {
    if !(4..=6).contains(&digits.len()) {
        return None;
    }
    let point = u32::from_str_radix(digits, 16).ok()?;
    match u16::try_from(point) {
        Ok(unit) => Some(vec![unit]),
        Err(_) => Some(char::from_u32(point)?.encode_utf16(&mut [0; 2]).to_vec()),
    }
}
