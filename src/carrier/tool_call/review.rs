//! A tool call that needs consent, from its admission until it may be sent.

use std::sync::Arc;

use tokio::time::Instant;

use super::refusal::{host_left, refused};
use super::send;
use crate::carrier::link::{Call, Link};
use crate::carrier::outgoing::{ForHost, InputRequests};
use crate::carrier::senders::Senders;
use crate::carrier::verdict::Next;
use crate::carrier::{dialog, handle, inputs, state, waiting};
use crate::flight::{Carrier, Permit};
use crate::gate::{CallAdmission, NewHandle, Ticket, Turn};
use crate::wire::{Era, Message, Reason, Refusal, rpc, splice};

/// The params in which one request of a modern call differs from the next.
const STATE: &str = "requestState";
const RESPONSES: &str = "inputResponses";

/// How the wait for consent has ended.
enum Waited {
    Permitted(Permit, Box<Ticket>),
    /// The host is to come back with the handle.
    SteppedOut(ForHost),
}

pub async fn admit(
    link: Arc<Link>,
    call: Arc<Call>,
    admission: CallAdmission,
    senders: Arc<dyn Senders>,
) -> Result<Next, Refusal> {
    let handle = match call.era() {
        Era::Legacy => None,
        // If the host is told to come back, its retry will not have what this request brought for the server.
        Era::Modern => {
            let brought =
                [STATE, RESPONSES].into_iter().filter_map(|name| Some((name, call.request().param(name)?)));
            Some(NewHandle { token: state::new_call_handle(), envelope: splice::object(brought), results: 0 })
        }
    };
    let digest = call.digest_offloaded(link.offload).await;
    let waited = async {
        let (ticket, turn) = link.gate.admit_call(admission, digest, handle).await?;
        wait(&link, &call, ticket, turn, &senders).await
    };
    go_on(&link, &call, waited.await, call.request().clone(), senders).await
}

/// Takes up a call that bears the handle of its flight: after a hold or a dialog, or with input for the server.
pub async fn resume(
    link: Arc<Link>,
    call: Arc<Call>,
    handle: String,
    senders: Arc<dyn Senders>,
) -> Result<Next, Refusal> {
    let mut ticket = match handle::find_flight(&link, &call, handle, Carrier::Call).await {
        Ok(ticket) => ticket,
        Err(refusal) => return Ok(refused(&call, &refusal)),
    };
    let mut request = handle::restore(call.request(), STATE, &ticket);
    // The server has yet to see the call, so the host's responses can only be to assent's dialog.
    if ticket.is_in_review() {
        let approvals = ticket.open_approvals();
        for (key, response) in inputs::responses(call.request()) {
            if let Some(approval) = approvals.iter().find(|approval| approval.as_str() == key) {
                dialog::decide(&link, approval.clone(), &response).await;
            }
        }
        request = handle::restore(&request, RESPONSES, &ticket);
    }
    let waited = async {
        let turn = ticket.proceed().await?;
        wait(&link, &call, ticket, turn, &senders).await
    };
    go_on(&link, &call, waited.await, request, senders).await
}

/// A call whose host has left is parked, so that no consent is spent on it. If the host has left already, `review`
/// does not even begin.
pub async fn while_host_stays(
    link: Arc<Link>,
    review: impl Future<Output = Result<Next, Refusal>>,
) -> Result<Next, Refusal> {
    tokio::select! {
        biased;
        () = link.host_left() => Err(host_left()),
        next = review => next,
    }
}

async fn go_on(
    link: &Arc<Link>,
    call: &Arc<Call>,
    waited: Result<Waited, Refusal>,
    request: Message,
    senders: Arc<dyn Senders>,
) -> Result<Next, Refusal> {
    match waited {
        Ok(Waited::Permitted(permit, ticket)) => {
            send::reviewed(link, call, &request, &permit, *ticket, senders).await
        }
        Ok(Waited::SteppedOut(result)) => Ok(Next::Respond(result)),
        Err(refusal) => Ok(refused(call, &refusal)),
    }
}

async fn wait(
    link: &Link,
    call: &Call,
    mut ticket: Ticket,
    mut turn: Turn,
    senders: &Arc<dyn Senders>,
) -> Result<Waited, Refusal> {
    let hold_at = waiting::hold_time(link);
    let is_modern = call.era() == Era::Modern;
    // Progress keeps a host waiting. One that takes none would time out, and its model would not learn why.
    let takes_progress = call.request().progress_token().is_some();
    while matches!(turn, Turn::Wait) {
        if waiting::must_hand_over(link, &ticket) {
            let hold = come_back(call, &ticket, InputRequests::default());
            ticket.hand_over().await?;
            return Ok(Waited::SteppedOut(hold));
        }
        if is_modern && let Some(dialogs) = waiting::modern_dialogs(link, call, &ticket).await {
            return step_out(call, ticket, dialogs).await;
        }
        let is_bounded = !takes_progress || (is_modern && waiting::may_hold(&ticket));
        let until = if is_bounded { Some(hold_at) } else { None };
        turn = waiting::for_review(link, &mut ticket, Some(call), senders, until).await?;
        if matches!(turn, Turn::Wait) && is_bounded && hold_at <= Instant::now() {
            if takes_progress {
                return step_out(call, ticket, InputRequests::default()).await;
            }
            link.pending_calls.insert(call.digest(), true);
            return Err(pending(ticket).await);
        }
    }
    if let Turn::Run(mut permits) = turn
        && let Some(permit) = permits.pop()
    {
        return Ok(Waited::Permitted(permit, Box::new(ticket)));
    }
    Err(Reason::InvalidState.because("the call was not released"))
}

/// Has a modern host come back with the handle, after showing these dialogs if there are any.
async fn step_out(call: &Call, ticket: Ticket, dialogs: InputRequests) -> Result<Waited, Refusal> {
    let at_once = dialogs.is_empty();
    let result = come_back(call, &ticket, dialogs);
    ticket.step_out(at_once).await?;
    Ok(Waited::SteppedOut(result))
}

fn come_back(call: &Call, ticket: &Ticket, dialogs: InputRequests) -> ForHost {
    let result = rpc::result(&call.id(), br#"{"resultType":"input_required"}"#);
    ForHost::with_requests(&result, dialogs).with_request_state(ticket.token())
}

/// Parks the call, and tells the model how to take it up again.
async fn pending(ticket: Ticket) -> Refusal {
    let mut refusal = Reason::Pending.because(
        "it is still waiting for a person's approval. Make the same call again, with exactly the same arguments, \
         and it runs as soon as it is approved",
    );
    if let Some(approval) = ticket.open_approvals().first() {
        refusal = refusal.with("approval", approval.as_str());
    }
    ticket.park().await;
    refusal
}
