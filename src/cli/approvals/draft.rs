//! An edit in the reviewer's own editor. It lives in a file, so that one which does not pass can be mended.

use std::fs;
use std::time::Duration;

use bytes::Bytes;
use similar::{ChangeTag, TextDiff};
use tempfile::TempPath;

use super::program::{EDITOR, temporary_file};
use crate::approval::{ApprovalView, edit};
use crate::cli::outcome::Result;
use crate::cli::output::say;
use crate::id;
use crate::text::Visible;

/// Past this time a difference is still right, and only longer than it need be.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Draft {
    file: TempPath,
    /// The line above each passage. `None` if the file has the whole JSON.
    headings: Option<Vec<String>>,
    original: String,
    /// What the file held when the editor last closed.
    typed: String,
}

impl Draft {
    pub fn of_words(view: &ApprovalView) -> Result<Self> {
        // No passage can have a heading in it, since nobody knew this mark.
        let mark: String = id::random().chars().take(8).collect();
        let (mut headings, mut text) = (Vec::new(), String::new());
        for passage in edit::passages(view) {
            let heading = format!("==== {} ==== keep this line ({mark})", passage.label);
            text.extend([&heading, "\n", &passage.text.shown, "\n"]);
            headings.push(heading);
        }
        Self::new(text, Some(headings), ".txt")
    }

    pub fn of_json(view: &ApprovalView) -> Result<Self> {
        Self::new(edit::json(view) + "\n", None, ".json")
    }

    fn new(text: String, headings: Option<Vec<String>>, suffix: &str) -> Result<Self> {
        let file = temporary_file(&text, suffix)?;
        Ok(Self { file, headings, typed: text.clone(), original: text })
    }

    /// Opens the editor, and waits until it closes.
    pub async fn revise(&mut self) -> Result<()> {
        let left = EDITOR.open(&self.file).await;
        // An editor that fails may have saved first. What it saved is shown before anything is sent.
        let saved = String::from_utf8(fs::read(&self.file)?);
        let saved = saved.map_err(|_| format!("{} is not UTF-8; save it as UTF-8", self.file.display()))?;
        self.typed = saved.strip_prefix('\u{feff}').unwrap_or(&saved).replace("\r\n", "\n");
        left
    }

    /// The content as it was edited, or `None` if it says what it did before.
    pub fn content(&self, view: &ApprovalView) -> Result<Option<Bytes>, String> {
        match &self.headings {
            Some(headings) => edit::with_words(view, &passages(&self.typed, headings)?),
            None => edit::with_json(view, &self.typed),
        }
    }

    /// Whether the file holds nothing of the reviewer's.
    pub fn is_untouched(&self) -> bool {
        fs::read(&self.file).is_ok_and(|saved| saved == self.original.as_bytes())
    }

    pub fn show_difference(&self) -> Result<()> {
        let difference = TextDiff::configure().timeout(PATIENCE).diff_lines(&self.original, &self.typed);
        for change in difference.iter_all_changes() {
            let sign = match change.tag() {
                ChangeTag::Equal => continue,
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            say(format!("{sign} {}", Visible::block(change.value().trim_end_matches('\n'))))?;
        }
        Ok(())
    }

    /// Leaves the file behind, for an edit that was not sent.
    pub fn keep(self) -> Result<()> {
        Ok(say(format!("Your edit was not sent. It is kept in {}", self.file.keep()?.display()))?)
    }
}

/// The text under each heading. Editors end a file with a line break, so one is not part of the last passage.
fn passages<'a>(typed: &'a str, headings: &[String]) -> Result<Vec<&'a str>, String> {
    let mut parts = Vec::new();
    let mut rest = typed;
    for heading in headings {
        let (before, after) =
            rest.split_once(heading.as_str()).ok_or_else(|| format!("it lacks the line `{heading}`"))?;
        parts.push(before);
        rest = after;
    }
    parts.push(rest);
    if !parts.remove(0).trim().is_empty() {
        return Err("it has text above its first `====` line".to_owned());
    }
    if parts.iter().any(|part| headings.iter().any(|heading| part.contains(heading.as_str()))) {
        return Err("it has one of its `====` lines twice".to_owned());
    }
    let unframed = |part: &'a str| {
        let part = part.strip_prefix('\n').unwrap_or(part);
        part.strip_suffix('\n').unwrap_or(part)
    };
    Ok(parts.into_iter().map(unframed).collect())
}
