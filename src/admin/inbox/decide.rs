//! From a posted form to a decision.

use std::sync::Arc;

use axum::body::Body;
use http::StatusCode;

use super::address::PathId;
use super::approval::{self, FailedAttempt};
use super::visit::{ApproverVisit, PageResult, Visit};
use super::{edit, form};
use crate::admin::auth::Actor;
use crate::admin::fields::Fields;
use crate::admin::memory::{ENVELOPE, read_from_reviewer, room_for_approval};
use crate::admin::respond::{HttpError, redirect};
use crate::approval::{ApprovalView, Choice, DecideError, Decider, Decision};
use crate::id::ApprovalId;
use crate::ledger::Scope;
use crate::text::Visible;

/// A form's encoding can triple an edit, and its indentation adds to that.
const INFLATION: usize = 4;
const MAX_REASON: usize = 2000;

pub async fn take_form(
    ApproverVisit(visit, actor): ApproverVisit,
    PathId { id }: PathId,
    body: Body,
) -> PageResult {
    let id = ApprovalId::from(id);
    let largest_edit = visit.port.config.load().settings.limits.ask.0;
    let limit = largest_edit.saturating_mul(INFLATION).saturating_add(ENVELOPE);
    // The body is counted against the port's memory and the fields are not, so it is kept for as long as they are.
    let body = read_from_reviewer(body, limit).await?;
    let encoded = body.clone();
    let fields = Arc::new(visit.port.offload.run(move || Fields::parse(&encoded)).await);
    match decide(&visit, actor, id.clone(), Arc::clone(&fields)).await {
        Ok(()) if visit.is_by_link() => Ok(redirect("?")),
        Ok(()) => Ok(visit.redirect_to(&format!("?decided={id}"))),
        Err(error) => {
            visit.port.log_failed_decision(Some(&id), &error);
            approval::show(visit, id, Some(FailedAttempt { fields, error })).await
        }
    }
}

async fn decide(visit: &Visit, actor: Actor, id: ApprovalId, fields: Arc<Fields>) -> Result<(), HttpError> {
    let port = &visit.port;
    let _room = room_for_approval(&port.ledger, &id).await?;
    let view = port.ledger.read(move |tx| ApprovalView::find(tx, &id)).await?.ok_or(DecideError::Unknown)?;
    let id = view.approval.id.clone();
    let decision = port.offload.run(move || read_decision(&view, &fields)).await?;
    if visit.is_by_link() && decision.scope != Scope::Once {
        let why = "a review link decides one approval; sign in to make a grant";
        return Err(HttpError::new(StatusCode::FORBIDDEN, why));
    }
    port.gate_for_approval(&id).await?.decide(id, decision, actor.into_reviewer()).await?;
    Ok(())
}

fn read_decision(view: &ApprovalView, fields: &Fields) -> Result<Decision, HttpError> {
    let bad = |name: &str, why: &str| HttpError::bad_request(format!("`{name}`: {why}"));
    let required = |name| fields.get(name).ok_or_else(|| bad(name, "the form lacks it"));
    let choice = required("decision")?.parse::<Choice>().map_err(|why| bad("decision", &why))?;
    let mut decision = Decision::new(choice);
    decision.digest = Some(required("digest")?.to_owned());
    decision.reason = fields.filled("reason").map(|reason| Visible::line(reason, MAX_REASON).to_string());
    if choice == Choice::Decline {
        return Ok(decision);
    }
    if let Some(scope) = fields.get("scope") {
        decision.scope = scope.parse::<Scope>().map_err(|why| bad("scope", &why))?;
    }
    decision.edit = edit::read(view, fields).map_err(|why| DecideError::Invalid { what: "edit", why })?;
    if view.approval.needs_answer() {
        let answer = form::answer(form::read(view).as_ref(), fields, None)
            .map_err(|misfits| misfits.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "));
        decision.answer = Some(answer.map_err(|why| DecideError::Invalid { what: "answer", why })?);
    }
    Ok(decision)
}
