//! A skimmed message: its original bytes, and where the deciding keys are in them.

use std::borrow::Cow;

use bytes::Bytes;

use super::envelope::{Envelope, ErrorPlace};
use super::scan::{Scanner, Span};
use super::{Id, IdKey, Unreadable, key, method, splice};

crate::text::named_enum! {
    /// What assent governs: the two things that a server can ask for, and a host's tool call.
    pub enum Kind {
        Sampling = "sampling",
        Elicitation = "elicitation",
        Tool = "tool",
    }
}

impl Kind {
    pub const fn method(self) -> &'static str {
        match self {
            Self::Sampling => "sampling/createMessage",
            Self::Elicitation => "elicitation/create",
            Self::Tool => "tools/call",
        }
    }

    /// The kind of server's ask that any host might take `method` for.
    pub fn resembling(method: &str) -> Option<Self> {
        let method = method.trim().as_bytes();
        Self::ALL.into_iter().find(|kind| match kind {
            // A kind that a server sends must be found here, or it would pass as ordinary traffic.
            Self::Sampling | Self::Elicitation => key::resembles(method, kind.method()),
            Self::Tool => false,
        })
    }
}

crate::text::named_enum! {
    /// The two generations of MCP, which carry asks in different ways.
    pub enum Era {
        /// Up to 2025-11-25: a handshake, a session, and requests in both directions.
        Legacy = "legacy",
        /// From 2026-07-28: each request stands alone, and only the host sends any.
        Modern = "modern",
    }
}

/// What one line, body or event holds.
#[derive(Clone, Debug)]
pub enum Frame {
    One(Message),
    Batch(Bytes, Vec<Message>),
}

/// The most messages in one batch.
const MAX_BATCH: usize = 10_000;

impl Frame {
    pub fn parse(bytes: Bytes) -> Result<Self, Unreadable> {
        simdutf8::basic::from_utf8(&bytes).map_err(|_| Unreadable::NotUtf8)?;
        let mut scanner = Scanner::new(&bytes);
        if scanner.peek() != Some(b'[') {
            return Message::skim(bytes).map(Self::One);
        }
        let mut messages = Vec::new();
        scanner.array(|scanner| {
            if messages.len() == MAX_BATCH {
                return Err(Unreadable::NotAMessage("a batch may have 10000 messages at most"));
            }
            messages.push(Message::skim(bytes.slice(scanner.value()?))?);
            Ok(())
        })?;
        scanner.finish()?;
        Ok(Self::Batch(bytes, messages))
    }

    pub fn bytes(&self) -> &Bytes {
        match self {
            Self::One(message) => &message.bytes,
            Self::Batch(bytes, _) => bytes,
        }
    }

    pub fn messages(&self) -> &[Message] {
        match self {
            Self::One(message) => std::slice::from_ref(message),
            Self::Batch(_, messages) => messages,
        }
    }

    /// Passes each message through `edit`, which keeps it, replaces it or takes it out. A batch that comes
    /// through untouched keeps its own bytes. `None` if nothing is left.
    pub fn filter_map(self, mut edit: impl FnMut(Message) -> Option<Message>) -> Option<Self> {
        let (bytes, messages) = match self {
            Self::One(message) => return edit(message).map(Self::One),
            Self::Batch(bytes, messages) => (bytes, messages),
        };
        let before: Vec<_> = messages.iter().map(|message| message.bytes.as_ptr_range()).collect();
        let after: Vec<_> = messages.into_iter().filter_map(edit).collect();
        if after.iter().map(|message| message.bytes.as_ptr_range()).eq(before) {
            Some(Self::Batch(bytes, after))
        } else if after.is_empty() {
            None
        } else {
            Some(Self::batch(after))
        }
    }

    pub fn batch(messages: Vec<Message>) -> Self {
        Self::Batch(splice::array(messages.iter().map(Message::bytes)), messages)
    }
}

impl From<Message> for Frame {
    fn from(message: Message) -> Self {
        Self::One(message)
    }
}

/// One JSON-RPC message. Its accessors treat `null` as absent.
#[derive(Clone, Debug)]
pub struct Message {
    bytes: Bytes,
    at: Envelope,
}

impl Message {
    fn skim(bytes: Bytes) -> Result<Self, Unreadable> {
        let mut scanner = Scanner::new(&bytes);
        let is_object = scanner.peek() == Some(b'{');
        let (at, _) = Envelope::skim(&mut scanner)?;
        scanner.finish()?;
        let message = Self { bytes, at };
        let has = |span| message.get(span).is_some();
        let at = &message.at;
        let fault = if !is_object {
            "it is not an object"
        } else if (has(&at.method) || has(&at.params)) && (has(&at.result) || has(&at.error)) {
            "it is both a request and a response"
        } else if has(&at.method) && message.method().is_none() {
            "its method is not a string"
        } else if message.get(&at.id).is_some_and(|id| !matches!(id.first(), Some(b'"' | b'-' | b'0'..=b'9')))
        {
            "its id is neither a string nor a number"
        } else if has(&at.input_requests) && has(&at.elicitations) {
            "it has both inputRequests and elicitations"
        } else {
            return Ok(message);
        };
        Err(Unreadable::NotAMessage(fault))
    }

    /// A message that assent wrote or spliced from parts that it had already read.
    pub fn written(bytes: Bytes) -> Self {
        Self::skim(bytes).unwrap_or_else(|error| {
            tracing::error!(%error, "assent wrote a message that it cannot read, and sends an error instead");
            let text =
                br#"{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"assent: internal error"}}"#;
            Self { bytes: Bytes::from_static(text), at: Envelope::default() }
        })
    }

    /// This message with `value` at `path`.
    pub fn with(&self, path: &[&str], value: impl AsRef<[u8]>) -> Self {
        Self::written(splice::set(&self.bytes, path, value))
    }

    /// This message with nothing at `path`.
    pub fn without(&self, path: &[&str]) -> Self {
        Self::written(splice::remove(&self.bytes, path))
    }

    /// The same message in another buffer. `rehouse` must return the same bytes that it is given.
    pub fn rehoused(self, rehouse: impl FnOnce(Bytes) -> Bytes) -> Self {
        Self { bytes: rehouse(self.bytes), at: self.at }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn id(&self) -> Option<Id> {
        self.raw_id().map(Id::from_json)
    }

    pub fn raw_id(&self) -> Option<&[u8]> {
        self.get(&self.at.id)
    }

    pub fn method(&self) -> Option<Cow<'_, str>> {
        key::text(self.get(&self.at.method)?)
    }

    pub fn is(&self, method: &str) -> bool {
        self.get(&self.at.method).and_then(key::unescape).is_some_and(|own| *own == *method.as_bytes())
    }

    pub fn is_request(&self) -> bool {
        !self.is_response() && self.raw_id().is_some()
    }

    pub fn is_response(&self) -> bool {
        self.get(&self.at.method).is_none()
    }

    /// Whether it is a response with an outcome, if only a null one, and not a line of logging with an `id`.
    pub fn settles_call(&self) -> bool {
        self.is_response() && !(self.at.result.is_empty() && self.at.error.is_empty())
    }

    /// Whether it has the member `jsonrpc`. No SDK takes JSON without it for a message.
    pub fn has_jsonrpc(&self) -> bool {
        self.at.has_jsonrpc
    }

    /// Whether it has a member that a response may not have, even a null one, or a `jsonrpc` other than `"2.0"`.
    pub fn has_more_than_a_response(&self) -> bool {
        self.at.has_stray_member || !self.at.method.is_empty() || !self.at.params.is_empty()
    }

    /// Whether it has both `result` and `error`, even if one of them is null.
    pub fn has_two_outcomes(&self) -> bool {
        !self.at.result.is_empty() && !self.at.error.is_empty()
    }

    /// Every modern request names its protocol version in `_meta`.
    pub fn era(&self) -> Era {
        if self.get(&self.at.version).is_some() { Era::Modern } else { Era::Legacy }
    }

    pub fn version(&self) -> Option<Cow<'_, str>> {
        key::text(self.get(&self.at.version)?)
    }

    pub fn params(&self) -> Option<&[u8]> {
        self.get(&self.at.params)
    }

    /// The JSON of one member of `params`.
    pub fn param(&self, name: &str) -> Option<&[u8]> {
        splice::get(self.params()?, &[name])
    }

    /// The id of the request that it cancels, if it is a cancellation.
    pub fn cancels(&self) -> Option<IdKey> {
        if !self.is(method::CANCELLED) {
            return None;
        }
        self.param("requestId").map(IdKey::of)
    }

    /// What a request is about: the name of its tool or prompt, its resource's URI or its task's id.
    pub fn subject(&self) -> Option<Cow<'_, str>> {
        let name = match &*self.method()? {
            "tools/call" | "prompts/get" => "name",
            "resources/read" => "uri",
            "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
            _ => return None,
        };
        key::text(self.param(name)?)
    }

    pub fn result(&self) -> Option<&[u8]> {
        self.get(&self.at.result)
    }

    pub fn error(&self) -> Option<&[u8]> {
        self.get(&self.at.error)
    }

    pub fn error_code(&self) -> Option<i64> {
        serde_json::from_slice(splice::get(self.error()?, &["code"])?).ok()
    }

    /// The key that holds this message's content: `result` or `params`.
    pub fn body_key(&self) -> &'static str {
        if self.result().is_some() { "result" } else { "params" }
    }

    pub fn body(&self) -> Option<&[u8]> {
        self.result().or_else(|| self.params())
    }

    /// The capabilities in a modern request's `_meta`.
    pub fn capabilities(&self) -> Option<&[u8]> {
        self.get(&self.at.capabilities)
    }

    /// The host's name and version in a modern request's `_meta`.
    pub fn client_info(&self) -> Option<&[u8]> {
        self.get(&self.at.client_info)
    }

    pub fn progress_token(&self) -> Option<&[u8]> {
        self.get(&self.at.progress_token)
    }

    pub fn request_state(&self) -> Option<&[u8]> {
        self.get(&self.at.request_state)
    }

    pub fn input_requests(&self) -> Option<&[u8]> {
        self.get(&self.at.input_requests)
    }

    pub fn input_responses(&self) -> Option<&[u8]> {
        self.get(&self.at.input_responses)
    }

    /// An error's `data.elicitations`.
    pub fn elicitations(&self) -> Option<(&[u8], ErrorPlace)> {
        Some((self.get(&self.at.elicitations)?, self.at.elicitations_place))
    }

    /// Whether it is a result that gives the host a task to poll.
    pub fn is_task_result(&self) -> bool {
        self.at.is_task_result
    }

    /// The kind of ask that this message's own method is, or could be taken for.
    pub fn ask(&self) -> Option<Kind> {
        Kind::resembling(&self.method()?)
    }

    /// Whether it has the shape of any carrier.
    pub fn carries_asks(&self) -> bool {
        self.input_requests().is_some() || self.elicitations().is_some() || self.ask().is_some()
    }

    #[inline]
    fn get(&self, span: &Span) -> Option<&[u8]> {
        self.bytes.get(span.clone()).filter(|json| !matches!(json.first(), None | Some(b'n')))
    }
}

#[cfg(test)]
mod tests;
