//! The decisions API.

use http::StatusCode;
use http::request::Parts;
use hyper::body::Incoming;

use super::Admin;
use super::respond::{Failure, Response, json};
use crate::approval::{self, Decider, Decision, View, WEBHOOK_ACTOR};
use crate::config::Role;
use crate::transport::read_body;

/// Room for the rest of a decision beside its edit.
const ENVELOPE: usize = 64 << 10;
const MAX_LISTED: usize = 1000;

impl Admin {
    /// `POST /v1/decisions`
    pub(super) async fn take_decision(&self, head: &Parts, body: Incoming) -> Result<Response, Failure> {
        let config = self.config.load_full();
        let webhook = config
            .settings
            .approvals
            .webhook
            .as_ref()
            .filter(|_| head.headers.contains_key("webhook-signature"));
        // A receiver behind a gateway may send a signature and someone else's `Authorization` together.
        let bearer = match self.bearer(&head.headers) {
            Err(_) if webhook.is_some() => None,
            bearer => Some(bearer?.into_approver()?),
        };
        let body = read_body(body, config.settings.limits.ask.0 + ENVELOPE).await?;
        if let Some(webhook) = webhook.filter(|_| bearer.is_none()) {
            approval::verify(&head.headers, &webhook.secrets, self.gate.clock().now(), &body).map_err(
                |why| Failure::new(StatusCode::UNAUTHORIZED, format!("the callback is not authentic: {why}")),
            )?;
        }

        let decision = Decision::parse(&body).map_err(|why| Failure::new(StatusCode::BAD_REQUEST, why))?;
        let id = decision
            .id
            .clone()
            .ok_or_else(|| Failure::new(StatusCode::BAD_REQUEST, "the decision needs the approval's `id`"))?;
        let approval =
            self.gate.decide(id, decision, bearer.unwrap_or_else(|| WEBHOOK_ACTOR.to_owned())).await?;
        Ok(json(StatusCode::OK, &serde_json::json!({ "id": approval.id, "state": approval.state })))
    }

    /// `GET /v1/approvals`: the open approvals, oldest first.
    pub(super) async fn list_approvals(&self, head: &Parts) -> Result<Response, Failure> {
        let role = self.bearer(&head.headers)?.role;
        let (links, now) = (self.links().await?, self.gate.clock().now());
        let open = self.gate.ledger().read(move |tx| {
            tx.open_approvals(now, MAX_LISTED)?.into_iter().map(|open| View::load(tx, open)).collect()
        });
        let views: Vec<View> = open.await?;
        let mut listed: Vec<_> = views.iter().map(|view| view.data(&links, now)).collect();
        if role == Role::Audit {
            // The link would let them decide.
            listed.iter_mut().for_each(|data| data.review_url = None);
        }
        Ok(json(StatusCode::OK, &listed))
    }
}
