//! The ways that asks travel, and that none of them leads round the gate.

mod capabilities;
mod requests;
mod results;
mod shapes;
mod tasks;
mod url_errors;

use serde_json::{Value, json};

use crate::rig::{Rig, eventually};

fn forbidding(kind: &str) -> Value {
    json!({ "policy": { kind: { "allow": false } } })
}

fn reviewing(kind: &str, phase: &str) -> Value {
    json!({ "policy": { kind: { "review": [phase] } } })
}

/// Waits until exactly `count` approvals are open.
async fn approvals(rig: &Rig, count: usize) -> Vec<Value> {
    eventually(&format!("{count} open approvals"), async || {
        let open = rig.admin("GET", "/v1/approvals").send().await.json().await;
        open.as_array().filter(|open| open.len() == count).cloned()
    })
    .await
}

async fn decide(rig: &Rig, approval: &Value, decision: &str) {
    let decision = json!({ "id": approval["id"], "decision": decision });
    assert_eq!(rig.admin("POST", "/v1/decisions").json(&decision).send().await.status, 200);
}

async fn decide_next(rig: &Rig, decision: &str) {
    decide(rig, &approvals(rig, 1).await[0], decision).await;
}

/// Shows that nothing more is on its way to either end: a later round trip would have come behind it.
async fn assert_quiet(rig: &mut Rig) {
    rig.round_trip().await;
    let at_host = rig.host.inbox.drain().into_iter().map(|heard| heard.text);
    let at_server = rig.server.inbox.drain().into_iter().map(|received| received.text);
    let left: Vec<_> = at_host.chain(at_server).filter(|text| !text.is_empty()).collect();
    assert_eq!(left, [""; 0]);
}

async fn count_receipts(rig: &Rig, event: &str) -> usize {
    rig.receipts().await.iter().filter(|receipt| receipt["event"] == event).count()
}
