//! What becomes of each message from the host.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::call::{self, Call};
use super::traced::{self, Traced};
use super::{FromHost, LineSource, Link, Side, retry, task};
use crate::policy::Capabilities;
use crate::telemetry::{TRACEPARENT, Trace};
use crate::transport::{Fault, FaultCause};
use crate::wire::{Message, Unreadable, meta, rpc, splice};

impl Link {
    /// `ambient` is the trace context in the HTTP headers.
    pub fn host_sent(
        self: &Arc<Self>,
        message: Message,
        ambient: Option<Trace>,
        line: LineSource<'_>,
    ) -> FromHost {
        if message.is_response() {
            let Some(response) = self.unanswered.take(message, line) else { return FromHost::Taken };
            self.observed.response(&response);
            return FromHost::Pass(response);
        } else if message.is(rpc::CANCELLED) {
            return FromHost::Pass(call::translate_cancellation(message, &self.calls));
        } else if !message.is_request() {
            return FromHost::Pass(message);
        }

        let call = self.open_call(message, ambient);
        if call.is_modern() {
            self.has_modern_calls.store(true, Relaxed);
        } else if self.side == Side::Stdio && call.request().is("initialize") {
            self.negotiate(&call);
            // The host has given up on its probe, which must not be taken for the cause of a legacy ask.
            while let Some(probe) = self.calls.find(|open| open.request().is("server/discover")) {
                self.finish(&probe);
            }
        }
        // Over HTTP, nothing outside its own stream can refer to a modern call or to an `initialize`.
        if self.side == Side::Stdio || !(call.is_modern() || call.request().is("initialize")) {
            self.calls.open(&call);
        }

        let request = call.request();
        let job = match (request.request_state(), request.input_responses()) {
            (None, None) => None,
            (Some(_), _) if retry::has_own_state(request) => Some(retry::resume(self, &call, line())),
            _ if self.observes() => {
                self.observed.retry(&call);
                None
            }
            (_, Some(_)) if request.is("tasks/update") => Some(task::update(self, &call, line())),
            _ => retry::without_handle(self, &call),
        };
        match job {
            Some(job) => FromHost::Held(call, job),
            None => FromHost::Call(Arc::clone(&call), call.forward(call.request().clone())),
        }
    }

    fn open_call(&self, request: Message, ambient: Option<Trace>) -> Arc<Call> {
        let mut rewritten = self.rewrite_capabilities(&request);
        let traced = Traced::is_wanted().then(|| {
            let in_meta = request.params().and_then(traced::context_in);
            let traced =
                Traced::begin(in_meta, ambient, self.server().clone(), self.side, self.gate.clock().now());
            // A stdio server sees no headers. Where the host sent no context, no byte changes.
            if in_meta.is_none()
                && ambient.is_some()
                && request.params().is_none_or(splice::is_object)
                && !self.observes()
            {
                let context = splice::quote(&traced.context().to_string());
                rewritten = Some(
                    rewritten
                        .as_ref()
                        .unwrap_or(&request)
                        .with(&["params", "_meta", TRACEPARENT.as_str()], context),
                );
            }
            traced
        });
        Call::new(request, rewritten, ambient, traced)
    }

    /// The request with the capabilities that the server is to see, if they are not the host's.
    fn rewrite_capabilities(&self, request: &Message) -> Option<Message> {
        let (declared, path): (_, &[&str]) = match request.capabilities() {
            Some(declared) if !request.is("initialize") => {
                (declared, &["params", "_meta", meta::CAPABILITIES])
            }
            _ if request.is("initialize") => {
                (request.param("capabilities").unwrap_or(b"{}"), &["params", "capabilities"])
            }
            _ => return None,
        };
        let terms = self.terms();
        let view = Capabilities::rewrite(declared, &terms).filter(|_| !terms.policy.observes())?;
        Some(request.with(path, view))
    }

    /// The error for something from the host that cannot be inspected, and so is not forwarded.
    pub fn host_fault(&self, fault: &Fault, line: LineSource<'_>) -> Message {
        let refusal = fault.refusal("the host");
        tracing::warn!(server = %self.server(), reason = %refusal.reason, "dropped a message: {refusal}");
        let id = fault.salvaged.id.as_ref();
        if let Some(id) = id.filter(|_| !fault.salvaged.has_method) {
            // It was a response, and the server is waiting for it.
            if let Some(error) = self.unanswered.take(refusal.to_response(Some(id), false), line) {
                line().to_server(error);
            }
        }
        let id = id.filter(|_| fault.salvaged.has_method);
        match &fault.cause {
            FaultCause::TooLong { .. } => refusal.to_response(id, false),
            FaultCause::Unreadable(
                Unreadable::NotUtf8 | Unreadable::Syntax(_) | Unreadable::BadString,
                _,
            ) => rpc::fault(id, rpc::PARSE_ERROR, &refusal.to_string()),
            FaultCause::Unreadable(..) => rpc::fault(id, rpc::INVALID_REQUEST, &refusal.to_string()),
        }
    }
}
