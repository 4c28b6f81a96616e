//! Reads and edits JSON in place. Every byte that an edit does not touch stays as it was.
//!
//! These functions take JSON that has been skimmed already. Where it is not JSON, they find nothing. A large
//! result counts towards the process's [`memory`].

use std::borrow::Cow;

use bytes::Bytes;

use super::Unreadable;
use super::key::{self, Key};
use super::scan::Scanner;
use crate::memory;

/// A key and its JSON.
pub type Member<'a> = (Cow<'a, str>, &'a [u8]);

/// An object's members in order. Anything but an object has none.
pub fn members(json: &[u8]) -> Vec<Member<'_>> {
    try_members(json).unwrap_or_default()
}

/// Like [`members`], for where a key that cannot be read must not be overlooked.
pub fn try_members(json: &[u8]) -> Result<Vec<Member<'_>>, Unreadable> {
    first_members(json, usize::MAX)
}

/// The same, up to `most` of them.
pub fn first_members(json: &[u8], most: usize) -> Result<Vec<Member<'_>>, Unreadable> {
    let members = raw_members(json, most)?.into_iter();
    members.map(|(key, value)| Ok((key::text(key.raw).ok_or(Unreadable::BadString)?, value))).collect()
}

/// An array's items. Anything but an array has none.
pub fn items(json: &[u8]) -> Vec<&[u8]> {
    let mut items = Vec::new();
    let scanned =
        Scanner::new(json).array(|scanner| scanner.value().map(|span| items.push(scanner.slice(span))));
    scanned.map(|_| items).unwrap_or_default()
}

/// The JSON at `path`, unless it is absent or null.
pub fn get<'a>(json: &'a [u8], path: &[&str]) -> Option<&'a [u8]> {
    path.iter().try_fold(json, |json, name| member(json, name)).filter(|found| *found != b"null")
}

/// The same for several members of one object, which are found in one pass.
pub fn get_each<'a, const N: usize>(json: &'a [u8], names: [&str; N]) -> [Option<&'a [u8]>; N] {
    last_members(json, names).map(|member| member.filter(|found| *found != b"null"))
}

/// The text of the string at `path`.
pub fn text<'a>(json: &'a [u8], path: &[&str]) -> Option<Cow<'a, str>> {
    key::text(get(json, path)?)
}

pub fn is_object(json: &[u8]) -> bool {
    Scanner::new(json).peek() == Some(b'{')
}

/// Puts `value` at `path`, making the objects that lead there.
pub fn set(json: &[u8], path: &[&str], value: impl AsRef<[u8]>) -> Bytes {
    let nested = |names: &[&str]| {
        let wrap = |inner: Cow<'_, [u8]>, name| Cow::Owned(object([(name, inner)]).into());
        names.iter().rev().copied().map(str::to_owned).fold(Cow::Borrowed(value.as_ref()), wrap)
    };
    let mut here = json;
    let mut rest = path;
    while let Some((name, deeper)) = rest.split_first()
        && is_object(here)
    {
        let Some(found) = member(here, name) else {
            // Before the closing brace.
            let open = here.trim_ascii_end().strip_suffix(b"}").unwrap_or(here).trim_ascii_end();
            let comma = if open.ends_with(b"{") { "" } else { "," };
            let added = [format!("{comma}{}:", quote(name)).as_bytes(), &nested(deeper)].concat();
            return replace(json, [(open.split_at(open.len()).1, added)]);
        };
        (here, rest) = (found, deeper);
    }
    replace(json, [(here, nested(rest))])
}

/// Takes out whatever is at `path`.
pub fn remove(json: &[u8], path: &[&str]) -> Bytes {
    let parent = path.split_last().and_then(|(name, parents)| Some((name, get(json, parents)?)));
    let Some((name, parent)) = parent.filter(|(name, parent)| member(parent, name).is_some()) else {
        return memory::copy(json);
    };
    let mut kept = vec![b'{'];
    let scanned = Scanner::new(parent).object(|scanner, key| {
        let span = scanner.value()?;
        if !key.is(name) {
            let comma: &[u8] = if kept.len() > 1 { b"," } else { b"" };
            for part in [comma, key.raw, b":", scanner.slice(span)] {
                kept.extend_from_slice(part);
            }
        }
        Ok(())
    });
    kept.push(b'}');
    replace(json, scanned.map(|_| (parent, kept)))
}

/// Replaces parts of `json`. Each part must be a slice of it, and they must come in order.
pub fn replace<'a, T: AsRef<[u8]>>(json: &'a [u8], edits: impl IntoIterator<Item = (&'a [u8], T)>) -> Bytes {
    let edits: Vec<_> = edits.into_iter().collect();
    let resized =
        |size: usize, (part, new): &(&[u8], T)| (size + new.as_ref().len()).saturating_sub(part.len());
    let mut out = Vec::with_capacity(edits.iter().fold(json.len(), resized));
    let mut rest = json;
    for (part, new) in edits {
        let offset = part.as_ptr().addr().wrapping_sub(rest.as_ptr().addr());
        if let Some((before, after)) = rest.get(..offset).zip(rest.get(offset.saturating_add(part.len())..)) {
            out.extend_from_slice(before);
            out.extend_from_slice(new.as_ref());
            rest = after;
        }
    }
    out.extend_from_slice(rest);
    memory::counted(out)
}

/// An object of the given keys and JSON values.
pub fn object<K: AsRef<str>, V: AsRef<[u8]>>(members: impl IntoIterator<Item = (K, V)>) -> Bytes {
    let member = |(key, value): (K, V)| [quote(key.as_ref()).as_bytes(), b":", value.as_ref()].concat();
    join(b"{", members.into_iter().map(member), b"}")
}

/// An array of the given JSON values.
pub fn array<V: AsRef<[u8]>>(items: impl IntoIterator<Item = V>) -> Bytes {
    join(b"[", items, b"]")
}

/// Appends JSON, or a piece of it, with no line break in it. In valid JSON, a raw one is only white space.
pub fn push_unbroken(out: &mut Vec<u8>, json: &[u8]) {
    let start = out.len();
    out.extend_from_slice(json);
    for at in memchr::memchr2_iter(b'\n', b'\r', json) {
        if let Some(byte) = out.get_mut(start + at) {
            *byte = b' ';
        }
    }
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn join<V: AsRef<[u8]>>(opener: &[u8], parts: impl IntoIterator<Item = V>, closer: &[u8]) -> Bytes {
    let parts: Vec<_> = parts.into_iter().collect();
    let mut out = Vec::with_capacity(parts.iter().map(|part| part.as_ref().len() + 1).sum::<usize>() + 1);
    out.extend_from_slice(opener);
    for part in parts {
        if out.len() > opener.len() {
            out.push(b',');
        }
        out.extend_from_slice(part.as_ref());
    }
    out.extend_from_slice(closer);
    memory::counted(out)
}

fn member<'a>(json: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let [found] = last_members(json, [name]);
    found
}

/// The last member of each name, as most parsers choose.
fn last_members<'a, const N: usize>(json: &'a [u8], names: [&str; N]) -> [Option<&'a [u8]>; N] {
    let mut found = [None; N];
    let scanned = Scanner::new(json).object(|scanner, key| {
        let span = scanner.value()?;
        if let Some((slot, _)) = found.iter_mut().zip(names).find(|(_, name)| key.is(name)) {
            *slot = Some(scanner.slice(span));
        }
        Ok(())
    });
    if scanned.is_ok() { found } else { [None; N] }
}

fn raw_members(json: &[u8], most: usize) -> Result<Vec<(Key<'_>, &[u8])>, Unreadable> {
    let mut members = Vec::new();
    let scanned = Scanner::new(json).object(|scanner, key| {
        let span = scanner.value()?;
        if members.len() < most {
            members.push((key, scanner.slice(span)));
        }
        Ok(())
    });
    scanned.map(|_| members)
}

#[cfg(test)]
mod tests;
