//! The headers that mirror parts of a modern request's body. assent writes them for a stdio host, and checks
//! them for a stdio server.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::headers;
use crate::wire::{Message, splice};

const PARAM: &str = "mcp-param-";
const MAX_TOOLS: usize = 10_000;
const MAX_DEPTH: usize = 16;

/// Which arguments each tool wants mirrored, as its last listing said.
#[derive(Debug, Default)]
pub struct Mirror {
    tools: HashMap<String, Vec<Param>>,
}

#[derive(Debug)]
struct Param {
    header: HeaderName,
    path: Vec<String>,
}

impl Mirror {
    /// Reads the result of a `tools/list`.
    pub fn learn(&mut self, result: &[u8]) {
        for tool in splice::items(splice::get(result, &["tools"]).unwrap_or_default()) {
            let Some(name) = splice::text(tool, &["name"]) else { continue };
            let mut params = Vec::new();
            collect(splice::get(tool, &["inputSchema"]).unwrap_or_default(), &mut Vec::new(), &mut params);
            if params.is_empty() {
                self.tools.remove(&*name);
            } else if self.tools.len() < MAX_TOOLS {
                self.tools.insert(name.into(), params);
            }
        }
    }

    /// Replaces the mirrored headers with those of `request`.
    pub fn write(&self, request: &Message, headers: &mut HeaderMap) {
        let stale: Vec<_> = headers.keys().filter(|name| name.as_str().starts_with(PARAM)).cloned().collect();
        for name in stale.iter().chain([&headers::METHOD, &headers::NAME]) {
            headers.remove(name);
        }
        for (name, text) in self.expected(request) {
            text.and_then(|text| encode(&text)).map(|value| headers.insert(name, value));
        }
    }

    /// Says which header does not match the body.
    pub fn check(&self, request: &Message, headers: &HeaderMap) -> Result<(), String> {
        let same = |sent: &str, body: &str| {
            sent == body || sent.parse::<f64>().is_ok_and(|sent| body.parse() == Ok(sent))
        };
        for (name, expected) in self.expected(request) {
            match (headers.get(&name).map(decode), expected) {
                (None, Some(_)) => return Err(format!("the header {name} is missing")),
                (Some(sent), Some(body)) if !sent.as_ref().is_some_and(|sent| same(sent, &body)) => {
                    return Err(format!("the header {name} does not match the body"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn expected<'a>(
        &'a self,
        request: &'a Message,
    ) -> impl Iterator<Item = (HeaderName, Option<Cow<'a, str>>)> {
        let subject = request.subject();
        let params =
            subject.as_ref().filter(|_| request.is("tools/call")).and_then(|tool| self.tools.get(&**tool));
        let params = params.into_iter().flatten().map(|Param { header, path }| {
            let path: Vec<_> = path.iter().map(String::as_str).collect();
            let value = request.param("arguments").and_then(|arguments| splice::get(arguments, &path));
            (
                header.clone(),
                value.map(|value| splice::text(value, &[]).unwrap_or_else(|| String::from_utf8_lossy(value))),
            )
        });
        [(headers::VERSION, request.version()), (headers::METHOD, request.method()), (headers::NAME, subject)]
            .into_iter()
            .chain(params)
    }
}

/// Only a chain of `properties` leads to a valid `x-mcp-header`.
fn collect(schema: &[u8], path: &mut Vec<String>, params: &mut Vec<Param>) {
    if path.len() > MAX_DEPTH || memchr::memmem::find(schema, b"x-mcp-header").is_none() {
        return;
    }
    for (name, property) in splice::members(splice::get(schema, &["properties"]).unwrap_or_default()) {
        path.push(name.into());
        let header =
            splice::text(property, &["x-mcp-header"]).and_then(|name| format!("{PARAM}{name}").parse().ok());
        params.extend(header.map(|header| Param { header, path: path.clone() }));
        collect(property, path, params);
        path.pop();
    }
}

fn in_sentinel(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && in_sentinel(text).is_none();
    if is_plain {
        text.parse().ok()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text)).parse().ok()
    }
}

fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match in_sentinel(text) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Into::into),
        None => Some(text.into()),
    }
}
