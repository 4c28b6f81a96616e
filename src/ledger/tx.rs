//! A transaction: the few calls that the tables' code is written in, and how assent's types are stored.

use std::cell::{Cell, RefCell};
use std::path::Path;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::de::DeserializeOwned;

use super::owner::Owners;
use super::watch::Watchers;
use super::{Checkpoint, Notice, Result};
use crate::cost::{Tokens, Usd};
use crate::id::{
    ApprovalId, AskId, Digest, FlightId, GrantId, OwnerId, Principal, ReceiptId, ServerName, SessionId,
};
use crate::time::Time;

/// What the ledger's thread keeps between transactions.
pub struct Shared {
    pub watchers: RefCell<Watchers>,
    pub owners: Owners,
    /// Whether the write-ahead log holds content that was erased.
    pub erased: Cell<bool>,
    /// Whether the outbox has something new.
    pub posted: Cell<bool>,
}

impl Shared {
    pub fn new(path: &Path) -> Self {
        Self {
            watchers: RefCell::default(),
            owners: Owners::new(path),
            erased: false.into(),
            posted: false.into(),
        }
    }
}

pub struct Tx<'a> {
    pub(super) connection: &'a Connection,
    pub(super) shared: &'a Shared,
    pub(super) head: Cell<Option<Checkpoint>>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(connection: &'a Connection, shared: &'a Shared) -> Self {
        Self { connection, shared, head: None.into() }
    }

    pub(super) fn forget_head(&self) {
        self.head.set(None);
    }

    /// Returns the number of rows that changed.
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    /// The values that the query's first column holds as JSON.
    pub(super) fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let records = self.rows(sql, params, |row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)))?;
        Ok(records.into_iter().collect::<serde_json::Result<_>>()?)
    }

    pub(super) fn record<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.records(sql, params)?.pop())
    }

    /// A secret that every process on this ledger shares, for signing links.
    pub fn link_key(&self) -> Result<String> {
        let key = self.row("SELECT value FROM meta WHERE name = 'link_key'", (), |row| row.get(0))?;
        key.ok_or_else(|| super::LedgerError::Record("it has no link key".to_owned()))
    }
}

/// A count as SQL takes it.
pub fn int(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

macro_rules! stored {
    ($($type:ty: |$value:ident| $to:expr, |$column:ident| $from:expr;)+) => {$(
        impl ToSql for $type {
            fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
                let $value = self;
                $to.to_sql(assign)
            }
        }

        impl FromSql for $type {
            fn column_result($column: ValueRef<'_>) -> FromSqlResult<Self> {
                Ok($from)
            }
        }
    )+};
}

macro_rules! stored_ids {
    ($($type:ty),+) => { stored! { $($type: |id| id.as_str(), |column| column.as_str()?.into();)+ } };
}

stored_ids!(ApprovalId, AskId, FlightId, GrantId, OwnerId, Principal, ReceiptId, ServerName, SessionId);

stored! {
    Time: |time| time.millis(), |column| Time::from_millis(column.as_i64()?);
    Tokens: |tokens| int(tokens.0), |column| Tokens(column.as_i64()?.max(0).cast_unsigned());
    Usd: |usd| int(usd.0), |column| Usd(column.as_i64()?.max(0).cast_unsigned());
    Digest: |digest| digest.to_string(), |column| column.as_str()?.parse().map_err(|_| FromSqlError::InvalidType)?;
    Notice: |notice| notice.name(), |column| column.as_str()?.parse().map_err(|_| FromSqlError::InvalidType)?;
}
