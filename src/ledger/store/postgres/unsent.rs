//! The writes of a transaction that have yet to go to the server. They travel with the next request that needs an
//! answer, which is usually the commit.

use super::connection::{BATCH, Connection, Request, Returned, STATEMENT};
use crate::ledger::store::value::{Statement, Value};
use crate::ledger::{LedgerError, Result};

/// Past this many bytes they are sent by themselves, so that large content is not all held twice.
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Unsent {
    writes: Vec<Statement>,
    bytes: usize,
    job: Option<JobStart>,
    /// Why some writes failed. They may have been those of any job, so nothing may be committed any more.
    failure: Option<LedgerError>,
}

/// How the job that is running could be undone.
#[derive(Clone, Copy)]
enum JobStart {
    /// The server has heard nothing of it, and its writes are those from this one on. Most jobs end so, and
    /// never cost a savepoint.
    At(usize),
    Savepoint,
}

impl Unsent {
    pub fn add(&mut self, connection: &Connection, write: Statement) -> Result<()> {
        self.bytes += write.values.iter().map(Value::size).sum::<usize>();
        self.writes.push(write);
        if self.bytes > MOST_BYTES {
            self.send_with(connection, &[])?;
        }
        Ok(())
    }

    pub fn begin_job(&mut self) {
        self.job = Some(JobStart::At(self.writes.len()));
    }

    pub fn end_job(&mut self, connection: &Connection, is_kept: bool) -> Result<()> {
        self.check()?;
        match (self.job.take(), is_kept) {
            (Some(JobStart::At(start)), false) => self.writes.truncate(start),
            (Some(JobStart::Savepoint), true) => self.writes.push(Statement::new("RELEASE job", &[])),
            (Some(JobStart::Savepoint), false) => {
                self.writes.clear();
                connection.batch("ROLLBACK TO job; RELEASE job")?;
            }
            (Some(JobStart::At(_)), true) | (None, _) => {}
        }
        Ok(())
    }

    /// Sends the writes and then `requests`, and returns the replies to the latter.
    pub fn send_with(&mut self, connection: &Connection, requests: &[Request<'_>]) -> Result<Vec<Returned>> {
        self.check()?;
        let writes = std::mem::take(&mut self.writes);
        self.bytes = 0;
        let mut all: Vec<_> = writes.iter().map(Request::Kept).collect();
        if let Some(JobStart::At(start)) = self.job {
            all.insert(start, Request::Script("SAVEPOINT job"));
            self.job = Some(JobStart::Savepoint);
        }
        let earlier = all.len();
        all.extend(requests);
        match connection.pipeline(STATEMENT, &all) {
            Ok(mut replies) => Ok(replies.split_off(earlier)),
            Err(error) => {
                if earlier > 0 {
                    self.failure = Some(error.clone());
                }
                Err(error)
            }
        }
    }

    pub fn commit(self, connection: &Connection, script: &str) -> Result<()> {
        self.check()?;
        let mut all: Vec<_> = self.writes.iter().map(Request::Kept).collect();
        all.push(Request::Script(script));
        connection.pipeline(BATCH, &all).map(drop)
    }

    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}
