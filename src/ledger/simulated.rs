//! The ledger for a simulation: the real worker and the real SQL, with no thread and no file. The test says
//! when jobs run, and what becomes of each commit.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::job::{Mail, Mailbox};
use super::store::sqlite::Sqlite;
use super::store::value::{Params, Row, Statement};
use super::store::{Access, News, Store, VisitAll};
use super::worker::Worker;
use super::{Ledger, LedgerError, Result};
use crate::config::Location;
use crate::id::OwnerId;

/// What becomes of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Kept,
    /// As on a full disk.
    Failed,
    /// The connection to the database breaks, and cannot be made again for a while.
    Interrupted {
        is_kept: bool,
        outage: Duration,
    },
    /// The process dies.
    Crash {
        is_kept: bool,
    },
}

/// One database, which outlives the processes that use it.
pub struct Disk {
    sqlite: Sqlite,
    alive: RefCell<BTreeSet<OwnerId>>,
    commits: Cell<u64>,
    last_receipt: Cell<u64>,
    round_trips: Cell<u32>,
    /// Rung at every job and every commit, since either may give a drive something to do.
    bell: Arc<Notify>,
}

impl Disk {
    pub fn new() -> Rc<Self> {
        Rc::new(Self {
            sqlite: Sqlite::in_memory().unwrap(),
            alive: RefCell::default(),
            commits: Cell::default(),
            last_receipt: Cell::default(),
            round_trips: Cell::default(),
            bell: Arc::default(),
        })
    }

    /// The `seq` of the last receipt that would survive a crash now.
    pub fn last_receipt(&self) -> u64 {
        self.last_receipt.get()
    }

    /// How often a writer would have waited for a remote store since the last call, and all other writers with it.
    pub fn take_round_trips(&self) -> u32 {
        self.round_trips.take()
    }

    /// Opens the ledger for a process, which lives until `death` is cancelled.
    pub fn mount(
        self: &Rc<Self>,
        own: OwnerId,
        death: CancellationToken,
        fate: impl Fn() -> Fate + 'static,
    ) -> (Ledger, Drive) {
        let (queue, messages) = mpsc::channel();
        let outbox_changed = Arc::<Notify>::default();
        self.alive.borrow_mut().insert(own.clone());
        let disk = Rc::clone(self);
        let fate = Box::new(fate);
        let store = Mount {
            disk,
            own: own.clone(),
            death,
            fate,
            access: Access::Read.into(),
            away_until: Instant::now().into(),
            seen: self.commits.get(),
        };
        let signer = super::signer::Signer::default();
        let worker = Worker::new(Box::new(store), own, signer.clone(), Arc::clone(&outbox_changed));
        let location = Arc::new(Location::File("simulated".into()));
        // A commit takes no time here, so no read can be held up by one, and one worker serves for both.
        let mailbox: Arc<dyn Mailbox> = Arc::new(Doorbell { queue, bell: Arc::clone(&self.bell) });
        let ledger = Ledger {
            location,
            main: Arc::clone(&mailbox),
            aside: mailbox,
            signer,
            outbox_changed,
            threads: Arc::default(),
            foresight: None,
        };
        (ledger, Drive { worker, messages, first: None, bell: Arc::clone(&self.bell) })
    }
}

/// A drive has no thread that could block on its queue, so its mailbox rings for it.
struct Doorbell {
    queue: mpsc::Sender<Mail>,
    bell: Arc<Notify>,
}

impl Mailbox for Doorbell {
    fn post(&self, mail: Mail) {
        self.queue.post(mail);
        self.bell.notify_waiters();
    }
}

/// Stands in for the ledger's thread.
pub struct Drive {
    worker: Worker,
    messages: mpsc::Receiver<Mail>,
    first: Option<Mail>,
    bell: Arc<Notify>,
}

impl Drive {
    /// Completes when a job is waiting. Meanwhile it looks out for other processes' commits.
    pub async fn wait(&mut self) {
        let bell = Arc::clone(&self.bell);
        loop {
            let rung = bell.notified();
            self.first = self.first.take().or_else(|| self.messages.try_recv().ok());
            if self.first.is_some() {
                return;
            }
            self.worker.idle();
            rung.await;
        }
    }

    /// Runs the waiting jobs as one commit.
    pub fn work(&mut self) {
        if let Some(first) = self.first.take().or_else(|| self.messages.try_recv().ok()) {
            let _ = self.worker.take(first, &self.messages);
        }
    }
}

struct Mount {
    disk: Rc<Disk>,
    own: OwnerId,
    death: CancellationToken,
    fate: Box<dyn Fn() -> Fate>,
    /// That of the open transaction.
    access: Cell<Access>,
    away_until: Cell<Instant>,
    /// The count of commits when this process last looked.
    seen: u64,
}

impl Mount {
    fn count_round_trip(&self) {
        if self.access.get() == Access::Write {
            self.disk.round_trips.update(|count| count + 1);
        }
    }
}

impl Store for Mount {
    /// So jobs are rehearsed, and work on answers that were read before the earlier jobs of their group had run.
    fn is_remote(&self) -> bool {
        true
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.access.set(access);
        if self.death.is_cancelled() {
            return Err(LedgerError::Closed);
        } else if Instant::now() < self.away_until.get() {
            return Err(LedgerError::Interrupted("it is away".to_owned()));
        }
        self.execute("BEGIN", &[]).map(drop)
    }

    fn begin_with(&mut self, access: Access, queries: &[Statement], visit: VisitAll<'_>) -> Result<()> {
        self.begin(access)?;
        self.disk.sqlite.query_all(queries, visit)
    }

    fn commit(&self, news: Option<News>) -> Result<()> {
        self.count_round_trip();
        let disk = &self.disk;
        let fate =
            if self.access.replace(Access::Read) == Access::Write { (self.fate)() } else { Fate::Kept };
        if let Fate::Kept | Fate::Interrupted { is_kept: true, .. } | Fate::Crash { is_kept: true } = fate {
            disk.sqlite.commit(news)?;
            if news.is_some() {
                self.query("SELECT COALESCE(MAX(seq), 0) FROM receipts", &[], &mut |row| {
                    row.get(0).map(|seq: i64| disk.last_receipt.set(seq.cast_unsigned()))
                })?;
                disk.commits.update(|commits| commits + 1);
                disk.bell.notify_waiters();
            }
        }
        match fate {
            Fate::Kept => Ok(()),
            Fate::Failed => Err(LedgerError::Store("the disk is full".to_owned())),
            Fate::Interrupted { outage, .. } => {
                self.away_until.set(Instant::now() + outage);
                Err(LedgerError::Interrupted("the connection broke".to_owned()))
            }
            Fate::Crash { .. } => {
                self.death.cancel();
                Err(LedgerError::Closed)
            }
        }
    }

    fn roll_back(&self) {
        self.disk.sqlite.roll_back();
    }

    fn send(&self, sql: &'static str, params: Params<'_>) -> Result<()> {
        self.disk.sqlite.send(sql, params)
    }

    fn query_all(&self, queries: &[Statement], visit: VisitAll<'_>) -> Result<()> {
        self.count_round_trip();
        self.disk.sqlite.query_all(queries, visit)
    }

    fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize> {
        self.count_round_trip();
        self.disk.sqlite.execute(sql, params)
    }

    fn query(
        &self,
        sql: &str,
        params: Params<'_>,
        visit: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.count_round_trip();
        self.disk.sqlite.query(sql, params, visit)
    }

    fn hold(&self, _: &OwnerId) -> Result<()> {
        Ok(())
    }

    fn is_alive(&self, owner: &OwnerId) -> bool {
        self.disk.alive.borrow().contains(owner)
    }

    fn others_committed(&mut self) -> bool {
        std::mem::replace(&mut self.seen, self.disk.commits.get()) != self.seen
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        self.disk.alive.borrow_mut().remove(&self.own);
    }
}
