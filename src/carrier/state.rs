//! The `requestState` values that assent gives a host: handles, and a server's own state where that looks like one.

use crate::id;
use crate::time::Time;
use crate::wire::{Message, splice};

/// What every `requestState` of assent's starts with.
const PREFIX: &str = "assent:";
/// A server's own state that starts with [`PREFIX`] follows this, as JSON.
const WRAPPED: &str = "assent:wrapped:";
/// What the handle of a reviewed tool call starts with.
const TOOL_CALL: &str = "assent:call:";

/// The handle of a server's asks. It starts with the time, so that the asks of one commit share a page of the index.
pub fn new_handle(now: Time) -> String {
    format!("{PREFIX}{}{}", now.as_in_ids(), id::random())
}

pub fn new_call_handle() -> String {
    format!("{TOOL_CALL}{}", id::random())
}

pub fn is_call_handle(own_state: &str) -> bool {
    own_state.starts_with(TOOL_CALL)
}

/// Whether the state is the handle of a server's asks, and so good only for the call that they came in.
pub fn is_ask_handle(own_state: &str) -> bool {
    !is_call_handle(own_state) && unwrap_look_alike(own_state).is_none()
}

/// The request's state, if it is one of assent's.
pub fn own_in(request: &Message) -> Option<String> {
    let state = splice::text(request.request_state()?, &[])?;
    if state.starts_with(PREFIX) { Some(state.into()) } else { None }
}

/// What the host gets in place of a server's state, both as JSON, if that could be taken for one of assent's.
pub fn wrap_look_alike(servers_state: &[u8]) -> Option<String> {
    if !splice::text(servers_state, &[])?.starts_with(PREFIX) {
        return None;
    }
    Some(splice::quote(&format!("{WRAPPED}{}", String::from_utf8_lossy(servers_state))))
}

/// The JSON of the server's own state, if this one wraps it.
pub fn unwrap_look_alike(state: &str) -> Option<&str> {
    state.strip_prefix(WRAPPED).filter(|json| serde_json::from_str::<String>(json).is_ok())
}
