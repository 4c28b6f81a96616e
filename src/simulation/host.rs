//! A host: its call, its patience, and the answers of its model and its user.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::faults::Fault;
use super::history::Seen;
use super::marks::marked;
use super::server::{Tool, number_in, text_of};
use super::world::World;
use super::{dialog, legacy, modern, task};
use crate::config::Phase;
use crate::flight::Carrier;

/// Far longer than all the stages of an ask together.
const FOR_EVER: Duration = Duration::from_mins(10);

/// SDKs end a call after about this many results, and a model would tire of `pending` by then.
pub const ROUNDS: usize = 16;

/// Makes one call, and tries it again if it fails.
pub async fn call(world: Rc<World>) {
    sleep(world.up_to(u64::from(world.plan.calls) * 500)).await;
    let tool = Tool::new(&world);
    for _ in 0..3 {
        let is_complete = match tool.carrier {
            Carrier::Request => legacy::call(&world, &tool).await,
            Carrier::Result => modern::call(&world, &tool).await,
            _ => task::call(&world, &tool).await,
        };
        if is_complete.is_some() || (!world.plan.is_calm() && world.one_in(4)) {
            return;
        }
        world.delay(3000).await;
    }
}

/// `None` if the caller gives up waiting for a response.
pub async fn patiently<T>(world: &World, response: impl Future<Output = T>) -> Option<T> {
    let (patience, seen) = if world.threatens(Fault::CallerGivesUp) {
        (world.up_to(2000), Seen::Fault(Fault::CallerGivesUp))
    } else {
        (FOR_EVER, Seen::Starved)
    };
    tokio::time::timeout(patience, response).await.inspect_err(|_| world.note(seen)).ok()
}

/// Puts an ask to the model or the user. `None` if they never answer.
pub async fn run(world: &Rc<World>, params: &Value) -> Option<Value> {
    if dialog::is_one(params) {
        return dialog::show(world, params).await;
    }
    world.note(Seen::HostRan(params.clone()));
    world.delay(500).await;
    if world.strikes(Fault::HostSilent) { None } else { Some(answer(world, params)) }
}

/// A new answer to these params. Its text is `answer-42`.
pub fn answer(world: &World, params: &Value) -> Value {
    if dialog::is_one(params) {
        return world.dialogs.repeat(params);
    }
    let prompt = number_in(text_of(params));
    if params.get("messages").is_none() {
        let is_valid = !world.strikes(Fault::MisfitForm);
        let field = if is_valid { "name" } else { "other" };
        return json!({ "action": "accept", "content": { field: write(world, prompt, is_valid) } });
    }
    let (text, ids) = generate(world, prompt, params.get("tools").is_some());
    let uses = ids
        .iter()
        .map(|id| json!({ "type": "tool_use", "id": id, "name": "search", "input": { "for": text } }));
    let content: Vec<_> = [json!({ "type": "text", "text": text })].into_iter().chain(uses).collect();
    let model = if world.strikes(Fault::SpoofedModel) { "small" } else { "hosts-own" };
    json!({ "role": "assistant", "model": model, "content": content })
}

/// What any model writes: a text, and the ids of its tool uses, which later turns use again.
pub fn generate(world: &World, prompt: u64, has_tools: bool) -> (String, &'static [&'static str]) {
    let is_valid = !(has_tools && world.strikes(Fault::DuplicateIdsInAnswer));
    let ids: &[&str] = match (has_tools, is_valid) {
        (false, _) => &[],
        (true, true) => world.pick(&[&[][..], &["a"], &["a", "b"]]).unwrap(),
        (true, false) => &["a", "a"],
    };
    (write(world, prompt, is_valid), ids)
}

fn write(world: &World, prompt: u64, is_valid: bool) -> String {
    let text = marked(world, Phase::Response, format!("answer-{}", world.number()));
    world.note(Seen::Answered { prompt, text: text.clone(), is_valid });
    text
}

pub fn request(id: u64, method: &str, params: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub fn response(request: &Value, result: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
}

pub fn cancellation(id: u64) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}
