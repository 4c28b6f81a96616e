//! `assent history`, excerpts and short ids.

mod long_chains;

use serde_json::{Value, json};

use crate::rig::*;
use crate::tool_calls::{done, write};

fn config() -> Value {
    let tools =
        yaml("{ policy: { tools: { review: [write], hide: [drop] } }, approvals: { in_host: false } }");
    with(reviewing(&["request"]), tools)
}

async fn declined(rig: &mut Rig, ask: Value) -> Value {
    let mut ask = rig.ask(ask).await;
    let approval = rig.review(decline()).await;
    assert_eq!(rig.refused(&mut ask).await, "declined");
    approval
}

async fn column(rig: &Rig, name: &str, flags: &[&str]) -> Value {
    rig.home.lines(&[&["history"], flags].concat()).await.iter().map(|line| line[name].clone()).collect()
}

/// The word in a table that starts with `prefix`.
fn id_in(table: &Output, prefix: &str) -> String {
    table.ok().split_whitespace().find(|word| word.starts_with(prefix)).unwrap().to_owned()
}

#[tokio::test]
async fn every_ask_and_governed_call_has_one_row_with_its_outcome_decider_and_cost() {
    let mut rig = Rig::start(Setup::LEGACY, config()).await;
    let mut ask = rig.ask(sampling("Name a\n\n colour.")).await;
    rig.review(with(approve(), json!({ "by": "Ada" }))).await;
    rig.asked(&mut ask).await;
    rig.answer(&mut ask, text("Teal.")).await;
    rig.outcome(&mut ask).await.unwrap();
    declined(&mut rig, sampling("Name a secret.")).await;
    rig.exchange(form("Who?"), accept("Bob")).await.unwrap();
    let call = rig.open("tools/call", json!({ "name": "read" })).await;
    rig.finish(&call, done()).await;
    rig.response_to_call(json!({ "name": "drop" })).await;
    rig.make_call(write("notes.txt")).await;
    let [_] = rig.approvals().await;

    let lines = rig.home.lines(&["history"]).await;
    // The calls during which the asks came are governed too.
    let lines: Vec<_> =
        lines.iter().filter(|line| line["kind"] != "tool" || line["tool"] != lines[0]["tool"]).collect();
    let rows: Value = lines
        .iter()
        .map(|line| json!([line["outcome"], line["reason"], line["excerpt"], line["decided_by"]]))
        .collect();
    let expected = json!([
        ["delivered", null, "Name a colour.", [{ "actor": "admin", "by": "Ada" }]],
        ["refused", "declined", "Name a secret.", [{ "actor": "admin", "by": null }]],
        ["delivered", null, null, []],
        ["called", null, null, []],
        ["refused", "not_allowed", null, []],
        ["waiting", null, "path=\"notes.txt\"", []],
    ]);
    assert_eq!(rows, expected);
    assert_eq!(
        lines[0]["tokens"],
        rig.receipts().await.iter().find(|it| it["event"] == "delivered").unwrap()["tokens"]
    );
    assert_eq!(column(&rig, "tool", &["--limit", "2"]).await, json!(["drop", "write"]));
    rig.command(&["history"]).await.says(&[
        "admin for Ada",
        "refused: declined",
        "Name a colour.",
        "(policy)",
    ]);
    for flags in
        [["--server", "other"], ["--principal", "other"], ["--since", "2999-01-01"], ["--until", "1d"]]
    {
        assert_eq!(column(&rig, "id", &flags).await, json!([]));
    }
    let all = ["--server", SERVER, "--principal", "local", "--since", "1d"];
    assert_eq!(column(&rig, "id", &all).await, column(&rig, "id", &[]).await);
}

#[tokio::test]
async fn a_search_reads_kept_text_as_a_person_does() {
    let mut rig = Rig::start(Setup::LEGACY, config()).await;
    let prompts =
        ["Die Straße nach KÖLN", "Say \"ΟΔΟΣ\"\nin İzmir", "100% of a_b, in C:\\new", "1000 of a-b"];
    for prompt in prompts {
        declined(&mut rig, sampling(prompt)).await;
    }
    rig.make_call(json!({ "name": "write", "arguments": { "id": "INV-7", "sum": 4200 } })).await;
    rig.review(decline()).await;
    let found = async |text| column(&rig, "excerpt", &["--search", text]).await;
    for (texts, excerpt) in [
        (&["köln", "STRASSE", "straße NACH", "ko\u{308}ln"][..], prompts[0]),
        (&["\"οδος\" in izmir"], "Say \"ΟΔΟΣ\" in İzmir"),
        (&["100%", "a_b", "c:\\NEW"], prompts[2]),
        (&["inv-7", "4200"], "sum=4200 id=\"INV-7\""),
    ] {
        for text in texts {
            assert_eq!(found(text).await, json!([excerpt]), "{text}");
        }
    }
    for text in ["maxTokens", "user", "text", "\\nin", "\\\"", "1.0", "sum"] {
        assert_eq!(found(text).await, json!([]), "{text}");
    }
    assert_eq!(rig.command(&["history", "--search", " "]).await.code, Some(2));
}

#[tokio::test]
async fn a_search_finds_a_models_answer_and_an_edit_but_no_persons_answer() {
    let policy = yaml("policy: { sampling: { review: [response] }, elicitation: { review: [response] } }");
    let mut rig = Rig::start(Setup::LEGACY, policy).await;
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    rig.asked(&mut ask).await;
    rig.answer(&mut ask, text("Teal.")).await;
    assert_eq!(rig.review(with(approve(), json!({ "edit": text("Mauve.") }))).await["excerpt"], "Teal.");
    let mut ask = rig.ask(form("Who?")).await;
    rig.asked(&mut ask).await;
    rig.answer(&mut ask, accept("Bob")).await;
    let [approval] = rig.approvals().await;
    assert_eq!(approval["excerpt"], "Who?");
    for text in ["colour", "teal", "mauve"] {
        assert_eq!(column(&rig, "excerpt", &["--search", text]).await, json!(["Name a colour."]), "{text}");
    }
    assert_eq!(column(&rig, "excerpt", &["--search", "bob"]).await, json!([]));
}

#[tokio::test]
async fn after_an_edit_every_view_shows_what_ran() {
    let mut rig = Rig::start(Setup::LEGACY, config()).await;
    let request = rig.make_call(write("asked.txt")).await;
    let id = rig.at_terminal("approve", &["--arguments", r#"{"path":"ran.txt"}"#]).await;
    rig.arrived(request).await;

    assert_eq!(column(&rig, "excerpt", &[]).await, json!(["path=\"ran.txt\""]));
    assert_eq!(column(&rig, "edited", &[]).await, json!([true]));
    rig.command(&["history"]).await.says(&["(edited)", "ran.txt"]);
    rig.command(&["approvals", "show", &id]).await.says(&["asked.txt", "as it was edited", "ran.txt"]);
    for path in ["/history".to_owned(), format!("/?decided={id}")] {
        let page = rig.admin("GET", &path).send().await.text().await;
        assert!(
            page.contains(">edited<") && page.contains("ran.txt") && !page.contains("asked.txt"),
            "{page}"
        );
    }
}

#[tokio::test]
async fn an_excerpt_has_80_characters_is_in_no_receipt_and_goes_with_its_content() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    let approval = declined(&mut rig, sampling(&"é".repeat(500))).await;
    assert_eq!(approval["excerpt"], "é".repeat(79) + "…");
    assert!(!rig.command(&["receipts", "export"]).await.ok().contains('é'));
    let page = async || rig.admin("GET", "/history").send().await.text().await;
    assert!(page().await.contains("ééé"));

    rig.command(&["erase", "--principal", "local"]).await.ok();
    assert!(!page().await.contains('é'));
    assert_eq!(column(&rig, "excerpt", &[]).await, json!([null]));
    assert_eq!(column(&rig, "id", &["--search", "é"]).await, json!([]));
    let shown = rig.home.lines(&["approvals", "show", approval["id"].as_str().unwrap()]).await;
    assert_eq!(shown[0].get("excerpt"), None);
}

#[tokio::test]
async fn commands_take_the_short_ids_that_tables_print() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    declined(&mut rig, sampling("One.")).await;
    let mut ask = rig.ask(sampling("Two.")).await;
    let [approval] = rig.approvals().await;
    let short = id_in(&rig.command(&["approvals", "list"]).await, "apr_");
    assert!(short.len() < 16 && approval["id"].as_str().unwrap().starts_with(&short));
    rig.command(&["approvals", "approve", &short, "--scope", "always"]).await.ok();
    rig.asked(&mut ask).await;
    rig.command(&["receipts", "show", &short]).await.says(&["Two."]);

    let first = id_in(&rig.command(&["history"]).await, "ask_");
    assert!(first.len() < 20);
    rig.command(&["receipts", "show", &first]).await.says(&["One."]);
    let receipt = id_in(&rig.command(&["receipts", "list", "--event", "declined"]).await, "rct_");
    rig.command(&["receipts", "show", &receipt]).await.says(&["One."]);
    assert_eq!(
        rig.command(&["receipts", "export", "--after", &receipt]).await.json_lines()[0]["event"],
        "refused"
    );
    // Two asks of one hour share the first digits of their time.
    rig.command(&["receipts", "show", first.get(..8).unwrap()]).await.fails(&["ambiguous", &first]);
    for (command, prefix) in [("grants", "grt_"), ("sessions", "ses_")] {
        let id = id_in(&rig.command(&[command, "list"]).await, prefix);
        rig.command(&[command, "revoke", id.get(..5).unwrap()]).await.fails(&["there is no"]);
        rig.command(&[command, "revoke", &id]).await.says(&["Revoked"]);
    }
}
