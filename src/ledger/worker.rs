//! A thread with one connection to the store: it groups jobs into commits, and wakes those who wait for a change.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::job::{Job, Mail};
use super::signer::Signer;
use super::store::{Access, News, Store};
use super::tx::{Sequel, Tx, WorkerState};
use super::{Checkpoint, Result};
use crate::id::OwnerId;

/// How often other processes' commits are looked for while an ask waits: less often as the wait grows long.
/// It costs no disk access.
const FIRST_POLL: Duration = Duration::from_millis(40);
const LONGEST_POLL: Duration = Duration::from_millis(250);
/// How long the ledger must be quiet before erased content is cleared from the write-ahead log.
const QUIET: Duration = Duration::from_millis(250);
/// How long that may be put off on a ledger which is never quiet.
const OVERDUE: Duration = Duration::from_secs(5);
const MAX_GROUP: usize = 256;

pub struct Worker {
    store: Box<dyn Store>,
    state: WorkerState,
    outbox_changed: Arc<Notify>,
    /// When the log was last free of erased content, or an attempt was made to free it.
    log_cleared: Instant,
}

impl Worker {
    pub fn new(store: Box<dyn Store>, own: OwnerId, signer: Signer, outbox_changed: Arc<Notify>) -> Self {
        Self { store, state: WorkerState::new(own, signer), outbox_changed, log_cleared: Instant::now() }
    }

    pub fn spawn(
        name: &str,
        store: Box<dyn Store + Send>,
        own: OwnerId,
        signer: Signer,
        outbox_changed: Arc<Notify>,
        mail: Receiver<Mail>,
    ) -> std::io::Result<JoinHandle<()>> {
        let runtime = tokio::runtime::Handle::try_current().ok();
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            // Jobs read the clock, and a virtual clock can be read only inside its runtime.
            let _context = runtime.as_ref().map(tokio::runtime::Handle::enter);
            Self::new(store, own, signer, outbox_changed).run(&mail);
        })
    }

    fn run(mut self, queue: &Receiver<Mail>) {
        let mut quiet_for = Duration::ZERO;
        loop {
            let has_erased = self.state.erased.get();
            let is_busy = self.state.watchers.borrow().any() || has_erased;
            let poll = (quiet_for / 8).clamp(FIRST_POLL, LONGEST_POLL);
            let first = if is_busy { queue.recv_timeout(poll) } else { queue.recv().map_err(Into::into) };
            if !has_erased {
                self.log_cleared = Instant::now();
            }
            match first {
                Ok(first) => {
                    if matches!(&first, Mail::Job(job) if job.access() == Access::Write) {
                        quiet_for = Duration::ZERO;
                    }
                    let group = std::iter::once(first).chain(queue.try_iter()).take(MAX_GROUP);
                    if self.take(group).is_break() {
                        break;
                    }
                }
                Err(RecvTimeoutError::Timeout) => {
                    quiet_for += poll;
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

    /// Runs a group of jobs: its writes as one commit, and then its reads on one snapshot.
    pub fn take(&mut self, messages: impl Iterator<Item = Mail>) -> ControlFlow<()> {
        let mut writes = Vec::new();
        let mut reads = Vec::new();
        let mut next = ControlFlow::Continue(());
        for message in messages {
            match message {
                Mail::Job(job) if job.access() == Access::Write => writes.push(job),
                Mail::Job(job) => reads.push(job),
                Mail::News(News::Outbox) => self.outbox_changed.notify_one(),
                Mail::News(News::Receipts) => {}
                Mail::Close => next = ControlFlow::Break(()),
            }
        }
        self.work(Access::Write, writes);
        // A read may check many large prompts, so it must not share the lock that a write takes.
        self.work(Access::Read, reads);
        self.announce();
        next
    }

    fn work(&mut self, access: Access, mut jobs: Vec<Box<dyn Job>>) {
        if jobs.is_empty() {
            return;
        }
        let began = Instant::now();
        let outcome = self.transact(access, &mut jobs);
        if access == Access::Write {
            crate::telemetry::ledger_written(began.elapsed());
        }
        let commit = match outcome {
            Ok(sequels) => {
                sequels.into_iter().for_each(|sequel| sequel());
                Ok(())
            }
            Err(error) => Err(error),
        };
        jobs.into_iter().for_each(|job| job.finish(commit.clone()));
    }

    fn transact(&mut self, access: Access, jobs: &mut [Box<dyn Job>]) -> Result<Vec<Sequel>> {
        if let Err(error) = self.store.begin(access) {
            self.store.roll_back();
            return Err(error);
        }
        let tx = Tx::new(&*self.store, &self.state);
        let allowed = if access == Access::Write { tx.check_key() } else { Ok(()) };
        let run = |()| jobs.iter_mut().try_for_each(|job| tx.attempt(|tx| job.run(tx)));
        if let Err(error) = allowed.and_then(run) {
            self.store.roll_back();
            return Err(error);
        }
        let last_receipt = tx.head.get();
        let sequels = tx.sequels.take();
        let Err(error) = tx.commit() else { return Ok(sequels) };
        self.store.roll_back();
        if error.may_pass()
            && let Some(receipt) = last_receipt
            && self.was_kept(receipt)
        {
            return Ok(sequels);
        }
        Err(error)
    }

    /// A commit whose reply was lost may have been kept. The lock for writing waits until that is settled.
    fn was_kept(&mut self, receipt: Checkpoint) -> bool {
        let kept = self
            .store
            .begin(Access::Write)
            .and_then(|()| Tx::new(&*self.store, &self.state).has_receipt(receipt));
        self.store.roll_back();
        kept.unwrap_or(false)
    }

    /// Looks out for the commits of other processes, while there is no job to run.
    pub fn idle(&mut self) {
        if self.store.others_committed() {
            self.state.posted.set(true);
            self.announce();
        }
        self.state.watchers.borrow_mut().prune();
    }

    fn clear_log(&mut self) {
        if self.state.erased.get() {
            self.state.erased.set(!self.store.clear_log());
            self.log_cleared = Instant::now();
        }
    }

    /// Every change to an ask leaves a receipt, so the new receipts say whom to wake.
    fn announce(&mut self) {
        // If the ledger cannot be read now, the next job tries again, and each waiter still has its deadline.
        drop(Tx::new(&*self.store, &self.state).wake_watchers());
        if self.state.posted.take() {
            self.outbox_changed.notify_one();
        }
    }
}
