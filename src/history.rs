//! Finding again what has happened, for the terminal and the inbox alike.
//!
//! The chain already has everything in order, so this needs no table of its own. A `finder` walks it for the receipts
//! that a query wants, after any `search` of kept content. The first receipt of an ask leads to its `entry`, and the
//! receipt that closes an approval leads to that `closing`.
//!
//! Each step is a small transaction, so a long search holds up no ask, and a slow reader holds no snapshot.

mod closing;
mod entry;
mod finder;
mod search;

pub use self::closing::{Closing, ClosingFilter, closings};
pub use self::entry::{Entries, HistoryEntry};
pub use self::finder::{Finder, HistoryQuery};
pub use self::search::SearchText;
