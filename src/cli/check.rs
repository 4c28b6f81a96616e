//! `assent check`

pub(super) mod ask;
pub(super) mod forecast;
pub(super) mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use super::context::Context;
use super::outcome::Result;
use super::output::say;
use crate::config::Config;
use crate::text::count;
use crate::{approval, config};

#[derive(clap::Args)]
pub struct Args {
    /// The config file, in place of --config.
    #[arg(value_name = "CONFIG")]
    path: Option<PathBuf>,
    #[command(flatten)]
    ask: ask::Args,
    /// Let secrets be unset, as they are on a machine that only deploys the config.
    #[arg(long)]
    no_secrets: bool,
    /// Print a JSON Schema: the config's, unless another is named.
    #[arg(long, conflicts_with = "file", value_name = "OF", num_args = 0..=1, default_missing_value = "config")]
    schema: Option<Schema>,
}

impl Args {
    pub fn needs_secrets(&self) -> bool {
        self.ask.file.is_none() && !self.no_secrets
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Schema {
    Config,
    WebhookEvent,
    Decision,
}

pub async fn run(args: &Args, context: &mut Context) -> Result {
    context.source.file = args.path.clone().or(context.source.file.take());
    match (args.schema, &args.ask.file) {
        (Some(schema), _) => print_schema(schema)?,
        (None, Some(file)) => ask::explain(file, &args.ask, &context.source)?,
        (None, None) => {
            let config = context.source.load()?;
            let file = context.source.file.as_ref().map(|file| file.display().to_string());
            say(format!(
                "{} is valid: {}, and the ledger is {}",
                file.as_deref().unwrap_or("the default config"),
                count(config.servers.len(), "server"),
                config.ledger
            ))?;
            if args.needs_secrets() {
                super::login::report(&config).await?;
            }
            print_tool_policies(&config)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print_tool_policies(config: &Config) -> Result<()> {
    let mut servers: Vec<_> =
        config.servers.iter().map(|(name, server)| (name.as_str(), &server.terms)).collect();
    if servers.is_empty() {
        servers.push(("any server", &config.default_terms));
    }
    for (name, terms) in servers {
        if let Some(summary) = tools::summary(terms) {
            say(format!("{name}: {summary}"))?;
        }
    }
    Ok(())
}

fn print_schema(which: Schema) -> Result<()> {
    let [event, decision] = approval::schemas();
    let schema = match which {
        Schema::Config => config::schema(),
        Schema::WebhookEvent => event,
        Schema::Decision => decision,
    };
    Ok(say(serde_json::to_string_pretty(&schema)?)?)
}
