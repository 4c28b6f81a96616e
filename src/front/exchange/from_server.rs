//! The server's side of an exchange: its reply goes through the relay, piece by piece.

use futures_util::FutureExt;
use futures_util::stream::BoxStream;
use http::{HeaderMap, Method, StatusCode, header};

use super::draft::{Continuity, ReplyForm};
use super::state::{Exchange, Wait};
use crate::carrier::Arrival;
use crate::net::{Fault, FaultCause, Inbound, headers};
use crate::relay::Relayed;
use crate::upstream::{OriginalBody, Reply, ReplyBody, ReplyEvent, ServerFailure, error_page};
use crate::wire::sse::SseEvent;
use crate::wire::{Era, IdKey, Message, Refusal, mcp_headers};

impl Exchange {
    pub(super) fn take_reply(&mut self, reply: Result<Reply, Refusal>) {
        let Reply { status, headers, body, original } = match reply {
            Ok(reply) => reply,
            Err(refusal) => {
                // SDKs drop the body of a failure, so a call gets its error under 200.
                let status = if self.calls.is_empty() { StatusCode::BAD_GATEWAY } else { StatusCode::OK };
                return self.fail(status, &refusal);
            }
        };
        self.follow_session(status, &headers);
        self.reply.status = status;
        self.reply.headers = headers;
        match body {
            ReplyBody::Stream(events) => self.take_stream(events),
            body @ ReplyBody::Whole(_)
                if let Some(original) = original
                    && self.passes_bodies_as_sent() =>
            {
                self.take_original(body, *original);
            }
            body @ (ReplyBody::Whole(_) | ReplyBody::Empty)
                if let Some(failure) = self.failure_for_assent_to_tell(&body)
                    && !self.passes_bodies_as_sent() =>
            {
                self.take_failure(&failure);
            }
            ReplyBody::Whole(Ok(frame)) => {
                self.relay(Ok(frame), SseEvent::named_message(), false);
            }
            ReplyBody::Whole(Err(fault)) => self.take_unreadable_body(fault),
            ReplyBody::Empty => {}
        }
    }

    /// Observe mode changes no byte of a whole body, unless the reply has begun and the body must become an event.
    fn passes_bodies_as_sent(&self) -> bool {
        self.ends.session.link().observes() && !self.reply.is_stream()
    }

    /// The link reads the body as it was decoded, and the host gets it as it was sent.
    fn take_original(&mut self, decoded: ReplyBody, OriginalBody { bytes, encoding }: OriginalBody) {
        if let ReplyBody::Whole(Ok(frame)) = decoded {
            self.relay(Ok(frame), SseEvent::named_message(), false);
        }
        self.reply.replace_with_opaque(bytes);
        if let Some(encoding) = encoding {
            self.reply.headers.insert(header::CONTENT_ENCODING, encoding);
        }
    }

    /// A failure that has its own status passes as it is, and the host's client makes of it what it would directly.
    /// That leaves one that hides under a 2xx, and one that comes when the host's reply has begun.
    fn failure_for_assent_to_tell(&self, body: &ReplyBody) -> Option<ServerFailure> {
        let status = self.reply.status;
        let is_told = if status.is_success() { self.calls.is_empty() } else { !self.reply.is_stream() };
        if is_told {
            return None;
        }
        let is_awaited = |response: &Message| {
            let Some(id) = response.raw_id().map(IdKey::of) else { return false };
            self.calls.iter().any(|call| call.sent_id().key() == id)
        };
        ServerFailure::of(status, body, is_awaited)
    }

    fn take_failure(&mut self, failure: &ServerFailure) {
        let errors: Vec<_> =
            self.unheld_calls().filter_map(|call| failure.response_to(&call.sent_id())).collect();
        if errors.is_empty() {
            return self.fail_reply(&failure.refusal(self.mount.pool().name()));
        }
        for error in errors {
            self.relay(Ok(error.into()), SseEvent::named_message(), false);
        }
    }

    /// Puts assent's error in the place of the server's body.
    fn fail_reply(&mut self, refusal: &Refusal) {
        let status = self.reply.status;
        self.fail(if status.is_success() { StatusCode::BAD_GATEWAY } else { status }, refusal);
    }

    /// Follows the server's lead on when a legacy session begins and ends.
    fn follow_session(&mut self, status: StatusCode, headers: &HeaderMap) {
        let session = &self.ends.session;
        if status.is_success()
            && let Some(initialize) = self.calls.iter().find(|call| call.request().is("initialize"))
        {
            let id = headers.get(mcp_headers::SESSION).or(session.key.id.as_ref());
            self.ends.session = self.mount.open_session(session.key.principal.clone(), id);
            let commit = self.ends.session.link().negotiate(initialize);
            // A child's session dies with this process, so nothing would ever read that commit.
            if !self.ends.session.upstream.is_bridged() {
                self.negotiation = commit;
            }
        } else if session.has_id() {
            // A server with no GET stream may answer 404 to that alone.
            let is_forgotten =
                status == StatusCode::NOT_FOUND && (self.method != Method::GET || self.is_resumed());
            if is_forgotten || (self.method == Method::DELETE && status.is_success()) {
                self.mount.end_session(session);
            }
        }
    }

    fn is_resumed(&self) -> bool {
        self.ends.head.headers.contains_key(headers::LAST_EVENT)
    }

    fn take_stream(&mut self, events: BoxStream<'static, ReplyEvent>) {
        self.reply.form = ReplyForm::Stream;
        self.reply.set_continuity(Continuity::Intact);
        self.waits.push(Wait::Events(events));
        let is_get = self.method == Method::GET;
        if is_get || self.calls.iter().any(|call| call.request().is("subscriptions/listen")) {
            self.waits.push(Wait::Stopping(self.mount.stopping().child_token().cancelled_owned().boxed()));
        }
        if is_get && self.reply.status.is_success() && self.ends.session.has_id() {
            self.ends.listen();
        }
    }

    pub(super) fn take_event(&mut self, ReplyEvent { event, message, is_unrelated }: ReplyEvent) {
        let id = event.id.clone();
        let has_passed = if let Some(inbound) = message {
            self.relay(inbound, event, is_unrelated)
        } else {
            self.reply.push_event(event);
            true
        };
        let Some(id) = id else { return };
        if !has_passed {
            self.reply.held_id = Some(id);
            return;
        }
        self.reply.held_id = None;
        // The modern era has no resuming.
        if !id.is_empty() && self.calls.iter().all(|call| call.era() == Era::Legacy) {
            self.reply.set_continuity(Continuity::Resumable);
        }
    }

    /// Whatever of it passes goes to the host as the data of `event`. Returns whether anything does.
    fn relay(&mut self, inbound: Inbound, event: SseEvent, is_unrelated: bool) -> bool {
        let arrival = match self.method {
            Method::GET if self.is_resumed() => Arrival::Resumed(None),
            Method::POST if !is_unrelated => Arrival::Reply(&self.calls),
            _ => Arrival::Shared,
        };
        let relay = self.ends.session.relay.clone();
        let Relayed { forward, held, .. } =
            relay.take_from_server(inbound, arrival, &mut || self.ends.senders());
        self.hold(held);
        let Some(payload) = forward else { return false };
        self.reply.push_event(SseEvent { data: Some(payload.into_bytes()), ..event });
        true
    }

    fn take_unreadable_body(&mut self, fault: Box<Fault>) {
        let (status, server) = (self.reply.status, self.mount.pool().name());
        let expects_nothing = self.calls.is_empty() && self.method != Method::GET;
        if let Some(body) = self.ends.session.relay.passes_uninspected(&fault) {
            self.reply.push_opaque(body);
        } else if status.is_success() && expects_nothing && matches!(fault.cause, FaultCause::Unreadable(..))
        {
            // Some servers write "Accepted" under their 202. Nobody reads it.
            self.reply.headers.remove(header::CONTENT_TYPE);
        } else if status.is_success() {
            let refusal = fault.refusal(format!("the server {server}"));
            tracing::warn!(%server, reason = %refusal.reason, "dropped a reply: {refusal}");
            self.fail_reply(&refusal);
        } else if let Some(page) = error_page(&fault) {
            // In another charset, such as UTF-7, the same bytes could spell an ask.
            headers::set_text_type(&mut self.reply.headers);
            self.reply.push_opaque(page);
        } else {
            self.fail_reply(&ServerFailure::new(status, Some(&Err(fault))).refusal(server));
        }
    }
}
