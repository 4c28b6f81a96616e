//! The host's retry of a modern call, with a handle and perhaps with answers.

use std::sync::Arc;

use super::round::{Ending, Round, servers_requests};
use crate::carrier::link::{Call, Link};
use crate::carrier::outgoing::{ForServer, InputRequests, InputResponses};
use crate::carrier::senders::Senders;
use crate::carrier::verdict::{Job, Next};
use crate::carrier::{dialog, handle, inputs, intake, state};
use crate::flight::Carrier;
use crate::gate::Ticket;
use crate::wire::{Message, Refusal, splice};

pub fn has_own_state(request: &Message) -> bool {
    state::own_in(request).is_some()
}

/// Takes up a call whose `requestState` is assent's.
pub fn resume(link: &Arc<Link>, call: &Arc<Call>, senders: Arc<dyn Senders>) -> Job {
    let link = Arc::clone(link);
    let call = Arc::clone(call);
    let state = state::own_in(call.request()).unwrap_or_default();
    if let Some(servers_state) = state::unwrap_look_alike(&state) {
        let request = call.request().with(&["params", "requestState"], servers_state);
        return Box::pin(forward_unmatched(link, call, request));
    }
    Box::pin(async move {
        let ticket = handle::find_flight(&link, &call, state, Carrier::Result).await?;
        let mut round = Round { link, call, senders, roots: None };
        let ending = take_responses(&mut round, ticket).await?;
        round.end(ending).await
    })
}

/// Takes up a call whose flight has been found, unless its answers have been delivered to an earlier retry.
pub async fn resume_once(
    link: &Arc<Link>,
    call: &Arc<Call>,
    ticket: Ticket,
    senders: Arc<dyn Senders>,
) -> Result<Option<Next>, Refusal> {
    if ticket.is_delivered() {
        return Ok(None);
    }
    let mut round = Round { link: Arc::clone(link), call: Arc::clone(call), senders, roots: None };
    match take_responses(&mut round, ticket).await? {
        // Retries that come together all find the flight open, and only the transaction knows which was the first.
        Ending::Delivery(ticket, _) if !ticket.was_first_to_deliver() => Ok(None),
        ending => round.end(ending).await.map(Some),
    }
}

/// Holds a call that brings answers without a handle. Any other call needs no job.
pub fn without_handle(link: &Arc<Link>, call: &Arc<Call>) -> Option<Job> {
    inputs::first_answer_kind(call.request())?;
    Some(Box::pin(forward_unmatched(Arc::clone(link), Arc::clone(call), call.request().clone())))
}

/// Sorts the retry's `inputResponses` into decisions, roots and answers. Any under another key is dropped.
async fn take_responses(round: &mut Round, mut ticket: Ticket) -> Result<Ending, Refusal> {
    let approvals = ticket.open_approvals();
    let wanted_roots = InputRequests::roots(servers_requests(&ticket));
    let requested = splice::members(servers_requests(&ticket));
    let mut answers = Vec::new();
    for (key, response) in inputs::responses(round.call.request()) {
        if let Some(approval) = approvals.iter().find(|approval| approval.as_str() == key)
            && round.link.dialogs.has_shown(approval)
        {
            dialog::decide(&round.link, approval.clone(), &response).await;
        } else if requested.iter().any(|(own, _)| *own == key) {
            let roots = round.roots.get_or_insert_with(InputResponses::default);
            if wanted_roots.has(&key) {
                roots.add_other(key, response);
            } else {
                answers.push((key, response));
            }
        }
    }
    let turn = if ticket.is_running() || !answers.is_empty() {
        ticket.answer(answers).await?
    } else {
        ticket.proceed().await?
    };
    round.take_turns(ticket, turn).await
}

async fn forward_unmatched(link: Arc<Link>, call: Arc<Call>, request: Message) -> Result<Next, Refusal> {
    let passed = intake::pass_unmatched(&link, &call, inputs::responses(&request)).await?;
    Ok(Next::Forward(call.forward(ForServer::with_unmatched(request, passed))))
}
