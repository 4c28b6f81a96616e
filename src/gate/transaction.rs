//! The atomic part of each step. `flight` is one flight, open in one transaction, and `reopen` gets one. `write`
//! performs the machine's writes, and `reasoning` hands a model's reasoning on from one round to the next.

mod flight;
mod reasoning;
mod reopen;
mod write;

pub(super) use self::flight::{Contents, FlightTx, Recipient};
pub(super) use self::reopen::foresight;
pub(super) use self::write::perform;
