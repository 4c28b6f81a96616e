//! `assent erase`, judged by the bytes that the database is left with.

use std::process::Command;

use serde_json::{Value, json};

use super::signed::{reviewed, verify};
use crate::rig::*;
use crate::tool_calls::{done, refusal_in, reviewing_writes, write};

const ERASE: &[&str] = &["erase", "--principal", "ada"];

fn by_header() -> Value {
    json!({ "principal": { "header": "x-user" } })
}

async fn act_for(rig: &mut Rig, principal: &str) {
    rig.host.headers = vec![("x-user".to_owned(), principal.to_owned())];
    rig.connect().await;
}

/// How often `words` are in SQLite's files, or in a dump of PostgreSQL, which spells bytes in hex.
fn copies(home: &Home, words: &str) -> usize {
    let mut bytes = Vec::new();
    if let Some(url) = home.postgres_url() {
        bytes = Command::new("pg_dump").arg(url.as_str()).output().unwrap().stdout;
    }
    for entry in home.path().read_dir().unwrap().map(Result::unwrap) {
        if entry.file_name().to_str().unwrap().starts_with("ledger.db") {
            bytes.extend(std::fs::read(entry.path()).unwrap_or_default());
        }
    }
    let count = |needle: &str| memchr::memmem::find_iter(&bytes, needle).count();
    count(words) + count(&const_hex::encode(words))
}

#[tokio::test]
async fn nothing_is_left_of_one_principals_content_and_all_of_anothers() {
    in_each(Setup::ERAS, async |setup| {
        let policy = json!({ "policy": {
            "sampling": { "review": ["request", "response"] }, "elicitation": { "review": ["request"] } } });
        let mut rig = Rig::unconnected(setup, with(with(reviewing_writes(), by_header()), policy)).await;
        let mut stories = Vec::new();
        for principal in ["bob", "ada"] {
            act_for(&mut rig, principal).await;
            let private = |what: &str| format!("{principal}-private-{what} ").repeat(400);
            let mut ask = rig.ask(sampling("The same for both.")).await;
            let edit = json!({ "edit": sampling(&private("edit"))["params"] });
            stories.push(rig.review(with(approve(), edit)).await);
            rig.asked(&mut ask).await;
            rig.answer(&mut ask, text(&private("answer"))).await;
            rig.review(with(approve(), json!({ "edit": text(&private("edited-answer")) }))).await;
            rig.outcome(&mut ask).await.unwrap();
            let call = rig.approved_call(write(&private("path"))).await;
            rig.finish(&call, done()).await;
        }
        let running = rig.approved_call(write("ada-private-running")).await;
        let waiting = rig.make_call(write("ada-private-waiting")).await;
        let field = json!({ "name": { "type": "string", "description": "ada-private-field" } });
        let question = with(
            form("ada-private-question"),
            json!({ "params": { "requestedSchema": { "properties": field } } }),
        );
        let mut open = rig.ask(question).await;
        rig.approvals::<2>().await;
        for what in ["edit", "answer", "edited-answer", "path", "running", "waiting", "question", "field"] {
            assert!(copies(&rig.home, &format!("ada-private-{what}")) > 0, "{what}");
        }

        rig.command(ERASE).await.says(&["3 open asks"]);
        assert_eq!(copies(&rig.home, "ada-private"), 0);
        rig.approvals::<0>().await;
        rig.refused(&mut open).await;
        refusal_in(&rig.host.response(&waiting["id"]).await);
        assert_eq!(rig.finish(&running, done()).await["result"]["content"], done()["content"]);
        assert_eq!(copies(&rig.home, "ada-private"), 0);

        let show =
            async |story: &Value| rig.command(&["receipts", "show", story["id"].as_str().unwrap()]).await;
        show(&stories[0]).await.says(&[
            "The same for both.",
            "bob-private-edit",
            "bob-private-edited-answer",
        ]);
        assert!(!show(&stories[1]).await.ok().contains("The same for both."));
        assert!(copies(&rig.home, "bob-private-path") > 0);
        let receipt = rig.receipt_of("erased").await;
        assert!(receipt["principal"] == "ada" && receipt["actor"].is_string(), "{receipt}");
        verify(&rig.home, &[]).await.says(&["intact"]);
    })
    .await;
}

#[tokio::test]
async fn a_loops_reasoning_is_erased() {
    let (mut provider, mut rig) = Provider::with_rig(Setup::MODERN, Api::OpenAi, by_header()).await;
    for principal in ["bob", "ada"] {
        act_for(&mut rig, principal).await;
        let call = json!({ "id": "call_1", "type": "function", "function": { "name": "search", "arguments": "{}" } });
        let thought = format!("{principal}-private-thought");
        let message =
            json!({ "role": "assistant", "content": "", "tool_calls": [call], "reasoning_content": thought });
        let reply = json!({ "choices": [{ "message": message, "finish_reason": "tool_calls" }] });
        provider.answer_with(&mut rig, searching("Find a colour."), &reply).await.unwrap();
        assert!(copies(&rig.home, &thought) > 0);
    }
    rig.command(ERASE).await.ok();
    assert_eq!(copies(&rig.home, "ada-private"), 0);
    assert!(copies(&rig.home, "bob-private") > 0);
}

#[tokio::test]
async fn an_erasure_waits_for_a_reader_of_the_sqlite_file() {
    let mut rig = Rig::unconnected(Setup::LEGACY, with(reviewing(&["request"]), by_header())).await;
    act_for(&mut rig, "ada").await;
    reviewed(&mut rig, "ada-private", "once").await;
    rig.assent.kill().await;
    let reader = rig.home.database();
    reader.execute_batch("BEGIN; SELECT count(*) FROM contents").unwrap();
    let mut erasing = rig.home.spawn(ERASE);
    rig.receipt_of("erased").await;
    assert!(erasing.child.try_wait().unwrap().is_none());
    reader.execute_batch("COMMIT").unwrap();
    assert!(erasing.exit().await.success());
    assert_eq!(copies(&rig.home, "ada-private"), 0);
    assert!(rig.command(&["erase", "--principal", "Ada"]).await.stderr.contains("check the spelling"));
}
