//! The skimmer sees what any other parser would see, or refuses the message.

use assent::wire::{Frame, Kind, Message, Salvaged, Unreadable, meta};
use bytes::Bytes;
use serde_json::Value;

use super::reading::{EXACTLY, LOOSELY, Matcher, all_at, is_reserved, items, raw, text};

/// Returns the frame, if the skimmer takes it.
pub fn agrees_with_serde_json(bytes: &[u8]) -> Option<Frame> {
    let frame = match Frame::parse(Bytes::copy_from_slice(bytes)) {
        Ok(frame) => frame,
        Err(why) => {
            let blames_syntax =
                matches!(why, Unreadable::NotUtf8 | Unreadable::Syntax(_) | Unreadable::BadString);
            assert!(!(blames_syntax && raw(bytes).is_some()), "valid JSON was refused: {why}");
            let id = Salvaged::from_whole(bytes).id;
            assert!(id.is_none_or(|id| raw(id.json()).is_some()), "the salvaged id would break its error");
            return None;
        }
    };
    assert_eq!(frame.clone().filter_map(Some).unwrap().bytes(), bytes, "passing it on changed it");

    // The skimmer does not look inside a string, so that is the one place where it may miss a fault.
    assert!(raw(&with_empty_strings(bytes)).is_some(), "broken JSON was taken");
    if let Ok(tree) = serde_json::from_slice::<Value>(bytes) {
        let messages = tree.as_array().map_or(std::slice::from_ref(&tree), Vec::as_slice);
        let hides = |(skimmed, tree): (&Message, _)| has_ask(tree) && !skimmed.carries_asks();
        assert!(!frame.messages().iter().zip(messages).any(hides), "a host would find an ask in it");
    }
    if let Some(json) = raw(bytes).filter(|_| !is_reserved(bytes)) {
        let messages = items(json).unwrap_or_else(|| vec![json]);
        assert_eq!(frame.messages().len(), messages.len());
        frame.messages().iter().zip(messages).for_each(|(skimmed, json)| finds_the_same(skimmed, json));
    }
    Some(frame)
}

/// As a host would see it that reads the message into a tree.
fn has_ask(message: &Value) -> bool {
    let in_error = |holder: &Value| !holder["error"]["data"]["elicitations"].is_null();
    let in_body = |body: &Value| !body["inputRequests"].is_null() || in_error(body);
    [Kind::Sampling, Kind::Elicitation].iter().any(|kind| message["method"] == kind.method())
        || in_error(message)
        || in_body(&message["result"])
        || in_body(&message["params"])
}

fn finds_the_same(message: &Message, json: &str) {
    // What the skimmer found must be the only thing that any parser could find at any of these paths.
    let check = |skimmed: Option<&[u8]>, paths: &[&[&str]], matches: Matcher| {
        let read = paths.iter().flat_map(|path| all_at(json, path, matches)).map(str::as_bytes);
        assert_eq!(Vec::from_iter(skimmed), read.collect::<Vec<_>>(), "at {paths:?}");
    };
    check(message.raw_id(), &[&["id"]], LOOSELY);
    check(message.params(), &[&["params"]], LOOSELY);
    check(message.result(), &[&["result"]], LOOSELY);
    check(message.error(), &[&["error"]], LOOSELY);
    check(message.input_requests(), &[&["result", "inputRequests"], &["params", "inputRequests"]], LOOSELY);
    check(message.request_state(), &[&["result", "requestState"], &["params", "requestState"]], LOOSELY);
    check(message.input_responses(), &[&["params", "inputResponses"]], LOOSELY);
    check(message.capabilities(), &[&["params", "_meta", meta::CAPABILITIES]], EXACTLY);
    check(message.progress_token(), &[&["params", "_meta", "progressToken"]], EXACTLY);
    check(None, &[&["result", "result", "inputRequests"], &["params", "result", "inputRequests"]], LOOSELY);
    let in_errors: &[&[&str]] = &[
        &["error", "data", "elicitations"],
        &["result", "error", "data", "elicitations"],
        &["params", "error", "data", "elicitations"],
    ];
    check(message.elicitations().map(|(list, _)| list), in_errors, LOOSELY);

    let methods = all_at(json, &["method"], LOOSELY);
    assert_eq!(methods.len(), usize::from(!message.is_response()));
    if let Some(method) = methods.into_iter().find_map(text) {
        assert_eq!(message.method().as_deref(), Some(&*method));
        let mut named = [Kind::Sampling, Kind::Elicitation].into_iter();
        if let Some(kind) = named.find(|kind| LOOSELY(&method, kind.method())) {
            assert_eq!(message.ask(), Some(kind));
        }
    }
}

fn with_empty_strings(json: &[u8]) -> Vec<u8> {
    let (mut kept, mut bytes, mut in_string) = (Vec::new(), json.iter(), false);
    while let Some(&byte) = bytes.next() {
        in_string ^= byte == b'"';
        if byte == b'"' || !in_string {
            kept.push(byte);
        } else if byte == b'\\' {
            bytes.next();
        }
    }
    kept
}
