//! What is kept beside the chain. Each file adds the queries of one subject to [`Tx`](super::Tx).
//!
//! - An ask under way: its `session`, its `flight`, `terms` and `content`, the `owner` that works on it, and its `task`.
//! - Consent: an `approval`, the `outbox` that announces it, the `grant` that it may leave, and a `block`.
//! - What a server offers: each `tool`, and the `pin` that it is held to.
//! - What operators do: a change of `policy` or of `approvers`, and the `erasure` of a principal's content.
//! - Cost: each `rate`, each `budget`, and the daily `usage`.
//! - A tool loop: each `turn`, and the model's `reasoning`.
//! - The inbox: each `sign_in` through the issuer, and the browsers that have signed out.
//! - The whole ledger: its secrets and settings, in `meta`.
//! - Readers that must stay small: a `page` of rows at a time, and the `size` of content before it is read.
//! - Looking back: whole `ids` from short ones, all the content that is `kept`, and the last `host` of each server.

pub mod approval;
mod approvers;
pub mod block;
pub mod budget;
mod content;
mod erasure;
pub mod flight;
pub mod grant;
pub mod host;
pub mod ids;
pub mod kept;
mod meta;
pub mod outbox;
mod owner;
pub mod page;
pub mod pin;
mod policy;
mod rate;
pub mod reasoning;
pub mod session;
mod sign_in;
mod size;
mod task;
mod terms;
pub mod tool;
pub mod turn;
pub mod usage;
