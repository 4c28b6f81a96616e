//! One request of a modern call whose asks are in the gate. It ends with a result for the host or a retry for the server.

use std::sync::Arc;

use tokio::time::Instant;

use crate::carrier::link::{Call, Link};
use crate::carrier::outgoing::{ForHost, ForServer, InputRequests, InputResponses};
use crate::carrier::senders::Senders;
use crate::carrier::tool_call::refused;
use crate::carrier::verdict::Next;
use crate::carrier::{handle, waiting};
use crate::flight::Delivery;
use crate::gate::{Ticket, Turn};
use crate::wire::{Refusal, rpc, splice};

pub struct Round {
    pub link: Arc<Link>,
    pub call: Arc<Call>,
    pub senders: Arc<dyn Senders>,
    /// The host's responses to the server's requests for roots. `None` until the host has responded to anything
    /// that the server requested, and so has had its chance to.
    pub roots: Option<InputResponses>,
}

/// How a round ends.
#[expect(clippy::large_enum_variant, reason = "it is returned once, and never stored")]
pub enum Ending {
    /// With this result for the host.
    Result(ForHost),
    /// With these answers for the server.
    Delivery(Box<Ticket>, Vec<Delivery>),
}

impl Round {
    /// Does what the gate says, until there is something to send.
    pub async fn take_turns(&self, mut ticket: Ticket, mut turn: Turn) -> Result<Ending, Refusal> {
        let hold_at = waiting::hold_time(&self.link);
        loop {
            turn = match turn {
                Turn::Run(permits) => {
                    let permitted = InputRequests::permitted(servers_requests(&ticket), &permits);
                    return Ok(Ending::Result(self.ask_host(&ticket, permitted)));
                }
                Turn::Deliver(deliveries) => return Ok(Ending::Delivery(Box::new(ticket), deliveries)),
                Turn::Wait if ticket.is_running() => {
                    let why = "another retry of this call has taken its asks to the host";
                    return Err(handle::invalid_state(
                        &self.link,
                        &self.call,
                        handle::answer_kind(&self.call),
                        why,
                    )
                    .await);
                }
                Turn::Wait if waiting::must_hand_over(&self.link, &ticket) => {
                    let hold = self.ask_host(&ticket, InputRequests::default());
                    ticket.hand_over().await?;
                    return Ok(Ending::Result(hold));
                }
                Turn::Wait => {
                    if let Some(dialogs) = waiting::modern_dialogs(&self.link, &self.call, &ticket).await {
                        return self.step_out(ticket, dialogs).await;
                    }
                    let hold_at = if waiting::may_hold(&ticket) { Some(hold_at) } else { None };
                    let turn = waiting::for_review(
                        &self.link,
                        &mut ticket,
                        Some(&self.call),
                        &self.senders,
                        hold_at,
                    )
                    .await?;
                    if matches!(turn, Turn::Wait) && hold_at.is_some_and(|time| time <= Instant::now()) {
                        return self.step_out(ticket, InputRequests::default()).await;
                    }
                    turn
                }
            };
        }
    }

    /// What is to be sent.
    pub async fn end(self, ending: Ending) -> Result<Next, Refusal> {
        match ending {
            Ending::Result(result) => Ok(Next::Respond(result)),
            Ending::Delivery(ticket, deliveries) => Ok(match self.check_pin().await {
                Ok(()) => self.deliver(&ticket, &deliveries),
                Err(refusal) => refused(&self.call, &refusal),
            }),
        }
    }

    /// A delivery has the server run the tool again, which may have changed since the call was screened.
    async fn check_pin(&self) -> Result<(), Refusal> {
        let terms = self.link.terms();
        if !terms.enforces_pins() || !self.call.is_governed() {
            return Ok(());
        }
        let tool = self.call.request().subject().unwrap_or_default().into_owned();
        Box::pin(self.link.gate.check_pin_again(self.link.asker(Some(&self.call)), terms, tool)).await
    }

    /// Has the host come back with the handle, after showing these dialogs if there are any.
    async fn step_out(&self, ticket: Ticket, dialogs: InputRequests) -> Result<Ending, Refusal> {
        let at_once = dialogs.is_empty();
        let result = self.ask_host(&ticket, dialogs);
        ticket.step_out(at_once).await?;
        Ok(Ending::Result(result))
    }

    fn ask_host(&self, ticket: &Ticket, requests: InputRequests) -> ForHost {
        let result = splice::set(ticket.envelope(), &["resultType"], "\"input_required\"");
        let result = splice::set(&result, &["requestState"], splice::quote(ticket.token()));
        ForHost::with_requests(&rpc::result(&self.call.id(), &result), requests)
    }

    /// The server gets one retry with all the answers, and its own state.
    fn deliver(self, ticket: &Ticket, deliveries: &[Delivery]) -> Next {
        // A provider or a reviewer may have answered every ask, and then the host has not been asked for its roots.
        let wanted_roots = InputRequests::roots(servers_requests(ticket));
        if !wanted_roots.is_empty() && self.roots.is_none() {
            return Next::Respond(self.ask_host(ticket, wanted_roots));
        }
        let mut responses = InputResponses::default();
        for delivery in deliveries {
            responses.add_answer(delivery.key(), delivery);
        }
        responses.extend(self.roots.unwrap_or_default());
        let retry = handle::restore(self.call.request(), "requestState", ticket);
        self.call.set_results(ticket.results());
        Next::Forward(self.call.forward(ForServer::with_responses(&retry, responses)))
    }
}

/// The server's `inputRequests`, emptied of its asks' params.
pub fn servers_requests(ticket: &Ticket) -> &[u8] {
    splice::get(ticket.envelope(), &["inputRequests"]).unwrap_or_default()
}
