//! `approvals.notify` with a command. `interop/test_desktop.py` has the desktop.

use serde_json::{Value, json};

use crate::rig::{Home, Rig, Setup, eventually, reviewing, sampling, text, with};

/// Appends a line with the count of open approvals and the event, and is noisy.
const RECORD: &str = r#"echo noise; echo noise >&2; echo "[$ASSENT_WAITING, $(cat)]" >> told"#;

fn notifying(command: &[&str]) -> Value {
    with(
        reviewing(&["request"]),
        json!({ "approvals": { "in_host": false, "notify": { "command": command } } }),
    )
}

/// Waits for at least `count` notices.
async fn told(home: &Home, count: usize) -> Vec<Value> {
    eventually("a notice", async || {
        let text = std::fs::read_to_string(home.path().join("told")).ok()?;
        let lines: Vec<Value> = text.lines().map_while(|line| serde_json::from_str(line).ok()).collect();
        if lines.len() >= count { Some(lines) } else { None }
    })
    .await
}

#[tokio::test]
async fn a_command_gets_each_event_once_though_several_processes_share_the_ledger() {
    let mut rig = Rig::start(Setup::MODERN.stdio_host(), notifying(&["sh", "-c", RECORD])).await;
    let others = [rig.home.spawn(&["serve"]), rig.home.spawn(&["inbox"])];
    for other in &others {
        other.logged("admin port at").await;
    }
    let prompts = ["$(touch hit) `id`", "Two."];
    let mut asks = Vec::new();
    for (count, prompt) in (1..).zip(prompts) {
        asks.push(rig.ask(sampling(prompt)).await);
        told(&rig.home, count).await;
    }
    let notices = told(&rig.home, 2).await;
    assert_eq!(notices.len(), 2);
    for (notice, prompt) in notices.iter().zip(prompts) {
        assert_eq!(notice[1]["type"], "approval.requested");
        assert_eq!(notice[1]["data"]["request"], sampling(prompt)["params"]);
    }
    rig.assert_host_never_heard("noise").await;
    assert!(!rig.assent.log().contains("noise"));
}

#[tokio::test]
async fn a_flood_makes_few_notices_and_the_last_counts_them_all() {
    let mut rig = Rig::start(Setup::LEGACY, notifying(&["sh", "-c", RECORD])).await;
    let mut asks = Vec::new();
    for number in 0..12 {
        asks.push(rig.ask(sampling(&format!("Count to {number}."))).await);
    }
    let count = eventually("a notice of all", async || {
        let notices = told(&rig.home, 1).await;
        if notices.last()?[0] == 12 { Some(notices.len()) } else { None }
    });
    assert!(count.await <= 3);
}

#[tokio::test]
async fn a_slow_or_missing_program_holds_nothing_up() {
    let slow = ["sh", "-c", "echo 0 > told; exec sleep 10"];
    for command in [&slow[..], &["no-such-notifier"]] {
        let mut rig = Rig::start(Setup::LEGACY.stdio_host(), notifying(command)).await;
        // More than a pipe holds.
        let mut ask = rig.ask(sampling(&"long ".repeat(20_000))).await;
        if command == slow {
            told(&rig.home, 1).await;
        } else {
            assert!(rig.assent.logged("nobody was told").await.contains("no-such-notifier"));
        }
        rig.at_terminal("approve", &[]).await;
        rig.asked(&mut ask).await;
        rig.answer(&mut ask, text("Teal.")).await;
        assert_eq!(rig.outcome(&mut ask).await, Ok(text("Teal.")));
    }
}

#[tokio::test]
async fn a_wrong_setting_is_named() {
    for (notify, why) in [
        (json!("popup"), "desktop"),
        (json!({ "command": [] }), "name a program"),
        (json!({ "program": ["a"] }), "command"),
    ] {
        let mut home = Home::new();
        home.configure(json!({ "approvals": { "notify": notify } }));
        home.command(&["check"]).await.fails(&["approvals.notify", why]);
    }
}
