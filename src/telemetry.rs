//! Logs. They go to stderr, and never hold a prompt, an answer or a secret.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};

/// How many lines may wait for a slow reader of stderr. Past it they are dropped, and traffic keeps flowing.
const BACKLOG: usize = 8192;

/// Starts logging. Dropping the guard writes what is left.
pub fn start(level: LevelFilter) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(BACKLOG)
        .thread_name("log")
        .finish(std::io::stderr());
    let format = tracing_subscriber::fmt().with_writer(writer).with_max_level(level).with_target(false);
    // At a terminal the time is noise, and anywhere else it is needed.
    drop(if std::io::stderr().is_terminal() { format.without_time().try_init() } else { format.try_init() });
    guard
}
