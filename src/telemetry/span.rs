//! A span that has ended.

use std::time::{Duration, SystemTime};

use opentelemetry::trace::{Link, SpanKind, Status};
use opentelemetry::{KeyValue, Value};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};

use super::Trace;
use crate::text::Visible;
use crate::time::Time;

pub type Role = SpanKind;

pub struct Span(SpanData);

impl Span {
    /// `None` if nobody records it.
    pub fn new(name: impl FnOnce() -> String, role: Role, own: Trace, parent: Trace) -> Option<Self> {
        if !own.sampled || !super::is_tracing() {
            return None;
        }
        Some(Self(SpanData {
            span_context: own.context(false),
            parent_span_id: parent.span.into(),
            parent_span_is_remote: false,
            span_kind: role,
            name: name().into(),
            start_time: SystemTime::UNIX_EPOCH,
            end_time: SystemTime::UNIX_EPOCH,
            attributes: Vec::with_capacity(8),
            dropped_attributes_count: 0,
            events: SpanEvents::default(),
            links: SpanLinks::default(),
            status: Status::Unset,
            instrumentation_scope: super::resource::scope(),
        }))
    }

    /// Peers choose much of this text, so it is cut short: a full queue of spans then has a bounded size.
    pub fn text(self, key: &'static str, value: Option<impl ToString>) -> Self {
        self.attribute(key, value.map(|value| Visible::line(&value.to_string(), 256).to_string()))
    }

    pub fn count(self, key: &'static str, value: Option<u64>) -> Self {
        self.attribute(key, value.map(|value| i64::try_from(value).unwrap_or(i64::MAX)))
    }

    pub fn attribute(mut self, key: &'static str, value: Option<impl Into<Value>>) -> Self {
        self.0.attributes.extend(value.map(|value| KeyValue::new(key, value)));
        self
    }

    /// Marks it as failed, if there is an `error.type`.
    pub fn error(mut self, kind: Option<impl ToString>) -> Self {
        if kind.is_some() {
            self.0.status = Status::error("");
        }
        self.text("error.type", kind)
    }

    pub fn link(mut self, other: Option<Trace>) -> Self {
        self.0.links.links.extend(other.map(|other| Link::with_context(other.context(true))));
        self
    }

    pub fn export(mut self, start: Time, lasted: Duration) {
        self.0.start_time = SystemTime::UNIX_EPOCH + start.since(Time::EPOCH);
        self.0.end_time = self.0.start_time + lasted;
        super::tracer::send(self.0);
    }
}
