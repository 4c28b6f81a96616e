//! Keeps the credentials that assent sends a server out of that server's errors, which the host gets to read.
//!
//! Servers do answer "invalid token" with the token. One that means to leak it can disguise it, and is not stopped.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use futures_util::StreamExt;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use memchr::memmem;

use super::reply::{Reply, ReplyBody};
use crate::config::Headers;
use crate::memory;
use crate::net::{self, Compression, Inbound};
use crate::wire::Message;

/// Anything shorter would turn up in ordinary words.
const SHORTEST: usize = 8;
/// It is harmless in a JSON string and in a page.
const WITHHELD: &[u8] = b"(withheld)";
static NO_SECRETS: [HeaderName; 4] =
    [header::ACCEPT, header::ACCEPT_ENCODING, header::CONTENT_TYPE, header::USER_AGENT];

/// The secrets among a server's configured headers. Every stream needs them, so they are found anew only when the
/// headers have been rotated.
#[derive(Default)]
pub struct ConfiguredSecrets(ArcSwapOption<(Arc<Headers>, SentSecrets)>);

impl ConfiguredSecrets {
    pub fn among(&self, configured: Arc<Headers>) -> SentSecrets {
        if let Some((headers, secrets)) = self.0.load().as_deref()
            && Arc::ptr_eq(headers, &configured)
        {
            return secrets.clone();
        }
        let unknown = configured.0.iter().filter(|(name, _)| !NO_SECRETS.contains(name));
        let secrets = SentSecrets(unknown.flat_map(|(_, value)| spellings(value)).collect());
        self.0.store(Some(Arc::new((configured, secrets.clone()))));
        secrets
    }
}

#[derive(Clone)]
pub struct SentSecrets(Arc<[Vec<u8>]>);

impl SentSecrets {
    /// These, and the OAuth token if one was sent.
    pub fn with_token(self, token: Option<&HeaderValue>) -> Self {
        match token {
            Some(token) => Self(self.0.iter().cloned().chain(spellings(token)).collect()),
            None => self,
        }
    }

    pub fn withhold_from(self, mut reply: Reply) -> Reply {
        if !reply.status.is_success() {
            self.remove_headers(&mut reply.headers);
        }
        if self.may_be_in_original(&reply) {
            reply.original = None;
        }
        reply.body = match reply.body {
            ReplyBody::Empty => ReplyBody::Empty,
            ReplyBody::Whole(inbound) => ReplyBody::Whole(self.mask(inbound)),
            ReplyBody::Stream(events) => {
                let masked = events.map(move |mut event| {
                    event.message = event.message.map(|inbound| self.mask(inbound));
                    event
                });
                ReplyBody::Stream(masked.boxed())
            }
        };
        reply
    }

    /// The original may be compressed, so it is judged by the body that was decoded from it.
    fn may_be_in_original(&self, reply: &Reply) -> bool {
        let (Some(original), ReplyBody::Whole(inbound)) = (&reply.original, &reply.body) else {
            return false;
        };
        let was_decoded = original.encoding.as_ref().is_none_or(|name| Compression::named(name).is_some());
        let is_unread = inbound.as_ref().is_err_and(|fault| !was_decoded || fault.bytes().is_none());
        is_unread || self.leaking_text(inbound).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn is_in(&self, text: &[u8]) -> bool {
        self.0.iter().any(|secret| memmem::find(text, secret).is_some())
    }

    fn remove_headers(&self, headers: &mut HeaderMap) {
        let leaking = headers.iter().filter(|(_, value)| self.is_in(value.as_bytes()));
        for name in leaking.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            headers.remove(name);
        }
    }

    /// The text of a failure that has a secret in it.
    fn leaking_text<'a>(&self, inbound: &'a Inbound) -> Option<&'a Bytes> {
        let text = match inbound {
            Ok(frame) if frame.messages().iter().all(is_no_failure) => None,
            Ok(frame) => Some(frame.bytes()),
            Err(fault) => fault.bytes(),
        };
        text.filter(|text| self.is_in(text))
    }

    /// What is masked is parsed again, so that the bytes which are inspected are those which are sent.
    fn mask(&self, inbound: Inbound) -> Inbound {
        let Some(text) = self.leaking_text(&inbound) else { return inbound };
        let mut masked = text.to_vec();
        for secret in self.0.iter() {
            masked = replaced(&masked, secret, WITHHELD);
        }
        net::parse(memory::counted(Bytes::from(masked)))
    }
}

/// The ways in which a server may write the secret in a header's value.
fn spellings(value: &HeaderValue) -> Vec<Vec<u8>> {
    // Of a value such as `Bearer abc`, the secret is the last word.
    let word = value.as_bytes().rsplit(|byte| *byte == b' ').next().unwrap_or_default();
    if word.len() < SHORTEST {
        return Vec::new();
    }
    // PHP writes each `/` in JSON as `\/`, and base64 has them.
    vec![word.to_vec(), replaced(word, b"/", b"\\/")]
}

/// Whether the reply may hold a failure. Many servers send one under 200.
pub fn may_have_failed(reply: &Reply) -> bool {
    let is_result =
        matches!(&reply.body, ReplyBody::Whole(Ok(frame)) if frame.messages().iter().all(is_no_failure));
    !reply.status.is_success() || !(is_result || matches!(reply.body, ReplyBody::Empty))
}

/// Results, requests and notifications are the server's own data, which passes unread.
fn is_no_failure(message: &Message) -> bool {
    message.error().is_none() && (message.result().is_some() || !message.is_response())
}

fn replaced(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(text.len());
    let mut copied = 0;
    for start in memmem::find_iter(text, old) {
        replaced.extend_from_slice(text.get(copied..start).unwrap_or_default());
        replaced.extend_from_slice(new);
        copied = start + old.len();
    }
    replaced.extend_from_slice(text.get(copied..).unwrap_or_default());
    replaced
}
