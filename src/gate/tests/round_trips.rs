//! What a group of jobs costs a fleet: the round trips to the database for which it holds the one lock.

use std::num::NonZeroU32;
use std::rc::Rc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::id::{Digest, OwnerId};
use crate::ledger::simulated::{Disk, Fate};
use crate::ledger::{LedgerError, Spend, Tx};
use crate::time::Time;

const GROUP: usize = 20;
/// One to take the lock and read, and one to write and commit.
const LEAST: u32 = 2;

/// Runs `test` on a ledger that counts as remote. The jobs that wait at one moment share a transaction.
async fn on_remote_ledger(config: &str, test: impl AsyncFnOnce(&Rig, &Rc<Disk>)) {
    let disk = Disk::new();
    let (ledger, mut drive) = disk.mount(OwnerId::mint(Time::EPOCH), CancellationToken::new(), || Fate::Kept);
    let rig = Rig::on(config, |_| ledger);
    let work = async {
        loop {
            drive.wait().await;
            drive.work();
        }
    };
    tokio::select! {
        biased;
        () = test(&rig, &disk) => {}
        () = work => {}
    }
}

fn numbered_prompt(number: usize) -> Value {
    let content = json!({ "type": "text", "text": format!("{number:026}") });
    json!({ "messages": [{ "role": "user", "content": content }], "maxTokens": 100 })
}

async fn admit_group(rig: &Rig, numbers: std::ops::Range<usize>) -> Vec<Result<Ticket, Refusal>> {
    let admit = async |number| Ok(rig.admit(Carrier::Result, &numbered_prompt(number)).await?.0);
    join_all(numbers.map(admit)).await
}

/// The first two asks begin the session and make it known, which takes more.
async fn admitted_group(rig: &Rig, disk: &Disk) -> Vec<Ticket> {
    for number in [GROUP, GROUP + 1] {
        admit_group(rig, number..number + 1).await.pop().unwrap().unwrap().park().await;
    }
    disk.take_round_trips();
    admit_group(rig, 0..GROUP).await.into_iter().map(Result::unwrap).collect()
}

async fn answer_all(tickets: &mut [Ticket]) -> Vec<Turn> {
    join_all(tickets.iter_mut().map(async |ticket| answer(ticket, &text()).await.unwrap())).await
}

#[tokio::test(start_paused = true)]
async fn a_group_of_asks_is_admitted_and_answered_in_two_round_trips_each() {
    on_remote_ledger("policy: { sampling: { rate: 100/s } }", async |rig, disk| {
        let mut tickets = admitted_group(rig, disk).await;
        assert_eq!(disk.take_round_trips(), LEAST);
        assert!(answer_all(&mut tickets).await.iter().all(|turn| matches!(turn, Turn::Deliver(_))));
        assert_eq!(disk.take_round_trips(), LEAST);
        assert_eq!(rig.spent_today().await, GROUP as u64 * SETTLED + 2 * CEILING);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn each_step_of_a_group_of_reviews_takes_two_round_trips() {
    on_remote_ledger(
        "policy: { sampling: { rate: 100/s, review: [request, response] } }",
        async |rig, disk| {
            let mut tickets = admitted_group(rig, disk).await;
            for is_request in [true, false] {
                assert_eq!(disk.take_round_trips(), LEAST);
                let (ids, decision): (Vec<_>, _) = (
                    tickets.iter().flat_map(Ticket::open_approvals).collect(),
                    json!({ "decision": "approve" }),
                );
                assert_eq!(ids.len(), GROUP);
                join_all(ids.iter().map(async |id| rig.decide(id, &decision).await.unwrap())).await;
                assert_eq!(disk.take_round_trips(), LEAST);
                join_all(tickets.iter_mut().map(async |ticket| ticket.proceed().await.unwrap())).await;
                assert_eq!(disk.take_round_trips(), LEAST);
                if is_request {
                    answer_all(&mut tickets).await;
                }
            }
            assert!(tickets.iter().all(Ticket::is_delivered));
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_group_of_governed_calls_takes_two_round_trips() {
    on_remote_ledger("policy: { tools: { rate: 100/s } }", async |rig, disk| {
        let params = bytes(&json!({ "name": "search", "arguments": {} }));
        let call = || rig.gate.screen_call(rig.asker.clone(), Arc::clone(&rig.terms), params.clone(), true);
        assert!(join_all((0..GROUP).map(|_| call())).await.iter().all(Result::is_ok));
        assert_eq!(disk.take_round_trips(), LEAST);
        assert_eq!(rig.events().await, ["called"; GROUP]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_asks_of_one_group_see_what_the_earlier_ones_have_reserved() {
    let config = format!(
        "policy: {{ sampling: {{ rate: 100/s }}, budgets: {{ day: {{ tokens: {} }} }} }}",
        5 * CEILING
    );
    on_remote_ledger(&config, async |rig, _| {
        let admitted = admit_group(rig, 0..GROUP).await;
        assert_eq!(admitted.iter().filter(|ticket| ticket.is_ok()).count(), 5);
        assert_eq!(rig.spent_today().await, 5 * CEILING);
    })
    .await;
}

/// With rules, that is how each ask that a provider answers is first tried.
#[tokio::test(start_paused = true)]
async fn a_group_of_jobs_that_are_undone_takes_no_more_round_trips() {
    on_remote_ledger("", async |rig, disk| {
        let (bucket, rate, now) = (Digest::of("bucket"), "1/h".parse().unwrap(), rig.gate.clock.now());
        let take = move |tx: &Tx<'_>| {
            tx.blocks(now)?;
            tx.take_from_rate(bucket, rate, NonZeroU32::MIN, now, now)
        };
        let ledger = rig.gate.ledger.foreseeing(move |tx| take(tx).map(drop));
        disk.take_round_trips();
        let undone: Vec<_> = (0..GROUP)
            .map(|_| ledger.write(move |tx| take(tx).and(Err::<(), _>(LedgerError::Closed))))
            .collect();
        let (first, second) = (ledger.write(take), ledger.write(take));
        assert!(join_all(undone).await.iter().all(Result::is_err));
        assert!(first.await.unwrap().is_none());
        assert!(second.await.unwrap().is_some());
        assert_eq!(disk.take_round_trips(), LEAST);
    })
    .await;
}

/// Its read makes the sums of the job before it be written, inside its own share of the transaction.
#[tokio::test(start_paused = true)]
async fn a_job_that_is_undone_takes_back_its_own_sums_and_no_others() {
    let rig = Rig::new("");
    let charge = |tokens, is_kept: bool| {
        let (server, now) = (rig.asker.server.clone(), rig.gate.clock.now());
        rig.gate.ledger.write(move |tx| {
            let cost = crate::cost::Cost { tokens: crate::cost::Tokens(tokens), usd: None };
            let account = Account::Day(&server, now);
            tx.recharge(account, Spend::default(), Spend::settled(cost), now);
            if is_kept {
                return Ok(tx.spent(account)?.tokens.0);
            }
            tx.servers()?;
            Err(LedgerError::Closed)
        })
    };
    // The worker is held up until all four wait, so that they are one group.
    let (release, held) = std::sync::mpsc::channel();
    let first = rig.gate.ledger.read(move |_| Ok(held.recv().is_ok()));
    let jobs = [charge(1, true), charge(10, true), charge(100, false), charge(1000, true)];
    release.send(()).unwrap();
    assert!(first.await.unwrap());
    let seen: Vec<_> = join_all(jobs).await.into_iter().map(Result::ok).collect();
    assert_eq!(seen, [Some(1), Some(11), None, Some(1011)]);
    assert_eq!(rig.spent_today().await, 1011);
}
