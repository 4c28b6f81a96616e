//! A server's entry in a host's file: how to read one, and what can become of one.

use std::collections::BTreeSet;
use std::fmt;

use jsonc_parser::ast::{ObjectProp, Value};

use super::document::{Document, Edit, properties, property, string};
use super::hosts::{Dialect, HOSTS};
use crate::text::Visible;

/// The keys under which hosts have an HTTP server's URL. Gemini CLI has the second, and Windsurf the third.
pub const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];

pub struct Entry<'a> {
    pub document: &'a Document<'a>,
    pub dialect: Dialect,
    pub project: Option<&'a str>,
    pub name: &'a str,
    pub value: &'a Value<'a>,
}

/// What the host starts for an entry.
pub struct Launch<'a> {
    pub command: &'a ObjectProp<'a>,
    pub program: &'a str,
    pub args: &'a [Value<'a>],
}

pub struct Change {
    pub edits: Vec<Edit>,
    /// What the host will start or call. It leaves out arguments, variables and a URL's path: any may be a secret.
    pub shown: String,
}

/// Why an entry is not changed.
pub enum Left {
    /// There is nothing to do.
    AsItIs(String),
    /// Changing it might break it.
    Skipped(String),
}

impl<T: Into<String>> From<T> for Left {
    fn from(why: T) -> Self {
        Self::Skipped(why.into())
    }
}

impl<'a> Entry<'a> {
    /// Every entry, or `None` if the document has no place for any.
    pub fn all(document: &'a Document<'a>) -> Option<Vec<Self>> {
        let root = document.root.as_ref()?;
        // A file is told by what is in it, since it can have any name. Several hosts have the same section.
        let mut seen = BTreeSet::new();
        let mut lists = Vec::new();
        for host in &HOSTS {
            for section in host.sections.iter().filter(|section| seen.insert(**section)) {
                lists.extend(lists_at(root, section).into_iter().map(|list| (host.dialect, list)));
            }
        }
        if lists.is_empty() {
            return None;
        }
        let mut entries = Vec::new();
        for (dialect, (project, list)) in lists {
            for server in properties(list) {
                // VS Code has settings under `mcp`, where opencode has its servers. Only a server has a `type`.
                if dialect != Dialect::Opencode || property(&server.value, "type").is_some() {
                    let name = server.name.as_str();
                    entries.push(Self { document, dialect, project, name, value: &server.value });
                }
            }
        }
        Some(entries)
    }

    pub fn get(&self, key: &str) -> Option<&'a ObjectProp<'a>> {
        property(self.value, key)
    }

    /// A property that must be a string if it is there, with that string.
    pub fn text(&self, key: &str) -> Result<Option<(&'a ObjectProp<'a>, &'a str)>, Left> {
        let Some(found) = self.get(key) else { return Ok(None) };
        Ok(Some((found, string(&found.value).ok_or_else(|| format!("its `{key}` is not a string"))?)))
    }

    pub fn launch(&self) -> Result<Option<Launch<'a>>, Left> {
        let Some(command) = self.get("command") else { return Ok(None) };
        let list = |property: &'a ObjectProp<'a>| {
            let not_a_list = || format!("its `{}` is not a list", property.name.as_str());
            property.value.as_array().map(|list| list.elements.as_slice()).ok_or_else(not_a_list)
        };
        let (program, args) = if self.dialect == Dialect::Opencode {
            list(command)?.split_first().ok_or("its `command` is empty")?
        } else {
            (&command.value, self.get("args").map(list).transpose()?.unwrap_or_default())
        };
        Ok(Some(Launch { command, program: string(program).ok_or("its `command` is not a string")?, args }))
    }

    pub fn url(&self) -> Result<Option<(&'a ObjectProp<'a>, &'a str)>, Left> {
        let mut keys = URL_KEYS.iter().filter(|key| self.get(key).is_some());
        match (keys.next(), keys.next()) {
            (Some(key), None) => self.text(key),
            (Some(key), Some(other)) => Err(format!("it has both `{key}` and `{other}`; keep one").into()),
            (None, _) => Ok(None),
        }
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).and_then(|flag| flag.value.as_boolean_lit()).is_some_and(|flag| flag.value)
    }

    /// Adds a list after `sibling`.
    pub fn add_list(&self, sibling: &ObjectProp, key: &str, items: &[String]) -> Edit {
        self.document.add(self.value, sibling, key, ['[', ']'], items)
    }

    /// Adds an object after `sibling`.
    pub fn add_object(&self, sibling: &ObjectProp, key: &str, members: &[String]) -> Edit {
        self.document.add(self.value, sibling, key, ['{', '}'], members)
    }

    /// Takes keys out of `object`, which is the entry or a part of it.
    pub fn remove_keys(&self, object: &Value, keys: &[&str]) -> Vec<Edit> {
        let goes = |place| {
            properties(object).get(place).is_some_and(|each: &ObjectProp| keys.contains(&each.name.as_str()))
        };
        self.document.remove(object, goes)
    }

    /// Editing one of two like keys would bring the other into force.
    pub fn check_keys(&self) -> Result<(), Left> {
        let mut seen = BTreeSet::new();
        let twice =
            properties(self.value).iter().map(|each| each.name.as_str()).find(|key| !seen.insert(*key));
        twice.map_or(Ok(()), |key| Err(format!("it has `{key}` twice; remove one").into()))
    }
}

/// The objects that `keys` lead to, each with the key that a `*` stood for.
fn lists_at<'a>(from: &'a Value<'a>, keys: &[&str]) -> Vec<(Option<&'a str>, &'a Value<'a>)> {
    match keys {
        [] if from.as_object().is_some() => vec![(None, from)],
        [] => Vec::new(),
        ["*", rest @ ..] => {
            let within = |project: &'a ObjectProp<'a>| {
                lists_at(&project.value, rest)
                    .into_iter()
                    .map(|(_, list)| (Some(project.name.as_str()), list))
            };
            properties(from).iter().flat_map(within).collect()
        }
        [key, rest @ ..] => property(from, key).map(|found| lists_at(&found.value, rest)).unwrap_or_default(),
    }
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Visible::name(self.name))?;
        self.project.map_or(Ok(()), |project| write!(f, " (in {})", Visible::line(project, 200)))
    }
}

/// Whether a command is this program, on any platform.
pub fn is_assent(command: &str) -> bool {
    let name = command.rsplit(['/', '\\']).next().unwrap_or(command).to_ascii_lowercase();
    let own = std::env::current_exe().and_then(std::fs::canonicalize).ok();
    matches!(name.as_str(), "assent" | "assent.exe")
        || own.is_some_and(|own| std::fs::canonicalize(command).is_ok_and(|path| path == own))
}

/// A command as it is safe to show.
pub fn shown_command(program: &str, args: usize) -> String {
    if args == 0 { program.to_owned() } else { format!("{program} …") }
}

/// The arguments that follow `flag`.
pub fn values_of<'a>(args: &'a [Value<'a>], flag: &'a str) -> impl Iterator<Item = &'a Value<'a>> {
    args.iter()
        .zip(args.iter().skip(1))
        .filter(move |(arg, _)| string(arg) == Some(flag))
        .map(|(_, value)| value)
}
