//! Finds asks in messages, and puts outcomes back. This is the only place that knows how the eras carry asks.
//!
//! Every message is shown to its [`Link`], in `from_host` or `from_server`, and gets a `verdict`. Most come
//! straight back. For the rest, the link either follows the ask in a task of its own, or returns a [`Job`] that
//! holds up the one call which the ask came in. Whatever leaves is wrapped by `outgoing`, which demands consent.
//!
//! | carrier | ask | answer |
//! |---|---|---|
//! | `request` | a server's own request | the host's response |
//! | `result` | `inputRequests` of a result | `inputResponses` of the host's retry |
//! | `task` | `inputRequests` of a task | `tasks/update` |
//! | `url_error` | `data.elicitations` of an error | none |
//!
//! `tool_call` governs the one request that goes the other way, where `policy.tools` is set.
//!
//! The carriers share `intake`, the way into the gate, `handle`, the way back to it for a modern retry, and `waiting`
//! and `dialog`, for the time of a review.
//! `inputs` reads asks out of a message, and `senders` is how a link sends one of its own. `faults` has what cannot
//! be inspected, `blocked` what a block stops, and `observe` what happens in observe mode.
//! Where tool calls are governed, `catalog` holds each list of tools for the gate.

mod blocked;
mod catalog;
mod dialog;
mod faults;
mod from_host;
mod from_server;
mod handle;
mod inputs;
mod intake;
mod link;
mod observe;
mod outgoing;
mod request;
mod result;
mod senders;
mod state;
mod task;
mod tool_call;
mod url_error;
mod verdict;
mod waiting;

pub use self::link::{Call, Hosts, Link, LinkServices, Recent, Side};
pub use self::outgoing::{ForHost, ForServer};
pub use self::request::stray_answer;
pub use self::senders::{MakeSenders, Senders};
pub use self::tool_call::{header_mismatch, host_left, refused};
pub use self::verdict::{Arrival, FromHost, FromServer, Job, Next};
