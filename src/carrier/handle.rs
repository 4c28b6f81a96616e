//! From a modern retry back to its flight, by the handle that it bears.

use std::sync::Arc;

use super::inputs;
use super::link::{Call, Link};
use crate::flight::Carrier;
use crate::gate::Ticket;
use crate::wire::{Era, Kind, Message, Reason, Refusal, splice};

/// A handle is good only for the call that it was given for, with the same method and the host's own params.
pub async fn find_flight(
    link: &Link,
    call: &Arc<Call>,
    handle: String,
    carrier: Carrier,
) -> Result<Ticket, Refusal> {
    let digest = call.digest_offloaded(link.offload).await;
    if let Some(ticket) = link.gate.find(&link.asker(Some(call)), handle).await?
        && ticket.carrier() == carrier
        && ticket.call() == Some(digest)
        && call.era() == Era::Modern
    {
        if let Some(first) = ticket.trace() {
            call.join_trace(first);
        }
        return Ok(ticket);
    }
    let why = "this requestState is unknown or spent, has expired, or belongs to another call; without it, the call is a new one";
    let kind = if call.is_governed() { Kind::Tool } else { answer_kind(call) };
    Err(invalid_state(link, call, kind, why).await)
}

/// The kind of ask that a retry seems to answer.
pub fn answer_kind(call: &Call) -> Kind {
    inputs::first_answer_kind(call.request()).unwrap_or(inputs::UNKNOWN_KIND)
}

/// Refuses a retry that fits no flight, with a receipt of its own.
pub async fn invalid_state(link: &Link, call: &Call, kind: Kind, why: &str) -> Refusal {
    let refusal = Reason::InvalidState.because(why);
    link.gate.refuse(link.asker(Some(call)), link.terms(), vec![(kind, None)], refusal).await
}

/// The request with this param as the flight's envelope has it.
pub fn restore(request: &Message, param: &str, ticket: &Ticket) -> Message {
    match splice::get(ticket.envelope(), &[param]) {
        Some(json) => request.with(&["params", param], json),
        None => request.without(&["params", param]),
    }
}
