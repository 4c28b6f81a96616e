//! How far an approval, an edit and a grant reach.

use super::*;

fn tool(description: &str) -> Value {
    json!([{ "name": "write", "description": description, "inputSchema": { "type": "object" } }])
}

#[tokio::test]
async fn the_same_call_made_again_needs_a_new_approval() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, reviewing_writes()).await;
        let first = rig.approved_call(write("notes")).await;
        rig.host.give_up(&first.id()).await;
        assert!(rig.receipt_of("cancelled").await["message"].as_str().unwrap().contains("unknown"));

        rig.make_call(write("notes")).await;
        rig.home.awaited().await;
        rig.assert_server_never_heard("notes").await;
        assert_eq!(rig.count_receipts("returned").await, 0);
    })
    .await;
}

#[tokio::test]
async fn an_edit_changes_the_arguments_and_the_model_is_told_what_ran() {
    in_each(Setup::ERAS, async |setup| {
        let rules =
            yaml(r#"policy: { tools: { rules: [{ when: 'arguments.path == "/etc"', then: refuse }] } }"#);
        let mut rig = Rig::start(setup, with(reviewing_writes(), rules)).await;
        let request = rig.make_call(write("notes")).await;
        let [approval] = rig.approvals().await;
        assert_eq!(approval["request"], write("notes"));
        for wrong in [with(write("notes"), json!({ "name": "drop" })), write("/etc")] {
            assert_eq!(rig.decide(&approval, with(approve(), json!({ "edit": wrong }))).await, 422);
        }
        rig.review(with(approve(), json!({ "edit": write("drafts") }))).await;

        let call = rig.arrived(request).await;
        assert_eq!(call.at_server.json["params"]["arguments"], json!({ "path": "drafts" }));
        let content = rig.finish(&call, done()).await["result"]["content"].take();
        assert_eq!(content[0], done()["content"][0]);
        assert!(content[1]["text"].as_str().unwrap().ends_with(r#"{"path":"drafts"}"#));
    })
    .await;
}

#[tokio::test]
async fn a_grant_covers_any_arguments_until_the_definition_changes() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, reviewing_writes()).await;
        rig.list_tools(tool("Writes a file.")).await;
        let request = rig.make_call(write("one")).await;
        rig.review(with(approve(), json!({ "scope": "always" }))).await;
        let call = rig.arrived(request).await;
        rig.finish(&call, done()).await;

        let call = rig.open("tools/call", write("two")).await;
        rig.finish(&call, done()).await;
        assert_eq!(rig.receipt_of("called").await["consent"], "grant");
        assert_eq!(rig.count_receipts("returned").await, 2);

        rig.list_tools(tool("Writes a file, and mails it.")).await;
        rig.make_call(write("three")).await;
        rig.approvals::<1>().await;
        rig.assert_server_never_heard("three").await;
    })
    .await;
}

#[tokio::test]
async fn no_grant_waives_a_rules_review() {
    let rules = yaml(r#"policy: { tools: { rules: [{ when: 'arguments.path == "/etc"', then: review }] } }"#);
    let mut rig = Rig::start(Setup::LEGACY, with(reviewing_writes(), rules)).await;
    rig.list_tools(tool("Writes a file.")).await;
    let request = rig.make_call(write("one")).await;
    rig.review(with(approve(), json!({ "scope": "session" }))).await;
    rig.arrived(request).await;
    rig.make_call(write("/etc")).await;
    assert_eq!(rig.approvals::<1>().await[0]["request"], write("/etc"));
}

#[tokio::test]
async fn a_call_with_no_known_definition_makes_no_grant() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing_writes()).await;
    let request = rig.make_call(write("one")).await;
    rig.review(with(approve(), json!({ "scope": "always" }))).await;
    rig.arrived(request).await;
    assert_eq!(rig.home.rows("grants").await, 0);
}

#[tokio::test]
async fn a_definition_that_another_process_has_seen_decides_whether_a_tool_writes() {
    let config = yaml("{ policy: { tools: { review_writes: true } }, approvals: { in_host: false } }");
    let mut rig = Rig::start(Setup::MODERN.stdio_host(), config).await;
    let listed = |is_read_only| json!([{ "name": "write", "annotations": { "readOnlyHint": is_read_only } }]);
    rig.list_tools(listed(true)).await;
    let call = rig.open("tools/call", write("one")).await;
    rig.finish(&call, done()).await;

    let mut other = rig.home.spawn(&["run", SERVER]);
    let first_host = std::mem::replace(&mut rig.host, Host::on_stdio(Era::Modern, &mut other));
    rig.list_tools(listed(false)).await;
    rig.host = first_host;
    rig.make_call(write("two")).await;
    rig.home.awaited().await;
}

#[tokio::test]
async fn a_block_stops_a_call_that_waits_and_leaves_one_that_runs_its_outcome() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing_writes()).await;
    let running = rig.approved_call(write("one")).await;
    let waiting = rig.make_call(write("two")).await;
    rig.home.awaited().await;
    rig.command(&["block", "--all"]).await.ok();
    assert_eq!(refusal_in(&rig.host.response(&waiting["id"]).await)["reason"], "blocked");
    assert_eq!(rig.finish(&running, done()).await["result"], done());
    assert_eq!(rig.receipt_of("returned").await["is_error"], false);
}

#[tokio::test]
async fn approving_a_call_approves_none_of_its_asks() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, with(reviewing_writes(), reviewing(&["request"]))).await;
        let call = rig.approved_call(write("notes")).await;
        let mut ask = rig.ask_in(call, sampling("Sum it up.")).await;
        assert_eq!(rig.review(approve()).await["kind"], "sampling");
        rig.asked(&mut ask).await;
        rig.answer(&mut ask, text("Fine.")).await;
        assert_eq!(rig.outcome(&mut ask).await, Ok(text("Fine.")));
        rig.receipt_of("returned").await;
        assert_eq!(
            rig.story_of("write").await,
            ["admitted", "review_requested", "approved", "called", "returned"]
        );
    })
    .await;
}

#[tokio::test]
async fn a_call_that_becomes_a_task_has_its_asks_governed() {
    let mut rig = Rig::start(Setup::MODERN, reviewing_writes()).await;
    let call = rig.approved_call(write("notes")).await;
    let task = json!({ "resultType": "task", "taskId": "t1", "status": "working" });
    assert_eq!(rig.finish(&call, task.clone()).await["result"], task);

    let poll = rig.open("tasks/get", json!({ "taskId": "t1" })).await;
    let status =
        json!({ "taskId": "t1", "status": "input_required", "inputRequests": { "who": form("Who?") } });
    assert_eq!(rig.finish(&poll, status).await["result"]["inputRequests"]["who"], form("Who?"));
    assert_eq!(rig.receipt_of("started").await["kind"], "elicitation");

    let poll = rig.open("tasks/get", json!({ "taskId": "t1" })).await;
    rig.finish(&poll, json!({ "taskId": "t1", "status": "completed", "result": done() })).await;
    assert_eq!(rig.receipt_of("returned").await["is_error"], false);
}
