//! A transaction: the few calls that the tables' code is written in.

use std::cell::{Cell, RefCell};

use quick_cache::sync::Cache;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::chain::checkpoint::Head;
use super::signer::Signer;
use super::store::value::{Params, Row, params};
use super::store::{News, Store};
use super::views::Views;
use super::watch::Watchers;
use super::{Checkpoint, LedgerError, Result};
use crate::id::{self, Digest, OwnerId};

/// How many items of content are remembered to have matched their digests.
const REMEMBERED: usize = 512;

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
        }
    }
}

pub struct Tx<'a> {
    pub(super) store: &'a dyn Store,
    pub(super) worker: &'a WorkerState,
    /// The newest receipt before this transaction, once that has been read.
    pub(super) first_head: Cell<Option<Head>>,
    /// The last receipt that this transaction has appended.
    pub(super) head: Cell<Option<Checkpoint>>,
    pub(super) sequels: RefCell<Vec<Sequel>>,
    /// With these, every query leaves out the servers that its reader may not see.
    views: Option<Views>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(store: &'a dyn Store, worker: &'a WorkerState) -> Self {
        Self {
            store,
            worker,
            first_head: None.into(),
            head: None.into(),
            sequels: RefCell::default(),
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
        self.execute("SAVEPOINT job", params![])?;
        if !work(self) {
            self.execute("ROLLBACK TO job", params![])?;
            self.head.set(head);
            self.sequels.borrow_mut().truncate(sequels);
        }
        self.execute("RELEASE job", params![]).map(drop)
    }

    pub(super) fn commit(&self) -> Result<()> {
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
        self.store.execute(sql, params)
    }

    pub(super) fn rows<T>(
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
        self.rows(sql, params, |row| Ok(serde_json::from_str(&row.text(0)?)?))
    }

    pub(super) fn record<T: DeserializeOwned>(&self, sql: &str, params: Params<'_>) -> Result<Option<T>> {
        Ok(self.records(sql, params)?.pop())
    }

    /// A secret that every process on this ledger shares, for signing links.
    pub fn link_key(&self) -> Result<String> {
        Ok(self.worker.signer.harden(self.meta("link_key")?))
    }

    /// A random token that every process on this ledger shares. The first caller makes it.
    pub fn admin_token(&self) -> Result<String> {
        if self.worker.signer.has_key() {
            // Whoever can read the database could take it, and have a process with the key sign their approval.
            return Err(LedgerError::Store(
                "with `ledger.signing_key` it keeps no token; set `admin.token`".into(),
            ));
        }
        let sql = "INSERT INTO meta VALUES ('admin_token', ?1) ON CONFLICT DO NOTHING";
        self.execute(sql, params![id::random() + &id::random()])?;
        self.meta("admin_token")
    }

    /// A value of the whole ledger, which `meta` holds as JSON.
    pub(super) fn setting<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.record("SELECT value FROM meta WHERE name = ?1", params![name])
    }

    pub(super) fn set_setting(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO meta VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
        self.execute(sql, params![name, serde_json::to_string(value)?]).map(drop)
    }

    fn meta(&self, name: &str) -> Result<String> {
        let value = self.row("SELECT value FROM meta WHERE name = ?1", params![name], |row| row.get(0))?;
        value.ok_or_else(|| LedgerError::Record(format!("it has no {name}")))
    }
}
