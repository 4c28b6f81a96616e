//! Small messages, asks and answers.

#![expect(clippy::needless_pass_by_value, reason = "tests pass fresh `json!` values")]

use serde_json::{Value, json};

pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";
pub const SAMPLING: &str = "sampling/createMessage";
pub const ELICITATION: &str = "elicitation/create";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

pub fn all_capabilities() -> Value {
    json!({ "sampling": { "tools": {} }, "elicitation": { "form": {}, "url": {} } })
}

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

pub fn response(id: impl Into<Value>, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "result": result })
}

pub fn cancellation(id: impl Into<Value>) -> Value {
    notification("notifications/cancelled", json!({ "requestId": id.into() }))
}

/// An ask is its method and params, as in `inputRequests`.
pub fn ask_of(method: &str, params: Value) -> Value {
    json!({ "method": method, "params": params })
}

pub fn sampling(prompt: &str) -> Value {
    let message = json!({ "role": "user", "content": { "type": "text", "text": prompt } });
    ask_of(SAMPLING, json!({ "messages": [message], "maxTokens": 50 }))
}

/// A form with one required text field, `name`.
pub fn form(message: &str) -> Value {
    let schema =
        json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
    ask_of(ELICITATION, json!({ "message": message, "requestedSchema": schema }))
}

/// A model's answer.
pub fn text(text: &str) -> Value {
    json!({ "role": "assistant", "content": { "type": "text", "text": text }, "model": "m-1", "stopReason": "endTurn" })
}

/// A person's answer to [`form`].
pub fn accept(name: &str) -> Value {
    json!({ "action": "accept", "content": { "name": name } })
}

/// The `data.reason` of a refusal, given the error or the whole response.
pub fn reason(refusal: &Value) -> &str {
    let reason = refusal.get("error").unwrap_or(refusal)["data"]["reason"].as_str();
    reason.unwrap_or_else(|| panic!("not a refusal: {refusal}"))
}

pub fn is_response_to(message: &Value, id: &Value) -> bool {
    message.get("method").is_none() && message.get("id") == Some(id)
}

/// `null` where `serde_json` cannot read the bytes.
pub(super) fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}
