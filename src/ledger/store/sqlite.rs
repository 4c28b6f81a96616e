//! The store for one machine: a SQLite file, which its processes may share.
//!
//! `file` opens it, writers wait for its `lock`, and `owners` shows which processes live. All its files are `private`.

mod file;
#[cfg(test)]
mod in_memory;
mod lock;
mod owners;

use std::path::{Path, PathBuf};

use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, params_from_iter};

pub use self::file::is_missing;
use self::owners::Owners;
use super::migration::migrations_after;
use super::value::{Columns, Params, Row, Value};
use super::{Access, News, Store};
use crate::id::OwnerId;
use crate::ledger::{LedgerError, Result};

pub struct Sqlite {
    path: PathBuf,
    connection: Option<Connection>,
    /// Which file the connection is to.
    file: Option<file::Identity>,
    owners: Owners,
    queue: lock::WriterQueue,
    /// SQLite's count of other processes' commits.
    data_version: i64,
}

impl Sqlite {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            connection: None,
            file: None,
            owners: Owners::new(path),
            queue: lock::WriterQueue::new(path),
            data_version: 0,
        }
    }

    fn connection(&self) -> Result<&Connection> {
        self.connection.as_ref().ok_or(LedgerError::Closed)
    }
}

impl Store for Sqlite {
    fn begin(&mut self, access: Access) -> Result<()> {
        if self.connection.is_none() {
            self.connection = Some(file::open(&self.path, &self.queue)?);
        }
        // SQLite would go on writing to a file that nobody can find any more.
        if file::identity(&self.path).is_none_or(|file| file != *self.file.get_or_insert(file)) {
            return Err(LedgerError::Moved(self.path.clone()));
        }
        let connection = self.connection()?;
        match access {
            Access::Write => self.queue.begin_write(connection)?,
            Access::Read => connection.prepare_cached("BEGIN")?.execute(()).map(drop)?,
        }
        let format = connection.prepare_cached("PRAGMA user_version")?.query_row((), |row| row.get(0))?;
        match migrations_after(format) {
            Ok(_) => Ok(()),
            Err(cause) => Err(LedgerError::Open { place: self.path.display().to_string(), cause }),
        }
    }

    fn commit(&self, _: Option<News>) -> Result<()> {
        self.execute("COMMIT", &[]).map(drop)
    }

    fn roll_back(&self) {
        if self.connection.as_ref().is_some_and(|connection| !connection.is_autocommit()) {
            drop(self.execute("ROLLBACK", &[]));
        }
    }

    fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize> {
        Ok(self.connection()?.prepare_cached(sql)?.execute(bound(params))?)
    }

    fn query(
        &self,
        sql: &str,
        params: Params<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.connection()?.prepare_cached(sql)?;
        let mut rows = statement.query(bound(params))?;
        while let Some(row) = rows.next()? {
            visit(&Row(row))?;
        }
        Ok(())
    }

    fn hold(&self, own: &OwnerId) -> Result<()> {
        Ok(self.owners.hold(own)?)
    }

    fn is_alive(&self, owner: &OwnerId) -> bool {
        self.owners.is_alive(owner)
    }

    fn forget_dead_owners(&self) -> bool {
        self.owners.forget_dead()
    }

    fn others_committed(&mut self) -> bool {
        let Some(Ok(version)) = self.connection.as_ref().map(lock::data_version) else { return false };
        std::mem::replace(&mut self.data_version, version) != version
    }

    fn clear_log(&self) -> bool {
        let is_clear = self.connection.as_ref().is_none_or(file::clear_log);
        self.owners.leaves_work.set(!is_clear);
        is_clear
    }
}

fn bound(params: Params<'_>) -> impl rusqlite::Params {
    params_from_iter(params.iter().map(|param| param.to_value()))
}

impl ToSql for Value<'_> {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Int(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(assign)
    }
}

impl Columns for rusqlite::Row<'_> {
    fn value(&self, column: usize) -> Option<Value<'_>> {
        match self.get_ref(column).ok()? {
            ValueRef::Null => Some(Value::Null),
            ValueRef::Integer(number) => Some(Value::Int(number)),
            ValueRef::Text(text) => Some(Value::Text(str::from_utf8(text).ok()?.into())),
            ValueRef::Blob(bytes) => Some(Value::Bytes(bytes.into())),
            ValueRef::Real(_) => None,
        }
    }
}

impl From<rusqlite::Error> for LedgerError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(file::cause(&error))
    }
}
