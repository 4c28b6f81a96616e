//! A vote counts only for the content that its voter saw.

use super::*;

fn on(approval: &Value) -> Value {
    with(approve(), json!({ "digest": approval["digest"] }))
}

fn editing(edit: &Value) -> Value {
    with(approve(), json!({ "edit": edit }))
}

fn answering(name: &str) -> Value {
    with(approve(), json!({ "answer": accept(name) }))
}

#[tokio::test]
async fn an_edit_clears_the_other_votes_and_each_later_one_names_its_digest() {
    in_each(Setup::ERAS, async |setup| {
        let config = with(by_two(&["request", "response"]), yaml("policy: { quorum: 3 }"));
        let mut rig = Rig::start(setup, config).await;
        let mut ask = rig.ask(sampling(PROMPT)).await;
        let [first] = rig.approvals().await;
        rig.cast("ana", &first, approve()).await;
        rig.cast("cyd", &first, approve()).await;
        let edit = with(sampling("Name a fruit.")["params"].take(), json!({ "maxTokens": 9 }));
        for _ in 0..2 {
            assert_eq!(rig.cast("ben", &first, editing(&edit)).await, "open");
        }
        let [edited] = rig.approvals().await;
        assert_eq!(
            (&edited["id"], &edited["request"], voters(&edited)),
            (&first["id"], &edit, json!(["ben"]))
        );
        for stale in [approve(), on(&first)] {
            assert_eq!(rig.vote("ana", &first, stale).await.0, 409);
        }
        assert_eq!(rig.cast("ana", &edited, on(&edited)).await, "open");
        assert_eq!(rig.cast("cyd", &edited, on(&edited)).await, "approved");
        assert_eq!(rig.asked(&mut ask).await, edit);

        rig.answer(&mut ask, text("Durian.")).await;
        let [response] = rig.approvals().await;
        rig.cast("ana", &response, editing(&text("Fig."))).await;
        let [response] = rig.approvals().await;
        rig.cast("ben", &response, on(&response)).await;
        rig.cast("cyd", &response, on(&response)).await;
        assert_eq!(rig.outcome(&mut ask).await, Ok(text("Fig.")));
        rig.verify().await;
    })
    .await;
}

#[tokio::test]
async fn an_edit_takes_the_higher_quorum_even_where_there_was_none() {
    let rule =
        r#"policy: { tools: { rules: [{ when: 'arguments.path == "/etc"', then: review, quorum: 2 }] } }"#;
    let mut rig = Rig::start(Setup::MODERN, with(with(team(), reviewing_writes()), yaml(rule))).await;
    for (asked, edit) in [("notes", "/etc"), ("/etc", "notes")] {
        let request = rig.make_call(write(asked)).await;
        let [approval] = rig.approvals().await;
        assert_eq!(rig.decide(&approval, editing(&write(edit))).await, 403);
        assert_eq!(rig.cast("ana", &approval, editing(&write(edit))).await, "open");
        let [approval] = rig.approvals().await;
        assert_eq!(approval["quorum"], 2);
        assert_eq!(rig.cast("ben", &approval, on(&approval)).await, "approved");
        let call = rig.arrived(request).await;
        assert_eq!(call.at_server.json["params"]["arguments"]["path"], edit);
        rig.finish(&call, done()).await;
    }
    rig.verify().await;
}

#[tokio::test]
async fn approvers_must_agree_on_one_answer() {
    in_each(Setup::ERAS, async |setup| {
        let config = with(by_two(&[]), yaml("policy: { elicitation: { answer_with: approver } }"));
        let mut rig = Rig::start(setup, config).await;
        let mut ask = rig.ask(form("Who?")).await;
        rig.pass(answering("Ada")).await;
        assert_eq!(rig.outcome(&mut ask).await, Ok(accept("Ada")));

        let mut ask = rig.ask(form("And who else?")).await;
        let [approval] = rig.approvals().await;
        rig.cast("ana", &approval, answering("Ada")).await;
        for unseen in [approve(), on(&approval)] {
            assert_eq!(rig.vote("ben", &approval, unseen).await.0, 409);
        }
        assert_eq!(rig.cast("ben", &approval, answering("Bo")).await, "open");
        assert_eq!(rig.vote("ana", &approval, answering("Ada")).await.0, 409);
        let [approval] = rig.approvals().await;
        assert_eq!((&approval["answer"], voters(&approval)), (&accept("Bo"), json!(["ben"])));
        assert_eq!(rig.cast("ana", &approval, on(&approval)).await, "approved");
        assert_eq!(rig.outcome(&mut ask).await, Ok(accept("Bo")));
        rig.verify().await;
    })
    .await;
}

#[tokio::test]
async fn a_rule_on_the_answer_raises_the_quorum_of_the_approval_that_brings_it() {
    let policy = r#"policy: { elicitation: { answer_with: approver },
        rules: [{ when: 'phase == "response" && response.content.name == "root"', then: review, quorum: 2 }] }"#;
    let mut rig = Rig::start(Setup::LEGACY, with(team(), yaml(policy))).await;
    let mut ask = rig.ask(form("Who?")).await;
    assert_eq!(rig.decide(&rig.approvals::<1>().await[0], answering("root")).await, 403);
    rig.pass(answering("root")).await;
    assert_eq!(rig.outcome(&mut ask).await, Ok(accept("root")));
}
