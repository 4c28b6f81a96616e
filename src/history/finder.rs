//! What someone is looking for, and the receipts that may be it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::search::{Hits, SearchText};
use crate::id::{Principal, ServerName};
use crate::ledger::{Direction, Ledger, Receipt, ReceiptFilter, Result, Tx, Walk};
use crate::time::Time;

/// Each part that is given must match. A server's name may leave out its digest.
#[derive(Clone, Debug, Default)]
pub struct HistoryQuery {
    /// The only servers that the reader may see.
    pub within: Option<Vec<ServerName>>,
    pub server: Option<ServerName>,
    pub principal: Option<Principal>,
    pub since: Option<Time>,
    /// Only what is from before this time.
    pub until: Option<Time>,
    pub search: Option<SearchText>,
}

impl HistoryQuery {
    pub fn covers(&self, server: &ServerName) -> bool {
        let is_named = |name: &ServerName| server.goes_by(name.as_str());
        self.within.as_ref().is_none_or(|names| names.iter().any(is_named))
            && self.server.as_ref().is_none_or(is_named)
    }

    /// The whole names of the servers that it covers, unless it covers all.
    fn servers(&self, tx: &Tx<'_>) -> Result<Option<Vec<ServerName>>> {
        if self.within.is_none() && self.server.is_none() {
            return Ok(None);
        }
        let mut servers = tx.servers()?;
        // A receipt may name a server that no process has stood before, as a block's does.
        servers.extend(self.within.iter().flatten().chain(&self.server).cloned());
        servers.retain(|server| self.covers(server));
        servers.sort();
        servers.dedup();
        Ok(Some(servers))
    }
}

/// Reads the receipts that a query wants, a few at a time.
pub struct Finder {
    ledger: Ledger,
    /// `None` once it is over.
    walk: Option<Walk>,
    page: std::vec::IntoIter<Receipt>,
    pub(super) hits: Option<Arc<Hits>>,
}

impl Finder {
    /// `kind` says what sort of receipts are wanted. The query gives the rest of the filter.
    pub async fn start(
        ledger: &Ledger,
        query: &HistoryQuery,
        kind: ReceiptFilter,
        direction: Direction,
        seqs: RangeInclusive<u64>,
    ) -> Result<Self> {
        let wanted = query.clone();
        let started = ledger.read(move |tx| {
            let servers = wanted.servers(tx)?;
            let HistoryQuery { principal, since, until, .. } = wanted;
            tx.walk(&ReceiptFilter { servers, principal, since, until, ..kind }, direction, seqs)
        });
        let mut walk = started.await?;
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
