//! What becomes of each message from the server. Asks are found by shape, whatever the labels say.

use std::sync::Arc;

use super::inputs::{Unusable, has_asks, wrong_carrier};
use super::intake::{Intake, check_memory};
use super::link::{Call, Link, Side, is_own_call_id};
use super::outgoing::{ForHost, ForServer};
use super::senders::{MakeSenders, Senders};
use super::task::{feed, life, status};
use super::tool_call::as_task;
use super::verdict::{Arrival, FromServer, Next};
use super::{catalog, request, result, task, tool_call, url_error};
use crate::id::Digest;
use crate::wire::{Era, IdKey, Message, Refusal, meta, repair, rpc, splice};

impl Link {
    pub fn server_sent(
        self: &Arc<Self>,
        message: Message,
        arrival: Arrival<'_>,
        senders: MakeSenders<'_>,
    ) -> FromServer {
        if message.is_response() {
            self.servers_response(message, arrival, senders)
        } else if has_asks(&message) {
            self.request_with_asks(message, arrival, senders)
        } else if let Some(id) = message.cancels() {
            self.observed.note_cancellation(&id);
            // The host knows a governed ask by another id, and is told when that ask's task ends.
            if self.asks.cancel(&id, request::owner_of_ids(self, arrival)) {
                FromServer::Taken
            } else {
                FromServer::Pass(ForHost::plain(message))
            }
        } else if message.is(rpc::PROGRESS) {
            FromServer::Pass(ForHost::plain(self.servers_progress(message, arrival)))
        } else if status::is_task(&message, None) {
            feed::notified(self, message, None, senders)
        } else {
            FromServer::Pass(ForHost::plain(message))
        }
    }

    fn servers_response(
        self: &Arc<Self>,
        mut response: Message,
        arrival: Arrival<'_>,
        senders: MakeSenders<'_>,
    ) -> FromServer {
        if response.settles_call() && !repair::is_well_formed(&response) && self.mends_responses() {
            response = repair::response(response);
        }
        let id = response.raw_id().map(IdKey::of);
        let call = match &id {
            Some(id) if response.settles_call() => self.call_answered_by(id, arrival),
            _ => None,
        };
        let has_own_id = id.as_ref().is_some_and(is_own_call_id);
        match call {
            Some(call) => {
                if has_own_id {
                    response = uncacheable(response);
                }
                // The server knows the call by an id of assent's, or has echoed the host's in another type.
                if id.as_ref() != Some(call.key()) && !self.observes() {
                    response = response.with(&["id"], call.id().json());
                }
                let concerns_flight = call.is_reviewed() || as_task::is_news(self, &response, Some(&call));
                match self.response_to(Arc::clone(&call), response, senders) {
                    verdict if concerns_flight => tool_call::take_response(self, call, verdict),
                    FromServer::Pass(passed) => {
                        self.end_call(&call, passed.message());
                        FromServer::Pass(passed)
                    }
                    verdict => verdict,
                }
            }
            // It responds to a request of assent's own, such as a `tasks/cancel`, which nobody waits for.
            None if has_own_id => FromServer::Taken,
            None => self.response_to_no_call(response, senders),
        }
    }

    fn response_to(
        self: &Arc<Self>,
        call: Arc<Call>,
        response: Message,
        senders: MakeSenders<'_>,
    ) -> FromServer {
        if let Some(job) = catalog::intercept(self, &call, &response) {
            return FromServer::Held(call, job);
        }
        feed::responded(self, &response, &call);
        let is_new_task = status::is_creation(&response, &call);
        if is_new_task {
            life::begin(self, &response);
        }
        let passed = if !has_asks(&response) {
            if is_new_task && !status::has_ended(&response) && !self.observes() {
                let creation = result::pass_if_round(self, Some(&call), response);
                return FromServer::Held(call, life::announce(self, creation));
            }
            self.pass_response(response, Some(&call))
        } else if self.observes() {
            self.observe(&response, Some(Arc::clone(&call)));
            ForHost::observed(response)
        } else if response.elicitations().is_some() {
            let job = url_error::intercept(self, Some(Arc::clone(&call)), response, senders());
            return FromServer::Held(call, job);
        } else if status::is_task(&response, Some(&call)) {
            let job = task::intercept(self, Arc::clone(&call), response, senders());
            return FromServer::Held(call, job);
        } else if let Some(job) = result::intercept(self, &call, &response, senders) {
            return FromServer::Held(call, job);
        } else {
            result::pass_round(self, Some(&call), response)
        };
        FromServer::Pass(passed)
    }

    fn end_call(&self, call: &Arc<Call>, response: &Message) {
        if let Some(version) = call.note_version(response) {
            self.negotiation.set_version(version);
        }
        call.note_response(response);
        self.finish(call);
    }

    fn response_to_no_call(self: &Arc<Self>, response: Message, senders: MakeSenders<'_>) -> FromServer {
        if let Some(error) = catalog::refuse_stray(self, &response) {
            // Under `run`, the host gets no response that no call waits for.
            return if self.mends_responses() { FromServer::Taken } else { FromServer::Pass(error) };
        }
        // It may have crossed the host's cancellation, which is no fault of the server's.
        let was_cancelled = response.raw_id().is_some_and(|id| self.cancelled_calls.has(&Digest::of(id)));
        if !has_asks(&response) {
            // A call has one response. An error with no id is about no call, and the host may want to log it.
            let is_general_error = response.raw_id().is_none() && response.error_code().is_some();
            if self.mends_responses() && !is_general_error && !was_cancelled {
                tracing::debug!(server = %self.server(), "dropped a response that no call waits for");
                return FromServer::Taken;
            }
            return FromServer::Pass(self.pass_response(response, None));
        }
        if self.observes() {
            self.observe(&response, None);
            return FromServer::Pass(ForHost::observed(response));
        }
        if !was_cancelled {
            self.unprompted(response, None, senders());
        }
        FromServer::Taken
    }

    /// A response with no asks passes as it is, unless it is about a task or a round that assent has a part in.
    fn pass_response(&self, response: Message, call: Option<&Call>) -> ForHost {
        result::pass_if_round(self, call, life::pass(self, response, call))
    }

    fn servers_progress(&self, notification: Message, arrival: Arrival<'_>) -> Message {
        let Some(token) = notification.param("progressToken").map(IdKey::of) else { return notification };
        let call = match arrival {
            Arrival::Reply(calls) => calls.iter().find(|call| call.has_progress_token(&token)).cloned(),
            Arrival::Shared | Arrival::Resumed(_) => self.calls.find(|call| call.has_progress_token(&token)),
        };
        match call {
            Some(call) => call.progress.keep_increasing(notification),
            None => notification,
        }
    }

    /// `message` is a request or a notification.
    fn request_with_asks(
        self: &Arc<Self>,
        message: Message,
        arrival: Arrival<'_>,
        senders: MakeSenders<'_>,
    ) -> FromServer {
        let origin = self.origin_of(&message, arrival);
        if self.observes() {
            self.observe(&message, origin);
            return FromServer::Pass(ForHost::observed(message));
        }
        let is_modern = origin.as_ref().is_some_and(|call| call.era() == Era::Modern);
        if let Some(kind) = message.ask() {
            request::intercept(self, kind, &message, origin, arrival, senders());
        } else if !status::is_task(&message, None) || !(is_modern || message.elicitations().is_some()) {
            self.unprompted(message, origin, senders());
        } else if let Err(refusal) = check_memory(message.bytes().len()) {
            // The whole status would be held for as long as its asks are in review. The host can still poll for it.
            let intake = Intake::new(self, origin, Err(Unusable::of_unknown_kind(refusal)));
            request::refuse(intake, None, senders());
        } else {
            return feed::notified(self, message, origin, senders);
        }
        FromServer::Taken
    }

    /// The call that caused a server's request or notification, where that can be known.
    fn origin_of(&self, message: &Message, arrival: Arrival<'_>) -> Option<Arc<Call>> {
        match arrival {
            Arrival::Reply([only]) => Some(Arc::clone(only)),
            Arrival::Reply(_) => None,
            Arrival::Resumed(call) => call.cloned(),
            Arrival::Shared => {
                let subscription =
                    message.param("_meta").and_then(|meta| splice::get(meta, &[meta::SUBSCRIPTION]));
                subscription.and_then(|id| self.calls.get(&IdKey::of(id))).or_else(|| self.calls.sole())
            }
        }
    }

    /// Governs the asks in a message that holds up no call: a notification, or a response to a call that is not open
    /// here. Nothing slows their sender, so only those that the rate lets through are kept.
    fn unprompted(self: &Arc<Self>, message: Message, origin: Option<Arc<Call>>, senders: Arc<dyn Senders>) {
        let id = message.id();
        let is_request = message.is_request();
        let is_response = message.is_response();
        // Its call has had its one response, or never was. So not even a refusal goes to the host under this id.
        let is_surplus = is_response && id.is_some() && self.mends_responses();
        let refuse = move |senders: &dyn Senders, refusal: Refusal| {
            if is_request {
                senders.to_server(ForServer::refusal(id.as_ref(), &refusal));
            } else if is_response && !is_surplus {
                senders.to_host(ForHost::plain(refusal.to_response(id.as_ref(), Era::Legacy)));
            }
        };
        let found = if is_surplus {
            Err(Unusable::of_unknown_kind(wrong_carrier("it is in a response that no call waits for")))
        } else if message.elicitations().is_some() && !is_request {
            url_error::asks(&message, self.terms().limits.asks_per_result)
        } else {
            let why = "`inputRequests` belongs in the result of a modern call that is open";
            Err(Unusable::of_unknown_kind(wrong_carrier(why)))
        };
        let intake = Intake::new(self, origin.clone(), found);
        if let Some(refusal) = intake.refused_at_once() {
            return refuse(&*senders, refusal);
        }
        let job = if intake.will_be_refused() {
            intake.refuse_call()
        } else {
            url_error::govern(Arc::clone(self), origin, intake, message, Arc::clone(&senders))
        };
        tokio::spawn(async move {
            match job.await {
                Ok(Next::Respond(message)) => senders.to_host(message),
                Ok(Next::Forward(_)) => {}
                Err(refusal) => refuse(&*senders, refusal),
            }
        });
    }

    /// The call that waits for a response with this id. It then waits for no other.
    pub(super) fn call_answered_by(&self, id: &IdKey, arrival: Arrival<'_>) -> Option<Arc<Call>> {
        self.call_with_id(id, arrival).or_else(|| self.call_with_id(&id.retyped()?, arrival))
    }

    fn call_with_id(&self, id: &IdKey, arrival: Arrival<'_>) -> Option<Arc<Call>> {
        if let Arrival::Reply(calls) = arrival {
            for call in calls {
                if call.accept_response(id) {
                    return Some(Arc::clone(call));
                }
            }
            // Only a host on stdio cannot tell in which call's reply a response came.
            if self.side != Side::Stdio {
                return None;
            }
        }
        let call = self.calls.get(id)?;
        if call.accept_response(id) { Some(call) } else { None }
    }

    /// On stdio, the link knows every open call, and a host waits for ever for a response that it cannot read. So
    /// there each call gets one response, and a well-formed one.
    fn mends_responses(&self) -> bool {
        self.side == Side::Stdio && !self.observes()
    }
}

/// The spec forbids caching the result of a retry, since it depends on the answers. A host that sent one request
/// cannot know that assent sent another, so the result must say so.
fn uncacheable(response: Message) -> Message {
    let has_lifetime = response.result().and_then(|result| splice::get(result, &["ttlMs"])).is_some();
    if has_lifetime { response.with(&["result", "ttlMs"], "0") } else { response }
}
