//! Approvals as the outside sees them: their data, the decisions that come back, and the webhook.
//!
//! A `view` is an approval with its content, and `links` says where it can be decided. `describe` puts it in words,
//! with `tool_call` for a call and `quoting` for what a peer wrote. An `excerpt` tells it from others in a list.
//! `queue` takes the events that are due from the ledger's outbox, `notice` or `slack` writes each, `webhook` sends it
//! with its `signature`, and `retry` says when to send it again. What comes back, by any way, is a `decision`
//! by a `reviewer`. It may bring an `edit`, and `aftermath` says what came of it.
//! `votes` shows how far a quorum has come, and `notify` tells the person at this machine.
//! Reviewers also accept a `tool` that has changed, once they have seen the `difference`.

mod aftermath;
mod decision;
mod describe;
mod difference;
pub mod edit;
pub mod excerpt;
mod links;
mod notice;
mod notify;
mod queue;
mod quoting;
mod retry;
mod reviewer;
mod signature;
mod slack;
mod tool;
pub mod tool_call;
mod view;
mod votes;
mod webhook;

pub use self::aftermath::{Intent, grant_note, surprises};
pub use self::decision::{Choice, DecideError, Decider, Decision};
pub use self::describe::{conversation, headline, parked_note};
pub use self::difference::{DifferenceLine, Sign};
pub use self::links::Links;
pub use self::notice::schemas;
pub use self::notify::Notifier;
pub use self::queue::{ACTOR as WEBHOOK_ACTOR, WebhookQueue};
pub use self::reviewer::Reviewer;
pub use self::signature::{SignatureError, mac, verify};
pub use self::tool::{ToolJson, ToolView};
pub use self::view::ApprovalView;
pub use self::votes::{count_json, quorum_note, voters_in_words};
pub use self::webhook::{WebhookClient, WebhookReply};
