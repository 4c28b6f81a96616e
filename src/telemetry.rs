//! Logs, spans and metrics. None of them holds a prompt, an answer or a secret.
//!
//! An ask may begin in one process and end in another, so its spans cannot be objects in memory. They are
//! written whole, once the ask has ended, with ids that follow from the ask's.
//!
//! `export` starts the `tracer` and the `metrics`, under one `resource`. A `span` has its place in a `trace`.
//! `health` is what the metrics say of the process itself.

mod export;
mod health;
pub mod logs;
mod metrics;
mod resource;
mod span;
mod trace;
mod tracer;

pub use self::export::{Guard, OTLP_PORTS, is_secret_variable, otlp_setting, start};
pub use self::health::{config_applied, export_failed, reload_failed};
pub use self::metrics::{Metrics, are_pushed, ledger_written, metrics};
pub use self::span::{Role, Span};
pub use self::trace::{TRACEPARENT, Trace};
pub use self::tracer::is_tracing;
