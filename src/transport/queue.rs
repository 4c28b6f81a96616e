//! A queue of messages that is bounded by their bytes.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use tokio::sync::{Notify, SetOnce, mpsc};

use crate::wire::Message;

/// What may wait for a slow reader before a writer is made to wait too.
const ROOM: usize = 256 << 10;
/// What may wait before messages that can be lost are dropped.
const FLOOD: usize = 24 << 20;
/// The bookkeeping of one message, so that small ones count for what they cost.
const OVERHEAD: usize = 64;

pub fn queue() -> (Sender, Receiver) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let backlog = Arc::new(Backlog::default());
    (Sender { messages: sender, backlog: Arc::clone(&backlog) }, Receiver { messages: receiver, backlog })
}

/// The bytes that wait in some queue.
#[derive(Debug, Default)]
pub struct Backlog {
    bytes: AtomicUsize,
    shrunk: Notify,
    closing: SetOnce<()>,
}

impl Backlog {
    pub fn add(&self, size: usize) {
        self.bytes.fetch_add(size + OVERHEAD, Relaxed);
    }

    pub fn remove(&self, size: usize) {
        if self.bytes.fetch_sub(size + OVERHEAD, Relaxed) >= ROOM {
            self.shrunk.notify_waiters();
        }
    }

    pub fn has_room(&self) -> bool {
        self.bytes.load(Relaxed) < ROOM
    }

    pub fn is_flooded(&self) -> bool {
        self.bytes.load(Relaxed) >= FLOOD
    }

    /// For assent's own messages. A peer that never reads can cause any number of errors and notifications, so
    /// in a flood those are dropped. One that has to wait is copied, to shed its buffer's spare room.
    pub fn admit(&self, message: &Message) -> Option<Bytes> {
        if self.has_room() {
            return Some(message.bytes().clone());
        }
        let is_kept = !self.is_flooded() || message.result().is_some() || message.is_request();
        is_kept.then(|| Bytes::copy_from_slice(message.bytes()))
    }

    pub async fn room(&self) {
        while !self.has_room() {
            let shrunk = self.shrunk.notified();
            if !self.has_room() {
                shrunk.await;
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Sender {
    /// `None` closes the queue.
    messages: mpsc::UnboundedSender<Option<Bytes>>,
    backlog: Arc<Backlog>,
}

impl Sender {
    /// Waits for room first. This is how a slow reader slows its writer.
    pub async fn send(&self, message: Bytes) {
        self.room().await;
        self.push(message);
    }

    pub async fn room(&self) {
        if !self.backlog.has_room() {
            tokio::select! {
                () = self.backlog.room() => {}
                () = self.messages.closed() => {}
            }
        }
    }

    /// Does not wait. It is for messages whose number something else bounds.
    pub fn push(&self, message: Bytes) {
        self.backlog.add(message.len());
        drop(self.messages.send(Some(message)));
    }

    /// Does not wait, and drops what may be lost if the reader is far behind.
    pub fn enqueue(&self, message: &Message) {
        if let Some(bytes) = self.backlog.admit(message) {
            self.push(bytes);
        }
    }

    /// The reader still gets what was sent before.
    pub fn close(&self) {
        drop(self.messages.send(None));
        self.backlog.closing.set(()).ok();
    }
}

#[derive(Debug)]
pub struct Receiver {
    messages: mpsc::UnboundedReceiver<Option<Bytes>>,
    backlog: Arc<Backlog>,
}

impl Receiver {
    pub async fn recv(&mut self) -> Option<Bytes> {
        let next = self.messages.recv().await;
        self.taken(next?)
    }

    /// The next message, if it is there already.
    pub fn try_recv(&mut self) -> Option<Bytes> {
        let next = self.messages.try_recv().ok();
        self.taken(next?)
    }

    /// Completes when the queue is closed, even if nobody has read that far.
    pub fn closing(&self) -> impl Future<Output = ()> + use<> {
        let backlog = Arc::clone(&self.backlog);
        async move { *backlog.closing.wait().await }
    }

    fn taken(&mut self, next: Option<Bytes>) -> Option<Bytes> {
        match &next {
            Some(message) => self.backlog.remove(message.len()),
            None => self.messages.close(),
        }
        next
    }
}
