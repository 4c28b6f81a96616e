//! `assent status`

use serde_json::{Value, json};

use crate::rig::*;

async fn status(home: &Home) -> Value {
    home.lines(&["status"]).await.remove(0)
}

/// Waits until the one server's part of the status has `value` at `pointer`, and returns the whole.
async fn status_with(home: &Home, pointer: &str, value: Value) -> Value {
    eventually(&format!("{value} at {pointer}"), async || {
        let status = status(home).await;
        (status["servers"][0].pointer(pointer) == Some(&value)).then_some(status)
    })
    .await
}

#[tokio::test]
async fn status_needs_no_config_and_makes_no_ledger() {
    let home = Home::with_users_config();
    std::fs::remove_file(home.config_file()).unwrap();
    let status = status(&home).await;
    assert_eq!((&status["config"], &status["servers"]), (&Value::Null, &json!([])));
    assert!(status["warnings"][0].as_str().unwrap().starts_with("there is no ledger"));
    assert!(!std::path::Path::new(status["ledger"].as_str().unwrap()).parent().unwrap().exists());
    home.command(&["status"]).await.says(&["none, so the defaults hold", "there is no ledger"]);
}

#[tokio::test]
async fn status_names_the_host_what_is_governed_what_waits_and_the_blocks() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, reviewing(&["request"])).await;
        let _ask = rig.ask(sampling("Name a colour.")).await;
        rig.command(&["block", "--principal", "eve", "--reason", "left"]).await.ok();
        let status = status_with(&rig.home, "/waiting", json!(1)).await;
        let host = &status["servers"][0]["host"];
        let (era, protocol) = if setup.era == Era::Legacy { ("legacy", LEGACY) } else { ("modern", MODERN) };
        assert_eq!([&host["era"], &host["protocol"]], [era, protocol]);
        assert_eq!(
            host["declared"],
            json!(["sampling", "sampling.tools", "elicitation.form", "elicitation.url"])
        );
        assert_eq!(status["warnings"], json!([]));
        rig.command(&["status"]).await.says(&["1 approval", "for eve", "review the request", "pass unread"]);

        rig.reconfigure(yaml("policy: { tools: { review_writes: true } }")).await;
        status_with(&rig.home, "/governed/tools", json!("tool calls are governed; review writes")).await;
    })
    .await;
}

#[tokio::test]
async fn status_warns_that_review_does_nothing_for_a_host_that_cannot_sample() {
    let mut home = Home::new();
    let server = Server::start(Transport::Http, home.path()).await;
    home.configure(json!({ "servers": { SERVER: server.entry() } }));
    home.command(&["status"]).await.says(&["docs: no host has connected"]);
    let assent = home.spawn(&["run", SERVER, "--review"]);
    let rig = Rig::attach_with(Setup::LEGACY.stdio_host(), home, server, assent, json!({})).await;
    status_with(&rig.home, "/host/name", json!("rig")).await;
    rig.command(&["status"]).await.says(&[
        "`--review`",
        "does nothing, since rig cannot sample",
        "nothing is governed",
    ]);
}

async fn call_as(rig: &mut Rig, name: &str) {
    let meta = json!({ "io.modelcontextprotocol/clientInfo": { "name": name, "version": "2" } });
    let call = rig.open("tools/call", json!({ "name": "read", "_meta": meta })).await;
    assert_eq!(rig.finish(&call, json!({ "content": [] })).await["result"]["content"], json!([]));
}

#[tokio::test]
async fn a_modern_host_is_written_only_when_it_changes_and_traffic_flows_if_that_fails() {
    let mut rig = Rig::start(Setup::MODERN, Value::Null).await;
    call_as(&mut rig, "first").await;
    let before = status_with(&rig.home, "/host/name", json!("first")).await;
    call_as(&mut rig, "first").await;
    // The ledger takes its jobs in order, so any write for that call comes before this read.
    rig.admin("GET", "/v1/approvals").send().await;
    assert_eq!(status(&rig.home).await["servers"], before["servers"]);

    rig.home.damage("hosts");
    call_as(&mut rig, "second").await;
    rig.admin("GET", "/v1/approvals").send().await;
    assert_eq!(status(&rig.home).await["servers"], before["servers"]);
    rig.home.mend("hosts");
    call_as(&mut rig, "second").await;
    status_with(&rig.home, "/host/name", json!("second")).await;

    for number in 0..40 {
        call_as(&mut rig, &format!("host {number} {}", "x".repeat(5000))).await;
    }
    let status = status(&rig.home).await;
    let name = status["servers"][0]["host"]["name"].as_str().unwrap();
    assert!(name.len() < 100 && !name.starts_with("host 39"), "{name}");
}
