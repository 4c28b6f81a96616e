//! The store for fleets: a PostgreSQL database, which replicas share.
//!
//! A replica has three connections: one for each of the ledger's two workers, and the [`listener`]'s, which hears of
//! other replicas' commits. Each holds the advisory lock that shows the replica to be alive.
//!
//! Writers take turns at one lock, so each round trip that a writer waits for holds up the whole fleet. One round trip
//! takes the lock and makes the first reads, and the [`unsent`] writes all go with the commit.

mod connection;
mod dialect;
mod listener;
mod locks;
mod presence;
mod schema;
#[cfg(test)]
mod tests;
mod unsent;

use std::cell::RefCell;
use std::io;
use std::time::{Duration, Instant};

use self::connection::{BATCH, Connection, Request, Returned};
use self::listener::{Listener, RETRY};
use self::locks::BEGIN_WRITE;
use self::presence::{HELD, Presence};
use self::unsent::Unsent;
use super::value::{Params, Row, Statement};
use super::{Access, News, Store, VisitAll};
use crate::config::Database;
use crate::id::OwnerId;
use crate::ledger::{LedgerError, Result};

const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// How long jobs wait for a database that has gone away. A quick restart then fails none.
const PATIENCE: Duration = Duration::from_secs(4);

pub struct Postgres {
    database: Database,
    own: OwnerId,
    connection: Option<Connection>,
    listener: Option<Listener>,
    /// The last error, once jobs have stopped waiting for the database.
    outage: Option<LedgerError>,
    /// That of the latest transaction.
    access: Access,
    unsent: RefCell<Unsent>,
    presence: RefCell<Presence>,
}

impl Postgres {
    pub fn new(database: &Database, own: &OwnerId) -> Self {
        Self {
            database: database.clone(),
            own: own.clone(),
            connection: None,
            listener: None,
            outage: None,
            access: Access::Read,
            unsent: RefCell::default(),
            presence: RefCell::default(),
        }
    }

    /// `on_news` is called, on another thread, when another replica has committed.
    pub fn listening(mut self, on_news: impl Fn(News) + Send + 'static) -> io::Result<Self> {
        self.listener = Some(Listener::start(self.database.clone(), self.own.clone(), on_news)?);
        Ok(self)
    }

    fn connection(&self) -> Result<&Connection> {
        self.connection.as_ref().ok_or(LedgerError::Closed)
    }

    fn is_connected(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| !connection.is_lost())
    }

    /// Returns the replies to `queries`.
    fn try_begin(&mut self, access: Access, queries: &[Statement]) -> Result<Vec<Returned>> {
        if !self.is_connected() {
            let connection = Connection::open(&self.database, Some(&self.own))?;
            schema::migrate(&connection)?;
            if self.connection.is_some() {
                self.presence = Presence::after_reconnecting().into();
            }
            self.connection = Some(connection);
        }
        self.access = access;
        self.unsent.take();
        let begin = match access {
            Access::Write => BEGIN_WRITE,
            Access::Read => BEGIN_READ,
        };
        let mut requests = vec![Request::Script(begin), Request::Now(schema::NEWEST, &[])];
        let asks_presence = self.presence.get_mut().is_in_demand();
        if asks_presence {
            requests.push(Request::Now(HELD, &[]));
        }
        requests.extend(queries.iter().map(Request::Kept));

        let mut replies = self.connection()?.pipeline(BATCH, &requests)?.into_iter().skip(1);
        schema::pending_after(&replies.next().unwrap_or_default().rows)?;
        let held = if asks_presence { replies.next() } else { None };
        self.presence.get_mut().begin(held.as_ref().map(|reply| &*reply.rows));
        Ok(replies.collect())
    }

    /// Runs one statement, after the writes that are still to be sent.
    fn run(&self, sql: &str, params: Params<'_>) -> Result<Returned> {
        let mut replies =
            self.unsent.borrow_mut().send_with(self.connection()?, &[Request::Now(sql, params)])?;
        Ok(replies.pop().unwrap_or_default())
    }
}

fn visit_all(replies: &[Returned], visit: VisitAll<'_>) {
    for (index, reply) in replies.iter().enumerate() {
        reply.rows.iter().for_each(|row| visit(index, &Row(row)));
    }
}

impl Store for Postgres {
    fn is_remote(&self) -> bool {
        true
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.begin_with(access, &[], &mut |_, _| {})
    }

    /// No job has run yet, so it is safe to try again.
    fn begin_with(&mut self, access: Access, queries: &[Statement], visit: VisitAll<'_>) -> Result<()> {
        // The listener goes on trying, so jobs need not each wait for a time-out.
        if let Some(error) = &self.outage
            && self.listener.as_ref().is_some_and(Listener::finds_it_away)
        {
            return Err(error.clone());
        }
        // Jobs wait only for a database that was there until now. One that is known to be away fails them at once.
        let was_there = self.outage.is_none() && self.connection.is_some();
        let since = Instant::now();
        loop {
            let begun = self.try_begin(access, queries).map_err(|error| error.opening(&self.database));
            self.outage = match &begun {
                Err(error) if error.may_pass() && !self.is_connected() => Some(error.clone()),
                _ => None,
            };
            if self.outage.is_none() || !was_there || since.elapsed() >= PATIENCE {
                return begun.map(|replies| visit_all(&replies, visit));
            }
            std::thread::sleep(RETRY);
        }
    }

    fn commit(&self, news: Option<News>) -> Result<()> {
        let (connection, unsent) = (self.connection()?, self.unsent.take());
        if self.access == Access::Read {
            connection.dismiss("COMMIT");
            return Ok(());
        }
        let notify = news.map(|news| listener::notify(&self.own, news)).unwrap_or_default();
        unsent.commit(connection, &(notify + "COMMIT"))
    }

    fn roll_back(&self) {
        self.unsent.take();
        drop(self.connection().and_then(|connection| connection.batch("ROLLBACK")));
    }

    fn begin_job(&self) -> Result<()> {
        self.unsent.borrow_mut().begin_job();
        Ok(())
    }

    fn end_job(&self, is_kept: bool) -> Result<()> {
        self.unsent.borrow_mut().end_job(self.connection()?, is_kept)
    }

    fn send(&self, sql: &'static str, params: Params<'_>) -> Result<()> {
        self.unsent.borrow_mut().add(self.connection()?, Statement::new(sql, params))
    }

    fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize> {
        Ok(self.run(sql, params)?.changed)
    }

    fn query(
        &self,
        sql: &str,
        params: Params<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.run(sql, params)?.rows.iter().try_for_each(|row| visit(&Row(row)))
    }

    fn query_all(&self, queries: &[Statement], visit: VisitAll<'_>) -> Result<()> {
        let requests: Vec<_> = queries.iter().map(Request::Kept).collect();
        let replies = self.unsent.borrow_mut().send_with(self.connection()?, &requests)?;
        visit_all(&replies, visit);
        Ok(())
    }

    /// Each connection takes the lock as it opens.
    fn hold(&self, _: &OwnerId) -> Result<()> {
        Ok(())
    }

    fn is_alive(&self, owner: &OwnerId) -> bool {
        self.presence.borrow_mut().is_alive(owner, || self.run(HELD, &[]).ok().map(|reply| reply.rows))
    }

    fn dead_among(&self, mut owners: Vec<OwnerId>) -> Vec<OwnerId> {
        owners.retain(|owner| !self.is_alive(owner));
        self.presence.borrow_mut().long_gone(owners)
    }
}

/// Whether the database can be reached, and holds no ledger.
pub fn is_missing(database: &Database) -> bool {
    let look = || schema::exists(&Connection::open(database, None)?);
    // A connection blocks on a runtime of its own, which the caller's thread may not do.
    std::thread::scope(|scope| matches!(scope.spawn(look).join(), Ok(Ok(false))))
}
