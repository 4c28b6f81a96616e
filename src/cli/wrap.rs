//! `assent wrap` and `assent unwrap`: put assent in front of each server in a host's own file, and take it out.

mod document;
mod entry;
mod file;
mod remote;
mod restore;
mod wrapper;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use self::document::Document;
use self::entry::{Change, Entry, Left};
use self::file::HostFile;
use self::wrapper::Wrapper;
use super::output::say;
use super::{Context, Result};
use crate::text::{Visible, count};

#[derive(clap::Args)]
struct Target {
    /// The config file of Claude Desktop, Claude Code, Cursor or VS Code.
    file: PathBuf,
    /// Show what would change, and write nothing.
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Review sampling at both stages.
    #[arg(long)]
    review: bool,
    /// Only record what would have been refused or reviewed.
    #[arg(long, conflicts_with = "review")]
    observe: bool,
    /// Wrap this HTTP server although it has no credential: it needs no sign-in. May be repeated.
    #[arg(long, value_name = "SERVER")]
    no_oauth: Vec<String>,
}

#[derive(clap::Args)]
pub struct UnwrapArgs {
    #[command(flatten)]
    target: Target,
    /// Also unwrap the entries in which `assent run` was written by hand.
    #[arg(long)]
    all: bool,
}

pub fn wrap(args: &Args, context: &Context) -> Result {
    let file = HostFile::read(&args.target.file)?;
    let mut flags = Vec::new();
    if let Some(path) = &context.source.file {
        // A config that does not load would stop every server, with the reason buried in the host's log.
        for variable in context.source.load()?.variables {
            say(format!("note: the config reads ${{{variable}}}, so the host must be started with it set"))?;
        }
        flags.extend(["--config".to_owned(), absolute(path)?]);
    }
    flags.extend(args.review.then(|| "--review".to_owned()));
    flags.extend(args.observe.then(|| "--observe".to_owned()));
    let wrapper =
        Wrapper { program: absolute(&own_path()?)?, flags, file: file.real_path(), no_oauth: &args.no_oauth };
    rewrite(&file, &args.target, "wrap", &args.no_oauth, |entry| wrapper.wrap(entry))
}

pub fn unwrap(UnwrapArgs { target, all }: &UnwrapArgs) -> Result {
    rewrite(&HostFile::read(&target.file)?, target, "unwrap", &[], |entry| restore::unwrap(entry, *all))
}

/// Changes each entry that can be changed, and says what became of every one.
fn rewrite(
    file: &HostFile,
    target: &Target,
    verb: &str,
    must_have: &[String],
    change: impl Fn(&Entry) -> std::result::Result<Change, Left>,
) -> Result {
    let path = target.file.display();
    let document =
        Document::parse(file.text()).map_err(|error| format!("{path} is not valid JSON: {error}"))?;
    let entries = Entry::all(&document).ok_or_else(|| {
        format!("{path} has no `mcpServers` or `servers`; give the file that lists the host's MCP servers")
    })?;
    if let Some(name) = must_have.iter().find(|name| !entries.iter().any(|entry| entry.name == *name)) {
        return Err(format!("{path} has no server `{name}`").into());
    }

    let done = if target.dry_run { format!("would {verb}") } else { format!("{verb}ped") };
    let (mut report, mut edits, mut changed) = (Vec::new(), Vec::new(), 0);
    for entry in &entries {
        let (outcome, detail) = match change(entry) {
            Ok(change) => {
                edits.extend(change.edits);
                changed += 1;
                (done.as_str(), change.shown)
            }
            Err(Left::AsItIs(why)) => ("kept", why),
            Err(Left::Skipped(why)) => ("skipped", why),
        };
        report.push(format!("{outcome} {entry}: {}", Visible::line(&detail, usize::MAX)));
    }
    report.push(if target.dry_run || changed == 0 {
        format!("{path} was not changed")
    } else {
        let backup = file.replace(&document.edited(edits))?;
        let servers = count(changed, "server");
        format!("{done} {servers} in {path}; restart the host. The old file is {}", backup.display())
    });
    say(report.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// This program, by the path that it was started under: a package manager's link outlives the file behind it.
fn own_path() -> std::io::Result<PathBuf> {
    let real = std::env::current_exe()?;
    let started = std::env::args_os().next().and_then(|name| which::which(name).ok());
    Ok(started.filter(|path| path.canonicalize().ok() == real.canonicalize().ok()).unwrap_or(real))
}

/// A host starts its servers in a folder of its own choosing, and often without the user's `PATH`.
fn absolute(path: &Path) -> Result<String> {
    let text = std::path::absolute(path)?.into_os_string().into_string();
    Ok(text.map_err(|_| format!("the path {} is not UTF-8, so JSON cannot hold it", path.display()))?)
}

#[cfg(test)]
mod tests;
