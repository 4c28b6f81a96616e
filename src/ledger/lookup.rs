//! The reads on an ask's way, which a transaction remembers, and which it can make ahead of time and all at once.
//!
//! A write transaction has the ledger to itself, and a read has a snapshot. So what one has read stays true until it
//! writes, and the code that writes a row also amends what is known of it.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;

use super::Result;
use super::store::VisitAll;
use super::store::value::{Params, Row, Statement, Value, owned};

/// A transaction that goes through a whole table must not come to hold all of it. A full group of jobs needs fewer.
const MOST_KNOWN: usize = 4096;

/// A query whose answers are remembered. Each is a `static`, and is told from the others by its address. Its rows must
/// be small.
pub struct Lookup<T> {
    pub sql: Cow<'static, str>,
    pub read: fn(&Row<'_>) -> Result<T>,
    /// Whether [sums](super::sums) change its rows, so that those must be written before it is run.
    pub is_summed: bool,
}

impl<T> Lookup<T> {
    pub const fn new(sql: &'static str, read: fn(&Row<'_>) -> Result<T>) -> Self {
        Self { sql: Cow::Borrowed(sql), read, is_summed: false }
    }

    pub const fn summed(sql: &'static str, read: fn(&Row<'_>) -> Result<T>) -> Self {
        Self { sql: Cow::Borrowed(sql), read, is_summed: true }
    }

    pub fn formatted(sql: String, read: fn(&Row<'_>) -> Result<T>) -> Self {
        Self { sql: sql.into(), read, is_summed: false }
    }

    pub fn key(&'static self, params: Params<'_>) -> LookupKey {
        LookupKey { lookup: std::ptr::from_ref(self).addr(), values: owned(params) }
    }
}

/// A lookup with its parameters, or with the first few of them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LookupKey {
    lookup: usize,
    values: Vec<Value<'static>>,
}

impl LookupKey {
    fn starts_with(&self, prefix: &Self) -> bool {
        self.lookup == prefix.lookup && self.values.starts_with(&prefix.values)
    }
}

/// The rows of one answer, whatever their type.
trait Answer: Any {
    fn push(&mut self, row: &Row<'_>) -> Result<()>;
}

struct Rows<T: 'static> {
    lookup: &'static Lookup<T>,
    rows: Vec<T>,
}

impl<T> Answer for Rows<T> {
    fn push(&mut self, row: &Row<'_>) -> Result<()> {
        self.rows.push((self.lookup.read)(row)?);
        Ok(())
    }
}

/// The answers that one transaction has.
#[derive(Default)]
pub struct Known(BTreeMap<LookupKey, Box<dyn Answer>>);

impl Known {
    pub fn get<T: Clone + 'static>(&self, key: &LookupKey) -> Option<Vec<T>> {
        let answer: &dyn Any = &**self.0.get(key)?;
        answer.downcast_ref::<Rows<T>>().map(|answer| answer.rows.clone())
    }

    pub fn insert<T>(&mut self, lookup: &'static Lookup<T>, key: LookupKey, rows: Vec<T>) {
        if self.0.len() >= MOST_KNOWN {
            self.0.clear();
        }
        self.0.insert(key, Box::new(Rows { lookup, rows }));
    }

    /// Shows `change` each answer whose key starts with `prefix`. One for which it returns false is forgotten.
    pub fn amend<T: 'static>(&mut self, prefix: &LookupKey, mut change: impl FnMut(&mut Vec<T>) -> bool) {
        let mut outdated = Vec::new();
        for (key, answer) in self.0.range_mut(prefix..).take_while(|(key, _)| key.starts_with(prefix)) {
            let answer: &mut dyn Any = &mut **answer;
            if !answer.downcast_mut::<Rows<T>>().is_some_and(|answer| change(&mut answer.rows)) {
                outdated.push(key.clone());
            }
        }
        for key in outdated {
            self.0.remove(&key);
        }
    }
}

/// The lookups that a rehearsal has found to be missing.
#[derive(Default)]
pub struct Wanted(BTreeMap<LookupKey, (&'static str, Box<dyn Answer>)>);

impl Wanted {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add<T>(&mut self, lookup: &'static Lookup<T>, key: LookupKey) {
        self.0.entry(key).or_insert_with(|| (&lookup.sql, Box::new(Rows { lookup, rows: Vec::new() })));
    }

    /// Has `run` make all the queries, and adds their answers to `known`.
    pub fn fetch(
        self,
        known: &mut Known,
        run: impl FnOnce(&[Statement], VisitAll<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut queries, mut answers) = (Vec::new(), Vec::new());
        for (key, (sql, answer)) in self.0 {
            queries.push(Statement { sql, values: key.values.clone() });
            answers.push(Some((key, answer)));
        }
        run(&queries, &mut |index, row| {
            // A damaged row must fail only the job that needs it. That job will look it up again, and hear why.
            if let Some(slot) = answers.get_mut(index) {
                slot.take_if(|(_, answer)| answer.push(row).is_err());
            }
        })?;
        known.0.extend(answers.into_iter().flatten());
        Ok(())
    }
}
