//! Governed tool calls. The host's model picks the tool and its arguments, so here the gate stands before the server.
//!
//! `screen` takes a new call through the checks. One that needs consent then waits in `review`. `send` forwards it,
//! and `response` records how a reviewed one ends. `refusal` is what the model reads of a call that did not run,
//! and `edit_note` what it reads of one that a reviewer changed. `as_task` follows a call that becomes a task.
//!
//! A modern call takes several requests if its server wants input. Each `input_required` of a reviewed call gets a
//! handle of its own in place of the `requestState` that it would have had, which waits in the flight's envelope. So a
//! retry needs no new approval, and cannot be made twice.

pub mod as_task;
mod edit_note;
mod refusal;
mod response;
mod review;
mod screen;
mod send;

pub use self::refusal::{header_mismatch, host_left, refused};
pub use self::response::take_response;
pub use self::screen::intercept;
