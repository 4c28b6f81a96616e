//! A reviewer at the admin port, and the receipts that show what came of an ask.

use serde_json::{Value, json};

use super::{Rig, eventually, merge};

/// The config that reviews sampling in these phases.
pub fn reviewing(phases: &[&str]) -> Value {
    json!({ "policy": { "sampling": { "review": phases } } })
}

pub fn approve() -> Value {
    json!({ "decision": "approve" })
}

pub fn decline() -> Value {
    json!({ "decision": "decline" })
}

/// `base`, with `more` merged over it.
pub fn with(mut base: Value, more: Value) -> Value {
    merge(&mut base, more);
    base
}

impl Rig {
    /// Waits until exactly `N` approvals are open.
    pub async fn approvals<const N: usize>(&self) -> [Value; N] {
        eventually(&format!("{N} open approvals"), async || {
            let open = self.admin("GET", "/v1/approvals").send().await.json().await;
            open.as_array().unwrap().clone().try_into().ok()
        })
        .await
    }

    /// Posts a decision with the admin's token, and returns the status.
    pub async fn decide(&self, approval: &Value, decision: Value) -> u16 {
        let body = with(decision, json!({ "id": approval["id"] }));
        self.admin("POST", "/v1/decisions").json(&body).send().await.status
    }

    /// Waits for the one open approval, decides it, and returns it.
    pub async fn review(&self, decision: Value) -> Value {
        let [approval] = self.approvals().await;
        assert_eq!(self.decide(&approval, decision).await, 200);
        approval
    }

    /// Waits for a receipt of this event, and returns the newest.
    pub async fn receipt_of(&self, event: &str) -> Value {
        eventually(&format!("a receipt `{event}`"), async || {
            self.receipts().await.into_iter().rfind(|receipt| receipt["event"] == event)
        })
        .await
    }

    pub async fn count_receipts(&self, event: &str) -> usize {
        self.receipts().await.iter().filter(|receipt| receipt["event"] == event).count()
    }

    /// Makes a round trip, and checks that the host has heard nothing else with `text` in it.
    pub async fn assert_host_never_heard(&mut self, text: &str) {
        self.round_trip().await;
        assert!(!self.host.inbox.drain().iter().any(|heard| heard.text.contains(text)));
    }

    /// The same for the server.
    pub async fn assert_server_never_heard(&mut self, text: &str) {
        self.round_trip().await;
        assert!(!self.server.inbox.drain().iter().any(|received| received.text.contains(text)));
    }
}
