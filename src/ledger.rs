//! The ledger: receipts, approvals, budgets and the outbox, in one SQLite file that processes may share.
//!
//! Callers hand it closures. One thread runs them in order and commits those that arrive together as one, so
//! a slow disk stalls no socket. A closure's result is returned only once its commit is durable.

mod approval;
mod budget;
mod chain;
mod content;
mod flight;
mod grant;
mod outbox;
mod owner;
mod page;
mod receipt;
mod retention;
mod session;
mod store;
mod tx;
mod usage;
mod watch;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use tokio::sync::{Notify, oneshot};

pub use self::approval::{Approval, ApprovalState, Ruling, Scope};
pub use self::budget::{Account, Turn};
pub use self::chain::{Break, Checkpoint, Verifier};
pub use self::flight::FlightRow;
pub use self::grant::{Grant, GrantKey};
pub use self::outbox::{Notice, Parcel};
pub use self::page::DaySpend;
pub use self::receipt::{Detail, Entry, Event, Receipt, ReceiptFilter};
pub use self::session::Session;
pub use self::store::private_file;
pub use self::tx::Tx;
pub use self::usage::{Tally, Usage};
use self::worker::{Job, Worker};

pub type Result<T, E = LedgerError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("cannot open the ledger {}: {cause}", path.display())]
    Open { path: PathBuf, cause: String },
    #[error("the ledger cannot be used: {0}")]
    Store(String),
    #[error("the ledger holds a record that cannot be read: {0}")]
    Record(String),
    #[error("the ledger {} was removed or replaced while in use; restart assent", .0.display())]
    Moved(PathBuf),
    #[error("the ledger is closed")]
    Closed,
}

impl From<rusqlite::Error> for LedgerError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(store::cause(&error))
    }
}

impl From<std::io::Error> for LedgerError {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.to_string())
    }
}

impl From<serde_json::Error> for LedgerError {
    fn from(error: serde_json::Error) -> Self {
        Self::Record(error.to_string())
    }
}

/// A handle to the ledger's thread.
#[derive(Clone)]
pub struct Ledger {
    path: Arc<Path>,
    jobs: mpsc::Sender<Option<Box<dyn Job>>>,
    outbox_changed: Arc<Notify>,
    thread: Arc<parking_lot::Mutex<Option<std::thread::JoinHandle<()>>>>,
}

impl Ledger {
    /// Starts the thread. The file is opened by the first job, and by every later one for as long as that fails.
    pub fn start(path: &Path) -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let outbox_changed = Arc::new(Notify::new());
        let (file, changed) = (path.to_owned(), Arc::clone(&outbox_changed));
        let runtime = tokio::runtime::Handle::try_current().ok();
        let run = move || {
            // Jobs read the clock, and a virtual one is the runtime's.
            let _context = runtime.as_ref().map(tokio::runtime::Handle::enter);
            Worker::new(file, changed).run(&queue);
        };
        let thread = std::thread::Builder::new().name("ledger".to_owned()).spawn(run)?;
        Ok(Self { path: path.into(), jobs, outbox_changed, thread: Arc::new(Some(thread).into()) })
    }

    /// Whether no ledger has been made at `path`. Any other trouble with it shows when it is opened.
    pub fn is_missing(path: &Path) -> bool {
        match path.metadata() {
            Ok(file) => file.is_file() && file.len() == 0,
            Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        }
    }

    /// The file `<ledger>.<extension>`, for what is kept with the ledger but not in it.
    pub fn beside(&self, extension: &str) -> PathBuf {
        self.path.with_added_extension(extension)
    }

    /// Runs `job` on a snapshot.
    pub fn read<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T> + Send + 'static,
    {
        self.submit(false, job)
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
        self.submit(true, job)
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

    /// Finishes the jobs that are queued, and closes the file.
    pub fn close(&self) {
        if let Some(thread) = self.thread.lock().take()
            && self.jobs.send(None).is_ok()
        {
            drop(thread.join());
        }
    }

    fn submit<T, E, F>(&self, writes: bool, job: F) -> impl Future<Output = Result<T, E>> + use<T, E, F>
    where
        T: Send + 'static,
        E: From<LedgerError> + Send + 'static,
        F: FnOnce(&Tx<'_>) -> Result<T, E> + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        drop(self.jobs.send(Some(Box::new(worker::Closure { writes, job: Some(job), result: None, reply }))));
        async { result.await.unwrap_or_else(|_| Err(LedgerError::Closed.into())) }
    }
}
