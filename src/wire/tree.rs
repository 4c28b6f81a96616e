//! An ask or an answer, read in full and strictly. Every node keeps the bytes that it was read from.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;
use smallvec::SmallVec;

use super::Unreadable;
use super::key::{self, Key};
use super::scan::Scanner;
use crate::id::{Digest, Digester};
use crate::text::Visible;

/// Leaves room under `serde_json`'s limit of 128 for the envelopes that an ask travels in.
pub const MAX_DEPTH: usize = 100;
pub const MAX_VALUES: usize = 1_000_000;

#[derive(Debug)]
pub struct Node<'a> {
    raw: &'a [u8],
    shape: Shape<'a>,
}

#[derive(Debug)]
enum Shape<'a> {
    /// A number, `true`, `false` or `null`.
    Scalar,
    /// A string with no escape, and its text.
    Plain(&'a str),
    /// A string with escapes, and its text. Several checks read that, and decoding it is slow.
    Escaped(Box<str>),
    Array(Box<[Node<'a>]>),
    Object(Box<[(Key<'a>, Node<'a>)]>),
}

impl<'a> Node<'a> {
    /// Reads `json`. No object in it may have a key twice: a reviewer would see one value, and a model the other.
    pub fn parse(json: &'a [u8]) -> Result<Self, Unreadable> {
        let text = simdutf8::basic::from_utf8(json).map_err(|_| Unreadable::NotUtf8)?;
        let mut scanner = Scanner::new(json);
        let node = Reader { text, values: 0 }.read(&mut scanner, 0)?;
        scanner.finish()?;
        Ok(node)
    }

    /// The JSON, as it was written.
    pub fn raw(&self) -> &'a [u8] {
        self.raw
    }

    /// The member called `name`, unless it is absent or null.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.members()
            .iter()
            .find(|(key, value)| key.is(name) && value.raw != b"null")
            .map(|(_, value)| value)
    }

    /// The text of the member called `name`, if it is a string.
    #[inline]
    pub fn get_text(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name)?.text()
    }

    /// Checks that no key here could be taken for one of `names` without being it.
    pub fn spells(&self, names: &[&str]) -> Result<(), Unreadable> {
        let check = |key: &Key<'_>| names.iter().try_for_each(|name| key.decides(name).map(drop));
        let is_exact = |key: &&Key<'_>| names.iter().any(|name| key.is(name));
        self.members().iter().map(|(key, _)| key).filter(|key| !is_exact(key)).try_for_each(check)
    }

    pub fn is_object(&self) -> bool {
        matches!(self.shape, Shape::Object(_))
    }

    /// An object's members. Anything else has none.
    pub fn members(&self) -> &[(Key<'a>, Self)] {
        if let Shape::Object(members) = &self.shape { members } else { &[] }
    }

    pub fn array(&self) -> Option<&[Self]> {
        if let Shape::Array(items) = &self.shape { Some(items) } else { None }
    }

    /// The items of the member called `name`. Anything but an array has none.
    pub fn get_items(&self, name: &str) -> &[Self] {
        self.get(name).and_then(Self::array).unwrap_or_default()
    }

    /// An object's values with their keys, or an array's items.
    pub fn children(&self) -> impl Iterator<Item = (Option<&Key<'a>>, &Self)> {
        let members = self.members().iter().map(|(key, value)| (Some(key), value));
        members.chain(self.array().into_iter().flatten().map(|item| (None, item)))
    }

    /// An array's items, or else this one value: MCP writes content both ways.
    pub fn one_or_many(&self) -> &[Self] {
        self.array().unwrap_or(std::slice::from_ref(self))
    }

    /// A string's text, which can outlive the tree. That takes a copy if it has escapes, which `as_str` avoids.
    #[inline]
    pub fn text(&self) -> Option<Cow<'a, str>> {
        if let Shape::Plain(text) = self.shape {
            Some(text.into())
        } else {
            Some(self.as_str()?.to_owned().into())
        }
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match &self.shape {
            Shape::Plain(text) => Some(text),
            Shape::Escaped(text) => Some(text),
            Shape::Scalar | Shape::Array(_) | Shape::Object(_) => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        str::from_utf8(self.raw).ok()?.parse().ok()
    }

    /// A copy for libraries that need one. It rounds big numbers, so it is never forwarded.
    pub fn to_value(&self) -> Value {
        match &self.shape {
            Shape::Array(items) => items.iter().map(Self::to_value).collect(),
            Shape::Object(members) => {
                members.iter().map(|(key, value)| (key.text(), value.to_value())).collect()
            }
            Shape::Plain(_) | Shape::Escaped(_) => self.as_str().into(),
            Shape::Scalar => serde_json::from_slice(self.raw).unwrap_or(Value::Null),
        }
    }

    /// The digest of the canonical form: no white space, keys sorted by their UTF-8 bytes, strings escaped
    /// as in RFC 8785, and numbers digit for digit, since RFC 8785 would give two large integers one digest.
    pub fn digest(&self) -> Digest {
        self.digest_without(&[])
    }

    /// The digest of this object less the members called `names`.
    pub fn digest_without(&self, names: &[&str]) -> Digest {
        let mut digester = Digester::default();
        self.hash(&mut digester, &|key| !names.iter().any(|name| key.is(name)), false);
        digester.finish()
    }

    /// The digest of this object with only the members called `names`.
    pub fn digest_of_only(&self, names: &[&str]) -> Digest {
        let mut digester = Digester::default();
        self.hash(&mut digester, &|key| names.iter().any(|name| key.is(name)), false);
        digester.finish()
    }

    /// A digest that survives being parsed and written again: numbers count as the doubles that they round to.
    pub fn digest_by_value(&self) -> Digest {
        let mut digester = Digester::default();
        self.hash(&mut digester, &|_| true, true);
        digester.finish()
    }

    fn hash(&self, digester: &mut Digester, keeps: &dyn Fn(&Key<'_>) -> bool, round: bool) {
        match &self.shape {
            Shape::Scalar if round && let Some(number) = self.number() => digester.add(format!("{number:e}")),
            Shape::Scalar | Shape::Plain(_) => digester.add(self.raw),
            Shape::Escaped(_) => hash_escaped(self.raw, digester),
            Shape::Array(items) => {
                digester.add("[");
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        digester.add(",");
                    }
                    item.hash(digester, &|_| true, round);
                }
                digester.add("]");
            }
            Shape::Object(members) => {
                digester.add("{");
                let kept = sorted(members).into_iter().filter(|(key, _)| keeps(key));
                for (index, (key, value)) in kept.enumerate() {
                    if index > 0 {
                        digester.add(",");
                    }
                    match key.bytes {
                        Cow::Borrowed(_) => digester.add(key.raw),
                        Cow::Owned(_) => hash_escaped(key.raw, digester),
                    }
                    digester.add(":");
                    value.hash(digester, &|_| true, round);
                }
                digester.add("}");
            }
        }
    }
}

/// Builds the tree of one text.
struct Reader<'a> {
    text: &'a str,
    /// How many it has read.
    values: usize,
}

impl<'a> Reader<'a> {
    fn read(&mut self, scanner: &mut Scanner<'a>, depth: usize) -> Result<Node<'a>, Unreadable> {
        self.values += 1;
        if depth > MAX_DEPTH {
            return Err(Unreadable::TooDeep);
        } else if self.values > MAX_VALUES {
            return Err(Unreadable::TooManyValues);
        }
        let (span, shape) = match scanner.peek() {
            Some(b'[') => {
                let mut items = Vec::new();
                let span =
                    scanner.array(|scanner| self.read(scanner, depth + 1).map(|item| items.push(item)))?;
                (span, Shape::Array(items.into()))
            }
            Some(b'{') => {
                let mut members = Vec::new();
                let span = scanner.object(|scanner, key| {
                    if key.raw.iter().any(|&byte| byte < b' ') {
                        return Err(Unreadable::BadString);
                    }
                    self.read(scanner, depth + 1).map(|value| members.push((key, value)))
                })?;
                if let Some(key) = repeated_key(&members) {
                    return Err(Unreadable::Ambiguous(Visible::name(&key.text()).to_string()));
                }
                (span, Shape::Object(members.into()))
            }
            Some(b'"') => {
                let span = scanner.value()?;
                (span.clone(), self.text.get(span).and_then(string).ok_or(Unreadable::BadString)?)
            }
            _ => (scanner.value()?, Shape::Scalar),
        };
        Ok(Node { raw: scanner.slice(span), shape })
    }
}

/// `None` if it has a raw control character or an unknown escape, which the scanner does not look for.
fn string(json: &str) -> Option<Shape<'_>> {
    #[expect(clippy::needless_bitwise_bool, reason = "with no early exit, this becomes vector code")]
    let is_plain = json.bytes().fold(true, |is_plain, byte| is_plain & (byte >= b' ') & (byte != b'\\'));
    if is_plain {
        return json.get(1..json.len() - 1).map(Shape::Plain);
    }
    if let Ok(text) = serde_json::from_str(json) {
        return Some(Shape::Escaped(text));
    }
    // A lone surrogate is valid JSON, though no Rust string can hold one.
    serde_json::from_str::<IgnoredAny>(json).ok()?;
    Some(Shape::Escaped(key::text(json.as_bytes())?.into()))
}

/// Only `\u` and `\/` can spell a string in another way than the canonical one. A string with a lone surrogate has
/// no canonical form, and is hashed as written.
#[expect(clippy::needless_bitwise_bool, reason = "with no branch in it, the test becomes vector code")]
fn hash_escaped(raw: &[u8], digester: &mut Digester) {
    let pairs = raw.iter().zip(raw.get(1..).unwrap_or_default());
    let may_differ = pairs.fold(false, |found, (&first, &second)| {
        found | (first == b'\\') & ((second == b'u') | (second == b'/'))
    });
    if may_differ && let Ok(string) = serde_json::from_slice::<Value>(raw) {
        digester.add(string.to_string());
    } else {
        digester.add(raw);
    }
}

type Member<'a> = (Key<'a>, Node<'a>);

fn repeated_key<'m, 'a>(members: &'m [Member<'a>]) -> Option<&'m Key<'a>> {
    if members.len() <= 8 {
        // Comparing each pair takes less time than sorting.
        let keys = || members.iter().map(|(key, _)| key);
        let is_repeat =
            |(index, key): &(usize, &Key<'_>)| keys().take(*index).any(|earlier| earlier.bytes == key.bytes);
        return keys().enumerate().find(is_repeat).map(|(_, key)| key);
    }
    sorted(members).array_windows().find(|[a, b]| a.0.bytes == b.0.bytes).map(|[member, _]| &member.0)
}

fn sorted<'m, 'a>(members: &'m [Member<'a>]) -> SmallVec<[&'m Member<'a>; 8]> {
    let mut sorted: SmallVec<_> = members.iter().collect();
    // The first byte mostly decides, and comparing it takes no call.
    sorted.sort_unstable_by_key(|&(key, _): &&'m Member<'a>| (key.bytes.first().copied(), &*key.bytes));
    sorted
}

#[cfg(test)]
mod tests;
