//! A host's file on disk. It often holds secrets, and the host may read or write it at any moment.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::document::Syntax;

pub struct HostFile {
    /// As it was named. Backups go here, not into the dotfiles repository that a link may lead to.
    path: PathBuf,
    real_path: PathBuf,
    text: String,
}

impl HostFile {
    pub fn read(path: &Path) -> Result<Self, String> {
        let read = || {
            let text = fs::read_to_string(path)?;
            io::Result::Ok(Self { path: std::path::absolute(path)?, real_path: path.canonicalize()?, text })
        };
        read().map_err(|error| match error.kind() {
            ErrorKind::InvalidData => format!("{} is not UTF-8; save it as UTF-8", path.display()),
            _ => format!("cannot read {}: {error}", path.display()),
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn syntax(&self) -> Syntax {
        let is_toml = self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        if is_toml { Syntax::Toml } else { Syntax::Json }
    }

    pub fn real_path(&self) -> &Path {
        &self.real_path
    }

    /// Backs the file up and replaces it in one step. Returns the backup's path.
    pub fn replace(&self, text: &str) -> Result<PathBuf, String> {
        let replace = || {
            let metadata = fs::metadata(&self.real_path)?;
            // A rename would go through all the same.
            if metadata.permissions().readonly() {
                return Err(io::Error::other("it is read-only"));
            }
            let new = stage(&self.real_path, text, &metadata)?;
            let backup = self.back_up(&metadata)?;
            if fs::read(&self.real_path)? != self.text.as_bytes() {
                return Err(io::Error::other(
                    "another program has just written it; quit the host and try again",
                ));
            }
            new.persist(&self.real_path)?;
            Ok(backup)
        };
        replace().map_err(|error| format!("{} was not changed: {error}", self.path.display()))
    }

    fn back_up(&self, metadata: &Metadata) -> io::Result<PathBuf> {
        let (mut copy, mut number) = (stage(&self.path, &self.text, metadata)?, 1_u64);
        loop {
            let path = self.path.with_added_extension(format!("assent-{number}.bak"));
            match copy.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => copy = taken.file,
                Err(failed) => return Err(failed.error),
            }
            number += 1;
        }
    }
}

/// Writes a temporary file beside `path`. It is private until it has the owner and mode of the original.
fn stage(path: &Path, text: &str, original: &Metadata) -> io::Result<NamedTempFile> {
    let mut staged = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    staged.write_all(text.as_bytes())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(staged.as_file(), Some(original.uid()), Some(original.gid()))?;
    }
    staged.as_file().set_permissions(original.permissions())?;
    staged.as_file().sync_all()?;
    Ok(staged)
}
