//! What becomes of bytes that cannot be inspected. They are never forwarded, and whoever waits for them is told.

use std::sync::Arc;

use super::inputs::Unusable;
use super::intake::Intake;
use super::link::{Addressee, Link};
use super::outgoing::ForServer;
use super::request;
use super::senders::MakeSenders;
use super::verdict::Arrival;
use crate::net::{Fault, FaultCause};
use crate::text::Visible;
use crate::wire::{Era, Message, Refusal, Unreadable, prose, rpc};

/// How many bytes of a line that is no message are read for the log, and how many characters are logged.
const READ_FOR_LOG: usize = 2000;
const LOGGED: usize = 500;

impl Link {
    /// Returns the error for the host.
    pub fn host_fault(&self, fault: &Fault, senders: MakeSenders<'_>) -> Message {
        let refusal = fault.refusal("the host");
        tracing::warn!(server = %self.server(), reason = %refusal.reason, "dropped a message: {refusal}");
        let mut request_id = None;
        if fault.salvaged.has_method {
            request_id = fault.salvaged.id.as_ref();
        } else if let Some(id) = &fault.salvaged.id {
            // It was a response, so either assent or the server is waiting for it.
            let error = refusal.to_response(Some(id), Era::Legacy);
            match self.host_requests.take_response(error, senders) {
                Addressee::Server(_) => senders().to_server(ForServer::refusal(Some(id), &refusal)),
                Addressee::Stray(flight) => request::refuse_stray_answer(self, flight),
                Addressee::Taken => {}
            }
        }
        match &fault.cause {
            FaultCause::TooLong { .. } | FaultCause::Shortage(_) => {
                refusal.to_response(request_id, Era::Legacy)
            }
            FaultCause::Unreadable(
                Unreadable::NotUtf8 | Unreadable::Syntax(_) | Unreadable::BadString,
                _,
            ) => rpc::fault(request_id, rpc::PARSE_ERROR, &refusal.to_string()),
            FaultCause::Unreadable(..) => rpc::fault(request_id, rpc::INVALID_REQUEST, &refusal.to_string()),
        }
    }

    /// Returns the error for the call that it was the response to, if it seems to have been one.
    pub fn server_fault(
        self: &Arc<Self>,
        fault: &Fault,
        arrival: Arrival<'_>,
        senders: MakeSenders<'_>,
    ) -> Option<Message> {
        let salvaged = &fault.salvaged;
        if let Some(kind) = salvaged.ask {
            let unusable = Unusable { kind, refusal: self.refusal_of(fault) };
            request::refuse(Intake::new(self, None, Err(unusable)), salvaged.id.clone(), senders());
            return None;
        }
        self.log_fault(fault);
        if !salvaged.is_message {
            return None;
        }
        let refusal = self.refusal_of(fault);
        if salvaged.has_method {
            if let Some(id) = &salvaged.id {
                senders().to_server(ForServer::refusal(Some(id), &refusal));
            }
            return None;
        }
        let call = match (&salvaged.id, arrival) {
            (Some(id), _) => self.call_answered_by(&id.key(), arrival),
            (None, Arrival::Reply(calls)) => calls.iter().find(|call| !call.is_finished()).cloned(),
            (None, Arrival::Shared | Arrival::Resumed(_)) => self.calls.sole(),
        }?;
        self.finish(&call);
        Some(call.refused(&refusal))
    }

    /// A line such as a version banner is logged as it is. A broken message is not, since it may hold a prompt.
    pub fn log_fault(&self, fault: &Fault) {
        if !self.may_log_fault() {
            return;
        }
        let server = self.server();
        let bytes = fault.bytes().map_or(&[][..], |bytes| bytes);
        let start = String::from_utf8_lossy(bytes.get(..READ_FOR_LOG).unwrap_or(bytes));
        let may_be_message = fault.salvaged.is_message
            || memchr::memmem::find(bytes, b"\"jsonrpc\"").is_some()
            || prose::may_hold_prompt(&start);
        if !start.is_empty() && !may_be_message {
            tracing::info!(%server, "not a message: {}", Visible::line(&start, LOGGED));
        } else {
            let refusal = self.refusal_of(fault);
            tracing::warn!(%server, reason = %refusal.reason, "dropped a message: {refusal}");
        }
    }

    fn refusal_of(&self, fault: &Fault) -> Refusal {
        fault.refusal(format!("the server {}", self.server()))
    }
}
