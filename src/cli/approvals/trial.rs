//! `assent approvals test`: one sample event, sent as a real one is. No ledger is touched.

use std::process::ExitCode;

use bytes::Bytes;

use crate::approval::{ApprovalView, Choice, Links, WebhookClient, WebhookReply};
use crate::cli::context::Context;
use crate::cli::outcome::Result;
use crate::cli::output::say;
use crate::config::{Config, Phase, WebhookContent};
use crate::cost::{Cost, Tokens};
use crate::id::{self, AskId, FlightId, Principal, SessionId};
use crate::ledger::{Approval, ApprovalState, Notice};
use crate::policy::{Cause, Class, Route};
use crate::time::{Clock, Time};
use crate::wire::{Kind, Node};

const REQUEST: &[u8] =
    br#"{"messages":[{"role":"user","content":{"type":"text","text":"This is a test."}}],"maxTokens":10}"#;

/// With no `server`, it goes to the top-level webhook.
pub async fn run(context: &Context, server: Option<&str>) -> Result {
    let config = context.source.load()?;
    if let Some(name) = server
        && config.server(server).is_none()
    {
        return Err(format!("the config has no server `{name}`").into());
    }
    let webhook = config.settings.webhook_of(server.unwrap_or_default()).cloned().ok_or(
        "there is no webhook to test; set `approvals.webhook` in the config, or name a server that has one with --server",
    )?;
    let section = webhook.key();
    let approval = sample(&config, Clock::System.now())?;
    // The rest of the URL may be a secret.
    let origin = webhook.url.0.origin().ascii_serialization();
    say(format!("Sending the sample approval {} to {origin}.", approval.id))?;

    let request = (webhook.content == WebhookContent::Full).then_some(Bytes::from_static(REQUEST));
    let view = ApprovalView { request, ..ApprovalView::without_content(approval) };
    let links = Links::new(&config.settings.admin, None, id::random());
    let client = WebhookClient::new(webhook, Clock::System, crate::net::tcp());
    say(verdict(client.post(Notice::Requested, &view, &links).await, &section)?)?;
    Ok(ExitCode::SUCCESS)
}

fn verdict(reply: WebhookReply, section: &str) -> Result<String, String> {
    match reply {
        WebhookReply::Decided(decision) => Ok(match decision.choice {
            Choice::Approve => "The webhook works: it approved the sample at once.".to_owned(),
            Choice::Decline => "The webhook works: it declined the sample at once.".to_owned(),
        }),
        WebhookReply::Queued { note: Some(note), .. } => {
            Err(format!("the webhook took the sample, but {note}"))
        }
        WebhookReply::Queued { poll: Some(target), .. } => Ok(format!(
            "The webhook works: it queued the sample. For a real approval, assent would poll {} for the decision.",
            target.path()
        )),
        WebhookReply::Queued { .. } => {
            let next = "A real approval would now wait for a callback; one for the sample gets 404.";
            Ok(format!("The webhook works: it queued the sample. {next}"))
        }
        WebhookReply::Unknown { why, .. } => Err(format!(
            "the webhook failed: {why}. A real event would be sent again until its approval expired"
        )),
        WebhookReply::Rejected(status) => {
            let key = if matches!(status.as_u16(), 400 | 401 | 403) { "secret" } else { "url" };
            Err(format!(
                "the webhook rejected the sample with HTTP {status}, and a real event would not be sent again; \
                 check `{section}.{key}`"
            ))
        }
    }
}

fn sample(config: &Config, now: Time) -> Result<Approval> {
    let digest = Node::parse(REQUEST)?.digest();
    Ok(Approval {
        id: format!("apr_{}", id::random()).into(),
        flight: FlightId::mint(now),
        ask: AskId::mint(now),
        session: SessionId::mint(now),
        server: "assent-test".into(),
        principal: Principal::local(),
        cause: Some(Cause { method: "tools/call".to_owned(), name: Some("test".to_owned()) }),
        kind: Kind::Sampling,
        class: Class::Sampling,
        route: Route::Host,
        phase: Phase::Request,
        revision: 1,
        summary: "This is a test from `assent approvals test`. Deciding it does nothing".to_owned(),
        warnings: Vec::new(),
        changes: Vec::new(),
        model: None,
        ceiling: Cost { tokens: Tokens(20), usd: None },
        round: 1,
        digest,
        request_digest: digest,
        created_at: now,
        expires_at: now + config.settings.approvals.timeout.0,
        trace: Some(crate::telemetry::Trace::root().child()),
        webhook: None,
        state: ApprovalState::Open,
        closed_at: None,
        parked_from: None,
        resumed_at: None,
        ruling: None,
        quorum: None,
        votes: Vec::new(),
        answer: None,
        is_revised: false,
    })
}
