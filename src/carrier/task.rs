//! The modern task carrier: asks in a task's status, and answers in `tasks/update`.
//!
//! An ask belongs to one task of one call and to its exact params, so polling makes no new one. No poll waits
//! for a review: the task shows `working` until there is something for the host.
//!
//! `life` follows a task from its creation to its end, and `status` reads and rewrites what the server says of it.
//! A status with asks comes here, from a poll or through `feed`. `admit` finds each ask's flight by its `names`,
//! and `answers` takes the host's.

mod admit;
mod answers;
pub mod feed;
pub mod life;
pub mod names;
pub mod status;

use std::sync::Arc;

pub use self::answers::update;
use super::inputs::{Found, Unusable};
use super::intake::Intake;
use super::link::{Call, Link, TaskEnding, own_call_id};
use super::outgoing::{ForHost, ForServer, InputRequests, InputResponses};
use super::senders::Senders;
use super::verdict::{Job, Next};
use super::{dialog, inputs};
use crate::flight::Delivery;
use crate::gate::{self, Ticket, Turn};
use crate::policy::Asker;
use crate::wire::{Message, Reason, Refusal, rpc, splice};

/// `call` is the poll that the status responds to, or the call that made the task.
pub fn intercept(link: &Arc<Link>, call: Arc<Call>, status: Message, senders: Arc<dyn Senders>) -> Job {
    let task = Task::new(link, status::task_id(&status, Some(&call)), call, senders);
    Box::pin(async move { task.show(&status).await.map(|shown| Next::Respond(shown.status)) })
}

#[derive(Clone)]
struct Task {
    link: Arc<Link>,
    id: String,
    /// What the handles of its asks begin with.
    prefix: String,
    call: Arc<Call>,
    senders: Arc<dyn Senders>,
}

/// A status as the host may see it.
struct Shown {
    status: ForHost,
    /// Whether a review's outcome will change it.
    is_waiting: bool,
}

impl Shown {
    fn without_asks(status: Message) -> Self {
        Self { status: ForHost::plain(status), is_waiting: false }
    }
}

impl Task {
    fn new(link: &Arc<Link>, id: String, call: Arc<Call>, senders: Arc<dyn Senders>) -> Self {
        Self {
            link: Arc::clone(link),
            prefix: names::task_prefix(link, &id),
            id,
            call,
            senders: senders.detach(),
        }
    }

    /// Fails if a host might not take the message for this task's status.
    async fn show(&self, status: &Message) -> Result<Shown, Refusal> {
        if let Err(refusal) = status::check_labels(status, &self.id) {
            let refusal = self.intake(Err(Unusable::of_unknown_kind(refusal))).refuse().await;
            self.fail(&refusal);
            return Err(refusal);
        }
        if status::has_ended(status) {
            life::end(&self.link, &self.id, status.is_response());
        }
        if self.ending().is_none() {
            self.link.tasks.update(&self.id, |known| known.may_have_open_asks = true);
            let advanced = self.advance(status).await;
            if self.ending().is_some() {
                // The task has ended meanwhile, too early to withdraw the asks that were being admitted.
                self.link.gate.withdraw_task(self.prefix.clone());
            } else {
                match advanced {
                    Ok(shown) => return Ok(shown),
                    Err(refusal) if is_withdrawal(&refusal) => {}
                    Err(refusal) => {
                        self.fail(&refusal);
                        return Ok(Shown::without_asks(status::failed(status, &refusal)));
                    }
                }
            }
        }
        Ok(Shown::without_asks(match self.ending() {
            Some(TaskEnding::Refused(refusal)) => status::failed(status, &refusal),
            Some(TaskEnding::ByServer) | None => status::withheld(status),
        }))
    }

    fn ending(&self) -> Option<TaskEnding> {
        life::ending(&self.link, &self.id)
    }

    /// Takes each ask as far as it can go.
    async fn advance(&self, status: &Message) -> Result<Shown, Refusal> {
        let asks = match inputs::asks(status, self.link.terms().limits.asks_per_result) {
            Ok(asks) => asks,
            Err(unusable) => return Err(self.intake(Err(unusable)).refuse().await),
        };
        let recorded = life::record_callers(&self.link, &self.id).await;
        recorded.map_err(|error| gate::unavailable(&self.asker(), &error))?;

        let mut shown = InputRequests::roots(status.input_requests().unwrap_or_default());
        let mut is_waiting = false;
        for (ticket, turn) in self.take_asks(asks).await? {
            match turn {
                Turn::Run(permits) => {
                    // If the ledger cannot say, the ask is withheld until the next poll.
                    let claimed =
                        self.link.gate.claim_showing(self.prefix.clone(), ticket.id().clone()).await;
                    if claimed.unwrap_or(false) {
                        self.link.tasks.note_shown(ticket.id());
                        shown.extend(InputRequests::permitted(ticket.envelope(), &permits));
                    }
                }
                Turn::Deliver(deliveries) => self.deliver(&ticket, &deliveries),
                Turn::Wait => {
                    shown.extend(
                        dialog::input_requests(&self.link, &self.call, ticket.open_approvals()).await,
                    );
                    self.follow(ticket);
                    is_waiting = true;
                }
            }
        }
        let status = if shown.is_empty() {
            ForHost::plain(status::withheld(status))
        } else {
            ForHost::with_requests(status, shown)
        };
        Ok(Shown { status, is_waiting })
    }

    /// Acts on a review's outcome without waiting for a poll, which a subscribed host never makes.
    fn follow(&self, mut ticket: Ticket) {
        if !self.link.tasks.followed.lock().insert(ticket.id().clone()) {
            return;
        }
        let task = self.clone();
        self.link.unfinished().spawn(async move {
            let outcome = loop {
                match ticket.proceed().await {
                    Ok(Turn::Wait) => ticket.changed().await,
                    outcome => break outcome,
                }
            };
            task.link.tasks.followed.lock().remove(ticket.id());
            match outcome {
                Ok(Turn::Deliver(deliveries)) => task.deliver(&ticket, &deliveries),
                Err(refusal) if !is_withdrawal(&refusal) => task.fail(&refusal),
                _ => {}
            }
            task.link.tasks.show_again(&task.id);
        });
    }

    fn deliver(&self, ticket: &Ticket, deliveries: &[Delivery]) {
        let responses = self.responses(ticket, deliveries);
        self.senders.to_server(ForServer::with_responses(&self.own_request("tasks/update"), responses));
    }

    /// The answers under the server's own keys, which are about to be sent.
    fn responses(&self, ticket: &Ticket, deliveries: &[Delivery]) -> InputResponses {
        self.link.tasks.note_sent(ticket.id());
        let mut responses = InputResponses::default();
        for delivery in deliveries {
            responses.add_answer(names::servers_key(delivery.key()), delivery);
        }
        responses
    }

    /// Cancels the task at the server, once. A shutdown cancels nothing, since the next process takes the ask up.
    fn fail(&self, refusal: &Refusal) {
        if !self.link.gate.stopping().is_cancelled() && self.ending().is_none() {
            self.link.tasks.note_ending(&self.id, TaskEnding::Refused(refusal.clone()));
            self.senders.to_server(ForServer::plain(self.own_request("tasks/cancel")));
            life::withdraw_asks(&self.link, &self.id);
        }
    }

    /// A request about this task in the host's name: it has the `_meta` of the host's own call.
    fn own_request(&self, method: &str) -> Message {
        let id = splice::quote(&self.id);
        let meta = splice::remove(self.call.request().param("_meta").unwrap_or(b"{}"), &["progressToken"]);
        rpc::request(&own_call_id(), method, &splice::object([("taskId", id.as_bytes()), ("_meta", &meta)]))
    }

    fn asker(&self) -> Asker {
        self.link.asker(Some(&self.call))
    }

    fn intake(&self, found: Found) -> Intake {
        Intake::new(&self.link, Some(Arc::clone(&self.call)), found)
    }

    /// The ask that the host knows by this key.
    async fn find(&self, hosts_key: &str) -> Result<Option<Ticket>, Refusal> {
        self.link.gate.find(&self.asker(), names::handle(&self.prefix, hosts_key)).await
    }
}

/// Whether the gate says only that an ask is no longer there. That is no reason to cancel its task, whose id may
/// by now be another's.
fn is_withdrawal(refusal: &Refusal) -> bool {
    refusal.reason == Reason::InvalidState && refusal.receipt.is_none()
}
