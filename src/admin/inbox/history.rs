//! What has happened: the closed approvals, and the receipts. Both lists have `filters` and `paging`.

mod filters;
mod paging;

use maud::{Markup, html};

use self::filters::{Filters, Tab};
use self::paging::Paging;
use super::address::PathId;
use super::layout::{Section, empty, heading};
use super::queue;
use super::show::{self, Text, thousands};
use super::visit::{PageResult, Visit};
use crate::admin::respond::HttpError;
use crate::approval::{headline, voters_in_words};
use crate::history::{Closing, Finder, closings};
use crate::id::ServerName;
use crate::ledger::{Approval, ApprovalState, Detail, Receipt, ReceiptFilter, Scope};
use crate::text::{Visible, identifier};
use crate::time::Time;

pub async fn decisions_page(visit: Visit) -> PageResult {
    let filters = Filters::read(&visit, Tab::Decisions)?;
    let paging = Paging::of(&visit);
    let Paging { direction, seqs, .. } = paging.clone();
    let found = closings(&visit.port.ledger, &filters.query, &filters.closing, direction, seqs, Paging::READ);
    let (closed, pager) = paging.show(found.await?, |closing| closing.seq, &filters.in_links());
    let main = html! {
        (top(&visit, Tab::Decisions))
        (filters.form().await?)
        @if !closed.is_empty() {
            ol.card.rows #history { @for closing in &closed { li { (decision(closing, visit.now)) } } }
        } @else if filters.are_set() || paging.is_turned {
            (empty("No decision matches", "A search reads what was reviewed, for as long as that is kept."))
        } @else {
            (empty("No decisions yet", "Approvals appear here once they are decided or expire."))
        }
        (pager)
    };
    Ok(visit.page(Section::History, "History", &main))
}

pub async fn receipts_page(visit: Visit) -> PageResult {
    let filters = Filters::read(&visit, Tab::Receipts)?;
    let paging = Paging::of(&visit);
    let Paging { direction, seqs, .. } = paging.clone();
    let kind = ReceiptFilter { events: filters.event.map(|event| vec![event]), ..ReceiptFilter::default() };
    let mut finder = Finder::start(&visit.port.ledger, &filters.query, kind, direction, seqs).await?;
    let found = finder.take(Paging::READ).await?;
    let (receipts, pager) = paging.show(found, |receipt| receipt.seq, &filters.in_links());
    let main = html! {
        (top(&visit, Tab::Receipts))
        (filters.form().await?)
        @if !receipts.is_empty() {
            ol.card.rows #history { @for receipt in &receipts { li { (row(receipt, visit.now)) } } }
        } @else if filters.are_set() || paging.is_turned {
            (empty("No receipt matches", "Try fewer filters, or other dates."))
        } @else {
            (empty("No receipts yet", "Every ask and governed tool call leaves some, whether or not it is reviewed."))
        }
        (pager)
    };
    Ok(visit.page(Section::History, "Receipts", &main))
}

/// All the receipts of one ask or tool call, in full.
pub async fn story_page(visit: Visit, PathId { id }: PathId) -> PageResult {
    let receipts = visit.port.ledger.read(move |tx| tx.story(&id)).await?;
    let first = receipts.first().ok_or_else(HttpError::not_found)?;
    let main = html! {
        (heading("Receipts", first.ask.as_ref().unwrap_or(&first.id)))
        ol.card.rows {
            @for receipt in &receipts {
                li {
                    details {
                        summary.row { (line(receipt, visit.now)) }
                        div.inside { (show::json(receipt.to_json().as_bytes())) }
                    }
                }
            }
        }
    };
    Ok(visit.page(Section::History, "Receipts", &main))
}

fn top(visit: &Visit, shown: Tab) -> Markup {
    let current = |tab| (tab == shown).then_some("page");
    html! {
        (heading("History", "What was decided, and the receipts of every ask and governed tool call, newest first."))
        nav.tabs aria-label="Views" {
            a href={ (visit.address.home) "history" } aria-current=[current(Tab::Decisions)] { "Decisions" }
            a href={ (visit.address.home) "receipts" } aria-current=[current(Tab::Receipts)] { "Receipts" }
        }
    }
}

fn decision(closing: &Closing, now: Time) -> Markup {
    let Closing { approval, excerpt, story: receipts, .. } = closing;
    html! {
        details {
            summary.row data-row {
                (queue::kind(approval))
                span.what {
                    @if let Some(excerpt) = excerpt {
                        strong { bdi { (Text(excerpt)) } }
                        span.soft { (Text(&headline(approval))) " · " (whose(approval)) }
                    } @else {
                        strong { (Text(&headline(approval))) }
                        span.soft { (whose(approval)) }
                    }
                }
                span.end {
                    (ruling(approval))
                    (show::state(approval.state.name()))
                    (show::ago(approval.closed_at.unwrap_or(approval.created_at), now))
                }
            }
            div.inside {
                (story(receipts))
                a.button href={ "approvals/" (approval.id) } { "What was asked" } " "
                a.button href={ "receipts/" (approval.id) } { "The receipts in full" }
            }
        }
    }
}

fn whose(approval: &Approval) -> Markup {
    let closed = approval.closed_at.unwrap_or(approval.created_at).to_string().replace('T', " ");
    html! {
        "for " bdi { (Visible::name(approval.principal.as_str())) }
        " · " time { (closed.get(..16).unwrap_or_default()) " UTC" }
    }
}

/// Who decided, and how far the decision reaches.
fn ruling(approval: &Approval) -> Markup {
    let Some(ruling) = &approval.ruling else { return Markup::default() };
    let is_approved = approval.state == ApprovalState::Approved;
    html! {
        span.soft {
            @if is_approved && !approval.votes.is_empty() {
                bdi { (voters_in_words(approval)) }
            } @else {
                bdi { (Visible::name(&ruling.actor)) }
            }
            @if let Some(by) = &ruling.by { " for " bdi { (Visible::name(by)) } }
        }
        @if approval.is_edited() { span.pill { "edited" } }
        @if is_approved {
            span.pill.warn[ruling.scope != Scope::Once] { (ruling.scope) }
        }
    }
}

/// One ask's receipts, as a timeline.
pub fn story(receipts: &[Receipt]) -> Markup {
    html! {
        ol.story {
            @for receipt in receipts {
                li {
                    (show::state(&receipt.event))
                    time.soft.small datetime=(receipt.time) title=(receipt.time) {
                        (receipt.time.get(11..19).unwrap_or_default()) " UTC"
                    }
                    span.soft.small.gist { (Text(&gist(receipt).join(" · "))) }
                }
            }
        }
    }
}

fn row(receipt: &Receipt, now: Time) -> Markup {
    html! { a.row href={ "receipts/" (receipt.seq) } data-row { (line(receipt, now)) } }
}

fn line(receipt: &Receipt, now: Time) -> Markup {
    let server = ServerName::from(receipt.server.as_deref().unwrap_or("assent"));
    let principal = receipt.principal.as_ref().map(|principal| format!("for {principal}"));
    let about: Vec<_> = principal.into_iter().chain(gist(receipt)).collect();
    let Detail { summary, tool, .. } = receipt.detail();
    let subject = summary.or(tool.map(|tool| format!("tool {}", identifier(&tool, 200))));
    html! {
        span.seq.soft.small { "#" (receipt.seq) }
        span.what {
            strong { (Text(server.plain())) " " (Text(&subject.unwrap_or_default())) }
            span.soft { (Text(&about.join(" · "))) }
        }
        span.end {
            (show::state(&receipt.event))
            @if let Ok(time) = receipt.time.parse() { (show::ago(time, now)) }
        }
    }
}

/// Who, why and at what cost.
fn gist(receipt: &Receipt) -> Vec<String> {
    let detail = receipt.detail();
    let parts = [
        detail.reply_in_words(),
        detail.call_in_words(),
        detail.actor.map(|actor| format!("by {actor}")),
        detail.by.map(|by| format!("in the name of {by}")),
        detail.digest_after.map(|_| "edited".to_owned()),
        detail.grant.map(|grant| format!("grant {grant}")),
        detail.model,
        detail.tokens.filter(|tokens| tokens.0 > 0).map(|tokens| format!("{} tokens", thousands(tokens.0))),
        detail.usd.map(|usd| usd.to_string()),
        detail.message,
    ];
    parts.into_iter().flatten().collect()
}
