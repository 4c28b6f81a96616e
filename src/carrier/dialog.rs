//! A review in the host's own elicitation dialog, for a laptop with no webhook.
//!
//! A server cannot answer it: it travels under an id or a key that the server never sees. Nor can a server
//! show a look-alike, since the gate refuses a message that begins as these do.

use std::convert::Infallible;
use std::fmt::Write;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use super::posed::Posed;
use super::{Call, Line, Link, Side};
use crate::approval::{Choice, Decider, Decision, View};
use crate::id::ApprovalId;
use crate::policy::OWN_DIALOG;
use crate::text::Visible;
use crate::wire::{Kind, rpc, splice};

const ACTOR: &str = "host";
/// The most characters of content. Hosts put the message in a small box.
const CONTENT: usize = 6000;

pub fn is_available(link: &Link, call: Option<&Call>) -> bool {
    let config = link.config.load();
    let approvals = &config.settings.approvals;
    link.side == Side::Stdio
        && approvals.in_host
        && approvals.webhook.is_none()
        && link.asker(call).capabilities.form
}

/// Shows a legacy host one dialog after another. Dropping this closes the one that is open.
pub async fn pose_all(link: &Arc<Link>, approvals: Vec<ApprovalId>, line: &Arc<dyn Line>) -> Infallible {
    for approval in approvals.into_iter().filter(|_| is_available(link, None)) {
        let Some(params) = params(link, &approval).await else { continue };
        let mut posed = Posed::new(link, line, |id| rpc::request(id, Kind::Elicitation.method(), &params));
        let (response, _) = posed.response().await;
        // If the host fails to show it, the inbox and the terminal still can.
        decide(link, approval, response.result().unwrap_or_default()).await;
    }
    std::future::pending().await
}

/// The dialogs for a modern host, as `inputRequests`. An approval's id is its key.
pub async fn input_requests(link: &Link, call: &Call, approvals: Vec<ApprovalId>) -> Vec<(String, Bytes)> {
    let (mut entries, method) = (Vec::new(), Bytes::from(splice::quote(Kind::Elicitation.method())));
    for approval in approvals.into_iter().filter(|_| is_available(link, Some(call))) {
        let entry = params(link, &approval)
            .await
            .map(|params| splice::object([("method", &method), ("params", &params)]));
        entries.extend(entry.map(|entry| (approval.to_string(), entry)));
    }
    entries
}

/// Accepting the form approves. Declining or dismissing it declines.
pub async fn decide(link: &Link, approval: ApprovalId, result: &[u8]) {
    let choice = match splice::text(result, &["action"]).as_deref() {
        Some("accept") => Choice::Approve,
        Some("decline" | "cancel") => Choice::Decline,
        _ => return,
    };
    let scope =
        splice::text(result, &["content", "scope"]).and_then(|scope| scope.parse().ok()).unwrap_or_default();
    if let Err(error) = link
        .gate
        .decide(approval.clone(), Decision { scope, ..Decision::new(choice) }, ACTOR.to_owned())
        .await
    {
        tracing::info!(%approval, "the decision in the host's dialog was not taken: {error}");
    }
}

async fn params(link: &Link, approval: &ApprovalId) -> Option<Bytes> {
    let id = approval.clone();
    let view = link.gate.ledger().read(move |tx| View::find(tx, &id)).await.ok()??;
    if view.approval.needs_answer() {
        return None;
    }
    let mut message = format!("{OWN_DIALOG} {}. Accept to allow it.\n\n", view.approval.summary);
    let warnings =
        view.approval.warnings.iter().map(|warning| ("Warning", Visible::line(warning, 300).to_string()));
    for (label, value) in warnings.chain(view.facts()) {
        let _ = writeln!(message, "{label}: {value}");
    }
    let transcript = view.transcript();
    let shown: String = transcript.chars().take(CONTENT).collect();
    let _ = write!(message, "\n{shown}");
    if shown.len() < transcript.len() {
        let _ = write!(
            message,
            "…\n\nThere is more than fits here. To read it all, run: assent approvals show {approval}"
        );
    }
    let scope = json!({
        "type": "string", "title": "Allow", "default": "once", "enum": ["once", "session", "always"],
        "enumNames": ["This once", "Asks like this, for this session", "Asks like this, always"],
    });
    let schema = json!({ "type": "object", "properties": { "scope": scope } });
    Some(rpc::to_json(&json!({ "message": message, "requestedSchema": schema })).into())
}
