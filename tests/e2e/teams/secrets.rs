//! Secrets that are rotated, and approvers who come and go, while assent runs.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::rig::*;

const NEW_WEBHOOK_SECRET: &str = "whsec_dGhlLXJvdGF0ZWQtd2ViaG9vay1zZWNyZXQtMDEyMzQ=";

/// Mounts these files under `secrets/` as the kubelet does: in a new folder, to which a link is then swapped.
fn mount(home: &Home, version: &str, files: &[(&str, &str)]) {
    let folder = home.path().join(version);
    fs::create_dir(&folder).unwrap();
    for (name, value) in files {
        fs::write(folder.join(name), format!("{value}\n")).unwrap();
    }
    symlink(version, home.path().join("next")).unwrap();
    fs::rename(home.path().join("next"), home.path().join("secrets")).unwrap();
}

async fn swap(rig: &Rig, version: &str, files: &[(&str, &str)]) {
    let before = rig.assent.log().matches("reloaded the config").count();
    mount(&rig.home, version, files);
    rig.assent.until("the reload", |log| log.matches("reloaded the config").count() > before).await;
}

#[tokio::test]
async fn a_servers_headers_rotate_under_a_session_that_goes_on() {
    in_each([Setup::LEGACY, Setup::LEGACY.stdio_host()], async |setup| {
        let home = Home::new();
        mount(&home, "v1", &[("key", "rotated-1")]);
        let config = json!({ "servers": { SERVER: { "headers": { "x-key": "${file:secrets/key}" } } } });
        let mut rig = Rig::around(setup, home, Server::on_http(None).await, config).await;
        rig.connect().await;
        let mut ask = rig.ask(sampling("Name a colour.")).await;
        rig.asked(&mut ask).await;
        for (version, key) in [("v2", "rotated-2"), ("v3", "rotated-3")] {
            swap(&rig, version, &[("key", key)]).await;
            assert_eq!(rig.call().await.at_server.header("x-key"), Some(key));
        }
        rig.answer(&mut ask, text("Teal.")).await;
        assert_eq!(rig.outcome(&mut ask).await, Ok(text("Teal.")));

        let call = rig.call().await;
        let error = json!({ "jsonrpc": "2.0", "id": call.at_server.id(), "error": { "code": 1, "message": "bad rotated-3" } });
        call.at_server.respond_raw(&error.to_string()).await;
        assert_eq!(rig.host.response(&call.id()).await["error"]["message"], "bad (withheld)");
        assert!(!rig.assent.log().contains("rotated-"));
    })
    .await;
}

#[tokio::test]
async fn the_ports_tokens_and_the_webhooks_secret_rotate_with_no_restart() {
    let home = Home::new();
    mount(
        &home,
        "v1",
        &[("admin", "admin-1"), ("ana", "ana-1"), ("host", "host-1"), ("hook", WEBHOOK_SECRET)],
    );
    let mut receiver = Server::on_http(None).await;
    receiver.reply_by_hand();
    let config = json!({
        "listen_token": "${file:secrets/host}",
        "admin": { "token": "${file:secrets/admin}", "approvers": [{ "name": "ana", "token": "${file:secrets/ana}" }] },
        "approvals": { "webhook": { "url": receiver.url(), "secret": "${file:secrets/hook}" } },
    });
    let mut rig = Rig::around(Setup::MODERN, home, Server::on_http(None).await, config).await;
    assert_eq!(rig.read_as("ana-1", "/v1/approvals").await.status, 200);
    let rotated = [("admin", "admin-2"), ("ana", "ana-2"), ("host", "host-2"), ("hook", NEW_WEBHOOK_SECRET)];
    swap(&rig, "v2", &rotated).await;

    for (token, status) in [("admin-1", 401), ("ana-1", 401), ("admin-2", 200), ("ana-2", 200)] {
        assert_eq!(rig.read_as(token, "/v1/approvals").await.status, status, "{token}");
    }
    assert_eq!(rig.host.http("POST").header("assent-token", "host-1").send().await.status, 401);
    rig.host.headers.push(("assent-token".to_owned(), "host-2".to_owned()));
    let _ask = rig.ask(sampling("Name a colour.")).await;
    let event = receiver.next().await;
    assert!(event.is_signed_with(NEW_WEBHOOK_SECRET) && !event.is_signed_with(WEBHOOK_SECRET));

    rig.reconfigure(json!({ "admin": { "approvers": [{ "name": "ben", "token": "ben-1" }] } })).await;
    assert_eq!(rig.decide_as("ana-2", &event.json["data"], decline()).await, 401);
    assert_eq!(rig.decide_as("ben-1", &event.json["data"], decline()).await, 200);
}
