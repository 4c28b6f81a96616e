//! `assent completions`

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will load the script.
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result {
    // `generate` panics if a write fails, as it does under `| head`.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "assent", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
