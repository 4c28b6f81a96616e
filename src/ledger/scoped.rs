//! The ledger as someone has it who may see only some servers. Its [`Views`] leave the others out of every query.

use super::views::Views;
use super::{Ledger, Result, Tx};
use crate::config::Purview;

/// A handle that only reads, and only within a purview.
#[derive(Clone)]
pub struct ScopedLedger {
    ledger: Ledger,
    purview: Purview,
    /// `None` where everything may be seen.
    views: Option<Views>,
}

impl Ledger {
    pub fn within(&self, purview: &Purview) -> ScopedLedger {
        let views = match purview {
            Purview::Everything => None,
            Purview::Only(servers) => Some(Views::of(servers.iter(), self.location())),
        };
        ScopedLedger { ledger: self.clone(), purview: purview.clone(), views }
    }
}

impl ScopedLedger {
    /// Like [`Ledger::read`].
    pub fn read<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    {
        self.ledger.read(self.through_views(job))
    }

    /// Like [`Ledger::read_aside`].
    pub fn read_aside<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    {
        self.ledger.read_aside(self.through_views(job))
    }

    fn through_views<T, F>(&self, job: F) -> impl FnOnce(&Tx<'_>) -> Result<T> + use<T, F>
    where
        F: FnOnce(&Tx<'_>) -> Result<T>,
    {
        let views = self.views.clone();
        move |tx| match views {
            Some(views) => job(&tx.through(views)),
            None => job(tx),
        }
    }

    pub const fn purview(&self) -> &Purview {
        &self.purview
    }

    /// The `seq` at which the whole chain ends, whoever's that receipt is.
    pub async fn last_seq(&self) -> Result<u64> {
        #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is tied to one lifetime")]
        self.ledger.read(|tx| tx.last_seq()).await
    }
}
