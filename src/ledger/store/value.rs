//! Parameters and rows, and how assent's types are stored in them.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use crate::cost::{Tokens, Usd};
use crate::id::{
    ApprovalId, AskId, Digest, FlightId, GrantId, OwnerId, Principal, ReceiptId, ServerName, SessionId,
};
use crate::ledger::{LedgerError, Result};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value<'a> {
    Null,
    /// Also a boolean, as 0 or 1.
    Int(i64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

impl Value<'_> {
    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Null | Self::Int(_) => size_of::<i64>(),
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
        }
    }

    fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Int(number) => Value::Int(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }
}

/// A statement with its parameters, kept to be run later.
pub struct Statement {
    pub sql: &'static str,
    pub values: Vec<Value<'static>>,
}

impl Statement {
    pub fn new(sql: &'static str, params: Params<'_>) -> Self {
        Self { sql, values: owned(params) }
    }

    pub fn params(&self) -> Vec<&dyn ToValue> {
        self.values.iter().map(|value| value as &dyn ToValue).collect()
    }
}

pub fn owned(params: Params<'_>) -> Vec<Value<'static>> {
    params.iter().map(|param| param.to_value().into_owned()).collect()
}

pub trait ToValue {
    fn to_value(&self) -> Value<'_>;
}

pub trait FromValue: Sized {
    fn from_value(value: Value<'_>) -> Option<Self>;
}

/// A query's parameters, `?1` first.
pub type Params<'a> = &'a [&'a dyn ToValue];

macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$(&$value as &dyn $crate::ledger::store::value::ToValue),*] };
}
pub(in crate::ledger) use params;

/// A row, as a store returns it.
pub trait Columns {
    /// `None` if there is no such column, or it holds what assent never writes.
    fn value(&self, column: usize) -> Option<Value<'_>>;
}

pub struct Row<'a>(pub &'a dyn Columns);

impl Row<'_> {
    pub fn get<T: FromValue>(&self, column: usize) -> Result<T> {
        self.0.value(column).and_then(T::from_value).ok_or_else(|| unexpected(column))
    }

    /// The value that a column holds as JSON.
    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(serde_json::from_str(&self.text(column)?)?)
    }

    pub fn text(&self, column: usize) -> Result<Cow<'_, str>> {
        match self.0.value(column) {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(unexpected(column)),
        }
    }
}

fn unexpected(column: usize) -> LedgerError {
    LedgerError::Record(format!("column {column} of a row holds a value of the wrong kind"))
}

/// A count as SQL takes it.
pub fn int(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

impl ToValue for Value<'_> {
    fn to_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Int(number) => Value::Int(*number),
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            Self::Bytes(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
        }
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value<'_> {
        T::to_value(self)
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value<'_>) -> Option<Self> {
        if matches!(value, Value::Null) { Some(None) } else { T::from_value(value).map(Some) }
    }
}

impl ToValue for str {
    fn to_value(&self) -> Value<'_> {
        Value::Text(self.into())
    }
}

impl ToValue for [u8] {
    fn to_value(&self) -> Value<'_> {
        Value::Bytes(self.into())
    }
}

macro_rules! stored {
    ($($type:ty as $variant:ident: |$value:ident| $to:expr, |$column:ident| $from:expr;)+) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value<'_> {
                let $value = self;
                Value::$variant($to)
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value<'_>) -> Option<Self> {
                let Value::$variant($column) = value else { return None };
                Some($from)
            }
        }
    )+};
}

macro_rules! stored_ids {
    ($($type:ty),+) => { stored! { $($type as Text: |id| id.as_str().into(), |text| (&*text).into();)+ } };
}

stored_ids!(ApprovalId, AskId, FlightId, GrantId, OwnerId, Principal, ReceiptId, ServerName, SessionId);

stored! {
    i64 as Int: |number| *number, |number| number;
    u32 as Int: |number| (*number).into(), |number| number.try_into().ok()?;
    bool as Int: |flag| (*flag).into(), |number| number != 0;
    String as Text: |text| text.into(), |text| text.into_owned();
    Vec<u8> as Bytes: |bytes| bytes.into(), |bytes| bytes.into_owned();
    Time as Int: |time| time.millis(), |number| Time::from_millis(number);
    Tokens as Int: |tokens| int(tokens.0), |number| Tokens(number.max(0).cast_unsigned());
    Usd as Int: |usd| int(usd.0), |number| Usd(number.max(0).cast_unsigned());
    Digest as Text: |digest| digest.to_string().into(), |text| text.parse().ok()?;
}
