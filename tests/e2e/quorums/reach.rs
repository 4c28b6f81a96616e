//! No grant, rule or parked approval lets an ask pass on fewer people than it needs.

use super::*;

fn granting(scope: &str) -> Value {
    with(approve(), json!({ "scope": scope }))
}

#[tokio::test]
async fn a_grant_has_the_narrowest_scope_and_waives_no_higher_quorum() {
    let mut rig = Rig::start(Setup::MODERN, with(team(), reviewing(&["request"]))).await;
    let mut ask = rig.ask(sampling("One.")).await;
    rig.review(granting("always")).await;
    rig.asked(&mut ask).await;

    rig.reconfigure(yaml("policy: { quorum: 2 }")).await;
    for (prompt, scope, grants) in [("Two.", "once", 1), ("Three.", "session", 2)] {
        let mut ask = rig.ask(sampling(prompt)).await;
        let [approval] = rig.approvals().await;
        rig.cast("ana", &approval, granting(scope)).await;
        rig.cast("ben", &approval, granting("always")).await;
        rig.asked(&mut ask).await;
        assert_eq!(rig.home.lines(&["grants", "list"]).await.len(), grants);
    }
    let grant = rig.home.lines(&["grants", "list"]).await.remove(1);
    assert_eq!((&grant["scope"], &grant["quorum"]), (&json!("session"), &json!(2)));
    let mut ask = rig.ask(sampling("Four.")).await;
    rig.asked(&mut ask).await;
    assert_eq!(rig.receipt_of("started").await["grant"], grant["id"]);

    rig.reconfigure(yaml("policy: { quorum: 3 }")).await;
    rig.ask(sampling("Five.")).await;
    assert_eq!(rig.approvals::<1>().await[0]["quorum"], 3);
    rig.verify().await;
}

#[tokio::test]
async fn a_rule_that_fails_keeps_its_quorum_and_none_lowers_the_policys() {
    let rules = "policy: { rules: [{ when: 'request.temperature > 1.0', then: review, quorum: 3 },
                                   { when: 'true', then: review, quorum: 1 }] }";
    let mut rig = Rig::start(Setup::LEGACY, with(by_two(&[]), yaml(rules))).await;
    for (params, quorum) in [(json!({}), 3), (json!({ "temperature": 0.5 }), 2)] {
        let mut ask = rig.ask(with(sampling(PROMPT), json!({ "params": params }))).await;
        assert_eq!(rig.review(decline()).await["quorum"], quorum);
        rig.refused(&mut ask).await;
    }
}

#[tokio::test]
async fn a_parked_approval_keeps_its_votes_but_does_not_outlast_a_higher_quorum() {
    let mut rig = Rig::start(Setup::MODERN, by_two(&["request"])).await;
    let ask = rig.ask(sampling(PROMPT)).await;
    let [approval] = rig.approvals().await;
    rig.cast("ana", &approval, approve()).await;
    rig.host.give_up(&ask.call.id()).await;
    rig.receipt_of("parked").await;
    let again = rig.ask_again(&ask).await;
    rig.receipt_of("resumed").await;
    rig.host.give_up(&again.call.id()).await;
    eventually("it to be parked again", async || (rig.count_receipts("parked").await == 2).then_some(()))
        .await;
    assert_eq!(rig.cast("ben", &approval, approve()).await, "approved");

    rig.reconfigure(yaml("policy: { quorum: 3 }")).await;
    rig.ask_again(&ask).await;
    let [new] = rig.approvals().await;
    assert_eq!((&new["quorum"], &new["votes"]), (&json!(3), &json!([])));
    assert_eq!(rig.count_receipts("started").await, 0);
}

#[tokio::test]
async fn an_approval_that_lacks_a_vote_expires() {
    let config = with(by_two(&["request"]), yaml("approvals: { timeout: 2s }"));
    let mut rig = Rig::start(Setup::LEGACY, config).await;
    let mut ask = rig.ask(sampling(PROMPT)).await;
    rig.cast("ana", &rig.approvals::<1>().await[0], approve()).await;
    assert_eq!(rig.refused(&mut ask).await, "approval_expired");
    rig.verify().await;
}
