//! A call in the legacy era, on stdio: each ask is a request of the server's own.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::future::join;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::spawn_local;

use super::catalog::{DELETE, READ, WRITE};
use super::exchange::{Exchange, Hop, is_pending};
use super::faults::Fault;
use super::history::Seen;
use super::host::{self, ROUNDS, cancellation, request, response};
use super::server::Tool;
use super::sidecar::{Connection, Sent, forwarded, read};
use super::world::World;
use crate::carrier::{Arrival, Side};
use crate::relay::Relayed;

struct Session {
    world: Rc<World>,
    tool: Rc<Tool>,
    connection: Rc<Connection>,
    /// The prompt of each request that the server has sent, and whether it still waits for the response.
    requests: RefCell<BTreeMap<u64, (u64, bool)>>,
    responded: Notify,
    was_refused: Cell<bool>,
}

/// `None` unless the server gets all its answers.
pub async fn call(world: &Rc<World>, tool: &Rc<Tool>) -> Option<()> {
    let (connection, sent) =
        Connection::open(world, world.sidecar().await, tool.server, tool.principal, Side::Stdio);
    let initialize = request(0, "initialize", &json!({ "capabilities": tool.capabilities }));
    connection.host_sends(&initialize);
    connection.server_sends(&response(&initialize, &json!({})), Arrival::Shared);

    let (requests, responded, was_refused) = Default::default();
    let (world, tool, sidecar) = (Rc::clone(world), Rc::clone(tool), Rc::clone(&connection.sidecar));
    let session = Rc::new(Session { world, tool, connection, requests, responded, was_refused });
    spawn_local(Rc::clone(&session).listen(sent));
    sidecar.while_alive(session.call_tool()).await?
}

enum Attempt {
    Complete,
    Pending,
}

async fn call_with_no_asks((exchange, relayed): (Exchange<'_>, Relayed)) {
    if let Some(Hop::Server(call)) = exchange.patiently(exchange.first_hop(relayed)).await {
        exchange.hop_after(&response(&call, &json!({ "content": [] }))).await;
    }
}

impl Session {
    /// Makes the same call again for as long as it is told that it is pending.
    async fn call_tool(self: &Rc<Self>) -> Option<()> {
        let Self { world, connection, tool, .. } = &**self;
        for _ in 0..ROUNDS {
            let attempt = if world.strikes(Fault::BatchedCall) {
                let name = world.pick(&[READ, WRITE, DELETE]);
                let first = json!({ "name": name, "arguments": { "call": world.number() } });
                let [first, own] = Exchange::begin_batch(world, connection, tool, [first, tool.params()]);
                join(call_with_no_asks(first), self.attempt(own)).await.1
            } else {
                self.attempt(Exchange::begin(world, connection, tool, "tools/call", &tool.params())).await
            };
            match attempt? {
                Attempt::Complete => return Some(()),
                Attempt::Pending => world.delay(1000).await,
            }
        }
        None
    }

    async fn attempt(self: &Rc<Self>, (exchange, relayed): (Exchange<'_>, Relayed)) -> Option<Attempt> {
        match exchange.patiently(exchange.first_hop(relayed)).await? {
            Hop::Server(call) => {
                let outcome = self.run_tool(&exchange).await;
                let result = json!({ "content": [], "isError": outcome.is_none() });
                exchange.hop_after(&response(&call, &result)).await?;
                outcome.map(|()| Attempt::Complete)
            }
            Hop::Host(response) if is_pending(&response) => Some(Attempt::Pending),
            Hop::Host(_) => None,
        }
    }

    async fn run_tool(self: &Rc<Self>, exchange: &Exchange<'_>) -> Option<()> {
        while !self.was_refused.get() {
            let asks = self.tool.asks(&self.world);
            if asks.is_empty() {
                return Some(());
            }
            let mut requests = Vec::new();
            for prompt in asks {
                let id = self.world.number();
                self.requests.borrow_mut().insert(id, (prompt.number, true));
                requests.push(request(id, prompt.kind.method(), &prompt.params));
            }
            if self.world.strikes(Fault::BatchedAsks) {
                self.send(requests.into());
            } else {
                requests.into_iter().for_each(|ask| self.send(ask));
            }
            let responses = async {
                while !self.waiting().is_empty() {
                    self.responded.notified().await;
                }
            };
            if host::patiently(&self.world, responses).await.is_none() {
                self.cancel(exchange);
                break;
            }
        }
        None
    }

    /// `ask` may be a batch of them.
    fn send(self: &Rc<Self>, ask: Value) {
        for passed in forwarded(&self.connection.server_sends(&ask, Arrival::Shared)) {
            self.world.spawn_caller(Rc::clone(self).answer(read(passed)));
        }
        if self.world.strikes(Fault::ReplayedAsk) {
            let session = Rc::clone(self);
            self.world.spawn_caller(async move {
                session.world.delay(1000).await;
                session.connection.server_sends(&ask, Arrival::Resumed(None));
            });
        }
    }

    fn waiting(&self) -> Vec<u64> {
        self.requests.borrow().iter().filter(|(_, (_, waits))| *waits).map(|(id, _)| *id).collect()
    }

    /// The host cancels its call, or the server its asks.
    fn cancel(&self, exchange: &Exchange<'_>) {
        if self.world.one_in(2) {
            return exchange.cancel();
        }
        for id in self.waiting() {
            self.connection.server_sends(&cancellation(id), Arrival::Shared);
        }
    }

    /// Goes on after the call, so that a late or second response is seen too.
    async fn listen(self: Rc<Self>, mut sent: UnboundedReceiver<Sent>) {
        while let Some(Some(sent)) = self.connection.sidecar.while_alive(sent.recv()).await {
            match sent {
                Sent::ToHost(ask) if ask.get("id").is_some() => {
                    self.world.spawn_caller(Rc::clone(&self).answer(ask));
                }
                Sent::ToHost(_) => {}
                Sent::ToServer(response) => self.take(&response),
            }
        }
    }

    async fn answer(self: Rc<Self>, ask: Value) {
        let world = &self.world;
        let Some(answer) = host::run(world, &ask["params"]).await else { return };
        self.connection.host_sends(&if world.strikes(Fault::HostError) {
            json!({ "jsonrpc": "2.0", "id": ask["id"], "error": { "code": -1, "message": "No." } })
        } else {
            response(&ask, &answer)
        });
        if world.strikes(Fault::RepeatedAnswer) {
            world.delay(100).await;
            self.connection.host_sends(&response(&ask, &host::answer(world, &ask["params"])));
        }
    }

    fn take(&self, response: &Value) {
        let id = response["id"].as_u64().unwrap();
        self.world.note(Seen::Responded(id));
        let (prompt, _) = self.requests.borrow()[&id];
        self.requests.borrow_mut().insert(id, (prompt, false));
        if let Some(error) = response.get("error") {
            self.world.note(Seen::Refused(error.clone()));
            self.was_refused.set(true);
        } else {
            self.tool.receive(&self.world, prompt, &response["result"]);
        }
        self.responded.notify_one();
    }
}
