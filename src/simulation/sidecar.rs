//! One assent process, from its start to its death, and the lines by which hosts and servers reach it.
//!
//! The tasks that a dead process had spawned run on, but its ledger is closed and nobody reads its lines.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::clocks::Machine;
use super::faults::Fault;
use super::history::Seen;
use super::world::{Network, World};
use crate::approval::WebhookQueue;
use crate::carrier::{Arrival, Call, ForHost, ForServer, Link, LinkServices, Senders, Side};
use crate::gate::{Gate, Process};
use crate::id::{OwnerId, ServerName};
use crate::ledger::Ledger;
use crate::ledger::simulated::Fate;
use crate::net::Payload;
use crate::offload::Offload;
use crate::provider::Providers;
use crate::relay::{HostTransport, Relay, Relayed, Released};
use crate::time::Clock;
use crate::wire::{Frame, Message};

pub struct Sidecar {
    pub gate: Arc<Gate>,
    pub ledger: Ledger,
    pub clock: Clock,
    pub death: CancellationToken,
}

/// Starts a process on the ledger, and another whenever it dies.
pub async fn keep_running(world: Rc<World>, machine: Machine) {
    let clock = machine.clock;
    loop {
        let (death, fated) = (CancellationToken::new(), Rc::clone(&world));
        let (ledger, mut drive) =
            world.disk.mount(OwnerId::mint(clock.now()), death.clone(), move || fate(&fated));
        let config = Arc::clone(&world.config);
        let providers = Providers::new(Arc::new(Network));
        providers.update(&config.load().settings);
        let gate = Gate::new(ledger.clone(), clock, Offload::Inline, providers.into());
        let sweeper = Arc::clone(&gate).keep_sweeping(Arc::clone(&config), Process::Sidecar);
        let queue = WebhookQueue {
            ledger: ledger.clone(),
            connector: Arc::new(Network),
            clock,
            config,
            admin: None,
            decider: Arc::clone(&gate),
        };
        let sidecar = Rc::new(Sidecar { gate, ledger, clock, death });
        let serving = async {
            drop(sidecar.gate.refresh_blocks().await);
            world.sidecars.borrow_mut().push(Rc::clone(&sidecar));
            Arc::clone(&sidecar.gate).keep_following_blocks(Arc::clone(&world.config)).await;
        };

        let (world, dying) = (&world, &sidecar.death);
        let commits = async move {
            while !dying.is_cancelled() {
                drive.wait().await;
                sleep(world.up_to(4)).await;
                drive.work();
            }
        };
        sidecar.while_alive(futures_util::future::join4(commits, serving, sweeper, queue.run())).await;
        world.sidecars.borrow_mut().retain(|other| !Rc::ptr_eq(other, &sidecar));
        sleep(world.up_to(2000)).await;
        machine.boot(world);
    }
}

/// What becomes of the next commit.
fn fate(world: &World) -> Fate {
    let commit = world.commits.replace(world.commits.get() + 1);
    if let Some(crash) = world.plan.crash.filter(|crash| crash.commit == commit) {
        world.note(Seen::Fault(Fault::CrashAtCommit { is_kept: crash.is_kept }));
        return Fate::Crash { is_kept: crash.is_kept };
    }
    for is_kept in [false, true] {
        if world.strikes(Fault::CrashAtCommit { is_kept }) {
            return Fate::Crash { is_kept };
        } else if world.strikes(Fault::InterruptedCommit { is_kept }) {
            let outage = if world.one_in(2) { world.up_to(1000) } else { Duration::ZERO };
            return Fate::Interrupted { is_kept, outage };
        }
    }
    if world.strikes(Fault::FailedCommit) { Fate::Failed } else { Fate::Kept }
}

impl Sidecar {
    pub fn is_up(&self) -> bool {
        !self.death.is_cancelled() && !self.gate.stopping().is_cancelled()
    }

    /// `None` if the process dies first.
    pub async fn while_alive<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.death.cancelled() => None,
            done = work => Some(done),
        }
    }
}

/// What a link sends of its own accord.
pub enum Sent {
    ToHost(Value),
    ToServer(Value),
}

/// Takes the place of `front` and `upstream` around the real relay, between one host and one server.
pub struct Connection {
    pub sidecar: Rc<Sidecar>,
    pub side: Side,
    relay: Relay,
    senders: Arc<dyn Senders>,
}

impl Connection {
    pub fn open(
        world: &World,
        sidecar: Rc<Sidecar>,
        server: &str,
        principal: &str,
        side: Side,
    ) -> (Rc<Self>, UnboundedReceiver<Sent>) {
        let server = Arc::clone(&world.config.load().servers[&ServerName::from(server)]);
        let services = LinkServices {
            gate: Arc::clone(&sidecar.gate),
            ledger: sidecar.ledger.clone(),
            clock: sidecar.clock,
            offload: Offload::Inline,
            config: Arc::clone(&world.config),
            hosts: None,
        };
        let link = Link::new(services, server, principal.into(), side);
        let host = if side == Side::Stdio { HostTransport::Stdio } else { HostTransport::Http };
        let (senders, sent) = unbounded_channel();
        (Rc::new(Self { sidecar, side, relay: Relay::new(link, host), senders: Arc::new(senders) }), sent)
    }

    pub fn close(&self) {
        self.relay.link().end();
    }

    pub fn abandon(&self, call: &Arc<Call>) {
        self.relay.abandon(call);
    }

    /// Returns the calls in the message too.
    pub fn host_sends(&self, message: &Value) -> (Vec<Arc<Call>>, Relayed) {
        let mut calls = Vec::new();
        let senders = &mut || Arc::clone(&self.senders);
        let relayed = self.relay.take_from_host(Ok(written(message)), None, senders, |call| calls.push(call));
        let Ok(relayed) = relayed else { unreachable!("a frame is never rejected") };
        (calls, relayed)
    }

    pub fn server_sends(&self, message: &Value, arrival: Arrival<'_>) -> Relayed {
        self.relay.take_from_server(Ok(written(message)), arrival, &mut || Arc::clone(&self.senders))
    }
}

impl Senders for UnboundedSender<Sent> {
    fn to_host(&self, message: ForHost) {
        drop(self.send(Sent::ToHost(read(message.message()))));
    }

    fn to_server(&self, message: ForServer) {
        assert!(!message.message().is("tools/call"), "a tool call was sent outside its exchange");
        drop(self.send(Sent::ToServer(read(message.message()))));
    }

    fn host_left(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }

    fn detach(self: Arc<Self>) -> Arc<dyn Senders> {
        self
    }
}

/// What becomes of a call's request or response. `passed` is what it means for it to pass at once.
pub async fn outcome(mut relayed: Relayed, passed: fn(Message) -> Released) -> Released {
    match (relayed.forward, relayed.held.pop()) {
        (Some(Payload::Frame(Frame::One(message))), None) => passed(message),
        (None, Some(held)) => held.released().await,
        // The response has crossed the host's cancellation.
        (None, None) => Released::Ended,
        _ => unreachable!("one message is forwarded or held, and not both"),
    }
}

/// The messages that pass at once.
pub fn forwarded(relayed: &Relayed) -> &[Message] {
    if let Some(Payload::Frame(frame)) = &relayed.forward { frame.messages() } else { &[] }
}

/// One message, or a batch.
fn written(message: &Value) -> Frame {
    Frame::parse(serde_json::to_vec(message).unwrap().into()).unwrap()
}

pub fn read(message: &Message) -> Value {
    serde_json::from_slice(message.bytes()).unwrap()
}
