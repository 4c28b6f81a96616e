//! A host's call in its trace.

use std::time::Instant;

use super::Side;
use crate::id::ServerName;
use crate::policy::Cause;
use crate::telemetry::{self, Role, Span, TRACEPARENT, Trace};
use crate::text::Visible;
use crate::time::Time;
use crate::wire::{Message, splice};

/// The trace context in the `_meta` of some params.
pub fn context_in(params: &[u8]) -> Option<Trace> {
    Trace::parse(splice::text(params, &["_meta", TRACEPARENT.as_str()])?.as_bytes())
}

/// A protocol version as a peer named it, cut to a length that a span can carry.
pub fn version(named: &str) -> String {
    Visible::name(named).to_string()
}

/// The span of a call that is in progress. It exists only while spans or metrics are exported.
pub struct Traced {
    parent: Trace,
    own: Trace,
    /// Whether the host named the parent.
    is_hosts: bool,
    link: Option<Trace>,
    server: ServerName,
    side: Side,
    began: (Time, Instant),
    /// The version of a legacy call's session. A modern call names its own.
    pub version: Option<String>,
    error: Option<String>,
}

impl Traced {
    pub fn is_wanted() -> bool {
        telemetry::is_tracing() || telemetry::are_pushed()
    }

    /// The conventions make the context in `_meta` the parent, and the one in the HTTP headers a link.
    pub fn begin(
        in_meta: Option<Trace>,
        in_headers: Option<Trace>,
        server: ServerName,
        side: Side,
        now: Time,
    ) -> Self {
        let hosts = in_meta.or(in_headers);
        let parent = hosts.map_or_else(Trace::root, Trace::entered);
        let link = in_headers.filter(|_| in_meta.is_some() && in_meta != in_headers);
        Self {
            parent,
            own: if telemetry::is_tracing() { parent.child() } else { parent },
            is_hosts: hosts.is_some(),
            link,
            server,
            side,
            began: (now, Instant::now()),
            version: None,
            error: None,
        }
    }

    pub fn context(&self) -> Trace {
        self.own
    }

    /// Keeps a retry in the trace of the call's first request. If the host has put it in another, that gets a link.
    pub fn join(&mut self, first: Trace) {
        if !self.own.is_in_trace_of(first) {
            self.link = Some(self.parent).filter(|_| self.is_hosts).or(self.link);
            (self.parent, self.own) = (first, if telemetry::is_tracing() { first.child() } else { first });
        }
    }

    pub fn responded(&mut self, response: &Message) {
        let is_tool_error =
            || response.result().and_then(|result| splice::get(result, &["isError"])) == Some(b"true");
        self.error = response
            .error_code()
            .map(|code| code.to_string())
            .or_else(|| is_tool_error().then(|| "tool_error".to_owned()));
    }

    pub fn end(self, request: &Message, cause: &Cause) {
        let lasted = self.began.1.elapsed();
        telemetry::metrics().inspect(|metrics| {
            metrics.call_ended(&self.server, &cause.method, self.error.as_deref(), lasted);
        });
        let named = |method| cause.name.as_ref().filter(|_| cause.method == method);
        let (tool, prompt) = (named("tools/call"), named("prompts/get"));
        let name = || tool.or(prompt).map_or_else(|| cause.method.clone(), |_| cause.to_string());
        let Some(span) = Span::new(name, Role::Server, self.own, self.parent) else { return };
        let id =
            request.raw_id().map(|id| splice::text(id, &[]).unwrap_or_else(|| String::from_utf8_lossy(id)));
        span.text("mcp.method.name", Some(&cause.method))
            .text("mcp.protocol.version", request.version().as_deref().or(self.version.as_deref()))
            .text("jsonrpc.request.id", id)
            .text("gen_ai.operation.name", tool.map(|_| "execute_tool"))
            .text("gen_ai.tool.name", tool)
            .text("gen_ai.prompt.name", prompt)
            .text("network.transport", Some(if self.side == Side::Stdio { "pipe" } else { "tcp" }))
            .text("assent.server", Some(&self.server))
            .text("rpc.response.status_code", self.error.as_ref().filter(|error| *error != "tool_error"))
            .error(self.error.as_ref())
            .link(self.link)
            .export(self.began.0, lasted);
    }
}
