//! Replicas that share a ledger in PostgreSQL. `docs/fleets.md` says how to run these.

mod cluster;
mod outages;
mod tls;

use assent::config::Source;
use assent::id::AskId;
use assent::ledger::{Detail, Ledger, NewReceipt, ReceiptEvent};
use assent::time::Time;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::rig::database::{Database, execute};
use crate::rig::*;

const PROMPT: &str = "Name a colour.";

fn database() -> Database {
    Database::from_env().expect("ASSENT_TEST_POSTGRES must name a PostgreSQL server")
}

async fn client(database: &Database) -> tokio_postgres::Client {
    let (client, connection) =
        tokio_postgres::connect(database.url().as_str(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// `N` replicas that start together, each with a folder, a host and a server of its own.
async fn replicas<const N: usize>(setup: Setup, url: &str, config: Value) -> [Rig; N] {
    let config = with(config, json!({ "ledger": { "url": url } }));
    let rigs = join_all((0..N).map(|_| Rig::start(setup, config.clone()))).await;
    rigs.try_into().ok().unwrap()
}

/// Takes an ask that is free to run through to its delivery.
async fn complete(rig: &mut Rig, ask: &mut Ask) {
    rig.asked(ask).await;
    rig.answer(ask, text("Teal.")).await;
    assert_eq!(rig.outcome(ask).await, Ok(text("Teal.")));
}

async fn assert_chain_verifies(rig: &Rig) {
    assert!(rig.command(&["receipts", "verify"]).await.ok().contains("intact"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn three_replicas_race_for_one_budget_and_never_pass_it() {
    in_each(Setup::ERAS, async |setup| {
        let database = database();
        // Each ask reserves 56 tokens.
        let config = yaml("policy: { sampling: { rate: 100/s }, budgets: { day: { tokens: 1120 } } }");
        let mut rigs: [_; 3] = replicas(setup, database.url().as_str(), config).await;
        let raced = join_all(rigs.iter_mut().map(async |rig| {
            let (mut calls, mut asks, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
            for _ in 0..30 {
                calls.push(rig.call().await);
            }
            for (number, call) in calls.into_iter().enumerate() {
                asks.push(rig.ask_in(call, sampling(&format!("Prompt {number:07}"))).await);
            }
            for ask in &mut asks {
                refusals.extend(rig.asked_or_refused(ask).await.err());
            }
            (asks, refusals)
        }))
        .await;
        let used: Vec<_> =
            raced.iter().flat_map(|(_, refusals)| refusals).map(|it| &it["data"]["used"]).collect();
        assert_eq!(used, [1120; 70]);
        assert_eq!(rigs[0].count_receipts("started").await, 20);
        assert_chain_verifies(&rigs[0]).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_ask_raised_on_one_replica_is_decided_on_a_second_whose_grant_holds_on_a_third() {
    in_each(Setup::ERAS, async |setup| {
        let database = database();
        let [mut first, second, mut third] =
            replicas(setup, database.url().as_str(), reviewing(&["request"])).await;
        let mut ask = first.ask(sampling(PROMPT)).await;
        second.review(with(approve(), json!({ "scope": "always" }))).await;
        complete(&mut first, &mut ask).await;
        assert_eq!(third.exchange(sampling("Another."), text("Red.")).await, Ok(text("Red.")));
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_modern_ask_is_raised_on_one_replica_decided_on_a_second_and_delivered_by_a_third() {
    let database = database();
    let [mut first, second, mut third] =
        replicas(Setup::MODERN, database.url().as_str(), reviewing(&["request", "response"])).await;
    let mut ask = first.ask(sampling(PROMPT)).await;
    second.review(approve()).await;
    first.asked(&mut ask).await;
    first.assent.kill().await;
    third.answer(&mut ask, text("Teal.")).await;
    second.review(approve()).await;
    assert_eq!(third.outcome(&mut ask).await, Ok(text("Teal.")));
    assert_eq!(ask.call.at_server.json["params"]["requestState"], ask.id);
    assert_eq!(second.count_receipts("delivered").await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_inbox_serves_every_replica() {
    let database = database();
    let mut rigs: [_; 3] = replicas(Setup::LEGACY, database.url().as_str(), reviewing(&["request"])).await;
    let mut asks = join_all(rigs.iter_mut().map(|rig| rig.ask(sampling(PROMPT)))).await;
    let inbox = rigs[0].home.spawn(&["inbox"]);
    let url = inbox.url_after("admin port at ").await;
    rigs[0].assent.admin_url = Some(url);
    for approval in rigs[0].approvals::<3>().await {
        assert_eq!(rigs[0].decide(&approval, approve()).await, 200);
    }
    for (rig, ask) in rigs.iter_mut().zip(&mut asks) {
        complete(rig, ask).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_webhook_event_is_sent_once() {
    let (database, mut webhook) = (database(), Webhook(Server::on_http(None).await));
    webhook.0.reply_by_hand();
    let config = json!({ "approvals": { "webhook": { "url": webhook.0.url(), "secret": WEBHOOK_SECRET } } });
    let mut rigs: [_; 3] =
        replicas(Setup::LEGACY, database.url().as_str(), with(config, reviewing(&["request"]))).await;
    let (mut requested, mut closed) = (Vec::new(), Vec::new());
    for round in 0..5 {
        let prompt = sampling(&format!("Round {round}."));
        let mut asks = join_all(rigs.iter_mut().map(|rig| rig.ask(prompt.clone()))).await;
        for _ in &asks {
            requested.push(webhook.decide(approve()).await["id"].to_string());
            closed.push(webhook.closed().await["id"].to_string());
        }
        for (rig, ask) in rigs.iter_mut().zip(&mut asks) {
            complete(rig, ask).await;
        }
    }
    let is_sent = "DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM outbox); END $$";
    eventually("an empty outbox", async || execute(&database.url(), is_sent).ok()).await;
    assert!(webhook.0.inbox.drain().is_empty());
    assert_eq!(requested, closed);
    assert_eq!(requested.into_iter().collect::<std::collections::BTreeSet<_>>().len(), 15);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_killed_replicas_waiting_ask_is_parked_and_its_running_ask_is_settled() {
    let database = database();
    let [mut doomed, mut survivor] =
        replicas(Setup::LEGACY, database.url().as_str(), reviewing(&["request"])).await;
    let mut running = doomed.ask(sampling("Running.")).await;
    survivor.review(approve()).await;
    doomed.asked(&mut running).await;
    let waiting = doomed.ask(sampling(PROMPT)).await;
    let [approval] = survivor.approvals().await;
    doomed.assent.kill().await;

    survivor.receipt_of("parked").await;
    assert_eq!(survivor.receipt_of("cancelled").await["tokens"], 54, "it keeps its whole reservation");
    assert_eq!(survivor.decide(&approval, approve()).await, 200);
    let mut again = survivor.ask_again(&waiting).await;
    complete(&mut survivor, &mut again).await;
    assert_eq!(survivor.count_receipts("review_requested").await, 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_that_start_together_on_an_empty_database_share_one_token_and_write_no_file() {
    let database = database();
    let config = json!({ "admin": { "token": null } });
    let mut rigs: [_; 6] = replicas(Setup::MODERN, database.url().as_str(), config).await;
    let kept =
        client(&database).await.query_one("SELECT value FROM meta WHERE name = 'admin_token'", &[]).await;
    let bearer = format!("Bearer {}", kept.unwrap().get::<_, &str>(0));
    for rig in &mut rigs {
        rig.exchange(sampling(PROMPT), text("Teal.")).await.unwrap();
        assert!(!rig.assent.log().contains("ERROR"));
        assert_eq!(rig.home.path().read_dir().unwrap().count(), 1, "only the config");
        let request = rig.admin_anonymous("GET", "/v1/approvals");
        assert_eq!(request.header("authorization", &bearer).send().await.status, 200);
    }
    assert_chain_verifies(&rigs[0]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_is_empty_or_not_this_assents_is_named_and_left_alone() {
    for (sql, cause) in [
        ("CREATE TABLE sessions (body TEXT)", "a database of its own"),
        ("CREATE TABLE assent_format AS SELECT 99::int8 AS format", "newer assent"),
    ] {
        let (database, mut home) = (database(), Home::new());
        home.configure(json!({ "ledger": { "url": database.url() } }));
        assert!(
            home.command(&["receipts", "verify"]).await.stderr.contains("there is no ledger at postgres://")
        );
        execute(&database.url(), sql).unwrap();
        let [mut rig] = replicas(Setup::LEGACY, database.url().as_str(), json!({})).await;
        assert_eq!(reason(&rig.exchange(sampling(PROMPT), text("")).await.unwrap_err()), "unavailable");
        rig.assent.logged(cause).await;
        assert!(execute(&database.url(), "SELECT FROM receipts").is_err());
    }
}

/// Nothing here sweeps or polls, so only a notification can tell the listener.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn receipts_and_outbox_events_reach_another_replica_unasked() {
    let (database, woken) = (database(), std::sync::Arc::default());
    let config = json!({ "ledger": { "url": database.url() } }).to_string();
    let config = Source::default().parse(&config, &|_| None).unwrap();
    let [listener, writer] = [(); 2].map(|()| Ledger::start(&config.ledger).unwrap());
    within("it to listen", listener.outbox_changed()).await;
    let (ask, waker) = (AskId::from("ask_1"), std::sync::Arc::clone(&woken));
    let entry = NewReceipt {
        ask: Some(ask.clone()),
        ..NewReceipt::new(ReceiptEvent::Approved, Time::EPOCH, Detail::default())
    };
    listener.read(move |tx| tx.watch([&ask], &waker)).await.unwrap();

    writer.write(move |tx| tx.append(&entry)).await.unwrap();
    within("the receipt", woken.notified()).await;
    writer.write(|tx| tx.release_claims(&tx.owner()?, Time::EPOCH)).await.unwrap();
    within("the outbox's news", listener.outbox_changed()).await;
}

/// It runs on both stores.
#[tokio::test]
async fn a_models_name_may_hold_nul_and_be_long() {
    let mut rig = Rig::start(Setup::LEGACY, json!(null)).await;
    let noise = const_hex::encode(rand::random::<[u8; 4000]>());
    let answer = with(text("Teal."), json!({ "model": format!("a\0b\u{1}{noise}") }));
    assert_eq!(rig.exchange(sampling(PROMPT), answer.clone()).await, Ok(answer));
    assert!(!rig.command(&["usage", "--json"]).await.json_lines().is_empty());
    assert_chain_verifies(&rig).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_rate_holds_for_three_replicas_together() {
    let database = database();
    let config = yaml("policy: { sampling: { rate: 4/h } }");
    let mut rigs: [_; 3] = replicas(Setup::LEGACY, database.url().as_str(), config).await;
    let mut refusals = Vec::new();
    for _ in 0..3 {
        for rig in &mut rigs {
            refusals.extend(rig.exchange(sampling(PROMPT), text("Teal.")).await.err());
        }
    }
    assert_eq!(refusals.len(), 5);
    for refusal in refusals {
        assert_eq!(refusal["data"]["reason"], "rate_limited");
        assert!((800_000..=900_000).contains(&refusal["data"]["retryAfterMs"].as_u64().unwrap()));
    }
    // Each replica's refusals share one receipt.
    assert_eq!(rigs[0].count_receipts("refused").await, 3);
}
