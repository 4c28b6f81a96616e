//! Logs, spans and metrics. None of them holds a prompt, an answer or a secret.
//!
//! An ask may begin in one process and end in another, so its spans cannot be objects in memory. They are
//! written whole, once the ask has ended, with ids that follow from the ask's.

mod export;
pub mod logs;
mod metrics;
mod span;
mod trace;

pub use self::export::{Guard, is_secret_variable, is_tracing, otlp_setting, start};
pub use self::metrics::{Metrics, are_pushed, metrics};
pub use self::span::{Role, Span};
pub use self::trace::{TRACEPARENT, Trace};
