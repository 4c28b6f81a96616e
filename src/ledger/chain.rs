//! The hash chain, and its verification. The same code checks the ledger and an export.

use serde::{Deserialize, Serialize};

use super::Event;
use crate::id::Digest;
use crate::text::Visible;
use crate::wire::{Node, Unreadable};

/// A place in the chain. Kept elsewhere, it shows that nothing up to it was cut or rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub seq: u64,
    pub hash: Digest,
}

impl Checkpoint {
    /// What the first receipt follows.
    pub const START: Self = Self { seq: 0, hash: Digest::ZERO };
}

/// A receipt's hash: the digest of its JSON without `hash`.
pub fn hash(receipt: &[u8]) -> Result<Digest, Unreadable> {
    Ok(Node::parse(receipt)?.digest_without(&["hash"]))
}

/// The first thing that is wrong with a chain.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Break {
    #[error("receipt {seq} was changed: it is no longer a well-formed receipt")]
    Unreadable { seq: u64 },
    #[error(
        "receipt {seq} ({}) was changed or moved: its hash does not match its content",
        Visible::name(id)
    )]
    Changed { seq: u64, id: String },
    #[error("receipt {expected} is missing or out of place: receipt {found} stands where it should")]
    Missing { expected: u64, found: u64 },
    #[error("receipt {seq} was rewritten: receipt {} does not follow from it", seq + 1)]
    Unlinked { seq: u64 },
    #[error("receipt {} and any before it were removed, and no purge accounts for them", first - 1)]
    Beheaded { first: u64 },
    #[error("the chain was cut: it ends at receipt {last}, and the checkpoint is at receipt {seq}")]
    Cut { last: u64, seq: u64 },
    #[error("the chain was rewritten at or before receipt {seq}: its hash is not the checkpoint's")]
    Rewritten { seq: u64 },
    #[error(
        "the checkpoint is at receipt {seq}, and the chain starts at receipt {first}; use a newer checkpoint"
    )]
    TooOld { first: u64, seq: u64 },
}

/// Checks receipts one at a time, in constant memory.
#[derive(Debug)]
pub struct Verifier {
    checkpoint: Option<Checkpoint>,
    /// What the first receipt follows, and the last one so far.
    ends: Option<(Checkpoint, Checkpoint)>,
    /// Whether a purge, itself in the chain, vouches for where the chain starts.
    start_is_vouched: bool,
}

impl Verifier {
    /// For a whole ledger, which may start late only after a purge.
    pub fn ledger(checkpoint: Option<Checkpoint>) -> Self {
        Self { checkpoint, ends: None, start_is_vouched: false }
    }

    /// For an export, which may start anywhere.
    pub fn export(checkpoint: Option<Checkpoint>) -> Self {
        Self { checkpoint, ends: None, start_is_vouched: true }
    }

    pub fn push(&mut self, json: &[u8]) -> Result<(), Break> {
        let expected = self.ends.map(|(_, last)| last.seq + 1);
        let unreadable = || Break::Unreadable { seq: expected.unwrap_or(1) };
        let receipt = Node::parse(json).map_err(|_| unreadable())?;
        let digest =
            |key| receipt.get_text(key).and_then(|text| text.parse::<Digest>().ok()).ok_or_else(unreadable);
        let seq: u64 = receipt
            .get("seq")
            .and_then(|seq| serde_json::from_slice(seq.raw()).ok())
            .ok_or_else(unreadable)?;
        let (hash, prev_hash) = (digest("hash")?, digest("prev_hash")?);

        let before = Checkpoint { seq: seq.checked_sub(1).ok_or_else(unreadable)?, hash: prev_hash };
        let (start, last) = self.ends.unwrap_or((before, before));
        if before.seq != last.seq {
            return Err(Break::Missing { expected: last.seq + 1, found: seq });
        } else if receipt.digest_without(&["hash"]) != hash {
            return Err(Break::Changed { seq, id: receipt.get_text("id").unwrap_or_default().into() });
        } else if before != last {
            return Err(Break::Unlinked { seq: last.seq });
        }
        let here = Checkpoint { seq, hash };
        if let Some(kept) =
            self.checkpoint.filter(|kept| [before, here].iter().any(|at| at.seq == kept.seq && at != kept))
        {
            return Err(Break::Rewritten { seq: kept.seq });
        }
        if receipt.get_text("event").is_some_and(|event| event == Event::Purged.name()) {
            let through =
                receipt.get("through").and_then(|through| serde_json::from_slice(through.raw()).ok());
            self.start_is_vouched |= through == Some(start);
        }
        self.ends = Some((start, here));
        Ok(())
    }

    /// Returns how many receipts there were, and the last.
    pub fn finish(self) -> Result<(u64, Checkpoint), Break> {
        let (start, last) = self.ends.unwrap_or((Checkpoint::START, Checkpoint::START));
        match self.checkpoint {
            _ if start != Checkpoint::START && !self.start_is_vouched => {
                Err(Break::Beheaded { first: start.seq + 1 })
            }
            Some(Checkpoint { seq, .. }) if seq > last.seq => Err(Break::Cut { last: last.seq, seq }),
            Some(Checkpoint { seq, .. }) if seq < start.seq => {
                Err(Break::TooOld { first: start.seq + 1, seq })
            }
            _ => Ok((last.seq - start.seq, last)),
        }
    }
}
