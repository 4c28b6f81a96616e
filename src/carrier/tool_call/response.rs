//! The responses of a reviewed tool call, and those that begin or end the task of a governed one, on their way to the host.

use std::future::ready;
use std::sync::Arc;

use super::{as_task, edit_note};
use crate::carrier::link::{Call, Link};
use crate::carrier::outgoing::ForHost;
use crate::carrier::state;
use crate::carrier::verdict::{FromServer, Job, Next};
use crate::flight::ToolOutcome;
use crate::gate::{NewHandle, Ticket};
use crate::wire::{Era, Message, Refusal, splice};

/// Holds the server's response until the flight knows of it. `verdict` is what would become of it for any other call.
pub fn take_response(link: &Arc<Link>, call: Arc<Call>, verdict: FromServer) -> FromServer {
    let job = match verdict {
        FromServer::Pass(response) => Box::pin(ready(Ok(Next::Respond(response)))),
        FromServer::Held(_, job) => job,
        FromServer::Taken => return FromServer::Taken,
    };
    FromServer::Held(Arc::clone(&call), Box::pin(conclude(Arc::clone(link), call, job)))
}

/// Tells the flight what `job` has for the host. If the job sends the call on instead, the flight stays as it is.
pub(super) async fn conclude(link: Arc<Link>, call: Arc<Call>, job: Job) -> Result<Next, Refusal> {
    let next = job.await;
    if matches!(next, Ok(Next::Forward(_))) {
        return next;
    }
    let ticket = call.take_ticket();
    let Ok(Next::Respond(response)) = next else {
        if let Some(ticket) = ticket {
            // One of the call's asks was refused, and that is the call's error.
            ticket.returned(ToolOutcome::Result { is_error: true }).await;
        }
        return next;
    };
    let response = match (ticket, as_task::created(response.message(), &call)) {
        (Some(ticket), Some(task)) => {
            // So that the link ends the flight with itself, if no other link could see the task's result.
            link.tasks.update(&task, |_| ());
            ticket.became_task(as_task::name(&link, &task)).await;
            as_task::settle(&link, response, Some(&call)).await
        }
        (Some(ticket), None) if call.era() == Era::Modern && wants_input(response.message()) => {
            return suspend(*ticket, response).await.map(Next::Respond);
        }
        (Some(ticket), None) => returned(&call, *ticket, response).await,
        (None, Some(task)) => {
            link.gate.reuse_task(as_task::name(&link, &task)).await;
            response
        }
        (None, None) => as_task::settle(&link, response, Some(&call)).await,
    };
    call.note_response(response.message());
    Ok(Next::Respond(response))
}

async fn returned(call: &Call, ticket: Ticket, mut response: ForHost) -> ForHost {
    let is_error = as_task::is_error(response.message());
    if ticket.was_edited() {
        let params = call.request().params().unwrap_or_default();
        response = response.annotated(|message| edit_note::add(message, &["result"], params));
    }
    ticket.returned(ToolOutcome::Result { is_error }).await;
    response
}

fn wants_input(response: &Message) -> bool {
    match response.result().and_then(|result| splice::text(result, &["resultType"])) {
        Some(result_type) => result_type == "input_required",
        None => response.request_state().is_some() || response.input_requests().is_some(),
    }
}

async fn suspend(ticket: Ticket, response: ForHost) -> Result<ForHost, Refusal> {
    let envelope = splice::object(response.message().request_state().map(|state| ("requestState", state)));
    let token = state::new_call_handle();
    let results = ticket.results();
    ticket.suspend(NewHandle { token: token.clone(), envelope, results }).await?;
    Ok(response.with_request_state(&token))
}
