use super::*;
use crate::policy::rig::{ask, prompt, terms};
use crate::policy::{Capabilities, Cause};

/// How a request is reviewed under these rules, where the policy alone would review it.
fn reviewed(rules: &[(&str, &str)]) -> Result<Review, Reason> {
    let rules: Vec<_> = rules.iter().map(|(when, then)| json!({ "when": when, "then": then })).collect();
    let policy = json!({ "rules": rules, "sampling": { "review": ["request"], "host_price": { "input": 1000, "output": 1000 } } });
    let mut params = prompt("Hello.");
    params["metadata"] = json!({ "purpose": "greet" });
    params["tools"] = json!([{ "name": "look" }]);
    let checked = ask(&policy, &params).unwrap();
    let cause = Some(Cause { method: "tools/call".to_owned(), name: Some("hello".to_owned()) });
    let asker = Asker {
        server: "docs".into(),
        principal: "ada".into(),
        capabilities: Capabilities::ALL,
        cause,
        trace: None,
    };
    let facts = Facts {
        asker: &asker,
        profile: &checked.profile,
        phase: Phase::Request,
        request: &checked.params,
        response: None,
        round: 2,
        cost: checked.profile.ceiling,
        allowed_earlier: false,
    };
    review(&terms(&policy).policy, &facts, &mut Findings::default()).map_err(|refusal| refusal.reason)
}

#[test]
fn every_documented_variable_can_be_read() {
    let conditions = [
        r#"kind == "sampling" && phase == "request" && server == "docs" && principal == "ada""#,
        r#"cause.method == "tools/call" && cause.name == "hello" && purpose == "greet""#,
        r#"request.maxTokens + 1 > 50 && response == null && request.messages.exists(m, m.content.text.contains("Hell"))"#,
        r#""look" in tools && round == 2 && warnings.size() == 0 && !has(request.temperature)"#,
        "tokens > 50 && tokens < 100.5 && usd > 0.05 && usd < 1",
    ];
    for condition in conditions {
        assert_eq!(reviewed(&[(condition, "allow")]), Ok(Review::Allowed), "{condition}");
    }
}

#[test]
fn the_first_match_wins() {
    assert_eq!(reviewed(&[("false", "refuse")]), Ok(Review::Grantable));
    assert_eq!(reviewed(&[("true", "review"), ("true", "refuse")]), Ok(Review::Required));
    assert_eq!(reviewed(&[("false", "allow"), ("true", "refuse")]), Err(Reason::NotAllowed));
}

#[test]
fn a_rule_that_fails_waives_nothing() {
    for broken in ["request.missing > 1", "1 / 0 == 1", "round"] {
        assert_eq!(reviewed(&[(broken, "allow")]), Ok(Review::Required), "{broken}");
        assert_eq!(reviewed(&[(broken, "refuse"), ("true", "allow")]), Ok(Review::Required), "{broken}");
        assert_eq!(reviewed(&[(broken, "allow"), ("true", "refuse")]), Err(Reason::NotAllowed), "{broken}");
    }
}
