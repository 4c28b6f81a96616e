//! The inbox as plain HTTP. `interop/test_inbox*.py` drive it in a browser.

use serde_json::{Value, json};

use crate::rig::http::Request;
use crate::rig::{Rig, Setup, accept, form, in_each, reviewing, sampling};

fn post(request: Request, approval: &Value, fields: &[(&str, &str)]) -> Request {
    let mut body = url::form_urlencoded::Serializer::new(String::new());
    body.append_pair("decision", "approve").append_pair("digest", approval["digest"].as_str().unwrap());
    request.body(body.extend_pairs(fields).finish())
}

fn page_of(approval: &Value) -> String {
    format!("/approvals/{}", approval["id"].as_str().unwrap())
}

#[tokio::test]
async fn pages_need_credentials_and_show_a_prompt_as_text() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    let _ask = rig.ask(sampling("<b>bold\u{202e}")).await;
    let [approval] = rig.approvals().await;
    let page = page_of(&approval);
    for path in ["/", "/history", "/receipts", "/grants", "/sessions", "/spend", &page] {
        assert_eq!(rig.admin_anonymous("GET", path).send().await.status, 401, "{path}");
        assert_eq!(rig.admin("GET", path).send().await.status, 200, "{path}");
    }
    let html = rig.admin("GET", &page).send().await.text().await;
    assert!(html.contains("&lt;b&gt;bold<mark>U+202E</mark>"), "{html}");
}

#[tokio::test]
async fn a_review_link_edits_from_its_own_origin_only_and_then_shows_nothing() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    let [approval] = rig.approvals().await;
    let link = approval["review_url"].as_str().unwrap();
    let edit = post(Request::new("POST", link), &approval, &[("words", "Name a\r\nshape.")]);
    for (name, value) in [("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")] {
        assert_eq!(edit.clone().header(name, value).send().await.status, 403);
    }
    assert_eq!(edit.send().await.status, 303);
    assert_eq!(rig.asked(&mut ask).await["messages"][0]["content"]["text"], "Name a\nshape.");
    assert_eq!(rig.receipt_of("approved").await["actor"], "link");
    assert!(!Request::new("GET", link).send().await.text().await.contains("Name a"));
}

#[tokio::test]
async fn an_approver_answers_a_form_for_a_host_that_can_show_none() {
    in_each(Setup::ERAS, async |setup| {
        let config = json!({ "policy": { "elicitation": { "answer_with": "approver" } } });
        let mut rig = Rig::start_with(setup, config, json!({})).await;
        let mut ask = rig.ask(form("Who?")).await;
        let [approval] = rig.approvals().await;
        let answer = post(rig.admin("POST", &page_of(&approval)), &approval, &[("f0", "Ada")]);
        assert_eq!(answer.send().await.status, 303);
        assert_eq!(rig.outcome(&mut ask).await, Ok(accept("Ada")));
    })
    .await;
}

#[tokio::test]
async fn guesses_at_a_token_are_limited_and_lock_no_long_token_out() {
    let approvers = json!([{ "name": "ops", "token": "short", "role": "approve" }]);
    let rig = Rig::unconnected(Setup::MODERN, json!({ "admin": { "approvers": approvers } })).await;
    let ways = |token: &str| {
        let bearer =
            |path| rig.admin_anonymous("GET", path).header("authorization", &format!("Bearer {token}"));
        let form = || rig.admin_anonymous("POST", "/sign-in").body(format!("token={token}"));
        [form(), bearer("/v1/approvals"), bearer("/"), bearer("/v1/other")]
    };
    assert_eq!(ways("short")[0].clone().send().await.status, 303);
    for guess in (0..5).flat_map(|guess| ways(&guess.to_string())) {
        assert_eq!(guess.send().await.status, 401);
    }
    for guess in ways("wrong").into_iter().chain(ways("short")) {
        let reply = guess.send().await;
        assert!(reply.status == 429 && reply.header("retry-after") == Some("60"));
    }
    assert_eq!(rig.admin("GET", "/v1/approvals").send().await.status, 200);
    rig.assent.logged("wrong tokens").await;
}

#[tokio::test]
async fn every_form_needs_an_approver_by_token_and_by_cookie() {
    const AUDITOR: &str = "the-auditors-token-0123456789";
    let approvers = json!([{ "name": "eve", "token": AUDITOR, "role": "audit" }]);
    let rig = Rig::unconnected(Setup::MODERN, json!({ "admin": { "approvers": approvers } })).await;
    let signed_in = rig.admin_anonymous("POST", "/sign-in").body(format!("token={AUDITOR}")).send().await;
    let home = format!("/{}", signed_in.header("location").unwrap());
    let cookie = signed_in.header("set-cookie").unwrap().split(';').next().unwrap();
    assert_eq!(rig.admin_anonymous("GET", &home).header("cookie", cookie).send().await.status, 200);

    for form in ["approvals/a", "grants/a/revoke", "sessions/a/revoke", "blocks", "blocks/lift", "unknown"] {
        let at_root = rig.admin_anonymous("POST", &format!("/{form}"));
        let at_home = rig.admin_anonymous("POST", &format!("{home}{form}"));
        let bearer = format!("Bearer {AUDITOR}");
        for (request, status) in [
            (at_root.clone(), 401),
            (at_home.clone(), 401),
            (at_root.clone().header("cookie", cookie), 401),
            (at_root.header("authorization", &bearer), 403),
            (at_home.header("cookie", cookie), 403),
        ] {
            assert_eq!(request.body("all=on".to_owned()).send().await.status, status, "{form}");
        }
    }
}
