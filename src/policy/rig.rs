//! What the tests of the checks share.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Capabilities, CheckedAnswer, CheckedAsk, check_answer, check_ask};
use crate::config::{Source, Terms};
use crate::wire::{Kind, Refusal};

pub fn terms(policy: &Value) -> Arc<Terms> {
    let config = json!({
        "providers": { "local": { "kind": "openai", "base_url": "http://localhost/v1" } },
        "models": [{ "name": "m", "provider": "local" }],
        "policy": policy,
    });
    Source::default().parse(&config.to_string(), &|_| None).unwrap().default_terms
}

pub fn prompt(text: &str) -> Value {
    json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }], "maxTokens": 50 })
}

pub fn form(properties: &Value) -> Value {
    json!({ "message": "Fill this in.", "requestedSchema": { "type": "object", "properties": properties } })
}

pub fn ask(policy: &Value, params: &Value) -> Result<CheckedAsk, Refusal> {
    let kind = if params.get("messages").is_some() { Kind::Sampling } else { Kind::Elicitation };
    check_ask(&terms(policy), Capabilities::ALL, kind, &params.to_string().into())
}

pub fn answer(policy: &Value, params: &Value, result: &Value) -> Result<CheckedAnswer, Refusal> {
    check_answer(&terms(policy), &ask(policy, params).unwrap().profile, &result.to_string().into())
}

pub fn parsed(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap()
}

/// Something with the shape of a credential. It is put together here, so that scanners find none in the source.
pub fn fake(prefix: &str, length: usize) -> String {
    prefix.chars().chain("Q7ZK2M9XW4TB6NR3".chars().cycle().take(length)).collect()
}
