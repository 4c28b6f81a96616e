//! The command line: one file a command. This is the only module that prints.
//!
//! Besides the commands: `context` opens the ledger and the gate, `flags`, `server_args` and `remote_args` are what
//! several commands take, `input` reads, `ids` completes short ids, `output` prints, and `outcome` is what a command returns. The commands that
//! keep running share `sidecar`, which starts their background work, `reload` and `in_force`.

mod approvals;
mod block;
mod check;
mod completions;
mod context;
mod erase;
mod flags;
mod grants;
mod history;
mod ids;
mod in_force;
mod inbox;
mod input;
mod login;
mod outcome;
mod output;
mod receipts;
mod reload;
mod remote_args;
mod route;
mod run;
mod serve;
mod server_args;
mod sessions;
mod sidecar;
mod status;
mod tools;
mod usage;
mod wrap;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use self::context::{Context, or_empty};
use self::flags::LogFlags;
use self::outcome::Result;
use crate::config::{self, Needs, Source};
use crate::net::Collector;
use crate::telemetry::{self, logs};

/// Governs what MCP servers ask of a host's model and user: limits, budgets, approval and receipts.
#[derive(Parser)]
#[command(name = "assent", version)]
struct Cli {
    /// The config file. By default, assent/config.yaml in your config folder, if it exists.
    #[arg(long, global = true, env = "ASSENT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder in which to look for config.yaml, unless --config names a file.
    #[arg(long, global = true, value_name = "DIR")]
    config_dir: Option<PathBuf>,
    /// The folder of the ledger, unless the config names one. By default, assent in your state folder.
    #[arg(long, global = true, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    #[command(flatten)]
    logging: LogFlags,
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
    /// Sign in to a server by OAuth, through the browser.
    Login(login::Args),
    /// Forget a server's tokens.
    Logout(login::Args),
    /// See and decide what waits for review.
    #[command(subcommand)]
    Approvals(approvals::Command),
    /// See and take back standing consent.
    #[command(subcommand)]
    Grants(grants::Command),
    /// See and stop a principal's use of a server.
    #[command(subcommand)]
    Sessions(sessions::Command),
    /// See the tools that servers have listed, and accept those that have changed.
    #[command(subcommand)]
    Tools(tools::Command),
    /// Stop a server, a principal or everything: refuse its asks and tool calls, in every process.
    Block(block::Args),
    /// Lift the block that was made with the same flags.
    Unblock(block::Args),
    /// Erase all the prompts, answers and tool calls that the ledger keeps of one principal.
    Erase(erase::Args),
    /// Say what assent is doing: its config and ledger, each server's host, what is governed and what waits.
    Status(output::Format),
    /// List and search past asks and governed tool calls.
    History(history::Args),
    /// Read and verify the record of every ask and governed tool call.
    #[command(subcommand)]
    Receipts(receipts::Command),
    /// Report spend, budgets, and what was or would have been refused.
    Usage(usage::Args),
    /// Explain, replay and compare the choices of a model.
    #[command(subcommand)]
    Route(route::Command),
    /// Report the config's errors, or explain what it would do with an ask.
    Check(check::Args),
    /// Put assent in front of each server in a host's own config file.
    Wrap(wrap::Args),
    /// Take assent out of a host's config file.
    Unwrap(wrap::UnwrapArgs),
    /// Print a shell's completion script.
    Completions(completions::Args),
}

impl Command {
    /// Whether it talks to a peer, or vouches that the config is fit to.
    fn needs_secrets(&self) -> bool {
        match self {
            Self::Check(args) => args.needs_secrets(),
            Self::Run(_) | Self::Serve(_) | Self::Inbox(_) | Self::Wrap(_) => true,
            Self::Approvals(command) => matches!(command, approvals::Command::Test { .. }),
            _ => false,
        }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| with_dashes_tip(error).exit());
    // The other commands say for themselves what they did.
    let is_sidecar = matches!(cli.command, Command::Run(_) | Command::Serve(_) | Command::Inbox(_));
    let usual = if is_sidecar { LevelFilter::INFO } else { LevelFilter::ERROR };
    let logs = logs::start(cli.logging.log.unwrap_or(usual), cli.logging.log_format);
    let telemetry = match cli.command {
        Command::Run(_) => telemetry::start(false, Collector::for_signal),
        Command::Serve(_) | Command::Inbox(_) => telemetry::start(true, Collector::for_signal),
        _ => telemetry::Guard::default(),
    };
    let config_dir = cli.config_dir.clone().or_else(config::users_config_folder);
    let source = Source {
        file: cli.config.or_else(|| config::config_in(&config_dir?)),
        config_dir: cli.config_dir,
        state_dir: cli.state_dir,
        needs: if cli.command.needs_secrets() { Needs::Everything } else { Needs::NoSecrets },
        ..Source::default()
    };
    let mut context = Context::new(source);
    let outcome = execute(cli.command, &mut context);
    context.close();
    drop((telemetry, logs));
    outcome.unwrap_or_else(|error| output::failure(&*error))
}

/// For `assent run npx -y server`, clap would suggest putting `--` before `-y`.
fn with_dashes_tip(mut error: clap::Error) -> clap::Error {
    let takes_command =
        error.get(ContextKind::Usage).is_some_and(|usage| usage.to_string().contains("<CMD>"));
    if takes_command
        && error.kind() == ErrorKind::UnknownArgument
        && error.get(ContextKind::SuggestedArg).is_none()
    {
        let tip = "a server's whole command goes after `--`, as in `-- npx -y some-server`";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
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
            Command::Login(args) => login::login(args, context).await,
            Command::Logout(args) => login::logout(args, context).await,
            Command::Approvals(command) => approvals::run(command, context).await,
            Command::Grants(command) => grants::run(command, context).await,
            Command::Sessions(command) => sessions::run(command, context).await,
            Command::Tools(command) => tools::run(command, context).await,
            Command::Block(args) => block::block(args, context).await,
            Command::Unblock(args) => block::unblock(args, context).await,
            Command::Erase(args) => erase::run(args, context).await,
            Command::Status(format) => status::run(format, context).await,
            Command::History(args) => or_empty(history::run(args, context).await),
            Command::Receipts(command) => receipts::run(command, context).await,
            Command::Usage(args) => or_empty(usage::run(args, context).await),
            Command::Route(command) => route::run(command, context).await,
            Command::Check(args) => check::run(&args, context).await,
            Command::Wrap(args) => wrap::wrap(&args, &context.source),
            Command::Unwrap(args) => wrap::unwrap(&args),
            Command::Completions(args) => completions::run(&args, Cli::command()),
        }
    });
    runtime.block_on(crate::oauth::finish_refreshes());
    // A read from a terminal cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests;
