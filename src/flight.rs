//! A flight: the asks that were admitted together, and where they stand. Nothing here does I/O.
//!
//! - `record` is the flight as the ledger stores it. Its parts are in `ask`, `answer`, `ballot`, `caller`, `carrier`
//!   and `timeline`.
//! - `machine` takes a flight, an `event` and the time, and returns each `effect`. A flight's fields are private to
//!   this module, so nothing else can change one.
//! - `change` is what an approval brings with it, and says how many people must then agree.
//! - `flightless` and `damaged` end the asks that have no flight, or none that can be read.
//! - `permit` has the proofs that content may be sent on, and `content` says which content must be kept until then.
//!
//! Ledgers outlive releases, so the stored names are fixed. `tests/stored` holds them to golden records. To rename
//! a field, keep its stored name with `#[serde(rename)]`.

mod accounts;
mod answer;
mod ask;
mod ballot;
mod caller;
mod carrier;
mod change;
mod content;
mod damaged;
mod effect;
mod event;
mod flightless;
mod machine;
mod permit;
mod record;
mod refusal;
#[cfg(test)]
mod tests;
mod timeline;

pub use self::accounts::Accounts;
pub use self::answer::Answer;
pub use self::ask::{Ask, Consent, LoopPosition};
pub use self::ballot::Ballot;
pub use self::caller::{Caller, Handle, Waiter};
pub use self::carrier::Carrier;
pub use self::change::Change;
pub use self::damaged::write_off;
pub use self::effect::{Counted, Effect, LedgerWrite};
pub use self::event::{Event, Generated, HostAnswer, Resumption, ToolOutcome, Verdict};
pub use self::flightless::{Denial, Flightless, Refused};
pub use self::machine::step;
pub use self::permit::{Delivery, Permit};
pub use self::record::{Flight, NewFlight, Stage};
pub use self::refusal::{located, refusal_event, session_revoked};
pub use self::timeline::Interval;
