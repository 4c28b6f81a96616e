//! A place in the chain.

use serde::{Deserialize, Serialize};

use crate::id::Digest;

/// Kept elsewhere, it shows that nothing up to it was cut or rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(rename = "seq")]
    pub seq: u64,
    #[serde(rename = "hash")]
    pub hash: Digest,
}

impl Checkpoint {
    /// What the first receipt follows.
    pub const START: Self = Self { seq: 0, hash: Digest::ZERO };
}

/// The newest receipt.
#[derive(Clone, Copy)]
pub struct Head {
    pub place: Checkpoint,
    pub is_signed: bool,
}
