//! Consent as a type. Carriers can send only what these hold, and only the gate can make them.

use bytes::Bytes;

use super::flight::Ask;
use crate::wire::Kind;

/// An ask that may now reach the host: an approval, a grant or a no-review policy covers exactly these params.
#[derive(Debug)]
pub struct Permit {
    key: String,
    kind: Kind,
    params: Bytes,
}

impl Permit {
    pub(super) fn new(ask: &Ask, params: Bytes) -> Self {
        Self { key: ask.key.clone(), kind: ask.profile.kind, params }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn params(&self) -> &Bytes {
        &self.params
    }
}

/// An answer that may now reach the server. Its delivery is in the ledger already.
#[derive(Debug)]
pub struct Delivery {
    key: String,
    result: Bytes,
}

impl Delivery {
    pub(super) fn new(ask: &Ask, result: Bytes) -> Self {
        Self { key: ask.key.clone(), result }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn result(&self) -> &Bytes {
        &self.result
    }
}
