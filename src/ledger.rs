//! The ledger: receipts, approvals, budgets and the outbox, in a SQLite file or a PostgreSQL database.
//!
//! Callers hand it closures. One thread runs them, and commits the writes that arrive together as one, so a slow
//! disk stalls no socket. A closure's result is returned only once its commit is durable.
//!
//! - `handle` takes a closure, as a `job`, to the `worker`, which runs it in a `tx`. `watch` wakes those who wait.
//! - A transaction remembers each `lookup`, and gathers its `sums`, so that jobs which come together share the work.
//! - `scoped` is the handle of a reader who may see only some servers, and `views` hides the rest from each query.
//! - `store` is what lies under a transaction: SQLite or PostgreSQL.
//! - `chain` is the receipts, which are the record of what happened. `tables` are all that is kept beside them.
//! - `audit` holds the tables to the chain, and `retention` removes what is old from both.
//! - With a key, the `signer` signs each receipt, and each row that can release a call.
//!
//! A struct that is stored as JSON spells out each stored name, so that renaming a field is no migration.
//! `tests` has a golden record of each.

mod audit;
mod chain;
mod error;
mod handle;
mod job;
mod lookup;
mod retention;
mod scoped;
mod signer;
#[cfg(test)]
pub mod simulated;
mod store;
mod sums;
mod tables;
#[cfg(test)]
mod tests;
mod tx;
mod views;
mod watch;
mod worker;

pub use self::audit::{Audit, Audited};
pub use self::chain::checkpoint::Checkpoint;
pub use self::chain::detail::{Detail, Scope};
pub use self::chain::event::ReceiptEvent;
pub use self::chain::fault::Break;
pub use self::chain::filter::ReceiptFilter;
pub use self::chain::receipt::{NewReceipt, Receipt};
pub use self::chain::verify::{Evidence, Verified, Verifier};
pub use self::chain::walk::{Direction, Stretches, Walk};
pub use self::error::{LedgerError, Result};
pub use self::handle::Ledger;
pub use self::retention::{PurgeOrder, Purged};
pub use self::scoped::ScopedLedger;
pub use self::tables::approval::{Approval, ApprovalState, Ruling, Vote};
pub use self::tables::block::{Block, Target};
pub use self::tables::budget::{Account, Spend};
pub use self::tables::flight::FlightRow;
pub use self::tables::grant::{Grant, GrantKey};
pub use self::tables::host::LastHost;
pub use self::tables::ids::IdKind;
pub use self::tables::kept::ContentKey;
pub use self::tables::outbox::{Notice, OutboxEvent, Topic, Upcoming};
pub use self::tables::pin::{ToolChange, ToolChanges};
pub use self::tables::reasoning::KeptReasoning;
pub use self::tables::session::Session;
pub use self::tables::tool::{KnownTool, ToolRow, ToolState};
pub use self::tables::turn::ToolTurn;
pub use self::tables::usage::{CallTotal, DaySpend, Tally, Usage, reported_days};
pub use self::tx::Tx;
