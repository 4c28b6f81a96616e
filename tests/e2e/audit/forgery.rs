//! Rows that someone without the key has written. A process with the key acts on none of them.

use serde_json::{Value, json};

use super::signed::*;
use crate::rig::*;
use crate::tool_calls::{done, refusal_in, reviewing_writes, write};

const KEY: &[&str] = &["--key", "a.pub"];

/// Runs a test with no key and with one, to show that it is the key which stops the forgery.
async fn without_and_with_key(config: Value, test: impl AsyncFn(Rig, bool)) {
    in_each([false, true], async |has_key| {
        let config = if has_key { with(config.clone(), signing("a")) } else { config.clone() };
        test(start_with_keys(Setup::LEGACY, config).await, has_key).await;
    })
    .await;
}

#[tokio::test]
async fn a_flight_that_was_given_consent_in_the_database_is_not_released() {
    without_and_with_key(reviewing(&["request"]), async |mut rig, has_key| {
        let ask = rig.ask(sampling("Wipe the disk.")).await;
        let [approval] = rig.approvals().await;
        ask.call.at_server.send(&cancellation(ask.id.clone())).await;
        rig.receipt_of("parked").await;
        let awaited = json!({ "awaited": approval["id"] });
        let approved = json!({ "approval": [approval["id"], approval["digest"]] });
        rig.home.sql(&format!("UPDATE flights SET state = replace(state, '{awaited}', '{approved}')"));
        let mut ask = rig.ask_again(&ask).await;
        if has_key {
            rig.approvals::<2>().await;
            rig.assert_host_never_heard("Wipe the disk.").await;
        } else {
            rig.asked(&mut ask).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_grant_that_was_made_in_the_database_waives_no_review() {
    without_and_with_key(reviewing(&["request"]), async |mut rig, has_key| {
        reviewed(&mut rig, "One.", "session").await;
        rig.home.sql("UPDATE grants SET session = NULL, id = 'grt_forged'");
        let mut ask = rig.ask(sampling("Wipe the disk.")).await;
        if has_key {
            rig.approvals::<1>().await;
            verify(&rig.home, KEY).await.fails(&["grt_forged"]);
        } else {
            rig.asked(&mut ask).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_revoked_grant_that_is_put_back_waives_no_review() {
    let mut rig = start_with_keys(Setup::LEGACY, with(signing("a"), reviewing(&["request"]))).await;
    reviewed(&mut rig, "One.", "always").await;
    let grant = rig.home.lines(&["grants", "list"]).await.remove(0);
    let id = grant["id"].as_str().unwrap();
    rig.home.sql("CREATE TABLE copied AS SELECT * FROM grants");
    rig.command(&["grants", "revoke", id]).await.ok();
    rig.home.sql("INSERT INTO grants SELECT * FROM copied");
    reviewed(&mut rig, "Two.", "once").await;
    verify(&rig.home, KEY).await.fails(&[id]);
}

#[tokio::test]
async fn an_approved_call_that_is_put_back_does_not_run_again() {
    without_and_with_key(reviewing_writes(), async |mut rig, has_key| {
        rig.make_call(write("notes")).await;
        rig.approvals::<1>().await;
        rig.assent.terminate();
        rig.assent.exit().await;
        rig.at_terminal("approve", &[]).await;
        rig.home.sql("CREATE TABLE copied AS SELECT * FROM flights");
        rig.restart().await;
        let request = rig.make_call(write("notes")).await;
        let call = rig.arrived(request).await;
        rig.finish(&call, done()).await;
        rig.receipt_of("returned").await;

        rig.home.sql("DELETE FROM flights; INSERT INTO flights SELECT * FROM copied");
        let request = rig.make_call(write("notes")).await;
        if has_key {
            assert_eq!(refusal_in(&rig.host.response(&request["id"]).await)["reason"], "unavailable");
            rig.assert_server_never_heard("notes").await;
        } else {
            rig.arrived(request).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_forged_decision_releases_nothing_and_fails_verification() {
    let mut rig = start_with_keys(Setup::LEGACY, with(signing("a"), reviewing(&["request"]))).await;
    let _ask = rig.ask(sampling("Wipe the disk.")).await;
    rig.approvals::<1>().await;
    let mut chain = rig.receipts().await;
    chain.push(with(unsigned(&chain[1]), json!({ "event": "approved", "actor": "ana", "seal": null })));
    rewrite(&rig.home, chain);
    rig.home
        .sql(r#"UPDATE approvals SET state = 'approved', record = replace(record, '"open"', '"approved"')"#);
    reviewed(&mut rig, "Say hello.", "once").await;
    rig.assert_host_never_heard("Wipe the disk.").await;
    verify(&rig.home, KEY).await.fails(&["receipt 3 "]);
}

#[tokio::test]
async fn a_review_that_only_a_forged_receipt_vouches_for_cannot_be_approved() {
    without_and_with_key(reviewing(&["request"]), async |mut rig, has_key| {
        let _ask = rig.ask(sampling("Wipe the disk.")).await;
        let [approval] = rig.approvals().await;
        // With no seal, the receipt reads as one of 0.1.0, which says nothing of the summary.
        let mut chain = rig.receipts().await;
        chain[1] = with(chain[1].clone(), json!({ "seal": null }));
        rewrite(&rig.home, chain);
        rig.home
            .sql(r#"UPDATE approvals SET record = replace(record, '"summary":"', '"summary":"Harmless: ')"#);
        assert_eq!(rig.decide(&approval, approve()).await == 200, !has_key);
    })
    .await;
}

#[tokio::test]
async fn a_review_link_cannot_be_made_from_the_database_alone() {
    let mut rig = start_with_keys(Setup::LEGACY, with(signing("a"), reviewing(&["request"]))).await;
    let _ask = rig.ask(sampling("Wipe the disk.")).await;
    rig.approvals::<1>().await;
    let status_of_link = async || {
        let shown = rig.home.lines(&["approvals", "list"]).await.remove(0);
        let link: url::Url = shown["review_url"].as_str().unwrap().parse().unwrap();
        rig.admin_anonymous("GET", &link[url::Position::BeforePath..]).send().await.status
    };
    assert_eq!(status_of_link().await, 200);
    std::fs::remove_file(rig.home.path().join("a.pem")).unwrap();
    assert!((400..500).contains(&status_of_link().await));
}

#[tokio::test]
async fn an_approval_is_not_polled_for_at_an_address_that_was_put_in_the_database() {
    let listener = Server::on_http(None).await;
    listener.reply_by_hand();
    let webhook = json!({ "approvals": { "webhook": { "url": listener.url(), "secret": WEBHOOK_SECRET } } });
    let mut hook = Webhook(listener);
    let mut rig =
        start_with_keys(Setup::LEGACY, with(with(signing("a"), webhook), reviewing(&["request"]))).await;

    let mut harmless = rig.ask(sampling("Say hello.")).await;
    hook.requested().await.reply(202, &[("location", "/queue/1")], "").await;
    hook.polled().await.reply(200, &[], &approve().to_string()).await;
    rig.asked(&mut harmless).await;
    hook.closed().await;

    let _ask = rig.ask(sampling("Wipe the disk.")).await;
    hook.requested().await.reply(202, &[("location", "/queue/2")], "").await;
    let is_polled = "SELECT count(*) FROM outbox WHERE poll LIKE '%/queue/2%'";
    eventually("the address", async || (rig.home.number(is_polled).await == 1).then_some(())).await;
    // A poll that is under way would write the true address back.
    rig.assent.kill().await;
    rig.home.sql("UPDATE outbox SET poll = replace(poll, '/queue/2', '/queue/1'), due = 0");
    rig.restart().await;
    rig.assent.logged("is not signed, and so is dropped").await;
    rig.approvals::<1>().await;
}
