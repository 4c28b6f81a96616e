//! Wakes a waiting ask when it gets a new receipt, whichever process wrote it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use tokio::sync::Notify;

use super::value::params;
use super::{Result, Tx};
use crate::id::AskId;

#[derive(Default)]
pub struct Watchers {
    by_ask: HashMap<AskId, Vec<Watcher>>,
    /// The last receipt that has been announced.
    seen: u64,
    polls: usize,
}

struct Watcher {
    after: u64,
    notify: Weak<Notify>,
}

impl Tx<'_> {
    /// Notifies once, at the first receipt for one of `asks` that follows those written so far.
    pub fn watch<'a>(&self, asks: impl IntoIterator<Item = &'a AskId>, notify: &Arc<Notify>) -> Result<()> {
        let after = self.head()?.seq;
        let mut watchers = self.shared.watchers.borrow_mut();
        watchers.seen = if watchers.any() { watchers.seen.min(after) } else { after };
        for ask in asks {
            let waiting = watchers.by_ask.entry(ask.clone()).or_default();
            waiting.retain(|watcher| {
                watcher.notify.strong_count() > 0 && watcher.notify.as_ptr() != Arc::as_ptr(notify)
            });
            waiting.push(Watcher { after, notify: Arc::downgrade(notify) });
        }
        Ok(())
    }
}

impl Watchers {
    pub fn any(&self) -> bool {
        !self.by_ask.is_empty()
    }

    pub fn wake(&mut self, tx: &Tx<'_>) -> Result<()> {
        if !self.any() {
            return Ok(());
        }
        let sql = "SELECT seq, ask FROM receipts WHERE seq > ?1 ORDER BY seq";
        let news = tx.rows(sql, params![self.seen.cast_signed()], |row| {
            Ok((row.get::<i64>(0)?, row.get::<Option<AskId>>(1)?))
        });
        for (seq, ask) in news? {
            self.seen = seq.cast_unsigned();
            let Some((ask, mut waiting)) = ask.and_then(|ask| self.by_ask.remove_entry(&ask)) else {
                continue;
            };
            let due = waiting.extract_if(.., |watcher| watcher.after < self.seen);
            due.filter_map(|watcher| watcher.notify.upgrade()).for_each(|notify| notify.notify_one());
            if !waiting.is_empty() {
                self.by_ask.insert(ask, waiting);
            }
        }
        Ok(())
    }

    /// Forgets the waiters that have gone, so that polling can stop. The more there are, the less often it looks.
    pub fn prune(&mut self) {
        self.polls += 1;
        if self.polls > self.by_ask.len() {
            self.polls = 0;
            self.by_ask.retain(|_, waiting| waiting.iter().any(|watcher| watcher.notify.strong_count() > 0));
        }
    }
}
