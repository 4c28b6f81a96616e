//! Which webhook's receiver has signed a callback, and whether the approval that it names is that receiver's.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

use crate::admin::port::AdminPort;
use crate::approval::{self, SignatureError};
use crate::config::{Config, Webhook};
use crate::id::{ApprovalId, Digest};
use crate::ledger;

/// The webhooks whose secret has signed a callback. Several may have the same.
pub struct Signers {
    config: Arc<Config>,
    targets: Vec<Digest>,
}

impl Signers {
    pub async fn of(port: &AdminPort, headers: &HeaderMap, body: &Bytes) -> Result<Self, SignatureError> {
        let (config, now) = (port.config.load_full(), port.clock.now());
        let (headers, body) = (headers.clone(), body.clone());
        // The body is hashed once for each secret, which for a large one is too much for the thread that moves traffic.
        let is_quick = body.len() <= 4 << 10;
        let verify = move || {
            let mut targets = Vec::new();
            for webhook in config.settings.webhooks() {
                match approval::verify(&headers, &webhook.secrets, now, &body) {
                    Ok(()) => targets.push(webhook.target()),
                    Err(SignatureError::Mismatch) => {}
                    Err(unfit) => return Err(unfit),
                }
            }
            if targets.is_empty() {
                return Err(SignatureError::Mismatch);
            }
            Ok(Self { config, targets })
        };
        port.offload.run_unless(is_quick, verify).await
    }

    /// Whether there is such an approval, and its server's webhook is among these.
    pub async fn may_decide(&self, port: &AdminPort, id: &ApprovalId) -> ledger::Result<bool> {
        let id = id.clone();
        let Some(approval) = port.ledger.read(move |tx| tx.unchecked_approval(&id)).await? else {
            return Ok(false);
        };
        let own = Webhook::target_of_own(&approval.server);
        // The process that opened it may know of a webhook of the server's own, which this config does not have.
        let target = if approval.webhook == Some(own) {
            Some(own)
        } else {
            self.config.settings.webhook_of(approval.server.as_str()).map(Webhook::target)
        };
        Ok(target.is_some_and(|target| self.targets.contains(&target)))
    }
}
