//! One request of a host, in either era: its way through the relay, and the host's leaving at any moment.

use std::pin::pin;
use std::sync::Arc;

use serde_json::{Value, json};

use super::history::Seen;
use super::host;
use super::server::Tool;
use super::sidecar::{Connection, forwarded, outcome, read};
use super::world::World;
use crate::carrier::{Arrival, Call, Side};
use crate::net::Payload;
use crate::relay::{Relayed, Released};

pub struct Exchange<'a> {
    world: &'a World,
    connection: &'a Connection,
    tool: &'a Tool,
    /// The request's id, which no other in the run has.
    id: u64,
    calls: Vec<Arc<Call>>,
}

/// Who gets the next message of an exchange.
pub enum Hop {
    Server(Value),
    Host(Value),
}

impl<'a> Exchange<'a> {
    pub fn begin(
        world: &'a World,
        connection: &'a Connection,
        tool: &'a Tool,
        method: &str,
        params: &Value,
    ) -> (Self, Relayed) {
        let id = world.number();
        if method == "tools/call" {
            world.note(Seen::Requested { exchange: id, params: params.clone() });
        }
        let (calls, relayed) = connection.host_sends(&host::request(id, method, params));
        (Self { world, connection, tool, id, calls }, relayed)
    }

    /// The same for tool calls that are sent in one batch, in their order.
    pub fn begin_batch<const N: usize>(
        world: &'a World,
        connection: &'a Connection,
        tool: &'a Tool,
        params: [Value; N],
    ) -> [(Self, Relayed); N] {
        let requests = params.map(|params| {
            let id = world.number();
            world.note(Seen::Requested { exchange: id, params: params.clone() });
            host::request(id, "tools/call", &params)
        });
        let (calls, mut batch) = connection.host_sends(&json!(requests.as_slice()));
        std::array::from_fn(|index| {
            let (id, call) = (&requests[index]["id"], &calls[index]);
            let passed = forwarded(&batch).iter().find(|message| read(message)["id"] == *id).cloned();
            let held = batch.held.extract_if(.., |held| Arc::ptr_eq(held.call(), call)).collect();
            let forward = passed.map(|message| Payload::Frame(message.into()));
            let relayed = Relayed { forward, held, has_stray_answer: false };
            (
                Self { world, connection, tool, id: id.as_u64().unwrap(), calls: vec![Arc::clone(call)] },
                relayed,
            )
        })
    }

    /// Where the host's request goes first. `None` if the call has ended.
    pub async fn first_hop(&self, relayed: Relayed) -> Option<Hop> {
        let hop = self.arrive(outcome(relayed, Released::Forward).await)?;
        if let Hop::Host(response) = &hop
            && refusal_in(response).is_some()
        {
            self.world.note(Seen::Left { exchange: self.id });
        }
        Some(hop)
    }

    /// Where the server's response leads. `None` if the call has ended.
    pub async fn hop_after(&self, response: &Value) -> Option<Hop> {
        let relayed = self.connection.server_sends(response, Arrival::Reply(&self.calls));
        self.arrive(outcome(relayed, Released::Respond).await)
    }

    fn arrive(&self, released: Released) -> Option<Hop> {
        match released {
            Released::Forward(request) => {
                let request = read(&request);
                if request["method"] == "tools/call" {
                    let Tool { server, principal, .. } = *self.tool;
                    let params = request["params"].clone();
                    self.world.note(Seen::Called { exchange: self.id, server, principal, params });
                }
                Some(Hop::Server(request))
            }
            Released::Respond(response) | Released::Refuse(response) => {
                let response = read(&response);
                if let Some(data) = refusal_in(&response) {
                    self.world.note(Seen::Refused(json!({ "data": data })));
                } else if let Some(error) = response.get("error") {
                    self.world.note(Seen::Refused(error.clone()));
                }
                Some(Hop::Host(response))
            }
            Released::Ended => None,
        }
    }

    /// Waits for `work`, unless the host gives up first. It then cancels the request or disconnects.
    pub async fn patiently<T>(&self, work: impl Future<Output = Option<T>>) -> Option<T> {
        let mut work = pin!(work);
        if let Some(done) = host::patiently(self.world, &mut work).await {
            return done;
        }
        self.world.note(Seen::Left { exchange: self.id });
        if self.connection.side == Side::Stdio && self.world.one_in(2) {
            self.cancel();
            // The connection is still there, so whatever assent sends all the same reaches the server.
            work.await;
        }
        None
    }

    pub fn cancel(&self) {
        self.connection.host_sends(&host::cancellation(self.id));
    }
}

/// As `front` does when a response can no longer reach the host.
impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        for call in &self.calls {
            self.connection.abandon(call);
        }
    }
}

/// The `data` of the refusal, if the response says that the tool did not run.
pub fn refusal_in(response: &Value) -> Option<&Value> {
    response["result"]["_meta"].get("assent/refusal")
}

pub fn is_pending(response: &Value) -> bool {
    refusal_in(response).is_some_and(|data| data["reason"] == "pending")
}
