//! What a link is told with a message, and what it says is to become of that message.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::link::Call;
use super::outgoing::{ForHost, ForServer};
use crate::wire::Refusal;

/// Where a server's message came in, and so which call may have caused it.
#[derive(Clone, Copy)]
pub enum Arrival<'a> {
    /// In the reply to these calls.
    Reply(&'a [Arc<Call>]),
    /// On stdio or the GET stream.
    Shared,
    /// On a resumed stream, which may repeat what was seen before. The call is the one that it serves, if known.
    Resumed(Option<&'a Arc<Call>>),
}

pub enum FromHost {
    /// Send this on. Nothing responds to it.
    Pass(ForServer),
    /// Send this request on.
    Call(Arc<Call>, ForServer),
    Held(Arc<Call>, Job),
    /// The link has dealt with it.
    Taken,
    /// It answers a request that assent sent on another link, and cannot be delivered.
    Stray,
}

#[expect(clippy::large_enum_variant, reason = "passing is the hot path")]
pub enum FromServer {
    Pass(ForHost),
    Held(Arc<Call>, Job),
    /// The link has dealt with it.
    Taken,
}

/// Decides what becomes of a held call. Drop it if the host gives up on the call: that parks its asks.
pub type Job = BoxFuture<'static, Result<Next, Refusal>>;

pub enum Next {
    /// This is the call's response.
    Respond(ForHost),
    /// Send this request to the server. Its response is the call's.
    Forward(ForServer),
}
