//! The chain of receipts: exports, checkpoints, and what `verify` catches.

mod backup;
mod erasure;
mod follow;
mod forgery;
mod signatures;
pub mod signed;
mod tables;

use std::fmt::Write;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::rig::{Home, Output, Rig, Setup, sampling, text};

/// A ledger at rest, with the eight receipts of two asks.
struct Audit {
    home: Home,
    lines: Vec<String>,
}

impl Audit {
    async fn new() -> Self {
        let mut rig = Rig::start(Setup::LEGACY, json!(null)).await;
        for prompt in ["One.", "Two."] {
            rig.exchange(sampling(prompt), text("Teal.")).await.unwrap();
        }
        rig.assent.terminate();
        rig.assent.exit().await;
        let home = rig.home;
        home.write("head.json", home.command(&["receipts", "checkpoint"]).await.ok());
        home.sql("CREATE TABLE original AS SELECT * FROM receipts");
        let lines: Vec<_> =
            home.command(&["receipts", "export"]).await.ok().lines().map(Into::into).collect();
        assert_eq!(lines.len(), 8);
        Self { home, lines }
    }

    /// Verifies the original ledger after `sql` has run on it.
    async fn ledger_after(&self, sql: &str, flags: &[&str]) -> Output {
        let sql = format!("DELETE FROM receipts; INSERT INTO receipts SELECT * FROM original; {sql}");
        self.home.sql(&sql);
        self.home.command(&[&["receipts", "verify"], flags].concat()).await
    }

    /// Verifies the export after `change`, with a config that does not exist.
    async fn export_after(&self, change: impl FnOnce(&mut Vec<String>), flags: &[&str]) -> Output {
        let mut lines = self.lines.clone();
        change(&mut lines);
        let file = self.home.write("export.jsonl", lines.join("\n"));
        self.home.command(&[&["receipts", "verify", &file, "--config", "absent.yaml"], flags].concat()).await
    }

    fn receipt(&self, seq: usize) -> Value {
        serde_json::from_str(&self.lines[seq - 1]).unwrap()
    }
}

const AGAINST_HEAD: &[&str] = &["--checkpoint", "head.json"];

/// A receipt's hash, by the recipe in `docs/receipts.md`.
fn hash_of(receipt: &Value) -> String {
    let mut receipt = receipt.clone();
    receipt.as_object_mut().unwrap().retain(|key, _| key != "hash" && key != "signature");
    receipt.sort_all_objects();
    format!("sha256:{}", const_hex::encode(Sha256::digest(receipt.to_string())))
}

#[tokio::test]
async fn an_untouched_chain_verifies_and_follows_the_documented_recipe() {
    let audit = Audit::new().await;
    audit.ledger_after("", AGAINST_HEAD).await.says(&["8 receipts", "checkpoint at receipt 8"]);
    audit.export_after(|_| (), AGAINST_HEAD).await.says(&["8 receipts"]);
    let mut previous = format!("sha256:{:064}", 0);
    for receipt in (1..=8).map(|seq| audit.receipt(seq)) {
        assert_eq!(receipt["prev_hash"], previous);
        previous = hash_of(&receipt);
        assert_eq!(receipt["hash"], previous);
    }
}

#[tokio::test]
async fn a_change_to_any_sqlite_column_is_named() {
    let audit = Audit::new().await;
    let database = audit.home.database();
    let mut columns = database
        .prepare("SELECT name FROM pragma_table_info('receipts') WHERE name NOT IN ('seq', 'signature')")
        .unwrap();
    let columns: Vec<String> = columns.query_map((), |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    assert!(columns.len() >= 12);
    let mut changes: Vec<_> = columns
        .iter()
        .flat_map(|name| [format!("{name} = {name} || '0'"), format!("{name} = CAST({name} AS BLOB)")])
        .collect();
    changes.extend(
        [
            "server = NULL",
            "signature = 'x'",
            "detail = '{}'",
            "detail = '{ }'",
            "detail = json_set(detail, '$.tokens', 1)",
            "hash = 'sha256:' || upper(substr(hash, 8))",
            "hash = prev_hash",
        ]
        .map(Into::into),
    );
    for (change, seq) in changes.iter().flat_map(|change| [(change, 1), (change, 3), (change, 8)]) {
        eprintln!("{change}, in {seq}");
        let output =
            audit.ledger_after(&format!("UPDATE receipts SET {change} WHERE seq = {seq}"), &[]).await;
        output.fails(&[&format!("receipt {seq} ")]);
    }
    // The first and the last, renumbered, leave no gap. They are named by their ids.
    for (seq, to) in [(1, 100), (1, 0), (8, 100), (8, -8)] {
        let output =
            audit.ledger_after(&format!("UPDATE receipts SET seq = {to} WHERE seq = {seq}"), &[]).await;
        output.fails(&[audit.receipt(seq)["id"].as_str().unwrap()]);
    }
    audit.ledger_after("UPDATE receipts SET seq = 100 WHERE seq = 3", &[]).await.fails(&["receipt 3 "]);
}

#[tokio::test]
async fn a_change_to_any_member_of_an_export_is_named() {
    let audit = Audit::new().await;
    let members = audit.receipt(5).as_object().unwrap().clone();
    let changed = members.keys().map(|key| (key.as_str(), json!("other"))).chain([("added", json!(1))]);
    for (key, value) in changed.chain([("seq", json!(u64::MAX)), ("seq", json!(0))]) {
        let mut receipt = audit.receipt(5);
        receipt[key] = value;
        audit.export_after(|lines| lines[4] = receipt.to_string(), &[]).await.fails(&["line 5: receipt 5 "]);
    }
    audit.export_after(|lines| lines[7].truncate(100), &[]).await.fails(&["line 8: receipt 8 "]);
}

#[tokio::test]
async fn a_removed_repeated_or_reordered_receipt_is_named() {
    let audit = Audit::new().await;
    for seq in 1..8 {
        let (named, next) = (format!("receipt {seq} "), seq + 1);
        audit.ledger_after(&format!("DELETE FROM receipts WHERE seq = {seq}"), &[]).await.fails(&[&named]);
        let swap = [(seq, 0), (next, seq), (0, next)]
            .map(|(from, to)| format!("UPDATE receipts SET seq = {to} WHERE seq = {from};"));
        audit.ledger_after(&swap.concat(), &[]).await.fails(&[&named]);
        audit.export_after(|lines| lines.swap(seq - 1, seq), &[]).await.fails(&[&named]);
        audit.export_after(|lines| lines.insert(seq, lines[seq - 1].clone()), &[]).await.fails(&[&named]);
        let removed = audit.export_after(|lines| drop(lines.remove(seq - 1)), &[]).await;
        // An export may start anywhere, so there `verify` can only say where it does.
        if seq == 1 { removed.says(&["from 2 to 8"]) } else { removed.fails(&[&named]) }
    }
}

#[tokio::test]
async fn a_cut_chain_fails_against_a_checkpoint() {
    let audit = Audit::new().await;
    audit.ledger_after("DELETE FROM receipts WHERE seq = 8", &[]).await.says(&["--checkpoint"]);
    audit.ledger_after("DELETE FROM receipts WHERE seq = 8", AGAINST_HEAD).await.fails(&["cut", "receipt 8"]);
    audit.ledger_after("DELETE FROM receipts", AGAINST_HEAD).await.fails(&["cut"]);
    audit.export_after(|lines| lines.truncate(7), AGAINST_HEAD).await.fails(&["cut", "receipt 8"]);
    audit.export_after(Vec::clear, &[]).await.fails(&["no receipts"]);
}

#[tokio::test]
async fn a_rewritten_chain_fails_against_a_checkpoint() {
    let audit = Audit::new().await;
    let (mut previous, mut forged, mut sql) = (audit.receipt(2)["hash"].clone(), Vec::new(), Vec::new());
    for seq in 3..=8 {
        let mut receipt = audit.receipt(seq);
        (receipt["principal"], receipt["prev_hash"]) = (json!("bob"), previous.clone());
        let (hash, prev_hash) = (hash_of(&receipt), previous.as_str().unwrap());
        sql.push(format!("UPDATE receipts SET principal = 'bob', prev_hash = '{prev_hash}', hash = '{hash}' WHERE seq = {seq};"));
        previous = json!(hash);
        receipt["hash"] = previous.clone();
        forged.push(receipt.to_string());
    }
    audit.ledger_after(&sql[0], &[]).await.fails(&["receipt 3 was rewritten"]);
    audit.ledger_after(&sql.concat(), &[]).await.says(&["intact"]);
    audit.ledger_after(&sql.concat(), AGAINST_HEAD).await.fails(&["rewritten"]);
    audit.export_after(|lines| drop(lines.splice(2.., forged)), AGAINST_HEAD).await.fails(&["rewritten"]);
}

#[tokio::test]
async fn files_as_people_save_them_read_like_clean_ones() {
    let Audit { home, lines } = Audit::new().await;
    let export = home.write("export.jsonl", format!("\u{feff}{}\r\n  \r\n", lines.join("\r\n\r\n")));
    let head = &home.command(&["receipts", "checkpoint"]).await.json_lines()[0];
    let head = home.write("head.json", format!("\u{feff}{head:#}\n").replace('\n', "\r\n"));
    home.command(&["receipts", "verify", &export, "--checkpoint", &head]).await.says(&["8 receipts"]);

    let wide: Vec<_> = format!("\u{feff}{}", lines[0]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    home.command(&["receipts", "verify", &home.write("wide.jsonl", wide)]).await.fails(&["UTF-16"]);
    home.command(&["receipts", "verify", "absent.jsonl"]).await.fails(&["absent.jsonl"]);
    let empty = home.write("empty.json", "");
    home.command(&["receipts", "verify", "--checkpoint", &empty]).await.fails(&["empty.json"]);
}

#[tokio::test]
async fn an_export_takes_a_stretch_by_time_or_after_a_receipt() {
    let audit = Audit::new().await;
    let seqs = async |flags: &[&str]| -> Vec<u64> {
        let lines = audit.home.command(&[&["receipts", "export"], flags].concat()).await.json_lines();
        lines.iter().map(|receipt| receipt["seq"].as_u64().unwrap()).collect()
    };
    assert_eq!(seqs(&["--after", "6"]).await, [7, 8]);
    assert_eq!(seqs(&["--after", audit.receipt(6)["id"].as_str().unwrap()]).await, [7, 8]);
    assert!(seqs(&["--after", "8"]).await.is_empty());
    audit.home.command(&["receipts", "export", "--after", "9"]).await.fails(&["ends at receipt 8"]);
    audit.home.command(&["receipts", "export", "--after", "rct_0"]).await.fails(&["rct_0"]);

    let daily = "UPDATE receipts SET time = '2020-01-0' || seq || 'T00:00:00.000Z'";
    audit.home.sql(daily);
    assert_eq!(seqs(&["--since", "2020-01-03", "--until", "2020-01-05"]).await, [3, 4]);
    assert_eq!(seqs(&["--since", "2020-01-07T01:00:00+01:00"]).await, [7, 8]);
    assert!(seqs(&["--since", "1h"]).await.is_empty());
}

#[tokio::test]
async fn an_export_of_many_pages_has_each_receipt_once() {
    let audit = Audit::new().await;
    let (mut receipt, mut sql) = (audit.receipt(8), "BEGIN;".to_owned());
    for seq in 9..=2500 {
        (receipt["seq"], receipt["prev_hash"]) = (json!(seq), receipt["hash"].clone());
        receipt["hash"] = json!(hash_of(&receipt));
        let [before, hash] = ["prev_hash", "hash"].map(|key| receipt[key].as_str().unwrap());
        let same = "id, time, ask, event, server, principal, session, digest, config, detail";
        write!(sql, "INSERT INTO receipts (seq, prev_hash, hash, {same}) SELECT {seq}, '{before}', '{hash}', {same} FROM receipts WHERE seq = 8;").unwrap();
    }
    audit.ledger_after(&(sql + "COMMIT"), AGAINST_HEAD).await.says(&["2500 receipts"]);
    let export = audit.home.write("export.jsonl", audit.home.command(&["receipts", "export"]).await.ok());
    audit.home.command(&["receipts", "verify", &export]).await.says(&["2500 receipts"]);
    assert_eq!(audit.home.lines(&["receipts", "list"]).await.len(), 2500);
}

#[tokio::test]
async fn a_missing_sqlite_file_is_reported_and_not_made() {
    let home = Home::new();
    for listing in ["approvals list", "grants list", "sessions list", "receipts list", "usage"] {
        let output = home.command(&listing.split(' ').collect::<Vec<_>>()).await;
        assert!(output.ok().is_empty() && output.stderr.contains("no ledger"), "{output:?}");
    }
    for command in [
        "receipts verify",
        "receipts checkpoint",
        "receipts export",
        "receipts show 1",
        "approvals approve a",
    ] {
        home.command(&command.split(' ').collect::<Vec<_>>()).await.fails(&["no ledger", "ledger.db"]);
    }
    assert_eq!(home.path().read_dir().unwrap().count(), 1);
    home.write("ledger.db", "");
    home.command(&["receipts", "verify"]).await.fails(&["no ledger"]);
}
