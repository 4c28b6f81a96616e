//! JSON as other parsers read it. It is all done by `serde_json`, and shares no code with what it judges.

use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// Whether it may have a key that `serde_json` keeps for itself, and so cannot be read by these functions.
pub fn is_reserved(json: &[u8]) -> bool {
    String::from_utf8_lossy(json).contains("serde_json")
}

/// The one value in `json`, as it was written. There is no limit on depth, or on the size of a number.
pub fn raw(json: &[u8]) -> Option<&str> {
    serde_json::from_str::<&RawValue>(str::from_utf8(json).ok()?).ok().map(RawValue::get)
}

/// An array's items. `None` for anything else.
pub fn items(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
}

/// An object's members, with every repeat of a key. A key with a lone surrogate is `None`.
pub fn members(json: &str) -> Vec<(Option<String>, &str)> {
    serde_json::Deserializer::from_str(json).deserialize_map(Members).unwrap_or_default()
}

/// How a parser matches a key to the name that it looks for.
pub type Matcher = fn(&str, &str) -> bool;

pub const EXACTLY: Matcher = |key, name| key == name;

/// As Go does, or C, which stops at a NUL.
pub const LOOSELY: Matcher = |key, name| {
    let key = key.split('\0').next().unwrap_or_default();
    key.replace('ſ', "s").replace('\u{212a}', "k").eq_ignore_ascii_case(name)
};

/// All that some parser could find at `path`, whichever of a repeated key's values it keeps. Null is nothing.
pub fn all_at<'a>(json: &'a str, path: &[&str], matches: Matcher) -> Vec<&'a str> {
    let Some((name, deeper)) = path.split_first() else {
        return if json == "null" { vec![] } else { vec![json] };
    };
    let named =
        members(json).into_iter().filter(|(key, _)| key.as_ref().is_some_and(|key| matches(key, name)));
    named.flat_map(|(_, value)| all_at(value, deeper, matches)).collect()
}

/// The text of a JSON string.
pub fn text(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(Option<String>, &'a str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            members.push((text(key.get()), value.get()));
        }
        Ok(members)
    }
}
