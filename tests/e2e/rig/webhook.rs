//! The scripted webhook receiver. The Standard Webhooks reference library checks every request that it takes.

use serde_json::{Value, json};

use super::http::Request;
use super::{Received, Rig, Server, Setup, merge};

pub const WEBHOOK_SECRET: &str = "whsec_cmlnLXdlYmhvb2stc2VjcmV0LTAxMjM0NTY3ODlhYmM=";

pub struct Webhook(pub Server);

impl Webhook {
    /// Starts a receiver, and a rig that sends its approvals there.
    pub async fn with_rig(setup: Setup, config: Value) -> (Self, Rig) {
        let listener = Server::on_http(None).await;
        listener.reply_by_hand();
        let mut all =
            json!({ "approvals": { "webhook": { "url": listener.url(), "secret": WEBHOOK_SECRET } } });
        merge(&mut all, config);
        (Self(listener), Rig::start(setup, all).await)
    }

    /// The next `approval.requested`. The test replies to it.
    pub async fn requested(&mut self) -> Received {
        verified(self.0.take("approval.requested", |event| event["type"] == "approval.requested").await)
    }

    /// Acknowledges the next `approval.requested`, and returns its `data`.
    pub async fn queue(&mut self) -> Value {
        let event = self.requested().await;
        event.reply(202, &[], "").await;
        event.json["data"].clone()
    }

    /// Replies to the next `approval.requested` with a decision, and returns its `data`.
    pub async fn decide(&mut self, decision: Value) -> Value {
        let event = self.requested().await;
        event.reply(200, &[], &decision.to_string()).await;
        event.json["data"].clone()
    }

    /// Acknowledges the next `approval.closed`, and returns its `data`.
    pub async fn closed(&mut self) -> Value {
        let event =
            verified(self.0.take("approval.closed", |event| event["type"] == "approval.closed").await);
        event.reply(204, &[], "").await;
        event.json["data"].clone()
    }

    pub async fn polled(&mut self) -> Received {
        verified(self.0.next_http("GET").await)
    }
}

fn verified(request: Received) -> Received {
    assert!(request.is_signed_with(WEBHOOK_SECRET), "the signature does not verify");
    request
}

impl Received {
    pub fn is_signed_with(&self, secret: &str) -> bool {
        let headers = &self.head.as_ref().unwrap().headers;
        standardwebhooks::Webhook::new(secret).unwrap().verify(self.text.as_bytes(), headers).is_ok()
    }
}

impl Request {
    /// With this body, signed by the reference library `age` seconds ago.
    pub fn signed(self, body: &Value, secret: &str, age: u64) -> Self {
        let time = (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - age).cast_signed();
        let signer = standardwebhooks::Webhook::new(secret).unwrap();
        let signature = signer.sign("msg_1", time, body.to_string().as_bytes()).unwrap();
        let request = self.json(body).header("webhook-id", "msg_1");
        request.header("webhook-timestamp", &time.to_string()).header("webhook-signature", &signature)
    }
}
