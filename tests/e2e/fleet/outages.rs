//! A database that restarts, hangs or drops a connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::cluster::{Cluster, PASSWORD};
use super::{PROMPT, assert_chain_verifies, client, complete, database, replicas};
use crate::rig::database::execute;
use crate::rig::*;

async fn assert_asks_are_refused_and_the_rest_flows(rig: &mut Rig) {
    let mut ask = rig.ask(sampling("Refused.")).await;
    rig.round_trip().await;
    assert_eq!(rig.refused(&mut ask).await, "unavailable");
    rig.round_trip().await;
}

async fn await_the_ledger(rig: &Rig) {
    let answers = async || (rig.admin("GET", "/v1/approvals").send().await.status == 200).then_some(());
    eventually("the ledger", answers).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_database_restarts_midway_and_nothing_is_lost() {
    let check = async |setup, mode| {
        let cluster = Cluster::start(None).await;
        let [mut first, mut second, mut third] =
            replicas(setup, &cluster.url(), reviewing(&["request"])).await;
        let mut running = first.ask(sampling("Running.")).await;
        third.review(approve()).await;
        first.asked(&mut running).await;
        let mut waiting = second.ask(sampling("Waiting.")).await;
        let [approval] = third.approvals().await;
        let before = third.receipts().await;

        cluster.stop(mode).await;
        first.answer(&mut running, text("Teal.")).await;
        // This refusal comes once the replica has stopped waiting for the database. The answer must outlast that.
        assert_asks_are_refused_and_the_rest_flows(&mut first).await;
        assert_asks_are_refused_and_the_rest_flows(&mut third).await;
        cluster.resume().await;

        await_the_ledger(&third).await;
        assert_eq!(third.decide(&approval, approve()).await, 200);
        complete(&mut second, &mut waiting).await;
        assert_eq!(first.outcome(&mut running).await, Ok(text("Teal.")));
        assert!(third.receipts().await.starts_with(&before));
        assert_eq!((third.count_receipts("delivered").await, third.count_receipts("parked").await), (2, 0));
        assert_chain_verifies(&third).await;
        assert!(!third.assent.log().contains(PASSWORD));
    };
    tokio::join!(check(Setup::LEGACY, "immediate"), check(Setup::MODERN, "fast"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_whose_connections_are_cut_do_not_look_dead_and_refuse_nothing() {
    let database = database();
    let [mut first, mut second] =
        replicas(Setup::LEGACY, database.url().as_str(), reviewing(&["request"])).await;
    let mut ask = first.ask(sampling(PROMPT)).await;
    first.approvals::<1>().await;
    let cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
               WHERE datname = current_database() AND application_name = 'assent'";
    execute(&database.url(), cut).unwrap();
    // Were the first replica taken for dead, the same ask would take over its flight.
    let mut twin = second.ask_again(&ask).await;
    for approval in second.approvals::<2>().await {
        assert_eq!(second.decide(&approval, approve()).await, 200);
    }
    complete(&mut first, &mut ask).await;
    complete(&mut second, &mut twin).await;
}

#[tokio::test]
async fn a_database_that_never_answers_refuses_asks_and_passes_the_rest() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let place = silent.local_addr().unwrap();
    let url = format!("postgres://ops:{PASSWORD}@{place}/a?connect_timeout=1");
    let mut rig = Rig::start(Setup::LEGACY, json!({ "ledger": { "url": url } })).await;
    assert_asks_are_refused_and_the_rest_flows(&mut rig).await;
    rig.assent.logged(&format!("postgres://ops@{place}/a: no answer came")).await;
    assert!(!rig.assent.log().contains(PASSWORD));
}

#[tokio::test]
async fn check_neither_connects_nor_shows_the_password() {
    let (listener, mut home) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Home::new());
    let place = listener.local_addr().unwrap();
    home.configure(json!({ "ledger": { "url": format!("postgres://ops:{PASSWORD}@{place}/a") } }));
    assert!(home.command(&["check"]).await.ok().contains(&format!("is postgres://ops@{place}/a")));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

/// Stands between assent and the database. Once armed, it passes one commit on and loses the reply.
async fn lossy_relay(mut url: Url, is_armed: Arc<AtomicBool>) -> (Url, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let target = url.socket_addrs(|| Some(5432)).unwrap();
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    let relay = tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let far = TcpStream::connect(&*target).await.unwrap();
            tokio::spawn(pass_on(near, far, Arc::clone(&is_armed)));
        }
    });
    (url, AbortOnDropHandle::new(relay))
}

async fn pass_on(mut near: TcpStream, mut far: TcpStream, is_armed: Arc<AtomicBool>) -> std::io::Result<()> {
    let (mut request, mut reply) = (vec![0; 8192], vec![0; 8192]);
    loop {
        tokio::select! {
            Ok(count @ 1..) = near.read(&mut request) => {
                far.write_all(&request[..count]).await?;
                let is_commit = request[..count].ends_with(b"; COMMIT\0");
                if is_commit && is_armed.swap(false, Ordering::SeqCst) {
                    return far.read(&mut reply).await.map(drop);
                }
            }
            Ok(count @ 1..) = far.read(&mut reply) => near.write_all(&reply[..count]).await?,
            else => return Ok(()),
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_whose_reply_is_lost_still_counts_once() {
    let (database, is_armed) = (database(), Arc::new(AtomicBool::new(false)));
    let (url, _relay) = lossy_relay(database.url(), Arc::clone(&is_armed)).await;
    let [mut rig] = replicas(Setup::LEGACY, url.as_str(), json!({})).await;
    is_armed.store(true, Ordering::SeqCst);
    let mut ask = rig.ask(sampling(PROMPT)).await;
    rig.asked(&mut ask).await;
    assert!(!is_armed.swap(true, Ordering::SeqCst));
    rig.answer(&mut ask, text("Teal.")).await;
    assert_eq!(rig.outcome(&mut ask).await, Ok(text("Teal.")));
    assert!(!is_armed.load(Ordering::SeqCst));
    assert_eq!(rig.receipts().await.len(), 4);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_fails_midway_leaves_nothing_behind() {
    let mut rig = Rig::start(Setup::LEGACY, json!(null)).await;
    rig.exchange(sampling("Before."), text("Teal.")).await.unwrap();
    rig.home.sql("ALTER TABLE flights ADD CONSTRAINT no_room CHECK (FALSE) NOT VALID");
    assert_asks_are_refused_and_the_rest_flows(&mut rig).await;
    rig.assent.logged("no_room").await;
    rig.home.sql("ALTER TABLE flights DROP CONSTRAINT no_room");
    rig.exchange(sampling("After."), text("Teal.")).await.unwrap();
    rig.command(&["receipts", "verify"]).await.says(&["8 receipts"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_ledger_that_another_program_has_locked_refuses_asks_until_it_is_free() {
    let database = database();
    let [mut rig] = replicas(Setup::LEGACY, database.url().as_str(), json!({})).await;
    rig.exchange(sampling("Before."), text("Teal.")).await.unwrap();
    let other = client(&database).await;
    other.batch_execute("BEGIN; LOCK receipts IN SHARE MODE").await.unwrap();
    assert_asks_are_refused_and_the_rest_flows(&mut rig).await;
    rig.assent.logged("another program is holding it").await;
    other.batch_execute("COMMIT").await.unwrap();
    assert_eq!(rig.exchange(sampling("After."), text("Teal.")).await, Ok(text("Teal.")));
}
