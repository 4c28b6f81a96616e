//! Retention. The chain covers digests, never content, so it survives every purge.
//!
//! What a purge removes does not come back. So it goes by the longest `keep.receipts` that any process has run
//! with, and by the time that has [surely passed](spells). Only a person can overrule either.

pub mod spells;

use std::time::Duration;

use self::spells::Spells;
use super::store::value::{int, params};
use super::{
    Break, Checkpoint, Detail, Direction, LedgerError, NewReceipt, Receipt, ReceiptEvent, ReceiptFilter,
    Result, Tx, Verified, Verifier,
};
use crate::config::Period;
use crate::text::count;
use crate::time::Time;

/// The most receipts and approvals that one transaction removes, so that asks never wait long behind a purge.
const STEP: usize = 2000;
/// How long sessions, unsent events and the like are kept past their end. A clock that jumps counts as a day, so
/// what is in use outlasts two jumps.
const GRACE: Duration = Duration::from_hours(3 * 24);
/// The same for the spend of days and months, which so outlasts a clock that is wrong for a whole month.
const CALENDAR_GRACE: Duration = Duration::from_hours(33 * 24);
/// Hosts may open sessions and tasks as fast as they like, so only the newest are remembered.
const MOST_REMEMBERED: i64 = 100_000;

const KEEP: &str = "keep_receipts";
/// Set once `run` or `serve` has said how long to keep receipts. 0.1.0 left no word of that in the ledger.
const MAY_PURGE: &str = "may_purge";

/// A person's order to purge.
#[derive(Clone, Debug)]
pub struct PurgeOrder {
    pub actor: String,
    pub keep: Period,
    /// It vouches for the times of unsigned receipts.
    pub checkpoint: Option<Checkpoint>,
}

/// What one transaction of a purge has done.
#[derive(Debug, Default)]
pub struct Purged {
    pub receipts: u64,
    pub has_more: bool,
    /// Why old receipts were kept.
    pub broken: Option<Break>,
}

impl Tx<'_> {
    /// Raises the time for which the ledger keeps receipts to `keep`, and never lowers it.
    pub fn keep_at_least(&self, keep: Period) -> Result<()> {
        if self.setting::<Period>(KEEP)?.is_none_or(|kept| kept.0 < keep.0) {
            self.set_setting(KEEP, &keep)?;
        }
        Ok(())
    }

    pub fn allow_purging(&self) -> Result<()> {
        self.set_setting(MAY_PURGE, &true)
    }

    pub(super) fn may_purge(&self) -> Result<bool> {
        Ok(self.setting(MAY_PURGE)?.unwrap_or(false))
    }

    /// One step of the automatic purge.
    pub fn purge(&self, now: Time) -> Result<Purged> {
        // A process may have died between erasing content and clearing the log of it.
        if self.store.forget_dead_owners() {
            self.worker.erased.set(true);
        }
        if !self.may_purge()? {
            return Ok(Purged::default());
        }
        let Some(keep) = self.setting(KEEP)? else { return Ok(Purged::default()) };
        match self.update_spells()? {
            Some(spells) => self.purge_by(&spells, keep, None, now),
            None => Ok(Purged { has_more: true, ..Purged::default() }),
        }
    }

    /// One step of a purge that a person has ordered. It trusts the clock, and `keep` holds from now on.
    pub fn purge_for(&self, order: &PurgeOrder, now: Time) -> Result<Purged> {
        // A checkpoint that has itself been purged vouches for nothing, and is no fault.
        if let Some(checkpoint) = order.checkpoint
            && checkpoint.seq > self.last_purged()?.seq
            && !self.has_receipt(checkpoint)?
        {
            let seq = checkpoint.seq;
            return Err(LedgerError::Altered(format!(
                "the chain does not have the checkpoint's receipt {seq}"
            )));
        }
        self.set_setting(KEEP, &order.keep)?;
        self.purge_by(&Spells::unbroken(now), order.keep, Some(order), now)
    }

    fn purge_by(
        &self,
        spells: &Spells,
        keep: Period,
        order: Option<&PurgeOrder>,
        now: Time,
    ) -> Result<Purged> {
        self.purge_working_records(spells, now)?;
        let has_more_content = self.purge_content(spells, now)?;

        // An open approval is checked against its receipts, so they stay for as long as it does.
        let sql = "SELECT created FROM approvals WHERE state = 'open' ORDER BY created LIMIT 1";
        let oldest_open = self.row(sql, params![], |row| row.get(0))?;
        // Spells are not signed, so they may put a purge off, and never bring it forward.
        let surely_old = spells.horizon(keep.0, now).min(now.before(keep.0));
        let cutoff = surely_old.min(oldest_open.unwrap_or(now));
        let sql = "DELETE FROM approvals WHERE id IN (SELECT id FROM approvals WHERE created < ?1 LIMIT ?2)";
        let approvals = self.execute(sql, params![cutoff, int(STEP)])?;
        let totals = self.execute("DELETE FROM usage WHERE day < ?1", params![cutoff.day()])?;
        let detail =
            Detail { actor: order.map(|order| order.actor.clone()), keep: Some(keep), ..Detail::default() };
        let checkpoint = order.and_then(|order| order.checkpoint);
        let mut purged = self.purge_receipts(cutoff, checkpoint, detail, now)?;

        let receipts = purged.receipts.try_into().unwrap_or(usize::MAX);
        if receipts > 0 || approvals > 0 || totals > 0 {
            self.after_commit(move || {
                tracing::info!(
                    key = "ledger.keep.receipts",
                    "purged {}, {} and {} from before {cutoff}, since the ledger keeps them for {keep}",
                    count(receipts, "receipt"),
                    count(approvals, "approval"),
                    count(totals, "daily total"),
                );
            });
        }
        purged.has_more = has_more_content || approvals == STEP || receipts == STEP;
        Ok(purged)
    }

    /// Removes the records that nothing could refer to any more.
    fn purge_working_records(&self, spells: &Spells, now: Time) -> Result<()> {
        let long_over = spells.horizon(GRACE, now);
        let mut rows = 0;
        for sql in [
            "DELETE FROM turns WHERE session IN (SELECT id FROM sessions WHERE ends < ?1)",
            "DELETE FROM grants WHERE session IN (SELECT id FROM sessions WHERE ends < ?1)",
            "DELETE FROM sessions WHERE ends < ?1 AND open_asks = 0",
            "DELETE FROM outbox WHERE due < ?1",
            "DELETE FROM negotiations WHERE keep_until < ?1",
            "DELETE FROM tasks WHERE keep_until < ?1",
            "DELETE FROM rates WHERE full_at / 1000 < ?1",
        ] {
            rows += self.execute(sql, params![long_over])?;
        }
        let sql = "DELETE FROM spend WHERE expires < ?1 \
                   AND (expires < ?2 OR substr(account, 1, 4) NOT IN ('day:', 'all:'))";
        rows += self.execute(sql, params![long_over, spells.horizon(CALENDAR_GRACE, now)])?;
        for table in ["negotiations", "tasks"] {
            let sql = format!(
                "DELETE FROM {table} WHERE keep_until <= \
                 (SELECT keep_until FROM {table} ORDER BY keep_until DESC LIMIT 1 OFFSET ?1)"
            );
            rows += self.execute(&sql, params![MOST_REMEMBERED])?;
        }
        if rows > 0 {
            self.after_commit(move || {
                tracing::info!("purged {} of sessions and budgets that are over", count(rows, "record"));
            });
        }
        Ok(())
    }

    /// Where the chain should start: after what the newest purge removed.
    fn last_purged(&self) -> Result<Checkpoint> {
        if self.receipts(1..=1, 1)?.len() == 1 {
            return Ok(Checkpoint::START);
        }
        let purges = ReceiptFilter { events: Some(vec![ReceiptEvent::Purged]), ..ReceiptFilter::default() };
        let purge = self.find_receipt(&purges, Direction::NewestFirst)?;
        Ok(purge.and_then(|purge| purge.detail().through).unwrap_or(Checkpoint::START))
    }

    /// Removes old receipts from the start of the chain, and appends one that vouches for the new start.
    /// A person's purge leaves that receipt even if it removes none.
    fn purge_receipts(
        &self,
        cutoff: Time,
        checkpoint: Option<Checkpoint>,
        mut detail: Detail,
        now: Time,
    ) -> Result<Purged> {
        let has_stale =
            self.receipts(0..=u64::MAX, 1)?.first().is_some_and(|oldest| oldest.time < cutoff.to_string());
        if !has_stale && detail.actor.is_none() {
            return Ok(Purged::default());
        }

        // A purge must not bury the evidence of tampering.
        let start = self.last_purged()?;
        let mut verifier = Verifier::following(start);
        let stale = self.stale_receipts(cutoff, checkpoint)?;
        let pushed = stale.iter().try_for_each(|receipt| verifier.push(receipt.to_json().as_bytes()));
        let (purged, through) = match pushed.and_then(|()| verifier.finish()) {
            Ok(Verified { receipts, last, .. }) => (Purged { receipts, ..Purged::default() }, last),
            Err(broken) => (Purged { broken: Some(broken), ..Purged::default() }, start),
        };

        if through != Checkpoint::START {
            detail.through = Some(through);
        }
        if purged.receipts > 0 || detail.actor.is_some() {
            self.append(&NewReceipt::new(ReceiptEvent::Purged, now, detail))?;
        }
        if purged.receipts > 0 {
            self.execute("DELETE FROM receipts WHERE seq <= ?1", params![int(through.seq)])?;
        }
        Ok(purged)
    }

    /// The oldest receipts, as far as they are known to be from before `cutoff`.
    ///
    /// Anyone who can write the database can backdate receipts and hash them anew, and would so have this process
    /// remove them and sign that it did. So with a key, a time is believed only up to a checkpoint, or up to a signed
    /// receipt that is itself that old.
    fn stale_receipts(&self, cutoff: Time, checkpoint: Option<Checkpoint>) -> Result<Vec<Receipt>> {
        let mut stale = self.receipts(0..=u64::MAX, STEP)?;
        let cutoff_text = cutoff.to_string();
        stale.truncate(stale.iter().take_while(|receipt| receipt.time < cutoff_text).count());
        if stale.last().is_none_or(|last| self.trusts(last)) {
            return Ok(stale);
        }
        let signed = self.newest_signed_before(cutoff)?.filter(|receipt| self.trusts(receipt));
        let believed = signed.map(|receipt| receipt.seq).max(checkpoint.map(|checkpoint| checkpoint.seq));
        stale.retain(|receipt| Some(receipt.seq) <= believed);
        Ok(stale)
    }

    /// The newest is the likeliest to be signed by a key that is still known. Ids start with a time, so the index of
    /// signed receipts finds it without reading the others.
    fn newest_signed_before(&self, cutoff: Time) -> Result<Option<Receipt>> {
        let sql = "SELECT seq FROM receipts WHERE signature IS NOT NULL AND id < ?1 AND time < ?2 ORDER BY id DESC LIMIT 1";
        let params = params![format!("rct_{}", cutoff.max(Time::EPOCH).as_in_ids()), cutoff.to_string()];
        let Some(seq) = self.row(sql, params, |row| row.get(0).map(i64::cast_unsigned))? else {
            return Ok(None);
        };
        Ok(self.receipts(seq..=seq, 1)?.pop())
    }
}
