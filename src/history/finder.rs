//! What someone is looking for, and the receipts that may be it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::search::{Hits, SearchText};
use crate::config::Purview;
use crate::id::{Principal, ServerName};
use crate::ledger::{Direction, Receipt, ReceiptFilter, Result, ScopedLedger, Walk};
use crate::time::Time;

/// Each part that is given must match. The server's name may leave out its digest.
#[derive(Clone, Debug, Default)]
pub struct HistoryQuery {
    pub server: Option<ServerName>,
    pub principal: Option<Principal>,
    pub since: Option<Time>,
    /// Only what is from before this time.
    pub until: Option<Time>,
    pub search: Option<SearchText>,
}

impl HistoryQuery {
    /// The whole names of the servers to look for, unless that is all of them.
    async fn servers(&self, ledger: &ScopedLedger) -> Result<Option<Vec<ServerName>>> {
        match (&self.server, ledger.purview()) {
            (Some(name), _) => {
                #[expect(
                    clippy::redundant_closure_for_method_calls,
                    reason = "the method is tied to one lifetime"
                )]
                let mut servers = ledger.read(|tx| tx.servers()).await?;
                servers.retain(|server| server.plain() == name.as_str() && server != name);
                servers.push(name.clone());
                Ok(Some(servers))
            }
            // The ledger would leave out the others anyway. Naming these lets a walk skip the others' stretches.
            (None, Purview::Only(servers)) => Ok(Some(servers.iter().cloned().collect())),
            (None, Purview::Everything) => Ok(None),
        }
    }
}

/// Reads the receipts that a query wants, a few at a time.
pub struct Finder {
    ledger: ScopedLedger,
    /// `None` once it is over.
    walk: Option<Walk>,
    page: std::vec::IntoIter<Receipt>,
    pub(super) hits: Option<Arc<Hits>>,
}

impl Finder {
    /// `kind` says what sort of receipts are wanted. The query gives the rest of the filter.
    pub async fn start(
        ledger: &ScopedLedger,
        query: &HistoryQuery,
        kind: ReceiptFilter,
        direction: Direction,
        seqs: RangeInclusive<u64>,
    ) -> Result<Self> {
        let HistoryQuery { principal, since, until, .. } = query.clone();
        let filter = ReceiptFilter { servers: query.servers(ledger).await?, principal, since, until, ..kind };
        let mut walk = Walk::new(&filter, direction, seqs, ledger.last_seq().await?);
        let mut hits = None;
        if let Some(text) = &query.search {
            let (found, stretches) = Hits::search(ledger, text).await?;
            walk.keep_to(stretches);
            hits = Some(Arc::new(found));
        }
        Ok(Self { ledger: ledger.clone(), walk: Some(walk), page: Vec::new().into_iter(), hits })
    }

    /// The next `limit` receipts, or as many as are left.
    pub async fn take(&mut self, limit: usize) -> Result<Vec<Receipt>> {
        let mut receipts = Vec::new();
        while receipts.len() < limit
            && let Some(receipt) = self.next().await?
        {
            receipts.push(receipt);
        }
        Ok(receipts)
    }

    pub(super) async fn next(&mut self) -> Result<Option<Receipt>> {
        loop {
            let hits = self.hits.as_deref();
            if let Some(receipt) =
                self.page.find(|receipt| hits.is_none_or(|hits| hits.may_include(&receipt.id)))
            {
                return Ok(Some(receipt));
            }
            let Some(mut walk) = self.walk.take() else { return Ok(None) };
            let (page, walk) = self.ledger.read(move |tx| Ok((walk.step(tx)?, walk))).await?;
            if let Some(page) = page {
                self.page = page.into_iter();
                self.walk = Some(walk);
            }
        }
    }
}
