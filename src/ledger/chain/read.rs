//! Finding receipts again: by their place, their time or their ask.

use std::ops::RangeInclusive;

use super::filter::ReceiptFilter;
use super::receipt::Receipt;
use super::walk::Direction;
use crate::id::AskId;
use crate::ledger::store::value::{int, params};
use crate::ledger::{Result, Tx};
use crate::time::Time;

impl Tx<'_> {
    /// Up to `limit` receipts from the start of `seqs`.
    pub fn receipts(&self, seqs: RangeInclusive<u64>, limit: usize) -> Result<Vec<Receipt>> {
        let sql = format!("{} WHERE seq BETWEEN ?1 AND ?2 ORDER BY seq LIMIT ?3", Receipt::SELECT);
        self.rows(&sql, params![int(*seqs.start()), int(*seqs.end()), int(limit)], Receipt::read)
    }

    /// Shows every row of the table to `visit`, in order and one at a time, until it fails.
    pub fn try_each_receipt(&self, mut visit: impl FnMut(Receipt) -> Result<()>) -> Result<()> {
        // Each page starts at the last one's end and skips one row, so that a forged repeat of it is still seen.
        let sql = format!("{} WHERE seq >= ?1 ORDER BY seq LIMIT 1000 OFFSET ?2", Receipt::SELECT);
        let mut from = i64::MIN;
        let mut skip = 0_i64;
        loop {
            let page = self.rows(&sql, params![from, skip], Receipt::read)?;
            let Some(last) = page.last() else { return Ok(()) };
            from = last.seq.cast_signed();
            skip = 1;
            page.into_iter().try_for_each(&mut visit)?;
        }
    }

    /// The `seq` of the first and the last receipt in a stretch of time. An export has all that lie between
    /// them, so that it is an unbroken chain even if the clock once went back.
    pub fn receipts_between(
        &self,
        since: Option<Time>,
        until: Option<Time>,
    ) -> Result<Option<RangeInclusive<u64>>> {
        let first = match since {
            Some(_) => {
                let filter = ReceiptFilter { since, ..ReceiptFilter::default() };
                self.find_receipt(&filter, Direction::OldestFirst)?
            }
            None => self.receipts(0..=u64::MAX, 1)?.pop(),
        };
        let last = match until {
            Some(_) => {
                let filter = ReceiptFilter { until, ..ReceiptFilter::default() };
                self.find_receipt(&filter, Direction::NewestFirst)?.map(|receipt| receipt.seq)
            }
            None => Some(self.last_seq()?),
        };
        Ok(first.zip(last).map(|(first, last)| first.seq..=last))
    }

    /// All the receipts of one ask, given its id, or the id of one of its approvals, or the id or `seq` of a receipt.
    pub fn story(&self, id: &str) -> Result<Vec<Receipt>> {
        let named = match id.parse() {
            Ok(seq) => self.receipts(seq..=seq, 1)?,
            Err(_) => self.rows(&format!("{} WHERE id = ?1", Receipt::SELECT), params![id], Receipt::read)?,
        };
        let ask = match named.first() {
            Some(Receipt { ask: Some(ask), .. }) => ask.into(),
            Some(_) => return Ok(named),
            None => self.approval(&id.into())?.map_or_else(|| AskId::from(id), |approval| approval.ask),
        };
        self.receipts_of(&ask)
    }
}
