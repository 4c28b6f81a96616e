//! Strings as different parsers would read them.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer as _;
use serde::de::Visitor;

use super::Unreadable;

/// An object's key, unescaped.
#[derive(Clone, Debug)]
pub struct Key<'a> {
    /// As written, with its quotes.
    pub raw: &'a [u8],
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(raw: &'a [u8]) -> Result<Self, Unreadable> {
        let bytes = unescape(raw).ok_or(Unreadable::BadString)?;
        // serde_json can take an object with such a key for the JSON that its value holds as a string.
        if bytes.starts_with(b"$serde_json::") {
            return Err(Unreadable::ReservedKey);
        }
        Ok(Self { raw, bytes })
    }

    #[inline]
    pub fn is(&self, name: &str) -> bool {
        *self.bytes == *name.as_bytes()
    }

    /// Like [`Key::is`], for a key that decides whether something is an ask or what it asks for.
    /// A spelling that only some parsers would take for `name` is an error.
    #[inline]
    pub fn decides(&self, name: &str) -> Result<bool, Unreadable> {
        if self.is(name) {
            Ok(true)
        } else if resembles(&self.bytes, name) {
            Err(Unreadable::Ambiguous(name.to_owned()))
        } else {
            Ok(false)
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }
}

/// Whether some parser would read `text` as `name`. Go ignores case, Pydantic can take `snake_case` for
/// `camelCase`, and C stops at a NUL.
#[inline]
pub fn resembles(text: &[u8], name: &str) -> bool {
    fn fold(text: &str) -> impl Iterator<Item = char> {
        text.chars().take_while(|&c| c != '\0').filter(|c| !matches!(c, '_' | '-')).map(|c| match c {
            'ſ' => 's',
            '\u{212a}' => 'k',
            'İ' | 'ı' => 'i',
            _ => c.to_ascii_lowercase(),
        })
    }
    let starts_alike = text.first().zip(name.as_bytes().first());
    text.len() >= name.len()
        && starts_alike.is_some_and(|(a, b)| !a.is_ascii() || a.eq_ignore_ascii_case(b))
        && fold(&String::from_utf8_lossy(text)).eq(fold(name))
}

/// The bytes of a JSON string. A lone surrogate is kept, as WTF-8. `None` if `raw` is no string.
#[inline]
pub fn unescape(raw: &[u8]) -> Option<Cow<'_, [u8]>> {
    let inner = raw.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    if !inner.contains(&b'\\') {
        return Some(Cow::Borrowed(inner));
    }
    serde_json::Deserializer::from_slice(raw).deserialize_bytes(Wtf8).ok().map(Cow::Owned)
}

/// The text of a JSON string. A lone surrogate becomes U+FFFD. `None` if `raw` is no string.
pub fn text(raw: &[u8]) -> Option<Cow<'_, str>> {
    Some(match unescape(raw)? {
        Cow::Borrowed(bytes) => Cow::Borrowed(simdutf8::basic::from_utf8(bytes).ok()?),
        Cow::Owned(bytes) => String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
            .into(),
    })
}

struct Wtf8;

impl Visitor<'_> for Wtf8 {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}
