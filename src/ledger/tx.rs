//! A transaction: the few calls that the tables' code is written in.

use std::cell::{Cell, RefCell};

use serde::de::DeserializeOwned;

use super::store::{News, Store};
use super::value::{Params, Row, params};
use super::watch::Watchers;
use super::{Checkpoint, LedgerError, Result};
use crate::id::{self, OwnerId};

/// What the ledger's thread keeps between transactions.
pub struct Shared {
    /// This process.
    pub own: OwnerId,
    pub watchers: RefCell<Watchers>,
    /// Whether the store's log holds content that was erased.
    pub erased: Cell<bool>,
    /// Whether the outbox has something new.
    pub posted: Cell<bool>,
}

impl Shared {
    pub fn new(own: OwnerId) -> Self {
        Self { own, watchers: RefCell::default(), erased: false.into(), posted: false.into() }
    }
}

pub struct Tx<'a> {
    pub(super) store: &'a dyn Store,
    pub(super) shared: &'a Shared,
    /// The last receipt that this transaction has appended.
    pub(super) head: Cell<Option<Checkpoint>>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(store: &'a dyn Store, shared: &'a Shared) -> Self {
        Self { store, shared, head: None.into() }
    }

    /// Undoes what `work` did, unless it returns true.
    pub(super) fn attempt(&self, work: impl FnOnce(&Self) -> bool) -> Result<()> {
        let head = self.head.get();
        self.execute("SAVEPOINT job", params![])?;
        if !work(self) {
            self.execute("ROLLBACK TO job", params![])?;
            self.head.set(head);
        }
        self.execute("RELEASE job", params![]).map(drop)
    }

    pub(super) fn commit(&self) -> Result<()> {
        let posted = self.shared.posted.get().then_some(News::Outbox);
        self.store.commit(posted.or(self.head.get().map(|_| News::Receipts)))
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
        self.store.query(sql, params, &mut |row| read(row).map(|value| rows.push(value)))?;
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
        self.meta("link_key")
    }

    /// A random token that every process on this ledger shares. The first caller makes it.
    pub fn admin_token(&self) -> Result<String> {
        let sql = "INSERT INTO meta VALUES ('admin_token', ?1) ON CONFLICT DO NOTHING";
        self.execute(sql, params![id::random() + &id::random()])?;
        self.meta("admin_token")
    }

    fn meta(&self, name: &str) -> Result<String> {
        let value = self.row("SELECT value FROM meta WHERE name = ?1", params![name], |row| row.get(0))?;
        value.ok_or_else(|| LedgerError::Record(format!("it has no {name}")))
    }
}
