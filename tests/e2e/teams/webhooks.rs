//! A server's own webhook.

use serde_json::{Value, json};

use super::Teams;
use crate::rig::*;

const CRM_SECRET: &str = "whsec_dGhlLW90aGVyLXRlYW1zLXNlY3JldC0wMTIzNDU2Nzg=";

async fn receiver() -> Server {
    let receiver = Server::on_http(None).await;
    receiver.reply_by_hand();
    receiver
}

async fn call_back(rig: &Rig, secret: &str, approval: &Value) -> u16 {
    let decision = with(decline(), json!({ "id": approval["id"] }));
    rig.admin_anonymous("POST", "/v1/decisions").signed(&decision, secret, 0).send().await.status
}

#[tokio::test]
async fn a_servers_webhook_replaces_the_shared_one_and_decides_only_for_that_server() {
    let (mut shared, mut own) = (receiver().await, receiver().await);
    let top = json!({ "url": shared.url(), "secret": WEBHOOK_SECRET, "headers": { "x-key": "shared" }, "content": "summary" });
    let crm = json!({ "approvals": { "webhook": { "url": own.url(), "secret": CRM_SECRET } } });
    let mut teams = Teams::start(json!({ "approvals": { "webhook": top }, "servers": { "crm": crm } })).await;
    let _docs = teams.rig.ask(sampling("For docs.")).await;
    let for_docs = shared.next().await;
    teams.switch();
    let _crm = teams.rig.ask(sampling("For crm.")).await;
    let for_crm = own.next().await;

    assert!(for_crm.is_signed_with(CRM_SECRET) && !for_crm.is_signed_with(WEBHOOK_SECRET));
    assert!(for_crm.text.contains("For crm.") && for_crm.header("x-key").is_none());
    let (docs, crm) = (&for_docs.json["data"], &for_crm.json["data"]);
    assert_eq!((&docs["server"], &crm["server"]), (&json!("docs"), &json!("crm")));
    let rig = &teams.rig;
    assert_eq!(call_back(rig, CRM_SECRET, docs).await, 404);
    assert_eq!(call_back(rig, WEBHOOK_SECRET, crm).await, 404);

    // An inbox whose config has only the shared webhook still knows that this approval is not that one's.
    let mut home = Home::new();
    home.configure(json!({ "ledger": { "url": rig.home.ledger_url() }, "approvals": { "webhook": top } }));
    let inbox = home.spawn(&["inbox"]);
    let url = inbox.url_after("admin port at ").await + "/v1/decisions";
    let decision = with(decline(), json!({ "id": crm["id"] }));
    assert_eq!(
        http::Request::new("POST", &url).signed(&decision, WEBHOOK_SECRET, 0).send().await.status,
        404
    );
    drop(inbox);

    assert_eq!(call_back(rig, CRM_SECRET, crm).await, 200);
    assert_eq!(call_back(rig, WEBHOOK_SECRET, docs).await, 200);
    assert_eq!(own.next().await.json["data"]["id"], crm["id"]);
    assert!(!shared.inbox.drain().iter().any(|event| event.text.contains("crm")));
}

#[tokio::test]
async fn a_servers_webhook_alone_turns_review_on_for_that_server_only() {
    let mut own = receiver().await;
    let crm = json!({ "approvals": { "webhook": { "url": own.url(), "secret": CRM_SECRET } } });
    let mut teams = Teams::start(json!({ "servers": { "crm": crm } })).await;
    teams.rig.exchange(sampling("For docs."), text("Teal.")).await.unwrap();
    teams.switch();
    let mut ask = teams.rig.ask(sampling("For crm.")).await;
    own.next().await.reply(200, &[], decline().to_string()).await;
    assert_eq!(teams.rig.refused(&mut ask).await, "declined");

    let trial = teams.rig.command(&["approvals", "test", "--server", "crm"]);
    let replying = async {
        let sample = own.take("the sample", |event| event["data"]["server"] == "assent-test").await;
        sample.reply(202, &[], "").await;
    };
    tokio::join!(trial, replying).0.says(&["The webhook works"]);
}
