//! The way of a page of `tools/list` through the gate. The ledger has its definitions before the host does.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::page::{Entry, Page};
use super::plan::Plan;
use crate::config::Terms;
use crate::gate::Gate;
use crate::id::{Digest, Principal, ServerName};
use crate::ledger::{LedgerError, Result, Tx};
use crate::memory;
use crate::offload::QUICK;
use crate::wire::{Reason, Refusal, splice};

/// Many hosts list a server's tools only when they start. So a list outwaits a short outage of the ledger.
const PATIENCE: Duration = Duration::from_secs(10);

/// A server's result for `tools/list`.
#[derive(Clone)]
pub struct Listing {
    pub server: ServerName,
    pub principal: Principal,
    pub terms: Arc<Terms>,
    /// The cursor that the host sent.
    pub cursor: Option<String>,
    pub result: Bytes,
}

/// What the host may see of a page.
pub struct Sifted {
    /// The page's `tools`, if any entry is left out of it.
    pub tools: Option<Bytes>,
    /// How many entries are left out because it is not certain which tool they define.
    pub unreadable: usize,
    /// How many tools the ledger has no room for.
    pub unkept: usize,
}

impl Gate {
    /// A page whose news the ledger cannot take is refused. If it passed, calls would be judged by the annotations,
    /// pins and grants of definitions that the host no longer has.
    pub async fn take_listing(self: &Arc<Self>, listing: Listing) -> Result<Sifted, Refusal> {
        let page = Arc::new(self.read_offloaded(listing.clone()).await?);
        let plan = match self.keep_page(listing.clone(), Arc::clone(&page)).await {
            Ok(plan) => plan,
            Err(error) => return Err(unavailable(&listing.server, &error)),
        };
        let is_shown = |entry: &&Entry| entry.name.as_ref().is_some_and(|name| !plan.withheld.contains(name));
        let shown: Vec<_> = page.entries.iter().filter(is_shown).map(|entry| &entry.json).collect();
        Ok(Sifted {
            tools: if shown.len() < page.entries.len() { Some(splice::array(shown)) } else { None },
            unreadable: page.entries.iter().filter(|entry| entry.name.is_none()).count(),
            unkept: plan.unkept,
        })
    }

    /// In observe mode the page passes at once. Its job is queued first, so the ledger still takes it before any
    /// call that the host makes by it.
    pub fn observe_listing(self: &Arc<Self>, listing: Listing) {
        let gate = Arc::clone(self);
        let server = listing.server.clone();
        let kept = self.ledger.write(move |tx| -> Result<Option<Refusal>> {
            match gate.read_page(&listing) {
                Ok(page) => gate.record_page(tx, &listing, &page).map(|_| None),
                Err(refusal) => Ok(Some(refusal)),
            }
        });
        tokio::spawn(async move {
            match kept.await {
                Ok(None) => {}
                Ok(Some(refusal)) => {
                    tracing::warn!(%server, reason = %refusal.reason, "would refuse a list: {refusal}");
                }
                Err(error) => {
                    tracing::error!(%server, key = error.key(), "a list of tools is not recorded: {error}");
                }
            }
        });
    }

    async fn read_offloaded(self: &Arc<Self>, listing: Listing) -> Result<Page, Refusal> {
        let size = listing.result.len();
        let gate = Arc::clone(self);
        let _turn = memory::turn(size).await;
        self.offload.run_unless(size < QUICK, move || gate.read_page(&listing)).await
    }

    fn read_page(&self, listing: &Listing) -> Result<Page, Refusal> {
        let mut page = Page::read(&listing.result)?;
        let lister = Digest::of_parts([listing.server.as_str(), listing.principal.as_str()]);
        self.earlier_pages.reconcile(lister, listing.cursor.as_deref(), &mut page);
        Ok(page)
    }

    /// Most pages are as they were last time. One read shows that, even while another writer holds the ledger's lock.
    async fn keep_page(self: &Arc<Self>, listing: Listing, page: Arc<Page>) -> Result<Plan> {
        let Listing { server, terms, .. } = listing.clone();
        let for_reading = Arc::clone(&page);
        let now = self.clock.now();
        let read = self.ledger.read_aside(move |tx| Plan::new(tx, &server, &terms, &for_reading, now));
        if let Ok(plan) = read.await
            && plan.writes_nothing()
        {
            return Ok(plan);
        }
        let gate = Arc::clone(self);
        self.ledger.write_patiently(PATIENCE, move |tx| gate.record_page(tx, &listing, &page)).await
    }

    fn record_page(&self, tx: &Tx<'_>, listing: &Listing, page: &Page) -> Result<Plan> {
        let now = self.clock.now();
        let plan = Plan::new(tx, &listing.server, &listing.terms, page, now)?;
        self.record_plan(tx, &listing.server, &listing.terms, &plan, now)?;
        Ok(plan)
    }
}

/// The cause goes to the log only, since it names local paths.
fn unavailable(server: &ServerName, error: &LedgerError) -> Refusal {
    tracing::error!(%server, key = error.key(), "a list of tools cannot be recorded: {error}");
    Reason::Unavailable
        .because("the ledger cannot take this list of tools, so it is withheld; assent's log has the cause")
        .key(error.key())
}
