//! A host's call in its trace.

use std::sync::LazyLock;
use std::time::Instant;

use memchr::memmem::Finder;

use super::side::Side;
use crate::id::ServerName;
use crate::policy::Cause;
use crate::telemetry::{self, Role, Span, TRACEPARENT, Trace};
use crate::text::Visible;
use crate::time::Time;
use crate::wire::{Message, splice};

/// The conventions' `error.type` for a result with `isError`.
const TOOL_ERROR: &str = "tool_error";

/// The trace context in the `_meta` of some params.
pub fn trace_context_in(params: &[u8]) -> Option<Trace> {
    // Most params have none, and a search tells that many times sooner than a scan does.
    static NAME: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("traceparent"));
    NAME.find(params)?;
    Trace::parse(splice::text(params, &["_meta", TRACEPARENT.as_str()])?.as_bytes())
}

/// The span of a call that is in progress. It exists only while spans or metrics are exported.
pub struct CallSpan {
    parent: Trace,
    own: Trace,
    /// Whether the host named the parent.
    is_parent_hosts: bool,
    link: Option<Trace>,
    server: ServerName,
    side: Side,
    began: Time,
    stopwatch: Instant,
    /// The version of a legacy call's session. A modern call names its own.
    pub version: Option<String>,
    error: Option<String>,
}

impl CallSpan {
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
        let link = if in_meta.is_some() && in_meta != in_headers { in_headers } else { None };
        Self {
            parent,
            own: span_under(parent),
            is_parent_hosts: hosts.is_some(),
            link,
            server,
            side,
            began: now,
            stopwatch: Instant::now(),
            version: None,
            error: None,
        }
    }

    pub fn context(&self) -> Trace {
        self.own
    }

    /// Takes the version as a peer named it, cut to a length that a span can carry.
    pub fn set_version(&mut self, named: &str) {
        self.version = Some(Visible::name(named).to_string());
    }

    /// Keeps a retry in the trace of the call's first request. If the host has put it in another, that gets a link.
    pub fn join(&mut self, first: Trace) {
        if self.own.is_in_trace_of(first) {
            return;
        }
        if self.is_parent_hosts {
            self.link = Some(self.parent);
        }
        self.parent = first;
        self.own = span_under(first);
    }

    pub fn note_response(&mut self, response: &Message) {
        self.error = if let Some(code) = response.error_code() {
            Some(code.to_string())
        } else if response.result().and_then(|result| splice::get(result, &["isError"])) == Some(b"true") {
            Some(TOOL_ERROR.to_owned())
        } else {
            None
        };
    }

    pub fn end(self, request: &Message, cause: &Cause) {
        let lasted = self.stopwatch.elapsed();
        if let Some(metrics) = telemetry::metrics() {
            metrics.call_ended(&self.server, &cause.method, self.error.as_deref(), lasted);
        }
        let name_if = |method| if cause.method == method { cause.name.as_ref() } else { None };
        let tool = name_if("tools/call");
        let prompt = name_if("prompts/get");
        let name = || if tool.or(prompt).is_some() { cause.to_string() } else { cause.method.clone() };
        let Some(span) = Span::new(name, Role::Server, self.own, self.parent) else { return };
        let id =
            request.raw_id().map(|id| splice::text(id, &[]).unwrap_or_else(|| String::from_utf8_lossy(id)));
        span.text("mcp.method.name", Some(&cause.method))
            .text("mcp.protocol.version", request.version().as_deref().or(self.version.as_deref()))
            .text("jsonrpc.request.id", id)
            .attribute("gen_ai.operation.name", tool.map(|_| "execute_tool"))
            .text("gen_ai.tool.name", tool)
            .text("gen_ai.prompt.name", prompt)
            .attribute("network.transport", Some(if self.side == Side::Stdio { "pipe" } else { "tcp" }))
            .attribute("assent.server", Some(self.server.shared()))
            .text("rpc.response.status_code", self.error.as_ref().filter(|error| *error != TOOL_ERROR))
            .error(self.error.as_ref())
            .link(self.link)
            .export(self.began, lasted);
    }
}

/// While only metrics are exported, a call gets no span of its own, and its asks come straight under its parent.
fn span_under(parent: Trace) -> Trace {
    if telemetry::is_tracing() { parent.child() } else { parent }
}
