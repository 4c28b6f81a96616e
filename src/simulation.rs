//! A seeded simulation of the real relay, carriers, gate, ledger, webhook queue and providers, on virtual time.
//!
//! | file | job |
//! |---|---|
//! | `plan`, `faults`, `marks` | what a seed chooses: the config, how often each thing goes wrong, and what rules and filters look for |
//! | `world`, `sidecar`, `clocks` | true time, the dice and the network; assent's processes, which crash and restart, and their clocks |
//! | `server`, `catalog`, `host`, `dialog`, `exchange`, `legacy`, `modern`, `task`, `provider`, `reviewer`, `inbox`, `operator` | the actors |
//! | `history`, `invariants` | what the actors saw, and the seven guarantees and the quorum, judged from that and the receipts |
//!
//! `ASSENT_SEEDS=0..5000` picks the seeds. `ASSENT_SEEDS=17` replays one, and prints all that happened in it.

mod catalog;
mod clocks;
mod dialog;
mod exchange;
mod faults;
mod history;
mod host;
mod inbox;
mod invariants;
mod legacy;
mod marks;
mod modern;
mod operator;
mod plan;
mod provider;
mod reviewer;
mod server;
mod sidecar;
mod task;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use self::faults::{Crash, FAULTS};
use self::history::{History, Seen};
use self::plan::Plan;
use crate::flight::Carrier;

/// By default, seeds run until every fault and outcome has been seen. This many must be enough.
const MOST_SEEDS: u64 = 40;
const FEWEST_SEEDS: u64 = 6;

/// With [`FAULTS`], what a range of seeds must show. A run in which nothing went wrong, or nothing got through,
/// would prove nothing.
const OUTCOMES: &[&str] = &[
    "received by Request",
    "received by Result",
    "received by Task",
    "delivered by policy from host",
    "delivered by policy from provider",
    "delivered by approval from host",
    "delivered by approval from provider",
    "delivered by approval from approver",
    "delivered by grant from host",
    "delivered by rule from host",
    "resumed",
    "redacted",
    "reviewed since a rule failed",
    "reviewed for a filter",
    "approved in a dialog",
    "approved by several",
    "granted by several",
    "voted with other content",
    "voted with an answer",
    "refused by a principal's ceiling",
    "edited",
    "cancelled with its task",
    "cancelled for another ask",
    "refused as approval_expired",
    "refused as blocked",
    "refused as budget_exhausted",
    "refused as declined",
    "refused as filtered",
    "refused as invalid_answer",
    "refused as invalid_state",
    "refused as not_allowed",
    "refused as not_negotiated",
    "refused as revoked",
    "refused as timed_out",
    "refused as unpaired_tools",
    "call sent by policy",
    "call sent by approval",
    "call sent by grant",
    "call edited",
    "call approved in a dialog",
    "call approved by several",
    "call voted with other content",
    "call tool_accepted",
    "call pending",
    "call resumed",
    "call returned",
    "call cancelled",
    "call refused as blocked",
    "call refused as declined",
    "call refused as invalid_state",
    "call refused as not_allowed",
    "call refused as tool_changed",
];

/// Runs a plan, and checks the guarantees. `replay` says how to see a failure again.
fn checked(plan: Plan, replay: &str) -> History {
    let history = world::run(plan);
    let broken = invariants::check(&history);
    assert!(broken.is_empty(), "{}\n{replay}", broken.join("\n"));
    history
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("ASSENT_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("ASSENT_SEEDS is a seed, or a range such as 0..100");
    Some(
        text.split_once("..")
            .map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to)),
    )
}

fn never_seen(counts: &BTreeMap<String, usize>) -> Vec<String> {
    let faults = FAULTS.iter().map(|(fault, _)| format!("fault {fault:?}"));
    faults.chain(OUTCOMES.iter().map(ToString::to_string)).filter(|name| !counts.contains_key(name)).collect()
}

#[test]
#[expect(clippy::print_stdout, reason = "the counts are the report of a long run")]
fn the_guarantees_hold_under_faults() {
    let (chosen, mut counts) = (chosen_seeds(), BTreeMap::new());
    let seeds = chosen.clone().unwrap_or(0..MOST_SEEDS);
    for seed in seeds.clone() {
        if seeds == (seed..seed + 1) {
            println!("{}", world::run(Plan::stormy(seed)));
        } else if chosen.is_none() && seed >= FEWEST_SEEDS && never_seen(&counts).is_empty() {
            break;
        }
        let replay =
            format!("seed {seed}; replay it with: ASSENT_SEEDS={seed} cargo test --lib under_faults");
        checked(Plan::stormy(seed), &replay).count_into(&mut counts);
    }
    println!("{counts:#?}");
    if seeds.end - seeds.start >= MOST_SEEDS {
        assert_eq!(never_seen(&counts), [""; 0], "these never happened");
        assert!(counts["received"] * 4 > counts["asks"], "too few asks got through");
    }
}

#[test]
fn an_ask_gets_through_a_crash_at_any_commit() {
    for carrier in [Carrier::Request, Carrier::Result, Carrier::Task] {
        for sampler in ["host", "provider"] {
            let case = format!("an ask by {carrier:?} for the {sampler}");
            crash_at_each_commit(&case, |crash| Plan::one_ask(carrier, sampler, crash));
        }
    }
}

#[test]
fn a_reviewed_call_gets_through_a_crash_at_any_commit() {
    for carrier in [Carrier::Request, Carrier::Result] {
        let case = format!("a reviewed call that asks by {carrier:?}");
        crash_at_each_commit(&case, |crash| Plan::one_reviewed_call(carrier, crash));
    }
}

#[test]
fn a_quorum_is_met_through_a_crash_at_any_commit() {
    crash_at_each_commit("an ask with a quorum", |crash| {
        Plan::one_ask(Carrier::Result, "host", crash).with_quorum()
    });
    crash_at_each_commit("a call with a quorum", |crash| {
        Plan::one_reviewed_call(Carrier::Request, crash).with_quorum()
    });
}

/// Runs a plan with no crash, and then with one before and after each commit. Its server must always get an answer.
fn crash_at_each_commit(case: &str, plan: impl Fn(Option<Crash>) -> Plan) {
    let run = |crash| {
        let case = format!("{case}, with {crash:?}");
        let history = checked(plan(crash), &case);
        let crashed = history.seen().any(|seen| matches!(seen, Seen::Fault(_)));
        let arrived = history.seen().any(|seen| matches!(seen, Seen::Received { .. }));
        assert_eq!((crashed, arrived), (crash.is_some(), true), "{case}");
        history.commits
    };
    for commit in 0..run(None) {
        run(Some(Crash { commit, is_kept: false }));
        run(Some(Crash { commit, is_kept: true }));
    }
}

#[test]
fn with_no_faults_every_ask_is_answered_and_every_call_returns() {
    let (history, mut counts) = (checked(Plan::calm(0), "with no faults"), BTreeMap::new());
    history.count_into(&mut counts);
    assert!(counts["asks"] > 30 && counts["received"] == counts["asks"], "{counts:#?}");
    assert_eq!(counts["call sent by policy"] + counts["call returned"], counts["tool calls"], "{counts:#?}");
}

#[test]
fn a_seed_gives_the_same_run_twice() {
    let trace = |seed| world::run(Plan::stormy(seed)).to_string();
    let (first, second) = (trace(1), trace(1));
    assert_eq!(first.lines().zip(second.lines()).find(|(first, second)| first != second), None);
    assert_eq!(first.len(), second.len());
}
