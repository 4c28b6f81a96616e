//! The reply to a host as it stands so far: its head, its form, and the events that are ready.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
use http::{HeaderMap, StatusCode};

use crate::memory::{self, Lane};
use crate::wire::sse::{Encoder, SseEvent};
use crate::wire::{Message, splice};

/// A reply begins in the form of its request. Once it is a stream, it stays one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplyForm {
    Message,
    Batch,
    /// The server's own body, which is not JSON-RPC.
    Opaque,
    Stream,
}

/// What becomes of a call that has no response when the exchange has nothing left to wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Continuity {
    /// No stream of the server's has ended on it, so it needs no error of assent's.
    Intact,
    /// The server's stream ended, and the host cannot resume it. It would wait for ever, so it gets an error.
    Broken,
    /// The host has an event id to resume from, and gets the response on that stream. This is final.
    Resumable,
}

pub struct DraftReply {
    /// The status and the headers count only until the reply begins.
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub form: ReplyForm,
    pub continuity: Continuity,
    /// The event id of an ask that was taken, which goes with the ask unless a later id overtakes it.
    pub held_id: Option<Bytes>,
    ready: VecDeque<SseEvent>,
    encoder: Encoder,
}

impl DraftReply {
    pub fn new(form: ReplyForm) -> Self {
        Self {
            status: StatusCode::ACCEPTED,
            headers: HeaderMap::new(),
            form,
            continuity: Continuity::Intact,
            held_id: None,
            ready: VecDeque::with_capacity(1),
            encoder: Encoder::default(),
        }
    }

    pub fn is_stream(&self) -> bool {
        self.form == ReplyForm::Stream
    }

    pub fn set_continuity(&mut self, continuity: Continuity) {
        if self.continuity != Continuity::Resumable {
            self.continuity = continuity;
        }
    }

    pub fn push_event(&mut self, event: SseEvent) {
        self.ready.push_back(event);
    }

    pub fn push(&mut self, message: &Message) {
        self.push_event(SseEvent { data: Some(message.bytes().clone()), ..SseEvent::named_message() });
    }

    pub fn push_opaque(&mut self, body: Bytes) {
        if !self.is_stream() {
            self.form = ReplyForm::Opaque;
        }
        self.push_event(SseEvent { data: Some(body), ..SseEvent::named_message() });
    }

    pub fn replace_with_opaque(&mut self, body: Bytes) {
        self.ready.clear();
        self.push_opaque(body);
    }

    /// Adds what the link sends of its own accord. Only a stream can carry anything but a response. A request
    /// must arrive, so it makes the reply one in any case. A notification is dropped if the host accepts none.
    pub fn push_own(&mut self, message: &Message, accepts_stream: bool) {
        if message.is_request() {
            self.form = ReplyForm::Stream;
            let id = self.held_id.take();
            if id.is_some() {
                self.continuity = Continuity::Resumable;
            }
            self.push_event(SseEvent {
                id,
                data: Some(message.bytes().clone()),
                ..SseEvent::named_message()
            });
        } else if message.is_response() {
            self.push(message);
        } else if accepts_stream || self.is_stream() {
            self.form = ReplyForm::Stream;
            self.push(message);
        }
    }

    /// All that is ready, as the body of a reply that is no stream.
    pub fn take_whole(&mut self) -> Option<Bytes> {
        let is_one = self.ready.len() == 1;
        let mut parts = self.ready.drain(..).filter_map(|event| event.data);
        let first = parts.next()?;
        // A batch is answered with an array, unless it failed as a whole.
        let needs_array =
            self.form == ReplyForm::Batch && self.status.is_success() && splice::is_object(&first);
        if self.form == ReplyForm::Opaque || (is_one && !needs_array) {
            return Some(first);
        }
        let parts: Vec<_> = std::iter::once(first).chain(parts).collect();
        let messages = parts
            .iter()
            .flat_map(|part| if splice::is_object(part) { vec![&**part] } else { splice::items(part) });
        Some(splice::array(messages))
    }

    /// Moves what is ready into a chunk of the stream, until that has about `size` bytes.
    pub fn encode(&mut self, chunk: &mut BytesMut, size: usize) {
        while chunk.len() < size {
            if self.encoder.is_mid_event() {
                self.encoder.resume(chunk);
            } else if let Some(mut event) = self.ready.pop_front() {
                event.data = event.data.map(|data| memory::leaving(Lane::ToHost, data));
                self.encoder.begin(&event, chunk);
            } else {
                return;
            }
        }
    }

    /// The next chunk of the stream, if it is a part of a message as it stands.
    pub fn take_verbatim(&mut self) -> Option<Bytes> {
        self.encoder.take_verbatim()
    }

    pub fn is_mid_event(&self) -> bool {
        self.encoder.is_mid_event()
    }
}
