//! `assent run`: a host on stdio, and one server.

mod governed;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{Stream, StreamExt};

use self::governed::{GovernedCalls, Place};
use crate::carrier::{Arrival, Call, ForHost, ForServer, Link, Senders};
use crate::net::{Inbound, Payload, queue, stdio};
use crate::relay::{HostTransport, Relay, Relayed, Released};
use crate::upstream::{Duplex, DuplexEvent, Exit};
use crate::wire::{Frame, Message, Reason};

/// How long the server may take to stop. A child is killed well within this.
const STOP: Duration = Duration::from_secs(4);
/// How long the server may keep the host waiting before assent looks whether the host is still there.
const STALL: Duration = Duration::from_millis(250);

/// Relays until the server has ended. The end of the host's input, or `stop`, makes it end.
/// Returns how it ended, unless that was asked for.
pub async fn relay(
    link: Arc<Link>,
    from_host: impl Stream<Item = Inbound>,
    to_host: queue::Sender,
    server: Duplex,
    stop: impl Future<Output = ()>,
) -> Option<Exit> {
    let relay = Relay::new(Arc::clone(&link), HostTransport::Stdio);
    let pipes = Arc::new(Pipes {
        relay,
        host: to_host,
        server: server.outbound,
        host_reads_batches: AtomicBool::new(false),
        governed: GovernedCalls::new(Arc::clone(&link)),
    });
    let mut from_server = pin!(pipes.pump_server(server.inbound));
    let exit = tokio::select! {
        exit = &mut from_server => Some(exit),
        () = pipes.pump_host(from_host) => None,
        () = stop => None,
    };
    pipes.governed.end();
    link.end();
    pipes.server.close();
    let last = match &exit {
        Some(exit) => Some(exit.clone()),
        None => tokio::time::timeout(STOP, from_server).await.ok(),
    };
    let how = last.as_ref().map_or("was stopped", |exit| &exit.how);
    let refusal = Reason::Unavailable.because(format!("the server {} {how}", link.server()));
    let unanswered = link.open_calls();
    for call in &unanswered {
        if let Some(error) = pipes.relay.refuse(call, &refusal) {
            pipes.host.enqueue(&error);
        }
    }
    pipes.host.close();
    exit.map(|exit| Exit { clean: exit.clean && unanswered.is_empty(), ..exit })
}

struct Pipes {
    relay: Relay,
    host: queue::Sender,
    server: queue::Sender,
    /// Whether the host has sent a batch. The official clients skip a line with one, and then wait for ever.
    host_reads_batches: AtomicBool,
    governed: GovernedCalls,
}

impl Pipes {
    async fn pump_host(self: &Arc<Self>, inbound: impl Stream<Item = Inbound>) {
        let mut inbound = pin!(inbound);
        let mut has_hung_up = false;
        let mut has_places = true;
        while let Some(inbound) = inbound.next().await {
            if let Ok(Frame::Batch(..)) = inbound {
                self.host_reads_batches.store(true, Relaxed);
            }
            let cancels_governed_call = self.cancels_governed_call(&inbound);
            let forwarded = match self.relay.take_from_host(inbound, None, &mut || self.senders(), drop) {
                Ok(relayed) => self.follow(self.follow_governed(relayed)),
                Err(rejection) => {
                    self.host.enqueue(&rejection.error);
                    None
                }
            };
            match forwarded.map(Payload::into_bytes) {
                // To wait for a slow server here would leave the next cancellation unread, and its call to be sent.
                Some(bytes) if cancels_governed_call => self.server.enqueue(&Message::written(bytes)),
                Some(bytes) => {
                    if !has_hung_up {
                        has_hung_up = self.hangs_up_first().await;
                    }
                    self.server.push(bytes);
                }
                None => has_places = self.governed.room(has_places).await,
            }
        }
        self.governed.end_input().await;
    }

    fn cancels_governed_call(&self, inbound: &Inbound) -> bool {
        let Ok(Frame::One(message)) = inbound else { return false };
        message.cancels().and_then(|id| self.relay.link().call(&id)).is_some_and(|call| call.is_governed())
    }

    /// Waits until the server has room, unless the host hangs up. What is then left of its input is no more than a
    /// pipe holds, and must be read for its end to be seen.
    async fn hangs_up_first(&self) -> bool {
        tokio::select! {
            biased;
            () = self.server.room() => false,
            () = async { tokio::time::sleep(STALL).await; stdio::hung_up().await } => true,
        }
    }

    async fn pump_server(self: &Arc<Self>, mut events: impl Stream<Item = DuplexEvent> + Unpin) -> Exit {
        loop {
            let (inbound, via) = match events.next().await {
                Some(DuplexEvent::Message(inbound, via)) => (inbound, via),
                Some(DuplexEvent::Reset) => {
                    self.relay.link().end();
                    continue;
                }
                Some(DuplexEvent::Closed(exit)) => return exit,
                None => return Exit::lost(),
            };
            let cause = via.request.and_then(|id| self.relay.link().call(&id));
            let arrival = match &cause {
                _ if via.is_resumed => Arrival::Resumed(cause.as_ref()),
                Some(call) => Arrival::Reply(std::slice::from_ref(call)),
                None => Arrival::Shared,
            };
            let relayed = self.relay.take_from_server(inbound, arrival, &mut || self.senders());
            match self.follow(relayed) {
                Some(Payload::Frame(Frame::Batch(_, messages))) if !self.host_reads_batches.load(Relaxed) => {
                    for message in messages {
                        self.host.send(message.bytes().clone()).await;
                    }
                }
                Some(payload) => self.host.send(payload.into_bytes()).await,
                None => {}
            }
        }
    }

    /// Gives each held call a task, so that it holds up no other. Returns what is to be forwarded now.
    fn follow(self: &Arc<Self>, relayed: Relayed) -> Option<Payload> {
        for held in relayed.held {
            let pipes = Arc::clone(self);
            tokio::spawn(async move {
                let call = Arc::clone(held.call());
                pipes.send_released(call, held.released().await, None);
            });
        }
        relayed.forward
    }

    /// The same for the governed calls among a host's, which each take a place. Returns the rest.
    fn follow_governed(self: &Arc<Self>, mut relayed: Relayed) -> Relayed {
        for held in relayed.held.extract_if(.., |held| held.call().is_governed()) {
            let place = self.governed.take_place();
            let pipes = Arc::clone(self);
            tokio::spawn(async move {
                let call = Arc::clone(held.call());
                let released = pipes.governed.released(held, place.as_ref()).await;
                pipes.send_released(call, released, place);
            });
        }
        relayed
    }

    fn send_released(&self, call: Arc<Call>, released: Released, place: Option<Place>) {
        match released {
            Released::Forward(request) if call.is_governed() => {
                self.server.push_queued(self.governed.queued(call, &request, place));
            }
            Released::Forward(request) => self.server.enqueue(&request),
            Released::Respond(response) | Released::Refuse(response) => self.host.enqueue(&response),
            Released::Ended => {}
        }
    }

    fn senders(self: &Arc<Self>) -> Arc<dyn Senders> {
        Arc::clone(self) as Arc<dyn Senders>
    }
}

impl Senders for Pipes {
    fn to_host(&self, message: ForHost) {
        self.host.enqueue(message.message());
    }

    fn to_server(&self, message: ForServer) {
        self.server.enqueue(message.message());
    }

    /// When this host leaves, the whole process ends.
    fn host_left(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }

    fn detach(self: Arc<Self>) -> Arc<dyn Senders> {
        self
    }
}
