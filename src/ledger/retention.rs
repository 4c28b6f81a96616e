//! Retention. The chain covers digests, never content, so it survives both purges.

use std::time::Duration;

use super::value::{int, params};
use super::{Checkpoint, Detail, Entry, Event, ReceiptFilter, Result, Tx, Verifier};
use crate::time::Time;

/// The most receipts that one transaction removes, so that asks never wait long behind a purge.
const STEP: usize = 2000;
/// How long a session and an event that nobody sends are kept past their end.
const GRACE: Duration = Duration::from_hours(24);

impl Tx<'_> {
    /// Whether any reviewed content is past its time and no longer needed.
    pub fn has_stale_content(&self, now: Time) -> Result<bool> {
        let sql = "SELECT 1 FROM contents WHERE keep_until <= ?1 AND flight NOT IN (SELECT id FROM flights) LIMIT 1";
        Ok(self.row(sql, params![now], |_| Ok(()))?.is_some())
    }

    pub fn purge_content(&self, now: Time) -> Result<()> {
        let sql = "DELETE FROM contents WHERE keep_until <= ?1 AND flight NOT IN (SELECT id FROM flights)";
        if self.execute(sql, params![now])? > 0 {
            self.shared.erased.set(true);
        }
        Ok(())
    }

    /// Removes the records that nothing could refer to any more at `by`. Returns whether there is more to remove.
    pub fn purge(&self, keep_receipts: Duration, by: Time, now: Time) -> Result<bool> {
        let (cutoff, long_over) = (by.before(keep_receipts), by.before(GRACE));
        for table in ["turns", "grants"] {
            let sql =
                format!("DELETE FROM {table} WHERE session IN (SELECT id FROM sessions WHERE ends < ?1)");
            self.execute(&sql, params![long_over])?;
        }
        self.execute("DELETE FROM sessions WHERE ends < ?1 AND open_asks = 0", params![long_over])?;
        self.execute("DELETE FROM outbox WHERE due < ?1", params![long_over])?;
        self.execute("DELETE FROM spend WHERE expires < ?1", params![by])?;
        self.execute("DELETE FROM negotiations WHERE expires < ?1", params![by])?;
        self.execute("DELETE FROM approvals WHERE created < ?1 AND state <> 'open'", params![cutoff])?;
        self.execute("DELETE FROM usage WHERE day < ?1", params![cutoff.day()])?;
        self.store.forget_dead_owners();
        // A process may have died between erasing content and clearing the log of it.
        self.shared.erased.set(true);
        self.purge_receipts(cutoff, now)
    }

    /// Where the chain should start: after what the newest purge removed.
    fn last_purged(&self) -> Result<Checkpoint> {
        if self.receipts(1..=1, 1)?.len() == 1 {
            return Ok(Checkpoint::START);
        }
        let newest = ReceiptFilter { event: Some(Event::Purged), limit: 1, ..ReceiptFilter::default() };
        let purge = self.latest_receipts(&newest)?.pop();
        Ok(purge.and_then(|purge| purge.detail().through).unwrap_or(Checkpoint::START))
    }

    /// Removes old receipts from the start of the chain, and appends one that vouches for the new start.
    fn purge_receipts(&self, cutoff: Time, now: Time) -> Result<bool> {
        let cutoff = cutoff.to_string();
        if self.receipts(0..=u64::MAX, 1)?.first().is_none_or(|oldest| oldest.time >= cutoff) {
            return Ok(false);
        }
        let oldest = self.receipts(0..=u64::MAX, STEP)?;
        // A purge must not bury the evidence of tampering.
        let mut verifier = Verifier::following(self.last_purged()?);
        let mut stale = oldest.iter().take_while(|receipt| receipt.time < cutoff);
        let verified = stale
            .try_for_each(|receipt| verifier.push(receipt.to_json().as_bytes()))
            .and_then(|()| verifier.finish());
        let (count, through): (_, Checkpoint) = match verified {
            Ok(verified) => verified,
            Err(broken) => {
                tracing::error!("old receipts are kept, because the chain is broken: {broken}");
                return Ok(false);
            }
        };
        self.append(&Entry::new(Event::Purged, now, Detail { through: Some(through), ..Detail::default() }))?;
        self.execute("DELETE FROM receipts WHERE seq <= ?1", params![int(through.seq)])?;
        Ok(count == STEP as u64)
    }
}
