//! Puts `assent run` in front of one entry.

use std::path::Path;

use jsonc_parser::ast::ObjectProp;

use super::document::{Edit, string};
use super::entry::{Change, Entry, Launch, Left, is_assent, shown_command};
use super::hosts::Dialect;
use super::oauth::{HostOAuth, SECRET_VARIABLE};
use super::remote::{Remote, TYPE_VARIABLE, URL_KEY_VARIABLE, URL_VARIABLE, shown_url};
use crate::config::may_be_secret;
use crate::id::{Digest, ServerName};
use crate::wire::splice::quote;

pub struct Wrapper<'a> {
    /// The path of assent.
    pub program: String,
    /// For `assent run`.
    pub flags: Vec<String>,
    /// The host's file.
    pub file: &'a Path,
    /// The HTTP servers that are known to need no sign-in.
    pub no_oauth: &'a [String],
}

impl Wrapper<'_> {
    pub fn wrap(&self, entry: &Entry) -> Result<Change, Left> {
        entry.check_keys()?;
        let kind = entry.text("type")?.map(|(_, kind)| kind);
        match (entry.launch()?, entry.url()?, kind) {
            (Some(launch), ..) if is_assent(launch.program) => Err(self.already_wrapped(&launch)),
            (Some(launch), None, None | Some("stdio" | "local")) => self.wrap_command(entry, &launch),
            (
                None,
                Some((property, url)),
                None | Some("http" | "streamable-http" | "streamableHttp" | "sse" | "remote"),
            ) => self.wrap_remote(entry, property, url),
            (Some(_), Some(_), _) => Err("it has both `command` and `url`; keep one".into()),
            (None, None, _) => Err("it has no `command` or `url`".into()),
            (.., kind) => {
                Err(format!("assent cannot reach it as type `{}`", kind.unwrap_or_default()).into())
            }
        }
    }

    /// Its flags stay, so that wrapping a file again for one new server never drops a review from the others.
    fn already_wrapped(&self, &Launch { program, args, .. }: &Launch) -> Left {
        let own = args.iter().filter_map(string).take_while(|arg| *arg != "--").collect::<Vec<_>>();
        let lacks_flags = self.flags.iter().any(|flag| !own.contains(&flag.as_str()));
        Left::AsItIs(match (lacks_flags, program == self.program) {
            (true, _) => "already wrapped, with other flags; unwrap first to change them".to_owned(),
            (false, true) => "already wrapped".to_owned(),
            (false, false) => format!("already wrapped, by {program}; unwrap first to use this assent"),
        })
    }

    fn wrap_command(&self, entry: &Entry, launch: &Launch) -> Result<Change, Left> {
        let &Launch { command, program, args } = launch;
        if program.is_empty() || program.trim() != program {
            return Err("its `command` is empty, or has spaces around it".into());
        }
        if is_command_line(program) {
            return Err("its `command` is a whole command line; move the arguments to `args`".into());
        }
        if entry.is_true("sandboxEnabled") {
            return Err("the host runs it in a sandbox, where assent could not write its ledger".into());
        }
        if entry.is_true("remote") {
            return Err("the host may start it on another machine, where this assent is not".into());
        }
        let document = entry.document;
        let mut words = self.run(entry, std::iter::once(program).chain(args.iter().filter_map(string)));
        words.push("--".to_owned());
        let mut members = quoted(&words);
        let edits = if entry.dialect == Dialect::Opencode {
            members.insert(0, quote(&self.program));
            vec![document.prepend(&command.value, &members)]
        } else {
            members.push(document.source(&command.value).to_owned());
            let args = match entry.get("args") {
                Some(args) => document.prepend(&args.value, &members),
                None => entry.add_list(command, "args", &members),
            };
            vec![Edit::replace(&command.value, quote(&self.program)), args]
        };
        Ok(Change { edits, shown: self.shown(&words, &shown_command(program, args.len())) })
    }

    /// `headers` becomes `env` where it stands, so the host goes on expanding its variables in each value.
    fn wrap_remote(&self, entry: &Entry, property: &ObjectProp, url: &str) -> Result<Change, Left> {
        let (document, dialect, remote) = (entry.document, entry.dialect, Remote::read(entry, url)?);
        let oauth = self.oauth_for(entry, &remote)?;
        let mut words = self.run(entry, [url]);
        let mut variables = Vec::new();
        let mut edits = vec![document.rename(property, "command")];
        if property.name.as_str() != "url" {
            variables.push(document.member(URL_KEY_VARIABLE, &quote(property.name.as_str())));
        }
        if let Some((kind, name)) = entry.text("type")? {
            edits.push(Edit::replace(&kind.value, quote(dialect.stdio_type())));
            if name != dialect.http_type() {
                variables.push(document.member(TYPE_VARIABLE, document.source(&kind.value)));
            }
        }
        for (header, variable) in &remote.headers {
            edits.push(document.rename(header, variable));
            words.extend(["--header-env".to_owned(), format!("{}={variable}", header.name.as_str())]);
        }
        words.extend(remote.inherited.words());
        if let Some(oauth) = &oauth {
            words.push("--oauth".to_owned());
            words.extend(oauth.words.iter().cloned());
            variables
                .extend(oauth.secret.map(|secret| document.member(SECRET_VARIABLE, document.source(secret))));
        }
        // Every user of a machine can read a process's arguments.
        let written_url = document.source(&property.value);
        let (flag, last, shown) = if may_be_secret(url) {
            variables.push(document.member(URL_VARIABLE, written_url));
            ("--url-env", quote(URL_VARIABLE), URL_VARIABLE.to_owned())
        } else {
            ("--url", written_url.to_owned(), shown_url(url))
        };
        words.push(flag.to_owned());
        let (program, args) = (quote(&self.program), [quoted(&words), vec![last]].concat());
        if dialect == Dialect::Opencode {
            edits.push(Edit::replace(&property.value, format!("[{program}, {}]", args.join(", "))));
        } else {
            edits.extend([Edit::replace(&property.value, program), entry.add_list(property, "args", &args)]);
        }

        let headers = entry.get(dialect.headers());
        if let Some(headers) = headers {
            edits.push(document.rename(headers, dialect.env()));
        }
        if !variables.is_empty() {
            edits.push(match headers {
                Some(headers) => document.prepend(&headers.value, &variables),
                None => entry.add_object(property, dialect.env(), &variables),
            });
        }
        if dialect == Dialect::Codex {
            edits.extend(remote.inherited.wrap(entry, property));
        }
        let mut shown = self.shown(&words, &shown);
        if oauth.is_some_and(|oauth| oauth.may_lack_redirect()) {
            shown
                .push_str(" (its client must allow the redirect URI http://127.0.0.1/callback, on any port)");
        }
        Ok(Change { edits, shown })
    }

    /// `--oauth` does nothing until a server asks for a sign-in, so every server that might ask gets it.
    fn oauth_for<'e>(&self, entry: &Entry<'e>, remote: &Remote) -> Result<Option<HostOAuth<'e>>, Left> {
        if self.no_oauth.iter().any(|name| name == entry.name) || HostOAuth::is_off(entry) {
            return Ok(None);
        }
        match HostOAuth::read(entry)? {
            Some(_) if remote.has_authorization() => {
                Err("it signs in with OAuth and has an `Authorization` header too; keep one".into())
            }
            None if remote.may_use_oauth() => Ok(Some(HostOAuth::default())),
            settings => Ok(settings),
        }
    }

    /// Grants and budgets go by name, and all hosts share one ledger. Two files can each have a `db`, even with
    /// the same relative command, so the name ends in a digest of where the entry is and what it reaches.
    fn run<'w>(&self, entry: &Entry, upstream: impl IntoIterator<Item = &'w str>) -> Vec<String> {
        let place = [&self.file.to_string_lossy(), entry.project.unwrap_or_default(), entry.name];
        let digest = Digest::of_parts([Digest::of_parts(place), Digest::of_parts(upstream)]);
        let name = ServerName::derived(entry.name, &digest);
        ["run".to_owned(), "--name".to_owned(), name.to_string()]
            .into_iter()
            .chain(self.flags.clone())
            .collect()
    }

    fn shown(&self, words: &[String], last: &str) -> String {
        format!("{} {} {last}", self.program, words.join(" "))
    }
}

fn quoted(words: &[String]) -> Vec<String> {
    words.iter().map(|word| quote(word)).collect()
}

/// Cursor splits `"command": "npx -y server"` into words. A path may have spaces too, but starts with a folder.
fn is_command_line(command: &str) -> bool {
    command.split_once(' ').is_some_and(|(first, _)| {
        let has_arguments = [" -", " /", " ./", " $"].iter().any(|start| command.contains(start));
        let is_path = first.contains(['/', '\\']) && !has_arguments && !Path::new(first).is_file();
        !is_path && !Path::new(command).is_file()
    })
}
