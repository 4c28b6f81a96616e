//! Governed tool calls: what passes, what waits, and what the model is told.

mod consent;
mod pins;
mod retries;
mod waiting;

use serde_json::{Value, json};

use crate::rig::*;

/// Reviews `write`, and shows no dialog.
pub fn reviewing_writes() -> Value {
    yaml("{ policy: { tools: { review: [write] } }, approvals: { in_host: false } }")
}

pub fn write(path: &str) -> Value {
    json!({ "name": "write", "arguments": { "path": path } })
}

pub fn done() -> Value {
    json!({ "content": [{ "type": "text", "text": "done" }] })
}

/// The `data` of the refusal that a tool's result stands for.
pub fn refusal_in(response: &Value) -> &Value {
    assert_eq!(response["result"]["isError"], true, "{response}");
    &response["result"]["_meta"]["assent/refusal"]
}

fn text_of(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap()
}

impl Rig {
    /// The host makes a call, which may not reach the server. Returns the request.
    pub async fn make_call(&mut self, params: Value) -> Value {
        let request = self.host.request("tools/call", params);
        self.host.send(&request).await;
        request
    }

    pub async fn response_to_call(&mut self, params: Value) -> Value {
        let request = self.make_call(params).await;
        self.host.response(&request["id"]).await
    }

    /// Decides the one open approval at the terminal, which works in every set-up. Returns its id.
    pub async fn at_terminal(&self, decision: &str, flags: &[&str]) -> String {
        let id = self.home.awaited().await;
        self.command(&[&["approvals", decision, &id], flags].concat()).await.ok();
        id
    }

    pub async fn arrived(&mut self, request: Value) -> Call {
        Call { at_server: self.server.next_of("tools/call").await, request }
    }

    pub async fn approved_call(&mut self, params: Value) -> Call {
        let request = self.make_call(params).await;
        self.at_terminal("approve", &[]).await;
        self.arrived(request).await
    }

    pub async fn list_tools(&mut self, tools: Value) {
        let call = self.open("tools/list", json!({})).await;
        self.finish(&call, json!({ "tools": tools })).await;
    }

    /// The events of the receipts about this tool, in order.
    async fn story_of(&self, tool: &str) -> Vec<String> {
        let receipts = self.receipts().await;
        let own = receipts.iter().filter(|receipt| receipt["tool"] == tool && receipt["kind"] == "tool");
        own.map(|receipt| receipt["event"].as_str().unwrap().to_owned()).collect()
    }
}

#[tokio::test]
async fn with_no_tools_policy_a_call_leaves_no_receipt() {
    let mut rig = Rig::start(Setup::LEGACY, json!({})).await;
    rig.round_trip().await;
    rig.exchange(sampling("Hi."), text("Hello.")).await.unwrap();
    assert!(rig.receipts().await.iter().all(|receipt| receipt["kind"] == "sampling"));
}

#[tokio::test]
async fn an_unreviewed_call_keeps_its_bytes_and_has_one_receipt_before_it_is_sent() {
    in_each(Setup::all(), async |setup| {
        let mut rig = Rig::start(setup, yaml("policy: { tools: {} }")).await;
        let request = rig.host.request("tools/call", write("secret-path"));
        let text = request.to_string().replace("\"path\":", "\"n\": 1.50,  \"path\":");
        rig.host.send_raw(&text).await;
        let call = rig.arrived(request).await;
        assert_eq!(call.at_server.text, text);
        assert_eq!(rig.story_of("write").await, ["called"]);

        assert_eq!(rig.finish(&call, done()).await["result"], done());
        assert_eq!(rig.story_of("write").await, ["called"]);
        assert!(!json!(rig.receipts().await).to_string().contains("secret-path"));
        assert_eq!(rig.home.rows("contents").await, 0);
    })
    .await;
}

#[tokio::test]
async fn a_reviewed_call_is_sent_after_its_approval_and_its_outcome_is_recorded() {
    in_each(Setup::all(), async |setup| {
        let mut rig = Rig::start(setup, reviewing_writes()).await;
        let request = rig.make_call(write("notes")).await;
        rig.home.awaited().await;
        rig.assert_server_never_heard("notes").await;
        rig.at_terminal("approve", &[]).await;
        let call = rig.arrived(request).await;
        assert_eq!(call.at_server.json["params"], call.request["params"]);

        let failed = with(done(), json!({ "isError": true }));
        assert_eq!(rig.finish(&call, failed.clone()).await["result"], failed);
        assert_eq!(
            rig.story_of("write").await,
            ["admitted", "review_requested", "approved", "called", "returned"]
        );
        assert_eq!(rig.receipt_of("returned").await["is_error"], true);
        assert!(!json!(rig.receipts().await).to_string().contains("notes"));
        assert_eq!(rig.home.rows("flights").await, 0);
        rig.command(&["receipts", "verify"]).await.ok();
    })
    .await;
}

#[tokio::test]
async fn the_model_reads_why_a_call_was_declined() {
    in_each(Setup::all(), async |setup| {
        let mut rig = Rig::start(setup, reviewing_writes()).await;
        let request = rig.make_call(write("notes")).await;
        rig.at_terminal("decline", &["--reason", "Use the drafts folder"]).await;
        let response = rig.host.response(&request["id"]).await;
        assert_eq!(refusal_in(&response)["reason"], "declined");
        assert_eq!(refusal_in(&response)["receipt"], rig.receipt_of("refused").await["id"]);
        assert!(
            text_of(&response).contains("did not run")
                && text_of(&response).contains("Use the drafts folder")
        );
        assert_eq!(response["result"]["resultType"] == "complete", setup.era == Era::Modern);
        rig.assert_server_never_heard("notes").await;
    })
    .await;
}

#[tokio::test]
async fn a_hidden_tool_is_unknown_and_spends_no_rate() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("policy: { tools: { hide: [WRI*], rate: 1/h } }")).await;
        assert_eq!(rig.response_to_call(write("notes")).await["error"]["code"], -32602);
        assert_eq!(rig.story_of("write").await, ["refused"]);
        rig.assert_server_never_heard("notes").await;

        let response = rig.response_to_call(json!({ "name": "read" })).await;
        assert_eq!(refusal_in(&response)["reason"], "rate_limited");
        assert!(
            refusal_in(&response)["retryAfterMs"].is_u64()
                && text_of(&response).contains("policy.tools.rate")
        );
    })
    .await;
}

#[tokio::test]
async fn a_call_that_parsers_would_read_differently_is_refused_and_one_with_no_id_is_dropped() {
    let mut rig = Rig::start(Setup::LEGACY.stdio_host(), reviewing_writes()).await;
    for params in [
        r#"{"name":"write","name":"read","arguments":{"path":"notes"}}"#,
        r#"{"name":"read","Name":"write","arguments":{"path":"notes"}}"#,
        r#"{"name":"read","arguments":{"to":{"path":"a","path":"notes"}}}"#,
        r#"{"arguments":{"path":"notes"}}"#,
    ] {
        rig.host
            .send_raw(&format!(r#"{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{params}}}"#))
            .await;
        assert_eq!(refusal_in(&rig.host.response(&json!("x")).await)["reason"], "malformed", "{params}");
    }
    assert!(!json!(rig.receipts().await).to_string().contains("path"));
    rig.host.send(&notification("tools/call", write("notes"))).await;
    rig.assert_server_never_heard("notes").await;
}

#[tokio::test]
async fn a_batch_is_judged_call_by_call() {
    in_each(Setup::LEGACY.pairings(), async |setup| {
        let policy = yaml("policy: { tools: { hide: [drop] } }");
        let mut rig = Rig::start(setup, with(reviewing_writes(), policy)).await;
        let calls = [json!({ "name": "read" }), write("notes"), json!({ "name": "drop" })];
        let batch = calls.map(|params| rig.host.request("tools/call", params));
        rig.host.send(&json!(batch)).await;
        let read = rig.server.next_of("tools/call").await;
        assert_eq!(read.json["params"]["name"], "read");
        read.respond(done()).await;
        rig.at_terminal("approve", &[]).await;
        let written = rig.server.next_of("tools/call").await;
        assert_eq!(written.json["params"]["name"], "write");
        written.respond(done()).await;

        let mut responses = Vec::new();
        while responses.len() < batch.len() {
            match rig.host.next().await.json {
                Value::Array(several) => responses.extend(several),
                one => responses.push(one),
            }
        }
        responses.sort_by_key(|response| response["id"].as_u64());
        assert_eq!([&responses[0]["result"], &responses[1]["result"]], [&done(); 2]);
        assert_eq!(responses[2]["error"]["code"], -32602);
    })
    .await;
}

#[tokio::test]
async fn governed_calls_are_refused_while_the_ledger_cannot_be_written_and_other_traffic_flows() {
    let mut rig = Rig::start(Setup::LEGACY, yaml("policy: { tools: {} }")).await;
    rig.round_trip().await;
    rig.home.damage("receipts");
    assert_eq!(refusal_in(&rig.response_to_call(write("notes")).await)["reason"], "unavailable");
    let ping = rig.open("ping", json!({})).await;
    assert_eq!(rig.finish(&ping, json!({})).await["result"], json!({}));
    rig.home.mend("receipts");
    rig.assert_server_never_heard("notes").await;
}

#[tokio::test]
async fn observe_mode_changes_no_byte_and_records_what_would_have_happened() {
    let policy = yaml("policy: { mode: observe, tools: { hide: [drop] } }");
    let mut rig = Rig::start(Setup::MODERN, with(reviewing_writes(), policy)).await;
    for params in [write("notes"), json!({ "name": "drop" })] {
        let call = rig.open("tools/call", params).await;
        assert_eq!(call.at_server.json, call.request);
        assert_eq!(rig.finish(&call, done()).await["result"], done());
    }
    eventually("both `called`", async || (rig.count_receipts("called").await == 2).then_some(())).await;
    assert_eq!(rig.story_of("write").await, ["would_review", "called"]);
    assert_eq!(rig.story_of("drop").await, ["would_refuse", "called"]);
    rig.command(&["receipts", "verify"]).await.ok();
}
