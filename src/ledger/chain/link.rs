//! One receipt, checked by itself. That is the slow part of verifying, and needs no other receipt, so it runs on
//! every core.

use super::checkpoint::Checkpoint;
use super::event::ReceiptEvent;
use super::receipt::UNHASHED;
use crate::config::PublicKey;
use crate::id::Digest;
use crate::text::Visible;
use crate::wire::{Node, splice};

/// The length of an Ed25519 signature in base64.
const SIGNATURE_LENGTH: usize = 88;

pub struct ChainLink<'a> {
    pub receipt: Node<'a>,
    pub before: Checkpoint,
    pub here: Checkpoint,
    pub matches_hash: bool,
    pub signature: Signature,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signature {
    Absent,
    ByGivenKey,
    /// It is forged, or by a key that was not given.
    Unknown,
}

impl<'a> ChainLink<'a> {
    /// `None` if it is no well-formed receipt. The key that signed it moves to the front of `keys`, since it has
    /// most likely signed the next one too.
    pub fn read(json: &'a [u8], keys: &mut [&PublicKey]) -> Option<Self> {
        let receipt = Node::parse(json).ok()?;
        // Only the spelling that assent writes passes, since no hash covers `hash` itself.
        let digest = |key| {
            let text = receipt.get_text(key)?;
            text.parse::<Digest>().ok().filter(|digest| digest.to_string() == text)
        };
        let here = Checkpoint { seq: seq_of(json)?, hash: digest("hash")? };
        let before = Checkpoint { seq: here.seq - 1, hash: digest("prev_hash")? };

        let mut signature = Signature::Absent;
        if let Some(member) = receipt.get("signature") {
            let text = member.text().filter(|text| text.len() == SIGNATURE_LENGTH)?;
            let hash = here.hash.to_string();
            signature = Signature::Unknown;
            if let Some(signer) = keys.iter().position(|key| key.has_signed(&hash, &text)) {
                keys.swap(0, signer);
                signature = Signature::ByGivenKey;
            }
        }
        let matches_hash = receipt.digest_without(&UNHASHED) == here.hash;
        Some(Self { receipt, before, here, matches_hash, signature })
    }

    /// Reads each of `batch`, in its order.
    pub fn read_all(batch: &'a [Vec<u8>], keys: &[PublicKey]) -> Vec<Option<Self>> {
        let read = |part: &'a [Vec<u8>]| -> Vec<_> {
            let mut keys = Vec::from_iter(keys);
            part.iter().map(|json| Self::read(json, &mut keys)).collect()
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            let parts = batch.chunks(batch.len().div_ceil(cores).max(1));
            let threads: Vec<_> = parts.map(|part| scope.spawn(move || read(part))).collect();
            let joined = threads.into_iter().map(std::thread::ScopedJoinHandle::join);
            joined.flat_map(|links| links.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    }

    pub fn event(&self) -> Option<ReceiptEvent> {
        self.receipt.get_text("event")?.parse().ok()
    }

    pub fn name(&self) -> String {
        name(Some(self.here.seq), self.receipt.raw())
    }
}

/// A receipt's `seq`, if it is one that the ledger could have given.
pub fn seq_of(json: &[u8]) -> Option<u64> {
    let seq: i64 = serde_json::from_slice(splice::get(json, &["seq"])?).ok()?;
    u64::try_from(seq).ok().filter(|seq| *seq > 0)
}

/// Names a receipt by whatever is known of it.
pub fn name(seq: Option<u64>, json: &[u8]) -> String {
    let place = seq.map_or_else(|| "the first receipt".to_owned(), |seq| format!("receipt {seq}"));
    match splice::text(json, &["id"]) {
        Some(id) => format!("{place} ({})", Visible::name(&id)),
        None => place,
    }
}
