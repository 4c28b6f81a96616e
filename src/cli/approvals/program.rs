//! The reviewer's own editor and pager, and the files that they are given.

use std::path::Path;
use std::{env, fs, io};

use tempfile::TempPath;
use tokio::process::Command;

use crate::cli::outcome::Result;

pub struct Program {
    /// The first of these that is set is the program, or the program and its arguments.
    variables: &'static [&'static str],
    usual: &'static str,
}

pub const EDITOR: Program =
    Program { variables: &["VISUAL", "EDITOR"], usual: if cfg!(windows) { "notepad" } else { "vi" } };
pub const PAGER: Program =
    Program { variables: &["PAGER"], usual: if cfg!(windows) { "more" } else { "less" } };

impl Program {
    /// Waits until the program ends.
    pub async fn open(&self, file: &Path) -> Result<()> {
        let mut values = self.variables.iter().filter_map(|name| env::var(name).ok());
        let chosen = values.find(|value| !value.trim().is_empty()).unwrap_or_else(|| self.usual.to_owned());
        // A path may have spaces and backslashes in it.
        let words = if which::which(&chosen).is_ok() {
            vec![chosen.clone()]
        } else {
            shlex::split(&chosen).unwrap_or_default()
        };
        let not_found =
            || format!("cannot find `{chosen}`; name a program in {}", self.variables.join(" or "));
        let (program, arguments) = words.split_first().ok_or_else(not_found)?;
        let program = which::which(program).map_err(|_| not_found())?;
        let status = Command::new(program).args(arguments).arg(file).status().await?;
        if !status.success() {
            return Err(format!("`{chosen}` failed ({status})").into());
        }
        Ok(())
    }
}

/// A file that only this user can read, which goes when its path is dropped. It is closed, since on Windows no editor
/// could save it otherwise.
pub fn temporary_file(text: &str, suffix: &str) -> io::Result<TempPath> {
    let file = tempfile::Builder::new().prefix("assent-").suffix(suffix).tempfile()?.into_temp_path();
    fs::write(&file, text)?;
    Ok(file)
}
