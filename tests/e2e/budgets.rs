//! Budgets, rates and limits.

use serde_json::{Value, json};

use crate::rig::{Rig, Setup, decline, in_each, reason, reviewing, sampling, text, with, yaml};

/// With its role it is 6 tokens, so it reserves 56, and settles at 8 with the answer "Teal.".
const PROMPT: &str = "Name a colour.";

async fn exchange(rig: &mut Rig) -> Result<Value, Value> {
    rig.exchange(sampling(PROMPT), text("Teal.")).await
}

/// The `budget`, `limit` and `used` of a refusal.
#[track_caller]
fn exhausted(outcome: Result<Value, Value>) -> Value {
    let error = outcome.unwrap_err();
    assert_eq!(reason(&error), "budget_exhausted");
    json!(["budget", "limit", "used"].map(|key| &error["data"][key]))
}

fn tool_use(round: u32) -> Value {
    let block = json!({ "type": "tool_use", "id": format!("use-{round}"), "name": "search", "input": {} });
    json!({ "role": "assistant", "model": "m-1", "content": [block] })
}

/// A tool loop's ask, whose history has the tool turns of these rounds.
fn after(rounds: impl IntoIterator<Item = u32>) -> Value {
    let mut ask = sampling(PROMPT);
    ask["params"]["tools"] = json!([{ "name": "search", "inputSchema": { "type": "object" } }]);
    for round in rounds {
        let result = json!({ "type": "tool_result", "toolUseId": format!("use-{round}"), "content": [] });
        let turn = [tool_use(round), json!({ "role": "user", "content": [result] })];
        ask["params"]["messages"].as_array_mut().unwrap().extend(turn);
    }
    ask
}

#[tokio::test]
async fn of_a_hundred_asks_at_once_exactly_the_five_that_fit_run() {
    in_each(Setup::ERAS, async |setup| {
        let config = yaml("policy: { sampling: { rate: 100/s }, budgets: { session: { tokens: 280 } } }");
        let mut rig = Rig::start(setup, config).await;
        let (mut calls, mut asks, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..100 {
            calls.push(rig.call().await);
        }
        for (number, call) in calls.into_iter().enumerate() {
            asks.push(rig.ask_in(call, sampling(&format!("Prompt {number:07}"))).await);
        }
        for ask in &mut asks {
            refusals.extend(rig.asked_or_refused(ask).await.err().map(|error| exhausted(Err(error))));
        }
        assert_eq!(refusals, vec![json!(["session.tokens", 280, 280]); 95]);
        assert_eq!(rig.count_receipts("started").await, 5);
    })
    .await;
}

#[tokio::test]
async fn an_ask_reserves_its_ceiling_and_settles_at_its_answer() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("policy: { budgets: { session: { tokens: 64 } } }")).await;
        let mut first = rig.ask(sampling(PROMPT)).await;
        rig.asked(&mut first).await;
        assert_eq!(exhausted(exchange(&mut rig).await), json!(["session.tokens", 64, 56]));
        rig.answer(&mut first, text("Teal.")).await;
        rig.outcome(&mut first).await.unwrap();
        exchange(&mut rig).await.unwrap();
        assert_eq!(exhausted(exchange(&mut rig).await), json!(["session.tokens", 64, 16]));
    })
    .await;
}

#[tokio::test]
async fn the_hosts_error_passes_and_releases_the_reservation() {
    let mut rig = Rig::start(Setup::LEGACY, yaml("policy: { budgets: { session: { tokens: 56 } } }")).await;
    let mut ask = rig.ask(sampling(PROMPT)).await;
    rig.asked(&mut ask).await;
    let error = json!({ "code": -1, "message": "The user said no." });
    rig.host.send(&json!({ "jsonrpc": "2.0", "id": ask.handle, "error": error })).await;
    assert_eq!(rig.outcome(&mut ask).await, Err(error));
    exchange(&mut rig).await.unwrap();
}

#[tokio::test]
async fn a_declined_ask_is_released() {
    in_each(Setup::ERAS, async |setup| {
        let config = with(reviewing(&["request"]), yaml("policy: { budgets: { day: { tokens: 56 } } }"));
        let mut rig = Rig::start(setup, config).await;
        for _ in 0..2 {
            let mut ask = rig.ask(sampling(PROMPT)).await;
            rig.review(decline()).await;
            assert_eq!(rig.refused(&mut ask).await, "declined");
        }
    })
    .await;
}

#[tokio::test]
async fn a_loop_stops_at_its_last_round_and_a_new_conversation_has_all_of_them() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("policy: { budgets: { loop: { rounds: 3 } } }")).await;
        // How many tool turns the server keeps in its history.
        for kept in [9, 1, 9] {
            let ask = |round: u32| after(round.saturating_sub(kept).max(1)..round);
            for round in 1..=3 {
                rig.exchange(ask(round), tool_use(round)).await.unwrap();
            }
            assert_eq!(exhausted(rig.exchange(ask(4), tool_use(4)).await), json!(["loop.rounds", 3, 3]));
        }
    })
    .await;
}

#[tokio::test]
async fn a_history_that_assent_never_saw_counts_its_rounds() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("policy: { budgets: { loop: { rounds: 3 } } }")).await;
        assert_eq!(exhausted(rig.exchange(after(1..=3), text("")).await)[0], "loop.rounds");
    })
    .await;
}

#[tokio::test]
async fn a_loops_tokens_add_up_over_its_rounds_and_no_further() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("policy: { budgets: { loop: { tokens: 100 } } }")).await;
        rig.exchange(after([]), tool_use(1)).await.unwrap();
        assert_eq!(exhausted(rig.exchange(after([1]), text("")).await)[0], "loop.tokens");
        rig.exchange(after([2]), text("")).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn every_budget_stops_asks_and_survives_a_restart() {
    let budgets = [
        ("policy.budgets.", "session"),
        ("policy.budgets.", "day"),
        ("", "ceiling.day"),
        ("", "ceiling.month"),
    ];
    // At these prices the ask reserves $0.106, and settles at $0.01.
    let units = [("tokens", json!(60), json!(8)), ("usd", json!(0.11), json!(0.01))];
    in_each(
        Setup::ERAS.into_iter().flat_map(|era| units.iter().map(move |unit| (era, unit))),
        async |(setup, (unit, limit, used))| {
            for (prefix, budget) in budgets {
                let budget = format!("{budget}.{unit}");
                let config = format!("{prefix}{budget}")
                    .rsplit('.')
                    .fold(limit.clone(), |inner, key| json!({ key: inner }));
                let price = yaml("policy: { sampling: { host_price: { input: 1000, output: 2000 } } }");
                let mut rig = Rig::start(setup, with(config, price)).await;
                exchange(&mut rig).await.unwrap();
                rig.restart().await;
                assert_eq!(exhausted(exchange(&mut rig).await), json!([budget, limit, used]));
            }
        },
    )
    .await;
}

#[tokio::test]
async fn principals_have_their_own_sessions_and_share_the_day() {
    let config = "{ principal: { header: x-user }, policy: { budgets: { session: { tokens: 60 }, day: { tokens: 70 } } } }";
    let mut rig = Rig::start(Setup::MODERN, yaml(config)).await;
    for (user, refusal) in
        [("ana", None), ("ana", Some("session.tokens")), ("bo", None), ("cy", Some("day.tokens"))]
    {
        rig.host.headers = vec![("x-user".to_owned(), user.to_owned())];
        let outcome = exchange(&mut rig).await;
        assert_eq!(outcome.as_ref().err().and_then(|error| error["data"]["budget"].as_str()), refusal);
    }
}

#[tokio::test]
async fn a_session_holds_only_so_many_open_asks() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("limits: { open_asks: 1 }")).await;
        let mut open = rig.ask(sampling("First.")).await;
        rig.asked(&mut open).await;
        let error = exchange(&mut rig).await.unwrap_err();
        assert_eq!((reason(&error), &error["data"]["limit"]), ("too_large", &json!(1)));
        rig.answer(&mut open, text("Done.")).await;
        rig.outcome(&mut open).await.unwrap();
        exchange(&mut rig).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn max_tokens_and_context_are_lowered_before_they_are_reserved() {
    let config =
        "policy: { sampling: { max_tokens: 10, context: thisServer }, budgets: { day: { tokens: 16 } } }";
    in_each(Setup::ERAS, async |setup| {
        for (declared, context) in [(json!({ "context": {} }), "thisServer"), (json!({}), "none")] {
            let mut rig = Rig::start_with(setup, yaml(config), json!({ "sampling": declared })).await;
            let mut ask =
                rig.ask(with(sampling(PROMPT), yaml("params: { includeContext: allServers }"))).await;
            let lowered = json!({ "maxTokens": 10, "includeContext": context });
            assert_eq!(rig.asked(&mut ask).await, with(sampling(PROMPT)["params"].take(), lowered));
        }
    })
    .await;
}

#[tokio::test]
async fn a_rate_that_one_process_has_spent_is_spent_for_the_next() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("policy: { sampling: { rate: 1/h } }")).await;
        exchange(&mut rig).await.unwrap();
        rig.restart().await;
        assert_eq!(exchange(&mut rig).await.unwrap_err()["data"]["reason"], "rate_limited");
    })
    .await;
}

#[tokio::test]
async fn over_rate_refusals_share_one_receipt() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("policy: { sampling: { rate: 2/h } }")).await;
        let mut receipts = Vec::new();
        for _ in 0..7 {
            receipts.extend(exchange(&mut rig).await.err().map(|error| error["data"]["receipt"].clone()));
        }
        assert_eq!(receipts, vec![rig.receipt_of("refused").await["id"].clone(); 5]);
        assert_eq!(rig.count_receipts("refused").await, 1);
    })
    .await;
}
