//! A server's entry: how to reach it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::address::is_loopback;
use super::approvals::ServerApprovals;
use super::oauth::OAuth;
use super::secret::hidden;
use super::{Headers, HttpUrl, Policy, Rotating};
use crate::id::{Digest, ServerName};

/// A server: either a `command` or a `url`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Server")]
pub(super) struct Entry {
    /// The program of a stdio server.
    command: Option<String>,
    args: Vec<String>,
    /// Variables to add to the program's environment.
    env: BTreeMap<String, String>,
    /// The program's working folder, relative to the config file.
    cwd: Option<PathBuf>,
    /// The endpoint of an HTTP server.
    url: Option<HttpUrl>,
    /// Sent with every request, in place of the host's headers of the same name.
    headers: Headers,
    /// A PEM file of the authorities to trust, in place of the system's.
    ca: Option<PathBuf>,
    /// Makes assent the server's OAuth client. `{}` is enough for most servers.
    oauth: Option<OAuth>,
    /// `sse` means the HTTP+SSE transport of 2024-11-05. With any other, assent finds the transport by itself.
    #[serde(rename = "type")]
    transport: Option<String>,
    pub(super) approvals: ServerApprovals,
    /// Overrides the top-level policy, key by key.
    #[serde(rename = "policy")]
    _policy: Policy,
}

hidden!(Entry);

impl Entry {
    pub(super) fn upstream(&self, folder: &Path) -> Result<Upstream, &'static str> {
        let for_command = !self.args.is_empty() || !self.env.is_empty() || self.cwd.is_some();
        let for_url = !self.headers.0.is_empty() || self.ca.is_some() || self.oauth.is_some();
        match (&self.command, &self.url) {
            (Some(_), Some(_)) => Err("it has both `command` and `url`; keep one"),
            (None, None) => Err("add a `command` or a `url`"),
            (Some(_), None) if for_url => {
                Err("`oauth`, `headers` and `ca` go with `url`, not with `command`; remove them")
            }
            (None, Some(_)) if for_command => {
                Err("`args`, `env` and `cwd` go with `command`, not with `url`; remove them")
            }
            (Some(program), None) => Ok(Upstream::Command(Command {
                program: program.clone(),
                args: self.args.clone(),
                env: self.env.clone(),
                cwd: self.cwd.as_ref().map(|cwd| folder.join(cwd)),
            })),
            (None, Some(url)) => Ok(Upstream::Remote(Remote {
                url: url.clone(),
                is_old_sse: self.transport.as_deref() == Some("sse"),
                headers: Rotating::new(self.headers.clone()),
                ca: self.ca.as_ref().map(|ca| folder.join(ca)),
                oauth: self.oauth.clone().map(Arc::new),
            })),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Upstream {
    Command(Command),
    Remote(Remote),
}

/// A stdio server.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Command {
    pub program: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
}

/// Shows the program only: arguments and variables may be secrets.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command").field("program", &self.program).finish_non_exhaustive()
    }
}

/// An HTTP server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    pub url: HttpUrl,
    /// Whether it is known to speak HTTP+SSE, so that Streamable HTTP is not tried.
    pub is_old_sse: bool,
    pub headers: Rotating<Headers>,
    pub ca: Option<PathBuf>,
    pub oauth: Option<Arc<OAuth>>,
}

impl Remote {
    /// Takes the credentials of the same server in a newer config.
    pub(super) fn rotate_to(&self, newer: &Self) {
        self.headers.rotate_to(&newer.headers);
        let (Some(own), Some(newer)) = (&self.oauth, &newer.oauth) else { return };
        for pair in [(&own.client_secret, &newer.client_secret), (&own.private_key, &newer.private_key)] {
            if let (Some(own), Some(newer)) = pair {
                own.rotate_to(newer);
            }
        }
    }
}

impl Upstream {
    /// Where an HTTP server is, in words that mean the same on every machine. Each pod has a loopback of its own.
    pub fn address(&self) -> String {
        let Self::Remote(Remote { url, .. }) = self else { return String::new() };
        let machine =
            if is_loopback(&url.0) { whoami::hostname().unwrap_or_default() } else { String::new() };
        format!("{machine} {}", url.0)
    }

    /// A name for a server that was given none. It ends in a digest of the whole command or URL, so that two
    /// servers never share grants or budgets.
    pub fn derived_name(&self) -> ServerName {
        let (hint, digest) = match self {
            Self::Remote(remote) => {
                (remote.url.0.host_str().unwrap_or_default(), Digest::of(remote.url.0.as_str()))
            }
            Self::Command(command) => {
                (command.hint(), Digest::of_parts(std::iter::once(&command.program).chain(&command.args)))
            }
        };
        ServerName::derived(hint, &digest)
    }
}

impl ServerName {
    const DIGITS: usize = 12;

    /// A valid name, which reads like `hint` and is told apart by `digest`.
    pub fn derived(hint: &str, digest: &Digest) -> Self {
        let words: Vec<_> =
            hint.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let slug: String = words.join("-").to_ascii_lowercase().chars().take(32).collect();
        format!("{slug}-{}", digest.short(Self::DIGITS)).trim_start_matches('-').into()
    }

    /// The name without the digest that ends a derived one. It is for people to read: two servers may share it.
    pub fn plain(&self) -> &str {
        let own = self.as_str();
        match own.rsplit_once('-') {
            Some((plain, _)) if Self::is_derived(own) => plain,
            _ => own,
        }
    }

    /// Whether `name` is this name, with or without its digest.
    pub fn goes_by(&self, name: &str) -> bool {
        self.as_str() == name || self.plain() == name
    }

    /// Whether `name` ends as those do that [`Self::derived`] makes.
    pub fn is_derived(name: &str) -> bool {
        let end = name.rsplit('-').next().unwrap_or_default();
        end.len() == Self::DIGITS && end.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl Command {
    /// Finds the program as a shell would. On Windows that is how `npx` becomes `npx.cmd`.
    pub fn locate(&self) -> Result<PathBuf, String> {
        let path = self.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        let folder = std::path::absolute(self.cwd.as_deref().unwrap_or(Path::new("."))).unwrap_or_default();
        let found = if cfg!(windows) && std::env::var_os("PATHEXT").is_none_or(|list| list.is_empty()) {
            with_usual_extensions(&self.program, &path.unwrap_or_default(), &folder)
        } else {
            which::which_in(&self.program, path, folder).ok()
        };
        found.ok_or_else(|| {
            let hint = if self.program.contains(' ') {
                "put its arguments in `args`"
            } else {
                "install it, or give its full path"
            };
            format!(
                "cannot start `{}`: the command was not found, or is not executable; {hint}",
                self.program
            )
        })
    }

    /// The program's name or, for a launcher such as `npx`, the name of what it launches.
    fn hint(&self) -> &str {
        fn stem(path: &str) -> &str {
            let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
            name.split(['.', '@']).next().unwrap_or(name)
        }
        let program = stem(&self.program);
        let launches = ["npx", "bunx", "uvx", "node", "python", "python3"].contains(&program);
        let target = self.args.iter().find(|arg| !["-y", "--yes", "-m", "-u"].contains(&arg.as_str()));
        target.filter(|arg| launches && !arg.starts_with('-')).map_or(program, |arg| stem(arg))
    }
}

/// Finds a program on Windows where a host has not passed on `PATHEXT`, which lists the extensions to try.
fn with_usual_extensions(program: &str, path: &OsStr, folder: &Path) -> Option<PathBuf> {
    const USUAL: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];
    // The bare name is never tried: beside `npx.cmd` lies `npx`, a script for Unix.
    let names = if USUAL.iter().any(|extension| program.to_ascii_lowercase().ends_with(extension)) {
        vec![program.to_owned()]
    } else {
        USUAL.iter().map(|extension| format!("{program}{extension}")).collect()
    };
    let places: Vec<_> = if program.contains(['/', '\\']) {
        vec![folder.to_owned()]
    } else {
        std::env::split_paths(path).filter(|place| place.is_absolute()).collect()
    };
    places.iter().flat_map(|place| names.iter().map(|name| place.join(name))).find(|file| file.is_file())
}

/// A name stands in URLs and logs as it is.
pub(super) fn check_name(name: &str) -> Result<ServerName, &'static str> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if plain && (1..=64).contains(&name.len()) && !name.starts_with('.') {
        Ok(name.into())
    } else {
        Err("a server's name is 1 to 64 ASCII letters, digits, dashes, underscores or dots; rename it")
    }
}
