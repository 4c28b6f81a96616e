//! `assent approvals`, `grants` and `sessions`.

mod keys;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::rig::{
    Home, Rig, Server, Setup, WEBHOOK_SECRET, accept, form, reason, reviewing, sampling, text, within,
};

/// Clears the screen, moves the cursor in three ways, and turns the text around.
const HOSTILE: &str = "\u{1b}[2J\r\u{8}\u{9b}1A\u{202e}\u{7f}\u{e0041}";

#[tokio::test]
async fn an_ask_is_listed_shown_and_approved_by_the_systems_user() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    rig.home.env = ["USER", "LOGNAME"].map(|name| (name.into(), "someone-else".into())).into();
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    let id = rig.home.awaited().await;

    let listed = rig.home.lines(&["approvals", "list"]).await;
    assert_eq!(listed[0]["request"], ask.sent["params"]);
    assert_eq!(rig.home.lines(&["approvals", "show", &id]).await, listed);
    let schema = serde_json::from_str(include_str!("../../schema/webhook-event.schema.json")).unwrap();
    let event =
        json!({ "type": "approval.requested", "timestamp": "2027-01-02T10:00:00Z", "data": listed[0] });
    jsonschema::validate(&schema, &event).unwrap();
    let short = id.get(..12).unwrap();
    rig.command(&["approvals", "list"]).await.says(&[
        short,
        "docs asks the model for up to 50",
        "Name a colour.",
    ]);
    rig.command(&["approvals", "approve"]).await.fails(&["only at a terminal"]);
    rig.command(&["approvals", "show", short]).await.says(&["│ Name a colour.", "tools/call work"]);

    let digest = listed[0]["digest"].as_str().unwrap();
    let approve = ["approvals", "approve", &id, "--digest", digest, "--by", "ada", "--reason", "harmless"];
    rig.command(&approve).await.says(&["approved"]);
    assert_eq!(rig.asked(&mut ask).await, ask.sent["params"]);
    let receipt = &rig.home.lines(&["receipts", "list", "--event", "approved"]).await[0];
    assert_eq!(receipt["actor"], whoami::username().unwrap_or("terminal".into()));
    assert_eq!((&receipt["by"], &receipt["message"]), (&json!("ada"), &json!("harmless")));
    assert!(rig.home.lines(&["approvals", "list"]).await.is_empty());
}

#[tokio::test]
async fn a_decision_that_cannot_be_taken_says_why_and_leaves_the_approval_open() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    let id = rig.home.awaited().await;
    let (cut, empty) = (rig.home.write("cut.json", "{\"messages\":"), rig.home.write("empty.json", "{}"));
    let wide = rig.home.write("wide.json", b"\xff\xfe{\0}\0");
    for (flags, why) in [
        (["--digest", "sha256:00"], "digest"),
        (["--edit", &cut], "not valid JSON"),
        (["--edit", &empty], "malformed"),
        (["--edit", &wide], "UTF-16"),
        (["--edit", "absent.json"], "absent.json"),
        (["--answer", "{}"], "takes no --answer"),
    ] {
        rig.command(&[&["approvals", "approve", &id][..], &flags].concat()).await.fails(&[why]);
    }
    rig.command(&["approvals", "approve", "apr_0"]).await.fails(&["no such approval"]);
    rig.command(&["approvals", "decline", &id]).await.says(&["declined"]);
    assert_eq!(rig.refused(&mut ask).await, "declined");
    rig.command(&["approvals", "approve", &id]).await.fails(&["already declined"]);
}

#[tokio::test]
async fn edits_are_what_runs_and_the_story_shows_both_versions() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request", "response"])).await;
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    let edit = sampling("Name a fruit.")["params"].clone();
    let file = rig.home.write("edit.json", format!("\u{feff}{edit:#}\n\n").replace('\n', "\r\n"));
    rig.command(&["approvals", "approve", &rig.home.awaited().await, "--edit", &file]).await.ok();
    assert_eq!(rig.asked(&mut ask).await, edit);
    rig.answer(&mut ask, text("Lime.")).await;
    let (id, file) = (rig.home.awaited().await, rig.home.write("edit.json", text("Plum.").to_string()));
    rig.command(&["approvals", "approve", &id, "--edit", &file]).await.ok();
    assert_eq!(rig.outcome(&mut ask).await, Ok(text("Plum.")));

    let story = rig.command(&["receipts", "show", &id]).await;
    story.says(&[
        "admitted",
        "digest_before",
        "delivered",
        "│ Name a colour.",
        "│ Name a fruit.",
        "│ Lime.",
        "│ Plum.",
    ]);
    let receipts = rig.receipts().await;
    for name in [receipts[0]["ask"].as_str().unwrap(), receipts[3]["id"].as_str().unwrap(), "2"] {
        assert_eq!(rig.command(&["receipts", "show", name]).await.ok(), story.ok());
    }
    assert_eq!(rig.home.lines(&["receipts", "show", &id]).await, receipts);
    rig.command(&["receipts", "show", "ask_0"]).await.fails(&["ask_0"]);
}

#[tokio::test]
async fn an_approver_answers_a_form_in_place_or_from_a_file() {
    let mut rig =
        Rig::start(Setup::MODERN, json!({ "policy": { "elicitation": { "answer_with": "approver" } } }))
            .await;
    let bare = r#"{"name": "Ada"}"#.to_owned();
    for answer in [accept("Ada").to_string(), bare, rig.home.write("answer.json", accept("Ada").to_string())]
    {
        let mut ask = rig.ask(form("Who?")).await;
        let id = rig.home.awaited().await;
        rig.command(&["approvals", "approve", &id]).await.fails(&["--answer"]);
        let unfit = r#"{"action":"accept","content":{}}"#;
        rig.command(&["approvals", "approve", &id, "--answer", unfit]).await.fails(&["stays open"]);
        rig.command(&["approvals", "approve", &id, "--answer", &answer]).await.ok();
        assert_eq!(rig.outcome(&mut ask).await, Ok(accept("Ada")));
    }
}

#[tokio::test]
async fn a_field_named_action_is_told_from_a_results_own() {
    let config = json!({ "policy": { "elicitation": { "answer_with": "approver" } } });
    let mut rig = Rig::start(Setup::MODERN, config).await;
    let mut sent = form("What now?");
    sent["params"]["requestedSchema"] =
        json!({ "type": "object", "properties": { "action": { "type": "string" } } });
    for (answer, said, result) in [
        (r#"{"action":"keep"}"#, "approved.", json!({ "action": "accept", "content": { "action": "keep" } })),
        (r#"{"action":"decline"}"#, "with the answer `decline`", json!({ "action": "decline" })),
    ] {
        let mut ask = rig.ask(sent.clone()).await;
        rig.command(&["approvals", "approve", &rig.home.awaited().await, "--answer", answer])
            .await
            .says(&[said]);
        assert_eq!(rig.outcome(&mut ask).await, Ok(result));
    }
}

#[tokio::test]
async fn of_two_processes_that_race_to_decide_one_wins() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    for round in 0..8 {
        let mut ask = rig.ask(sampling(&format!("Count to {round}."))).await;
        let id = rig.home.awaited().await;
        let (approve, decline) = (["approvals", "approve", &id], ["approvals", "decline", &id]);
        let (approved, declined) = tokio::join!(rig.command(&approve), rig.command(&decline));
        let runs = rig.asked_or_refused(&mut ask).await.is_ok();
        let (winner, loser) = if runs { (approved, declined) } else { (declined, approved) };
        winner.ok();
        loser.fails(&["already"]);
        let story = rig.home.lines(&["receipts", "show", &id]).await;
        assert_eq!(story.iter().filter(|r| r["event"] == "approved" || r["event"] == "declined").count(), 1);
    }
}

#[tokio::test]
async fn a_grant_waives_reviews_until_it_is_revoked() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    let mut first = rig.ask(sampling("One.")).await;
    let approve = ["approvals", "approve", &rig.home.awaited().await, "--scope", "always"];
    rig.command(&approve).await.says(&["granted"]);
    rig.asked(&mut first).await;
    assert_eq!(rig.exchange(sampling("Two."), text("Teal.")).await, Ok(text("Teal.")));

    let grants = rig.home.lines(&["grants", "list"]).await;
    let id = grants[0]["id"].as_str().unwrap();
    rig.command(&["grants", "list"]).await.says(&[&assent::id::short(id), "docs", "always"]);
    rig.command(&["grants", "revoke", id]).await.ok();
    rig.command(&["grants", "revoke", id]).await.fails(&["no grant"]);
    let _third = rig.ask(sampling("Three.")).await;
    rig.command(&["approvals", "show", &rig.home.awaited().await]).await.says(&["Three."]);
}

#[tokio::test]
async fn revoking_a_session_refuses_its_open_and_its_new_asks() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    let mut ask = rig.ask(sampling("One.")).await;
    rig.home.awaited().await;
    let sessions = rig.home.lines(&["sessions", "list"]).await;
    assert_eq!((&sessions[0]["server"], &sessions[0]["open_asks"]), (&json!("docs"), &json!(1)));
    let id = sessions[0]["id"].as_str().unwrap();
    rig.command(&["sessions", "revoke", id]).await.ok();
    assert_eq!(rig.refused(&mut ask).await, "revoked");
    assert_eq!(reason(&rig.exchange(sampling("Two."), text("Teal.")).await.unwrap_err()), "revoked");
    rig.command(&["sessions", "list"]).await.says(&[&assent::id::short(id), "revoked"]);
    rig.command(&["sessions", "revoke", "ses_0"]).await.fails(&["no session"]);
}

#[tokio::test]
async fn watch_waits_for_the_ledger_and_prints_each_approval_once() {
    let home = Home::new();
    let mut watch = home.spawn(&["approvals", "watch", "--json"]);
    watch.logged("no ledger").await;
    let mut lines = BufReader::new(watch.child.stdout.take().unwrap()).lines();
    let config = reviewing(&["request"]);
    let mut rig = Rig::around(Setup::LEGACY, home, Server::on_http(None).await, config).await;
    rig.connect().await;
    let mut open = Vec::new();
    for prompt in ["One.", "Two.", "Three."] {
        open.push(rig.ask(sampling(prompt)).await);
        let line = within("a line from watch", lines.next_line()).await.unwrap().unwrap();
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["request"], sampling(prompt)["params"]);
    }
}

#[tokio::test]
async fn nothing_that_a_peer_wrote_can_steer_the_terminal() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request", "response"])).await;
    let call = rig.open("tools/call", json!({ "name": HOSTILE })).await;
    let mut sent = sampling(&format!("{HOSTILE}\n  State  approved"));
    sent["params"]["tools"] = json!([{ "name": HOSTILE, "inputSchema": { "type": "object" } }]);
    sent["params"]["metadata"] = json!({ "purpose": HOSTILE });
    sent["params"][HOSTILE] = json!(HOSTILE);
    let mut ask = rig.ask_in(call, sent).await;
    let first = rig.home.awaited().await;
    rig.command(&["approvals", "approve", &first, "--scope", "always", "--by", HOSTILE]).await.ok();
    rig.asked(&mut ask).await;
    let mut answer = text(HOSTILE);
    answer["model"] = json!(HOSTILE);
    rig.answer(&mut ask, answer).await;
    let id = rig.home.awaited().await;
    assert_eq!(rig.home.lines(&["approvals", "list"]).await[0]["request"], ask.sent["params"]);

    let file = rig.home.write("ask.json", ask.sent.to_string());
    let commands: [&[&str]; 8] = [
        &["approvals", "list"],
        &["approvals", "show", &first],
        &["approvals", "show", &id],
        &["grants", "list"],
        &["receipts", "list"],
        &["receipts", "show", &id],
        &["usage"],
        &["check", "--ask", &file],
    ];
    for command in commands.iter().flat_map(|command| [command.to_vec(), [command, &["--json"][..]].concat()])
    {
        let output = rig.command(&command).await;
        let is_plain = |c: char| c == '\n' || !(c.is_control() || (HOSTILE.contains(c) && !c.is_ascii()));
        assert!(output.ok().chars().all(is_plain), "{command:?}: {output:?}");
        assert!(!output.ok().lines().any(|line| line == "  State  approved"), "{command:?}: {output:?}");
    }
    let export = rig.home.write("export.jsonl", rig.command(&["receipts", "export"]).await.ok());
    rig.command(&["receipts", "verify", &export]).await.says(&["intact"]);
}

#[tokio::test]
async fn the_webhooks_test_is_signed_and_reports_what_came_of_it() {
    let (mut home, mut hook) = (Home::new(), Server::on_http(None).await);
    home.command(&["approvals", "test"]).await.fails(&["approvals.webhook"]);
    hook.reply_by_hand();
    home.configure(json!({ "approvals": { "webhook": { "url": hook.url(), "secret": WEBHOOK_SECRET } } }));
    for (status, location, body, outcome) in [
        (200, None, r#"{"decision":"approve"}"#, Ok("approved")),
        (200, None, r#"{"decision":"decline"}"#, Ok("declined")),
        (202, None, "", Ok("callback")),
        (202, Some("/pending/1"), "", Ok("poll /pending/1")),
        (200, None, r#"{"decision":"yes"}"#, Err("decides nothing")),
        (401, None, "", Err("401")),
        (503, None, "", Err("503")),
    ] {
        let receive = async {
            let event = hook.next().await;
            assert!(event.is_signed_with(WEBHOOK_SECRET));
            assert_eq!(event.json["type"], "approval.requested");
            event.reply(status, location.map(|path| ("location", path)).as_slice(), body).await;
        };
        let (output, ()) = tokio::join!(home.command(&["approvals", "test"]), receive);
        outcome.map_or_else(|why| output.fails(&[why]), |what| output.says(&[what]));
    }
    assert!(!home.ledger_file().exists());
}
