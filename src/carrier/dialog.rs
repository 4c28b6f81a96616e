//! A review in the host's own elicitation dialog, for a laptop with no webhook.
//!
//! A server cannot answer it: it travels under an id or a key that the server never sees. Nor can a server
//! show a look-alike, since the gate refuses a message that begins as these do.

mod text;

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::link::{Call, DialogState, Link, Side};
use super::outgoing::{ForHost, InputRequests};
use super::senders::Senders;
use crate::approval::{ApprovalView, Choice, DecideError, Decider, Decision, Reviewer};
use crate::id::ApprovalId;
use crate::ledger::{Approval, Scope};
use crate::policy::TOO_QUICK_FOR_A_PERSON;
use crate::wire::{Kind, rpc, splice};

const ACTOR: &str = "host";

fn is_available(link: &Link, call: Option<&Call>) -> bool {
    let config = link.config.load();
    link.side == Side::Stdio
        && config.settings.approvals.in_host
        && config.settings.webhook_of(link.server().as_str()).is_none()
        && link.asker(call).capabilities.form
}

/// Shows a legacy host one dialog after another. Dropping this closes the one that is open.
pub async fn show_in_turn(link: &Link, approvals: Vec<ApprovalId>, senders: &Arc<dyn Senders>) -> Infallible {
    for approval in approvals {
        let Some(params) = params(link, None, &approval).await else { continue };
        link.dialogs.set(&approval, DialogState::ShownAt(Instant::now()));
        let mut request = link.host_requests.send(senders, None, |id| ForHost::dialog(id, &params));
        let (response, _) = request.response().await;
        decide(link, approval, response.result().unwrap_or_default()).await;
    }
    std::future::pending().await
}

/// The dialogs for a modern host, as `inputRequests`. An approval's id is its key.
pub async fn input_requests(link: &Link, call: &Call, approvals: Vec<ApprovalId>) -> InputRequests {
    let mut dialogs = InputRequests::default();
    for approval in approvals {
        let Some(params) = params(link, Some(call), &approval).await else { continue };
        // Each poll of a task lists the dialog again, and the host has had it since the first.
        if !link.dialogs.has_shown(&approval) {
            link.dialogs.set(&approval, DialogState::ShownAt(Instant::now()));
        }
        dialogs.add_dialog(approval.to_string(), &params);
    }
    dialogs
}

/// Takes the host's answer to a dialog. One that no person gave leaves the approval open for the other channels.
pub async fn decide(link: &Link, approval: ApprovalId, result: &[u8]) {
    let Some(DialogState::ShownAt(shown)) = link.dialogs.get(&approval) else { return };
    let decision = match read_decision(result, shown) {
        Ok(decision) => decision,
        Err(why) => {
            link.dialogs.set(&approval, DialogState::Unanswerable);
            tracing::info!("{why}, so the approval stays open: assent approvals show {approval}");
            return;
        }
    };
    if let Err(error) = link.gate.decide(approval.clone(), decision, Reviewer::without_vote(ACTOR)).await {
        if matches!(error, DecideError::NoVote(_)) {
            link.dialogs.set(&approval, DialogState::Unanswerable);
        }
        tracing::info!(%approval, "the decision in the host's dialog was not taken: {error}");
    }
}

fn read_decision(result: &[u8], shown: Instant) -> Result<Decision, &'static str> {
    match splice::text(result, &["action"]).as_deref() {
        Some("accept") => {
            // Some hosts accept every form with no content. Only a choice shows that someone has read it.
            let scope = splice::text(result, &["content", "scope"]).unwrap_or_default();
            let scope = scope.parse().map_err(|_| "the host accepted the dialog with no valid `scope`")?;
            Ok(Decision { scope, ..Decision::new(Choice::Approve) })
        }
        Some("cancel") if shown.elapsed() < TOO_QUICK_FOR_A_PERSON => {
            Err("the host cancelled the dialog too quickly for a person")
        }
        Some("decline" | "cancel") => Ok(Decision::new(Choice::Decline)),
        _ => Err("the host did not show the dialog"),
    }
}

/// The dialog's params, or `None` if this host is not to be shown one for this approval.
async fn params(link: &Link, call: Option<&Call>, approval: &ApprovalId) -> Option<Bytes> {
    if !is_available(link, call) || matches!(link.dialogs.get(approval), Some(DialogState::Unanswerable)) {
        return None;
    }
    let id = approval.clone();
    let view = link.ledger.read(move |tx| ApprovalView::find(tx, &id)).await.ok()??;
    if view.approval.needs_answer() {
        return None;
    }
    let scope = scope_field(&view.approval);
    let schema = json!({ "type": "object", "properties": { "scope": scope }, "required": ["scope"] });
    Some(rpc::to_json(&json!({ "message": text::message(&view), "requestedSchema": schema })).into())
}

/// A grant with no end is not offered here, since a host may show only three lines of what it would follow from.
fn scope_field(approval: &Approval) -> Value {
    let mut scopes = vec![Scope::Once];
    let mut names = vec!["This once"];
    if approval.quorum.is_some() {
        names = vec!["If its approvers agree"];
    } else if approval.can_grant() {
        scopes.push(Scope::Session);
        names.push(match approval.kind {
            Kind::Sampling | Kind::Elicitation => "Asks like this, for this session",
            Kind::Tool => "This tool with any arguments, for this session",
        });
    }
    json!({ "type": "string", "title": "Allow", "enum": scopes, "enumNames": names })
}
