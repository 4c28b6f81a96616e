//! What assent costs, beside plain nginx in the same run: `cargo bench`. `docs/performance.md` has the method.
//!
//! Arguments pick the rows whose names, or whose tables' names, contain them.

#![expect(clippy::print_stdout, reason = "the tables are the result")]

mod distance;
mod host;
mod stdio_server;
mod subject;
mod table;
mod tool;
mod upstream;

use crate::upstream::Upstream;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const STUCK: std::time::Duration = std::time::Duration::from_mins(45);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let picked: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    subject::pin_self(subject::LOAD_CORE)?;
    if picked == [stdio_server::ARGUMENT] {
        return stdio_server::serve();
    }
    let upstream = Upstream::start().await?;
    tokio::time::timeout(STUCK, table::print_all(&upstream, &picked)).await?
}
