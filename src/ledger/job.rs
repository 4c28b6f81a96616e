//! A caller's closure on its way to a worker, and its result on the way back.

use std::sync::{Arc, mpsc};

use tokio::sync::oneshot;

use super::store::{Access, News};
use super::{LedgerError, Result, Tx};

/// What a worker is sent.
pub enum Mail {
    Job(Box<dyn Job>),
    /// Another process has committed.
    News(News),
    Close,
}

/// The way to a worker.
pub trait Mailbox: Send + Sync {
    /// Mail to a worker that has ended is dropped, which a job's caller hears as [`LedgerError::Closed`].
    fn post(&self, mail: Mail);
}

impl Mailbox for mpsc::Sender<Mail> {
    fn post(&self, mail: Mail) {
        drop(self.send(mail));
    }
}

/// The lookups that a job is going to make, for [`Tx::foresee`].
pub type Foresight = Arc<dyn Fn(&Tx<'_>) -> Result<()> + Send + Sync>;

pub trait Job: Send {
    fn access(&self) -> Access;
    fn foresight(&self) -> Option<&Foresight>;
    /// Returns whether to keep what it did.
    fn run(&mut self, tx: &Tx<'_>) -> bool;
    /// Tells the caller, now that the fate of the whole transaction is known.
    fn finish(self: Box<Self>, commit: Result<()>);
}

/// Posts `work` at once. The future only waits for its result.
pub fn submit<T, E, F>(
    mailbox: &dyn Mailbox,
    access: Access,
    foresight: Option<Foresight>,
    work: F,
) -> impl Future<Output = Result<T, E>> + use<T, E, F>
where
    T: Send + 'static,
    E: From<LedgerError> + Send + 'static,
    F: FnOnce(&Tx<'_>) -> Result<T, E> + Send + 'static,
{
    let (reply, result) = oneshot::channel();
    mailbox.post(Mail::Job(Box::new(Closure { access, foresight, work: Some(work), result: None, reply })));
    async { result.await.unwrap_or_else(|_| Err(LedgerError::Closed.into())) }
}

struct Closure<F, T, E> {
    access: Access,
    foresight: Option<Foresight>,
    /// Until it has run.
    work: Option<F>,
    /// Once it has run.
    result: Option<Result<T, E>>,
    reply: oneshot::Sender<Result<T, E>>,
}

impl<F, T, E> Job for Closure<F, T, E>
where
    F: FnOnce(&Tx<'_>) -> Result<T, E> + Send,
    T: Send,
    E: From<LedgerError> + Send,
{
    fn access(&self) -> Access {
        self.access
    }

    fn foresight(&self) -> Option<&Foresight> {
        self.foresight.as_ref()
    }

    fn run(&mut self, tx: &Tx<'_>) -> bool {
        let Some(work) = self.work.take() else { return false };
        let result = work(tx);
        let is_to_be_kept = result.is_ok();
        self.result = Some(result);
        is_to_be_kept
    }

    fn finish(self: Box<Self>, commit: Result<()>) {
        let result = match (self.result, commit) {
            (Some(Err(own)), _) => Err(own),
            (_, Err(error)) => Err(error.into()),
            (Some(Ok(value)), Ok(())) => Ok(value),
            (None, Ok(())) => Err(LedgerError::Closed.into()),
        };
        drop(self.reply.send(result));
    }
}
