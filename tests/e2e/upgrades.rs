//! Ledgers that released versions wrote, which every later version must open whole. See `tests/ledgers`.

mod neighbours;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use assent::id::Digest;
use serde_json::{Value, json};

use crate::audit::signed::{home_with_keys, signing, verify};
use crate::rig::{
    Api, Home, Provider, Rig, Said, Server, Setup, TEAL, WEBHOOK_SECRET, Webhook, accept, approve, decline,
    form, hinting, sampling, searching, with, yaml,
};

const WAITING: &str = "This one still waits.";

fn kept() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ledgers")
}

/// The names of a kept ledger and of its export, for the store that the tests run on.
fn names(home: &Home) -> [&'static str; 2] {
    if home.postgres_url().is_some() {
        ["postgres.sql", "postgres.jsonl"]
    } else {
        ["ledger.db", "receipts.jsonl"]
    }
}

/// Gives a home that has no ledger yet the one in `folder`.
fn restore(folder: &Path, home: &Home) {
    let [name, _] = names(home);
    let ledger = fs::read(folder.join(name)).unwrap();
    if home.postgres_url().is_some() {
        home.sql(str::from_utf8(&ledger).unwrap());
    } else {
        home.write(name, ledger);
    }
}

/// Leaves the ledger and its export in the home, as files.
async fn dump(home: &Home) {
    let [ledger, export] = names(home);
    home.write(export, home.command(&["receipts", "export"]).await.ok());
    let Some(url) = home.postgres_url() else { return };
    let output = Command::new("pg_dump").args(["--inserts", "--no-owner", url.as_str()]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    // Comments name the server's version, and only psql reads the lines that begin with a backslash.
    let is_sql = |line: &&str| !line.is_empty() && !line.starts_with("--") && !line.starts_with('\\');
    let lines: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().filter(is_sql).collect();
    home.write(ledger, lines.join("\n") + "\n");
}

#[tokio::test]
async fn every_released_ledger_opens_whole() {
    let entries = kept().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        eprintln!("--- {}", folder.display());
        assert_opens_whole(&folder).await;
    }
}

#[tokio::test]
async fn a_ledger_of_the_first_release_can_be_signed_from_then_on() {
    let mut home = home_with_keys();
    restore(&kept().join("0.1.0"), &home);
    home.write("head.json", home.command(&["receipts", "checkpoint"]).await.ok());
    home.configure(signing("a"));
    home.command(&["block", "--principal", "eve"]).await.ok();
    verify(&home, &["--key", "a.pub"]).await.fails(&["receipt 1 ", "--checkpoint"]);
    let flags = ["--key", "a.pub", "--checkpoint", "head.json"];
    verify(&home, &flags).await.says(&["signed 1 receipt", "the first 29", "4 approvals, 1 grant"]);
}

#[tokio::test]
async fn this_version_writes_a_ledger_fit_to_keep() {
    let home = write_every_kind_of_row().await;
    dump(&home).await;
    if std::env::var_os("ASSENT_TEST_KEEP_LEDGER").is_some() {
        let folder = kept().join(env!("CARGO_PKG_VERSION"));
        fs::create_dir_all(&folder).unwrap();
        for name in names(&home) {
            fs::write(folder.join(name), fs::read(home.path().join(name)).unwrap()).unwrap();
        }
    }
    assert_opens_whole(home.path()).await;
}

/// Its times are so long that nothing in a kept ledger expires.
async fn start() -> (Provider, Webhook, Rig) {
    let listener = Server::on_http(None).await;
    listener.reply_by_hand();
    let config = yaml(
        "{ ledger: { keep: { content: 36500d, receipts: 36500d } }, approvals: { timeout: 36500d },
           policy: { sampling: { review: [request], answer_with: provider } }, ceiling: { month: { usd: 100 } } }",
    );
    let webhook = json!({ "approvals": { "webhook": { "url": listener.url(), "secret": WEBHOOK_SECRET } } });
    let (provider, rig) = Provider::with_rig(Setup::LEGACY, Api::OpenAi, with(config, webhook)).await;
    (provider, Webhook(listener), rig)
}

/// All decisions come through the admin port, since the terminal's would record the user's name.
async fn write_every_kind_of_row() -> Home {
    let (mut provider, _silent, mut rig) = start().await;
    let tool_use = Said { tool_use: Some("use-1".to_owned()), ..TEAL };
    let edit = json!({ "edit": searching("Find a colour.")["params"] });
    for (ask, decision, said) in [
        (searching("Find anything."), with(approve(), edit), tool_use),
        (sampling("Name a colour."), with(approve(), json!({ "scope": "always" })), TEAL),
    ] {
        let mut ask = rig.ask(ask).await;
        rig.review(decision).await;
        provider.say(said).await;
        rig.outcome(&mut ask).await.unwrap();
    }
    rig.exchange(form("Who are you?"), accept("Ada")).await.unwrap();
    let malformed = with(sampling("Hello."), yaml("params: { messages: 7 }"));
    rig.exchange(malformed, Value::Null).await.unwrap_err();
    let mut declined = rig.ask(hinting("This one is declined.")).await;
    rig.review(decline()).await;
    assert_eq!(rig.refused(&mut declined).await, "declined");
    let mut waiting = rig.ask(hinting(WAITING)).await;
    let [_] = rig.approvals().await;
    rig.assent.terminate();
    assert_eq!(rig.refused(&mut waiting).await, "unavailable");
    assert!(rig.assent.exit().await.success());

    let tables = "meta receipts terms sessions negotiations flights contents approvals grants outbox spend turns usage";
    for table in tables.split(' ') {
        assert!(rig.home.rows(table).await > 0, "{table} is empty");
    }
    rig.home
}

async fn assert_opens_whole(folder: &Path) {
    let (mut provider, mut webhook, mut rig) = start().await;
    rig.assent.terminate();
    rig.assent.exit().await;
    if rig.home.postgres_url().is_some() {
        rig.home.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    }
    restore(folder, &rig.home);
    let history = rig.home.lines(&["history"]).await;
    let outcomes: Value = history.iter().map(|line| line["outcome"].clone()).collect();
    assert_eq!(outcomes, json!(["delivered", "delivered", "delivered", "refused", "refused", "waiting"]));
    let found = rig.home.lines(&["history", "--search", "IS DECLINED"]).await;
    assert_eq!(found.iter().map(|line| &line["excerpt"]).collect::<Vec<_>>(), ["This one is declined."]);
    // The receiver's port is new, and the clock may be behind the writer's.
    rig.home.sql(&format!("UPDATE outbox SET target = '{}', due = 0", Digest::of(webhook.0.url())));

    let export = fs::read_to_string(folder.join(names(&rig.home)[1])).unwrap();
    let open = assert_reads_whole(&rig.home, &export).await;

    rig.restart().await;
    while webhook.queue().await["id"] != open["id"] {}
    provider.exchange(&mut rig, sampling("Name a fruit."), TEAL).await;
    assert_eq!(rig.receipt_of("started").await["consent"], "grant");
    assert_eq!(rig.decide(&open, approve()).await, 200);

    let last: Value = serde_json::from_str(export.lines().last().unwrap()).unwrap();
    let head = rig.home.write("head.json", json!({ "seq": last["seq"], "hash": last["hash"] }).to_string());
    rig.command(&["receipts", "verify", "--checkpoint", &head]).await.says(&["intact", "agrees"]);
    assert!(!rig.assent.log().contains("ERROR"));
}

/// Returns the open approval.
async fn assert_reads_whole(home: &Home, export: &str) -> Value {
    assert_eq!(home.command(&["receipts", "export"]).await.ok(), export);
    home.command(&["receipts", "verify"]).await.says(&["intact", "4 approvals, 1 grant, 5 items"]);
    let stored = home.number("SELECT bytes FROM stored WHERE server = 'docs'").await;
    assert_eq!(stored, home.number("SELECT sum(length(body)) FROM contents").await);
    home.command(&["receipts", "list"]).await.says(&["to small-1", "by admin", "malformed: ", "parked"]);
    home.command(&["receipts", "show", "1"]).await.says(&["Find anything.", "Find a colour."]);
    home.command(&["route", "replay"]).await.says(&[" 0 different"]);
    home.command(&["grants", "list"]).await.says(&["always", "small-1"]);
    home.command(&["sessions", "list"]).await.ok();
    let usage = home.lines(&["usage", "--since", "2000-01-01", "--by", "server"]).await;
    assert_eq!((&usage[0]["asks"], &usage[0]["tokens"]), (&json!(5), &json!(30)));
    let [open] = home.lines(&["approvals", "list"]).await.try_into().unwrap();
    assert_eq!(open["request"], hinting(WAITING)["params"]);
    open
}
