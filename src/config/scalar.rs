//! The small types that config values are parsed into.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use url::Url;

use crate::id::Digest;
use crate::text::as_string;

/// A length of time, such as `45s`, `5m`, `2h` or `30d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub Duration);

impl Period {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_mins(minutes))
    }
}

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const CENTURY: Duration = Duration::from_hours(100 * 366 * 24);
        let span = humantime::parse_duration(text).ok().filter(|span| *span <= CENTURY);
        span.map(Self).ok_or("expected a time with its unit, such as 45s, 5m, 2h or 30d")
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            seconds @ 1.. if seconds.is_multiple_of(86_400) => write!(f, "{}d", seconds / 86_400),
            _ => humantime::format_duration(self.0).fmt(f),
        }
    }
}

as_string!(Period);

/// A number of bytes, such as `512KiB` or `16MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = text.parse::<bytesize::ByteSize>().ok().and_then(|size| size.0.try_into().ok());
        bytes
            .filter(|bytes| (1..=1 << 30).contains(bytes))
            .map(Self)
            .ok_or("expected a size up to 1GiB, such as 16MiB")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [(20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| self.0.trailing_zeros() >= *shift) {
            Some((shift, unit)) => write!(f, "{}{unit}", self.0 >> shift),
            None => write!(f, "{}B", self.0),
        }
    }
}

as_string!(Size);

/// `N/s`, `N/min` or `N/h`. All N may come at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    pub count: NonZeroU32,
    pub per: Duration,
}

impl Rate {
    const UNITS: [(&str, u64); 3] = [("s", 1), ("min", 60), ("h", 3600)];

    pub(super) fn per_minute(count: u32) -> Self {
        Self { count: NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN), per: Duration::from_mins(1) }
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rate = text.split_once('/').and_then(|(count, unit)| {
            let (_, seconds) = Self::UNITS.into_iter().find(|(name, _)| *name == unit.trim())?;
            Some(Self { count: count.trim().parse().ok()?, per: Duration::from_secs(seconds) })
        });
        rate.ok_or("expected N/s, N/min or N/h with N above zero, such as 60/min")
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = Self::UNITS.into_iter().find(|(_, seconds)| *seconds == self.per.as_secs());
        write!(f, "{}/{}", self.count, unit.map_or("s", |(name, _)| name))
    }
}

as_string!(Rate);

/// A token. It is never printed.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Compares in constant time.
    pub fn matches(&self, given: &[u8]) -> bool {
        Digest::of(&self.0).as_ref().ct_eq(Digest::of(given).as_ref()).into()
    }
}

impl TryFrom<String> for Secret {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            "" => Err("the token is empty; give one, or remove the key"),
            token => Ok(Self(token.to_owned())),
        }
    }
}

/// A Standard Webhooks secret: `whsec_` and the key in base64.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct SigningKey(pub Vec<u8>);

impl TryFrom<String> for SigningKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let key = text.trim().strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
        key.filter(|key| key.len() >= 16).map(Self).ok_or(
            "expected `whsec_` and at least 16 bytes in base64; make one with: echo whsec_$(openssl rand -base64 32)",
        )
    }
}

macro_rules! hidden {
    ($($type:ty),+) => {$(
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("<hidden>")
            }
        }
    )+};
}
hidden!(Secret, SigningKey, HttpUrl);

/// An `http` or `https` URL.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct HttpUrl(pub Url);

impl FromStr for HttpUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("expected a URL that starts with http:// or https://")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the URL has a user part; send credentials in `headers` instead");
        }
        Ok(Self(url))
    }
}

/// Shows the origin only: a path or a query may be a secret.
impl fmt::Display for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

as_string!(HttpUrl);

/// The name of an HTTP header.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct HeaderName(pub http::HeaderName);

impl TryFrom<String> for HeaderName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
            .map(Self)
            .map_err(|_| format!("`{text}` is not a header name; use letters, digits and dashes"))
    }
}

/// HTTP headers, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
#[schemars(with = "BTreeMap<String, String>")]
pub struct Headers(pub HeaderMap);

impl TryFrom<BTreeMap<String, String>> for Headers {
    type Error = String;

    fn try_from(headers: BTreeMap<String, String>) -> Result<Self, String> {
        let header = |(name, value): (String, String)| {
            let mut value = HeaderValue::from_str(value.trim()).map_err(|_| {
                format!("the value of `{name}` has a line break or a control character; remove it")
            })?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(name)?.0, value))
        };
        headers.into_iter().map(header).collect::<Result<_, String>>().map(Self)
    }
}

/// A host name, or `*.example.com` for every name under one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern(String);

impl HostPattern {
    /// Whether it covers `host`, which is in ASCII.
    pub fn matches(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        self.0.strip_prefix('*').map_or(host == self.0, |suffix| host.ends_with(suffix))
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (wildcard, name) = text.strip_prefix("*.").map_or(("", text), |name| ("*.", name));
        let host = url::Host::parse(name.trim_end_matches('.')).ok().filter(|_| !name.contains('*'));
        host.map(|host| Self(format!("{wildcard}{host}")))
            .ok_or("expected a host such as example.com or *.example.com, with no scheme, port or path")
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

as_string!(HostPattern);

/// A regular expression. It has no look-around or back-references, so matching takes linear time.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(pub regex::Regex);

impl FromStr for Pattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

as_string!(Pattern);

/// A CEL expression that is true or false.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    source: String,
    pub program: Arc<cel::Program>,
    /// Which of [`Condition::VARIABLES`] it reads.
    pub variables: Vec<&'static str>,
}

impl Condition {
    pub const VARIABLES: [&str; 14] = [
        "kind",
        "phase",
        "server",
        "principal",
        "cause",
        "request",
        "response",
        "purpose",
        "tools",
        "model",
        "round",
        "tokens",
        "usd",
        "warnings",
    ];
    const TYPE_NAMES: [&str; 10] =
        ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The parser recurses at each bracket.
        let mut depths = text.bytes().scan(0, |depth, byte| {
            *depth += i32::from(b"([{".contains(&byte)) - i32::from(b")]}".contains(&byte));
            Some(*depth)
        });
        if depths.any(|depth| depth > 24) {
            return Err("its brackets are nested more than 24 deep".to_owned());
        }
        let program = cel::Program::compile(text).map_err(|errors| format!("not valid CEL: {errors}"))?;
        let references = program.references();
        // A macro such as `exists(t, …)` binds the name that follows its bracket.
        let packed: String = text.split_whitespace().collect();
        let is_known = |name: &str| {
            Self::VARIABLES.contains(&name)
                || Self::TYPE_NAMES.contains(&name)
                || name.starts_with(['@', '_'])
                || packed.contains(&format!("({name},"))
        };
        if let Some(name) = references.variables().into_iter().find(|name| !is_known(name)) {
            return Err(format!(
                "`{name}` is not a variable; {}",
                super::error::choose(name, &Self::VARIABLES)
            ));
        }
        let variables = Self::VARIABLES.into_iter().filter(|name| references.has_variable(name)).collect();
        Ok(Self { source: text.to_owned(), variables, program: Arc::new(program) })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

as_string!(Condition);
