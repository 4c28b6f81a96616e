//! The ledger as someone has it who may see only some servers. Its [`Views`] leave the others out of every query.

use super::views::Views;
use super::{Ledger, Result, Tx};
use crate::config::Purview;

/// A handle that only reads, and only within a purview.
#[derive(Clone)]
pub struct ScopedLedger {
    ledger: Ledger,
    /// `None` where everything may be seen.
    views: Option<Views>,
}

impl Ledger {
    pub fn within(&self, purview: &Purview) -> ScopedLedger {
        let views = match purview {
            Purview::Everything => None,
            Purview::Only(servers) => Some(Views::of(servers.iter(), self.location())),
        };
        ScopedLedger { ledger: self.clone(), views }
    }
}

impl ScopedLedger {
    /// Like [`Ledger::read`].
    pub fn read<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    {
        let views = self.views.clone();
        self.ledger.read(move |tx| match views {
            Some(views) => job(&tx.through(views)),
            None => job(tx),
        })
    }

    /// The `seq` at which the whole chain ends, whoever's that receipt is.
    pub async fn last_seq(&self) -> Result<u64> {
        self.ledger.read(|tx| Ok(tx.head()?.seq)).await
    }
}
