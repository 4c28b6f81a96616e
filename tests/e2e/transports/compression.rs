//! Servers that compress their replies.

use async_compression::tokio::write::{GzipEncoder, ZlibEncoder};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{EVENTS, JSON, error_text, forbidding_sampling, log, setups};
use crate::rig::Transport::Http;
use crate::rig::*;

const GZIP: (&str, &str) = ("content-encoding", "gzip");

async fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzipEncoder::new(Vec::new());
    encoder.write_all(text.as_bytes()).await.unwrap();
    encoder.shutdown().await.unwrap();
    encoder.into_inner()
}

#[tokio::test]
async fn assent_asks_for_no_compression_and_reads_it_all_the_same() {
    let result = json!({ "text": "0123456789".repeat(20_000) });
    in_each(setups(|setup| setup.server == Http), async |setup| {
        let mut rig = Rig::start(setup, json!({ "limits": { "memory": "1MiB" } })).await;
        rig.host.headers.push(("accept-encoding".to_owned(), "gzip, br".to_owned()));
        let call = rig.call().await;
        assert_eq!(call.at_server.header("accept-encoding"), Some("identity"));
        let expected = response(call.id(), result.clone());
        call.at_server.reply(200, &[JSON, GZIP], gzip(&expected.to_string()).await).await;
        assert!(rig.host.next().await.json == expected);

        let (call, mut deflate) = (rig.call().await, ZlibEncoder::new(Vec::new()));
        let expected = response(call.id(), json!({}));
        deflate.write_all(expected.to_string().as_bytes()).await.unwrap();
        deflate.shutdown().await.unwrap();
        call.at_server.reply(200, &[JSON, ("content-encoding", "Deflate")], deflate.into_inner()).await;
        assert_eq!(rig.host.next().await.json, expected);
    })
    .await;
}

#[tokio::test]
async fn a_compressed_stream_is_governed_and_passed_on_event_by_event() {
    in_each([Setup::LEGACY, Setup::LEGACY.stdio_host()], async |setup| {
        let mut rig = Rig::start(setup, forbidding_sampling()).await;
        let (call, mut encoder) = (rig.call().await, GzipEncoder::new(Vec::new()));
        call.at_server.begin(200, &[EVENTS, GZIP]);
        let mut send = async |message: &serde_json::Value| {
            encoder.write_all(format!("data: {message}\n\n").as_bytes()).await.unwrap();
            encoder.flush().await.unwrap();
            call.at_server.write(std::mem::take(encoder.get_mut())).await;
        };
        send(&request("x", SAMPLING, sampling("Hi.")["params"].clone())).await;
        assert_eq!(reason(&rig.server.response(&json!("x")).await), "not_allowed");
        for message in [log(&"working ".repeat(5000)), response(call.id(), json!({}))] {
            send(&message).await;
            assert_eq!(rig.host.next().await.json, message);
        }
    })
    .await;
}

#[tokio::test]
async fn a_bomb_is_stopped_at_the_limit() {
    // Gzip's members may be joined. These make ten gibibytes of about ten mebibytes.
    let spaces = gzip(&" ".repeat(1 << 20)).await.repeat(10_000);
    in_each([Setup::MODERN, Setup::MODERN.stdio_host()], async |setup| {
        let mut rig = Rig::start(setup, json!({ "limits": { "message": "16MiB" } })).await;
        for (content_type, start) in [(JSON, r#"{"result":"#), (EVENTS, r#"data: {"result":"#)] {
            let call = rig.call().await;
            call.at_server.reply(200, &[content_type, GZIP], [&gzip(start).await, &*spaces].concat()).await;
            assert_eq!(reason(&rig.host.response(&call.id()).await), "too_large");
        }
        rig.round_trip().await;
    })
    .await;
}

#[tokio::test]
async fn a_body_that_is_not_compressed_as_it_says_fails_its_call() {
    in_each([Setup::MODERN, Setup::MODERN.stdio_host()], async |setup| {
        let mut rig = Rig::start(setup, json!({})).await;
        let call = rig.call().await;
        call.at_server.reply(200, &[JSON, GZIP], response(call.id(), json!({})).to_string()).await;
        assert!(error_text(&rig.host.response(&call.id()).await).contains("`Content-Encoding`"));
    })
    .await;
}

#[tokio::test]
async fn observe_mode_passes_a_body_as_it_was_sent_and_sees_its_asks() {
    let mut rig = Rig::start(Setup::MODERN, json!({ "policy": { "mode": "observe" } })).await;
    for encoding in ["gzip", "br"] {
        let call = rig.host.request("tools/call", json!({ "name": "work" }));
        let reply = rig.host.post(&call).start();
        let result = json!({ "resultType": "input_required", "inputRequests": { "a": sampling("Hi.") } });
        let body = gzip(&response(call["id"].clone(), result).to_string()).await;
        rig.server.next().await.reply(200, &[JSON, ("content-encoding", encoding)], &body).await;
        let reply = reply.await;
        assert_eq!((reply.status, reply.header("content-encoding")), (200, Some(encoding)));
        assert_eq!(reply.bytes().await, body);
    }
    rig.assent.terminate();
    rig.assent.exit().await;
    assert!(rig.receipts().await.iter().any(|receipt| receipt["kind"] == "sampling"));
}

#[tokio::test]
async fn observe_mode_changes_a_failure_only_if_it_repeats_a_credential() {
    let headers = json!({ SERVER: { "headers": { "authorization": "Bearer made-up-token" } } });
    let mut rig =
        Rig::start(Setup::MODERN, json!({ "policy": { "mode": "observe" }, "servers": headers })).await;
    for (why, is_kept) in [("no such tool", true), ("invalid token made-up-token", false)] {
        let call = rig.host.request("tools/call", json!({ "name": "work" }));
        let reply = rig.host.post(&call).start();
        let error = json!({ "jsonrpc": "2.0", "id": call["id"], "error": { "code": 1, "message": why } });
        let body = gzip(&error.to_string()).await;
        rig.server.next().await.reply(400, &[JSON, GZIP], &body).await;
        let heard = reply.await.bytes().await;
        assert_eq!(heard == body, is_kept, "{why}");
        assert_eq!(String::from_utf8_lossy(&heard).contains("(withheld)"), !is_kept);
    }
}
