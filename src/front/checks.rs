//! What a host's request must pass, and which of its headers go on to the server.

use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::config::Settings;
use crate::id::Principal;
use crate::net::{headers, listener};
use crate::upstream::HttpServer;

const TOKEN: HeaderName = HeaderName::from_static("assent-token");

/// Whether the host has sent `listen_token`, or needs none.
pub fn has_token(headers: &HeaderMap, settings: &Settings) -> bool {
    let Some(token) = &settings.listen_token else { return true };
    token.matches(headers.get(TOKEN).map(HeaderValue::as_bytes).unwrap_or_default())
}

/// `None` where no header names one.
pub fn principal(headers: &HeaderMap, settings: &Settings) -> Result<Option<Principal>, &'static str> {
    let mut values = settings.principal.header.iter().flat_map(|name| headers.get_all(&name.0));
    let Some(value) = values.next() else { return Ok(None) };
    let is_only = values.next().is_none();
    match str::from_utf8(value.as_bytes()) {
        // A gateway may add its header after the caller's own, so an empty one must not hide a second.
        Ok("") if is_only => Ok(None),
        Ok(name) if is_only && name.len() <= 256 => Ok(Some(name.into())),
        _ => Err("the principal's header must come once, as UTF-8 of at most 256 bytes"),
    }
}

/// Leaves the headers that the server is to get. `server` is `None` for a child.
pub fn prepare(headers: &mut HeaderMap, settings: &Settings, server: Option<&HttpServer>) {
    // A page that assent served would be the server's own page, had the host gone to the server.
    if let (Some(origin), Some(server)) = (headers.get(header::ORIGIN), server)
        && listener::origin_authority(origin.as_bytes())
            == headers.get(header::HOST).map(HeaderValue::as_bytes)
        && let Ok(own) = server.client().url().origin().ascii_serialization().parse()
    {
        headers.insert(header::ORIGIN, own);
    }
    headers::strip_hop_by_hop(headers);
    // These are meant for assent alone.
    headers.remove(TOKEN);
    if let Some(name) = &settings.principal.header {
        headers.remove(&name.0);
    }
}
