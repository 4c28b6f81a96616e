//! Verifying a chain. The same code checks the ledger and an export.

use super::checkpoint::Checkpoint;
use super::decisions::Decisions;
use super::event::ReceiptEvent;
use super::fault::Break;
use super::link::{ChainLink, Signature, name, seq_of};
use crate::config::PublicKey;

/// What an auditor keeps outside the ledger, and holds it to.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub checkpoints: Vec<Checkpoint>,
    /// With none, signatures are not checked.
    pub keys: Vec<PublicKey>,
}

/// A chain in which nothing is wrong.
#[derive(Clone, Copy, Debug)]
pub struct Verified {
    pub receipts: u64,
    /// How many of them have a signature.
    pub signed: u64,
    pub last: Checkpoint,
}

/// Checks receipts in their order, and keeps none of them.
pub struct Verifier {
    evidence: Evidence,
    /// What the first receipt follows, and the last one so far.
    ends: Option<(Checkpoint, Checkpoint)>,
    /// Whether a purge, itself in the chain, vouches for where the chain starts.
    start_is_vouched: bool,
    signed: u64,
    decisions: Option<Decisions>,
}

impl Verifier {
    /// For a whole ledger, which may start late only after a purge.
    pub fn ledger(evidence: Evidence) -> Self {
        Self { evidence, ends: None, start_is_vouched: false, signed: 0, decisions: None }
    }

    /// For an export, which may start anywhere.
    pub fn export(evidence: Evidence) -> Self {
        Self { start_is_vouched: true, ..Self::ledger(evidence) }
    }

    /// For receipts that must follow `start`.
    pub(in crate::ledger) fn following(start: Checkpoint) -> Self {
        Self { ends: Some((start, start)), ..Self::export(Evidence::default()) }
    }

    pub fn push(&mut self, json: &[u8]) -> Result<(), Break> {
        let link = ChainLink::read(json, &mut Vec::from_iter(&self.evidence.keys));
        self.follow(json, link)
    }

    /// The same for many receipts, on every core. A break comes with its place in `batch`.
    pub fn push_all(&mut self, batch: &[Vec<u8>]) -> Result<(), (usize, Break)> {
        let links = ChainLink::read_all(batch, &self.evidence.keys);
        for (index, (json, link)) in batch.iter().zip(links).enumerate() {
            self.follow(json, link).map_err(|broken| (index, broken))?;
        }
        Ok(())
    }

    fn follow(&mut self, json: &[u8], link: Option<ChainLink<'_>>) -> Result<(), Break> {
        let Some(link) = link else {
            let seq = self.ends.map(|(_, last)| last.seq + 1).or(seq_of(json));
            return Err(Break::Unreadable(name(seq, json)));
        };
        let ChainLink { before, here, .. } = link;
        let (start, last) = self.ends.unwrap_or((before, before));
        if before.seq != last.seq {
            return Err(Break::Missing { expected: last.seq + 1, found: link.name() });
        } else if !link.matches_hash {
            return Err(Break::Changed(link.name()));
        } else if before != last {
            return Err(Break::Unlinked { seq: last.seq });
        }
        if !self.evidence.keys.is_empty() {
            self.check_signature(&link)?;
            self.decisions.get_or_insert_with(|| Decisions::starting_at(&link)).check(&link)?;
        }
        for kept in &self.evidence.checkpoints {
            if [before, here].iter().any(|place| place.seq == kept.seq && place != kept) {
                return Err(Break::Rewritten { seq: kept.seq });
            }
        }
        if link.event() == Some(ReceiptEvent::Purged) {
            let through =
                link.receipt.get("through").and_then(|through| serde_json::from_slice(through.raw()).ok());
            self.start_is_vouched |= through == Some(start);
        }
        self.signed += u64::from(link.signature != Signature::Absent);
        self.ends = Some((start, here));
        Ok(())
    }

    /// A process signs on top of whatever the chain ends with, so a later signature says nothing of who wrote an
    /// earlier receipt. Each needs its own.
    fn check_signature(&self, link: &ChainLink<'_>) -> Result<(), Break> {
        let is_covered = || self.evidence.checkpoints.iter().any(|kept| kept.seq >= link.here.seq);
        match link.signature {
            Signature::ByGivenKey => Ok(()),
            Signature::Unknown => Err(Break::WronglySigned(link.name())),
            // assent writes no such receipt, and a checkpoint that was taken after a forgery must not excuse it.
            Signature::Absent if self.signed > 0 => Err(Break::Forged(link.name())),
            Signature::Absent if is_covered() => Ok(()),
            Signature::Absent => Err(Break::Unsigned(link.name())),
        }
    }

    pub fn finish(self) -> Result<Verified, Break> {
        let (start, last) = self.ends.unwrap_or((Checkpoint::START, Checkpoint::START));
        if start != Checkpoint::START && !self.start_is_vouched {
            return Err(Break::Beheaded { first: start.seq + 1 });
        }
        for Checkpoint { seq, .. } in self.evidence.checkpoints {
            if seq > last.seq {
                return Err(Break::Cut { last: last.seq, seq });
            } else if seq < start.seq {
                return Err(Break::TooOld { first: start.seq + 1, seq });
            }
        }
        Ok(Verified { receipts: last.seq - start.seq, signed: self.signed, last })
    }
}
