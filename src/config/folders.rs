//! The user's own folders, where the config and the ledger are unless something names another place.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

/// `assent` in the user's config folder.
pub fn users_config_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("assent"))
}

/// The user's config, if they have one.
pub fn users_config() -> Option<PathBuf> {
    config_in(&users_config_folder()?)
}

/// `config.yaml` in a folder, if it is there.
///
/// A broken link, or a file that cannot be reached, counts as there. Reading it then fails with the cause, where
/// passing over it would run the servers without the user's policy.
pub fn config_in(folder: &Path) -> Option<PathBuf> {
    let file = folder.join("config.yaml");
    match file.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
        _ => Some(file),
    }
}

/// `assent` in the user's state folder. A user with no home folder has none.
pub fn users_state() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    if let Some(state) = folders.state_dir() {
        return Some(state.join("assent"));
    }
    // This is Windows. What a packaged host's children create in `%APPDATA%` goes to a private copy of it, where no
    // terminal looks. So the ledger is in the home folder, unless there is only one that 0.1.0 made.
    let in_home = folders.home_dir().join(".local").join("state").join("assent");
    let in_app_data = folders.data_dir().join("assent");
    if !in_home.exists() && in_app_data.join("ledger.db").exists() {
        return Some(in_app_data);
    }
    Some(in_home)
}
