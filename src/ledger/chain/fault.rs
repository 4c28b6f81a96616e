//! What can be wrong with a chain.

use crate::ledger::LedgerError;

/// The first thing that is wrong with a chain.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Break {
    #[error("{0} was changed: it is no longer a well-formed receipt")]
    Unreadable(String),
    #[error("{0} was changed or moved: its hash does not match its content")]
    Changed(String),
    #[error("receipt {expected} is missing or out of place: {found} stands where it should")]
    Missing { expected: u64, found: String },
    #[error("receipt {seq} was rewritten: receipt {} does not follow from it", seq + 1)]
    Unlinked { seq: u64 },
    #[error("receipt {} is missing: the chain starts at receipt {first}, and no purge accounts for that", first - 1)]
    Beheaded { first: u64 },
    #[error("the chain was cut: it ends at receipt {last}, and the checkpoint is at receipt {seq}")]
    Cut { last: u64, seq: u64 },
    #[error("the chain was rewritten at or before receipt {seq}: its hash is not the checkpoint's")]
    Rewritten { seq: u64 },
    #[error(
        "the checkpoint is at receipt {seq}, and the chain starts at receipt {first}; use a newer checkpoint"
    )]
    TooOld { first: u64, seq: u64 },
    #[error(
        "{0} is not signed; if it is from before the ledger had a key, give a --checkpoint that was taken since"
    )]
    Unsigned(String),
    #[error("{0} is not signed, though it follows a signed one: it was added or changed without the key")]
    Forged(String),
    #[error("{0} is not signed by a given key: it was forged, or the key of its time needs a --key too")]
    WronglySigned(String),
    #[error("{receipt} goes by {consent}, which no decision in the chain gives")]
    Undecided { receipt: String, consent: String },
}

impl From<Break> for LedgerError {
    fn from(broken: Break) -> Self {
        Self::Altered(broken.to_string())
    }
}
