//! A thread with one connection to the store: it groups jobs into commits, and wakes those who wait for a change.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::job::{Job, Mail};
use super::lookup::Known;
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

/// The mail that is dealt with together.
#[derive(Default)]
struct Group {
    writes: Vec<Box<dyn Job>>,
    reads: Vec<Box<dyn Job>>,
    has_outbox_news: bool,
    is_last: bool,
}

impl Group {
    fn add(&mut self, mail: Mail) {
        match mail {
            Mail::Job(job) if job.access() == Access::Write => self.writes.push(job),
            Mail::Job(job) => self.reads.push(job),
            Mail::News(news) => self.has_outbox_news |= news == News::Outbox,
            Mail::Close => self.is_last = true,
        }
    }

    fn fill(&mut self, queue: &Receiver<Mail>) {
        let room = MAX_GROUP.saturating_sub(self.writes.len() + self.reads.len());
        queue.try_iter().take(room).for_each(|mail| self.add(mail));
    }

    const fn jobs(&mut self, access: Access) -> &mut Vec<Box<dyn Job>> {
        match access {
            Access::Write => &mut self.writes,
            Access::Read => &mut self.reads,
        }
    }
}

/// The lookups of all these jobs.
fn foresee(tx: &Tx<'_>, jobs: &[Box<dyn Job>]) -> Result<()> {
    for foresight in jobs.iter().filter_map(|job| job.foresight()) {
        // The job will meet the same error, and the others go on.
        drop(foresight(tx));
    }
    if jobs.iter().any(|job| job.access() == Access::Write) {
        tx.head()?;
    }
    Ok(())
}

fn run_all(tx: &Tx<'_>, access: Access, jobs: &mut [Box<dyn Job>]) -> Result<()> {
    tx.foresee(|tx| foresee(tx, jobs))?;
    if access == Access::Write {
        tx.check_key()?;
    }
    jobs.iter_mut().try_for_each(|job| tx.attempt(|tx| job.run(tx)))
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
                    if self.take(first, queue).is_break() {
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
    pub fn take(&mut self, first: Mail, queue: &Receiver<Mail>) -> ControlFlow<()> {
        let mut group = Group::default();
        group.add(first);
        group.fill(queue);
        self.work(Access::Write, &mut group, queue);
        // A read may check many large prompts, so it must not share the lock that a write takes.
        self.work(Access::Read, &mut group, queue);
        if group.has_outbox_news {
            self.outbox_changed.notify_one();
        }
        self.announce();
        if group.is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn work(&mut self, access: Access, group: &mut Group, queue: &Receiver<Mail>) {
        if group.jobs(access).is_empty() {
            return;
        }
        let began = Instant::now();
        let committed = self.begin(access, group.jobs(access)).and_then(|known| {
            // The wait for the lock may have been long, and the writes that came meanwhile need not wait for it again.
            if access == Access::Write {
                group.fill(queue);
            }
            self.transact(access, known, group.jobs(access))
        });
        if access == Access::Write {
            crate::telemetry::ledger_written(began.elapsed());
        }
        let commit = committed.map(|sequels| sequels.into_iter().for_each(|sequel| sequel()));
        group.jobs(access).drain(..).for_each(|job| job.finish(commit.clone()));
    }

    /// Begins a transaction, and makes with it those lookups of the jobs that depend on no other.
    fn begin(&mut self, access: Access, jobs: &[Box<dyn Job>]) -> Result<Known> {
        let wanted = Tx::new(&*self.store, &self.state).rehearse(|tx| foresee(tx, jobs));
        let mut known = Known::default();
        let begun = wanted.fetch(&mut known, |queries, visit| self.store.begin_with(access, queries, visit));
        if begun.is_err() {
            self.store.roll_back();
        }
        begun.map(|()| known)
    }

    fn transact(&mut self, access: Access, known: Known, jobs: &mut [Box<dyn Job>]) -> Result<Vec<Sequel>> {
        let tx = Tx::new(&*self.store, &self.state);
        tx.known.replace(known);
        if let Err(error) = run_all(&tx, access, jobs) {
            self.store.roll_back();
            return Err(error);
        }
        let last_receipt = tx.head.get();
        let sequels = tx.sequels.take();
        let Err(error) = tx.commit() else { return Ok(sequels) };
        drop(tx);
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
        if self.state.posted.take() {
            self.outbox_changed.notify_one();
        }
        // If the ledger cannot be read now, the next job tries again, and each waiter still has its deadline.
        drop(Tx::new(&*self.store, &self.state).wake_watchers());
    }
}
