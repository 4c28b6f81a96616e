//! The chain of receipts. Each holds the hash of the one before it, so none can be changed or removed unnoticed.
//!
//! A `receipt` records one `event`, with its `detail`, and is only ever appended. `read` finds receipts again, a
//! `walk` lists those that pass a `filter`, and `feed` tells waiting asks of new ones. `verify` checks a chain, alone or against a `checkpoint` and a key: each
//! `link` by itself, and the `decisions` that it goes by. It stops at the first `fault`.

pub mod checkpoint;
mod decisions;
pub mod detail;
pub mod event;
pub mod fault;
mod feed;
pub mod filter;
mod link;
mod read;
pub mod receipt;
pub mod verify;
pub mod walk;
