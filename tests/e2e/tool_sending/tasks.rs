//! What the model is told of a call that asks for a task, or becomes one.

use super::*;

async fn edited_call(rig: &mut Rig, params: Value) -> Call {
    let request = rig.make_call(params).await;
    rig.approve_edited(json!({ "path": "drafts" })).await;
    rig.arrived(request).await
}

#[track_caller]
fn assert_tells_of_edit(result: &Value) {
    let [own, note] = result["content"].as_array().unwrap().as_slice() else { panic!("no note in {result}") };
    assert_eq!(*own, done()["content"][0]);
    assert!(note["text"].as_str().unwrap().ends_with(r#"{"path":"drafts"}"#));
}

fn completed(task: &str) -> Value {
    json!({ "taskId": task, "status": "completed", "result": done() })
}

#[tokio::test]
async fn a_modern_tasks_result_says_what_ran() {
    in_each(Setup::MODERN.pairings(), async |setup| {
        let mut rig = Rig::start(setup, reviewing_writes()).await;
        let call = edited_call(&mut rig, write("notes")).await;
        let created = json!({ "resultType": "task", "taskId": "t1", "status": "working" });
        assert_eq!(rig.finish(&call, created.clone()).await["result"], created);

        let poll = rig.open("tasks/get", json!({ "taskId": "t1" })).await;
        poll.at_server.send(&notification("notifications/tasks", completed("t1"))).await;
        assert_tells_of_edit(&rig.host.next_of("notifications/tasks").await["params"]["result"]);
        assert_tells_of_edit(&rig.finish(&poll, completed("t1")).await["result"]["result"]);

        // Servers reuse ids, and this task is of a call that nobody edited.
        let other = rig.call().await;
        rig.finish(&other, created).await;
        let poll = rig.open("tasks/get", json!({ "taskId": "t1" })).await;
        assert_eq!(rig.finish(&poll, completed("t1")).await["result"], completed("t1"));
    })
    .await;
}

#[tokio::test]
async fn a_task_that_is_complete_when_it_is_made_says_what_ran() {
    let mut rig = Rig::start(Setup::MODERN, reviewing_writes()).await;
    let call = edited_call(&mut rig, write("notes")).await;
    let created = with(completed("t1"), json!({ "resultType": "task" }));
    assert_tells_of_edit(&rig.finish(&call, created).await["result"]["result"]);
}

#[tokio::test]
async fn a_legacy_tasks_result_says_what_ran() {
    in_each(Setup::LEGACY.pairings(), async |setup| {
        let mut rig = Rig::start(setup, reviewing_writes()).await;
        let call = edited_call(&mut rig, with(write("notes"), json!({ "task": { "ttl": 60_000 } }))).await;
        let created = json!({ "task": { "taskId": "t1", "status": "working" } });
        assert_eq!(rig.finish(&call, created.clone()).await["result"], created);

        let own = rig.open("tasks/result", json!({ "taskId": "t1" })).await;
        assert_tells_of_edit(&rig.finish(&own, done()).await["result"]);
        let other = rig.open("tasks/result", json!({ "taskId": "t2" })).await;
        assert_eq!(rig.finish(&other, done()).await["result"], done());
    })
    .await;
}

#[tokio::test]
async fn a_legacy_call_that_asks_for_a_task_is_refused_with_an_error() {
    in_each([Setup::LEGACY, Setup::LEGACY.stdio_host()], async |setup| {
        let mut rig = Rig::start(setup, reviewing_writes()).await;
        let request = rig.make_call(with(write("notes"), json!({ "task": { "ttl": 60_000 } }))).await;
        rig.at_terminal("decline", &["--reason", "Use the drafts folder"]).await;
        let response = rig.host.response(&request["id"]).await;
        assert_eq!(reason(&response), "declined");
        assert!(response["error"]["message"].as_str().unwrap().contains("Use the drafts folder"));
    })
    .await;
}

#[tokio::test]
async fn a_tasks_outcome_and_its_note_come_with_its_result_at_any_replica() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, reviewing_writes()).await;
        let failed = with(done(), json!({ "isError": true }));
        let call = edited_call(&mut rig, with(write("notes"), json!({ "task": {} }))).await;
        let (created, method, result, path) = match setup.era {
            Era::Legacy => (json!({ "task": { "taskId": "t1" } }), "tasks/result", failed, "/result"),
            Era::Modern => (
                json!({ "resultType": "task", "taskId": "t1", "status": "working" }),
                "tasks/get",
                with(completed("t1"), json!({ "result": failed })),
                "/result/result",
            ),
        };
        rig.finish(&call, created).await;
        assert_eq!(rig.count_receipts("returned").await, 0);

        rig.move_to_new_replica().await;
        for _ in 0..2 {
            let poll = rig.open(method, json!({ "taskId": "t1" })).await;
            assert_tells_of_edit(rig.finish(&poll, result.clone()).await.pointer(path).unwrap());
        }
        assert_eq!(rig.count_receipts("returned").await, 1);
        assert_eq!(rig.receipt_of("returned").await["is_error"], true);
        rig.command(&["receipts", "verify"]).await.ok();
    })
    .await;
}

fn working(task: &str) -> Value {
    json!({ "resultType": "task", "taskId": task, "status": "working" })
}

#[tokio::test]
async fn a_host_that_never_follows_its_tasks_is_not_locked_out() {
    let mut rig = Rig::start(Setup::MODERN, with(reviewing_writes(), yaml("limits: { open_asks: 2 }"))).await;
    rig.list_tools(json!([{ "name": "write", "inputSchema": { "type": "object" } }])).await;
    let request = rig.make_call(write("reviewed")).await;
    rig.at_terminal("approve", &["--scope", "always"]).await;
    let call = rig.arrived(request).await;
    rig.finish(&call, working("t0")).await;
    let kept = rig.home.rows("contents").await;
    for task in ["t1", "t2", "t3", "t4"] {
        let request = rig.make_call(write(task)).await;
        let call = rig.arrived(request).await;
        rig.finish(&call, working(task)).await;
    }
    assert_eq!(rig.home.rows("contents").await, kept, "arguments that nobody reviewed are kept");
    assert_eq!(rig.home.number("SELECT open_asks FROM sessions").await, 0);

    // However a task ends, it is not counted out a second time.
    let poll = rig.open("tasks/get", json!({ "taskId": "t1" })).await;
    rig.finish(&poll, completed("t1")).await;
    assert_eq!(rig.count_receipts("returned").await, 1);
    rig.home.sql("UPDATE flights SET state = '{}' WHERE id = (SELECT max(id) FROM flights)");
    rig.command(&["erase", "--principal", "local"]).await.ok();
    assert_eq!((rig.count_receipts("cancelled").await, rig.count_receipts("refused").await), (3, 1));
    assert_eq!(rig.home.number("SELECT open_asks FROM sessions").await, 0);
    rig.exchange(sampling("Still here?"), text("Yes.")).await.unwrap();
}
