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
pub struct Known {
    answers: BTreeMap<LookupKey, Box<dyn Answer>>,
    /// The keys and prefixes whose answers the running job has changed, in order. With each is the answer that it
    /// replaced whole, if it did.
    changed: Vec<(LookupKey, Option<Box<dyn Answer>>)>,
}

impl Known {
    pub fn get<T: Clone + 'static>(&self, key: &LookupKey) -> Option<Vec<T>> {
        let answer: &dyn Any = &**self.answers.get(key)?;
        answer.downcast_ref::<Rows<T>>().map(|answer| answer.rows.clone())
    }

    pub fn insert<T>(&mut self, lookup: &'static Lookup<T>, key: LookupKey, rows: Vec<T>) {
        self.put(key, Box::new(Rows { lookup, rows }));
    }

    fn put(&mut self, key: LookupKey, answer: Box<dyn Answer>) {
        if self.answers.len() >= MOST_KNOWN {
            self.answers.clear();
        }
        let replaced = self.answers.insert(key.clone(), answer);
        self.note_change(key, replaced);
    }

    /// Shows `change` each answer whose key starts with `prefix`. One for which it returns false is forgotten.
    pub fn amend<T: 'static>(&mut self, prefix: LookupKey, mut change: impl FnMut(&mut Vec<T>) -> bool) {
        self.retain_under(&prefix, |answer| {
            answer.downcast_mut::<Rows<T>>().is_some_and(|answer| change(&mut answer.rows))
        });
        self.note_change(prefix, None);
    }

    pub fn begin_job(&mut self) {
        self.changed.clear();
    }

    /// Keeps the answers that the job has not changed. Some jobs are undone as a matter of course, and the rest of
    /// their group must not then make each of its lookups again, one by one.
    pub fn undo_job(&mut self) {
        if self.changed.len() == MOST_KNOWN {
            // Its later changes were not noted, so any answer may be one of them.
            *self = Self::default();
        }
        while let Some((key, replaced)) = self.changed.pop() {
            self.retain_under(&key, |_| false);
            if let Some(answer) = replaced {
                self.answers.insert(key, answer);
            }
        }
    }

    fn retain_under(&mut self, prefix: &LookupKey, mut keeps: impl FnMut(&mut dyn Any) -> bool) {
        let mut outdated = Vec::new();
        for (key, answer) in self.answers.range_mut(prefix..).take_while(|(key, _)| key.starts_with(prefix)) {
            let answer: &mut dyn Any = &mut **answer;
            if !keeps(answer) {
                outdated.push(key.clone());
            }
        }
        for key in outdated {
            self.answers.remove(&key);
        }
    }

    fn note_change(&mut self, key: LookupKey, replaced: Option<Box<dyn Answer>>) {
        if self.changed.len() < MOST_KNOWN {
            self.changed.push((key, replaced));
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
        for (key, answer) in answers.into_iter().flatten() {
            known.put(key, answer);
        }
        Ok(())
    }
}
