//! The modern task carrier: asks in a task's status, and answers in `tasks/update`.
//!
//! An ask is known by its task and key, so polling makes no new one. No poll waits for a review: the task
//! shows `working` until there is something for the host.

use std::sync::Arc;

use bytes::Bytes;

use super::intake::Intake;
use super::{Call, Job, Line, Link, Next, call, dialog, inputs};
use crate::gate::{Carrier, Delivery, NewHandle, RawAsk, Ticket, Turn};
use crate::id::Digest;
use crate::wire::{Message, Reason, Refusal, rpc, splice};

/// Whether the message reports on a task. `call` is the call that it responds to.
pub fn is_task(message: &Message, call: Option<&Call>) -> bool {
    match call {
        None => message.is("notifications/tasks"),
        Some(call) => {
            let creates = || {
                splice::text(message.result().unwrap_or_default(), &["resultType"])
                    .is_some_and(|kind| kind == "task")
            };
            call.is_modern() && (call.request().is("tasks/get") || creates())
        }
    }
}

/// The task that a status is about: the one that the host asked for, whatever the status says.
pub fn task_id(status: &Message, call: Option<&Call>) -> String {
    let asked = call.filter(|call| call.request().is("tasks/get")).and_then(|call| call.request().subject());
    asked.or_else(|| splice::text(status.body()?, &["taskId"])).unwrap_or_default().into()
}

/// A status with no asks. It shows `failed` if assent cancelled the task.
pub fn as_remembered(link: &Link, status: Message, call: Option<&Call>) -> Message {
    if link.memory.failed_tasks.is_empty() || !is_task(&status, call) || status.body().is_none() {
        return status;
    }
    let refusal = link.memory.failed_tasks.get(&Digest::of(task_id(&status, call)));
    refusal.map(|refusal| failed(&status, &refusal)).unwrap_or(status)
}

pub fn failed(status: &Message, refusal: &Refusal) -> Message {
    let body = status.body_key();
    status
        .without(&[body, "inputRequests"])
        .with(&[body, "status"], "\"failed\"")
        .with(&[body, "error"], refusal.to_error(true))
}

/// `call` is the poll that the status responds to, or the subscription that it came on.
pub fn intercept(link: &Arc<Link>, call: Arc<Call>, status: Message, line: Arc<dyn Line>) -> Job {
    let task = Task { link: Arc::clone(link), id: task_id(&status, Some(&call)), call, line: line.detach() };
    Box::pin(async move { Ok(Next::Respond(task.show(&status).await)) })
}

pub fn update(link: &Arc<Link>, call: &Arc<Call>, line: Arc<dyn Line>) -> Job {
    let id = call.request().subject().unwrap_or_default().into();
    Box::pin(Task { link: Arc::clone(link), id, call: Arc::clone(call), line: line.detach() }.take_answers())
}

#[derive(Clone)]
struct Task {
    link: Arc<Link>,
    id: String,
    call: Arc<Call>,
    line: Arc<dyn Line>,
}

impl Task {
    /// The status as the host may see it.
    async fn show(&self, status: &Message) -> Message {
        let body = status.body_key();
        match self.advance(status).await {
            Err(refusal) => failed(status, &self.fail(refusal)),
            Ok(shown) if shown.is_empty() => {
                status.without(&[body, "inputRequests"]).with(&[body, "status"], "\"working\"")
            }
            Ok(shown) => status.with(&[body, "inputRequests"], splice::object(shown)),
        }
    }

    /// Takes each ask as far as it can go, and returns the entries of `inputRequests` that are for the host.
    async fn advance(&self, status: &Message) -> Result<Vec<(String, Bytes)>, Refusal> {
        self.link.memory.failed_tasks.get(&Digest::of(&self.id)).map_or(Ok(()), Err)?;
        let asks = match inputs::asks(status, self.link.terms().limits.asks_per_result) {
            Ok(asks) => asks,
            found => return self.intake(found).refusal().await.map(|_| Vec::new()),
        };
        let mut shown = inputs::shown(status.input_requests().unwrap_or_default(), &[]);
        for ask in asks {
            match self.step(ask).await? {
                // The entry is the one that was admitted, whatever the server has put under its key since.
                Some((ticket, Turn::Run(permits))) => {
                    shown.extend(inputs::shown(ticket.envelope(), &permits));
                }
                Some((_, Turn::Deliver(deliveries))) => self.deliver(&deliveries),
                Some((ticket, Turn::Wait)) => {
                    shown.extend(self.dialogs(&ticket).await);
                    self.follow(ticket, Some(status).filter(|status| !status.is_response()));
                }
                None => {}
            }
        }
        Ok(shown)
    }

    /// `None` if it has been answered, and the server's status has not caught up.
    async fn step(&self, ask: RawAsk) -> Result<Option<(Ticket, Turn)>, Refusal> {
        let mut known = self.find(&ask.key).await?;
        if known.is_none() {
            // Polls that overlap must not each count the ask against the rate.
            let _one_at_a_time = self.link.memory.admitting.lock().await;
            known = self.find(&ask.key).await?;
            if known.is_none() {
                return self.admit(ask).await.map(Some);
            }
        }
        let Some(mut ticket) = known.filter(|ticket| !ticket.is_delivered()) else { return Ok(None) };
        ticket.proceed().await.map(|turn| Some((ticket, turn)))
    }

    async fn admit(&self, ask: RawAsk) -> Result<(Ticket, Turn), Refusal> {
        let entry = splice::object([("method", splice::quote(ask.kind.method()))]);
        let handle = NewHandle {
            token: self.token(&ask.key),
            envelope: splice::object([(&ask.key, entry)]),
            results: 0,
        };
        self.intake(Ok(vec![ask])).admit(Carrier::Task, Some(handle)).await
    }

    async fn dialogs(&self, ticket: &Ticket) -> Vec<(String, Bytes)> {
        let dialogs = dialog::input_requests(&self.link, &self.call, ticket.open_approvals()).await;
        for approval in ticket.open_approvals().into_iter().filter(|_| !dialogs.is_empty()) {
            self.link.memory.dialogs.insert(Digest::of(self.token(approval.as_str())), approval);
        }
        dialogs
    }

    async fn take_answers(self) -> Result<Next, Refusal> {
        let (mut forwarded, mut strays) = (Vec::new(), Vec::new());
        for (key, response) in inputs::responses(self.call.request()) {
            let Some(mut ticket) = self.find(&key).await? else {
                match self.link.memory.dialogs.get(&Digest::of(self.token(&key))) {
                    Some(approval) => dialog::decide(&self.link, approval, &response).await,
                    None => strays.push((key, response)),
                }
                continue;
            };
            match ticket.answer(vec![(key, response)]).await {
                Ok(Turn::Deliver(deliveries)) => {
                    forwarded.extend(deliveries.iter().map(|d| (d.key().to_owned(), d.result().clone())));
                }
                Ok(_) => self.follow(ticket, None),
                Err(refusal) if refusal.reason == Reason::InvalidState => return Err(refusal),
                Err(refusal) => return Err(self.fail(refusal)),
            }
        }
        forwarded.extend(inputs::pass_strays(&self.link, &self.call, strays).await?);
        Ok(if forwarded.is_empty() {
            Next::Respond(rpc::result(&self.call.id(), br#"{"resultType":"complete"}"#))
        } else {
            Next::Forward(
                self.call.forward(
                    self.call.request().with(&["params", "inputResponses"], splice::object(forwarded)),
                ),
            )
        })
    }

    /// Acts on a review's outcome without waiting for a poll, which a subscribed host never makes.
    fn follow(&self, mut ticket: Ticket, notification: Option<&Message>) {
        let token = ticket.token().to_owned();
        if !self.link.memory.followed.lock().insert(token.clone()) {
            return;
        }
        let (task, notification) = (self.clone(), notification.cloned());
        let following: futures_util::future::BoxFuture<'static, ()> = Box::pin(async move {
            let outcome = loop {
                match ticket.proceed().await {
                    Ok(Turn::Wait) => ticket.changed().await,
                    outcome => break outcome,
                }
            };
            task.link.memory.followed.lock().remove(&token);
            match outcome {
                Ok(Turn::Deliver(deliveries)) => task.deliver(&deliveries),
                Err(refusal) => drop(task.fail(refusal)),
                Ok(_) => {}
            }
            if let Some(notification) = notification {
                task.line.to_host(task.show(&notification).await);
            }
        });
        tokio::spawn(following);
    }

    fn deliver(&self, deliveries: &[Delivery]) {
        let responses = splice::object(deliveries.iter().map(|delivery| (delivery.key(), delivery.result())));
        self.send("tasks/update", Some(("inputResponses", &responses)));
    }

    /// Cancels the task upstream, once. A shutdown cancels nothing: the next process takes the ask up.
    fn fail(&self, refusal: Refusal) -> Refusal {
        if !self.link.gate.stopping().is_cancelled()
            && self.link.memory.failed_tasks.insert(Digest::of(&self.id), refusal.clone())
        {
            self.send("tasks/cancel", None);
        }
        refusal
    }

    fn send(&self, method: &str, more: Option<(&str, &[u8])>) {
        let id = splice::quote(&self.id);
        let meta = splice::remove(self.call.request().param("_meta").unwrap_or(b"{}"), &["progressToken"]);
        let params = splice::object([("taskId", id.as_bytes()), ("_meta", &meta)].into_iter().chain(more));
        self.line.to_server(rpc::request(&call::own_id(), method, &params));
    }

    fn intake(&self, found: super::intake::Found) -> Intake {
        Intake::new(&self.link, Some(Arc::clone(&self.call)), found)
    }

    async fn find(&self, key: &str) -> Result<Option<Ticket>, Refusal> {
        self.link.gate.find(&self.link.asker(Some(&self.call)), self.token(key)).await
    }

    fn token(&self, key: &str) -> String {
        let asker = self.link.asker(None);
        format!("task:{}", Digest::of_parts([asker.server.as_str(), asker.principal.as_str(), &self.id, key]))
    }
}
