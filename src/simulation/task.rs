//! A call that becomes a task, which its host then polls.

mod server;

use std::rc::Rc;

use serde_json::{Map, Value, json};

pub use self::server::Tasks;
use self::server::{Keys, Server};
use super::dialog;
use super::faults::Fault;
use super::history::Seen;
use super::modern::Host;
use super::server::{Tool, number_in, text_of};
use super::world::World;
use crate::carrier::Side;

const POLLS: usize = 30;

/// `None` unless the task completes.
pub async fn call(world: &Rc<World>, tool: &Rc<Tool>) -> Option<()> {
    let side = if world.strikes(Fault::TaskIdsFromOne) { Side::Stdio } else { Side::Sessionless };
    let is_shared = side == Side::Sessionless && world.strikes(Fault::SharedTaskId);
    let keys = if !is_shared && world.strikes(Fault::ReusedKey) { Keys::One } else { Keys::Unique };
    let server = Server::new(world, tool, side, keys);
    if is_shared {
        for _ in 0..2 {
            let server = Rc::clone(&server);
            world.spawn_caller(async move {
                server.world.delay(2000).await;
                call_once(&server).await;
            });
        }
    }
    call_once(&server).await
}

async fn call_once(server: &Rc<Server>) -> Option<()> {
    let serving = Rc::clone(server);
    let serve = Rc::new(move |request: &Value| serving.serve(request));
    let host = Host::new(&server.world, &server.tool, server.side, serve);
    let created = host.call_tool().await?;
    let id = created["result"]["taskId"].as_str()?;
    let mut poller = Poller { server, host: &host, id, given: Map::new() };
    let outcome = poller.follow(created.clone()).await;
    server.note_caller_left(id);
    if server.side == Side::Stdio {
        host.leave();
    }
    outcome
}

struct Poller<'a> {
    server: &'a Server,
    host: &'a Rc<Host>,
    id: &'a str,
    /// The host answers each key once, and repeats that answer when it must.
    given: Map<String, Value>,
}

impl Poller<'_> {
    async fn follow(&mut self, created: Value) -> Option<()> {
        let server = self.server;
        let mut response = Some(created);
        for _ in 0..POLLS {
            if let Some(response) = response {
                let status = response.get("result")?;
                match status["status"].as_str()? {
                    "completed" => return Some(()),
                    "cancelled" => return None,
                    "failed" => {
                        server.world.note(Seen::Refused(status["error"].clone()));
                        return None;
                    }
                    _ => server.note_status_arrived(self.id),
                }
                self.answer(&status["inputRequests"]).await?;
            } else if self.host.is_cut_off() {
                return None;
            }
            server.world.delay(2500).await;
            response = self.host.exchange("tasks/get", &json!({ "taskId": self.id })).await;
        }
        None
    }

    /// `None` if the model or the user never answers.
    async fn answer(&mut self, requests: &Value) -> Option<()> {
        let Some(asks) = requests.as_object() else { return Some(()) };
        for ask in asks.values().filter(|ask| !dialog::is_one(&ask["params"])) {
            let prompt = number_in(text_of(&ask["params"]));
            self.server.world.note(Seen::ShownInTask { call: self.server.tool.call, prompt });
        }
        let mut new = asks.clone();
        new.retain(|key, _| !self.given.contains_key(key));
        self.given.extend(self.host.answer(&new).await?);

        let answers: Value = asks.keys().map(|key| (key.clone(), self.given[key].clone())).collect();
        let update = json!({ "taskId": self.id, "inputResponses": answers });
        self.host.replay_later("tasks/update", &update, requests);
        self.host.exchange("tasks/update", &update).await;
        Some(())
    }
}
