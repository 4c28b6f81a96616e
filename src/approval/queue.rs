//! Durable delivery of the ledger's outbox to the webhooks.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use tokio::task::JoinSet;

use super::retry::{self, CLOSED_ATTEMPTS, FIRST_POLL, FIRST_RETRY, LONGEST_RETRY_AFTER};
use super::{ApprovalView, DecideError, Decider, Links, Reviewer, WebhookClient, WebhookReply, notice};
use crate::config::{Config, Live, WebhookContent};
use crate::id::{ApprovalId, Digest};
use crate::ledger::{Approval, ApprovalState, Ledger, Notice, OutboxEvent, Result, Topic, Tx, Upcoming};
use crate::memory::{self, Budget, Lane, SMALL};
use crate::net::Connector;
use crate::time::{Clock, Time};

/// The most requests at once to one webhook. A receiver that decides in its reply holds one for each open approval,
/// so each webhook has this many to itself, and a slow one holds up no other.
const MAX_IN_FLIGHT: usize = 256;
/// How often to look for events that other processes have posted, and for a changed config.
const LOOK: Duration = Duration::from_secs(1);
/// How long a claim on an event outlasts the webhook's time-out.
const LEASE_MARGIN: Duration = Duration::from_secs(10);
/// The authenticated name of whoever holds the webhook's secret or answers its requests.
pub const ACTOR: &str = "webhook";

/// The memory for events that are being sent. Past it, a large one waits in the ledger.
static SENDING: Budget = Budget::new(32 << 20);

/// An event that this process has claimed.
struct Claimed {
    event: OutboxEvent,
    links: Links,
}

/// An event's approval, as the ledger has it.
enum Loaded {
    Ready(ApprovalView),
    /// Memory must first be found for its content, which has this size.
    Large(Approval, usize),
}

/// What becomes of an event after an attempt.
#[derive(Clone, Copy)]
enum Next {
    AgainAt(Time),
    Discard,
    /// The reply closed the approval, which took the event out of the outbox.
    Decided,
}

pub struct WebhookQueue<D> {
    pub ledger: Ledger,
    pub clock: Clock,
    pub connector: Arc<dyn Connector>,
    pub config: Live,
    /// The admin port's address, if this process has opened it.
    pub admin: Option<SocketAddr>,
    pub decider: D,
}

impl<D: Decider> WebhookQueue<D> {
    pub async fn run(self) {
        let queue = Arc::new(self);
        let mut sending = JoinSet::new();
        let mut in_flight = BTreeMap::<Digest, usize>::new();
        let mut config = queue.config.load_full();
        let mut clients = queue.clients_for(&config);
        loop {
            let latest = queue.config.load_full();
            if !Arc::ptr_eq(&latest, &config) {
                config = latest;
                clients = queue.clients_for(&config);
            }
            while let Some(Ok(target)) = sending.try_join_next() {
                in_flight.entry(target).and_modify(|count| *count -= 1);
            }
            let mut pause = LOOK;
            for client in &clients {
                let target = client.webhook.target();
                let count = in_flight.entry(target).or_default();
                // An error is dropped here, since the sweeper already reports a ledger that cannot be used.
                if *count < MAX_IN_FLIGHT
                    && let Ok((due, next)) = queue.claim(&config, client, MAX_IN_FLIGHT - *count).await
                {
                    *count += due.len();
                    for claimed in due {
                        sending.spawn(
                            Arc::clone(&queue).deliver(Arc::clone(client), claimed).map(move |()| target),
                        );
                    }
                    if let Some(next) = next {
                        pause = next.since(queue.clock.now()).min(pause);
                    }
                }
            }
            tokio::select! {
                biased;
                Some(Ok(target)) = sending.join_next() => {
                    in_flight.entry(target).and_modify(|count| *count -= 1);
                }
                () = queue.ledger.outbox_changed() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    fn clients_for(&self, config: &Config) -> Vec<Arc<WebhookClient>> {
        let client = |webhook| Arc::new(WebhookClient::new(webhook, self.clock, Arc::clone(&self.connector)));
        config.settings.webhooks().cloned().map(client).collect()
    }

    /// Returns the events that are due, and when the next one is.
    async fn claim(
        &self,
        config: &Arc<Config>,
        client: &WebhookClient,
        room: usize,
    ) -> Result<(Vec<Claimed>, Option<Time>)> {
        let clock = self.clock;
        // An event that is due later than the next look is left to that look.
        let which = Upcoming { target: client.webhook.target(), by: clock.now() + LOOK, limit: room };
        let first_due = move |tx: &Tx<'_>| tx.next_due(Upcoming { limit: 1, ..which });
        let reader = self.ledger.foreseeing(move |tx| first_due(tx).map(drop)).for_committed_reads();
        let next = reader.read(first_due).await?;
        if next.is_none_or(|next| next > clock.now()) {
            return Ok((Vec::new(), next));
        }
        let (config, admin) = (Arc::clone(config), self.admin);
        let lease = client.webhook.timeout.0 + LEASE_MARGIN;
        let writer = self.ledger.foreseeing(move |tx| tx.next_due(which).and(tx.link_key()).map(drop));
        let claimed = writer.write(move |tx| -> Result<_> {
            let links = Links::new(&config.settings.admin, admin, tx.link_key()?);
            let due = tx.claim(which, clock.now(), lease)?.into_iter();
            Ok((due.map(|event| Claimed { event, links: links.clone() }).collect(), tx.next_due(which)?))
        });
        claimed.await
    }

    /// `None` if the approval is gone, or if it has closed since the event that asks for a decision was claimed.
    async fn load(
        &self,
        client: &WebhookClient,
        event: &OutboxEvent,
        id: &ApprovalId,
    ) -> Result<Option<Loaded>> {
        let is_request = event.notice == Notice::Requested;
        let has_content =
            is_request && event.poll.is_none() && client.webhook.content == WebhookContent::Full;
        let (id, foreseen) = (id.clone(), id.clone());
        let reader = self.ledger.foreseeing(move |tx| tx.foresee_approval(&foreseen)).for_committed_reads();
        let loaded = reader.read(move |tx| {
            let Some(approval) = tx.approval(&id)? else { return Ok(None) };
            if !has_content {
                return Ok(Some(Loaded::Ready(ApprovalView::without_content(approval))));
            }
            if approval.state != ApprovalState::Open {
                return Ok(None);
            }
            Ok(Some(match tx.approval_size(&approval)? {
                ..=SMALL => Loaded::Ready(ApprovalView::load(tx, approval)?),
                size => Loaded::Large(approval, size),
            }))
        });
        loaded.await
    }

    /// The event's body, which holds its memory until it has been sent. `None` if that cannot be had while the
    /// claim is still fresh, or if the approval has closed since, which withdraws the event and may erase its content.
    async fn body(&self, client: &WebhookClient, claimed: &Claimed, loaded: Loaded) -> Option<Bytes> {
        let write = |view| notice::body(claimed.event.notice, &view, &claimed.links, client.webhook.format);
        let (approval, size) = match loaded {
            Loaded::Ready(view) => return Some(write(view)),
            Loaded::Large(approval, size) => (approval, size),
        };
        // The content is read, and then copied into the body.
        let room =
            tokio::time::timeout(LEASE_MARGIN / 2, SENDING.room(Lane::ToAssent, 2 * size)).await.ok()?;
        let loaded = self.ledger.clone().for_committed_reads().read(move |tx| {
            match tx.unchecked_approval(&approval.id)? {
                Some(stored) if stored.state == ApprovalState::Open => {
                    ApprovalView::load(tx, approval).map(Some)
                }
                _ => Ok(None),
            }
        });
        let view = loaded.await.ok()??;
        Some(room.attach(memory::counted(write(view))))
    }

    /// Makes one attempt at an event, and notes in the outbox what is to follow.
    async fn deliver(self: Arc<Self>, client: Arc<WebhookClient>, claimed: Claimed) {
        let began = self.clock.now();
        let reply = self.attempt(&client, &claimed).await;
        let mut event = claimed.event;
        let Some(reply) = reply else {
            // It was not sent, so this counts as no attempt. If the write fails too, the claim runs out.
            let again = self.clock.now() + FIRST_RETRY;
            drop(self.ledger.write(move |tx| tx.reschedule(&event, again)).await);
            return;
        };
        event.attempts += 1;
        count_if_failed(&event, &reply);
        let next = self.follow_up(&client, &mut event, reply, began).await;
        // If one of these writes fails, the claim runs out and the event is sent again.
        let lease = client.webhook.timeout.0 + LEASE_MARGIN;
        match next {
            Next::Decided => {}
            Next::AgainAt(due) => {
                drop(self.ledger.write_patiently(lease, move |tx| tx.reschedule(&event, due)).await);
            }
            Next::Discard => {
                drop(
                    self.ledger
                        .write_patiently(lease, move |tx| tx.discard(&event.topic, event.notice))
                        .await,
                );
            }
        }
    }

    /// Polls, or else posts. `None` if the event's body could not be had.
    async fn attempt(&self, client: &WebhookClient, claimed: &Claimed) -> Option<WebhookReply> {
        let Claimed { event, links } = claimed;
        let id = match &event.topic {
            Topic::Approval(id) => id,
            Topic::Tools(changes) => return Some(client.post_tools(changes, links).await),
        };
        let Some(loaded) = self.load(client, event, id).await.ok()? else {
            let OutboxEvent { topic, notice, .. } = event.clone();
            drop(self.ledger.write(move |tx| tx.discard(&topic, notice)));
            return None;
        };
        let approval = match &loaded {
            Loaded::Ready(view) => view.approval.clone(),
            Loaded::Large(approval, _) => approval.clone(),
        };
        if let Some(target) = &event.poll
            && let Ok(target) = target.parse()
        {
            return Some(client.poll(target, &approval).await);
        }
        let body = self.body(client, claimed, loaded).await?;
        Some(client.send(event.notice, &approval, body).await)
    }

    /// Acts on the reply to an attempt that started at `began`.
    async fn follow_up(
        &self,
        client: &WebhookClient,
        event: &mut OutboxEvent,
        reply: WebhookReply,
        began: Time,
    ) -> Next {
        let now = self.clock.now();
        let notice = event.notice;
        let id = event.topic.approval().cloned();
        let approval = id.clone().map(tracing::field::display);
        let is_request = notice == Notice::Requested;
        let next_poll = retry::next_poll(event, began);
        let keep_polling = next_poll.map_or(Next::Discard, Next::AgainAt);
        // Polls repeat every few seconds, so only the first is worth a line in the log.
        let is_news = event.attempts == 1 || next_poll.is_none();
        match reply {
            WebhookReply::Decided(decision) if is_request && let Some(id) = id => {
                let Err(error) = self.decider.decide(id, decision, Reviewer::without_vote(ACTOR)).await
                else {
                    return Next::Decided;
                };
                tracing::warn!(approval, "the webhook's decision was not taken: {error}");
                match error {
                    DecideError::Ledger(_) => Next::AgainAt(now + retry::backoff(event)),
                    _ => keep_polling,
                }
            }
            WebhookReply::Queued { poll, note } if is_request => {
                if is_news && let Some(note) = note {
                    tracing::warn!(approval, "the webhook took the approval, but {note}");
                }
                if event.poll.is_none()
                    && let Some(target) = poll
                {
                    event.poll = Some(target.to_string());
                    event.attempts = 0;
                    return Next::AgainAt(now + FIRST_POLL);
                }
                keep_polling
            }
            WebhookReply::Decided(_) | WebhookReply::Queued { .. } => Next::Discard,
            WebhookReply::Unknown { why, retry_after } => {
                if event.attempts.is_power_of_two() {
                    tracing::warn!(
                        approval,
                        attempt = event.attempts,
                        "the webhook is tried again for {notice}: {why}"
                    );
                }
                if !is_request && event.attempts >= CLOSED_ATTEMPTS {
                    return Next::Discard;
                }
                let usual = next_poll.unwrap_or_else(|| now + retry::backoff(event));
                let asked_for = now + retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
                Next::AgainAt(usual.max(asked_for))
            }
            WebhookReply::Rejected(status) => {
                if is_news {
                    tracing::error!(
                        approval,
                        key = client.webhook.key(),
                        "the webhook answered HTTP {status} to {notice}"
                    );
                }
                // A receiver may answer 404 to a poll until it has a decision.
                keep_polling
            }
        }
    }
}

fn count_if_failed(event: &OutboxEvent, reply: &WebhookReply) {
    let has_failed = match reply {
        WebhookReply::Unknown { .. } => true,
        // A receiver may turn polls down until it has a decision, so that is no failure.
        WebhookReply::Rejected(_) => event.poll.is_none(),
        WebhookReply::Decided(_) | WebhookReply::Queued { .. } => false,
    };
    if has_failed && let Some(metrics) = crate::telemetry::metrics() {
        metrics.webhook_failed();
    }
}
