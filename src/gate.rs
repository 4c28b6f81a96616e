//! The life of an ask.
//!
//! ```text
//! received → checked → request review → running → answer checked → response review → delivered
//!               └────────────┴─────────────┴─────────────┴────────────────┴──→ refused
//! ```
//!
//! The asks that arrive together form a [flight](crate::flight), whose whole state is one ledger record. So any
//! process on the ledger can take its next step. Each step has three parts:
//!
//! 1. `prepare` does what is slow, such as checks and rules, with no lock held.
//! 2. A `transaction` does what must be atomic. It has `assess` read the budgets and grants, gives the machine an
//!    event, and performs the effects.
//! 3. `report` writes logs, spans and metrics, once that is committed.
//!
//! Steps begin in `intake` (an ask arrives), `ticket` (its carrier follows it), `decide` (a reviewer), `generate`
//! (a provider), `stop` (an operator) and `sweep` (time). `state` is what a process keeps between them,
//! and `catalog` what is known of the tools that servers list.

mod assess;
mod catalog;
mod decide;
mod generate;
mod intake;
mod prepare;
mod report;
mod state;
mod stop;
mod sweep;
#[cfg(test)]
mod tests;
mod ticket;
mod transaction;

pub use self::assess::{allowance, principal_budgets};
pub use self::catalog::{AcceptError, Acceptance, Listing, Sifted};
pub use self::intake::{CallAdmission, Screened, Throttled};
pub use self::prepare::{Admission, NewHandle, RawAsk};
pub use self::report::unavailable;
pub use self::state::Gate;
pub use self::stop::{BlockError, Erasure, Order, Placed};
pub use self::sweep::Process;
pub use self::ticket::{Ticket, Turn};
