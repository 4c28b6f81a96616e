//! Where PostgreSQL differs from the SQL and the values that the ledger is written in.

use std::borrow::Cow;
use std::error::Error;

use bytes::BytesMut;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::ledger::store::value::{Columns, Value};

type Fault = Box<dyn Error + Send + Sync>;

pub fn query(sql: &str) -> String {
    sql.replace('?', "$")
}

/// Text is ordered by its bytes, as in SQLite, whatever the database's locale. Range scans over ids rely on that.
pub fn schema(sql: &str) -> String {
    [(" TEXT", " TEXT COLLATE \"C\""), (" INTEGER", " BIGINT"), (" BLOB", " BYTEA"), (" WITHOUT ROWID", "")]
        .iter()
        .fold(sql.to_owned(), |sql, (from, to)| sql.replace(from, to))
}

/// Text cannot hold NUL here, so U+0001 escapes both it and itself. The order of texts is kept.
pub fn escape(text: &str) -> Cow<'_, str> {
    if memchr::memchr2(0, 1, text.as_bytes()).is_none() {
        return text.into();
    }
    text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01").into()
}

pub fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\x01') {
        return text.into();
    }
    text.replace("\x01\x01", "\0").replace("\x01\x02", "\x01").into()
}

impl ToSql for Value<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Fault> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) if *kind == Type::BOOL => (*number != 0).to_sql(kind, out),
            Self::Int(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => escape(text).to_sql_checked(kind, out),
            Self::Bytes(bytes) => bytes.as_ref().to_sql_checked(kind, out),
        }
    }

    /// Each kind of value makes its own check.
    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Fault> {
        Ok(match *kind {
            Type::BOOL => Self::Int(bool::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Int(i64::from_sql(kind, raw)?),
            Type::TEXT => Self::Text(unescape(<&str>::from_sql(kind, raw)?)),
            _ => Self::Bytes(raw.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Fault> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::BOOL | Type::INT8 | Type::TEXT | Type::BYTEA)
    }
}

impl Columns for Row {
    fn value(&self, column: usize) -> Option<Value<'_>> {
        self.try_get(column).ok()
    }
}
