//! A model API in the Chat Completions format. It knows what it really billed.

use serde_json::{Value, json};

use super::faults::Fault;
use super::history::Seen;
use super::host;
use super::server::number_in;
use super::world::{Reply, World, reply};

const INPUT: u64 = 20;
const OUTPUT: u64 = 25;

pub async fn serve(world: &World, request: &Value) -> Reply {
    let (text, model) =
        (request["messages"][0]["content"].as_str().unwrap(), request["model"].as_str().unwrap());
    let is_busy = world.strikes(Fault::ProviderBusy);
    world.note(Seen::ProviderRan {
        text: text.to_owned(),
        model: model.to_owned(),
        max_tokens: request["max_tokens"].as_u64().unwrap(),
        billed: if is_busy { 0 } else { INPUT + OUTPUT },
    });
    world.delay(500).await;
    if is_busy {
        return reply(world.pick(&[400, 429, 503]).unwrap(), &json!({}));
    } else if world.strikes(Fault::ProviderReplyLost) {
        return None;
    }

    let (text, ids) = host::generate(world, number_in(text), request.get("tools").is_some());
    let function = json!({ "name": "search", "arguments": json!({ "for": text }).to_string() });
    let calls: Vec<_> = ids.iter().map(|id| json!({ "id": id, "function": function })).collect();
    // It names a cheaper model, or one with no price.
    let model = match (world.strikes(Fault::SpoofedModel), model) {
        (true, "large") => "small",
        (true, _) => "unheard-of",
        (false, model) => model,
    };
    let choice = json!({ "message": { "content": text, "tool_calls": calls }, "finish_reason": "stop" });
    let usage = json!({ "prompt_tokens": INPUT, "completion_tokens": OUTPUT });
    reply(200, &json!({ "model": model, "choices": [choice], "usage": usage }))
}
