//! The body of a webhook event. It is the same each time that the event is sent, unless a vote has come in between.

use bytes::Bytes;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;

use super::view::ApprovalJson;
use super::{ApprovalView, Decision, Links, slack};
use crate::config::WebhookFormat;
use crate::id::{ReceiptId, ServerName};
use crate::ledger::{Notice, ToolChange, ToolChanges};

/// What assent posts to the webhook.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(title = "assent webhook event")]
enum WebhookEvent<'a> {
    Approval {
        #[serde(rename = "type")]
        #[schemars(with = "String", extend("enum" = [Notice::Requested, Notice::Closed]))]
        notice: Notice,
        #[schemars(extend("format" = "date-time"))]
        timestamp: String,
        data: Box<ApprovalJson<'a>>,
    },
    Tools {
        #[serde(rename = "type")]
        #[schemars(with = "String", extend("const" = Notice::ToolChanged))]
        notice: Notice,
        #[schemars(extend("format" = "date-time"))]
        timestamp: String,
        data: ToolChangesJson<'a>,
    },
}

/// The tools of one server that a list has shown to be new or changed. They are withheld until someone accepts them.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ToolChanges")]
struct ToolChangesJson<'a> {
    /// The id of the first tool's receipt, which is also the event's `webhook-id`.
    id: &'a ReceiptId,
    server: &'a ServerName,
    /// How many tools there are.
    total: usize,
    /// The first 100 of them.
    tools: &'a [ToolChange],
    /// The inbox's page that shows and accepts them. It takes a sign-in.
    review_url: String,
}

pub fn body(notice: Notice, view: &ApprovalView, links: &Links, format: WebhookFormat) -> Bytes {
    let time = view.approval.closed_at.unwrap_or(view.approval.created_at);
    match format {
        WebhookFormat::Slack => slack::message(notice, view, links).to_string().into(),
        WebhookFormat::Standard => {
            let data = Box::new(view.data(links, time));
            WebhookEvent::Approval { notice, timestamp: time.to_string(), data }.to_json()
        }
    }
}

pub fn tools_body(changes: &ToolChanges, links: &Links, format: WebhookFormat) -> Bytes {
    match format {
        WebhookFormat::Slack => slack::tools_message(changes, links).to_string().into(),
        WebhookFormat::Standard => {
            let ToolChanges { id, time, server, total, tools } = changes;
            let data = ToolChangesJson { id, server, total: *total, tools, review_url: links.tools_url() };
            WebhookEvent::Tools { notice: Notice::ToolChanged, timestamp: time.to_string(), data }.to_json()
        }
    }
}

impl WebhookEvent<'_> {
    fn to_json(&self) -> Bytes {
        serde_json::to_vec(self).unwrap_or_default().into()
    }
}

/// The JSON Schemas of the webhook's events and of a decision.
pub fn schemas() -> [Schema; 2] {
    let sent = SchemaSettings::default().for_serialize().into_generator();
    [sent.into_root_schema_for::<WebhookEvent<'_>>(), schemars::schema_for!(Decision)]
}
