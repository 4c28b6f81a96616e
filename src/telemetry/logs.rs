//! The log. It goes to stderr.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// How many lines may wait for a slow reader of stderr. Past it they are dropped, and traffic keeps flowing.
const BACKLOG: usize = 8192;

crate::text::named_enum! {
    pub enum Format {
        Text = "text",
        Json = "json",
    }
}

/// Starts logging. Dropping the guard writes what is left.
pub fn start(level: LevelFilter, format: Format) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(BACKLOG)
        .thread_name("log")
        .finish(std::io::stderr());
    let log = tracing_subscriber::fmt().with_writer(writer).with_max_level(level).with_target(false);
    // OpenTelemetry's own debug lines would drown assent's.
    let targets =
        Targets::new().with_default(level).with_target("opentelemetry", level.min(LevelFilter::WARN));
    drop(match format {
        Format::Json => log.json().flatten_event(true).finish().with(targets).try_init(),
        // At a terminal the time is noise, and anywhere else it is needed.
        Format::Text if std::io::stderr().is_terminal() => {
            log.without_time().finish().with(targets).try_init()
        }
        Format::Text => log.finish().with(targets).try_init(),
    });
    guard
}
