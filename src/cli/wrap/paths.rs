//! The paths that a wrapped entry is given, so that it finds the config and the ledger that the terminal does.
//!
//! A host starts its servers in a folder of its own choosing, and with few of the user's variables.

use std::env;
use std::path::{Path, PathBuf};

use crate::cli::outcome::Result;
use crate::config::{self, Config, Source};

/// The flags of `assent run`. What it would find by itself is not named.
pub fn flags(source: &Source, config: &Config) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    let config_dir =
        source.config_dir.clone().or_else(|| moved("XDG_CONFIG_HOME", config::users_config_folder()));
    let found_by_itself = config_dir.as_deref().map_or_else(config::users_config, config::config_in);
    if let Some(file) = &source.file
        && source.file != found_by_itself
    {
        flags.extend(["--config".to_owned(), absolute(file)?]);
    } else if let Some(folder) = config_dir {
        // The folder is named and not the file, so that a config which is written later is found too.
        flags.extend(["--config-dir".to_owned(), absolute(&folder)?]);
    }
    // On Windows the state folder depends on which files exist, and a packaged host sees other files than we do.
    let state =
        if cfg!(windows) { config::users_state() } else { moved("XDG_STATE_HOME", config::users_state()) };
    if let Some(folder) = source.state_dir.clone().or(state) {
        flags.extend(["--state-dir".to_owned(), absolute(&folder)?]);
    }
    for name in &config.variables {
        if let Some(path) = path_in(name) {
            flags.extend(["--var".to_owned(), format!("{name}={path}")]);
        }
    }
    Ok(flags)
}

/// `folder`, if `variable` has moved it from its usual place.
fn moved(variable: &str, folder: Option<PathBuf>) -> Option<PathBuf> {
    env::var_os(variable).and(folder)
}

/// A variable's value, if it is a path on this machine and so no secret. A key in base64 may start with a slash too,
/// but it names nothing that exists, and lies in no folder but the root.
pub fn path_in(variable: &str) -> Option<String> {
    let value = env::var(variable).ok()?;
    let path = Path::new(&value);
    let is_in_a_folder = path.parent().is_some_and(|folder| folder.parent().is_some() && folder.is_dir());
    if path.is_absolute() && (path.exists() || is_in_a_folder) { Some(value) } else { None }
}

/// This program, by the path that it was started under: a package manager's link outlives the file behind it.
pub fn own() -> Result<String> {
    let real = env::current_exe()?;
    let started = env::args_os().next().and_then(|name| which::which(name).ok());
    absolute(&started.filter(|path| path.canonicalize().ok() == real.canonicalize().ok()).unwrap_or(real))
}

fn absolute(path: &Path) -> Result<String> {
    let text = std::path::absolute(path)?.into_os_string().into_string();
    Ok(text
        .map_err(|_| format!("the path {} is not UTF-8, so a host's file cannot hold it", path.display()))?)
}
