use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;
use crate::properties::decision::says_only_what_was_sent;
use crate::wire::arbitrary::{ON_MANY_LINES, seeded, text, value, written};

fn approval() -> impl Strategy<Value = Value> {
    (text(), select(vec!["once", "session", "always"]), value(), value()).prop_map(|(text, scope, edit, other)| {
        json!({ "other": other, "id": text, "by": text, "scope": scope, "edit": edit, "decision": "approve" })
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_approval_approves_however_it_is_written(json in written(approval(), ON_MANY_LINES)) {
        prop_assert_eq!(says_only_what_was_sent(json.as_bytes()).unwrap().choice, Choice::Approve);
    }
}

#[test]
fn a_deciding_key_twice_or_in_another_spelling_decides_nothing() {
    for member in [
        r#""Edit":{}"#,
        r#""ID":"apr_other""#,
        r#""Decision":"decline""#,
        r#""decision":"approve""#,
        r#""digeſt":"""#,
    ] {
        let why = Decision::parse(format!(r#"{{"decision":"approve",{member}}}"#).as_bytes()).unwrap_err();
        assert!(why.contains("twice or in another spelling"), "{member}: {why}");
    }
}
