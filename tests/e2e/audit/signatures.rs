//! What `verify --key` catches, and how a ledger gets a key and changes it.

use aws_lc_rs::signature::Ed25519KeyPair;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::hash_of;
use super::signed::*;
use crate::rig::*;

type Tampering = fn(&mut Vec<Value>);

const KEY: &[&str] = &["--key", "a.pub"];

/// Verifies the ledger, and then its export. Both must fail with `words`.
async fn assert_both_fail(home: &Home, flags: &[&str], words: &[&str]) {
    verify(home, flags).await.fails(words);
    let export = home.write("export.jsonl", home.command(&["receipts", "export"]).await.ok());
    verify(home, &[&[export.as_str()], flags].concat()).await.fails(words);
}

async fn take_checkpoint(home: &Home, name: &str) {
    home.write(name, home.command(&["receipts", "checkpoint"]).await.ok());
}

#[tokio::test]
async fn a_receipt_that_is_added_changed_stripped_or_removed_fails_though_its_hashes_fit() {
    let mut rig = start_with_keys(Setup::LEGACY, signing("a")).await;
    rig.exchange(sampling("One."), text("Teal.")).await.unwrap();
    rig.assent.kill().await;
    let home = &rig.home;
    let genuine = home.receipts().await;
    rewrite(home, genuine.clone());
    verify(home, KEY).await.says(&["4 receipts", "Every receipt is signed"]);
    verify(home, &[]).await.says(&["signatures were not checked"]);
    assert_both_fail(home, &["--key", "b.pub"], &["receipt 1 ", "not signed by a given key"]).await;

    let tamperings: [(Tampering, &str); 7] = [
        (|chain| chain.push(unsigned(&chain[3])), "receipt 5 "),
        (|chain| chain.push(with(chain[3].clone(), json!({ "id": "rct_copy" }))), "receipt 5 "),
        (|chain| chain.insert(2, unsigned(&chain[1])), "receipt 3 "),
        (|chain| chain[1]["principal"] = json!("eve"), "receipt 2 "),
        (|chain| chain[2] = unsigned(&chain[2]), "receipt 3 "),
        (|chain| *chain = chain.iter().map(unsigned).collect(), "receipt 1 "),
        (|chain| drop(chain.remove(1)), "receipt 2 "),
    ];
    for (tamper, named) in tamperings {
        let mut chain = genuine.clone();
        tamper(&mut chain);
        rewrite(home, chain);
        verify(home, &[]).await.says(&["intact"]);
        assert_both_fail(home, KEY, &[named, "not signed"]).await;
    }
}

#[tokio::test]
async fn neither_genuine_receipts_nor_a_later_checkpoint_excuse_a_forged_one() {
    let mut rig = start_with_keys(Setup::LEGACY, signing("a")).await;
    rig.exchange(sampling("One."), text("Teal.")).await.unwrap();
    let mut chain = rig.receipts().await;
    chain.push(with(unsigned(&chain[3]), json!({ "event": "approved", "actor": "ana" })));
    rewrite(&rig.home, chain);
    rig.exchange(sampling("Two."), text("Teal.")).await.unwrap();
    take_checkpoint(&rig.home, "head.json").await;
    let flags = ["--key", "a.pub", "--checkpoint", "head.json"];
    assert_both_fail(&rig.home, &flags, &["receipt 5 ", "without the key"]).await;
}

#[tokio::test]
async fn a_signed_receipt_fails_if_its_approval_or_grant_has_no_decision() {
    let mut rig = start_with_keys(Setup::LEGACY, with(signing("a"), reviewing(&["request"]))).await;
    reviewed(&mut rig, "One.", "always").await;
    rig.exchange(sampling("Two."), text("Teal.")).await.unwrap();
    verify(&rig.home, KEY).await.says(&["1 approval, 1 grant"]);
    let genuine = rig.receipts().await;
    let verify_export = async |chain: &[Value]| {
        let lines: Vec<_> = chain.iter().map(Value::to_string).collect();
        verify(&rig.home, &[&rig.home.write("export.jsonl", lines.join("\n")), "--key", "a.pub"]).await
    };
    // An export may start after the decision.
    verify_export(&genuine[3..]).await.says(&["from 4 to 10"]);

    // Only the key's holder can make such a chain.
    let pem = std::fs::read_to_string(rig.home.path().join("a.pem")).unwrap();
    let key =
        Ed25519KeyPair::from_pkcs8(&BASE64_STANDARD.decode(pem.lines().nth(1).unwrap()).unwrap()).unwrap();
    for (member, named) in [("approval", "receipt 4 "), ("grant", "receipt 8 ")] {
        let mut chain = genuine.clone();
        chain[2][member] = json!("another");
        for index in 2..chain.len() {
            chain[index]["prev_hash"] = chain[index - 1]["hash"].clone();
            let hash = hash_of(&chain[index]);
            chain[index]["signature"] = json!(BASE64_STANDARD.encode(key.sign(hash.as_bytes())));
            chain[index]["hash"] = json!(hash);
        }
        verify_export(&chain).await.fails(&[named, &format!("the {member} "), "no decision"]);
    }
}

#[tokio::test]
async fn receipts_from_before_the_key_need_a_checkpoint() {
    let mut rig = start_with_keys(Setup::LEGACY, reviewing(&["request"])).await;
    take_checkpoint(&rig.home, "early.json").await;
    reviewed(&mut rig, "One.", "always").await;
    take_checkpoint(&rig.home, "head.json").await;
    rig.reconfigure(signing("a")).await;
    // Nothing shows who made the grant from before, so it must be given again.
    reviewed(&mut rig, "Two.", "always").await;
    rig.exchange(sampling("Three."), text("Teal.")).await.unwrap();

    assert_both_fail(&rig.home, KEY, &["receipt 1 ", "--checkpoint"]).await;
    let early = ["--key", "a.pub", "--checkpoint", "early.json"];
    assert_both_fail(&rig.home, &early, &["receipt 1 "]).await;
    let both = [&early[..], &["--checkpoint", "head.json"]].concat();
    verify(&rig.home, &both).await.says(&["signed 10 receipts", "the first 6", "checkpoint at receipt 6"]);
}

#[tokio::test]
async fn a_new_key_loses_no_open_ask_and_no_grant_of_a_trusted_one() {
    let mut rig = start_with_keys(Setup::LEGACY, with(signing("a"), reviewing(&["request"]))).await;
    let mut ask = rig.ask(sampling("One.")).await;
    rig.approvals::<1>().await;
    rig.reconfigure(signing("b")).await;
    rig.review(with(approve(), json!({ "scope": "always" }))).await;
    rig.asked(&mut ask).await;
    rig.answer(&mut ask, text("Teal.")).await;
    rig.outcome(&mut ask).await.unwrap();
    verify(&rig.home, KEY).await.fails(&["receipt 3 "]);
    verify(&rig.home, &["--key", "b.pub", "--key", "a.pub"]).await.says(&["Every receipt is signed"]);

    rig.home.configure(with(signing("a"), json!({ "ledger": { "trusted_keys": ["${file:b.pub}"] } })));
    rig.restart().await;
    rig.exchange(sampling("Two."), text("Teal.")).await.unwrap();
    rig.reconfigure(json!({ "ledger": { "trusted_keys": null } })).await;
    reviewed(&mut rig, "Three.", "once").await;
}

#[tokio::test]
async fn a_reload_that_drops_the_key_is_not_applied() {
    let mut rig = start_with_keys(Setup::MODERN, signing("a")).await;
    rig.exchange(sampling("One."), text("Teal.")).await.unwrap();
    rig.home.configure(json!({ "ledger": { "signing_key": null } }));
    assert!(
        rig.assent.logged("`ledger.signing_key` was removed").await.contains("the old one stays in force")
    );
    rig.exchange(sampling("Two."), text("Teal.")).await.unwrap();
    verify(&rig.home, KEY).await.says(&["Every receipt is signed"]);
}

#[tokio::test]
async fn a_process_without_the_key_reads_a_signed_ledger_and_writes_nothing() {
    let mut rig = start_with_keys(Setup::MODERN, signing("a")).await;
    rig.exchange(sampling("One."), text("Teal.")).await.unwrap();
    rig.assent.kill().await;
    std::fs::remove_file(rig.home.path().join("a.pem")).unwrap();
    rig.command(&["serve"]).await.fails(&["ledger.signing_key", "a.pem"]);
    for write in ["block --all", "erase --principal local", "receipts purge --keep 1d"] {
        rig.command(&write.split(' ').collect::<Vec<_>>()).await.fails(&["`ledger.signing_key`"]);
    }

    rig.home.configure(
        json!({ "ledger": { "signing_key": null }, "policy": { "sampling": { "max_tokens": 7 } } }),
    );
    rig.restart().await;
    let refused = rig.exchange(sampling("Two."), text("Teal.")).await.unwrap_err();
    assert_eq!(reason(&refused), "unavailable");
    assert!(refused.to_string().contains("`ledger.signing_key`"), "{refused}");
    rig.assent.logged("`ledger.signing_key`").await;
    rig.round_trip().await;
    verify(&rig.home, KEY).await.says(&["4 receipts", "1 set of terms"]);
}

#[tokio::test]
async fn a_config_is_checked_with_none_of_its_keys_but_never_signs_without_the_trusted_ones() {
    let mut home = home_with_keys();
    home.configure(yaml(r#"ledger: { signing_key: "${UNSET_KEY}", trusted_keys: ["${UNSET_OLD_KEY}"] }"#));
    home.command(&["check", "--no-secrets"]).await.says(&["is valid"]);
    home.configure(signing("a"));
    home.command(&["block", "--all"]).await.fails(&["ledger.trusted_keys", "UNSET_OLD_KEY"]);
}

#[tokio::test]
async fn keys_as_people_save_them_are_read_and_wrong_ones_are_named_and_never_shown() {
    let mut home = home_with_keys();
    let read = |name: &str| std::fs::read_to_string(home.path().join(name)).unwrap();
    let (private, public) = (read("a.pem"), read("a.pub"));
    let saved = |pem: &str| format!("\u{feff}# Made in May.\n  {}", pem.replace('\n', " \r\n  "));
    home.write("saved.pem", saved(&private));
    home.write("saved.pub", saved(&public));
    home.configure(signing("saved"));
    let mut rig = Rig::around(Setup::MODERN, home, Server::on_http(None).await, json!(null)).await;
    rig.exchange(sampling("One."), text("Teal.")).await.unwrap();
    verify(&rig.home, &["--key", "saved.pub"]).await.says(&["Every receipt is signed"]);

    verify(&rig.home, &["--key", "a.pem"]).await.fails(&["a.pem", "openssl pkey -pubout"]);
    let secret = private.lines().nth(1).unwrap();
    for wrong in [&public, secret, "", &Identity::self_signed("-subj /CN=rsa").key] {
        rig.home.write("saved.pem", wrong);
        let checked = rig.command(&["check"]).await;
        checked.fails(&["ledger.signing_key", "Ed25519"]);
        assert!(!checked.stderr.contains(secret));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_purge_is_signed_and_goes_only_by_signed_times() {
    let purge = ["receipts", "purge", "--keep", "1d"];
    let mut rig = start_with_keys(Setup::MODERN, json!(null)).await;
    rig.exchange(sampling("Unsigned."), text("Teal.")).await.unwrap();
    rig.reconfigure(signing("a")).await;
    rig.exchange(sampling("Signed."), text("Teal.")).await.unwrap();
    rig.assent.kill().await;
    let home = &mut rig.home;
    let genuine = home.receipts().await;

    // Backdated receipts are not removed, so the purge cannot be made to hide them.
    let old = json!({ "time": "2020-01-01T00:00:00.000Z" });
    rewrite(home, genuine.iter().map(|receipt| with(receipt.clone(), old.clone())).collect());
    home.command(&purge).await.says(&["Purged 0 receipts"]);

    // Nor does a forged purge account for a cut.
    let through = json!({ "seq": 6, "hash": genuine[5]["hash"] });
    let forged = with(unsigned(&genuine[7]), json!({ "event": "purged", "through": through }));
    rewrite(home, [&genuine[6..], &[forged]].concat());
    verify(home, &[]).await.says(&["from 7 to 9"]);
    verify(home, KEY).await.fails(&["receipt 9 "]);

    rewrite(home, genuine);
    home.set_clock_ahead(48);
    home.command(&purge).await.says(&["Purged 8 receipts"]);
    verify(home, KEY).await.says(&["from 9 to 9", "Every receipt is signed"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn unsigned_receipts_go_once_a_signed_one_is_as_old_or_a_checkpoint_vouches_for_them() {
    let purge = ["receipts", "purge", "--keep", "1d", "--checkpoint", "head.json"];
    let mut rig = start_with_keys(Setup::MODERN, json!(null)).await;
    rig.exchange(sampling("One."), text("Teal.")).await.unwrap();
    take_checkpoint(&rig.home, "head.json").await;
    rig.exchange(sampling("Two."), text("Teal.")).await.unwrap();
    rig.assent.kill().await;
    let home = &mut rig.home;
    home.configure(signing("a"));
    home.set_clock_ahead(48);
    home.command(&purge[..4]).await.says(&["Purged 0 receipts"]);
    home.command(&purge).await.says(&["Purged 4 receipts"]);
    home.command(&purge).await.says(&["Purged 0 receipts"]);
    home.write("head.json", json!({ "seq": 8, "hash": hash_of(&json!({})) }).to_string());
    home.command(&purge).await.fails(&["checkpoint's receipt 8"]);
    home.set_clock_ahead(96);
    home.command(&purge[..4]).await.says(&["Purged 7 receipts"]);
    verify(home, KEY).await.says(&["Every receipt is signed"]);
}
