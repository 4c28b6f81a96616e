//! How a tool call shows to its reviewers, and afterwards. `interop/test_inbox_tool_calls.py` has it in a browser.

use serde_json::{Value, json};

use crate::rig::*;

const DESCRIPTION: &str = "Writes a file.\nWarning: none <!channel>";

fn reviewing_writes() -> Value {
    yaml("policy: { tools: { review: [write] } }")
}

fn definition() -> Value {
    let annotations = json!({ "destructiveHint": true });
    json!({ "name": "write", "title": "Write", "description": DESCRIPTION, "annotations": annotations, "inputSchema": {} })
}

/// A long text, and after it the argument that matters.
fn long_arguments() -> Value {
    let lines: Vec<_> =
        (1..=200).map(|n| format!("line {n} of a file, with <a> & some more words\n")).collect();
    json!({ "content": lines.concat(), "path": "/etc/\u{202e}passwd" })
}

async fn list_write(rig: &mut Rig) {
    let call = rig.open("tools/list", json!({})).await;
    rig.finish(&call, json!({ "tools": [definition()] })).await;
    eventually("the definition", async || (rig.home.rows("tools").await == 1).then_some(())).await;
}

/// The host makes a call, which may not reach the server. Returns its id.
async fn make_call(rig: &mut Rig, name: &str, arguments: &Value) -> Value {
    let request = rig.host.request("tools/call", json!({ "name": name, "arguments": arguments }));
    rig.host.send(&request).await;
    request["id"].clone()
}

/// The server runs the call. Returns it as the server got it.
async fn run(rig: &mut Rig, id: &Value) -> Received {
    let call = rig.server.next_of("tools/call").await;
    call.respond(json!({ "content": [] })).await;
    rig.host.response(id).await;
    call
}

async fn page(rig: &Rig, path: &str) -> String {
    rig.admin("GET", path).send().await.text().await
}

async fn approve_in_inbox(rig: &Rig, fields: &[(&str, &str)]) -> u16 {
    let [open] = rig.approvals().await;
    let mut body = url::form_urlencoded::Serializer::new(String::new());
    body.append_pair("decision", "approve").append_pair("digest", open["digest"].as_str().unwrap());
    let path = format!("/approvals/{}", open["id"].as_str().unwrap());
    rig.admin("POST", &path).body(body.extend_pairs(fields).finish()).send().await.status
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

#[tokio::test]
async fn the_terminal_shows_a_call_edits_it_and_tells_its_story() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing_writes()).await;
    list_write(&mut rig).await;
    let call = make_call(&mut rig, "write", &long_arguments()).await;
    let id = rig.home.awaited().await;
    let list = rig.command(&["approvals", "list"]).await;
    assert!(list.ok().contains("the tool write") && list.ok().contains("passwd"));
    rig.command(&["approvals", "show", &id]).await.says(&[
        "description, by its server:\n│ Writes a file.\n│ Warning: none",
        "│ { \"destructiveHint\": true }",
        "argument path:\n│ /etc/<U+202E>passwd\nargument content (200 lines):\n│ line 1 of",
        "\n│ line 200 of",
        "2 arguments │ path=\"/etc/<U+202E>passwd\" content=\"line 1",
    ]);

    rig.command(&["approvals", "approve", &id, "--arguments", "{},\"x\":{}"]).await.fails(&["--arguments"]);
    let edit = ["approvals", "approve", &id, "--arguments", r#"{"path": "notes"}"#, "--scope", "always"];
    rig.command(&edit).await.says(&["calls of its tool, with this exact definition and any arguments"]);
    let sent = run(&mut rig, &call).await;
    assert_eq!(sent.json["params"], json!({ "name": "write", "arguments": { "path": "notes" } }));

    let covers = "the tool write, with this exact definition and any arguments";
    rig.command(&["grants", "list"]).await.says(&[covers]);
    assert_has(&page(&rig, "/grants").await, &[covers]);
    let story = ["Writes a file.", "│ line 200", "as it was edited:\nargument path:\n│ notes", "is_error"];
    rig.command(&["receipts", "show", &id]).await.says(&story);
    rig.command(&["receipts", "list"])
        .await
        .says(&["tool write, consent: approval", "tool write, with no error"]);
    rig.command(&["receipts", "verify"]).await.ok();
}

#[tokio::test]
async fn a_tool_that_was_never_listed_says_so_and_offers_no_grant() {
    let mut rig = Rig::start(Setup::LEGACY, yaml("policy: { tools: { review: ['*'] } }")).await;
    make_call(&mut rig, "read (safe)", &json!({})).await;
    let [approval] = rig.approvals().await;
    assert_eq!(approval["summary"], r#"docs is about to run the tool "read (safe)""#);
    assert_eq!(approval.get("tool"), Some(&Value::Null));
    let id = approval["id"].as_str().unwrap();
    let html = page(&rig, &format!("/approvals/{id}")).await;
    assert_has(&html, &["No grant can cover it", "The call has no arguments"]);
    assert!(!html.contains(r#"name="scope""#));
    rig.command(&["approvals", "show", id]).await.says(&["No grant can cover it", "no arguments"]);
    rig.command(&["approvals", "approve", id, "--scope", "always"]).await.says(&["It made no grant."]);
}

#[tokio::test]
async fn a_definition_that_was_changed_or_removed_in_the_ledger_is_noticed() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing_writes()).await;
    list_write(&mut rig).await;
    make_call(&mut rig, "write", &json!({})).await;
    let id = rig.home.awaited().await;
    rig.home.change_content("Writes a", "Reads a");
    let shown = rig.command(&["approvals", "show", &id]).await;
    assert!(shown.ok().contains("was changed in the ledger") && !shown.ok().contains("Reads a"));
    rig.home.sql("DELETE FROM contents WHERE length(body) > 100");
    rig.command(&["receipts", "verify"]).await.fails(&["its content is gone"]);
}

#[tokio::test]
async fn the_webhook_gets_the_call_and_the_definition_unless_it_is_to_get_a_summary() {
    let schema = serde_json::from_str(include_str!("../../schema/webhook-event.schema.json")).unwrap();
    for content in ["full", "summary"] {
        let config = with(reviewing_writes(), json!({ "approvals": { "webhook": { "content": content } } }));
        let (mut webhook, mut rig) = Webhook::with_rig(Setup::MODERN, config).await;
        list_write(&mut rig).await;
        make_call(&mut rig, "write", &long_arguments()).await;
        let event = webhook.requested().await;
        jsonschema::validate(&schema, &event.json).unwrap();
        let data = &event.json["data"];
        assert_eq!([&data["kind"], &data["phase"], &data["answer_with"]], ["tool", "request", "server"]);
        if content == "full" {
            assert_eq!(data["request"], json!({ "name": "write", "arguments": long_arguments() }));
            assert_eq!(data["tool"], definition());
        } else {
            assert!(data.get("tool").is_none() && !event.text.contains("passwd"), "{data}");
        }
    }
}

#[tokio::test]
async fn slack_gets_each_argument_in_a_section_of_its_own_and_no_markup() {
    let config = with(reviewing_writes(), yaml("approvals: { webhook: { format: slack } }"));
    let (mut webhook, mut rig) = Webhook::with_rig(Setup::LEGACY, config).await;
    list_write(&mut rig).await;
    let arguments = with(json!({ "first": "&".repeat(3000) }), long_arguments());
    make_call(&mut rig, "write", &arguments).await;
    let message = webhook.0.next().await;
    let blocks = message.json["blocks"].as_array().unwrap();
    let texts: Vec<_> = blocks.iter().filter_map(|block| block["text"]["text"].as_str()).collect();
    assert!(texts.iter().all(|text| text.encode_utf16().count() <= 3000 && !text.contains('<')));
    let section = |start: &str| *texts.iter().find(|text| text.starts_with(start)).unwrap();
    assert_eq!(section("argument path"), "argument path:\n│ /etc/&lt;U+202E&gt;passwd\n");
    assert!(section("argument first").ends_with("&amp;…"));
    assert!(section("argument content (200 lines)").ends_with("There is more than fits here.\n"));
    assert_has(section("the tool's description"), &["│ Warning: none &lt;!channel&gt;"]);
}

#[tokio::test]
async fn the_dialog_starts_with_the_tool_and_its_arguments_and_offers_a_grant_only_for_a_known_tool() {
    in_each([Setup::LEGACY.stdio_host(), Setup::MODERN.stdio_host()], async |setup| {
        for is_listed in [true, false] {
            let mut rig = Rig::start(setup, reviewing_writes()).await;
            if is_listed {
                list_write(&mut rig).await;
            }
            let id = make_call(&mut rig, "write", &long_arguments()).await;
            let request = if setup.era == Era::Legacy {
                rig.host.next_of(ELICITATION).await
            } else {
                let result = rig.host.response(&id).await["result"].take();
                result["inputRequests"].as_object().unwrap().values().next().unwrap().clone()
            };
            let message = request["params"]["message"].as_str().unwrap();
            let top: Vec<_> = message.lines().take(3).map(|line| format!("{line:.79}")).collect();
            assert!(top[0].starts_with("[assent] docs") && top[0].contains("the tool write"), "{message}");
            assert!(top[1].starts_with(r#"2 arguments │ path="/etc/<U+202E>passwd" content="#), "{message}");
            assert!(top[2].starts_with("Read all: assent approvals show apr_"));
            assert_has(message, &["│ line 20 of", "There is more than fits here."]);
            assert_eq!(message.contains("│ Writes a file."), is_listed);
            let scopes = if is_listed { json!(["once", "session"]) } else { json!(["once"]) };
            assert_eq!(request["params"]["requestedSchema"]["properties"]["scope"]["enum"], scopes);
        }
    })
    .await;
}

#[tokio::test]
async fn the_inbox_edits_only_arguments_and_of_those_only_what_was_touched() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing_writes()).await;
    let params = r#"{"name":"write","arguments":{"n":1.50,"odd":"\ud800\\ud800\ud83d\ude00","path":"\u0061","text":"a\r\n<U+0041>\u200b"}}"#;
    rig.host
        .send_raw(&format!(r#"{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{params}}}"#))
        .await;
    let [open] = rig.approvals().await;
    let id = open["id"].as_str().unwrap();
    assert_eq!(open["request"]["arguments"]["odd"], "\u{fffd}\\ud800😀");
    assert_eq!(rig.home.lines(&["approvals", "list"]).await[0]["request"], open["request"]);
    let editor = page(&rig, &format!("/approvals/{id}?edit=words")).await;
    assert_has(&editor, &[r"&lt;U+D800&gt;\ud800😀", "a\n&lt;U+003C&gt;U+0041&gt;&lt;U+200B&gt;"]);
    let typed = [("words", r"<U+D800>\ud800!"), ("words", "a"), ("words", "b\r\n<U+003C>U+0041><U+200B>")];
    assert_eq!(approve_in_inbox(&rig, &typed).await, 303);
    let sent = rig.server.inbox.take("the call", |received| received.text.contains("tools/call")).await;
    let expected = "{\"n\":1.50,\"odd\":\"\\ud800\\\\ud800!\",\"path\":\"\\u0061\",\"text\":\"b\\r\\n\\u003cU+0041>\\u200b\"}";
    assert_has(&sent.text, &[expected]);

    let call = make_call(&mut rig, "write", &json!({ "path": "a" })).await;
    assert_eq!(approve_in_inbox(&rig, &[("edit", "[]")]).await, 422);
    assert_eq!(approve_in_inbox(&rig, &[("edit", r#"{ "name": "drop" }"#)]).await, 303);
    assert_eq!(
        run(&mut rig, &call).await.json["params"],
        json!({ "name": "write", "arguments": { "name": "drop" } })
    );

    let call = make_call(&mut rig, "write", &json!({ "path": "b" })).await;
    assert_eq!(approve_in_inbox(&rig, &[("edit", r#"{ "path": "b" }"#)]).await, 303);
    run(&mut rig, &call).await;
    assert!(rig.receipt_of("approved").await.get("digest_after").is_none());
}

#[tokio::test]
async fn no_number_or_depth_makes_the_list_of_approvals_unreadable() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing_writes()).await;
    let deep = (0..115).fold(json!("bottom"), |inner, _| json!([inner]));
    rig.list_tools(json!([{ "name": "write", "inputSchema": { "default": deep } }])).await;
    let long = "9".repeat(400);
    let arguments =
        format!(r#"{{"huge":[1e999,-1E+999,{long}],"usual":[1.5,1e-999,true],"1e999":"\"1e999"}}"#);
    let params = format!(r#"{{"name":"write","arguments":{arguments}}}"#);
    rig.host
        .send_raw(&format!(r#"{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{params}}}"#))
        .await;
    let [open] = rig.approvals().await;
    let shown = r#"{"huge":[1e308,-1e308,1e308],"usual":[1.5,0.0,true],"1e999":"\"1e999"}"#;
    assert_eq!(open["request"]["arguments"], serde_json::from_str::<Value>(shown).unwrap());
    assert_has(&open["tool"].to_string(), &["[[null]]"]);
    assert_eq!(rig.home.lines(&["approvals", "list"]).await[0]["request"], open["request"]);
    assert_has(&page(&rig, &format!("/approvals/{}", open["id"].as_str().unwrap())).await, &["-1E+999"]);
}

/// Waits until `usage` has counted this many, and returns each total's id and number.
async fn call_totals(rig: &Rig, all: u64) -> Vec<String> {
    eventually("the calls in the report", async || {
        let lines = rig.home.lines(&["usage"]).await;
        assert!(
            lines.iter().all(|line| line["type"] == "tool_calls" || line["type"] == "budget"),
            "{lines:?}"
        );
        let totals: Vec<_> = lines.iter().filter(|line| line["type"] == "tool_calls").collect();
        let counted: u64 = totals.iter().map(|line| line["calls"].as_u64().unwrap()).sum();
        let words = totals.iter().map(|line| format!("{} {}", line["id"].as_str().unwrap(), line["calls"]));
        (counted == all).then(|| words.collect())
    })
    .await
}

fn governing(mode: &str) -> Value {
    let rules = json!([{ "when": "tool == 'mail'", "then": "refuse" }]);
    with(
        reviewing_writes(),
        json!({ "policy": { "mode": mode, "tools": { "hide": ["drop"], "rules": rules } } }),
    )
}

#[tokio::test]
async fn every_outcome_is_counted_shown_and_verified() {
    let mut rig = Rig::start(Setup::MODERN, governing("enforce")).await;
    rig.round_trip().await;
    for name in ["drop", "mail"] {
        let id = make_call(&mut rig, name, &json!({})).await;
        rig.host.response(&id).await;
    }
    let id = make_call(&mut rig, "write", &json!({ "n": 1 })).await;
    rig.review(approve()).await;
    run(&mut rig, &id).await;
    let id = make_call(&mut rig, "write", &json!({ "n": 2 })).await;
    rig.review(approve()).await;
    let _unanswered = rig.server.next_of("tools/call").await;
    rig.host.give_up(&id).await;

    let totals = ["called/-", "cancelled/-", "refused/hidden", "refused/not_allowed", "returned/-"];
    assert_eq!(call_totals(&rig, 5).await, totals.map(|total| format!("tool_calls/docs/{total} 1")));
    let words = ["sent with no review", "sent with an approval or a grant", "refused: not_allowed"];
    rig.command(&["usage"]).await.says(&words);
    assert_has(&page(&rig, "/spend").await, &words);
    assert_has(&page(&rig, "/receipts").await, &["tool work", "consent: policy", "its outcome is unknown"]);
    assert_has(&page(&rig, "/history").await, &["the tool write", "with no error"]);

    let metrics = page(&rig, "/metrics").await;
    let counted =
        |name: &str| metrics.lines().filter(|line| line.starts_with(name) && line.ends_with(" 1")).count();
    assert_eq!((counted("assent_tool_calls_total"), counted("assent_asks_total")), (5, 0), "{metrics}");

    rig.command(&["receipts", "show", "1"]).await.says(&["work", "called", "policy"]);
    rig.command(&["receipts", "verify"]).await.ok();
    let export = rig.home.write("export.jsonl", rig.command(&["receipts", "export"]).await.ok());
    rig.command(&["receipts", "verify", &export]).await.ok();
}

#[tokio::test]
async fn usage_says_what_observe_mode_would_have_hidden_refused_or_reviewed() {
    let mut rig = Rig::start(Setup::LEGACY, governing("observe")).await;
    for name in ["drop", "mail", "write"] {
        let id = make_call(&mut rig, name, &json!({})).await;
        run(&mut rig, &id).await;
    }
    let totals =
        ["called/- 3", "would_refuse/hidden 1", "would_refuse/not_allowed 1", "would_review/request 1"];
    assert_eq!(call_totals(&rig, 6).await, totals.map(|total| format!("tool_calls/docs/{total}")));
    let words = ["would have been hidden", "would have been refused", "would have been reviewed"];
    rig.command(&["usage"]).await.says(&words);
}
