use serde_json::json;

use super::*;
use crate::policy::check_answer;
use crate::policy::rig::{answer, ask, form, terms};
use crate::wire::Reason;

fn fits(field: &Value, value: &Value) -> bool {
    let filled = json!({ "action": "accept", "content": { "x": value } });
    answer(&json!({}), &form(&json!({ "x": field })), &filled)
        .inspect_err(|e| assert_eq!(e.reason, Reason::InvalidAnswer))
        .is_ok()
}

fn with_definitions(definitions: &Value, field: &Value) -> Value {
    json!({ "message": "m", "requestedSchema": { "type": "object", "$defs": definitions, "properties": { "x": field } } })
}

#[test]
fn an_answer_must_fit_each_kind_of_field() {
    let titled = json!([{ "const": "a", "title": "A" }, { "const": "b", "title": "B" }]);
    let cases = [
        (json!({ "type": "string", "minLength": 2, "maxLength": 3 }), json!("éé"), json!("abcd")),
        (json!({ "type": "string", "pattern": "^[a-z]+$" }), json!("abc"), json!("ABC")),
        (json!({ "type": "integer", "minimum": 1, "maximum": 5 }), json!(5.0), json!(2.5)),
        (json!({ "type": "boolean" }), json!(false), json!("false")),
        (json!({ "type": "string", "oneOf": titled }), json!("b"), json!("B")),
        (
            json!({ "type": "array", "maxItems": 1, "items": { "anyOf": titled } }),
            json!(["a"]),
            json!(["a", "b"]),
        ),
        (json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }), json!(null), json!(1)),
    ];
    for (field, good, bad) in cases {
        assert!(fits(&field, &good) && !fits(&field, &bad), "{field}");
    }
}

#[test]
fn a_sloppy_schema_still_takes_answers() {
    let fields = [
        json!({ "type": "string", "required": true, "title": null, "minLength": "2" }),
        json!({ "type": "string", "pattern": "^(?!\\.)[a-z]+$" }),
        json!({ "type": "string", "pattern": "(?i)\\Aabc\\z" }),
        json!({ "type": [], "enum": ["abc", "abc"] }),
        json!({ "type": "text", "$id": "https://example.com/x", "$schema": "https://example.com/dialect" }),
    ];
    for field in fields {
        assert!(fits(&field, &json!("abc")), "{field}");
    }
    assert!(fits(&json!({ "type": "string" }), &json!(null)), "an optional field may be null");
}

#[test]
fn a_refusal_does_not_quote_the_answer() {
    let filled = json!({ "action": "accept", "content": { "x": "private", "private2": 1 } });
    let refusal =
        answer(&json!({}), &form(&json!({ "x": { "enum": ["a"] } })), &filled).unwrap_err().to_string();
    assert!(
        refusal.contains("the field x must be one of the choices") && !refusal.contains("private"),
        "{refusal}"
    );
}

#[test]
fn references_that_multiply_are_refused_and_those_that_recur_are_not() {
    let twice =
        |level: usize| json!({ "allOf": vec![json!({ "$ref": format!("#/$defs/{}", level + 1) }); 8] });
    let bomb: Map<_, _> = (0..14)
        .map(|level| (level.to_string(), twice(level)))
        .chain([("14".to_owned(), json!({}))])
        .collect();
    let refused = ask(&json!({}), &with_definitions(&bomb.into(), &json!({ "$ref": "#/$defs/0" })));
    assert_eq!(refused.unwrap_err().reason, Reason::Malformed);

    let node = json!({ "n": { "type": "object", "properties": { "next": { "$ref": "#/$defs/n" } } } });
    let checked = ask(&json!({}), &with_definitions(&node, &json!({ "$ref": "#/$defs/n" }))).unwrap();
    assert!(checked.profile.findings.warnings[0].contains("nested"));
}

#[test]
fn a_pattern_that_would_backtrack_for_ever_gets_its_verdict() {
    assert!(!fits(
        &json!({ "type": "string", "pattern": "^(a+)+$" }),
        &json!(format!("{}!", "a".repeat(5000)))
    ));
}

#[test]
fn an_answer_passes_if_either_reading_of_its_pattern_takes_it() {
    let cases: [(&str, &[&str], &[&str]); 8] = [
        (r"^\w+$", &["Jose", "José", "山田"], &["José!", "a b"]),
        (r"^\d{3}$", &["123", "١٢٣"], &["12", "abc"]),
        (r"\bé\b", &["un é ici", "aéa"], &["e"]),
        (r"^\W+$", &["!?", "é"], &["e"]),
        (r"^\s$", &["\u{feff}", "\u{85}"], &["a"]),
        (r"^[[:alpha:]]+$", &["abc"], &["a1"]),
        (r"^\p{L}+$", &["José"], &["J0sé"]),
        // Its Unicode reading is too large to compile.
        (r"^[\w-]{1,255}$", &["a-b", "José"], &["a b", ""]),
    ];
    for (pattern, good, bad) in cases {
        let field = json!({ "type": "string", "pattern": pattern });
        good.iter().for_each(|text| assert!(fits(&field, &json!(text)), "{pattern} {text}"));
        bad.iter().for_each(|text| assert!(!fits(&field, &json!(text)), "{pattern} {text}"));
    }
}

#[test]
fn a_second_reading_makes_no_valid_answer_invalid() {
    let either = json!({ "oneOf": [{ "pattern": r"^\w$" }, { "pattern": r"^\W$" }] });
    assert!(fits(&either, &json!("é")) && fits(&json!({ "not": { "pattern": r"^\w$" } }), &json!("é")));
}

#[test]
fn a_very_long_form_warns() {
    let fields: Map<_, _> =
        (0..=MANY_FIELDS).map(|n| (format!("f{n}"), json!({ "type": "string" }))).collect();
    assert_eq!(
        ask(&json!({}), &form(&fields.into())).unwrap().profile.findings.warnings,
        ["the form is very long"]
    );
}

#[test]
fn a_pattern_that_is_left_out_makes_no_valid_answer_invalid() {
    let either = json!({ "oneOf": [{ "pattern": "^(?!a)b" }, { "pattern": "^a" }] });
    assert!(fits(&either, &json!("a")) && fits(&json!({ "not": { "pattern": "^(?=x)" } }), &json!("a")));
}

#[test]
fn a_reference_may_name_an_anchor() {
    let definitions = json!({ "key": { "$anchor": "k", "format": "password" } });
    let refusal = ask(&json!({}), &with_definitions(&definitions, &json!({ "$ref": "#k" }))).unwrap_err();
    assert_eq!(refusal.reason, Reason::SecretField);
}

#[test]
fn the_deepest_form_can_be_read_back_from_a_record() {
    let deep = (0..80).fold(json!(1), |inner, _| json!([inner]));
    let chain: Map<_, _> = (0..29)
        .map(|link| (link.to_string(), json!({ "$ref": format!("#/$defs/{}", link + 1) })))
        .chain([("29".to_owned(), json!({ "type": "string", "default": deep }))])
        .collect();
    let checked = ask(&json!({}), &with_definitions(&chain.into(), &json!({ "$ref": "#/$defs/0" }))).unwrap();
    let record = json!({ "asks": [{ "profile": checked.profile }] });
    assert_eq!(serde_json::from_str::<Value>(&record.to_string()).unwrap(), record);
}

#[test]
fn a_format_refuses_what_is_plainly_something_else() {
    let cases: [(&str, &[&str], &[&str]); 5] = [
        (
            "email",
            &["ada@example.com", "zoë@münchen.example", "root@localhost"],
            &["ada", "ada@", "a b@c.org"],
        ),
        ("uri", &["https://example.com/é", "urn:isbn:0451450523"], &["example.com", "https://"]),
        ("date", &["2028-02-29"], &["2027-02-29", "02/01/2027", "20270102", "2027-01-02T10:00:00Z"]),
        (
            "date-time",
            &["2027-01-02T10:00:00Z", "2027-01-02t10:00:00.5+02:00", "2027-01-02T10:00"],
            &["2027-01-02", "2027-01-02T25:00:00Z", "tomorrow"],
        ),
        ("uuid", &["not a format of MCP's"], &[]),
    ];
    for (format, good, bad) in cases {
        let field = json!({ "type": "string", "format": format });
        good.iter().for_each(|text| assert!(fits(&field, &json!(text)), "{text}"));
        bad.iter().for_each(|text| assert!(!fits(&field, &json!(text)), "{text}"));
    }
}

#[test]
fn only_an_optional_field_with_a_format_may_be_empty() {
    let mut params = form(&json!({ "x": { "type": "string", "format": "email" } }));
    let filled = json!({ "action": "accept", "content": { "x": "" } });
    assert!(answer(&json!({}), &params, &filled).is_ok());
    params["requestedSchema"]["required"] = json!(["x"]);
    assert_eq!(answer(&json!({}), &params, &filled).unwrap_err().reason, Reason::InvalidAnswer);
}

#[test]
fn a_choice_between_formats_takes_either() {
    assert!(fits(&json!({ "oneOf": [{ "format": "ipv4" }, { "format": "ipv6" }] }), &json!("::1")));
    assert!(fits(
        &json!({ "oneOf": [{ "format": "email" }, { "format": "uri" }] }),
        &json!("mailto:a@b.org")
    ));
}

#[test]
fn references_cannot_multiply_what_is_left_out_either() {
    let definitions = json!({ "a": { "$anchor": "a", "unknown": vec![0; 50_000] } });
    let field = json!({ "allOf": vec![json!({ "$ref": "#a" }); 5000] });
    assert_eq!(
        ask(&json!({}), &with_definitions(&definitions, &field)).unwrap_err().reason,
        Reason::Malformed
    );
}

#[test]
fn a_number_beyond_any_double_is_not_taken_for_an_empty_field() {
    let asked = ask(&json!({}), &form(&json!({ "x": { "type": "number", "maximum": 5 } }))).unwrap();
    let filled = r#"{"action":"accept","content":{"x":1e400}}"#.into();
    let refusal = check_answer(&terms(&json!({})), &asked.profile, &filled).unwrap_err();
    assert_eq!(refusal.reason, Reason::InvalidAnswer);
}

#[test]
fn a_small_form_cannot_make_a_large_record() {
    let long = json!({ "type": "string", "description": "x".repeat(1000) });
    let fields = |count| {
        let fields: Map<_, _> =
            (0..count).map(|n| (format!("f{n}"), json!({ "$ref": "#/$defs/long" }))).collect();
        expand::expand(&json!({ "type": "object", "properties": fields, "$defs": { "long": long } }))
    };
    assert!(fields(40).is_ok());
    assert!(fields(100).is_err());
}

#[test]
fn a_form_with_a_pattern_or_a_reference_is_not_plain() {
    let is_plain =
        |key: &str| Form::is_plain_json(format!(r#"{{"properties":{{"a":{{"{key}":"x"}}}}}}"#).as_bytes());
    assert!(is_plain("title"));
    assert!(!["pattern", "$ref", "$dynamicRef", "\\u0024ref"].into_iter().any(is_plain));
}

#[test]
fn the_last_day_of_the_calendar_is_a_date_time() {
    assert!(fits(&json!({ "type": "string", "format": "date-time" }), &json!("9999-12-31T23:59:59Z")));
}
