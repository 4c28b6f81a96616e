use proptest::prelude::*;

use super::*;
use crate::wire::arbitrary::{seeded, value, written};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_digest_is_that_of_the_canonical_form_however_it_is_written(json in written(value(), &["", " ", "\n"])) {
        let mut value: Value = serde_json::from_str(&json).unwrap();
        prop_assert_eq!(&Node::parse(json.as_bytes()).unwrap().to_value(), &value);
        value.sort_all_objects();
        let canonical = value.to_string();
        for spelling in [&json, &canonical] {
            prop_assert_eq!(Node::parse(spelling.as_bytes()).unwrap().digest(), Digest::of(&canonical));
        }
    }
}

#[test]
fn a_string_or_key_is_read_only_if_a_strict_parser_would_read_it() {
    let long = "x".repeat(70);
    let insides = [
        "",
        "é",
        "\n",
        "\0",
        "\u{7f}",
        r"\n",
        r"\q",
        r"\u12",
        r"\u00e9",
        "\\n\t",
        r"\ud800",
        r"\ud800\q",
        "\\ud800\n",
    ];
    for inside in insides.iter().flat_map(|inside| [format!("{inside}{long}"), format!("{long}{inside}")]) {
        for json in [format!(r#"["{inside}"]"#), format!(r#"{{"{inside}":1}}"#)] {
            let is_json = serde_json::from_str::<IgnoredAny>(&json).is_ok();
            assert_eq!(Node::parse(json.as_bytes()).is_ok(), is_json, "{json}");
        }
    }
}

#[test]
fn a_long_text_has_the_digest_of_its_canonical_form() {
    let texts: Vec<_> = (0..3000).step_by(97).map(|length| "x".repeat(length)).collect();
    let json = Value::from(texts).to_string();
    assert_eq!(Node::parse(json.as_bytes()).unwrap().digest(), Digest::of(&json));
}
