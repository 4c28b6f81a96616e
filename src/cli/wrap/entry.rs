//! A server's entry in a host's file: where hosts keep them, and what can become of one.

use std::collections::BTreeSet;
use std::fmt;

use jsonc_parser::ast::{ObjectProp, Value};

use super::document::{Document, Edit, properties, property, string};
use crate::text::Visible;

/// Where hosts list their servers. Claude Code also has `projects.<path>.mcpServers`.
const SECTIONS: [&[&str]; 5] = [
    &["mcpServers"],                 // Claude Desktop, Claude Code, Cursor
    &["servers"],                    // VS Code's mcp.json
    &["mcp", "servers"],             // its settings.json
    &["mcp.servers"],                // the same, in one key
    &["settings", "mcp", "servers"], // its .code-workspace
];

pub struct Entry<'a> {
    pub document: &'a Document<'a>,
    pub project: Option<&'a str>,
    pub name: &'a str,
    pub value: &'a Value<'a>,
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
        let at = |from: &'a Value<'a>, path: &[&str]| {
            path.iter().try_fold(from, |value, key| Some(&property(value, key)?.value))
        };
        let shared = SECTIONS.iter().filter_map(|path| Some((None, at(root, path)?)));
        let projects = at(root, &["projects"])
            .into_iter()
            .flat_map(properties)
            .filter_map(|project| Some((Some(project.name.as_str()), at(&project.value, &["mcpServers"])?)));
        let mut sections = shared.chain(projects).filter(|(_, list)| list.as_object().is_some()).peekable();
        sections.peek()?;
        let entries = sections.flat_map(|(project, list)| {
            let entry = move |server: &'a ObjectProp<'a>| Self {
                document,
                project,
                name: server.name.as_str(),
                value: &server.value,
            };
            properties(list).iter().map(entry)
        });
        Some(entries.collect())
    }

    pub fn get(&self, key: &str) -> Option<&'a ObjectProp<'a>> {
        property(self.value, key)
    }

    /// A property that must be a string if it is there, with that string.
    pub fn text(&self, key: &str) -> Result<Option<(&'a ObjectProp<'a>, &'a str)>, Left> {
        let Some(found) = self.get(key) else { return Ok(None) };
        Ok(Some((found, string(&found.value).ok_or_else(|| format!("its `{key}` is not a string"))?)))
    }

    pub fn args(&self) -> Result<&'a [Value<'a>], Left> {
        let Some(args) = self.get("args") else { return Ok(&[]) };
        Ok(&args.value.as_array().ok_or("its `args` is not a list")?.elements)
    }

    /// Editing one of two like keys would bring the other into force.
    pub fn check_keys(&self) -> Result<(), Left> {
        let mut seen = BTreeSet::new();
        let twice =
            properties(self.value).iter().map(|each| each.name.as_str()).find(|key| !seen.insert(*key));
        twice.map_or(Ok(()), |key| Err(format!("it has `{key}` twice; remove one").into()))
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
