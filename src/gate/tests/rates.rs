//! A rate that several processes share.

use std::num::NonZeroU32;

use super::*;
use crate::id::Digest;
use crate::time::Time;

/// How many asks fit a rate of 10/s. Each has the milliseconds at which it arrived, and at which it reached the ledger.
async fn count_fitting(asks: Vec<(i64, i64)>) -> usize {
    let rig = Rig::new("");
    let counted = rig.gate.ledger.write(move |tx| -> crate::ledger::Result<_> {
        let (bucket, rate) = (Digest::of("bucket"), "10/s".parse().unwrap());
        let mut fitting = 0;
        for (arrived, now) in asks {
            let (arrived, now) = (Time::from_millis(arrived), Time::from_millis(now));
            fitting += usize::from(tx.take_from_rate(bucket, rate, NonZeroU32::MIN, arrived, now)?.is_none());
        }
        Ok(fitting)
    });
    counted.await.unwrap()
}

#[tokio::test]
async fn an_ask_that_reaches_the_ledger_late_does_not_refill_the_rate() {
    let (prompt, late) = ((5000, 5000), (3000, 5000));
    assert_eq!(count_fitting([vec![prompt; 10], [late, prompt].repeat(50)].concat()).await, 10);
}

#[tokio::test]
async fn a_replica_whose_clock_is_a_little_behind_does_not_refill_the_rate() {
    let (ahead, behind) = ((5000, 5000), (4700, 4700));
    assert_eq!(count_fitting([vec![ahead; 10], [behind, ahead].repeat(50)].concat()).await, 10);
}

#[tokio::test]
async fn asks_that_kept_to_the_rate_fit_although_they_were_held_up() {
    assert_eq!(count_fitting((0..40).map(|nth| (1000 + nth * 100, 5000)).collect()).await, 40);
}

#[tokio::test]
async fn an_ask_that_kept_to_the_rate_fits_although_others_overtook_it() {
    let overtaking = [vec![(5000, 5000); 9], vec![(5100, 5100), (5200, 5200)]].concat();
    assert_eq!(count_fitting([overtaking, vec![(5000, 5200)]].concat()).await, 12);
}

#[tokio::test]
async fn a_clock_that_is_set_back_costs_the_rate_one_refill_at_most() {
    assert_eq!(count_fitting(vec![(50_000, 50_000), (20_000, 20_000), (20_100, 20_100)]).await, 2);
}

#[tokio::test(start_paused = true)]
async fn an_ask_that_the_ledger_refused_fits_when_it_was_told_that_it_would() {
    let rig = Rig::new("policy: { sampling: { rate: 1/h, review: [] } }");
    let fits_here = || rig.gate.throttle(&rig.asker, &rig.terms, &[Kind::Sampling]).is_ok();
    // Only the ledger counts this one, as it would another process's.
    rig.complete(&prompt(), &text()).await.unwrap();
    pass_minutes(50).await;

    assert!(fits_here());
    let wait = refusal(rig.ask(&prompt()).await).data["retryAfterMs"].as_u64().unwrap();
    assert!(!fits_here());
    tokio::time::advance(Duration::from_millis(wait)).await;

    assert!(fits_here());
    rig.complete(&prompt(), &text()).await.unwrap();
    assert!(!fits_here());
}
