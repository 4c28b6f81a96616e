use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::*;
use crate::wire::arbitrary::{ON_MANY_LINES, frame, plain_message, seeded, text, value, written};

fn asking_message() -> impl Strategy<Value = Value> {
    let method = select(vec![Kind::Sampling.method(), Kind::Elicitation.method()]);
    (0..5, method, text(), value()).prop_map(|(shape, method, key, value)| {
        let requests = json!({ key: { "method": method, "params": value } });
        let error = json!({ "message": value, "data": { "elicitations": [value] } });
        match shape {
            0 => json!({ "params": { "a": value }, "method": method, "id": 1 }),
            1 => json!({ "id": 1, "result": { "a": value, "inputRequests": requests } }),
            2 => json!({ "method": "notifications/tasks", "params": { "inputRequests": requests, "a": value } }),
            3 => json!({ "error": error, "id": 1 }),
            _ => json!({ "id": 1, "result": { "status": "failed", "error": error } }),
        }
    })
}

fn any_frame() -> impl Strategy<Value = String> {
    written(frame(prop_oneof![plain_message(), asking_message()]), ON_MANY_LINES)
}

/// For each message, whether a host that reads it with `serde_json` finds an ask in it.
fn asks_by_serde(frame: &Value) -> Vec<bool> {
    let in_error = |holder: &Value| !holder["error"]["data"]["elicitations"].is_null();
    let has_ask = |message: &Value| {
        [Kind::Sampling, Kind::Elicitation].iter().any(|kind| message["method"] == kind.method())
            || in_error(message)
            || [&message["result"], &message["params"]]
                .iter()
                .any(|body| !body["inputRequests"].is_null() || in_error(body))
    };
    frame.as_array().map_or(std::slice::from_ref(frame), Vec::as_slice).iter().map(has_ask).collect()
}

fn asks_by_skimming(json: &[u8]) -> Result<Vec<bool>, Unreadable> {
    Ok(Frame::parse(Bytes::copy_from_slice(json))?.messages().iter().map(Message::carries_asks).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn the_skimmer_finds_exactly_the_asks_that_serde_json_finds(json in any_frame()) {
        prop_assert_eq!(asks_by_skimming(json.as_bytes()), Ok(asks_by_serde(&serde_json::from_str(&json)?)));
    }

    #[test]
    fn no_damage_hides_an_ask_from_the_skimmer_alone(
        json in any_frame(),
        at in any::<Index>(),
        removed in 0..3_usize,
        added in select(vec!["", "\"", "\\", ",", "}", "]", "\"method\":null,", "\"result\":{},", "\"error\":1,", "\"data\":0,"]),
    ) {
        let mut json = json.into_bytes();
        let at = at.index(json.len());
        json.splice(at..json.len().min(at + removed), added.bytes());
        if let (Ok(skimmed), Ok(read)) = (asks_by_skimming(&json), serde_json::from_slice(&json)) {
            prop_assert!(asks_by_serde(&read).iter().zip(skimmed).all(|(by_serde, skimmed)| skimmed || !by_serde));
        }
    }

    #[test]
    fn a_frame_that_is_left_alone_keeps_its_bytes(json in written(frame(plain_message()), ON_MANY_LINES)) {
        let passed = Frame::parse(json.clone().into())?.filter_map(Some).unwrap();
        prop_assert_eq!(passed.bytes(), &json);
    }
}

#[test]
fn ids_are_equal_as_a_javascript_peer_sees_them() {
    assert_eq!(IdKey::of(b"7"), IdKey::of(b"7.0"));
    assert_eq!(IdKey::of(br#""a""#), IdKey::of(br#""\u0061""#));
    assert_ne!(IdKey::of(b"7"), IdKey::of(br#""7""#));
}
