//! The modern result carrier. This file has the way out: the asks in an `input_required` result. `retry` has the way
//! back in, and `round` what the two share once the asks are in the gate.
//!
//! The host gets a handle in place of the server's `requestState`. The rest of the result waits in the ledger
//! as the flight's envelope, and the server gets its own state back from there.

pub mod retry;
mod round;

use std::sync::Arc;

use self::round::Round;
use super::inputs::{self, Unusable, wrong_carrier};
use super::intake::Intake;
use super::link::{Call, Link};
use super::outgoing::ForHost;
use super::senders::MakeSenders;
use super::state;
use super::verdict::Job;
use crate::flight::Carrier;
use crate::gate::NewHandle;
use crate::id::Digest;
use crate::wire::{Era, Message, splice};

/// The methods whose results the spec lets ask for input.
const MAY_ASK: [&str; 3] = ["tools/call", "prompts/get", "resources/read"];

/// `None` if the response turns out to have no asks, since it wants only roots.
pub fn intercept(
    link: &Arc<Link>,
    call: &Arc<Call>,
    response: &Message,
    senders: MakeSenders<'_>,
) -> Option<Job> {
    let mut found = inputs::asks(response, link.terms().limits.asks_per_result);
    if let Ok(asks) = &found {
        let kind = asks.first()?.kind;
        if call.era() == Era::Legacy || !MAY_ASK.iter().any(|method| call.request().is(method)) {
            let why =
                "`inputRequests` belongs in the result of a modern tools/call, prompts/get or resources/read";
            found = Err(Unusable { kind, refusal: wrong_carrier(why) });
        }
    }
    // No ask's params are left in the envelope. Only a permit can put them back.
    let emptied = found.iter().flatten().map(|ask| (&*ask.params, "null"));
    let envelope = splice::replace(response.result().unwrap_or_default(), emptied);
    let intake = Intake::new(link, Some(Arc::clone(call)), found);
    if intake.will_be_refused() {
        return Some(intake.refuse_call());
    }
    let handle = NewHandle {
        token: state::new_handle(link.clock.now()),
        envelope,
        results: results_so_far(link, call),
    };
    let round = Round { link: Arc::clone(link), call: Arc::clone(call), senders: senders(), roots: None };
    Some(Box::pin(async move {
        let (ticket, turn) = intake.admit(Carrier::Result, Some(handle)).await?;
        let ending = round.take_turns(ticket, turn).await?;
        round.end(ending).await
    }))
}

/// Passes a response with no asks, which may still be one round of its call.
pub fn pass_if_round(link: &Link, call: Option<&Call>, response: Message) -> ForHost {
    let is_round = response.request_state().is_some() || response.input_requests().is_some();
    if is_round && !link.observes() { pass_round(link, call, response) } else { ForHost::plain(response) }
}

/// Passes a round that has no asks. It is counted, since hosts give a call up after a number of them.
pub fn pass_round(link: &Link, call: Option<&Call>, mut response: Message) -> ForHost {
    if let Some(wrapped) = response.request_state().and_then(state::wrap_look_alike) {
        response = response.with(&["result", "requestState"], wrapped);
    }
    if let Some(call) = call
        && call.era() == Era::Modern
    {
        link.rounds.insert(round_key(call, response.request_state()), results_so_far(link, call) + 1);
    }
    ForHost::plain(response)
}

/// What a result and the retry that follows it have in common.
fn round_key(call: &Call, state: Option<&[u8]>) -> Digest {
    let state = state.and_then(|state| splice::text(state, &[])).unwrap_or_default();
    Digest::of_parts([call.digest().as_ref(), state.as_bytes()])
}

/// How many `input_required` results the call had before this request.
fn results_so_far(link: &Link, call: &Call) -> u32 {
    if let Some(results) = call.results() {
        return results;
    }
    let request = call.request();
    let is_retry = request.request_state().is_some() || request.input_responses().is_some();
    if !is_retry {
        return 0;
    }
    link.rounds.get(&round_key(call, request.request_state())).unwrap_or(0)
}
