//! The legacy carrier: the ask is a request of the server's own, and the answer is the host's response.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;

use super::inputs::{self, Unusable, wrong_carrier};
use super::intake::{Intake, check_memory};
use super::link::{Call, Link, OpenAsk, Side};
use super::outgoing::{ForHost, ForServer};
use super::senders::Senders;
use super::verdict::Arrival;
use super::waiting;
use crate::flight::{Carrier, Permit};
use crate::gate::{Ticket, Turn};
use crate::id::FlightId;
use crate::memory;
use crate::wire::{Era, Id, Kind, Message, Reason, Refusal, meta, splice};

/// Follows the ask in a task of its own, until the server has its response. `origin` is the call that caused it.
pub fn intercept(
    link: &Arc<Link>,
    kind: Kind,
    request: &Message,
    origin: Option<Arc<Call>>,
    arrival: Arrival<'_>,
    senders: Arc<dyn Senders>,
) {
    let id = match check(link, kind, request, origin.as_deref()) {
        Ok(id) => id,
        Err(refusal) => {
            return refuse(Intake::new(link, origin, Err(Unusable { kind, refusal })), request.id(), senders);
        }
    };
    let open = OpenAsk::new(id, request, owner_of_ids(link, arrival).cloned());
    // A resumed stream replays what the server takes to be lost, and that may be an ask that has ended by now.
    let is_resumed = matches!(arrival, Arrival::Resumed(_));
    if link.asks.has_open_twin(&open) || (is_resumed && link.asks.has_ended_twin(&open)) {
        return;
    }
    let intake = Intake::new(link, origin.clone(), Ok(vec![inputs::raw_ask("", kind, request)]));
    if intake.will_be_refused() {
        link.asks.end(&open);
        return refuse(intake, Some(open.id.clone()), senders);
    }
    link.asks.insert(&open);
    let without_params = request.with(&["params"], "null");
    let related_task = related_task(request);
    let ask = LegacyAsk { link: Arc::clone(link), open, without_params, related_task, origin, senders };
    link.unfinished().spawn(ask.follow(intake));
}

/// The JSON that names the task which an ask belongs to.
fn related_task(request: &Message) -> Option<Bytes> {
    splice::get(request.param("_meta")?, &[meta::RELATED_TASK]).map(memory::copy)
}

/// Returns the ask's id, if this carrier can take the ask.
fn check(link: &Link, kind: Kind, request: &Message, origin: Option<&Call>) -> Result<Id, Refusal> {
    let Some(id) = request.id() else {
        return Err(wrong_carrier("it has no id, so nothing could answer it"));
    };
    let era = match origin {
        Some(call) => call.era(),
        None if link.side == Side::Stdio => link.negotiation.era(),
        None => Era::Legacy,
    };
    if era == Era::Modern {
        return Err(wrong_carrier("in the modern era it belongs in `inputRequests`"));
    }
    if !request.is(kind.method()) {
        return Err(Reason::Malformed.because(format!("the method is spelled `{}`", kind.method())));
    }
    check_memory(request.bytes().len())?;
    Ok(id)
}

/// With no session, a server numbers its requests anew for each call, so an id means something only within one.
pub fn owner_of_ids<'a>(link: &Link, arrival: Arrival<'a>) -> Option<&'a Arc<Call>> {
    match arrival {
        Arrival::Reply(calls) if link.side == Side::Sessionless => calls.first(),
        _ => None,
    }
}

/// Records an ask that is known to be refused, and responds to it if it has an id.
pub fn refuse(intake: Intake, id: Option<Id>, senders: Arc<dyn Senders>) {
    let senders = senders.detach();
    let respond = move |refusal: Refusal| {
        if let Some(id) = &id {
            senders.to_server(ForServer::refusal(Some(id), &refusal));
        }
    };
    match intake.refused_at_once() {
        Some(refusal) => respond(refusal),
        None => drop(tokio::spawn(async move { respond(Box::pin(intake.refuse()).await) })),
    }
}

/// Why an answer is refused that comes to another link than its ask went out on.
pub fn stray_answer() -> Refusal {
    Reason::Unavailable.because(
        "the host's answer reached another replica or session than the one that asked, so it was not delivered; \
         a load balancer must keep a legacy session on one replica",
    )
}

/// Logs such an answer, and ends its ask, so that the server does not wait for it in vain.
pub fn refuse_stray_answer(link: &Link, flight: Option<FlightId>) {
    let refusal = stray_answer();
    if link.may_log_fault() {
        tracing::warn!(server = %link.server(), reason = %refusal.reason, "{refusal}");
    }
    if let Some(flight) = flight {
        link.gate.refuse_misrouted(flight, link.server().clone(), link.principal().clone(), refusal);
    }
}

struct LegacyAsk {
    link: Arc<Link>,
    open: Arc<OpenAsk>,
    /// The server's request. Only a permit can put its params back.
    without_params: Message,
    related_task: Option<Bytes>,
    origin: Option<Arc<Call>>,
    senders: Arc<dyn Senders>,
}

impl LegacyAsk {
    async fn follow(mut self, intake: Intake) {
        let open = Arc::clone(&self.open);
        tokio::select! {
            biased;
            () = open.cancelled() => {}
            response = self.take_turns(intake) => {
                let response = response.unwrap_or_else(|refusal| ForServer::refusal(Some(&open.id), &refusal));
                self.senders.to_server(response);
            }
        }
        self.link.asks.end(&open);
    }

    /// Does what the gate says, until there is a response for the server.
    async fn take_turns(&mut self, intake: Intake) -> Result<ForServer, Refusal> {
        let (mut ticket, mut turn) = intake.admit(Carrier::Request, None).await?;
        // Over HTTP the host answers in a new request, which has its freshest credentials. The answer goes to the
        // server with those.
        let mut answered_on = None;
        loop {
            turn = match turn {
                Turn::Wait => Box::pin(self.wait(&mut ticket)).await?,
                Turn::Run(permits) => {
                    let (response, senders) = self.ask_host(&mut ticket, permits).await?;
                    let json = |part: &[u8]| response.bytes().slice_ref(part);
                    if let Some(error) = response.error() {
                        self.senders = senders;
                        let delivery = ticket.host_failed(json(error)).await?;
                        return Ok(ForServer::hosts_error(&self.open.id, &delivery));
                    }
                    answered_on = Some(senders);
                    let result = response.result().map_or_else(|| "null".into(), json);
                    Box::pin(ticket.answer(vec![(String::new(), result)])).await?
                }
                Turn::Deliver(deliveries) => {
                    let Some(delivery) = deliveries.first() else {
                        return Err(Reason::InvalidAnswer.because("the host gave no answer"));
                    };
                    let mut response = ForServer::answer(&self.open.id, delivery);
                    if let Some(senders) = answered_on {
                        self.senders = senders;
                    } else if let Some(task) = &self.related_task {
                        // assent has answered in the host's place, so the spec's duty to name the task is its own.
                        response = response.with_related_task(task);
                    }
                    return Ok(response);
                }
            };
        }
    }

    async fn wait(&self, ticket: &mut Ticket) -> Result<Turn, Refusal> {
        let call_cancelled = async {
            match &self.origin {
                Some(call) => call.cancelled().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            turn = waiting::for_review(&self.link, ticket, self.origin.as_deref(), &self.senders, None) => return turn,
            never = self.report_progress() => match never {},
            () = call_cancelled => {}
            () = self.senders.host_left() => {}
        }
        Err(Reason::Unavailable
            .because("the host gave up while the ask waited for review; the same ask will resume it"))
    }

    /// A server gives up on an ask after a time, which progress starts anew.
    async fn report_progress(&self) -> Infallible {
        if !self.open.has_progress_token() {
            return std::future::pending().await;
        }
        waiting::keep_reporting(|| {
            if let Some(notification) = self.open.still_waiting(self.link.clock.now()) {
                self.senders.to_server(ForServer::plain(notification));
            }
        })
        .await
    }

    /// Returns the host's response, and the senders of the place where it came in.
    async fn ask_host(
        &mut self,
        ticket: &mut Ticket,
        permits: Vec<Permit>,
    ) -> Result<(Message, Arc<dyn Senders>), Refusal> {
        let Some(permit) = permits.into_iter().next() else {
            return Err(Reason::InvalidState.because("there is nothing to ask"));
        };
        let with_id = |id: &Id| ForHost::ask(&self.without_params, id, &permit);
        let mut request = self.link.host_requests.send(&self.senders, Some(ticket.id()), with_id);
        // The host may take long, and neither the prompt nor the host's stream is needed meanwhile.
        drop(permit);
        self.senders = Arc::clone(&self.senders).detach();
        loop {
            tokio::select! {
                biased;
                response = request.response() => return Ok(response),
                // The answer would come in a new request, and this process takes no more connections.
                () = self.link.gate.stopping().cancelled() => {
                    return Err(Reason::Unavailable.because("assent is shutting down, and cannot wait for the host's answer"));
                }
                // Such as a time-out or a block, which ends the wait with its refusal.
                () = ticket.changed() => drop(Box::pin(ticket.proceed()).await?),
            }
        }
    }
}
