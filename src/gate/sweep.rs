//! What nobody waits for. A `timer` ends the flights that are due and purges old records, and a flight that is
//! `damaged` is written off then.

mod damaged;
mod timer;

pub(super) use self::damaged::write_off;
pub use self::timer::Process;
