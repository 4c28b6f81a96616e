//! What one process keeps for all of its asks.

use std::collections::HashMap;
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::catalog::EarlierPages;
use super::intake::Rates;
use crate::config::Terms;
use crate::id::{ApprovalId, Digest};
use crate::ledger::{Block, Ledger, LedgerError, Tx};
use crate::offload::Offload;
use crate::policy::ToolDefinition;
use crate::provider::Providers;
use crate::time::Clock;

const CACHED_DEFINITIONS: usize = 512;
/// The most approvals that wait to be told of. A notice of those also counts any that came after them.
const UNTOLD_APPROVALS: usize = 1024;

pub struct Gate {
    pub(super) ledger: Ledger,
    pub(super) clock: Clock,
    pub(super) offload: Offload,
    pub(super) providers: Arc<Providers>,
    pub(super) rates: Rates,
    /// The terms of the flights that this process has handled, with their patterns and rules compiled.
    terms: Mutex<HashMap<Digest, Arc<Terms>>>,
    /// The definitions that this process last read from the ledger, by the digest of the server and the tool's name.
    pub(super) tool_definitions: Cache<Digest, Arc<ToolDefinition>>,
    /// The latest time that this process has acted at, in milliseconds. It shows when the clock is set back.
    pub(super) latest: AtomicI64,
    /// The blocks, as this process last read them.
    pub(super) blocks: ArcSwap<Vec<Block>>,
    pub(super) earlier_pages: EarlierPages,
    pub(super) stopping: CancellationToken,
    pub(super) unfinished: TaskTracker,
    /// Who hears of each approval that this process opens.
    pub(super) opened: OnceLock<mpsc::Sender<ApprovalId>>,
}

impl Gate {
    pub fn new(ledger: Ledger, clock: Clock, offload: Offload, providers: Arc<Providers>) -> Arc<Self> {
        Arc::new(Self {
            ledger,
            clock,
            offload,
            providers,
            rates: Rates::default(),
            terms: Mutex::default(),
            tool_definitions: Cache::new(CACHED_DEFINITIONS),
            latest: AtomicI64::default(),
            blocks: ArcSwap::default(),
            earlier_pages: EarlierPages::default(),
            stopping: CancellationToken::new(),
            unfinished: TaskTracker::new(),
            opened: OnceLock::new(),
        })
    }

    /// The approvals that this process opens from now on. Only the first caller gets any.
    pub fn opened_approvals(&self) -> mpsc::Receiver<ApprovalId> {
        let (sender, receiver) = mpsc::channel(UNTOLD_APPROVALS);
        drop(self.opened.set(sender));
        receiver
    }

    /// Cancelled when the process begins to shut down. Asks in review are then handed over or parked.
    pub fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    /// The work that a shutdown waits for although no open request may show it, such as a model's call for a task.
    pub fn unfinished(&self) -> &TaskTracker {
        &self.unfinished
    }

    /// Spares [`Gate::terms`] from reading these back from the ledger and compiling them again.
    pub(super) fn remember_terms(&self, terms: &Arc<Terms>) {
        self.terms.lock().entry(terms.digest()).or_insert_with(|| Arc::clone(terms));
    }

    pub(super) fn terms(&self, tx: &Tx<'_>, digest: Digest) -> Result<Arc<Terms>, LedgerError> {
        if let Some(terms) = self.terms.lock().get(&digest) {
            return Ok(Arc::clone(terms));
        }
        let terms = tx.checked_terms(digest)?;
        Ok(Arc::clone(self.terms.lock().entry(digest).or_insert(Arc::new(terms))))
    }
}
