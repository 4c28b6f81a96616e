//! The handle by which the rest of assent hands the ledger its jobs.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::job::{self, Foresight, Mail, Mailbox};
use super::signer::Signer;
use super::store::postgres::{self, Postgres};
use super::store::sqlite::{self, Sqlite};
use super::store::{Access, Store};
use super::worker::Worker;
use super::{LedgerError, Result, Tx};
use crate::config::{LedgerSettings, Location};
use crate::id::OwnerId;
use crate::time::Clock;

/// The pause before a job that was interrupted is tried again.
const RETRY: Duration = Duration::from_millis(250);

/// A handle to the ledger's workers.
#[derive(Clone)]
pub struct Ledger {
    pub(super) location: Arc<Location>,
    /// The worker that runs every write, and every read but those of [`Ledger::read_aside`].
    pub(super) main: Arc<dyn Mailbox>,
    pub(super) aside: Arc<dyn Mailbox>,
    pub(super) signer: Signer,
    pub(super) outbox_changed: Arc<Notify>,
    pub(super) threads: Arc<Mutex<Vec<JoinHandle<()>>>>,
    /// What the jobs that come through this handle will look up.
    pub(super) foresight: Option<Foresight>,
}

impl Ledger {
    /// Starts the workers. Each opens its store for its first job, and for every later one as long as that fails.
    pub fn start(location: &Location) -> std::io::Result<Self> {
        let own = OwnerId::mint(Clock::System.now());
        let (main, main_mail) = mpsc::channel();
        let (aside, aside_mail) = mpsc::channel();
        let main = Arc::new(main);

        let main_store: Box<dyn Store + Send>;
        let aside_store: Box<dyn Store + Send>;
        match location {
            Location::File(path) => {
                main_store = Box::new(Sqlite::new(path));
                aside_store = Box::new(Sqlite::new(path));
            }
            Location::Postgres(database) => {
                // A worker ends when its mailbox is dropped, so its own store must not keep the mailbox alive.
                let mailbox = Arc::downgrade(&main);
                let tell = move |news| {
                    if let Some(mailbox) = mailbox.upgrade() {
                        mailbox.post(Mail::News(news));
                    }
                };
                main_store = Box::new(Postgres::new(database, &own).listening(tell)?);
                aside_store = Box::new(Postgres::new(database, &own));
            }
        }

        let outbox_changed = Arc::new(Notify::new());
        let signer = Signer::default();
        let threads = vec![
            Worker::spawn(
                "ledger",
                main_store,
                own.clone(),
                signer.clone(),
                Arc::clone(&outbox_changed),
                main_mail,
            )?,
            Worker::spawn(
                "ledger-aside",
                aside_store,
                own,
                signer.clone(),
                Arc::clone(&outbox_changed),
                aside_mail,
            )?,
        ];
        Ok(Self {
            location: Arc::new(location.clone()),
            main,
            aside: Arc::new(aside),
            signer,
            outbox_changed,
            threads: Arc::new(Mutex::new(threads)),
            foresight: None,
        })
    }

    /// Whether no ledger has been made there. Any other trouble with it shows when it is opened.
    pub fn is_missing(location: &Location) -> bool {
        match location {
            Location::File(path) => sqlite::is_missing(path),
            Location::Postgres(database) => postgres::is_missing(database),
        }
    }

    /// From now on, the workers sign and check with the keys in `settings`.
    pub fn use_keys(&self, settings: &LedgerSettings) {
        self.signer.update(settings);
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// A handle for jobs that make the lookups of `reads`. Those are then [foreseen](Tx::foresee) for all the jobs of
    /// a transaction together, and as far as possible in the round trip that begins it.
    pub fn foreseeing(&self, reads: impl Fn(&Tx<'_>) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { foresight: Some(Arc::new(reads)), ..self.clone() }
    }

    /// A handle for reads that need only what is committed. Where writers wait for a lock across a network, these do
    /// not wait with them. On one machine they do, since the connection that writes has the pages in its cache.
    pub fn for_committed_reads(mut self) -> Self {
        if matches!(*self.location, Location::Postgres(_)) {
            self.main = Arc::clone(&self.aside);
        }
        self
    }

    /// Runs `job` on a snapshot, which has every write that was queued before it.
    pub fn read<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    {
        job::submit(&*self.main, Access::Read, self.foresight.clone(), job)
    }

    /// Runs `job` on a snapshot of what is committed, on a connection of its own.
    ///
    /// [`Ledger::read`] waits for the writes before it, and a write may wait many seconds for the lock. This waits
    /// for none, so it is for the small reads that have a deadline, such as that of the blocks. It holds up no write
    /// either, so a search reads its pages here.
    pub fn read_aside<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    {
        job::submit(&*self.aside, Access::Read, self.foresight.clone(), job)
    }

    /// Runs `job` with the ledger to itself. If it fails, nothing that it did is kept.
    ///
    /// The job is queued at once, and runs whether or not the future is polled.
    pub fn write<T, E, F>(&self, job: F) -> impl Future<Output = Result<T, E>> + use<T, E, F>
    where
        T: Send + 'static,
        E: From<LedgerError> + Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T, E> + Send + 'static,
    {
        job::submit(&*self.main, Access::Write, self.foresight.clone(), job)
    }

    /// Like [`Ledger::write`], but while the database is away it is tried again, for up to `patience`.
    ///
    /// An attempt that was interrupted may have been kept, so `job` must be safe to repeat. The first is queued
    /// at once, and the others are made only while the future is polled.
    pub fn write_patiently<T, F>(
        &self,
        patience: Duration,
        job: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T> + Clone + Send + 'static,
    {
        self.retrying(Access::Write, patience, job)
    }

    /// The same for [`Ledger::read`].
    pub fn read_patiently<T, F>(
        &self,
        patience: Duration,
        job: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T> + Clone + Send + 'static,
    {
        self.retrying(Access::Read, patience, job)
    }

    /// A secret that every process on this ledger shares, for signing links.
    pub async fn link_key(&self) -> Result<String> {
        #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is tied to one lifetime")]
        self.read(|tx| tx.link_key()).await
    }

    /// Completes when there may be something new in the outbox.
    pub async fn outbox_changed(&self) {
        self.outbox_changed.notified().await;
    }

    /// Finishes the jobs that are queued, and closes the store.
    pub fn close(&self) {
        self.main.post(Mail::Close);
        self.aside.post(Mail::Close);
        for thread in self.threads.lock().drain(..) {
            drop(thread.join());
        }
    }

    fn retrying<T, F>(
        &self,
        access: Access,
        patience: Duration,
        job: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T> + Clone + Send + 'static,
    {
        let (mailbox, foresight) = (Arc::clone(&self.main), self.foresight.clone());
        let first = job::submit(&*mailbox, access, foresight.clone(), job.clone());
        let began = tokio::time::Instant::now();
        async move {
            let mut result = first.await;
            while result.as_ref().is_err_and(LedgerError::may_pass) && began.elapsed() < patience {
                tokio::time::sleep(RETRY).await;
                result = job::submit(&*mailbox, access, foresight.clone(), job.clone()).await;
            }
            result
        }
    }
}
