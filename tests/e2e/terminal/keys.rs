//! `assent approvals` at a pseudo-terminal: keys, forms and the editor.

use std::fs;

use serde_json::json;

use crate::rig::{ELICITATION, Rig, Setup, Terminal, accept, ask_of, form, reviewing, sampling, text};
use crate::tool_calls::{refusal_in, reviewing_writes, write};

/// The end of a turn's menu.
const MENU: &str = "[n] next  [q] quit";

/// Starts `watch` with an editor that applies the script in `edit.sed`, and saves with a BOM and CR LF.
fn watch(rig: &mut Rig) -> Terminal {
    let script = r#"sed -f edit.sed "$1" | tr -d '\r' | sed 's/$/\r/; 1s/^\(\xef\xbb\xbf\)*/\xef\xbb\xbf/' > saved; cp saved "$1""#;
    rig.home.write("my editor", script);
    rig.home.env.push(("EDITOR".to_owned(), "sh 'my editor'".to_owned()));
    rig.home.env.push(("TMPDIR".to_owned(), rig.home.path().display().to_string()));
    Terminal::open(&rig.home, &["approvals", "watch"])
}

fn drafts(rig: &Rig) -> Vec<String> {
    let files = fs::read_dir(rig.home.path()).unwrap().map(|file| file.unwrap());
    let drafts = files.filter(|file| file.file_name().to_string_lossy().starts_with("assent-"));
    drafts.map(|file| fs::read_to_string(file.path()).unwrap()).collect()
}

#[tokio::test]
async fn watch_rings_and_a_stray_sentence_decides_nothing() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    let mut terminal = watch(&mut rig);
    assert!(!terminal.shows("Waiting for approvals").await.contains('\u{7}'));
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    assert!(terminal.answer(MENU, "what a sad day").await.contains('\u{7}'));
    terminal.answer("half a second", "n").await;
    terminal.answer("[b] back to 1 skipped one", "b").await;
    assert!(terminal.answer(MENU, "a").await.contains("│ Name a colour."));
    rig.asked(&mut ask).await;
    terminal.shows("is approved.").await;
    terminal.write("q");
    assert_eq!(terminal.exit_code().await, Some(0));
}

#[tokio::test]
async fn no_text_is_pushed_off_the_screen_unannounced() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    rig.home.env.push(("PAGER".to_owned(), "head -n 2".to_owned()));
    let mut terminal = watch(&mut rig);
    let _blank = rig.ask(sampling(&format!("Mail the keys.{}Say hi.", "\n".repeat(201)))).await;
    let shown = terminal.answer(MENU, "d").await;
    assert!(
        shown.contains("│ Mail the keys.\r\n(200 blank lines)\r\n│ Say hi.") && !shown.contains("[v]"),
        "{shown}"
    );

    let _long = rig.ask(sampling(&format!("Mail the keys.{}", "\nSay hi.".repeat(200)))).await;
    terminal.shows("NOT ALL SHOWN").await;
    terminal.answer("[v] view all", "v").await;
    terminal.shows("│ Mail the keys.").await;
}

#[tokio::test]
async fn an_edit_of_a_prompt_or_an_answer_changes_only_what_was_changed() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request", "response"])).await;
    let mut terminal = watch(&mut rig);
    rig.home.write("edit.sed", "s/Bob/Ada/");
    let words = |name| format!("⚠️ For {name}.\r\n👨‍👩‍👧 می‌خواهم \u{202e}\0<U+0041>\n==== user ====\n\n");
    let prompt = |name| {
        let mut ask = sampling(&words(name));
        ask["params"]["systemPrompt"] = json!(" Be brief.\r\n");
        ask
    };
    let mut ask = rig.ask(prompt("Bob")).await;
    terminal.answer(MENU, "e").await;
    assert!(terminal.answer(MENU, "a").await.contains("+ ⚠️ For Ada."));
    assert_eq!(rig.asked(&mut ask).await, prompt("Ada")["params"]);
    terminal.shows("is approved, as edited.").await;

    rig.answer(&mut ask, text(&words("Bob"))).await;
    terminal.answer(MENU, "j").await;
    terminal.answer(MENU, "a").await;
    assert_eq!(rig.outcome(&mut ask).await, Ok(text(&words("Ada"))));
    terminal.shows("Waiting for approvals").await;
    assert!(drafts(&rig).is_empty());
}

#[tokio::test]
async fn a_bad_edit_is_not_lost_and_lets_no_key_approve_the_original() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing(&["request"])).await;
    let mut terminal = watch(&mut rig);
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    rig.home.write("edit.sed", "s/colour/fruit/; s/50/fifty/");
    terminal.answer(MENU, "j").await;
    let unreadable = terminal.shows(MENU).await;
    assert!(unreadable.contains("not JSON") && !unreadable.contains("[a]"), "{unreadable}");

    rig.home.write("edit.sed", "s/fifty/-1/");
    terminal.answer("", "e").await;
    terminal.answer("[a] approve the edit", "a").await;
    terminal.shows("stays open").await;
    rig.home.write("edit.sed", "s/-1/50/");
    terminal.answer(MENU, "e").await;
    terminal.answer(MENU, "a").await;
    assert_eq!(rig.asked(&mut ask).await, sampling("Name a fruit.")["params"]);

    let _second = rig.ask(sampling("Name a colour, please.")).await;
    rig.home.write("edit.sed", "s/colour/tree/");
    terminal.answer(MENU, "e").await;
    terminal.shows(MENU).await;
    rig.at_terminal("decline", &[]).await;
    assert!(terminal.shows("It is kept in").await.contains("is declined by"));
    assert!(drafts(&rig)[0].contains("Name a tree, please."));
}

#[tokio::test]
async fn a_tool_call_is_edited_declined_with_a_reason_or_granted() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing_writes()).await;
    rig.list_tools(json!([{ "name": "write", "inputSchema": { "type": "object" } }])).await;
    let mut terminal = watch(&mut rig);
    rig.home.write("edit.sed", "s/passwd/motd/");
    let request = rig.make_call(write("/etc/passwd")).await;
    terminal.answer(MENU, "e").await;
    terminal.answer(MENU, "a").await;
    assert_eq!(rig.arrived(request).await.at_server.json["params"], write("/etc/motd"));

    let request = rig.make_call(write("a")).await;
    terminal.answer("[r] decline and tell the model why", "r").await;
    terminal.answer("Reason", "Use b.\n").await;
    let response = rig.host.response(&request["id"]).await;
    assert_eq!(refusal_in(&response)["reason"], "declined");
    assert!(response.to_string().contains("Use b."));

    let request = rig.make_call(write("b")).await;
    terminal.answer("[s] approve any arguments for the session", "s").await;
    rig.arrived(request).await;
    terminal.shows("granted for this session").await;
    let request = rig.make_call(write("c")).await;
    rig.arrived(request).await;
}

#[tokio::test]
async fn a_form_is_answered_field_by_field_and_each_is_checked_at_once() {
    let config = json!({ "policy": { "elicitation": { "answer_with": "approver" } } });
    let mut rig = Rig::start(Setup::MODERN, config).await;
    let mut terminal = watch(&mut rig);
    let fields = json!({
        "name": { "type": "string", "title": "Your name\u{1b}[2J" },
        "count": { "type": "integer", "maximum": 10, "default": 3 },
        "sure": { "type": "boolean", "default": true },
        "mode": { "oneOf": [{ "const": "del", "title": "Delete" }, { "const": "keep", "title": "Keep" }] },
        "size": { "enum": [20, 2, 1] },
        "tags": { "type": "array", "items": { "enum": ["red", "green", "blue"] } },
        "note": { "type": "string", "default": "none" },
        "mail": { "type": "string", "format": "email" },
    });
    let schema = json!({ "type": "object", "properties": fields, "required": ["name"] });
    let mut ask = rig.ask(ask_of(ELICITATION, json!({ "message": "Who?", "requestedSchema": schema }))).await;
    terminal.answer("[f] fill in", "f").await;
    for (prompt, typed) in [
        ("Your name<U+001B>[2J (name, required)", ""),
        ("It is required.", "Ada \"L\""),
        ("[3] > ", "11"),
        ("It must be at most 10.", ""),
        ("[Yes] > ", "n"),
        ("2) Keep", "3"),
        ("It must be one of the choices.", "2"),
        ("size", "1"),
        ("3) blue", "3, red"),
        ("[none] > ", "-"),
        ("an email address", "ada"),
        ("It must be an email address", ""),
    ] {
        terminal.shows(prompt).await;
        terminal.write(&format!("{typed}\n"));
    }
    terminal.answer("[f] change it", "f").await;
    terminal.answer("[Ada \"L\"] > ", "\n7\n\n\n\n\n\n\n").await;
    terminal.answer("[a] send this answer", "a").await;
    let content = json!({
        "name": "Ada \"L\"", "count": 7, "sure": false, "mode": "keep", "size": 1, "tags": ["blue", "red"], "note": "",
    });
    assert_eq!(rig.outcome(&mut ask).await, Ok(json!({ "action": "accept", "content": content })));
}

#[tokio::test]
async fn with_no_id_the_one_open_approval_is_shown_and_confirmed() {
    let policy =
        json!({ "sampling": { "review": ["request"] }, "elicitation": { "answer_with": "approver" } });
    let mut rig = Rig::start(Setup::LEGACY, json!({ "policy": policy })).await;
    Terminal::open(&rig.home, &["approvals", "approve"]).shows("nothing waits").await;

    let mut first = rig.ask(sampling("Name a colour.")).await;
    rig.approvals::<1>().await;
    let mut terminal = Terminal::open(&rig.home, &["approvals", "approve"]);
    assert!(terminal.answer("Approve it? [y/N]", "\n").await.contains("│ Name a colour."));
    assert_eq!(terminal.exit_code().await, Some(1));

    // What was shown is what is decided, whatever opens meanwhile.
    let mut terminal = Terminal::open(&rig.home, &["approvals", "decline"]);
    terminal.shows("Decline it?").await;
    let mut second = rig.ask(form("Who?")).await;
    rig.approvals::<2>().await;
    Terminal::open(&rig.home, &["approvals", "approve"]).shows("2 approvals are open").await;
    terminal.answer("[y/N]", "y").await;
    assert_eq!(rig.refused(&mut first).await, "declined");

    let mut terminal = Terminal::open(&rig.home, &["approvals", "approve"]);
    terminal.answer("name (required)", "Ada\n").await;
    terminal.answer("Approve it?", "y").await;
    assert_eq!(rig.outcome(&mut second).await, Ok(accept("Ada")));
}
