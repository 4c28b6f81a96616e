//! URLs, hosts and headers.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use http::{HeaderMap, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::secret::hidden;
use crate::text::as_string;

/// An `http` or `https` URL.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct HttpUrl(pub Url);

impl HttpUrl {
    /// Takes the place of a URL that could not be read, for a command that reaches no peer.
    pub(super) const STAND_IN: &str = "https://unset.invalid/";

    pub fn is_stand_in(&self) -> bool {
        self.0.as_str() == Self::STAND_IN
    }
}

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
hidden!(HttpUrl);

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        Some(url::Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

/// Some services put the key in the URL. `url` may still have a host's variables in it.
pub fn may_be_secret(url: &str) -> bool {
    /// A path's segment that is longer than this may be a token.
    const LONGEST_WORD: usize = 15;
    url.contains(['?', '#', '$', '{']) || url.split('/').skip(3).any(|word| word.len() > LONGEST_WORD)
}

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
        match url::Host::parse(name.trim_end_matches('.')) {
            Ok(host) if !name.contains('*') => Ok(Self(format!("{wildcard}{host}"))),
            _ => Err("expected a host such as example.com or *.example.com, with no scheme, port or path"),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

as_string!(HostPattern);
