//! Consent that stands, and can be taken back: grants and sessions.

use http::StatusCode;
use maud::{Markup, html};

use super::address::PathId;
use super::chart;
use super::layout::{Section, empty, heading};
use super::show::{self, Text};
use super::visit::{ApproverVisit, PAGE_SIZE, PageResult, Visit};
use crate::admin::respond::HttpError;
use crate::gate;
use crate::ledger::{self, Account, Grant, Scope, Session};

pub async fn grants_page(visit: Visit) -> PageResult {
    let (now, after) = (visit.now, visit.after());
    let grants = visit.port.ledger.read(move |tx| tx.grants_page(now, after.as_deref(), PAGE_SIZE)).await?;
    let main = html! {
        (heading("Grants", "Each waives the review of one class of ask, or of one tool. All other checks still apply."))
        @if grants.is_empty() {
            (empty("No grants", "Approving for a session, or always, makes one."))
        } @else {
            ul.card.rows { @for each in &grants { li.row { (grant(&visit, each)) } } }
        }
        (visit.pager(grants.len(), grants.last().map(|last| last.id.as_str())))
    };
    Ok(visit.page(Section::Grants, "Grants", &main))
}

pub async fn sessions_page(visit: Visit) -> PageResult {
    let (now, after) = (visit.now, visit.after());
    let read = visit.port.ledger.read(move |tx| {
        let sessions = tx.sessions_page(now, after.as_deref(), PAGE_SIZE)?.into_iter();
        let with_cost =
            |session: Session| Ok((tx.spent(Account::Session(&session.budget_at(now)))?, session));
        sessions.map(with_cost).collect::<ledger::Result<Vec<_>>>()
    });
    let sessions = read.await?;
    let config = visit.port.config.load();
    let main = html! {
        (heading("Sessions", "Revoking one refuses its asks and governed tool calls for 30 minutes, and drops its session grants. Grants for always stay."))
        @if sessions.is_empty() {
            (empty("No sessions", "One starts with a server's first ask or governed tool call."))
        } @else {
            ul.card.rows {
                @for (cost, each) in &sessions {
                    @let allowance = gate::allowance(config.terms_of(&each.server), Account::Session(&each.id));
                    li.row { (session(&visit, each, &chart::meters(*cost, allowance))) }
                }
            }
        }
        (visit.pager(sessions.len(), sessions.last().map(|(_, last)| last.id.as_str())))
    };
    Ok(visit.page(Section::Sessions, "Sessions", &main))
}

pub async fn revoke_grant(ApproverVisit(visit, actor): ApproverVisit, PathId { id }: PathId) -> PageResult {
    let id = id.into();
    let gate = visit.port.gate_for_grant(&id).await?.ok_or_else(already_gone)?;
    let was_in_force = gate.revoke_grant(id, actor.into_name()).await?;
    if !was_in_force {
        return Err(already_gone());
    }
    Ok(visit.redirect_to("grants"))
}

pub async fn revoke_session(ApproverVisit(visit, actor): ApproverVisit, PathId { id }: PathId) -> PageResult {
    let id = id.into();
    let gate = visit.port.gate_for_session(&id).await?.ok_or_else(already_gone)?;
    match gate.revoke_session(id, actor.into_name()).await? {
        Some(_) => Ok(visit.redirect_to("sessions")),
        None => Err(already_gone()),
    }
}

fn already_gone() -> HttpError {
    HttpError::new(StatusCode::NOT_FOUND, "it has already been revoked, or has ended")
}

fn grant(visit: &Visit, grant: &Grant) -> Markup {
    let key = &grant.key;
    html! {
        span.what {
            strong { (Text(key.server.as_str())) ": " (Text(&grant.covers())) }
            span.soft {
                (key.phase) "s for " bdi { (Text(key.principal.as_str())) }
                @if let Some(model) = &key.model { " · from " bdi { (Text(model)) } }
                " · " a href={ "approvals/" (grant.approval) } { "granted by " (Text(&grant.actor)) }
                " " (show::ago(grant.created_at, visit.now))
            }
        }
        div.end {
            span.pill.warn[grant.scope == Scope::Always] { (grant.scope) }
            (revoke(visit, "grants", grant.id.as_str()))
        }
    }
}

fn session(visit: &Visit, session: &Session, meters: &Markup) -> Markup {
    html! {
        span.what {
            strong { (Text(session.server.as_str())) " for " bdi { (Text(session.principal.as_str())) } }
            span.soft {
                "started " (show::ago(session.started, visit.now))
                " · " (show::left(session.ends, visit.now))
                " · " (session.open_asks) " open"
            }
        }
        (meters)
        div.end {
            @if session.revoked {
                (show::state("revoked"))
            } @else {
                (revoke(visit, "sessions", session.id.as_str()))
            }
        }
    }
}

/// It takes two presses, since it cannot be undone.
fn revoke(visit: &Visit, list: &str, id: &str) -> Markup {
    html! {
        @if visit.may_decide() {
            details.confirm {
                summary.button { "Revoke…" }
                form method="post" action={ (list) "/" (id) "/revoke" } { button.danger { "Revoke it" } }
            }
        }
    }
}
