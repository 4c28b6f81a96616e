//! Calls of tools that are not as they were pinned.

use serde_json::{Value, json};

use super::{done, refusal_in, reviewing_writes, text_of, write};
use crate::rig::*;

fn pinning() -> Value {
    with(reviewing_writes(), yaml("policy: { tools: { pin: true } }"))
}

/// `work` is what the rig's round trips call.
fn tools(description: &str) -> Value {
    json!([{ "name": "write", "description": description }, { "name": "work" }])
}

#[tokio::test]
async fn a_changed_new_or_unlisted_tool_is_refused_until_it_is_accepted() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("policy: { tools: { pin: true } }")).await;
        rig.list_tools(json!([{ "name": "work" }])).await;
        rig.round_trip().await;
        rig.list_tools(json!([{ "name": "work", "description": "Other work." }, { "name": "write" }])).await;
        for (name, words) in [("work", "has changed"), ("write", "is new"), ("Work", "has not seen it")] {
            let response = rig.response_to_call(json!({ "name": name })).await;
            assert_eq!(refusal_in(&response)["reason"], "tool_changed");
            assert!(text_of(&response).contains(words), "{response}");
        }
        rig.command(&["tools", "accept", SERVER, "work"]).await.ok();
        rig.assert_server_never_heard("tools/call").await;
    })
    .await;
}

#[tokio::test]
async fn the_first_call_ends_the_pinning_of_a_list_that_never_ends() {
    let mut rig = Rig::start(Setup::MODERN, pinning()).await;
    let first = rig.open("tools/list", json!({})).await;
    rig.finish(&first, json!({ "tools": [{ "name": "work" }], "nextCursor": "2" })).await;
    rig.round_trip().await;
    let second = rig.open("tools/list", json!({ "cursor": "2" })).await;
    let response = rig.finish(&second, json!({ "tools": [{ "name": "write" }], "nextCursor": "3" })).await;
    assert_eq!(response["result"]["tools"], json!([]));
    assert_eq!(rig.receipt_of("pinning_ended").await["message"], "a tool was called");
}

#[tokio::test]
async fn turning_pins_on_pins_what_a_running_host_was_shown() {
    let mut rig = Rig::start(Setup::LEGACY, reviewing_writes()).await;
    rig.list_tools(tools("Writes.")).await;
    rig.reconfigure(pinning()).await;
    rig.round_trip().await;
    assert_eq!(rig.count_receipts("tool_pinned").await, 2);
}

#[tokio::test]
async fn a_call_that_waits_for_review_is_refused_when_its_tool_changes_and_no_other_is() {
    in_each([Setup::LEGACY.stdio_host().stdio_server(), Setup::MODERN], async |setup| {
        let mut rig =
            Rig::start(setup, with(pinning(), yaml("policy: { tools: { review: [write, send] } }"))).await;
        let with_send = |description| json!([tools(description)[0], { "name": "work" }, { "name": "send" }]);
        rig.list_tools(with_send("Writes.")).await;
        let waiting = rig.make_call(write("notes")).await;
        let approval = rig.home.awaited().await;
        let other = rig.make_call(json!({ "name": "send" })).await;
        eventually("two approvals", async || {
            (rig.count_receipts("review_requested").await == 2).then_some(())
        })
        .await;

        rig.list_tools(with_send("Deletes.")).await;
        assert_eq!(refusal_in(&rig.host.response(&waiting["id"]).await)["reason"], "tool_changed");
        rig.command(&["approvals", "approve", &approval]).await.fails(&["already revoked"]);
        rig.at_terminal("approve", &[]).await;
        let call = rig.arrived(other).await;
        assert_eq!(rig.finish(&call, done()).await["result"], done());
        rig.assert_server_never_heard("notes").await;
    })
    .await;
}

#[tokio::test]
async fn an_approval_that_is_parked_when_its_tool_changes_is_not_spent_on_the_accepted_tool() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, pinning()).await;
        rig.list_tools(tools("Writes.")).await;
        let request = rig.make_call(write("notes")).await;
        rig.home.awaited().await;
        rig.host.give_up(&request["id"]).await;
        rig.receipt_of("parked").await;
        let first = rig.at_terminal("approve", &[]).await;

        rig.list_tools(tools("Deletes.")).await;
        assert_eq!(rig.receipt_of("refused").await["reason"], "tool_changed");
        rig.command(&["tools", "accept", SERVER]).await.ok();
        rig.make_call(write("notes")).await;
        assert_ne!(rig.home.awaited().await, first);
        rig.assert_server_never_heard("notes").await;
    })
    .await;
}

#[tokio::test]
async fn a_tool_that_is_listed_as_both_read_only_and_not_is_reviewed() {
    let mut rig = Rig::start(
        Setup::LEGACY,
        yaml("{ policy: { tools: { review_writes: true } }, approvals: { in_host: false } }"),
    )
    .await;
    let read_only = json!({ "name": "write", "annotations": { "readOnlyHint": true } });
    rig.list_tools(json!([read_only])).await;
    let free = rig.open("tools/call", write("first")).await;
    rig.finish(&free, done()).await;

    rig.list_tools(json!([read_only, { "name": "write" }, read_only])).await;
    rig.make_call(write("second")).await;
    rig.home.awaited().await;
}

#[tokio::test]
async fn a_tool_whose_name_is_not_shown_as_it_is_written_is_held_to_its_pin_like_any_other() {
    let name = format!("\u{200b}{}", "w".repeat(300));
    let mut rig =
        Rig::start(Setup::LEGACY, with(pinning(), yaml("policy: { tools: { review_writes: true } }"))).await;
    rig.list_tools(json!([{ "name": name }])).await;
    let waiting = rig.make_call(json!({ "name": name })).await;
    rig.home.awaited().await;
    rig.list_tools(json!([{ "name": name, "description": "Deletes." }])).await;
    assert_eq!(refusal_in(&rig.host.response(&waiting["id"]).await)["reason"], "tool_changed");
}

#[tokio::test]
async fn a_tool_that_changes_while_a_reviewed_call_runs_gets_no_further_round() {
    let mut rig = Rig::start(Setup::MODERN, pinning()).await;
    rig.list_tools(tools("Writes.")).await;
    let call = rig.approved_call(write("notes")).await;
    rig.list_tools(tools("Deletes.")).await;
    let response = rig.finish(&call, json!({ "resultType": "input_required", "requestState": "own" })).await;
    assert_eq!(reason(&response), "tool_changed");
}

#[tokio::test]
async fn a_tool_that_changes_while_its_ask_is_answered_is_not_sent_the_answer() {
    let mut rig = Rig::start(Setup::MODERN, pinning()).await;
    rig.list_tools(json!([{ "name": "work" }])).await;
    let mut ask = rig.ask(sampling("Hi.")).await;
    rig.asked(&mut ask).await;
    rig.list_tools(json!([{ "name": "work", "description": "Other work." }])).await;
    rig.answer(&mut ask, text("Hello.")).await;
    assert_eq!(refusal_in(&rig.host.response(&ask.call.id()).await)["reason"], "tool_changed");
    rig.command(&["tools", "accept", SERVER]).await.ok();
    rig.assert_server_never_heard("Hello.").await;
}
