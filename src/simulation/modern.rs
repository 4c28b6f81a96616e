//! A call in the modern era: asks come in a result or in a task's status. Each request may go to another process.

use std::cell::RefCell;
use std::rc::Rc;

use futures_util::future::join_all;
use serde_json::{Map, Value, json};
use tokio::task::spawn_local;

use super::faults::Fault;
use super::history::Seen;
use super::host::{self, request, response};
use super::server::{Tool, number_in};
use super::sidecar::{Connection, Sent, read};
use super::world::World;
use crate::carrier::{FromHost, FromServer, Next, Side};
use crate::gate::Carrier;
use crate::wire::meta;

/// SDKs end a call after about this many results.
const ROUNDS: usize = 16;
const POLLS: usize = 40;

pub struct Host {
    world: Rc<World>,
    tool: Rc<Tool>,
    connections: RefCell<Vec<Rc<Connection>>>,
}

impl Host {
    pub fn new(world: &Rc<World>, tool: &Rc<Tool>) -> Rc<Self> {
        Rc::new(Self { world: Rc::clone(world), tool: Rc::clone(tool), connections: RefCell::default() })
    }

    /// `None` unless the server gets all its answers.
    pub async fn call(self: Rc<Self>) -> Option<()> {
        let first = json!({ "name": format!("call-{}", self.tool.call) });
        let mut params = first.clone();
        for _ in 0..ROUNDS {
            let Some(response) = self.exchange("tools/call", &params).await else {
                // With no response, a host sends the same request again, or starts over.
                self.world.delay(1000).await;
                params = if self.world.one_in(3) { first.clone() } else { params };
                continue;
            };
            let result = response.get("result")?;
            if result["resultType"] != "input_required" {
                return Some(());
            }
            params = first.clone();
            params["requestState"] = result["requestState"].clone();
            if let Some(asks) = result["inputRequests"].as_object() {
                params["inputResponses"] = self.answer(asks).await?.into();
            }
            self.replay_later("tools/call", &params, &result["inputRequests"]);
        }
        None
    }

    /// `None` unless the task completes. The host answers each key once, and repeats that answer when it must.
    pub async fn poll_task(self: Rc<Self>) -> Option<()> {
        let task = json!({ "taskId": format!("task-{}", self.world.number()) });
        let mut given = Map::new();
        for _ in 0..POLLS {
            self.world.delay(2500).await;
            let Some(response) = self.exchange("tasks/get", &task).await else { continue };
            let status = response.get("result")?;
            match status["status"].as_str()? {
                "completed" => return Some(()),
                "failed" => {
                    self.world.note(Seen::Refused(status["error"].clone()));
                    return None;
                }
                _ => {}
            }
            let Some(asks) = status["inputRequests"].as_object() else { continue };
            let mut new = asks.clone();
            new.retain(|key, _| !given.contains_key(key));
            given.extend(self.answer(&new).await?);
            let mut update = task.clone();
            update["inputResponses"] = asks.keys().map(|key| (key.clone(), given[key].clone())).collect();
            self.replay_later("tasks/update", &update, &status["inputRequests"]);
            self.exchange("tasks/update", &update).await;
        }
        None
    }

    async fn answer(&self, asks: &Map<String, Value>) -> Option<Map<String, Value>> {
        let answers = join_all(asks.values().map(|ask| host::run(&self.world, &ask["params"]))).await;
        asks.keys().cloned().zip(answers).map(|(key, answer)| Some((key, answer?))).collect()
    }

    /// A copy of a request may overtake it, or come long after it.
    fn replay_later(self: &Rc<Self>, method: &'static str, params: &Value, asks: &Value) {
        let mut params = params.clone();
        if let Some(asks) =
            asks.as_object().filter(|_| self.world.strikes(Fault::ReplayedRoundWithOtherAnswers))
        {
            for (key, ask) in asks {
                params["inputResponses"][key] = host::answer(&self.world, &ask["params"]);
            }
        } else if !self.world.strikes(Fault::ReplayedRound) {
            return;
        }
        let host = Rc::clone(self);
        self.world.spawn_caller(async move {
            host.world.delay(200).await;
            let response = host.exchange(method, &params).await.unwrap_or_default();
            // Whatever asks it brings are run, as any host would.
            if let Some(asks) = response["result"]["inputRequests"].as_object() {
                host.answer(asks).await;
            }
        });
    }

    /// Sends one request through any process. `None` if no response comes back.
    async fn exchange(&self, method: &str, params: &Value) -> Option<Value> {
        let mut params = params.clone();
        params["_meta"] = json!({ meta::VERSION: "2026-07-28", meta::CAPABILITIES: self.tool.capabilities });
        self.world.delay(100).await;
        let connection = self.connect().await;
        let relayed = self.relay(&connection, request(self.world.number(), method, &params));
        let response = connection.sidecar.while_alive(host::patiently(&self.world, relayed)).await???;
        response.get("error").inspect(|error| self.world.note(Seen::Refused(Value::clone(error))));
        Some(response)
    }

    /// What the proxy does with a call.
    async fn relay(&self, connection: &Connection, request: Value) -> Option<Value> {
        let (call, mut next) = match connection.host_sends(&request) {
            FromHost::Call(call, request) => (call, Ok(Next::Forward(request))),
            FromHost::Held(call, job) => (call, job.await),
            FromHost::Pass(_) | FromHost::Taken => unreachable!("a request is a call"),
        };
        loop {
            let request = match next {
                Ok(Next::Forward(request)) => read(&request),
                Ok(Next::Respond(response)) => return Some(read(&response)),
                Err(refusal) => return Some(read(&call.refused(&refusal))),
            };
            let response = serve(&self.world, &self.tool, &request);
            self.world.delay(50).await;
            if request["params"].get("inputResponses").is_some() && self.world.strikes(Fault::LostDeliveryAck)
            {
                return None;
            }
            next = match connection.server_responds(&call, &response) {
                FromServer::Pass(response) => Ok(Next::Respond(response)),
                FromServer::Held(_, job) => job.await,
                FromServer::Taken => unreachable!("the call is open"),
            };
        }
    }

    async fn connect(&self) -> Rc<Connection> {
        let sidecar = self.world.sidecar().await;
        let mut connections = self.connections.borrow_mut();
        if let Some(known) = connections.iter().find(|known| Rc::ptr_eq(&known.sidecar, &sidecar)) {
            return Rc::clone(known);
        }
        let (connection, mut sent) =
            Connection::open(&self.world, Rc::clone(&sidecar), &self.tool, Side::Sessionless);
        let (world, tool) = (Rc::clone(&self.world), Rc::clone(&self.tool));
        // assent updates and cancels tasks with requests of its own.
        spawn_local(async move {
            while let Some(Some(sent)) = sidecar.while_alive(sent.recv()).await {
                if let Sent::ToServer(request) = sent {
                    serve(&world, &tool, &request);
                }
            }
        });
        connections.push(Rc::clone(&connection));
        connection
    }
}

/// The server takes whatever answers a request brings, and asks for what it still lacks.
fn serve(world: &World, tool: &Tool, request: &Value) -> Value {
    let params = &request["params"];
    for (key, answer) in params["inputResponses"].as_object().into_iter().flatten() {
        tool.receive(world, number_in(key), answer);
    }
    let mut result = json!({ "resultType": "complete" });
    if request["method"] == "tasks/update" || request["method"] == "tasks/cancel" {
        return response(request, &result);
    }
    let asks = tool.asks(world);
    for prompt in &asks {
        let ask = json!({ "method": prompt.kind.method(), "params": prompt.params });
        result["inputRequests"][format!("key-{}", prompt.number)] = ask;
    }
    if tool.carrier == Carrier::Task {
        result["taskId"] = params["taskId"].clone();
        result["status"] = if asks.is_empty() { "completed" } else { "input_required" }.into();
    } else if !asks.is_empty() {
        (result["resultType"], result["requestState"]) = ("input_required".into(), "the server's".into());
    }
    response(request, &result)
}
