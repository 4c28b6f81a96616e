//! How a carrier follows its flight.
//!
//! A ticket is one caller's `hold` on a flight. Admission issues it, or else `find` does, from a handle. Each step
//! ends in a `turn` for that `visit`, and the host's `answer` is one such step. `view` is what a carrier may read, and
//! `task` acts on all the flights of one task. `tool_call` has the steps of a call that is with its server,
//! and `hand_over` those by which a flight passes from one process to another.

mod answer;
mod find;
mod hand_over;
mod hold;
mod task;
mod tool_call;
mod turn;
mod view;
mod visit;

pub use self::hold::Ticket;
pub use self::turn::Turn;
