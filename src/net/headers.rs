//! Reading and writing HTTP headers, and the rule for which of them cross a proxy.

use std::time::Duration;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};

use crate::telemetry::{TRACEPARENT, Trace};
use crate::time::Time;

pub const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");

/// The most bytes in the head of a request or a response. Node takes a quarter of this.
pub const MAX_HEAD: usize = 64 << 10;

pub const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("assent/", env!("CARGO_PKG_VERSION")));
pub const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub const EVENT_STREAM: HeaderValue = HeaderValue::from_static("text/event-stream");
pub const JSON_OR_STREAM: HeaderValue = HeaderValue::from_static("application/json, text/event-stream");

/// Removes the headers that belong to one hop (RFC 9110, section 7.6.1), and those that describe framing.
pub fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let named = headers.get_all(header::CONNECTION).iter().filter(|value| *value != "keep-alive");
    let named = named.flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    let named: Vec<_> = named.filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok()).collect();
    let is_hop = |name: &&HeaderName| {
        named.contains(name)
            || matches!(
                name.as_str(),
                "connection"
                    | "keep-alive"
                    | "proxy-connection"
                    | "proxy-authenticate"
                    | "proxy-authorization"
                    | "te"
                    | "trailer"
                    | "transfer-encoding"
                    | "upgrade"
                    | "content-length"
                    | "host"
                    | "expect"
                    | "alt-svc"
            )
    };
    while let Some(name) = headers.keys().find(is_hop).cloned() {
        headers.remove(name);
    }
}

/// Whether the `Content-Type` is `essence`, with any parameters.
pub fn has_type(headers: &HeaderMap, essence: &HeaderValue) -> bool {
    let own = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.as_bytes().split(|&byte| byte == b';').next());
    own.is_some_and(|own| own.trim_ascii().eq_ignore_ascii_case(essence.as_bytes()))
}

/// Makes sure that a host decodes the body as assent did: as `essence`, in UTF-8.
pub fn set_type(headers: &mut HeaderMap, essence: HeaderValue) {
    let mut types = headers.get_all(header::CONTENT_TYPE).iter();
    let parameters = types.next().and_then(|own| own.as_bytes().strip_prefix(essence.as_bytes()));
    let is_plain =
        parameters.is_some_and(|rest| rest.is_empty() || rest.eq_ignore_ascii_case(b"; charset=utf-8"));
    if !is_plain || types.next().is_some() {
        headers.insert(header::CONTENT_TYPE, essence);
    }
}

/// The same for a page. It stays HTML or plain text as it was, and any other type becomes plain text.
pub fn set_text_type(headers: &mut HeaderMap) {
    let html = HeaderValue::from_static("text/html");
    let essence = if has_type(headers, &html) { html } else { HeaderValue::from_static("text/plain") };
    set_type(headers, essence);
}

/// Whether a request's sender can read a stream.
pub fn accepts_stream(headers: &HeaderMap) -> bool {
    let mut accepted =
        headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok()).peekable();
    accepted.peek().is_none()
        || accepted.any(|types| ["text/event-stream", "text/*", "*/*"].iter().any(|t| types.contains(t)))
}

/// How long a `Retry-After` asks for, in either of its forms.
pub fn retry_after(headers: &HeaderMap, now: Time) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok();
    value
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(|| Some(Time::from_millis(date()?.as_millisecond()).since(now)))
}

pub fn set_trace(headers: &mut HeaderMap, trace: Option<Trace>) {
    if let Some(value) = trace.and_then(|trace| trace.to_string().parse().ok()) {
        headers.insert(TRACEPARENT, value);
    }
}

/// A copy that does not keep the connection's read buffer alive, as parsed headers do, for as long as a stream lasts.
pub fn detached(headers: &HeaderMap) -> HeaderMap {
    // All the values share one allocation.
    let mut values = Vec::with_capacity(headers.values().map(HeaderValue::len).sum());
    headers.values().for_each(|value| values.extend_from_slice(value.as_bytes()));
    let mut values = Bytes::from(values);
    let mut copy = HeaderMap::with_capacity(headers.len());
    for (name, value) in headers {
        let own = HeaderValue::from_maybe_shared(values.split_to(value.len()));
        copy.append(name, own.unwrap_or_else(|_| value.clone()));
    }
    copy
}
