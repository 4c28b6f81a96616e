//! Which processes are alive. Each holds a lock on a file of its own, which the system drops when it dies.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{Result, Tx, store};
use crate::id::OwnerId;
use crate::time::Time;

pub struct Owners {
    folder: PathBuf,
    own: OnceCell<(OwnerId, File)>,
}

impl Owners {
    pub fn new(ledger: &Path) -> Self {
        Self { folder: ledger.with_added_extension("owners"), own: OnceCell::new() }
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        if let Some((id, _lock)) = self.own.take() {
            drop(fs::remove_file(self.folder.join(id.as_str())));
        }
    }
}

impl Tx<'_> {
    /// This process, as rows that it is working on name it.
    pub fn owner(&self, now: Time) -> Result<OwnerId> {
        let Owners { folder, own } = &self.shared.owners;
        if let Some((id, _)) = own.get() {
            return Ok(id.clone());
        }
        let id = OwnerId::mint(now);
        store::private_folder(folder)?;
        let file = store::private_file().create_new(true).open(folder.join(id.as_str()))?;
        file.lock()?;
        Ok(own.get_or_init(|| (id, file)).0.clone())
    }

    pub fn is_alive(&self, owner: &OwnerId) -> bool {
        let Owners { folder, own } = &self.shared.owners;
        own.get().is_some_and(|(id, _)| id == owner)
            || match File::open(folder.join(owner.as_str())) {
                Ok(file) => file.try_lock_shared().is_err(),
                Err(error) => error.kind() != std::io::ErrorKind::NotFound,
            }
    }

    /// The processes that died with work in hand.
    pub fn dead_owners(&self) -> Result<Vec<OwnerId>> {
        let sql = "SELECT owner FROM flights WHERE owner IS NOT NULL UNION SELECT owner FROM outbox WHERE owner IS NOT NULL";
        Ok(self.rows(sql, (), |row| row.get(0))?.into_iter().filter(|owner| !self.is_alive(owner)).collect())
    }

    /// Removes dead processes' files. In a write, no process is between making its file and locking it.
    pub(super) fn forget_dead_owners(&self) {
        for file in fs::read_dir(&self.shared.owners.folder).into_iter().flatten().flatten() {
            if !self.is_alive(&file.file_name().to_string_lossy().into()) {
                drop(fs::remove_file(file.path()));
            }
        }
    }
}
