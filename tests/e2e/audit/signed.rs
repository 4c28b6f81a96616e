//! A ledger with a key, and what someone can do to it who can write the database and has no key.

use std::fmt::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::hash_of;
use crate::rig::*;

const COLUMNS: [&str; 13] = [
    "seq",
    "id",
    "time",
    "ask",
    "event",
    "server",
    "principal",
    "session",
    "digest",
    "config",
    "prev_hash",
    "hash",
    "signature",
];

/// The config that signs with `NAME.pem`.
pub fn signing(name: &str) -> Value {
    json!({ "ledger": { "signing_key": format!("${{file:{name}.pem}}") } })
}

/// A home with the keys `a.pem` and `b.pem`, and their public halves `a.pub` and `b.pub`, made as the manual says.
pub fn home_with_keys() -> Home {
    let home = Home::new();
    let script = "for key in a b; do
                    openssl genpkey -algorithm ed25519 -out $key.pem
                    openssl pkey -pubout -in $key.pem -out $key.pub
                  done";
    assert!(Command::new("sh").args(["-ec", script]).current_dir(home.path()).status().unwrap().success());
    home
}

pub async fn start_with_keys(setup: Setup, config: Value) -> Rig {
    let mut rig = Rig::around(setup, home_with_keys(), Server::on_http(None).await, config).await;
    rig.connect().await;
    rig
}

pub async fn verify(home: &Home, flags: &[&str]) -> Output {
    home.command(&[&["receipts", "verify"], flags].concat()).await
}

/// Approves one prompt, and sees it through.
pub async fn reviewed(rig: &mut Rig, prompt: &str, scope: &str) {
    let mut ask = rig.ask(sampling(prompt)).await;
    rig.review(with(approve(), json!({ "scope": scope }))).await;
    rig.asked(&mut ask).await;
    rig.answer(&mut ask, text("Teal.")).await;
    rig.outcome(&mut ask).await.unwrap();
}

pub fn unsigned(receipt: &Value) -> Value {
    with(receipt.clone(), json!({ "signature": null }))
}

/// Puts `chain` in the place of the ledger's receipts, with every number and hash made anew. On PostgreSQL it does
/// so with `psql`.
pub fn rewrite(home: &Home, mut chain: Vec<Value>) {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
    let mut sql = "BEGIN; DELETE FROM receipts;".to_owned();
    let mut before = chain[0]["prev_hash"].clone();
    for (seq, receipt) in (chain[0]["seq"].as_u64().unwrap()..).zip(&mut chain) {
        receipt["seq"] = json!(seq);
        receipt["prev_hash"] = before;
        receipt["hash"] = json!(hash_of(receipt));
        before = receipt["hash"].clone();
        let values = COLUMNS.map(|column| match receipt.as_object_mut().unwrap().shift_remove(column) {
            Some(Value::String(text)) => quoted(&text),
            other => other.unwrap_or_default().to_string(),
        });
        let row = format!("{}, {}", values.join(", "), quoted(&receipt.to_string()));
        write!(sql, "INSERT INTO receipts ({}, detail) VALUES ({row});", COLUMNS.join(", ")).unwrap();
    }
    sql += "COMMIT";
    let Some(url) = home.postgres_url() else { return home.sql(&sql) };
    let output =
        Command::new("psql").args(["--no-psqlrc", url.as_str(), "--command", &sql]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
