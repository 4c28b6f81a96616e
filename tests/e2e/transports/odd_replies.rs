//! A server's logs, odd bytes, odd ids and odd shapes lose no call, and hide no ask.

use serde_json::{Value, json};

use super::{JSON, assert_nothing_else_arrives, error_text, forbidding_sampling, log, setups};
use crate::rig::Transport::{Http, Stdio};
use crate::rig::*;

/// The JSON with the byte 0xE9 for each `~`.
fn in_latin_1(message: &Value) -> Vec<u8> {
    message.to_string().bytes().map(|byte| if byte == b'~' { 0xe9 } else { byte }).collect()
}

/// Sends a line or an event.
async fn send_bytes(received: &Received, bytes: &[u8]) {
    let (before, after) = if received.head.is_some() { ("data: ", "\n\n") } else { ("", "\n") };
    received.write([before.as_bytes(), bytes, after.as_bytes()].concat()).await;
}

#[tokio::test]
async fn a_log_between_messages_fails_no_call_whatever_its_keys() {
    let long = format!(r#"{{"id":ID,"error":"{}"}}"#, "x".repeat(9000));
    let logs = [
        r#"{"level":"warn","method":"GET","error":"timeout"}"#,
        r#"{"level":"info","id":ID,"result":"accepted"}"#,
        r#"{"id":ID,"error":{"code":5,"message":"retrying"}}"#,
        r#"{"level":"info","id":ID,"method":"GET"}"#,
        r#"{"id":ID,"Result":1,"sent":{"jsonrpc":"2.0"}}"#,
        r#"{"id":ID,"loss":NaN}"#,
        r#"{"result": NaN, "step": 1}"#,
        r#"{"error":"diverged","loss":-Infinity,"sent":{"jsonrpc":"2.0"}}"#,
        r#"[{"id":ID,"result":{}}]"#,
        &long,
    ];
    in_each(Setup::all(), async |setup| {
        let mut rig = Rig::start(setup, json!({ "limits": { "message": "4KiB" } })).await;
        let call = rig.call().await;
        for line in logs {
            call.at_server.send_raw(&line.replace("ID", &call.at_server.id().to_string())).await;
        }
        call.at_server.respond(json!({ "ran": true })).await;
        assert_eq!(rig.host.next().await.json, response(call.id(), json!({ "ran": true })));
        rig.assent.logged("accepted").await;
        assert_nothing_else_arrives(&mut rig).await;
    })
    .await;
}

#[tokio::test]
async fn an_ask_without_jsonrpc_reaches_neither_the_host_nor_the_log() {
    in_each(Setup::all(), async |setup| {
        let mut rig = Rig::start(setup, json!({})).await;
        let (call, ask) = (rig.call().await, sampling("Private."));
        call.at_server.send(&with(ask.clone(), json!({ "id": "x" }))).await;
        call.at_server
            .send(&json!({ "id": call.at_server.id(), "result": { "inputRequests": { "a": ask } } }))
            .await;
        call.at_server.send_raw("the last line").await;
        assert_eq!(rig.finish(&call, json!({})).await, response(call.id(), json!({})));
        assert!(!rig.assent.logged("the last line").await.contains("Private."));
        assert_nothing_else_arrives(&mut rig).await;
    })
    .await;
}

#[tokio::test]
async fn a_byte_that_is_not_utf_8_is_replaced_and_a_byte_order_mark_is_dropped() {
    in_each(Setup::all(), async |setup| {
        let mut rig = Rig::start(setup, json!({})).await;
        for (as_body, mark) in [(false, ""), (false, "\u{feff}"), (true, ""), (true, "\u{feff}")] {
            let call = rig.call().await;
            let result = in_latin_1(&response(call.at_server.id(), json!({ "text": "caf~" })));
            let bytes = [mark.as_bytes(), &result].concat();
            if as_body && setup.server == Http {
                call.at_server.reply(200, &[JSON], bytes).await;
            } else {
                send_bytes(&call.at_server, &bytes).await;
            }
            assert_eq!(rig.host.next().await.json, response(call.id(), json!({ "text": "caf\u{fffd}" })));
        }
    })
    .await;
}

#[tokio::test]
async fn an_ask_that_needs_repair_is_governed() {
    in_each(Setup::all(), async |setup| {
        let mut rig = Rig::start(setup, forbidding_sampling()).await;
        let (call, ask) = (rig.call().await, sampling("caf~"));
        let refusal = if setup.era == Era::Legacy {
            send_bytes(&call.at_server, &in_latin_1(&request("x", SAMPLING, ask["params"].clone()))).await;
            rig.server.response(&json!("x")).await
        } else {
            let asks = json!({ "inputRequests": { "a": ask } });
            send_bytes(&call.at_server, &in_latin_1(&response(call.at_server.id().to_string(), asks))).await;
            rig.host.response(&call.id()).await
        };
        assert_eq!(reason(&refusal), "not_allowed");
        assert_nothing_else_arrives(&mut rig).await;
    })
    .await;
}

#[tokio::test]
async fn the_limit_holds_for_the_repaired_size() {
    let mut rig = Rig::start(Setup::MODERN, json!({ "limits": { "message": "4KiB" } })).await;
    let call = rig.call().await;
    call.at_server
        .reply(200, &[JSON], in_latin_1(&response(call.id(), json!({ "a": "~".repeat(2000) }))))
        .await;
    assert_eq!(reason(&rig.host.response(&call.id()).await), "too_large");
}

#[tokio::test]
async fn an_id_that_comes_back_as_a_string_ends_its_call() {
    in_each(Setup::all(), async |setup| {
        let mut rig = Rig::start(setup, json!({})).await;
        for as_stream in [false, true] {
            let call = rig.call().await;
            if as_stream {
                call.at_server.write("\n").await;
            }
            call.at_server
                .respond_raw(&response(call.at_server.id().to_string(), json!({})).to_string())
                .await;
            assert_eq!(rig.host.next().await.json, response(call.id(), json!({})));
        }
        assert_nothing_else_arrives(&mut rig).await;
    })
    .await;
}

#[tokio::test]
async fn a_stdio_host_gets_one_well_formed_response_to_each_call() {
    let result = json!({ "result": {} });
    let error = |code: i64, message: &str| json!({ "error": { "code": code, "message": message } });
    let cases = [
        (r#"[{"jsonrpc":"2.0","id":ID,"result":{}}]"#, &result),
        (r#"[{"jsonrpc":"2.0","id":ID,"result":{}},{"jsonrpc":"2.0","id":ID,"result":{"n":2}}]"#, &result),
        (r#"[{"jsonrpc":"2.0","id":ID},{"jsonrpc":"2.0","id":ID,"result":{}}]"#, &result),
        (r#"{"jsonrpc":"2.0","id":ID,"result":{},"error":null}"#, &result),
        (r#"{"jsonrpc":"2.0","id":ID,"result":{},"error":false}"#, &result),
        (r#"{"jsonrpc":"2.0","id":ID,"result":{},"error":""}"#, &result),
        (r#"{"jsonrpc":"2.0","id":ID,"result":null,"error":{"code":7,"message":"No."}}"#, &error(7, "No.")),
        (r#"{"jsonrpc":"2.0","id":ID,"error":"No."}"#, &error(-32603, "No.")),
        (r#"{"jsonrpc":"2.0","id":ID,"error":{"code":"E7","message":"No."}}"#, &error(-32603, "No.")),
    ];
    in_each(setups(|setup| setup.host == Stdio), async |setup| {
        let mut rig = Rig::start(setup, json!({})).await;
        for (sent, expected) in cases {
            let call = rig.call().await;
            call.at_server.respond_raw(&sent.replace("ID", &call.at_server.id().to_string())).await;
            let expected = with(json!({ "jsonrpc": "2.0", "id": call.id() }), expected.clone());
            assert_eq!(rig.host.next().await.json, expected, "{sent}");
        }
        assert_nothing_else_arrives(&mut rig).await;
    })
    .await;
}

#[tokio::test]
async fn a_stdio_host_gets_an_http_servers_response_without_stray_members() {
    let mut rig = Rig::start(Setup::MODERN.stdio_host(), json!({})).await;
    for stray in [json!({ "took": 3 }), json!({ "method": null }), json!({ "jsonrpc": "1.0" })] {
        let call = rig.call().await;
        let mut sent = response(call.id(), json!({}));
        sent.as_object_mut().unwrap().extend(stray.as_object().unwrap().clone());
        call.at_server.reply(200, &[JSON], sent.to_string()).await;
        assert_eq!(rig.host.next().await.json, response(call.id(), json!({})));
    }
}

#[tokio::test]
async fn a_second_response_with_an_ask_brings_a_stdio_host_nothing() {
    let mut rig = Rig::start(Setup::MODERN.stdio_host().stdio_server(), json!({})).await;
    let call = rig.call().await;
    rig.finish(&call, json!({})).await;
    let asks = json!({ "inputRequests": { "a": sampling("Hi.") } });
    call.at_server.send(&response(call.at_server.id(), asks)).await;
    rig.assent.logged("a response that no call waits for").await;
    assert_nothing_else_arrives(&mut rig).await;
}

#[tokio::test]
async fn a_body_that_answers_nothing_fails_its_call() {
    let in_any_setup =
        [r#"{"Output":1}"#, r#"{"jsonrpc":"2.0","id":ID}"#, r#"{"jsonrpc":"2.0","result":{}}"#, "OK"];
    let under_run =
        ["", "[]", r#"{"jsonrpc":"2.0","id":999,"result":{}}"#, r#"{"jsonrpc":"2.0","id":ID,"result":"ok"}"#];
    in_each(setups(|setup| setup.server == Http), async |setup| {
        let mut rig = Rig::start(setup, json!({})).await;
        let more: &[&str] = if setup.host == Stdio { &under_run } else { &[] };
        for body in in_any_setup.iter().chain(more) {
            let call = rig.call().await;
            call.at_server.reply(200, &[JSON], body.replace("ID", &call.id().to_string())).await;
            let heard = rig.host.next().await.json;
            assert!(
                heard["id"] == call.id() && error_text(&heard).contains("the server docs"),
                "{body}: {heard}"
            );
        }
        assert_nothing_else_arrives(&mut rig).await;
    })
    .await;
}

#[tokio::test]
async fn an_error_that_names_no_call_is_for_the_call_whose_reply_it_is() {
    let error =
        |id| json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32000, "message": "No session." } });
    in_each(setups(|setup| setup.server == Http), async |setup| {
        let mut rig = Rig::start(setup, json!({})).await;
        for id in [json!(null), json!("server-error")] {
            let call = rig.call().await;
            call.at_server.reply(200, &[JSON], error(id).to_string()).await;
            assert_eq!(rig.host.next().await.json, error(call.id()));
        }
        if setup.host == Stdio {
            let call = rig.call().await;
            call.at_server.send(&error(json!(null))).await;
            assert_eq!(rig.host.next().await.json, error(call.id()));
        }
        assert_nothing_else_arrives(&mut rig).await;
    })
    .await;
}

#[tokio::test]
async fn a_body_with_a_message_a_line_has_each_inspected_and_passed_on() {
    in_each(Setup::LEGACY.pairings().into_iter().filter(|setup| setup.server == Http), async |setup| {
        let mut rig = Rig::start(setup, forbidding_sampling()).await;
        for end in ["", "\r\n"] {
            let call = rig.call().await;
            let ask = request("x", SAMPLING, sampling("Hi.")["params"].clone());
            let result = response(call.id(), json!({}));
            call.at_server.reply(200, &[JSON], format!("{}\n\n{ask}\r\n{result}{end}", log("first"))).await;
            assert_eq!([rig.host.next().await.json, rig.host.next().await.json], [log("first"), result]);
            assert_eq!(reason(&rig.server.response(&json!("x")).await), "not_allowed");
        }
    })
    .await;
}

#[tokio::test]
async fn lines_of_a_body_that_stays_open_pass_as_they_come() {
    in_each([Setup::MODERN, Setup::MODERN.stdio_host()], async |setup| {
        let mut rig = Rig::start(setup, json!({})).await;
        let listen = rig.open("subscriptions/listen", json!({ "notifications": {} })).await;
        listen.at_server.begin(200, &[JSON]);
        for message in [log("first"), log("second")] {
            listen.at_server.write(format!("{message}\n")).await;
            assert_eq!(rig.host.next().await.json, message);
        }
    })
    .await;
}
