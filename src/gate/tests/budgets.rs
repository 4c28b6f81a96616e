use super::*;

fn tool_use(round: u32) -> Value {
    let block = json!({ "type": "tool_use", "id": format!("use-{round}"), "name": "search", "input": {} });
    json!({ "role": "assistant", "model": "m", "content": [block] })
}

/// A loop's ask in this round, with only its last tool turn for a history.
fn round(round: u32) -> Value {
    let mut ask = prompt();
    ask["tools"] = json!([{ "name": "search", "inputSchema": { "type": "object" } }]);
    if round > 1 {
        let result =
            json!({ "type": "tool_result", "toolUseId": format!("use-{}", round - 1), "content": [] });
        ask["messages"] = json!([tool_use(round - 1), { "role": "user", "content": [result] }]);
    }
    ask
}

#[tokio::test(start_paused = true)]
async fn a_session_budget_is_new_after_thirty_idle_minutes() {
    let rig = Rig::new("policy: { budgets: { session: { tokens: 110 } } }");
    let first = rig.complete(&prompt(), &text()).await.unwrap();
    pass_minutes(29).await;
    assert_eq!(exhausted(rig.ask(&prompt()).await), "session.tokens");
    // The refused ask did not keep the session alive.
    pass_minutes(1).await;
    assert_ne!(rig.complete(&prompt(), &text()).await.unwrap(), first);
}

#[tokio::test(start_paused = true)]
async fn a_day_budget_is_new_at_midnight_utc() {
    let rig = Rig::new("policy: { budgets: { day: { tokens: 110 } } }");
    rig.complete(&prompt(), &text()).await.unwrap();
    pass_minutes(12 * 60 - 1).await;
    assert_eq!(exhausted(rig.ask(&prompt()).await), "day.tokens");
    pass_minutes(1).await;
    rig.complete(&prompt(), &text()).await.unwrap();
    assert_eq!(rig.spent_today().await, SETTLED);
}

#[tokio::test(start_paused = true)]
async fn a_principals_ceiling_holds_over_all_servers_until_midnight() {
    let mut rig = Rig::new("ceiling: { principal: { day: { tokens: 110 } } }");
    rig.complete(&prompt(), &text()).await.unwrap();
    rig.asker.server = "crm".into();
    assert_eq!(exhausted(rig.ask(&prompt()).await), "ceiling.principal.day.tokens");
    pass_minutes(12 * 60).await;
    rig.complete(&prompt(), &text()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_month_ceiling_lasts_the_month_through_purges() {
    let rig = Rig::new("ceiling: { month: { tokens: 110 } }");
    rig.complete(&prompt(), &text()).await.unwrap();
    pass_minutes(12 * 60).await;
    rig.complete(&prompt(), &text()).await.unwrap();
    pass_minutes(28 * 24 * 60 - 1).await;
    rig.gate.purge("1d".parse().unwrap(), crate::gate::Process::Sidecar).await.unwrap();
    assert_eq!(exhausted(rig.ask(&prompt()).await), "ceiling.month.tokens");
}

#[tokio::test(start_paused = true)]
async fn an_ask_that_spans_midnight_is_settled_on_the_day_that_admitted_it() {
    let rig = Rig::new("");
    pass_minutes(12 * 60 - 1).await;
    let mut ticket = rig.ask(&prompt()).await.unwrap();
    assert_eq!(rig.spent_today().await, CEILING);
    pass_minutes(2).await;
    answer(&mut ticket, &text()).await.unwrap();
    assert_eq!(rig.spent_today().await, 0);
}

#[tokio::test(start_paused = true)]
async fn loop_time_counts_the_model_and_the_server() {
    let rig = Rig::new("policy: { budgets: { loop: { time: 10m } } }");
    let mut ticket = rig.ask(&round(1)).await.unwrap();
    pass_minutes(6).await;
    answer(&mut ticket, &tool_use(1)).await.unwrap();
    rig.complete(&round(2), &tool_use(2)).await.unwrap();
    pass_minutes(5).await;
    let refusal = refusal(rig.ask(&round(3)).await);
    assert_eq!(json!(refusal.data), json!({ "budget": "loop.time", "limit": 600.0, "used": 660.0 }));
}

#[tokio::test(start_paused = true)]
async fn loop_time_leaves_out_waits_for_review() {
    let rig =
        Rig::new("policy: { sampling: { review: [request, response] }, budgets: { loop: { time: 1m } } }");
    for number in 1..=3 {
        let mut ticket = rig.ask(&round(number)).await.unwrap();
        assert_eq!(ticket.flight.asks()[0].position.round, number);
        pass_minutes(4).await;
        rig.approve(&mut ticket, "once").await;
        answer(&mut ticket, &tool_use(number)).await.unwrap();
        pass_minutes(4).await;
        assert!(matches!(rig.approve(&mut ticket, "once").await, Turn::Deliver(_)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_legacy_host_that_never_answers_costs_the_whole_reservation() {
    let rig = Rig::new("");
    let mut ticket = rig.ask(&prompt()).await.unwrap();
    pass_minutes(30).await;
    ticket.changed().await;
    assert_eq!(refusal(ticket.proceed().await).reason, Reason::TimedOut);
    assert_eq!(rig.spent_today().await, CEILING);
}

#[tokio::test(start_paused = true)]
async fn a_modern_host_that_never_returns_costs_the_input_only() {
    let rig = Rig::new("");
    let handle = rig.admit(Carrier::Result, &prompt()).await.unwrap().0.token().to_owned();
    pass_minutes(30).await;
    rig.gate.sweep().await.unwrap();
    assert_eq!(rig.spent_today().await, INPUT);
    let mut late = rig.find(&handle).await.unwrap();
    assert_eq!(refusal(answer(&mut late, &text()).await).reason, Reason::TimedOut);
    assert_eq!(rig.events().await, ["admitted", "started", "refused"]);
}

#[tokio::test(start_paused = true)]
async fn an_ask_that_is_cancelled_while_it_runs_keeps_its_reservation() {
    let rig = Rig::new("");
    drop(rig.ask(&prompt()).await.unwrap());
    assert_eq!(rig.spent_today().await, CEILING);
    assert_eq!(rig.events().await, ["admitted", "started", "cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_is_reserved_in_place_of_the_original() {
    let rig = Rig::new("policy: { sampling: { review: [request] }, budgets: { day: { tokens: 200 } } }");
    let ticket = rig.ask(&prompt()).await.unwrap();
    let with_max_tokens = |most: u64| {
        let mut edit = prompt();
        edit["maxTokens"] = most.into();
        json!({ "decision": "approve", "edit": edit })
    };
    let id = &ticket.open_approvals()[0];
    assert!(matches!(rig.decide(id, &with_max_tokens(191)).await, Err(DecideError::Invalid { .. })));
    rig.decide(id, &with_max_tokens(190)).await.unwrap();
    assert_eq!(rig.spent_today().await, 200);
}

#[tokio::test(start_paused = true)]
async fn forms_keep_a_session_alive_and_not_its_budget() {
    let rig = Rig::new("policy: { budgets: { session: { tokens: 110 } } }");
    let session = rig.complete(&prompt(), &text()).await.unwrap();
    for _ in 0..2 {
        pass_minutes(20).await;
        assert_eq!(rig.complete(&form(), &json!({ "action": "decline" })).await.unwrap(), session);
        assert_eq!(exhausted(rig.ask(&prompt()).await), "session.tokens");
        pass_minutes(10).await;
        assert_eq!(rig.complete(&prompt(), &text()).await.unwrap(), session);
    }
}

#[tokio::test(start_paused = true)]
async fn an_ask_is_settled_in_the_session_budget_that_admitted_it() {
    let rig = Rig::new("policy: { budgets: { session: { tokens: 110 } } }\nlimits: { run_time: 1h }");
    let mut slow = rig.ask(&prompt()).await.unwrap();
    pass_minutes(20).await;
    rig.complete(&form(), &json!({ "action": "decline" })).await.unwrap();
    pass_minutes(10).await;
    rig.complete(&prompt(), &text()).await.unwrap();
    answer(&mut slow, &text()).await.unwrap();
    assert_eq!(refusal(rig.ask(&prompt()).await).data["used"], SETTLED);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_says_to_try_again_only_where_reservations_are_in_the_way() {
    let rig = Rig::new("policy: { budgets: { session: { tokens: 200 }, day: { tokens: 200 } } }");
    let mut open = rig.ask(&prompt()).await.unwrap();
    let hopeful = refusal(rig.ask(&prompt()).await);
    assert!(
        hopeful.data["retryAfterMs"].is_u64() && hopeful.to_string().contains("reservations of open asks")
    );
    answer(&mut open, &text()).await.unwrap();

    // An ask that is cancelled while it runs keeps its whole reservation for good.
    drop(rig.ask(&prompt()).await.unwrap());
    let hopeless = refusal(rig.ask(&prompt()).await);
    assert_eq!((hopeless.reason, hopeless.data.get("retryAfterMs")), (Reason::BudgetExhausted, None));
}
