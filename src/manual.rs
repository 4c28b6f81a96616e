//! The manual's pages, for the tests that hold them to the code.

use std::fs;
use std::path::{Path, PathBuf};

/// A text, and the file that it is from.
pub type Text = (PathBuf, String);

/// The files of one type in a folder of the repository.
pub fn files(folder: &str, extension: &str) -> Vec<Text> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|own| own == extension));
    wanted.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

pub fn pages() -> Vec<Text> {
    [".", "docs", "examples/receiver", "fuzz", "interop"]
        .iter()
        .flat_map(|folder| files(folder, "md"))
        .collect()
}

pub fn text() -> String {
    pages().into_iter().map(|(_, text)| text).collect()
}

/// The fenced blocks in one language.
pub fn blocks(language: &str) -> Vec<Text> {
    let (fence, mut blocks) = (format!("```{language}\n"), Vec::new());
    for (page, text) in pages() {
        let bodies = text.split(&fence).skip(1).filter_map(|rest| rest.split("```").next());
        blocks.extend(bodies.map(|body| (page.clone(), body.to_owned())));
    }
    blocks
}

#[test]
fn every_link_within_the_repository_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let plain = heading.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        plain.trim().to_lowercase().replace(' ', "-")
    };
    for (page, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |name: regex::Match<'_>| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == name.as_str())
            };
            assert!(
                target.exists() && found.get(2).is_none_or(has_heading),
                "{}: {}",
                page.display(),
                &found[0]
            );
        }
    }
}
