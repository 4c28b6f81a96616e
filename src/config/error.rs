//! What is wrong with a config, and where.

use std::fmt;
use std::path::PathBuf;

use crate::text::Visible;

/// One fault. The message names the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub line: Option<u64>,
    /// The dotted path of the key.
    pub key: String,
    pub message: String,
}

impl Problem {
    pub(super) fn new(message: impl fmt::Display) -> Self {
        Self { line: None, key: String::new(), message: message.to_string() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if !self.key.is_empty() {
            write!(f, "{}: ", Visible::line(&self.key, 200))?;
        }
        Visible::block(&self.message).fmt(f)
    }
}

impl std::error::Error for Problem {}

impl serde::de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("unknown key; {}", choose(field, expected)))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("`{}` is not a choice; {}", Visible::name(variant), choose(variant, expected)))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("add the key `{field}`"))
    }
}

pub(super) fn choose(given: &str, expected: &[&str]) -> String {
    let list = format!("use one of: {}", expected.join(", "));
    let likeness = |name: &&&str| strsim::jaro(&given.to_lowercase(), &name.to_lowercase());
    match expected
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|name| likeness(name) > 0.8)
    {
        Some(name) => format!("did you mean `{name}`? If not, {list}"),
        None => list,
    }
}

/// Everything that is wrong with one config.
#[derive(Debug)]
pub struct ConfigError {
    pub file: Option<PathBuf>,
    pub problems: Vec<Problem>,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default();
        let lines: Vec<_> = self.problems.iter().map(|problem| format!("{file}{problem}")).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for ConfigError {}
