//! Consent that stands, and can be taken back: grants and sessions.

use http::StatusCode;
use maud::{Markup, html};

use super::address::PathId;
use super::chart;
use super::layout::{Section, empty, heading, keep_one_page};
use super::show::{self, Text};
use super::visit::{ApproverVisit, PAGE_SIZE, PageResult, Visit};
use crate::admin::respond::HttpError;
use crate::gate;
use crate::id::{ServerName, SessionId};
use crate::ledger::{self, Account, Grant, Scope, Session};
use crate::text::count;
use crate::time::Time;

pub async fn grants_page(visit: Visit) -> PageResult {
    let (now, after) = (visit.now, visit.after());
    let mut grants =
        visit.port.ledger.read(move |tx| tx.grants_page(now, after.as_deref(), PAGE_SIZE + 1)).await?;
    let next = keep_one_page(&mut grants, |last| last.id.to_string());
    let main = html! {
        (heading("Grants", "Each waives the review of one class of ask, or of one tool. All other checks still apply."))
        @if visit.query.has("revoked") { p.notice role="status" { "The grant is revoked." } }
        @if visit.query.has("gone") { p.notice role="status" { "That grant had already been revoked, or had ended." } }
        @if grants.is_empty() {
            (empty("No grants", "Approving for a session, or always, makes one."))
        } @else {
            ul.card.rows { @for each in &grants { li.row { (grant(&visit, each)) } } }
        }
        (visit.pager(next))
    };
    Ok(visit.page(Section::Grants, "Grants", &main))
}

pub async fn sessions_page(visit: Visit) -> PageResult {
    let (now, after) = (visit.now, visit.after());
    let revoked = visit.query.get("revoked").map(SessionId::from);
    let read = visit.port.ledger.read(move |tx| {
        let mut sessions = tx.sessions_page(now, after.as_deref(), PAGE_SIZE + 1)?;
        let next = keep_one_page(&mut sessions, |last| last.id.to_string());
        let with_cost =
            |session: Session| Ok((tx.spent(Account::Session(&session.budget_at(now)))?, session));
        let sessions = sessions.into_iter().map(with_cost).collect::<ledger::Result<Vec<_>>>()?;
        let revoked = match revoked {
            Some(id) => tx.session(&id)?.zip(Some(tx.count_lasting_grants(&id)?)),
            None => None,
        };
        Ok((sessions, next, revoked))
    });
    let (sessions, next, revoked) = read.await?;
    let config = visit.port.config.load();
    let main = html! {
        (heading("Sessions", "Revoking one refuses its asks and governed tool calls for 30 minutes, and drops its session grants. Grants for always stay."))
        @if let Some((session, lasting)) = &revoked && session.revoked { (revocation(session, *lasting, now)) }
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
        (visit.pager(next))
    };
    Ok(visit.page(Section::Sessions, "Sessions", &main))
}

/// A grant that is gone already, as after a double click, is just what was asked for. So that is no error.
pub async fn revoke_grant(ApproverVisit(visit, actor): ApproverVisit, PathId { id }: PathId) -> PageResult {
    let id = id.into();
    let was_in_force = match visit.port.gate_for_grant(&id).await? {
        Some(gate) => gate.revoke_grant(id, actor.into_name()).await?,
        None => false,
    };
    Ok(visit.redirect_to(if was_in_force { "grants?revoked" } else { "grants?gone" }))
}

pub async fn revoke_session(ApproverVisit(visit, actor): ApproverVisit, PathId { id }: PathId) -> PageResult {
    let id = id.into();
    let ended = || HttpError::new(StatusCode::NOT_FOUND, "there is no such session, or it has ended");
    let gate = visit.port.gate_for_session(&id).await?.ok_or_else(ended)?;
    gate.revoke_session(id.clone(), actor.into_name()).await?.ok_or_else(ended)?;
    Ok(visit.redirect_to(&format!("sessions?revoked={id}")))
}

/// What revoking a session has done, and has not: it leaves the `lasting` grants.
fn revocation(session: &Session, lasting: usize, now: Time) -> Markup {
    html! {
        p.notice.warn[lasting > 0] role="status" {
            "Asks and governed tool calls of " (show::server(&session.server))
            " for " bdi { (Text(session.principal.as_str())) } " are refused until " (show::at(session.ends, now)) "."
            @if lasting > 0 {
                " " a href="grants" { (count(lasting, "grant")) " for always" }
                @if lasting == 1 { " stays" } @else { " stay" } ", and will apply again then."
            }
        }
    }
}

fn grant(visit: &Visit, grant: &Grant) -> Markup {
    let key = &grant.key;
    html! {
        span.what {
            strong { (show::server(&key.server)) ": " (Text(&grant.covers())) }
            span.soft {
                (key.phase) "s for " bdi { (Text(key.principal.as_str())) }
                @if let Some(quorum) = grant.quorum { " · by a quorum of " (quorum) }
                @if let Some(model) = &key.model { " · from " bdi { (Text(model)) } }
                " · " a href={ "approvals/" (grant.approval) } { "granted by " (Text(&grant.actor)) }
                " " (show::ago(grant.created_at, visit.now))
            }
        }
        div.end {
            span.pill.warn[grant.scope == Scope::Always] { (grant.scope) }
            (revoke(visit, &key.server, "grants", grant.id.as_str()))
        }
    }
}

fn session(visit: &Visit, session: &Session, meters: &Markup) -> Markup {
    html! {
        span.what {
            strong { (show::server(&session.server)) " for " bdi { (Text(session.principal.as_str())) } }
            span.soft {
                "started " (show::ago(session.started, visit.now))
                " · " @if session.revoked { "refused until " (show::at(session.ends, visit.now)) }
                @else { (show::left(session.ends, visit.now)) }
                " · " (session.open_asks) " open"
            }
        }
        (meters)
        div.end {
            @if session.revoked {
                (show::state("revoked"))
            } @else {
                (revoke(visit, &session.server, "sessions", session.id.as_str()))
            }
        }
    }
}

/// It takes two presses, since it cannot be undone.
fn revoke(visit: &Visit, server: &ServerName, list: &str, id: &str) -> Markup {
    html! {
        @if visit.who.may_decide_for(server) {
            details.confirm {
                summary.button { "Revoke…" }
                form method="post" action={ (list) "/" (id) "/revoke" } { button.danger { "Revoke it" } }
            }
        }
    }
}
