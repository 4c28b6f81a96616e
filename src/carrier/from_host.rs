//! What becomes of each message from the host.

use std::sync::Arc;

use http::HeaderMap;

use super::link::{Addressee, Call, CallSpan, Link, Side, trace_context_in};
use super::outgoing::ForServer;
use super::result::retry;
use super::senders::MakeSenders;
use super::verdict::FromHost;
use super::{request, task, tool_call};
use crate::id::Digest;
use crate::policy::Capabilities;
use crate::telemetry::{TRACEPARENT, Trace};
use crate::wire::mcp_headers::VERSION;
use crate::wire::{Era, IdKey, Message, meta, rpc, splice};

impl Link {
    /// `headers` are those of the HTTP request that it came in.
    pub fn host_sent(
        self: &Arc<Self>,
        message: Message,
        headers: Option<&HeaderMap>,
        senders: MakeSenders<'_>,
    ) -> FromHost {
        if message.is_response() {
            self.hosts_response(message, senders)
        } else if let Some(id) = message.cancels() {
            FromHost::Pass(ForServer::plain(self.cancel_call(&id, message)))
        } else if message.is_request() {
            let call = self.new_call(message, headers);
            self.open(&call);
            self.hosts_call(call, senders)
        } else if message.is(rpc::PROGRESS) {
            FromHost::Pass(ForServer::plain(self.asks.keep_increasing(message)))
        } else if message.is(rpc::TOOL_CALL) && self.drops_calls_without_id() {
            if self.may_log_fault() {
                tracing::warn!(server = %self.server(), "dropped a tool call that has no id");
            }
            FromHost::Taken
        } else {
            FromHost::Pass(ForServer::plain(message))
        }
    }

    /// The connection is over for good: waiting asks are parked, and running ones are cancelled.
    pub fn end(&self) {
        self.asks.cancel_all();
        task::life::withdraw_own_asks(self);
    }

    /// A lenient server would run a tool call that has no id, and nobody waits for its review or its refusal.
    fn drops_calls_without_id(&self) -> bool {
        let policy = &self.terms().policy;
        self.block().is_some() || (policy.tools.is_some() && !policy.observes())
    }

    fn hosts_response(&self, response: Message, senders: MakeSenders<'_>) -> FromHost {
        match self.host_requests.take_response(response, senders) {
            Addressee::Server(response) => {
                self.observed.note_response(&response);
                FromHost::Pass(self.pass_unless_blocked(response))
            }
            Addressee::Taken => FromHost::Taken,
            Addressee::Stray(flight) => {
                request::refuse_stray_answer(self, flight);
                FromHost::Stray
            }
        }
    }

    /// Returns the cancellation as the server is to get it.
    fn cancel_call(&self, id: &IdKey, cancellation: Message) -> Message {
        let Some(call) = self.calls.cancel(id) else { return cancellation };
        if call.era() == Era::Modern {
            self.cancelled_calls.insert(Digest::of(call.id().json()), ());
        }
        // If assent has sent the call again, the server knows it by another id than the host does.
        match call.alias() {
            Some(alias) => cancellation.with(&["params", "requestId"], alias.json()),
            None => cancellation,
        }
    }

    fn open(&self, call: &Arc<Call>) {
        let is_handshake = call.request().is("initialize");
        if (is_handshake || call.era() == Era::Modern)
            && let Some(watch) = &self.host_watch
        {
            watch.note(call.as_written(), || self.terms());
        }
        match call.era() {
            Era::Modern => self.negotiation.note_modern_call(),
            Era::Legacy if is_handshake && self.side == Side::Stdio => {
                self.negotiate(call);
                // The host has given up on its probe, which must not be taken for the cause of a legacy ask.
                while let Some(probe) = self.calls.find(|open| open.request().is("server/discover")) {
                    self.cancelled_calls.insert(Digest::of(probe.id().json()), ());
                    self.finish(&probe);
                }
            }
            Era::Legacy => {}
        }
        // The table is for finding a call by its id. Over HTTP, nothing outside its own stream can refer to a
        // modern call or to an `initialize`, so those need no entry.
        if self.side == Side::Stdio || (call.era() == Era::Legacy && !is_handshake) {
            self.calls.open(call);
        }
    }

    /// A call is held if a block covers it, if it is a governed tool call, or if it is a retry that the gate has a part in.
    fn hosts_call(self: &Arc<Self>, call: Arc<Call>, senders: MakeSenders<'_>) -> FromHost {
        if let Some(job) = self.refuse_if_blocked(&call) {
            return FromHost::Held(call, job);
        }
        if let Some(job) = tool_call::intercept(self, &call, senders) {
            return FromHost::Held(call, job);
        }
        let request = call.request();
        let has_responses = request.input_responses().is_some();
        if !has_responses && request.request_state().is_none() {
            return pass_call(call, ForServer::plain);
        }
        let job = if retry::has_own_state(request) {
            retry::resume(self, &call, senders())
        } else if self.observes() {
            self.observe_retry(&call);
            return pass_call(call, ForServer::observed);
        } else if has_responses && request.is("tasks/update") {
            task::update(self, &call, senders())
        } else if let Some(job) = retry::without_handle(self, &call) {
            job
        } else {
            return pass_call(call, ForServer::plain);
        };
        FromHost::Held(call, job)
    }

    fn new_call(&self, request: Message, headers: Option<&HeaderMap>) -> Arc<Call> {
        let header = |name| headers?.get(name);
        let in_headers = header(TRACEPARENT).and_then(|value| Trace::parse(value.as_bytes()));
        let mut rewritten = self.rewrite_capabilities(&request);
        if !CallSpan::is_wanted() {
            return Call::new(request, rewritten, in_headers, None);
        }

        let in_meta = request.params().and_then(trace_context_in);
        let mut span =
            CallSpan::begin(in_meta, in_headers, self.server().clone(), self.side, self.clock.now());
        // A session may be older than this process, and then only its header knows the version.
        match header(VERSION).and_then(|value| value.to_str().ok()) {
            Some(named) => span.set_version(named),
            None => span.version = self.negotiation.version(),
        }
        // A stdio server sees no headers, so a context that came only in them is copied into `_meta`.
        let is_only_in_headers = in_meta.is_none() && in_headers.is_some();
        if is_only_in_headers && request.params().is_none_or(splice::is_object) && !self.observes() {
            let context = splice::quote(&span.context().to_string());
            let so_far = rewritten.as_ref().unwrap_or(&request);
            rewritten = Some(so_far.with(&["params", "_meta", TRACEPARENT.as_str()], context));
        }
        Call::new(request, rewritten, in_headers, Some(span))
    }

    /// The request with the capabilities that the server is to see, if they are not the host's.
    fn rewrite_capabilities(&self, request: &Message) -> Option<Message> {
        let (declared, path): (_, &[&str]) = if request.is("initialize") {
            (request.param("capabilities").unwrap_or(b"{}"), &["params", "capabilities"])
        } else {
            (request.capabilities()?, &["params", "_meta", meta::CAPABILITIES])
        };
        let terms = self.terms();
        if terms.policy.observes() {
            return None;
        }
        Some(request.with(path, Capabilities::rewrite(declared, &terms)?))
    }
}

fn pass_call(call: Arc<Call>, wrap: fn(Message) -> ForServer) -> FromHost {
    let request = call.forward(wrap(call.request().clone()));
    FromHost::Call(call, request)
}
