use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::wire::arbitrary::{ON_MANY_LINES, seeded, text, value, written};

/// An object with another at `outer`, and a key that the inner one may or may not have.
fn document() -> impl Strategy<Value = (String, String)> {
    let inner = prop::collection::vec((text(), value()), 0..5).prop_map(Value::from_iter);
    let document =
        (value(), inner, value()).prop_map(|(a, inner, z)| json!({ "a": a, "outer": inner, "z": z }));
    (written(document, ON_MANY_LINES), text())
}

fn read(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap()
}

/// The bytes of every value but the one at `outer` and `key`.
fn others<'a>(json: &'a [u8], key: &str) -> Vec<&'a [u8]> {
    let inner = members(get(json, &["outer"]).unwrap()).into_iter().filter(|(own, _)| own != key);
    members(json).into_iter().filter(|(own, _)| own != "outer").chain(inner).map(|(_, value)| value).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn setting_changes_one_value_and_no_other_byte((json, key) in document(), new in value()) {
        let (json, written) = (json.as_bytes(), new.to_string());
        let (edited, mut expected) = (set(json, &["outer", &key], &written), read(json));
        expected["outer"][&key] = new;
        prop_assert_eq!(read(&edited).to_string(), expected.to_string());
        prop_assert_eq!(others(&edited, &key), others(json, &key));
        if let Some(old) = get(json, &["outer", &key]) {
            prop_assert_eq!(set(&edited, &["outer", &key], old), json);
        }
    }

    #[test]
    fn removing_leaves_every_other_value_as_it_was_written((json, key) in document()) {
        let json = json.as_bytes();
        let (edited, mut expected) = (remove(json, &["outer", &key]), read(json));
        expected["outer"].as_object_mut().unwrap().shift_remove(&key);
        prop_assert_eq!(read(&edited).to_string(), expected.to_string());
        prop_assert_eq!(others(&edited, &key), others(json, &key));
    }

    #[test]
    fn a_line_has_one_break_and_the_same_meaning(json in written(value(), ON_MANY_LINES)) {
        let mut line = Vec::new();
        push_line(&mut line, json.as_bytes());
        prop_assert_eq!(memchr::memchr2(b'\n', b'\r', &line), Some(json.len()));
        prop_assert_eq!(read(&line), read(json.as_bytes()));
    }
}

#[test]
fn setting_makes_the_objects_on_its_way() {
    assert_eq!(set(br#"{"a":null }"#, &["a", "b"], "1"), r#"{"a":{"b":1} }"#);
    assert_eq!(set(b"{ }", &["a", "b"], "1"), r#"{"a":{"b":1} }"#);
}
