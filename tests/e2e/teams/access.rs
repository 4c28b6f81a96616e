//! Who gets in, who may vote, and what is logged of those who are turned down.

use serde_json::{Value, json};

use super::{AUDITOR, CRM_TEAM, DOCS_TEAM, Teams};
use crate::rig::*;

fn oidc() -> Value {
    json!({ "issuer": "https://id.example.com", "client_id": "assent" })
}

#[tokio::test]
async fn a_config_that_would_let_the_wrong_people_in_or_nobody_is_refused() {
    let with_issuer = "oidc: { issuer: 'https://id.example.com', client_id: a }";
    for (config, why) in [
        ("admin: { approvers: [{ name: ana }] }".to_owned(), "nobody can sign in"),
        ("admin: { approvers: [{ group: sre }] }".to_owned(), "nobody can sign in"),
        (format!("admin: {{ {with_issuer}, approvers: [{{ name: ana, group: sre }}] }}"), "both `name` and `group`"),
        (format!("admin: {{ {with_issuer}, approvers: [{{ group: sre, token: t }}] }}"), "takes no `token`"),
        (format!("admin: {{ {with_issuer}, approvers: [{{ role: audit }}] }}"), "add a `name` or a `group`"),
        (format!("admin: {{ {with_issuer}, approvers: [{{ group: sre, servers: [] }}] }}"), "`servers` is empty"),
        (format!("admin: {{ {with_issuer}, approvers: [{{ group: sre, servers: ['c*'] }}] }}"), "no patterns"),
        ("admin: { oidc: { issuer: 'http://id.example.com', client_id: a } }".to_owned(), "use https"),
        ("principal: { required: true }".to_owned(), "`principal.header`"),
        ("servers: { a: { url: 'http://localhost', approvals: { webhook: { url: 'http://localhost' } } } }".to_owned(), "must be signed"),
        ("{ policy: { quorum: 1 }, admin: { approvers: [{ name: ana, token: short }] } }".to_owned(), "22 characters"),
        (format!("{{ policy: {{ quorum: 1 }}, admin: {{ approvers: [{{ name: a, token: {AUDITOR} }}, {{ name: b, token: {AUDITOR} }}] }} }}"), "give each its own"),
    ] {
        let mut home = Home::new();
        home.configure(yaml(&config));
        home.command(&["check"]).await.fails(&[why]);
    }
}

#[tokio::test]
async fn with_an_issuer_a_token_still_declines_but_has_no_vote() {
    let config = json!({ "policy": { "quorum": 1 } });
    let Teams { mut rig, .. } = Teams::start(with(reviewing(&["request"]), config)).await;
    let _first = rig.ask(sampling("The first.")).await;
    let [approval] = rig.approvals().await;
    assert_eq!(rig.decide_as(ADMIN_TOKEN, &approval, approve()).await, 403);
    assert_eq!(rig.decide_as(DOCS_TEAM, &approval, approve()).await, 200);

    rig.reconfigure(json!({ "admin": { "oidc": oidc() } })).await;
    let _second = rig.ask(sampling("The second.")).await;
    let [approval] = rig.approvals().await;
    assert_eq!(rig.decide_as(DOCS_TEAM, &approval, approve()).await, 403);
    assert_eq!(rig.decide_as(DOCS_TEAM, &approval, decline()).await, 200);
}

#[tokio::test]
async fn a_required_principal_must_be_named() {
    let mut rig =
        Rig::start(Setup::MODERN, json!({ "principal": { "header": "x-user", "required": true } })).await;
    let request = rig.host.request("tools/list", json!({}));
    for request in [rig.host.post(&request), rig.host.post(&request).header("x-user", "")] {
        assert_eq!(request.send().await.status, 401);
    }
    rig.host.headers.push(("x-user".to_owned(), "ana".to_owned()));
    rig.round_trip().await;
}

#[tokio::test]
async fn an_empty_header_does_not_hide_the_principal_that_follows_it() {
    let mut rig = Rig::start(Setup::MODERN, json!({ "principal": { "header": "x-user" } })).await;
    let request = rig.host.request("tools/list", json!({}));
    let twice = rig.host.post(&request).header("x-user", "").also("x-user", "ana");
    assert_eq!(twice.send().await.status, 400);
}

#[tokio::test]
async fn failures_are_logged_without_secrets_and_strangers_cannot_flood_the_log() {
    let Teams { mut rig, .. } = Teams::start(reviewing(&["request"])).await;
    let _ask = rig.ask(sampling("Name a colour.")).await;
    let [approval] = rig.approvals().await;
    rig.admin_anonymous("POST", "/sign-in").body("token=hunter2").send().await;
    rig.assent.logged("a sign-in failed: That is not the admin token").await;
    assert_eq!(rig.decide_as("hunter2", &approval, approve()).await, 401);
    assert!(rig.assent.logged("a decision failed").await.contains("401"));
    for _ in 0..100 {
        rig.read_as("hunter2", "/v1/approvals").await;
    }

    assert_eq!(rig.decide_as(AUDITOR, &approval, approve()).await, 403);
    assert_eq!(rig.decide_as(CRM_TEAM, &approval, approve()).await, 404);
    let edit = json!({ "edit": { "messages": "hunter2", "maxTokens": "hunter2" } });
    assert_eq!(rig.decide_as(DOCS_TEAM, &approval, with(approve(), edit)).await, 422);
    for (status, actor) in [("status=403", "eve"), ("status=404", "ben"), ("status=422", "ana")] {
        assert!(rig.assent.logged(status).await.contains(&format!("actor={actor}")));
    }
    let log = rig.assent.log();
    assert_eq!(log.matches("a sign-in failed").count(), 29);
    assert!(log.contains("only counted") && !log.contains("hunter2") && !log.contains("the-token-of"));
}

#[tokio::test]
async fn a_form_with_a_false_cookie_or_from_another_site_is_logged() {
    let rig = Rig::start(Setup::MODERN, json!(null)).await;
    let post = |path: &str| rig.admin_anonymous("POST", path).body("decision=approve");
    let page = "/s/abc/approvals/apr_1";
    assert_eq!(post(page).header("cookie", "assent=hunter2.0").send().await.status, 401);
    rig.assent.logged("a decision failed: its sign-in has ended").await;
    for (path, what) in [(page, "a decision"), ("/sign-in", "a sign-in")] {
        assert_eq!(post(path).header("sec-fetch-site", "same-site").send().await.status, 403);
        rig.assent.logged(&format!("{what} failed: another site sent this form")).await;
    }
    assert!(!rig.assent.log().contains("hunter2"));
}

#[tokio::test]
async fn a_change_of_approvers_has_one_receipt_and_a_new_token_has_none() {
    let ana = |token: &str| json!({ "name": "ana", "token": token, "servers": ["docs"] });
    let mut rig = Rig::start(Setup::MODERN, json!({ "admin": { "approvers": [ana("hush-1")] } })).await;
    rig.reconfigure(json!({ "admin": { "approvers": [ana("hush-2")] } })).await;
    let auditors = json!({ "group": "sre", "role": "audit" });
    rig.reconfigure(json!({ "admin": { "oidc": oidc(), "approvers": [auditors] } })).await;
    let change = rig.receipt_of("approvers_changed").await;
    let changes = [
        "removed token ana: approve for docs",
        "added group sre: audit for all servers",
        "added issuer https://id.example.com: client assent, names in email, groups in groups",
    ];
    assert_eq!(change["changes"], json!(changes));

    // The second start is like that of a sidecar beside an inbox.
    for config in [json!({}), json!({ "admin": { "oidc": null, "approvers": null } })] {
        rig.assent.kill().await;
        rig.home.configure(config);
        rig.restart().await;
        rig.exchange(sampling("Name a colour."), text("Teal.")).await.unwrap();
        assert_eq!(rig.count_receipts("approvers_changed").await, 1);
    }
    rig.command(&["receipts", "verify"]).await.ok();
}
