//! The count of held bytes, and the shares of it that buffers carry.

use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::lane::Lanes;

/// A message of at most this size is never refused or made to wait.
pub const SMALL: usize = 64 << 10;
pub const DEFAULT_LIMIT: usize = 256 << 20;

/// `limits.memory`.
pub static MESSAGES: Budget = Budget::new(DEFAULT_LIMIT);

#[derive(Debug)]
pub struct Budget(pub(super) Mutex<State>);

#[derive(Debug)]
pub(super) struct State {
    pub limit: usize,
    pub held: usize,
    /// How often something has had to go without. While this rises, stalled peers are [cut off](super::Pace).
    pub shortages: u64,
    pub lanes: Lanes,
}

impl Budget {
    pub const fn new(limit: usize) -> Self {
        Self(Mutex::new(State { limit, held: 0, shortages: 0, lanes: Lanes::new() }))
    }

    pub fn limit(&self) -> usize {
        self.0.lock().limit
    }

    pub fn set_limit(&self, limit: usize) {
        let mut state = self.0.lock();
        state.limit = limit;
        state.lanes.wake();
    }

    /// Whether to turn away something that is counted already, because more is held than the limit allows.
    pub fn turns_away(&self) -> bool {
        let mut state = self.0.lock();
        let is_over = state.held > state.limit;
        if is_over {
            state.shortages += 1;
        }
        is_over
    }

    /// Takes `size` bytes, whether or not they are free.
    pub fn take(&'static self, size: usize) -> Share {
        let mut share = Share { budget: self, size: 0 };
        share.resize(size);
        share
    }
}

/// Bytes of a budget, which go back to it when this is dropped.
#[derive(Debug)]
pub struct Share {
    pub(super) budget: &'static Budget,
    pub(super) size: usize,
}

impl Share {
    pub fn size(&self) -> usize {
        self.size
    }

    /// Grows to at least `size`, if that stays within the limit.
    pub fn try_grow(&mut self, size: usize) -> bool {
        let more = size.saturating_sub(self.size);
        let mut state = self.budget.0.lock();
        if more > 0 && state.held + more > state.limit {
            state.shortages += 1;
            return false;
        }
        state.held += more;
        self.size += more;
        true
    }

    /// Becomes `size`, whether or not that stays within the limit.
    pub fn resize(&mut self, size: usize) {
        if size == self.size {
            return;
        }
        let mut state = self.budget.0.lock();
        state.held = state.held - self.size + size;
        if size < self.size {
            state.lanes.wake();
        }
        self.size = size;
    }

    /// The same bytes, which count until their last slice is dropped.
    pub fn attach(mut self, bytes: Bytes) -> Bytes {
        self.resize(bytes.len());
        guarded(bytes, self)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// Counts a new buffer, if it is large.
#[inline]
pub fn counted(bytes: impl Into<Bytes>) -> Bytes {
    let bytes = bytes.into();
    if bytes.len() <= SMALL { bytes } else { MESSAGES.take(0).attach(bytes) }
}

/// A copy to keep for a long time. A slice would keep alive the whole of the buffer that it was read into.
#[inline]
pub fn copy(bytes: &[u8]) -> Bytes {
    counted(Bytes::copy_from_slice(bytes))
}

/// Checking and storing a message takes several times its size, in trees and copies that no budget sees. So
/// large messages take turns at it, a mebibyte at a time. Those that go together share their commits.
pub async fn turn(size: usize) -> Option<SemaphorePermit<'static>> {
    const AT_ONCE: u32 = 1 << 20;
    static TURNS: Semaphore = Semaphore::const_new(AT_ONCE as usize);
    const LONG: Duration = Duration::from_secs(10);
    if size <= SMALL {
        return None;
    }
    let mut turn = Box::pin(TURNS.acquire_many(u32::try_from(size).unwrap_or(AT_ONCE).min(AT_ONCE)));
    loop {
        match Box::pin(tokio::time::timeout(LONG, &mut turn)).await {
            Ok(turn) => return turn.ok(),
            // A call whose host has stopped reading stands still, even in its turn. This has it cut off.
            Err(_) => MESSAGES.0.lock().shortages += 1,
        }
    }
}

/// The same bytes, which drop `guard` along with their last slice.
pub(super) fn guarded(bytes: Bytes, guard: impl Send + 'static) -> Bytes {
    struct Guarded<G> {
        bytes: Bytes,
        _guard: G,
    }

    impl<G> AsRef<[u8]> for Guarded<G> {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }

    Bytes::from_owner(Guarded { bytes, _guard: guard })
}
