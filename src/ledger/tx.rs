//! A transaction: the few calls that the tables' code is written in.
//!
//! [`Tx::rows`] and [`Tx::execute`] are always right, and each costs a round trip to a remote store. The way of an ask
//! takes [`Tx::look_up`], [`Tx::send`] and [`Tx::add`] instead, which cost none if the job's reads were
//! [foreseen](Tx::foresee). Whoever sends or adds must [amend](Tx::amend) each lookup that this changes.

use std::cell::{Cell, RefCell};

use quick_cache::sync::Cache;
use serde::de::DeserializeOwned;

use super::lookup::{Known, Lookup, Wanted};
use super::signer::Signer;
use super::store::value::{Params, Row};
use super::store::{News, Store};
use super::sums::{Addition, Sums};
use super::views::Views;
use super::watch::Watchers;
use super::{Checkpoint, Result};
use crate::id::{Digest, OwnerId, Principal, ServerName, SessionId};

/// How many items of content are remembered to have matched their digests.
const REMEMBERED: usize = 512;
const RECENT_SESSIONS: usize = 4096;

/// The longest chain of lookups, each of which needs the answer to the one before, that is made ahead of time.
const MOST_REHEARSALS: usize = 5;

/// What is to be done once a transaction is known to be kept.
pub(super) type Sequel = Box<dyn FnOnce()>;

/// What a worker keeps between transactions.
pub struct WorkerState {
    /// This process.
    pub own: OwnerId,
    pub signer: Signer,
    pub watchers: RefCell<Watchers>,
    /// Whether the store's log holds content that was erased.
    pub erased: Cell<bool>,
    /// Whether the outbox has something new.
    pub posted: Cell<bool>,
    /// The digests of content in canonical form, by the digests of its bytes.
    pub canonical: Cache<Digest, Digest>,
    /// The session that each server and principal last had, and its budget. A rehearsal takes them as a guess.
    pub recent_sessions: Cache<(ServerName, Principal), (SessionId, SessionId)>,
}

impl WorkerState {
    pub fn new(own: OwnerId, signer: Signer) -> Self {
        Self {
            own,
            signer,
            watchers: RefCell::default(),
            erased: false.into(),
            posted: false.into(),
            canonical: Cache::new(REMEMBERED),
            recent_sessions: Cache::new(RECENT_SESSIONS),
        }
    }
}

pub struct Tx<'a> {
    pub(super) store: &'a dyn Store,
    pub(super) worker: &'a WorkerState,
    /// The last receipt that this transaction has appended.
    pub(super) head: Cell<Option<Checkpoint>>,
    pub(super) sequels: RefCell<Vec<Sequel>>,
    /// With these, every query leaves out the servers that its reader may not see.
    views: Option<Views>,
    /// The bytes that it has written which may count towards some server's `limits.stored`.
    pub(super) grown: Cell<u64>,
    pub(super) known: RefCell<Known>,
    /// Set during a rehearsal.
    wanted: RefCell<Option<Wanted>>,
    sums: RefCell<Sums>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(store: &'a dyn Store, worker: &'a WorkerState) -> Self {
        Self {
            store,
            worker,
            head: None.into(),
            sequels: RefCell::default(),
            grown: Cell::default(),
            known: RefCell::default(),
            wanted: RefCell::default(),
            sums: RefCell::default(),
            views: None,
        }
    }

    /// The same snapshot, for a reader who may see only a part of it.
    pub(super) fn through(&self, views: Views) -> Self {
        Self { views: Some(views), ..Self::new(self.store, self.worker) }
    }

    /// Runs `sequel` after the commit, and before the job's caller hears of it. If the job is undone, it never runs.
    /// Logs, metrics and spans go here, so that they tell only of what was kept, and hold up no other writer.
    pub fn after_commit(&self, sequel: impl FnOnce() + 'static) {
        self.sequels.borrow_mut().push(Box::new(sequel));
    }

    /// Undoes what `work` did, unless it returns true.
    pub(super) fn attempt(&self, work: impl FnOnce(&Self) -> bool) -> Result<()> {
        let head = self.head.get();
        let sequels = self.sequels.borrow().len();
        let sums = self.sums.borrow().mark();
        self.known.borrow_mut().begin_job();
        self.store.begin_job()?;
        let is_kept = work(self);
        if !is_kept {
            self.head.set(head);
            self.sequels.borrow_mut().truncate(sequels);
            self.sums.borrow_mut().undo(sums);
            self.known.borrow_mut().undo_job();
        }
        self.store.end_job(is_kept)
    }

    pub(super) fn commit(&self) -> Result<()> {
        self.write_sums()?;
        let news = if self.worker.posted.get() {
            Some(News::Outbox)
        } else if self.head.get().is_some() {
            Some(News::Receipts)
        } else {
            None
        };
        self.store.commit(news)
    }

    /// Returns the number of rows that changed.
    pub(super) fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize> {
        if self.is_rehearsing() {
            return Ok(0);
        }
        self.note_unknown_write();
        self.write_sums()?;
        self.store.execute(sql, params)
    }

    /// Nobody says what this write changes, so nothing is known any more.
    fn note_unknown_write(&self) {
        self.known.take();
    }

    /// A write that waits for no answer.
    pub(super) fn send(&self, sql: &'static str, params: Params<'_>) -> Result<()> {
        if self.is_rehearsing() {
            return Ok(());
        }
        self.store.send(sql, params)
    }

    /// A write that can be summed with others to the same row.
    pub(super) fn add(&self, addition: &Addition<'_>) {
        if !self.is_rehearsing() {
            self.sums.borrow_mut().add(addition);
        }
    }

    fn write_sums(&self) -> Result<()> {
        self.sums.borrow_mut().write(self.store)
    }

    pub(super) fn look_up<T: Clone>(&self, lookup: &'static Lookup<T>, params: Params<'_>) -> Result<Vec<T>> {
        let key = lookup.key(params);
        if let Some(rows) = self.known.borrow().get(&key) {
            return Ok(rows);
        }
        if let Some(wanted) = &mut *self.wanted.borrow_mut() {
            wanted.add(lookup, key);
            return Ok(Vec::new());
        }
        if lookup.is_summed {
            self.write_sums()?;
        }
        let rows = self.query(&lookup.sql, params, lookup.read)?;
        self.known.borrow_mut().insert(lookup, key, rows.clone());
        Ok(rows)
    }

    /// Notes what a lookup would now find.
    pub(super) fn learn<T>(&self, lookup: &'static Lookup<T>, params: Params<'_>, rows: Vec<T>) {
        if !self.is_rehearsing() {
            self.known.borrow_mut().insert(lookup, lookup.key(params), rows);
        }
    }

    /// Changes the answers that are known for any parameters which start with `prefix`.
    pub(super) fn amend<T>(
        &self,
        lookup: &'static Lookup<T>,
        prefix: Params<'_>,
        mut change: impl FnMut(&mut Vec<T>),
    ) {
        self.amend_or_forget(lookup, prefix, |rows| {
            change(rows);
            true
        });
    }

    /// Forgets those answers, so that they are read anew.
    pub(super) fn forget<T>(&self, lookup: &'static Lookup<T>, prefix: Params<'_>) {
        self.amend_or_forget(lookup, prefix, |_| false);
    }

    fn amend_or_forget<T>(
        &self,
        lookup: &'static Lookup<T>,
        prefix: Params<'_>,
        change: impl FnMut(&mut Vec<T>) -> bool,
    ) {
        if !self.is_rehearsing() {
            self.known.borrow_mut().amend(lookup.key(prefix), change);
        }
    }

    /// Makes the lookups of `reads` ahead of time, in one round trip for all that do not depend on one another.
    ///
    /// For that, `reads` is rehearsed a few times. In a rehearsal nothing is found that has not been read yet, and
    /// writes to the tables do nothing. It must append no receipt. It is only a hint: a lookup that it leaves out is
    /// made when it is needed.
    pub fn foresee(&self, reads: impl Fn(&Self) -> Result<()>) -> Result<()> {
        for _ in 0..MOST_REHEARSALS {
            let wanted = self.rehearse(&reads);
            if wanted.is_empty() {
                break;
            }
            self.write_sums()?;
            wanted
                .fetch(&mut self.known.borrow_mut(), |queries, visit| self.store.query_all(queries, visit))?;
        }
        Ok(())
    }

    /// The lookups of `reads` that are not known. A local store answers at once, so it wants none ahead of time.
    pub(super) fn rehearse(&self, reads: impl Fn(&Self) -> Result<()>) -> Wanted {
        // Reads that are made ahead of time would bypass the views.
        if !self.store.is_remote() || self.views.is_some() {
            return Wanted::default();
        }
        self.wanted.replace(Some(Wanted::default()));
        drop(reads(self));
        self.wanted.take().unwrap_or_default()
    }

    pub(super) fn is_rehearsing(&self) -> bool {
        self.wanted.borrow().is_some()
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.is_rehearsing() {
            return Ok(Vec::new());
        }
        if sql.contains(" RETURNING ") {
            self.note_unknown_write();
        }
        self.write_sums()?;
        self.query(sql, params, read)
    }

    fn query<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        let scoped = self.views.as_ref().map(|views| views.around(sql));
        self.store.query(scoped.as_deref().unwrap_or(sql), params, &mut |row| {
            rows.push(read(row)?);
            Ok(())
        })?;
        Ok(rows)
    }

    /// For a query that gives one row at most.
    pub(super) fn row<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.rows(sql, params, read)?.into_iter().next())
    }

    /// The values that the query's first column holds as JSON.
    pub(super) fn records<T: DeserializeOwned>(&self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.json(0))
    }

    pub(super) fn record<T: DeserializeOwned>(&self, sql: &str, params: Params<'_>) -> Result<Option<T>> {
        Ok(self.records(sql, params)?.pop())
    }
}
