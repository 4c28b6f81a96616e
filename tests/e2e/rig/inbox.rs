//! Waiting, with an end.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::mpsc;

/// Long enough for a loaded machine. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(40);

pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// Polls, for a change that nothing announces.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        }
    })
    .await
}

/// What has arrived, and the test has not taken yet.
pub struct Inbox<T> {
    sender: mpsc::UnboundedSender<T>,
    receiver: mpsc::UnboundedReceiver<T>,
    passed_over: VecDeque<T>,
}

impl<T> Inbox<T> {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, receiver, passed_over: VecDeque::new() }
    }

    pub fn sender(&self) -> mpsc::UnboundedSender<T> {
        self.sender.clone()
    }

    /// Takes the first that is wanted, and leaves the others. It is safe to cancel.
    pub async fn take(&mut self, what: &str, is_wanted: impl Fn(&T) -> bool) -> T {
        within(what, async {
            if let Some(index) = self.passed_over.iter().position(&is_wanted) {
                return self.passed_over.remove(index).unwrap();
            }
            loop {
                match self.receiver.recv().await.unwrap() {
                    item if is_wanted(&item) => return item,
                    item => self.passed_over.push_back(item),
                }
            }
        })
        .await
    }

    /// Takes all that has arrived so far.
    pub fn drain(&mut self) -> Vec<T> {
        self.passed_over.drain(..).chain(std::iter::from_fn(|| self.receiver.try_recv().ok())).collect()
    }
}
