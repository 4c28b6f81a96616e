//! From a posted form to a decision.

use std::sync::Arc;

use axum::body::Body;
use http::StatusCode;

use super::address::PathId;
use super::approval::{self, FailedAttempt, Failure};
use super::visit::{ApproverVisit, PageResult, Visit};
use super::{edit, form};
use crate::admin::auth::Actor;
use crate::admin::fields::Fields;
use crate::admin::memory::{ENVELOPE, read_from_reviewer, room_for_approval};
use crate::admin::respond::{HttpError, redirect};
use crate::approval::{ApprovalView, Choice, DecideError, Decider, Decision, Intent};
use crate::id::ApprovalId;
use crate::ledger::{ApprovalState, Scope};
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
        Ok(_) if visit.is_by_link() => Ok(redirect("?")),
        Ok(Scope::Once) => Ok(visit.redirect_to(&format!("?decided={id}"))),
        Ok(scope) => Ok(visit.redirect_to(&format!("?decided={id}&scope={scope}"))),
        Err(failure) => {
            visit.port.log_failed_decision(Some(&id), &failure.error);
            approval::show(visit, id, Some(FailedAttempt { fields, failure })).await
        }
    }
}

/// Returns the scope that was asked for.
async fn decide(visit: &Visit, actor: Actor, id: ApprovalId, fields: Arc<Fields>) -> Result<Scope, Failure> {
    let port = &visit.port;
    let _room = room_for_approval(&port.ledger, &id).await?;
    let view = port.ledger.read(move |tx| ApprovalView::find(tx, &id)).await?.ok_or(DecideError::Unknown)?;
    let approval = view.approval.clone();
    let is_stale = fields.get("digest").is_some_and(|shown| shown != approval.digest.to_string());
    let decision = match port.offload.run(move || read_decision(&view, &fields)).await {
        Ok(decision) => decision,
        // There is no point in mending an edit or an answer that nothing waits for.
        Err(_) if approval.state_at(visit.now) != ApprovalState::Open => {
            let actor = approval.ruling.as_ref().map(|ruling| ruling.actor.as_str());
            return Err(too_late(visit, approval.state_at(visit.now), actor));
        }
        Err(_) if is_stale && approval.is_revised => return Err(revised()),
        Err(failure) => return Err(failure),
    };
    if visit.is_by_link() && decision.scope != Scope::Once {
        let why = "a review link decides one approval; sign in to make a grant";
        return Err(HttpError::new(StatusCode::FORBIDDEN, why).into());
    }
    let reviewer = actor.into_reviewer();
    let intent = Intent::of(&decision, &reviewer);
    match port.gate_for_approval(&approval.id).await?.decide(approval.id, decision, reviewer).await {
        Ok(decided) => match intent.overtaken_by(&decided) {
            Some(first) => Err(too_late(visit, decided.state, Some(&first.actor))),
            None => Ok(intent.scope),
        },
        Err(DecideError::Overtaken { state, actor }) => Err(too_late(visit, state, Some(&actor))),
        Err(DecideError::Closed(state)) => Err(too_late(visit, state, None)),
        Err(DecideError::Revised) => Err(revised()),
        Err(error) => Err(error.into()),
    }
}

fn revised() -> Failure {
    let why = "Another reviewer has edited or answered this since you opened it, so your decision is not recorded. \
               Read it as it is now, and decide again.";
    HttpError::new(StatusCode::CONFLICT, why).into()
}

fn too_late(visit: &Visit, state: ApprovalState, actor: Option<&str>) -> Failure {
    let what = match actor {
        // A spent link shows nothing but the approval's state.
        Some(_) if visit.is_by_link() => format!("It was {state} by someone else first"),
        Some(actor) => format!("It was {state} by {} first", Visible::name(actor)),
        None => format!("It is already {state}"),
    };
    HttpError::new(StatusCode::CONFLICT, format!("{what}, so your decision is not recorded.")).into()
}

fn read_decision(view: &ApprovalView, fields: &Fields) -> Result<Decision, Failure> {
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
        let answer = form::answer(view.form().as_ref(), fields, view.answer.as_deref()).map_err(|misfits| {
            let why = "The answer was not sent, since it does not fit the form.";
            Failure { error: HttpError::new(StatusCode::UNPROCESSABLE_ENTITY, why), misfits }
        });
        decision.answer = Some(answer?);
    }
    Ok(decision)
}
