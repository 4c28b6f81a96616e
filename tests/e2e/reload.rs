//! A config that changes while assent runs.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::rig::{
    Api, Home, Provider, Rig, SERVER, Server, Setup, TEAL, in_each, reason, sampling, text, with, yaml,
};

async fn samples(rig: &mut Rig) -> bool {
    let outcome = rig.exchange(sampling(&format!("Say {}.", rand::random::<u32>())), text("Teal.")).await;
    outcome.inspect_err(|error| assert_eq!(reason(error), "not_allowed")).is_ok()
}

#[tokio::test]
async fn an_edit_takes_effect_on_connections_that_are_open() {
    in_each(
        [Setup::LEGACY, Setup::MODERN, Setup::LEGACY.stdio_host(), Setup::LEGACY.stdio_server()],
        async |setup| {
            let mut rig = Rig::start(setup, json!(null)).await;
            assert!(samples(&mut rig).await);
            rig.reconfigure(json!({ "policy": { "sampling": { "allow": false } } })).await;
            assert!(!samples(&mut rig).await);
        },
    )
    .await;
}

/// Publishes `text` as the kubelet does: in a new folder, to which `..data` is then pointed by a rename.
fn publish(home: &Home, version: &str, name: &str, text: &str) {
    let at = |name: &str| home.path().join(name);
    fs::create_dir(at(version)).unwrap();
    fs::write(at(version).join(name), text).unwrap();
    symlink(version, at("..data_tmp")).unwrap();
    fs::rename(at("..data_tmp"), at("..data")).unwrap();
}

#[tokio::test]
async fn a_config_maps_swap_is_seen() {
    let home = Home::new();
    publish(&home, "..v1", "assent.yaml", "");
    fs::remove_file(home.config_file()).unwrap();
    symlink("..data/assent.yaml", home.config_file()).unwrap();
    let config = json!({ "policy": { "sampling": { "allow": true } } });
    let mut rig = Rig::around(Setup::MODERN, home, Server::on_http(None).await, config).await;
    assert!(samples(&mut rig).await);
    let forbidding = fs::read_to_string(rig.home.config_file()).unwrap().replace("true", "false");
    publish(&rig.home, "..v2", "assent.yaml", &forbidding);
    fs::remove_dir_all(rig.home.path().join("..v1")).unwrap();
    rig.assent.logged("reloaded the config").await;
    assert!(!samples(&mut rig).await);
}

#[tokio::test]
async fn a_secrets_swap_changes_the_key_that_a_provider_gets() {
    in_each([Setup::MODERN, Setup::LEGACY.stdio_host()], async |setup| {
        let (mut provider, mut rig) = Provider::with_rig(setup, Api::OpenAi, json!({})).await;
        publish(&rig.home, "..v1", "key", "first-key\n");
        symlink("..data/key", rig.home.path().join("key")).unwrap();
        rig.reconfigure(json!({ "providers": { "mock": { "api_key": "${file:key}" } } })).await;
        publish(&rig.home, "..v2", "key", "second-key\n");
        fs::remove_dir_all(rig.home.path().join("..v1")).unwrap();
        rig.assent.until("the second reload", |log| log.matches("reloaded the config").count() == 2).await;

        let _ask = rig.ask(sampling("Name a colour.")).await;
        assert_eq!(provider.say(TEAL).await.header("authorization"), Some("Bearer second-key"));
        assert!(!rig.assent.log().contains("-key"));
    })
    .await;
}

#[tokio::test]
async fn an_edit_that_names_a_missing_file_is_applied_once_the_file_is_there() {
    let mut rig = Rig::start(Setup::MODERN, json!(null)).await;
    rig.home.configure(json!({ "policy": { "sampling": { "allow": "${file:allow}" } } }));
    assert!(rig.assent.logged("there is no file").await.contains("the old one stays in force"));
    assert!(samples(&mut rig).await);
    rig.home.write("allow", "false\r\n");
    rig.assent.logged("reloaded the config").await;
    assert!(!samples(&mut rig).await);
}

#[tokio::test]
async fn a_bad_file_keeps_the_old_config_and_says_why() {
    let mut rig = Rig::start(Setup::MODERN, json!({ "policy": { "sampling": { "allow": false } } })).await;
    let good = fs::read_to_string(rig.home.config_file()).unwrap();
    for (text, why) in [
        (Some("polcy: {}".to_owned()), "did you mean `policy`"),
        (Some(String::new()), "the file is empty"),
        (
            Some(with(yaml(&good.replace("false", "true")), yaml("ledger: { url: other.db }")).to_string()),
            "takes a restart",
        ),
        (None, "cannot read the config"),
    ] {
        let file = rig.home.config_file();
        text.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
        assert!(rig.assent.logged(why).await.contains("the old one stays in force"));
        assert!(!samples(&mut rig).await);
    }
    rig.reconfigure(json!({ "policy": null })).await;
    assert!(samples(&mut rig).await);
}

#[tokio::test]
async fn an_ask_in_flight_finishes_under_the_policy_that_admitted_it() {
    in_each(Setup::ERAS, async |setup| {
        let redacting = json!([{ "name": "colour", "pattern": "Teal", "then": "redact" }]);
        let policy = json!({ "sampling": { "review": ["request"] }, "filters": redacting });
        let mut rig = Rig::start(setup, json!({ "policy": policy })).await;
        let mut ask = rig.ask(sampling("Name a colour.")).await;
        let id = rig.home.awaited().await;
        let policy = json!({ "sampling": { "allow": false, "review": ["response"] }, "filters": [] });
        rig.reconfigure(json!({ "policy": policy })).await;
        rig.command(&["approvals", "approve", &id]).await.ok();
        rig.asked(&mut ask).await;
        rig.answer(&mut ask, text("Teal.")).await;
        assert!(!rig.outcome(&mut ask).await.unwrap().to_string().contains("Teal"));
        assert!(!samples(&mut rig).await);

        let of_asks = rig.receipts().await.into_iter().filter(|receipt| receipt["ask"].is_string());
        let mut configs: Vec<_> = of_asks.map(|receipt| receipt["config"].clone()).collect();
        let refusals = configs.pop().unwrap();
        assert!(configs.iter().all(|config| *config == configs[0] && *config != refusals));
    })
    .await;
}

#[tokio::test]
async fn a_change_of_policy_has_one_receipt_however_many_processes_take_it_up() {
    let mut rig = Rig::start(Setup::MODERN, json!(null)).await;
    let replica = rig.home.spawn(&["serve"]);
    replica.logged("serving").await;
    rig.restart().await;
    assert!(samples(&mut rig).await);
    assert_eq!(rig.count_receipts("policy_changed").await, 0);

    let filters = json!([{ "name": "word", "pattern": "hush-hush", "then": "refuse" }]);
    let header = json!({ SERVER: { "headers": { "Authorization": "Bearer hush-hush" } } });
    let policy = json!({ "sampling": { "allow": false }, "filters": filters });
    rig.reconfigure(json!({ "policy": policy, "servers": header })).await;
    replica.logged("reloaded the config").await;
    assert!(!samples(&mut rig).await);
    let receipts = rig.receipts().await;
    let [.., delivered, change, refused] = &receipts[..] else { panic!("{receipts:?}") };
    assert_eq!((&change["event"], &change["server"]), (&json!("policy_changed"), &json!(SERVER)));
    assert_eq!((&change["digest_before"], &change["config"]), (&delivered["config"], &refused["config"]));
    assert_eq!(change["summary"], "changed policy.filters, policy.sampling.allow");
    assert!(!change.to_string().contains("hush"));
    drop(replica);

    rig.reconfigure(json!({ "allowed_hosts": ["example.com"] })).await;
    rig.assent.kill().await;
    rig.home.configure(json!({ "policy": null }));
    for _ in 0..2 {
        rig.restart().await;
        assert!(samples(&mut rig).await);
        assert_eq!(rig.count_receipts("policy_changed").await, 2);
    }
    rig.command(&["receipts", "verify"]).await.ok();
}

#[tokio::test]
async fn the_metrics_show_the_config_in_force_and_a_failed_reload() {
    async fn assert_shown(rig: &mut Rig, reload_failed: u8) {
        samples(rig).await;
        let text = rig.admin_anonymous("GET", "/metrics").send().await.text().await;
        let infos: Vec<_> = text.lines().filter(|line| line.starts_with("assent_config_info")).collect();
        let [info] = infos[..] else { panic!("{text}") };
        let config = info.split('"').find(|label| label.starts_with("sha256:")).unwrap();
        let newest = format!("SELECT max(seq) FROM receipts WHERE config = '{config}'");
        assert_eq!(rig.home.number(&newest).await, rig.home.rows("receipts").await);
        assert!(text.contains(&format!("assent_config_reload_failed {reload_failed}\n")), "{text}");
        assert!(text.contains("assent_ledger_write_duration_seconds_count "), "{text}");
    }
    let mut rig = Rig::start(Setup::MODERN, json!(null)).await;
    assert_shown(&mut rig, 0).await;
    rig.home.configure(json!({ "policy": { "sampling": { "alow": false } } }));
    rig.assent.logged("was not reloaded").await;
    assert_shown(&mut rig, 1).await;
    rig.reconfigure(json!({ "policy": { "sampling": { "alow": null, "allow": false } } })).await;
    assert_shown(&mut rig, 0).await;
}
