//! `assent usage`, and the observe mode that it reports on.

use serde_json::{Value, json};

use crate::rig::{
    CAPABILITIES_KEY, Rig, Setup, accept, all_capabilities, eventually, form, in_each, request, response,
    sampling, text,
};

async fn usage(rig: &Rig, kind: &str, flags: &[&str]) -> Vec<Value> {
    let lines = rig.home.lines(&[&["usage"], flags].concat()).await;
    lines.into_iter().filter(|line| line["type"] == kind).collect()
}

#[tokio::test]
async fn spend_adds_up_to_the_receipts_and_is_set_against_each_budget() {
    let policy = json!({ "sampling": { "host_price": { "input": 1000, "output": 1000 } }, "elicitation": { "allow": false } });
    let config = json!({ "policy": policy, "ceiling": { "month": { "usd": 10 } }, "principal": { "header": "x-user" } });
    let mut rig = Rig::start(Setup::MODERN, config).await;
    for user in ["ada", "ada", "bob"] {
        rig.host.headers = vec![("x-user".into(), user.into())];
        rig.exchange(sampling("Name a colour."), text("Teal.")).await.unwrap();
    }
    rig.exchange(form("Who?"), accept("Bob")).await.unwrap_err();
    let each =
        rig.home.lines(&["receipts", "list", "--event", "delivered"]).await[0]["tokens"].as_u64().unwrap();

    let spend = usage(&rig, "spend", &["--by", "principal,model"]).await;
    let spend: Vec<_> = spend.iter().map(|line| json!([line["id"], line["asks"], line["tokens"]])).collect();
    assert_eq!(
        spend,
        [
            json!(["spend/ada/m-1", 2, 2 * each]),
            json!(["spend/bob/-", 1, 0]),
            json!(["spend/bob/m-1", 1, each])
        ]
    );
    let total = usage(&rig, "total", &[]).await;
    assert_eq!([&total[0]["asks"], &total[0]["tokens"]], [4, 3 * each]);
    let budgets = usage(&rig, "budget", &[]).await;
    let budget = |id: &str| budgets.iter().find(|line| line["id"] == id).unwrap();
    assert_eq!(budget("budget/session/docs/ada")["used"]["tokens"], 2 * each);
    assert_eq!(budget("budget/day/docs/-")["limit"]["tokens"], 5_000_000);
    assert_eq!(budget("budget/ceiling.month/-/-")["limit"]["usd"], 10.0);
    assert_eq!(usage(&rig, "refusal", &[]).await[0]["id"], "refusal/docs/elicitation/refused/not_allowed");
    assert!(usage(&rig, "spend", &["--server", "other"]).await.is_empty());
    rig.command(&["usage"]).await.says(&["m-1", "of $10.00", "of 1000000", "not_allowed"]);
}

#[tokio::test]
async fn one_principal_cannot_spend_past_their_ceiling_and_the_others_go_on() {
    for span in ["day", "month"] {
        let config = json!({ "ceiling": { "principal": { span: { "tokens": 60 } } }, "principal": { "header": "x-user" } });
        let mut rig = Rig::start(Setup::MODERN, config).await;
        let mut refusals = Vec::new();
        for user in ["ada", "ada", "bob"] {
            rig.host.headers = vec![("x-user".into(), user.into())];
            let outcome = rig.exchange(sampling("Name a colour."), text("Teal.")).await;
            refusals.push(outcome.err().map(|error| error["data"]["budget"].clone()));
        }
        assert_eq!(refusals, [None, Some(json!(format!("ceiling.principal.{span}.tokens"))), None]);
        let budgets = usage(&rig, "budget", &[]).await;
        let own = budgets
            .iter()
            .find(|line| line["id"] == format!("budget/ceiling.principal.{span}/-/ada"))
            .unwrap();
        assert_eq!((&own["used"]["tokens"], &own["limit"]["tokens"]), (&json!(8), &json!(60)));
        let page = rig.admin("GET", "/spend").send().await.text().await;
        for user in ["ada", "bob"] {
            let (_, after) = page.split_once(&format!("For {user}, by ceiling.principal.{span}")).unwrap();
            let (row, _) = after.split_once("</li>").unwrap();
            assert!(row.contains("8 tokens") && row.contains("of 60 tokens"), "{row}");
        }
    }
}

#[tokio::test]
async fn a_span_of_days_counts_today_as_one_of_them() {
    let rig = Rig::start(Setup::MODERN, json!({})).await;
    for (since, ago) in [("30d", 29), ("1w", 6), ("1d", 0), ("0d", 0), ("24h", 1)] {
        let day =
            || assent::time::Clock::System.now().before(std::time::Duration::from_hours(24 * ago)).day();
        // Midnight may pass while the command runs.
        let before = day();
        let report = rig.command(&["usage", "--since", since]).await;
        let starts_on = |day: String| report.ok().starts_with(&format!("Spend since {day}"));
        assert!(starts_on(before) || starts_on(day()), "{since}: {}", report.ok());
    }
}

/// A policy that would change, hold or refuse every ask.
fn observing() -> Value {
    let sampling = json!({ "max_tokens": 5, "tools": false, "review": ["request"] });
    let filters = json!([{ "name": "colour", "pattern": "[Tt]eal|colour", "then": "redact" }]);
    json!({ "policy": { "mode": "observe", "sampling": sampling, "elicitation": { "allow": false }, "filters": filters } })
}

#[tokio::test]
async fn observe_mode_holds_nothing_and_usage_says_what_it_would_have_done() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, observing()).await;
        for (sent, answer) in [(sampling("Name a colour."), text("Teal.")), (form("Who?"), accept("Ada"))] {
            let mut ask = rig.ask(sent.clone()).await;
            assert_eq!(rig.asked(&mut ask).await, sent["params"]);
            rig.answer(&mut ask, answer.clone()).await;
            assert_eq!(rig.outcome(&mut ask).await, Ok(answer));
        }
        let report = async || {
            let (spend, refusals) =
                (usage(&rig, "spend", &["--by", "server"]).await, usage(&rig, "refusal", &[]).await);
            (spend.first()?["asks"] == 2).then_some(refusals)
        };
        let found: Vec<_> = eventually("both asks in the report", report)
            .await
            .iter()
            .map(|line| json!([line["id"], line["asks"]]))
            .collect();
        let expected = ["elicitation/would_refuse/not_allowed", "sampling/would_review/request"];
        assert_eq!(found, expected.map(|id| json!([format!("refusal/docs/{id}"), 1])));
        assert!(rig.home.lines(&["approvals", "list"]).await.is_empty());
    })
    .await;
}

/// JSON that no serialiser would write again as it stands.
fn odd(message: &Value) -> String {
    message.to_string().replace("\":", "\" :  ").replace("colour", "col\\u006fur")
}

#[tokio::test]
async fn observe_mode_changes_no_byte_of_a_legacy_ask_or_answer() {
    in_each(Setup::LEGACY.pairings(), async |setup| {
        let mut rig = Rig::unconnected(setup, observing()).await;
        assert_eq!(rig.handshake().await["params"]["capabilities"], all_capabilities());
        let (call, ask) = (rig.call().await, sampling("Name a colour."));
        let ask = odd(&request("a", ask["method"].as_str().unwrap(), ask["params"].clone()));
        call.at_server.send_raw(&ask).await;
        assert_eq!(rig.host.next().await.text, ask);
        let answer = odd(&response("a", text("Teal.")));
        rig.host.send_raw(&answer).await;
        assert_eq!(rig.server.next().await.text, answer);
    })
    .await;
}

#[tokio::test]
async fn observe_mode_changes_no_byte_of_a_modern_ask_or_answer() {
    in_each(Setup::MODERN.pairings(), async |setup| {
        let mut rig = Rig::start(setup, observing()).await;
        let call = rig.call().await;
        assert_eq!(call.at_server.json["params"]["_meta"][CAPABILITIES_KEY], all_capabilities());
        let asks = json!({ "a": sampling("Name a colour."), "b": form("Who?") });
        let result = json!({ "resultType": "input_required", "inputRequests": asks, "requestState": "own" });
        call.at_server.respond_raw(&odd(&response(call.at_server.id(), result.clone()))).await;
        assert_eq!(rig.host.next().await.text, odd(&response(call.id(), result)));

        let mut params = call.request["params"].clone();
        (params["requestState"], params["inputResponses"]) =
            (json!("own"), json!({ "a": text("Teal."), "b": accept("Ada") }));
        let mut retry = rig.host.request("tools/call", params);
        rig.host.send_raw(&odd(&retry)).await;
        let received = rig.server.next().await;
        // Hosts that share a child get ids of their own there.
        retry["id"] = received.id();
        assert_eq!(received.text, odd(&retry));
    })
    .await;
}
