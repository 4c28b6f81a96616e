//! `${VAR}` and `${file:PATH}` in the config's values.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::address::HttpUrl;
use super::location::resolve;
use super::{Files, Problem};
use crate::id;

pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The variables that say who and where the user is, and that the official SDKs' hosts give every server. They are
/// no secrets and programs need them, so children keep them although the config reads them.
const ORDINARY: &str = "HOME LOGNAME PATH SHELL TERM USER APPDATA HOMEDRIVE HOMEPATH LOCALAPPDATA \
                        PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";
/// Messages cut what they quote, so only this many characters from the start of a word are looked for.
const QUOTATION: usize = 12;

/// Why a value could not be worked out.
#[derive(Clone, Debug)]
pub enum Unread {
    Variable(String),
    File(String),
    /// The `${…}` itself is wrong, so no environment would help.
    Syntax(&'static str),
}

impl Unread {
    /// The cause with its remedy, for whoever wrote the config.
    pub fn advice(&self) -> String {
        match self {
            Self::Variable(name) => {
                format!("the environment variable {name} is not set; set it, or write `${{{name}:-default}}`")
            }
            Self::File(why) => why.clone(),
            Self::Syntax(why) => (*why).to_owned(),
        }
    }
}

/// Reads the environment and files, and notes what was read.
pub struct Variables<'a> {
    environment: Environment<'a>,
    /// Paths are relative to it.
    folder: &'a Path,
    files: &'a mut Files,
    /// The variables that may hold secrets.
    pub read: BTreeSet<String>,
    insertions: Vec<Insertion>,
}

/// A file's content in a value that an error might quote.
struct Insertion {
    key: String,
    file: PathBuf,
    content: String,
}

impl<'a> Variables<'a> {
    pub fn new(environment: Environment<'a>, folder: &'a Path, files: &'a mut Files) -> Self {
        Self { environment, folder, files, read: BTreeSet::new(), insertions: Vec::new() }
    }

    /// Works out the value that `keys` lead to. What a variable or a file holds is not expanded in its turn.
    pub fn expand(&mut self, text: &str, keys: &[&str]) -> Result<String, Unread> {
        let mut out = String::new();
        let mut rest = text;
        // Reading goes on after a failure, so that children inherit none of the value's other variables.
        let mut failure = None;
        while let Some((before, after)) = rest.split_once("${") {
            out.push_str(before);
            if before.ends_with('$') {
                out.push('{');
                rest = after;
                continue;
            }
            let Some((inside, after)) = after.split_once('}') else {
                return Err(Unread::Syntax("`${` is never closed; write `$${` for a literal one"));
            };
            match self.look_up(inside, keys) {
                Ok(value) => out.push_str(&value),
                Err(unread) => failure = failure.or(Some(unread)),
            }
            rest = after;
        }
        match failure {
            Some(unread) => Err(unread),
            None => Ok(out + rest),
        }
    }

    /// `inside` is what stands between the braces.
    fn look_up(&mut self, inside: &str, keys: &[&str]) -> Result<String, Unread> {
        let (name, fallback) = match inside.split_once(":-") {
            Some((name, fallback)) => (name, Some(fallback)),
            None => (inside, None),
        };
        let (value, if_absent) = if let Some(path) = name.strip_prefix("file:") {
            let file = self.locate(path)?;
            let if_absent = Unread::File(format!("there is no file {}", file.display()));
            (self.read_file(file, keys)?, if_absent)
        } else {
            (self.read_variable(name), Unread::Variable(name.to_owned()))
        };
        match (value, fallback) {
            (Some(value), Some(fallback)) if value.is_empty() => Ok(fallback.to_owned()),
            (Some(value), _) => Ok(value),
            (None, Some(fallback)) => Ok(fallback.to_owned()),
            (None, None) => Err(if_absent),
        }
    }

    fn read_variable(&mut self, name: &str) -> Option<String> {
        if !ORDINARY.split(' ').any(|ordinary| ordinary.eq_ignore_ascii_case(name)) {
            self.read.insert(name.to_owned());
        }
        (self.environment)(name)
    }

    fn locate(&self, path: &str) -> Result<PathBuf, Unread> {
        if path.trim().is_empty() {
            return Err(Unread::Syntax("`${file:}` names no file; write `${file:PATH}`"));
        }
        if path.contains("${") {
            return Err(Unread::Syntax("a file's path cannot hold a variable; `~/` is the home folder"));
        }
        Ok(resolve(path.trim(), self.folder))
    }

    fn read_file(&mut self, file: PathBuf, keys: &[&str]) -> Result<Option<String>, Unread> {
        let value = self.files.read(&file).map_err(Unread::File)?;
        // The keys that are meant for secrets never quote their values, and their errors say more than ours could.
        let is_for_secrets =
            stand_in(keys).is_some() || matches!(keys, ["ledger", "url" | "signing_key" | "trusted_keys"]);
        if let Some(content) = &value
            && !is_for_secrets
        {
            self.insertions.push(Insertion { key: keys.join("."), file, content: content.clone() });
        }
        Ok(value)
    }

    /// Rewords a problem that would show what a file holds. Several kinds of value are quoted when they are wrong,
    /// and a secret's file may have been named under any key.
    pub fn conceal(&self, problem: &mut Problem) {
        let key = without_places(&problem.key);
        let is_quoted = |word: &str| {
            let start: String = word.chars().take(QUOTATION).collect();
            !start.is_empty() && problem.message.contains(&start)
        };
        let quotes = |content: &str| content.split(|c: char| !c.is_alphanumeric()).any(is_quoted);
        let mut under_key = self.insertions.iter().filter(|it| without_places(&it.key).starts_with(&key));
        if let Some(Insertion { file, .. }) = under_key.find(|it| quotes(&it.content)) {
            problem.message = format!("what the file {} holds is not valid here", file.display());
        }
    }
}

/// Problems write a place in a list as `models[0]` or as `models.0`, and insertions have none.
fn without_places(key: &str) -> String {
    let names = key.split(['.', '[', ']']).filter(|part| !part.bytes().all(|byte| byte.is_ascii_digit()));
    names.collect::<Vec<_>>().join(".")
}

/// For a key that only serves to reach a peer or to let one in: a valid value that does neither.
pub fn stand_in(keys: &[&str]) -> Option<String> {
    match keys {
        ["servers", _, own @ ..] if own.first() == Some(&"approvals") => stand_in(own),
        ["servers", _, "oauth", "issuer" | "client_metadata_url"] | ["admin", "oidc", "issuer"] => {
            Some("https://unset.invalid/unset".to_owned())
        }
        ["servers", _, "url"] | ["providers", _, "base_url"] | ["approvals", "webhook", "url"] => {
            Some(HttpUrl::STAND_IN.to_owned())
        }
        ["listen_token"]
        | ["admin", "token"]
        | ["admin", "approvers", "token"]
        | ["admin", "oidc", "client_id" | "client_secret"]
        | ["servers", _, "command" | "args" | "env" | "cwd" | "headers", ..]
        | ["servers", _, "oauth", "client_id" | "client_secret" | "private_key" | "key_id"]
        | ["providers", _, "api_key" | "headers", ..]
        | ["approvals", "webhook", "secret" | "headers", ..] => Some(format!("whsec_{}", id::random())),
        _ => None,
    }
}
