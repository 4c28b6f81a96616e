//! The ledger's files: what they keep, who may read them, and what happens when they cannot be used.

mod bounds;
#[cfg(target_os = "linux")]
mod retention;
mod roll_backs;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use futures_util::future::join_all;
use serde_json::json;

use crate::rig::{
    Home, Rig, Server, Setup, accept, eventually, form, in_each, reason, sampling, text, with, yaml,
};

fn ledger_files(home: &Home) -> Vec<PathBuf> {
    let files = home.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("ledger.db")).collect()
}

fn is_on_disk(home: &Home, words: &str) -> bool {
    let mut contents = ledger_files(home).into_iter().filter_map(|path| std::fs::read(path).ok());
    contents.any(|bytes| memchr::memmem::find(&bytes, words.as_bytes()).is_some())
}

async fn leaves_the_disk(home: &Home, words: &str) {
    eventually(&format!("`{words}` to be erased"), async || (!is_on_disk(home, words)).then_some(())).await;
}

/// One ask, approved at both stages.
async fn reviewed(rig: &mut Rig, ask: serde_json::Value, answer: serde_json::Value) {
    let mut ask = rig.ask(ask).await;
    rig.command(&["approvals", "approve", &rig.home.awaited().await]).await.ok();
    rig.asked(&mut ask).await;
    rig.answer(&mut ask, answer.clone()).await;
    rig.command(&["approvals", "approve", &rig.home.awaited().await]).await.ok();
    assert_eq!(rig.outcome(&mut ask).await, Ok(answer));
}

#[tokio::test]
async fn the_sqlite_file_keeps_no_unreviewed_prompt_or_answer() {
    in_each(Setup::ERAS, async |setup| {
        let refusing = json!([{ "pattern": "forbidden", "name": "word", "then": "refuse" }]);
        let mut rig = Rig::start(setup, json!({ "policy": { "filters": refusing } })).await;
        rig.exchange(sampling("private-prompt"), text("private-completion")).await.unwrap();
        rig.exchange(form("private-question"), accept("private-name")).await.unwrap();
        rig.exchange(sampling("private-refused, forbidden"), text("")).await.unwrap_err();
        rig.exchange(sampling("Hello."), text("private-withheld, forbidden")).await.unwrap_err();
        leaves_the_disk(&rig.home, "private-").await;
        assert!(is_on_disk(&rig.home, "delivered") && !rig.assent.log().contains("private-"));
    })
    .await;
}

#[tokio::test]
async fn the_sqlite_file_keeps_no_reviewed_forms_answer() {
    let review = json!({ "policy": { "elicitation": { "review": ["request", "response"] } } });
    let mut rig = Rig::start(Setup::LEGACY, review).await;
    reviewed(&mut rig, form("kept-question"), accept("private-name")).await;
    rig.reconfigure(json!({ "policy": { "elicitation": { "answer_with": "approver", "review": null } } }))
        .await;
    let mut ask = rig.ask(form("Who?")).await;
    let answer = accept("private-approver").to_string();
    rig.command(&["approvals", "approve", &rig.home.awaited().await, "--answer", &answer]).await.ok();
    rig.outcome(&mut ask).await.unwrap();
    leaves_the_disk(&rig.home, "private-").await;
    assert!(is_on_disk(&rig.home, "kept-question"));
}

#[tokio::test]
async fn reviewed_content_leaves_the_sqlite_file_after_its_time_and_the_chain_still_verifies() {
    let mut rig =
        Rig::start(Setup::LEGACY, json!({ "policy": { "sampling": { "review": ["request", "response"] } } }))
            .await;
    reviewed(&mut rig, sampling("kept-prompt"), text("kept-completion")).await;
    rig.reconfigure(json!({ "ledger": { "keep": { "content": "1ms" } } })).await;
    reviewed(&mut rig, sampling("brief-prompt"), text("brief-completion")).await;
    leaves_the_disk(&rig.home, "brief-").await;
    rig.command(&["receipts", "show", "1"]).await.says(&["kept-prompt", "kept-completion"]);
    let last = rig.receipts().await.len().to_string();
    rig.command(&["receipts", "show", &last]).await.says(&["delivered", "is not kept"]);
    rig.command(&["receipts", "verify"]).await.says(&["intact"]);
}

#[tokio::test]
async fn only_the_user_can_read_the_sqlite_files() {
    let config = json!({ "admin": { "token": null }, "policy": { "sampling": { "review": ["request"] } } });
    let mut rig = Rig::start(Setup::LEGACY, config).await;
    let _waiting = rig.ask(sampling("One.")).await;
    rig.home.awaited().await;
    let files = ledger_files(&rig.home);
    assert!(files.len() >= 4, "{files:?}");
    for path in files {
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
    }
}

#[tokio::test]
async fn ninety_processes_that_start_together_share_one_new_sqlite_file() {
    let mut home = Home::new();
    let shared = json!({ "ledger": { "url": home.path().join("new/ledger.db") } });
    let shared = with(shared, yaml("policy: { sampling: { rate: 450/min } }"));
    home.configure(shared.clone());
    let rigs = (0..90).map(|_| async {
        let mut rig = Rig::start(Setup::MODERN.stdio_host(), shared.clone()).await;
        for prompt in ["One.", "Two.", "Three.", "Four.", "Five."] {
            assert_eq!(rig.exchange(sampling(prompt), text("Teal.")).await, Ok(text("Teal.")));
        }
        assert!(!rig.assent.log().contains("ERROR"));
    });
    join_all(rigs).await;
    home.command(&["receipts", "verify"]).await.says(&["1800 receipts"]);
}

#[tokio::test]
async fn a_frozen_process_at_the_front_of_the_sqlite_queue_loses_no_ask() {
    let mut rig = Rig::start(Setup::LEGACY, json!(null)).await;
    rig.exchange(sampling("Before."), text("Teal.")).await.unwrap();
    let front = std::fs::File::open(rig.home.path().join("ledger.db.queue")).unwrap();
    front.lock().unwrap();
    assert_eq!(rig.exchange(sampling("During."), text("Teal.")).await, Ok(text("Teal.")));
    drop(front);
    assert_eq!(rig.exchange(sampling("After."), text("Teal.")).await, Ok(text("Teal.")));
}

async fn refuses_asks_and_passes_the_rest(rig: &mut Rig, cause: &str) {
    let mut ask = rig.ask(sampling("One.")).await;
    rig.round_trip().await;
    assert_eq!(reason(&rig.outcome(&mut ask).await.unwrap_err()), "unavailable");
    rig.assent.logged(cause).await;
    rig.round_trip().await;
}

#[tokio::test]
async fn a_sqlite_file_that_cannot_be_opened_is_named_and_left_alone() {
    let made_by = |sql: &str| {
        let home = Home::new();
        home.sql(sql);
        std::fs::read(home.ledger_file()).unwrap()
    };
    for (url, content, cause) in [
        (
            "ledger.db",
            made_by("PRAGMA application_id = 0x61736e74; PRAGMA user_version = 99"),
            "newer assent",
        ),
        ("ledger.db", made_by("CREATE TABLE notes (body)"), "another program's database"),
        (
            "ledger.db",
            made_by("CREATE TABLE notes (body); PRAGMA user_version = 1"),
            "another program's database",
        ),
        ("ledger.db", b"Dear diary, ".repeat(100), "not a database"),
        ("ledger.db/below.db", b"a file".to_vec(), "is a file, not a folder"),
        (".", b"a file".to_vec(), "it is a folder"),
    ] {
        in_each([Setup::LEGACY, Setup::MODERN.stdio_host()], async |setup| {
            let home = Home::new();
            home.write("ledger.db", &content);
            let mut rig =
                Rig::around(setup, home, Server::on_http(None).await, json!({ "ledger": { "url": url } }))
                    .await;
            rig.connect().await;
            refuses_asks_and_passes_the_rest(&mut rig, cause).await;
            rig.command(&["receipts", "verify"]).await.fails(&[cause]);
            assert_eq!(std::fs::read(rig.home.ledger_file()).unwrap(), content);
        })
        .await;
    }
}

#[tokio::test]
async fn a_locked_sqlite_file_refuses_asks_until_it_is_free() {
    let mut rig = Rig::start(Setup::LEGACY, json!(null)).await;
    rig.exchange(sampling("Before."), text("Teal.")).await.unwrap();
    let database = rig.home.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    refuses_asks_and_passes_the_rest(&mut rig, "database is locked").await;
    drop(database);
    assert_eq!(rig.exchange(sampling("After."), text("Teal.")).await, Ok(text("Teal.")));
    rig.command(&["receipts", "verify"]).await.says(&["intact"]);
}

#[tokio::test]
async fn a_write_that_fails_midway_leaves_the_sqlite_file_as_it_was() {
    let mut rig = Rig::start(Setup::LEGACY, json!(null)).await;
    rig.exchange(sampling("Before."), text("Teal.")).await.unwrap();
    let before = (rig.receipts().await, rig.home.lines(&["usage"]).await);
    let full = "CREATE TRIGGER no_room BEFORE INSERT ON flights BEGIN SELECT RAISE(FAIL, 'no room'); END";
    rig.home.sql(full);
    refuses_asks_and_passes_the_rest(&mut rig, "no room").await;
    assert_eq!((rig.receipts().await, rig.home.lines(&["usage"]).await), before);
    rig.home.sql("DROP TRIGGER no_room");
    rig.exchange(sampling("After."), text("Teal.")).await.unwrap();
    rig.command(&["receipts", "verify"]).await.says(&["8 receipts"]);
}

#[tokio::test]
async fn a_sqlite_file_that_is_removed_while_in_use_refuses_asks() {
    let mut rig = Rig::start(Setup::LEGACY, json!(null)).await;
    rig.exchange(sampling("Before."), text("Teal.")).await.unwrap();
    std::fs::remove_file(rig.home.ledger_file()).unwrap();
    refuses_asks_and_passes_the_rest(&mut rig, "removed or replaced").await;
}

#[tokio::test]
async fn erased_content_leaves_a_sqlite_file_that_is_never_quiet() {
    let mut rig = Rig::start(
        Setup::LEGACY,
        json!({ "policy": { "elicitation": { "review": ["request", "response"] } } }),
    )
    .await;
    reviewed(&mut rig, form("Who?"), accept("private-name")).await;
    let busy = async || {
        rig.approvals::<0>().await;
        (!is_on_disk(&rig.home, "private-")).then_some(())
    };
    eventually("the answer to be erased", busy).await;
}

#[tokio::test]
async fn what_a_killed_process_erased_leaves_the_sqlite_log_at_the_next_start() {
    let mut rig = Rig::start(
        Setup::LEGACY,
        json!({ "policy": { "elicitation": { "review": ["request", "response"] } } }),
    )
    .await;
    reviewed(&mut rig, form("Who?"), accept("private-name")).await;
    rig.restart().await;
    leaves_the_disk(&rig.home, "private-").await;
}
