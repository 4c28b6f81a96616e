//! The arguments with which `run` and `serve` are given one server, in place of the config's.

use super::flags::Flags;
use super::outcome::Result;
use super::remote_args::RemoteArgs;
use crate::config::{Command, Source, Upstream};

#[derive(clap::Args)]
pub struct ServerArgs {
    #[command(flatten)]
    remote: RemoteArgs,
    /// Name that server. By default the name is derived from its whole command or URL.
    #[arg(long)]
    name: Option<String>,
    /// Give a variable that the config reads, where the host does not pass it on. Not for secrets: `ps` shows it.
    #[arg(long = "var", value_name = "NAME=VALUE")]
    variables: Vec<String>,
    #[command(flatten)]
    flags: Flags,
    /// The command of a stdio server, in place of the config's servers.
    #[arg(last = true, value_name = "CMD", conflicts_with = "RemoteArgs")]
    command: Vec<String>,
}

impl ServerArgs {
    pub fn apply(self, source: &mut Source) -> Result<()> {
        let remote = self.remote.remote()?;
        self.flags.apply(source);
        for pair in &self.variables {
            let (name, value) = pair.split_once('=').ok_or("--var takes NAME=VALUE")?;
            source.variables.insert(name.to_owned(), value.to_owned());
        }
        let mut words = self.command.into_iter();
        let command = words.next().map(|program| {
            Upstream::Command(Command { program, args: words.collect(), ..Command::default() })
        });
        let upstream = command.or(remote.map(Upstream::Remote));
        if upstream.is_none() && self.name.is_some() {
            return Err("--name names the server given by --url or after --, and there is none".into());
        }
        source.server = upstream.map(|upstream| (self.name, upstream));
        Ok(())
    }
}
