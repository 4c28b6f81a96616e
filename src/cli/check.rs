//! `assent check`

use std::process::ExitCode;

use super::output::say;
use super::{Context, Result};
use crate::text::count;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args, context: &Context) -> Result {
    let config = context.source.load()?;
    let file = context
        .source
        .file
        .as_ref()
        .map_or_else(|| "the default config".to_owned(), |file| file.display().to_string());
    say(format!(
        "{file} is valid: {}, and the ledger is {}",
        count(config.servers.len(), "server"),
        config.ledger.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}
