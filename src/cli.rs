//! The command line: one file a command. This is the only module that prints.

mod check;
mod inbox;
mod output;
mod receipts;
mod run;
mod serve;
mod sidecar;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::config::{Config, Source};
use crate::gate::Gate;
use crate::ledger::Ledger;
use crate::time::Clock;

/// A command's failure, worded for the person who ran it.
type Result<T = ExitCode> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Governs what MCP servers ask of a host's model and user: limits, budgets, approval and receipts.
#[derive(Parser)]
#[command(name = "assent", version)]
struct Cli {
    /// The config file. No command needs one.
    #[arg(long, global = true, env = "ASSENT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// How much to log on stderr: off, error, warn, info or debug.
    #[arg(long, global = true, env = "ASSENT_LOG", value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Speak stdio to the host, for one server.
    Run(run::Args),
    /// Speak Streamable HTTP to hosts, for every server, and open the admin port.
    Serve(serve::Args),
    /// Open the admin port alone, over the same ledger.
    Inbox(inbox::Args),
    /// Read and verify the record of every ask.
    #[command(subcommand)]
    Receipts(receipts::Command),
    /// Report the config's errors.
    Check(check::Args),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let logs = crate::telemetry::start(cli.log);
    let mut context = Context { source: Source { file: cli.config, ..Source::default() }, ledger: None };
    let outcome = execute(cli.command, &mut context);
    // The tasks are gone, and what they left waiting is being parked.
    context.ledger.inspect(Ledger::close);
    drop(logs);
    outcome.unwrap_or_else(|error| output::failure(&*error))
}

/// One thread moves all traffic. The ledger and large checks have threads of their own.
fn execute(command: Command, context: &mut Context) -> Result {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Run(args) => run::run(args, context).await,
            Command::Serve(args) => serve::run(args, context).await,
            Command::Inbox(args) => inbox::run(args, context).await,
            Command::Receipts(command) => receipts::run(command, context).await,
            Command::Check(args) => check::run(&args, context),
        }
    });
    // A read from a terminal cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    outcome
}

/// What every command starts from.
struct Context {
    source: Source,
    ledger: Option<Ledger>,
}

impl Context {
    /// Loads the config, and starts its ledger, which is made if it does not exist.
    fn open(&mut self) -> Result<(Config, Arc<Gate>)> {
        let config = self.source.load()?;
        let ledger = self.ledger.insert(Ledger::start(&config.ledger)?).clone();
        Ok((config, Gate::new(ledger, Clock::System)))
    }
}
