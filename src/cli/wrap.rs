//! `assent wrap` and `assent unwrap`: put assent in front of each server in a host's own file, and take it out.
//!
//! `hosts` is the table of the hosts. A host's `file` is parsed as a `document`, from JSON or `toml`, which has an
//! `entry` for each server. `wrapper` edits one entry, with the `paths` that it needs, and `restore` undoes that.
//! `remote`, `oauth` and `inherited` are what both must know of an HTTP server.

mod document;
mod entry;
mod file;
mod hosts;
mod inherited;
mod oauth;
mod paths;
mod remote;
mod restore;
mod toml;
mod wrapper;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use self::document::Document;
use self::entry::{Change, Entry, Left};
use self::file::HostFile;
use self::hosts::HOSTS;
pub use self::remote::TYPE_VARIABLE;
use self::wrapper::Wrapper;
use super::flags::{Forwarded, KEY_VARIABLE};
use super::outcome::Result;
use super::output::say;
use crate::config::{Command, Config, Needs, Source, Upstream};
use crate::text::{Visible, count};

#[derive(clap::Args)]
struct Target {
    /// A host's config file. With none, show what would change in each known host's, and write nothing.
    file: Option<PathBuf>,
    /// Show what would change, and write nothing.
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    for_run: Forwarded,
    /// Wrap this HTTP server without --oauth: assent is never to sign in to it. May be repeated.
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

/// What is done to each entry of a file.
struct Rewrite<'a> {
    verb: &'static str,
    /// The servers that the command line names.
    must_have: &'a [String],
    change: &'a dyn Fn(&HostFile, &Entry) -> std::result::Result<Change, Left>,
}

/// What would become of one file.
struct Plan {
    /// A line for each entry.
    lines: Vec<String>,
    changed: usize,
    text: String,
}

pub fn wrap(args: &Args, source: &Source) -> Result {
    // A config that does not load would stop every server, with the reason buried in the host's log.
    let any_server = (None, Upstream::Command(Command::default()));
    let mut source = Source { server: Some(any_server), needs: Needs::OneServer(None), ..source.clone() };
    args.for_run.flags.apply(&mut source);
    let config = source.load()?;

    let flags = [paths::flags(&source, &config)?, args.for_run.words.clone()].concat();
    let program = paths::own()?;
    let change = |file: &HostFile, entry: &Entry| {
        let (program, flags) = (program.clone(), flags.clone());
        Wrapper { program, flags, file: file.real_path(), no_oauth: &args.no_oauth }.wrap(entry)
    };
    Rewrite { verb: "wrap", must_have: &args.no_oauth, change: &change }.run(&args.target)?;
    if let Some(file) = &source.file {
        say(format!("the config is {}", file.display()))?;
    }
    say_how_to_give_keys(&source, &config)?;
    Ok(ExitCode::SUCCESS)
}

pub fn unwrap(UnwrapArgs { target, all }: &UnwrapArgs) -> Result {
    Rewrite { verb: "unwrap", must_have: &[], change: &|_, entry| restore::unwrap(entry, *all) }
        .run(target)?;
    Ok(ExitCode::SUCCESS)
}

/// No secret's value is written into a host's file, so the user is told what the host must provide.
fn say_how_to_give_keys(source: &Source, config: &Config) -> Result<()> {
    for variable in config.variables.iter().filter(|variable| paths::path_in(variable).is_none()) {
        say(format!(
            "note: the config reads ${{{variable}}}, which is not written, and a host passes on few variables. Save \
             the value in a file that only you can read, and write ${{file:PATH}} in its place"
        ))?;
    }
    if source.model.is_some() {
        say(format!(
            "note: no key is written. If the model needs one, save it in a file that only you can read, and list the \
             model in the config with `api_key: ${{file:PATH}}` in place of --model; or set {KEY_VARIABLE} in each \
             entry's `env`"
        ))?;
    }
    Ok(())
}

impl Rewrite<'_> {
    fn run(&self, target: &Target) -> Result<()> {
        match &target.file {
            Some(path) => self.rewrite(path, target.dry_run),
            None => self.survey(),
        }
    }

    /// Changes each entry that can be changed, and says what became of every one.
    fn rewrite(&self, path: &Path, is_dry_run: bool) -> Result<()> {
        let (file, shown) = (HostFile::read(path)?, path.display());
        let done = if is_dry_run { format!("would {}", self.verb) } else { format!("{}ped", self.verb) };
        let plan = self.plan(&file, &done, self.must_have).map_err(|why| format!("{shown} {why}"))?;
        let Plan { mut lines, changed, text } = plan.ok_or_else(|| {
            format!("{shown} has no list of servers, such as `mcpServers`; `assent wrap` finds the files that have one")
        })?;
        lines.push(if is_dry_run || changed == 0 {
            format!("{shown} was not changed")
        } else {
            let backup = file.replace(&text)?;
            let servers = count(changed, "server");
            format!("{done} {servers} in {shown}; restart the host. The old file is {}", backup.display())
        });
        Ok(say(lines.join("\n"))?)
    }

    /// Says what would change in each known host's files. One that cannot be read does not hide the others.
    fn survey(&self) -> Result<()> {
        let verb = self.verb;
        let mut seen = BTreeSet::new();
        for host in &HOSTS {
            // In the home folder, a project's file is the user's own.
            for path in host.files().filter(|path| seen.insert(path.clone())) {
                say(format!("{}: {}", host.name, path.display()))?;
                let plan = HostFile::read(&path).and_then(|file| {
                    self.plan(&file, &format!("would {verb}"), &[]).map_err(|why| format!("it {why}"))
                });
                let lines = match plan {
                    Ok(Some(plan)) if !plan.lines.is_empty() => plan.lines,
                    Ok(_) => vec!["it lists no servers".to_owned()],
                    Err(why) => vec![why],
                };
                say(format!("  {}", lines.join("\n  ")))?;
            }
        }
        if seen.is_empty() {
            let hosts = HOSTS.map(|host| host.name).join(", ");
            return Err(format!("found no config of {hosts}; name the file: assent {verb} FILE").into());
        }
        Ok(say(format!(
            "Nothing was changed. To {verb} a file's servers, quit its host and run: assent {verb} FILE"
        ))?)
    }

    /// `None` if the file has no place for servers. An error goes on from the file's name.
    fn plan(&self, file: &HostFile, done: &str, must_have: &[String]) -> Result<Option<Plan>, String> {
        let document = Document::parse(file.text(), file.syntax()).map_err(|why| format!("is {why}"))?;
        let Some(entries) = Entry::all(&document) else { return Ok(None) };
        if let Some(name) = must_have.iter().find(|name| !entries.iter().any(|entry| entry.name == *name)) {
            return Err(format!("has no server `{name}`"));
        }
        let (mut lines, mut edits, mut changed) = (Vec::new(), Vec::new(), 0);
        for entry in &entries {
            let (outcome, detail) = match (self.change)(file, entry) {
                Ok(change) => {
                    edits.extend(change.edits);
                    changed += 1;
                    (done, change.shown)
                }
                Err(Left::AsItIs(why)) => ("kept", why),
                Err(Left::Skipped(why)) => ("skipped", why),
            };
            lines.push(format!("{outcome} {entry}: {}", Visible::line(&detail, usize::MAX)));
        }
        let text = document.edited(edits);
        // A host that cannot read its file loses all of its settings.
        if let Err(why) = Document::parse(&text, file.syntax()) {
            return Err(format!(
                "is laid out in a way that assent cannot edit, since the result would be {why}"
            ));
        }
        Ok(Some(Plan { lines, changed, text }))
    }
}

#[cfg(test)]
mod tests;
