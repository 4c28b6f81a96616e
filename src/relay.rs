//! The one driver of a [`Link`]: a frame in; forward, hold or reply out.
//!
//! It does no I/O. stdio, HTTP and the simulation each bring it what they have read, and send what it returns. So
//! they cannot differ on what passes, on what becomes of a held call, or on when a call is over. This file takes
//! frames in, and `held` is a call that waits for the gate.

mod held;

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

pub use self::held::{HeldCall, Released};
use crate::carrier::{Arrival, Call, FromHost, FromServer, Link, MakeSenders};
use crate::net::{Fault, FaultCause, Inbound, Payload};
use crate::wire::{Message, Refusal};

#[derive(Clone)]
pub struct Relay {
    link: Arc<Link>,
    host: HostTransport,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostTransport {
    Stdio,
    Http,
}

/// What becomes of one frame. A batch may be forwarded in part, and held in part.
pub struct Relayed {
    /// What goes to the other side now.
    pub forward: Option<Payload>,
    pub held: Vec<HeldCall>,
    /// Whether the host has answered a request that assent sent on another link.
    pub has_stray_answer: bool,
}

/// The reply to something from the host that cannot be inspected.
pub struct Rejection {
    pub error: Message,
    pub cause: FaultCause,
}

impl Relay {
    pub fn new(link: Arc<Link>, host: HostTransport) -> Self {
        Self { link, host }
    }

    /// For what the link knows. Messages go through the relay.
    pub fn link(&self) -> &Arc<Link> {
        &self.link
    }

    /// `headers` are those of the HTTP request that it came in. `opened` is given each call in it, held or not.
    pub fn take_from_host(
        &self,
        inbound: Inbound,
        headers: Option<&HeaderMap>,
        senders: MakeSenders<'_>,
        mut opened: impl FnMut(Arc<Call>),
    ) -> Result<Relayed, Box<Rejection>> {
        let frame = match inbound {
            Ok(frame) => frame,
            Err(fault) => {
                if let Some(bytes) = self.passes_uninspected(&fault) {
                    return Ok(Relayed {
                        forward: Some(Payload::Uninspected(bytes)),
                        held: Vec::new(),
                        has_stray_answer: false,
                    });
                }
                let error = self.link.host_fault(&fault, senders);
                return Err(Box::new(Rejection { error, cause: fault.cause }));
            }
        };
        let mut held = Vec::new();
        let mut has_stray_answer = false;
        let rest = frame.filter_map(|message| match self.link.host_sent(message, headers, senders) {
            FromHost::Pass(message) => Some(message.into_message()),
            FromHost::Call(call, request) => {
                opened(call);
                Some(request.into_message())
            }
            FromHost::Held(call, job) => {
                opened(Arc::clone(&call));
                held.push(HeldCall::new(&self.link, call, job));
                None
            }
            FromHost::Taken => None,
            FromHost::Stray => {
                has_stray_answer = true;
                None
            }
        });
        Ok(Relayed { forward: rest.map(Payload::Frame), held, has_stray_answer })
    }

    /// If a response cannot be inspected, what is forwarded is the error that takes its place.
    pub fn take_from_server(
        &self,
        inbound: Inbound,
        arrival: Arrival<'_>,
        senders: MakeSenders<'_>,
    ) -> Relayed {
        let mut held = Vec::new();
        let forward = match inbound {
            Ok(frame) => {
                let rest =
                    frame.filter_map(|message| match self.link.server_sent(message, arrival, senders) {
                        FromServer::Pass(message) => Some(message.into_message()),
                        FromServer::Held(call, job) => {
                            held.push(HeldCall::new(&self.link, call, job));
                            None
                        }
                        FromServer::Taken => None,
                    });
                rest.map(Payload::Frame)
            }
            Err(fault) if let Some(bytes) = self.passes_uninspected(&fault) => {
                Some(Payload::Uninspected(bytes))
            }
            Err(fault) => {
                let error = self.link.server_fault(&fault, arrival, senders);
                error.map(|error| Payload::Frame(error.into()))
            }
        };
        Relayed { forward, held, has_stray_answer: false }
    }

    /// The fault's bytes, if they pass all the same, as they do in observe mode.
    pub fn passes_uninspected(&self, fault: &Fault) -> Option<Bytes> {
        // stdio carries nothing but messages, so a line of logging does not pass there in any mode.
        let is_noise = self.host == HostTransport::Stdio && !fault.salvaged.is_message;
        if is_noise || !self.link.observes() {
            return None;
        }
        fault.bytes().cloned()
    }

    /// Ends a call that the server will not respond to, and returns its error. `None` if it is over already.
    pub fn refuse(&self, call: &Arc<Call>, refusal: &Refusal) -> Option<Message> {
        held::refuse(&self.link, call, refusal)
    }

    /// Ends a call whose response could no longer reach the host.
    pub fn abandon(&self, call: &Arc<Call>) {
        if !call.is_finished() {
            self.link.finish(call);
        }
    }
}
