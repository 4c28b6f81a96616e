//! Approvals that take several people.

mod content;
mod reach;

use serde_json::{Value, json};

use crate::rig::*;
use crate::tool_calls::{done, reviewing_writes, write};

const PROMPT: &str = "Name a colour.";

fn token_of(name: &str) -> String {
    format!("{name}-token-0123456789abcdef0123")
}

/// The approvers, of whom `LOCAL` is the principal in other letters.
fn team() -> Value {
    let approvers =
        ["ana", "ben", "cyd", "LOCAL"].map(|name| json!({ "name": name, "token": token_of(name) }));
    json!({ "admin": { "approvers": approvers } })
}

/// Sampling is reviewed in these phases, by two of the team.
fn by_two(phases: &[&str]) -> Value {
    with(with(team(), reviewing(phases)), yaml("policy: { quorum: 2 }"))
}

impl Rig {
    /// Posts a decision with an approver's token. Returns the status and the reply.
    async fn vote(&self, name: &str, approval: &Value, decision: Value) -> (u16, Value) {
        let request = self.admin_anonymous("POST", "/v1/decisions");
        let request = request.header("authorization", &format!("Bearer {}", token_of(name)));
        let reply = request.json(&with(decision, json!({ "id": approval["id"] }))).send().await;
        (reply.status, reply.json().await)
    }

    /// The same for a decision that is taken. Returns the approval's state.
    async fn cast(&self, name: &str, approval: &Value, decision: Value) -> Value {
        let (status, mut reply) = self.vote(name, approval, decision).await;
        assert_eq!(status, 200, "{reply}");
        reply["state"].take()
    }

    /// Ana and Ben approve the one open approval.
    async fn pass(&self, decision: Value) {
        let [approval] = self.approvals().await;
        assert_eq!(self.cast("ana", &approval, decision.clone()).await, "open");
        assert_eq!(self.cast("ben", &approval, decision).await, "approved");
    }

    async fn verify(&self) {
        self.command(&["receipts", "verify"]).await.ok();
    }
}

fn voters(approval: &Value) -> Value {
    approval["votes"].as_array().unwrap().iter().map(|vote| vote["actor"].clone()).collect()
}

#[tokio::test]
async fn each_phase_takes_two_people_and_one_cannot_be_both() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, by_two(&["request", "response"])).await;
        let mut ask = rig.ask(sampling(PROMPT)).await;
        let [approval] = rig.approvals().await;
        assert_eq!((&approval["quorum"], &approval["votes"]), (&json!(2), &json!([])));
        for _ in 0..2 {
            let (status, reply) = rig.vote("ana", &approval, approve()).await;
            assert_eq!((status, &reply["state"], voters(&reply)), (200, &json!("open"), json!(["ana"])));
        }
        assert_eq!(rig.count_receipts("voted").await, 1);
        rig.assert_host_never_heard(PROMPT).await;
        rig.command(&["approvals", "list"]).await.says(&["1 of 2 votes"]);
        let show = ["approvals", "show", approval["id"].as_str().unwrap()];
        rig.command(&show).await.says(&["takes 2 named approvers, and has the vote of ana"]);

        assert_eq!(rig.cast("ben", &approval, approve()).await, "approved");
        assert_eq!(rig.cast("ana", &approval, approve()).await, "approved");
        let approved = rig.receipt_of("approved").await;
        assert_eq!((&approved["quorum"], &approved["voters"]), (&json!(2), &json!(["ana", "ben"])));
        rig.command(&show).await.says(&["approved by ana, ben"]);
        rig.asked(&mut ask).await;
        rig.answer(&mut ask, text("Teal.")).await;
        rig.pass(approve()).await;
        assert_eq!(rig.outcome(&mut ask).await, Ok(text("Teal.")));
        rig.verify().await;
    })
    .await;
}

#[tokio::test]
async fn the_principal_and_those_with_no_name_may_only_decline() {
    let mut rig = Rig::start(Setup::LEGACY, with(by_two(&["request"]), yaml("policy: { quorum: 1 }"))).await;
    let mut ask = rig.ask(sampling(PROMPT)).await;
    let [approval] = rig.approvals().await;
    assert_eq!(rig.vote("LOCAL", &approval, approve()).await.0, 403);
    assert_eq!(rig.decide(&approval, with(approve(), json!({ "by": "ana" }))).await, 403);
    let id = approval["id"].as_str().unwrap();
    rig.command(&["approvals", "approve", id]).await.fails(&["only a named approver can vote"]);
    rig.command(&["approvals", "decline", id]).await.ok();
    assert_eq!(rig.refused(&mut ask).await, "declined");

    let mut ask = rig.ask(sampling("Name a fruit.")).await;
    let [approval] = rig.approvals().await;
    assert_eq!(rig.cast("ana", &approval, approve()).await, "approved");
    rig.asked(&mut ask).await;
}

#[tokio::test]
async fn the_webhook_is_told_the_quorum_and_cannot_approve() {
    let (mut webhook, mut rig) = Webhook::with_rig(Setup::LEGACY, by_two(&["request"])).await;
    let mut ask = rig.ask(sampling(PROMPT)).await;
    assert_eq!(webhook.decide(approve()).await["quorum"], 2);
    rig.assent.logged("only a named approver can vote").await;
    rig.pass(approve()).await;
    assert_eq!(voters(&webhook.closed().await), json!(["ana", "ben"]));
    rig.asked(&mut ask).await;
}

#[tokio::test]
async fn the_hosts_dialog_cannot_approve_and_is_not_shown_again() {
    let mut rig = Rig::start(Setup::LEGACY.stdio_host(), by_two(&["request"])).await;
    rig.ask(sampling(PROMPT)).await;
    let dialog = rig.host.next_of(ELICITATION).await;
    assert!(dialog["params"]["message"].as_str().unwrap().contains("you can only decline"));
    rig.host
        .send(&response(dialog["id"].clone(), yaml("{ action: accept, content: { scope: once } }")))
        .await;
    rig.assent.logged("only a named approver can vote").await;
    rig.assert_host_never_heard(PROMPT).await;
}

#[tokio::test]
async fn one_decline_declines_and_a_vote_outlasts_a_restart() {
    let mut rig = Rig::start(Setup::MODERN, by_two(&["request"])).await;
    let ask = rig.ask(sampling(PROMPT)).await;
    let [approval] = rig.approvals().await;
    rig.cast("ana", &approval, approve()).await;
    rig.restart().await;
    assert_eq!(voters(&rig.approvals::<1>().await[0]), json!(["ana"]));
    assert_eq!(rig.cast("cyd", &approval, decline()).await, "declined");
    assert_eq!(rig.vote("ben", &approval, approve()).await.0, 409);
    let mut again = rig.ask_again(&ask).await;
    assert_eq!(rig.refused(&mut again).await, "declined");
    rig.verify().await;
}

#[tokio::test]
async fn a_vote_that_is_written_into_the_row_is_found_and_counts_for_nothing() {
    let mut rig = Rig::start(Setup::LEGACY, by_two(&["request"])).await;
    rig.ask(sampling(PROMPT)).await;
    let [approval] = rig.approvals().await;
    rig.cast("ana", &approval, approve()).await;
    rig.home.sql(r#"UPDATE approvals SET record = replace(record, '"actor":"ana"', '"actor":"cyd"')"#);
    assert_eq!(rig.vote("ana", &approval, approve()).await.0, 422);
    assert_eq!(rig.command(&["receipts", "verify"]).await.code, Some(1));
}

#[tokio::test]
async fn check_forecasts_the_quorum_and_rejects_one_that_means_nothing() {
    let mut home = Home::new();
    home.configure(by_two(&["request"]));
    let ask = home.write("ask.json", sampling(PROMPT).to_string());
    home.command(&["check", "--ask", &ask]).await.says(&["Quorum", "2 named approvers"]);
    let faults = [
        ("policy: { quorum: 0 }", "at least 1"),
        ("policy: { rules: [{ when: 'true', then: allow, quorum: 2 }] }", "then: review"),
        ("policy: { tools: { rules: [{ when: 'true', then: refuse, quorum: 2 }] } }", "then: review"),
    ];
    for (config, remedy) in faults {
        home.command(&["check", &home.write("bad.yaml", config)]).await.fails(&[remedy]);
    }
}

#[tokio::test]
async fn watch_offers_only_to_decline() {
    let mut rig = Rig::start(Setup::LEGACY, by_two(&["request"])).await;
    let mut terminal = Terminal::open(&rig.home, &["approvals", "watch"]);
    let mut ask = rig.ask(sampling(PROMPT)).await;
    let shown = terminal.answer("[n] next", "d").await;
    assert!(
        shown.contains("2 named approvers") && !shown.contains("[a]") && !shown.contains("[e]"),
        "{shown}"
    );
    assert_eq!(rig.refused(&mut ask).await, "declined");
}
