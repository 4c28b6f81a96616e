//! A walk along the chain, from one stretch that may have the wanted receipts to the next.
//!
//! The table `stretches` says what is in each stretch of 256 receipts, so a walk reads little of a long chain. It has
//! each stretch's earliest and latest time, so nothing here assumes that the clock only went forward.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::filter::{Conditions, ReceiptFilter};
use super::receipt::Receipt;
use crate::ledger::store::value::{Row, ToValue, int, params};
use crate::ledger::{Result, Tx};
use crate::time::Time;

/// How many receipts a stretch has. The schema's triggers have the same number.
pub(in crate::ledger) const STRETCH: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    OldestFirst,
    NewestFirst,
}

/// The numbers of some stretches.
pub type Stretches = BTreeSet<u64>;

/// It may go on in another transaction. Receipts that are written after its start are not part of it.
pub struct Walk {
    conditions: Conditions,
    direction: Direction,
    /// The `seq`s that are still to be looked at.
    rest: RangeInclusive<u64>,
    /// The stretch at the head of the chain. It has no row until it is full, so it is always read.
    newest: u64,
    only: Option<Stretches>,
}

impl Walk {
    /// A walk over those of `seqs` that a chain has whose last receipt is `head`.
    pub fn new(filter: &ReceiptFilter, direction: Direction, seqs: RangeInclusive<u64>, head: u64) -> Self {
        let (first, last) = seqs.into_inner();
        let rest = first.max(1)..=last.min(head);
        Self { conditions: Conditions::of(filter), direction, rest, newest: head / STRETCH, only: None }
    }

    /// Reads no other stretches than these.
    pub fn keep_to(&mut self, stretches: Stretches) {
        self.only = Some(stretches);
    }

    /// The wanted receipts of the next stretch that has been read, which may be none. `None` once the walk is over.
    pub fn step(&mut self, tx: &Tx<'_>) -> Result<Option<Vec<Receipt>>> {
        let Some(number) = self.next_stretch(tx)? else { return Ok(None) };
        let first = (number * STRETCH).max(*self.rest.start());
        let last = (number * STRETCH + STRETCH - 1).min(*self.rest.end());
        let select = format!("{} WHERE seq BETWEEN ?1 AND ?2{}", Receipt::SELECT, self.conditions.of_receipt);
        let receipts =
            self.rows(tx, &format!("{select} ORDER BY seq {}", self.order()), first..=last, Receipt::read)?;
        self.rest = match self.direction {
            Direction::OldestFirst => last + 1..=*self.rest.end(),
            Direction::NewestFirst => *self.rest.start()..=first - 1,
        };
        Ok(Some(receipts))
    }

    fn next_stretch(&self, tx: &Tx<'_>) -> Result<Option<u64>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let numbers = self.rest.start() / STRETCH..=self.rest.end() / STRETCH;
        if let Some(only) = &self.only {
            let mut left = only.range(numbers).copied();
            return Ok(if self.direction == Direction::OldestFirst { left.next() } else { left.next_back() });
        }
        let newest = numbers.contains(&self.newest).then_some(self.newest);
        if newest.is_some() && self.direction == Direction::NewestFirst {
            return Ok(newest);
        }
        let sql = format!(
            "SELECT number FROM stretches WHERE number BETWEEN ?1 AND ?2{} ORDER BY number {} LIMIT 1",
            self.conditions.of_stretch,
            self.order()
        );
        Ok(self.rows(tx, &sql, numbers, read_number)?.pop().or(newest))
    }

    fn rows<T>(
        &self,
        tx: &Tx<'_>,
        sql: &str,
        range: RangeInclusive<u64>,
        read: fn(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (start, end) = range.into_inner();
        let (start, end) = (int(start), int(end));
        let mut params: Vec<&dyn ToValue> = vec![&start, &end];
        params.extend(self.conditions.texts.iter().map(|text| text as &dyn ToValue));
        tx.rows(sql, &params, read)
    }

    const fn order(&self) -> &'static str {
        match self.direction {
            Direction::OldestFirst => "ASC",
            Direction::NewestFirst => "DESC",
        }
    }
}

impl Tx<'_> {
    /// The oldest or the newest receipt that passes the filter.
    pub(in crate::ledger) fn find_receipt(
        &self,
        filter: &ReceiptFilter,
        direction: Direction,
    ) -> Result<Option<Receipt>> {
        let mut walk = Walk::new(filter, direction, 1..=u64::MAX, self.last_seq()?);
        while let Some(receipts) = walk.step(self)? {
            if !receipts.is_empty() {
                return Ok(receipts.into_iter().next());
            }
        }
        Ok(None)
    }

    /// The stretches with a receipt of any ask that came at these times. The ids of an ask's receipts all start with
    /// that time, however much later they were written.
    pub fn stretches_of_asks(&self, came: RangeInclusive<Time>) -> Result<Vec<u64>> {
        let (first, last) = came.into_inner();
        let sql = "SELECT DISTINCT seq / ?3 FROM receipts WHERE id > ?1 AND id < ?2";
        let (from, to) = (format!("rct_{}", first.as_in_ids()), format!("rct_{}~", last.as_in_ids()));
        self.rows(sql, params![from, to, int(STRETCH)], read_number)
    }

    /// Unlike [`Tx::head`], it reads no hash, so a chain whose head was tampered with can still be listed.
    pub fn last_seq(&self) -> Result<u64> {
        let last = self.row("SELECT seq FROM receipts ORDER BY seq DESC LIMIT 1", params![], read_number)?;
        Ok(last.unwrap_or(0))
    }
}

fn read_number(row: &Row<'_>) -> Result<u64> {
    Ok(row.get::<i64>(0)?.max(0).cast_unsigned())
}
