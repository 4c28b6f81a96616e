//! What an approver's `servers` keep from them.

use serde_json::{Value, json};

use super::{AUDITOR, CRM_TEAM, DOCS_TEAM, Teams};
use crate::rig::*;

const LISTS: [&str; 15] = [
    "/",
    "/?live",
    "/news",
    "/history",
    "/history?search=secret",
    "/history?search=c",
    "/receipts",
    "/grants",
    "/sessions",
    "/tools",
    "/blocks",
    "/spend",
    "/v1/approvals",
    "/v1/receipts",
    "/nowhere",
];

fn governed() -> Value {
    let ceiling = json!({ "day": { "tokens": 1_000_000 } });
    with(reviewing(&["request"]), json!({ "policy": { "tools": { "pin": true } }, "ceiling": ceiling }))
}

async fn list_tool(rig: &mut Rig, description: &str) {
    let call = rig.open("tools/list", json!({})).await;
    let tool = json!({ "name": "lookup", "description": description, "inputSchema": { "type": "object" } });
    let work = json!({ "name": "work", "inputSchema": { "type": "object" } });
    rig.finish(&call, json!({ "tools": [tool, work] })).await;
}

/// Leaves a closed approval, spend, a grant, a changed tool and a block, and then an open approval of another class.
/// Returns the two approvals, and the ask that waits.
async fn do_everything(rig: &mut Rig, server: &str, words: &str) -> ([Value; 2], Ask) {
    let newest = async |rig: &Rig| {
        eventually("its approval", async || {
            let open = rig.admin("GET", "/v1/approvals").send().await.json().await;
            open.as_array().unwrap().iter().find(|open| open["server"] == server).cloned()
        })
        .await
    };
    list_tool(rig, "As it was.").await;
    let mut ask = rig.ask(sampling(words)).await;
    let closed = newest(rig).await;
    assert_eq!(rig.decide(&closed, with(approve(), json!({ "scope": "always" }))).await, 200);
    rig.asked(&mut ask).await;
    rig.answer(&mut ask, text("Teal.")).await;
    rig.outcome(&mut ask).await.unwrap();
    list_tool(rig, words).await;
    rig.command(&["block", "--server", server, "--principal", &format!("{server}-user")]).await.ok();
    let waiting = rig.ask(searching(words)).await;
    ([closed, newest(rig).await], waiting)
}

/// The status and the body, less the id that was asked for.
async fn reply(request: http::Request, id: &str) -> (u16, String) {
    let response = request.send().await;
    (response.status, response.text().await.replace(id, "ID"))
}

#[tokio::test]
async fn no_list_count_or_title_tells_of_another_teams_server() {
    let mut teams = Teams::start(governed()).await;
    let (own, _waits) = do_everything(&mut teams.rig, "docs", "Own words.").await;
    teams.switch();
    let (others, _waits_too) = do_everything(&mut teams.rig, "crm", "A secret.").await;
    let rig = &teams.rig;

    let mut all_of_the_auditors = String::new();
    let mut all_own = String::new();
    for path in LISTS {
        all_of_the_auditors += &rig.read_as(AUDITOR, path).await.text().await;
        let response = rig.read_as(DOCS_TEAM, path).await;
        assert_eq!(response.status, if path == "/nowhere" { 404 } else { 200 }, "{path}");
        all_own += &response.text().await;
    }
    let ids = others
        .iter()
        .flat_map(|approval| ["id", "ask", "session"].map(|key| approval[key].as_str().unwrap()));
    for trace in ids.chain(["crm", "A secret.", "All servers", "<title>(2)", "2 new or changed tools"]) {
        assert!(all_of_the_auditors.contains(trace), "{trace}");
        assert!(!all_own.contains(trace), "{trace}");
    }
    for trace in
        [own[0]["id"].as_str().unwrap(), "Own words.", "docs-user", "<title>(1)", "1 new or changed tool"]
    {
        assert!(all_own.contains(trace), "{trace}");
    }
}

#[tokio::test]
async fn what_is_another_teams_reads_exactly_as_what_does_not_exist() {
    let mut teams = Teams::start(governed()).await;
    teams.switch();
    let ([closed, open], _waits) = do_everything(&mut teams.rig, "crm", "A secret.").await;
    let rig = &teams.rig;
    let grant = rig.home.lines(&["grants", "list"]).await.remove(0);
    let tool = rig.home.lines(&["tools", "list"]).await.remove(0);
    let receipts = rig.receipts().await;
    let receipt = receipts.iter().find(|receipt| receipt["server"] == "crm").unwrap();
    let (crm, digest) = (json!("crm"), open["digest"].as_str().unwrap());

    let cases = [
        (&open["id"], "GET /approvals/ID ".to_owned()),
        (&open["id"], "GET /approvals/ID?live ".to_owned()),
        (&open["id"], "GET /?after=ID ".to_owned()),
        (&open["id"], "GET /v1/approvals?after=ID ".to_owned()),
        (&open["id"], format!("POST /approvals/ID decision=decline&digest={digest}")),
        (&open["id"], r#"POST /v1/decisions {"id":"ID","decision":"decline"}"#.to_owned()),
        (&closed["id"], r#"POST /v1/decisions {"id":"ID","decision":"approve"}"#.to_owned()),
        (&closed["id"], "GET /?decided=ID ".to_owned()),
        (&closed["id"], "GET /receipts/ID ".to_owned()),
        (&closed["ask"], "GET /receipts/ID ".to_owned()),
        (&receipt["id"], "GET /receipts/ID ".to_owned()),
        (&grant["id"], "POST /grants/ID/revoke ".to_owned()),
        (&open["session"], "POST /sessions/ID/revoke ".to_owned()),
        (&open["session"], "GET /sessions?revoked=ID ".to_owned()),
        (&crm, "GET /history?server=ID ".to_owned()),
        (&crm, "GET /receipts?server=ID ".to_owned()),
        (&crm, "GET /tools/definition?server=ID&name=lookup ".to_owned()),
        (
            &crm,
            format!("POST /tools/accept server=ID&name=lookup&digest={}", tool["digest"].as_str().unwrap()),
        ),
        (&crm, "POST /blocks server=ID".to_owned()),
        (&crm, "POST /blocks/lift server=ID&principal=crm-user".to_owned()),
    ];
    for (id, case) in cases {
        let real = id.as_str().unwrap();
        let made_up = format!("{}x", real.get(..real.len() - 1).unwrap());
        let mut replies = Vec::new();
        for id in [real, &made_up] {
            let case = case.replace("ID", id);
            let [method, path, body] = case.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!() };
            replies.push(reply(rig.with_token(DOCS_TEAM, method, path).body(body.to_owned()), id).await);
        }
        assert_eq!(replies[0], replies[1], "{case}");
    }
    let by_seq = rig.read_as(DOCS_TEAM, &format!("/receipts/{}", receipt["seq"])).await;
    assert_eq!(by_seq.status, 404);
    assert_eq!(rig.receipts().await, receipts, "something was changed");
    assert_eq!(rig.decide_as(CRM_TEAM, &open, decline()).await, 200);
    assert_eq!(rig.receipt_of("declined").await["actor"], "ben");
}

#[tokio::test]
async fn a_team_blocks_only_its_own_servers_and_sees_a_block_of_all() {
    let Teams { rig, .. } = Teams::start(json!({})).await;
    let post = async |path: &str, form: &'static str| {
        reply(rig.with_token(DOCS_TEAM, "POST", path).body(form), "ID").await
    };
    assert_eq!(post("/blocks", "all=on").await.0, 403);
    assert_eq!(post("/blocks", "principal=anyone").await.0, 403);
    let (status, page) = post("/blocks", "server=not-configured").await;
    assert!(status == 400 && page.contains("docs") && !page.contains("crm"), "{page}");
    assert_eq!(post("/blocks", "server=docs").await.0, 303);
    assert_eq!(post("/blocks/lift", "server=docs").await.0, 303);

    assert_eq!(rig.admin("POST", "/blocks").body("all=on").send().await.status, 303);
    let page = rig.read_as(DOCS_TEAM, "/blocks").await.text().await;
    assert!(page.contains("every server") && !page.contains("Unblock"), "{page}");
    assert_eq!(post("/blocks/lift", "").await.0, 403);
}
