//! Additions to running totals. The jobs of one transaction mostly add to the same few rows, so each row is written
//! once, with the sum.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Result;
use super::store::Store;
use super::store::value::{Params, Statement, Value, owned};

/// One addition. The parameters of its statement are the `key`, then the `amounts`, and then the `latest`.
pub struct Addition<'a> {
    pub sql: &'static str,
    /// Names the row.
    pub key: Params<'a>,
    pub amounts: &'a [i64],
    /// Values that are set and not added. Of several additions, the last that is not null counts.
    pub latest: Params<'a>,
}

#[derive(Clone)]
struct Sum {
    sql: &'static str,
    key: Vec<Value<'static>>,
    amounts: Vec<i64>,
    latest: Vec<Value<'static>>,
}

impl Sum {
    fn add(&mut self, later: &Self) {
        for (total, amount) in self.amounts.iter_mut().zip(&later.amounts) {
            *total = total.saturating_add(*amount);
        }
        for (value, later) in self.latest.iter_mut().zip(&later.latest) {
            if *later != Value::Null {
                value.clone_from(later);
            }
        }
    }

    fn into_statement(self) -> Statement {
        let amounts = self.amounts.into_iter().map(Value::Int);
        Statement { sql: self.sql, values: self.key.into_iter().chain(amounts).chain(self.latest).collect() }
    }
}

/// Every addition of one transaction. Those that have been written are kept too, since undoing the job during which
/// that happened undoes the writing, also of earlier jobs' additions.
#[derive(Default)]
pub struct Sums {
    additions: Vec<Sum>,
    written: usize,
}

/// Where the sums stood as a job began.
#[derive(Clone, Copy)]
pub struct SumsMark {
    additions: usize,
    written: usize,
}

impl Sums {
    pub fn add(&mut self, addition: &Addition<'_>) {
        let Addition { sql, key, amounts, latest } = *addition;
        self.additions.push(Sum { sql, key: owned(key), amounts: amounts.to_vec(), latest: owned(latest) });
    }

    pub const fn mark(&self) -> SumsMark {
        SumsMark { additions: self.additions.len(), written: self.written }
    }

    pub fn undo(&mut self, mark: SumsMark) {
        self.additions.truncate(mark.additions);
        self.written = mark.written;
    }

    /// Writes each row that has been added to, in the order of its first addition.
    pub fn write(&mut self, store: &dyn Store) -> Result<()> {
        let mut sums = BTreeMap::new();
        for (place, addition) in self.additions.iter().enumerate().skip(self.written) {
            match sums.entry((addition.sql, &addition.key)) {
                Entry::Vacant(row) => {
                    row.insert((place, addition.clone()));
                }
                Entry::Occupied(mut row) => row.get_mut().1.add(addition),
            }
        }
        let mut sums: Vec<_> = sums.into_values().collect();
        sums.sort_by_key(|(place, _)| *place);
        self.written = self.additions.len();
        for (_, sum) in sums {
            let statement = sum.into_statement();
            store.send(statement.sql, &statement.params())?;
        }
        Ok(())
    }
}
