//! The start of an exchange: the host's request goes through the relay.

use std::sync::Arc;

use futures_util::FutureExt;
use http::StatusCode;
use http::request::Parts;

use super::draft::{DraftReply, ReplyForm};
use super::governed;
use super::state::Exchange;
use crate::carrier;
use crate::front::mount::Mount;
use crate::front::senders::RequestEnds;
use crate::front::session::HostSession;
use crate::net::{FaultCause, Inbound};
use crate::relay::{HeldCall, Rejection, Relayed};
use crate::upstream::RequestHead;
use crate::wire::Frame;

impl Exchange {
    /// `body` is `None` for any method but POST.
    pub(super) fn begin(
        mount: Arc<Mount>,
        session: Arc<HostSession>,
        head: Parts,
        body: Option<Inbound>,
        limit: usize,
    ) -> Box<Self> {
        let target = match (mount.pool().http(), head.uri.query()) {
            (Some(server), Some(query)) => server.target_with(query),
            _ => None,
        };
        let form = if let Some(Ok(Frame::Batch(..))) = body { ReplyForm::Batch } else { ReplyForm::Message };
        let mut exchange = Box::new(Self {
            mount,
            ends: RequestEnds::new(
                session,
                RequestHead { target, headers: head.headers, limit, governed: None },
            ),
            method: head.method,
            calls: Vec::new(),
            waits: Vec::with_capacity(1),
            reply: DraftReply::new(form),
            keep_alive: None,
            negotiation: None,
        });
        match body {
            Some(inbound) => exchange.take_request(inbound),
            None => exchange.send(None),
        }
        exchange
    }

    fn take_request(&mut self, inbound: Inbound) {
        let (relay, head) = (self.ends.session.relay.clone(), Arc::clone(&self.ends.head));
        let opened = |call| self.calls.push(call);
        match relay.take_from_host(inbound, Some(&head.headers), &mut || self.ends.senders(), opened) {
            // The spec has an answer that cannot be taken get an HTTP error. 404 would end the host's session.
            Ok(Relayed { forward: None, held, has_stray_answer: true }) if held.is_empty() => {
                self.fail(StatusCode::CONFLICT, &carrier::stray_answer());
            }
            Ok(Relayed { forward, held, .. }) => {
                if !held.is_empty() {
                    self.reply.status = StatusCode::OK;
                }
                self.hold_new(held);
                if forward.is_some() {
                    self.send(forward);
                }
            }
            Err(rejection) => {
                self.reply.status = status_of(&rejection);
                self.reply.push(&rejection.error);
            }
        }
    }

    fn hold_new(&mut self, calls: Vec<HeldCall>) {
        let (governed, others): (Vec<_>, _) = calls.into_iter().partition(|held| held.call().is_governed());
        self.hold(others);
        for (earlier, held) in governed.into_iter().enumerate() {
            let call = Arc::clone(held.call());
            let session = Arc::clone(&self.ends.session);
            let released = governed::released(session, Arc::clone(&self.ends.head), held, earlier);
            self.wait_for_gate(call, released.boxed());
        }
    }
}

fn status_of(rejection: &Rejection) -> StatusCode {
    match rejection.cause {
        FaultCause::TooLong { .. } => StatusCode::PAYLOAD_TOO_LARGE,
        FaultCause::Unreadable(..) => StatusCode::BAD_REQUEST,
        // SDKs drop the body of a failure, so a call gets its refusal like any other.
        FaultCause::Shortage(_) if rejection.error.raw_id().is_some() => StatusCode::OK,
        FaultCause::Shortage(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}
