//! What can go wrong with the ledger.

use std::path::PathBuf;

pub type Result<T, E = LedgerError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("cannot open the ledger {place}: {cause}")]
    Open { place: String, cause: String },
    /// The database is away or busy, which may pass.
    #[error("the ledger cannot be reached: {0}")]
    Interrupted(String),
    #[error("the ledger cannot be used: {0}")]
    Store(String),
    #[error("the ledger holds a record that cannot be read: {0}")]
    Record(String),
    /// A row is not what its digest or the chain says.
    #[error("{0}")]
    Altered(String),
    #[error("the ledger {} was removed or replaced while in use; restart assent", .0.display())]
    Moved(PathBuf),
    #[error("the ledger is signed, so a process without `ledger.signing_key` writes nothing to it")]
    NoKey,
    #[error("the ledger is closed")]
    Closed,
}

impl LedgerError {
    /// The key of the config to look at.
    pub const fn key(&self) -> &'static str {
        if matches!(self, Self::NoKey) { "ledger.signing_key" } else { "ledger.url" }
    }

    pub(super) const fn may_pass(&self) -> bool {
        matches!(self, Self::Interrupted(_))
    }
}

impl From<std::io::Error> for LedgerError {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.to_string())
    }
}

impl From<serde_json::Error> for LedgerError {
    fn from(error: serde_json::Error) -> Self {
        Self::Record(error.to_string())
    }
}
