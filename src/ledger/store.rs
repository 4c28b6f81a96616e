//! What a database must do to hold the ledger. The tables' code and the rules are written once, above this.
//!
//! `sqlite` and `postgres` are the two stores. They share each `migration`, and the `value`s that go in and out.

pub mod migration;
pub mod postgres;
pub mod sqlite;
pub mod value;

use self::value::{Params, Row, Statement};
use super::Result;
use crate::id::OwnerId;

/// What a commit has for other processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    Receipts,
    /// Events for the webhook, and perhaps receipts.
    Outbox,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The transaction sees a snapshot, and takes no lock.
    Read,
    /// The transaction has the ledger to itself, among all processes.
    Write,
}

/// Is shown each row of several queries, with the place of its query among them.
pub type VisitAll<'a> = &'a mut dyn FnMut(usize, &Row<'_>);

/// The methods with a default take one statement at a time. A store at the far end of a network does better.
pub trait Store {
    /// Whether each answer takes a round trip, so that it pays to ask for many at once.
    fn is_remote(&self) -> bool {
        false
    }

    /// Connects if it must, and begins a transaction. It fails once a newer assent has migrated the ledger.
    fn begin(&mut self, access: Access) -> Result<()>;
    /// Begins, and then runs `queries`.
    fn begin_with(&mut self, access: Access, queries: &[Statement], visit: VisitAll<'_>) -> Result<()> {
        self.begin(access)?;
        self.query_all(queries, visit)
    }
    fn commit(&self, news: Option<News>) -> Result<()>;
    /// Ends the transaction, if one is open.
    fn roll_back(&self);

    /// Marks the start of one job's share of the transaction.
    fn begin_job(&self) -> Result<()> {
        self.send("SAVEPOINT job", &[])
    }
    /// Undoes all since that mark, unless the job `is_kept`.
    fn end_job(&self, is_kept: bool) -> Result<()> {
        if !is_kept {
            self.send("ROLLBACK TO job", &[])?;
        }
        self.send("RELEASE job", &[])
    }

    /// A write whose result nobody waits for. Every later statement sees it. If it fails, that may show only in a
    /// later call, and the whole transaction is then lost.
    fn send(&self, sql: &'static str, params: Params<'_>) -> Result<()> {
        self.execute(sql, params).map(drop)
    }
    /// Returns the number of rows that changed.
    fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize>;
    fn query(
        &self,
        sql: &str,
        params: Params<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()>;
    fn query_all(&self, queries: &[Statement], visit: VisitAll<'_>) -> Result<()> {
        for (index, query) in queries.iter().enumerate() {
            self.query(query.sql, &query.params(), &mut |row| {
                visit(index, row);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// From now until this process ends, [`Store::is_alive`] is true of `own` in every process.
    fn hold(&self, own: &OwnerId) -> Result<()>;
    /// In doubt, it is.
    fn is_alive(&self, owner: &OwnerId) -> bool;
    /// Those of `owners` whose work may be taken away.
    fn dead_among(&self, mut owners: Vec<OwnerId>) -> Vec<OwnerId> {
        owners.retain(|owner| !self.is_alive(owner));
        owners
    }
    /// Removes what dead processes left outside the tables. Returns whether there was anything.
    fn forget_dead_owners(&self) -> bool {
        false
    }

    /// Whether another process has committed since the last call. A store that sends [`News`] is not asked to know.
    fn others_committed(&mut self) -> bool {
        false
    }
    /// Removes the store's own copies of erased content. Returns false if it must be tried again.
    fn clear_log(&self) -> bool {
        true
    }
}
