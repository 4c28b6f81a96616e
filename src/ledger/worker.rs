//! The ledger's thread: it groups jobs into commits, and wakes those who wait for a change.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::{Notify, oneshot};

use super::tx::{Shared, Tx};
use super::{LedgerError, Result, store};

/// How often other processes' commits are looked for while an ask waits. It costs no disk access.
const POLL: Duration = Duration::from_millis(40);
/// How long the ledger must be quiet before erased content is cleared from the write-ahead log.
const QUIET: Duration = Duration::from_millis(250);
/// How long that may be put off on a ledger which is never quiet.
const OVERDUE: Duration = Duration::from_secs(5);
const MAX_GROUP: usize = 256;

pub trait Job: Send {
    fn writes(&self) -> bool;
    /// Returns whether to keep what it did.
    fn run(&mut self, tx: &Tx<'_>) -> bool;
    fn finish(self: Box<Self>, commit: Result<()>);
}

pub struct Closure<F, T, E> {
    pub writes: bool,
    pub job: Option<F>,
    pub result: Option<Result<T, E>>,
    pub reply: oneshot::Sender<Result<T, E>>,
}

impl<F, T, E> Job for Closure<F, T, E>
where
    F: FnOnce(&Tx<'_>) -> Result<T, E> + Send,
    T: Send,
    E: From<LedgerError> + Send,
{
    fn writes(&self) -> bool {
        self.writes
    }

    fn run(&mut self, tx: &Tx<'_>) -> bool {
        self.result = self.job.take().map(|job| job(tx));
        matches!(self.result, Some(Ok(_)))
    }

    fn finish(self: Box<Self>, commit: Result<()>) {
        let result = match (self.result, commit) {
            (Some(Err(own)), _) => Err(own),
            (Some(Ok(value)), Ok(())) => Ok(value),
            (_, commit) => Err(commit.err().unwrap_or(LedgerError::Closed).into()),
        };
        drop(self.reply.send(result));
    }
}

pub struct Worker {
    path: PathBuf,
    connection: Option<Connection>,
    shared: Shared,
    outbox_changed: Arc<Notify>,
    /// SQLite's count of other processes' commits.
    data_version: i64,
    /// When the log was last free of erased content, or an attempt was made to free it.
    log_cleared: Instant,
    /// Which file the connection is to.
    file: Option<store::Identity>,
}

impl Worker {
    pub fn new(path: PathBuf, outbox_changed: Arc<Notify>) -> Self {
        Self {
            shared: Shared::new(&path),
            path,
            connection: None,
            outbox_changed,
            data_version: 0,
            log_cleared: Instant::now(),
            file: None,
        }
    }

    /// Runs jobs until it is sent `None`.
    pub fn run(mut self, queue: &Receiver<Option<Box<dyn Job>>>) {
        let mut quiet_for = Duration::ZERO;
        loop {
            let has_erased = self.shared.erased.get();
            let is_busy = self.shared.watchers.borrow().any() || has_erased;
            let first = if is_busy { queue.recv_timeout(POLL) } else { queue.recv().map_err(Into::into) };
            if !has_erased {
                self.log_cleared = Instant::now();
            }
            match first {
                Ok(first) => {
                    let group: Vec<_> =
                        std::iter::once(first).chain(queue.try_iter()).take(MAX_GROUP).collect();
                    let closing = group.iter().any(Option::is_none);
                    self.run_group(group.into_iter().flatten().collect());
                    quiet_for = Duration::ZERO;
                    if closing {
                        break;
                    }
                }
                Err(RecvTimeoutError::Timeout) => {
                    quiet_for += POLL;
                    self.idle();
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if quiet_for >= QUIET || self.log_cleared.elapsed() >= OVERDUE {
                self.clear_log();
            }
        }
        self.clear_log();
    }

    fn run_group(&mut self, mut jobs: Vec<Box<dyn Job>>) {
        if jobs.is_empty() {
            return;
        }
        let commit = self.transact(&mut jobs);
        if let Some(connection) = self.connection.as_ref().filter(|connection| !connection.is_autocommit()) {
            drop(connection.execute_batch("ROLLBACK"));
        }
        for job in jobs {
            job.finish(commit.clone());
        }
        self.announce();
    }

    fn transact(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<()> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            closed => closed.insert(store::open(&self.path)?),
        };
        // SQLite would go on writing to a file that nobody can find any more.
        let file = store::identity(&self.path);
        if file.is_none_or(|file| file != *self.file.get_or_insert(file)) {
            return Err(LedgerError::Moved(self.path.clone()));
        }
        let tx = Tx::new(connection, &self.shared);
        tx.execute(if jobs.iter().any(|job| job.writes()) { "BEGIN IMMEDIATE" } else { "BEGIN" }, ())?;
        for job in jobs {
            tx.execute("SAVEPOINT job", ())?;
            if !job.run(&tx) {
                tx.execute("ROLLBACK TO job", ())?;
                tx.forget_head();
            }
            tx.execute("RELEASE job", ())?;
        }
        tx.execute("COMMIT", ()).map(drop)
    }

    fn idle(&mut self) {
        if self.others_committed() {
            self.announce();
        }
        self.shared.watchers.borrow_mut().prune();
    }

    fn clear_log(&mut self) {
        if let Some(connection) = self.connection.as_ref().filter(|_| self.shared.erased.get()) {
            self.shared.erased.set(!store::clear_log(connection));
            self.log_cleared = Instant::now();
        }
    }

    fn others_committed(&mut self) -> bool {
        let version = self.connection.as_ref().and_then(|connection| {
            Tx::new(connection, &self.shared).row("PRAGMA data_version", (), |row| row.get(0)).ok()?
        });
        let changed =
            version.is_some_and(|version| std::mem::replace(&mut self.data_version, version) != version);
        self.shared.posted.set(self.shared.posted.get() || changed);
        changed
    }

    /// Every change to an ask leaves a receipt, so the new receipts say whom to wake.
    fn announce(&mut self) {
        if let Some(connection) = &self.connection {
            self.shared.watchers.borrow_mut().wake(&Tx::new(connection, &self.shared));
        }
        if self.shared.posted.take() {
            self.outbox_changed.notify_one();
        }
    }
}
