use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::*;
use crate::properties::skim::agrees_with_serde_json;
use crate::wire::arbitrary::{ON_MANY_LINES, asking_message, frame, plain_message, seeded, written};

fn any_frame() -> impl Strategy<Value = String> {
    written(frame(prop_oneof![plain_message(), asking_message()]), ON_MANY_LINES)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn the_skimmer_finds_the_ask_in_every_carrier(json in written(frame(asking_message()), ON_MANY_LINES)) {
        prop_assert!(agrees_with_serde_json(json.as_bytes()).unwrap().messages().iter().all(Message::carries_asks));
    }

    #[test]
    fn the_skimmer_finds_no_ask_where_there_is_none(json in written(frame(plain_message()), ON_MANY_LINES)) {
        prop_assert!(!agrees_with_serde_json(json.as_bytes()).unwrap().messages().iter().any(Message::carries_asks));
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
        agrees_with_serde_json(&json);
    }
}

#[test]
fn no_ask_hides_behind_the_key_that_serde_json_reserves() {
    let hidden = |json: Value| json!({ "$serde_json::private::RawValue": json.to_string() });
    for message in [
        hidden(json!({ "id": 1, "method": Kind::Sampling.method() })),
        json!({ "id": 1, "result": hidden(json!({ "inputRequests": {} })) }),
        json!({ "id": 1, "error": hidden(json!({ "data": { "elicitations": [] } })) }),
        json!({ "id": 1, "error": { "data": hidden(json!({ "elicitations": [] })) } }),
    ] {
        assert_eq!(Frame::parse(message.to_string().into()).unwrap_err(), Unreadable::ReservedKey);
    }
    let deep_in_a_result = json!({ "id": 1, "result": { "structuredContent": hidden(json!(1)) } });
    assert!(agrees_with_serde_json(deep_in_a_result.to_string().as_bytes()).is_some());
}

#[test]
fn ids_are_equal_as_a_javascript_peer_sees_them() {
    assert_eq!(IdKey::of(b"7"), IdKey::of(b"7.0"));
    assert_eq!(IdKey::of(br#""a""#), IdKey::of(br#""\u0061""#));
    assert_ne!(IdKey::of(b"7"), IdKey::of(br#""7""#));
}

#[test]
fn brackets_must_match_at_any_depth() {
    let parse = |nested: &str| Frame::parse(format!(r#"{{"id":1,"result":{{"a":{nested}}}}}"#).into());
    for depth in [1, 62, 63, 64, 65, 126, 127, 128, 200] {
        let brackets = (0..depth).map(|level| if level % 3 == 0 { (r#"{"k":"#, "}") } else { ("[", "]") });
        let (openers, mut closers): (String, Vec<_>) = brackets.unzip();
        closers.reverse();
        assert!(parse(&format!("{openers}0{}", closers.concat())).is_ok(), "{depth}");
        for level in 0..depth {
            let mut wrong = closers.clone();
            wrong[level] = if wrong[level] == "]" { "}" } else { "]" };
            assert!(parse(&format!("{openers}0{}", wrong.concat())).is_err(), "{level} of {depth}");
        }
    }
}
