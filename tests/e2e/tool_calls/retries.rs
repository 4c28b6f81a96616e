//! A modern call that takes several requests.

use super::*;

fn wants_roots() -> Value {
    json!({ "resultType": "input_required", "inputRequests": { "r": { "method": "roots/list" } }, "requestState": "own" })
}

fn with_roots(params: Value, state: &Value) -> Value {
    with(params, json!({ "requestState": state, "inputResponses": { "r": { "roots": [] } } }))
}

#[tokio::test]
async fn a_retry_bears_the_hosts_arguments_and_the_server_gets_the_approved_ones_once() {
    in_each([Setup::MODERN, Setup::MODERN.stdio_server()], async |setup| {
        let mut rig = Rig::start(setup, reviewing_writes()).await;
        let request = rig.make_call(write("notes")).await;
        rig.review(with(approve(), json!({ "edit": write("drafts") }))).await;
        let call = rig.arrived(request).await;
        let handle = rig.finish(&call, wants_roots()).await["result"]["requestState"].take();
        assert_ne!(handle, "own");

        let other = rig.response_to_call(with_roots(write("drafts"), &handle)).await;
        assert_eq!(refusal_in(&other)["reason"], "invalid_state");

        let request = rig.make_call(with_roots(write("notes"), &handle)).await;
        let retry = rig.arrived(request).await;
        let mut params = retry.at_server.json["params"].clone();
        params.as_object_mut().unwrap().remove("_meta");
        assert_eq!(params, with_roots(write("drafts"), &json!("own")));

        let while_running = rig.response_to_call(with_roots(write("notes"), &handle)).await;
        assert_eq!(refusal_in(&while_running)["reason"], "invalid_state");
        assert_eq!(rig.finish(&retry, done()).await["result"]["content"].as_array().unwrap().len(), 2);
        let afterwards = rig.response_to_call(with_roots(write("notes"), &handle)).await;
        assert_eq!(refusal_in(&afterwards)["reason"], "invalid_state");
        assert!(text_of(&afterwards).contains("may have run already"), "{afterwards}");
        rig.assert_server_never_heard("drafts").await;
        assert_eq!(rig.story_of("write").await.iter().filter(|event| *event == "called").count(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_handle_outlives_its_process_and_each_round_has_a_new_one() {
    let mut rig = Rig::start(Setup::MODERN, reviewing_writes()).await;
    let call = rig.approved_call(write("notes")).await;
    let first = rig.finish(&call, wants_roots()).await["result"]["requestState"].take();
    rig.restart().await;
    let retry = rig.open("tools/call", with_roots(write("notes"), &first)).await;
    let second = rig.finish(&retry, wants_roots()).await["result"]["requestState"].take();

    let spent = rig.response_to_call(with_roots(write("notes"), &first)).await;
    assert_eq!(refusal_in(&spent)["reason"], "invalid_state");
    let retry = rig.open("tools/call", with_roots(write("notes"), &second)).await;
    assert_eq!(rig.finish(&retry, done()).await["result"], done());
}

#[tokio::test]
async fn a_call_whose_session_is_revoked_while_it_runs_gets_no_further_round() {
    let mut rig = Rig::start(Setup::MODERN, reviewing_writes()).await;
    let call = rig.approved_call(write("notes")).await;
    let session = rig.receipt_of("called").await["session"].take();
    rig.command(&["sessions", "revoke", session.as_str().unwrap()]).await.ok();
    assert_eq!(reason(&rig.finish(&call, wants_roots()).await), "revoked");
    assert_eq!(rig.story_of("write").await.last().unwrap(), "refused");
}

#[tokio::test]
async fn any_other_request_state_makes_a_new_call() {
    let mut rig = Rig::start(Setup::MODERN, reviewing_writes()).await;
    for state in ["own", "assent:wrapped:\"assent:x\""] {
        let request = rig.make_call(with_roots(write("notes"), &json!(state))).await;
        rig.review(decline()).await;
        assert_eq!(refusal_in(&rig.host.response(&request["id"]).await)["reason"], "declined");
    }
    // The handle of another call's ask is no way in either.
    let mut ask = rig.ask(sampling("Hi.")).await;
    rig.asked(&mut ask).await;
    let borrowed = rig.response_to_call(with(write("notes"), json!({ "requestState": ask.handle }))).await;
    assert_eq!(refusal_in(&borrowed)["reason"], "invalid_state");
    rig.assert_server_never_heard("notes").await;
}

#[tokio::test]
async fn an_unreviewed_call_has_one_receipt_however_many_asks_it_causes() {
    let mut rig = Rig::start(Setup::MODERN, reviewing_writes()).await;
    assert_eq!(rig.exchange(sampling("Hi."), text("Hello.")).await, Ok(text("Hello.")));
    assert_eq!(rig.story_of("work").await, ["called"]);
}

#[tokio::test]
async fn a_retry_whose_answers_have_been_delivered_is_a_new_call() {
    let mut rig = Rig::start(Setup::MODERN, reviewing_writes()).await;
    let mut ask = rig.ask(sampling("Hi.")).await;
    rig.asked(&mut ask).await;
    rig.answer(&mut ask, text("Hello.")).await;
    rig.outcome(&mut ask).await.unwrap();

    rig.reconfigure(yaml("policy: { tools: { hide: [work] } }")).await;
    let repeated = rig.response_to_call(ask.call.request["params"].clone()).await;
    assert_eq!(repeated["error"]["code"], -32602);
    assert_eq!(rig.story_of("work").await, ["called", "refused"]);
}

#[tokio::test]
async fn retries_that_come_together_with_one_handle_each_have_a_receipt() {
    let mut rig = Rig::start(Setup::MODERN.stdio_host(), reviewing_writes()).await;
    let mut ask = rig.ask(sampling("Hi.")).await;
    rig.asked(&mut ask).await;
    let added = json!({ "requestState": ask.handle, "inputResponses": { "ask": text("Hello.") } });
    let params = with(ask.call.request["params"].clone(), added);
    // In one write, so that each finds the flight before any has delivered it.
    let retries = [(); 4].map(|()| rig.host.request("tools/call", params.clone()).to_string());
    rig.host.send_raw(&retries.join("\n")).await;
    for _ in &retries {
        rig.server.next_of("tools/call").await.respond(done()).await;
    }
    assert_eq!(rig.story_of("work").await, ["called"; 4]);
}
