//! The list of open approvals, and the news of it that every page's script asks for.

use http::StatusCode;
use maud::{Markup, html};

use super::layout::{Section, empty, heading, keep_one_page};
use super::show::{self, Text};
use super::visit::{PAGE_SIZE, PageResult, Visit};
use crate::admin::respond::json;
use crate::approval::{excerpt, grant_note, headline, parked_note, quorum_note, surprises};
use crate::config::Phase;
use crate::ledger::{self, Approval, ApprovalState, Scope, Tx};
use crate::policy::Class;
use crate::text::{Visible, count};
use crate::wire::Kind;

/// An approval as a list shows it.
struct Entry {
    approval: Approval,
    excerpt: Option<String>,
}

impl Entry {
    fn load(tx: &Tx<'_>, approval: Approval) -> ledger::Result<Self> {
        Ok(Self { excerpt: excerpt::of_approval(tx, &approval)?, approval })
    }
}

pub async fn page(visit: Visit) -> PageResult {
    let (now, after) = (visit.now, visit.after());
    let decided = visit.query.get("decided").map(str::to_owned);
    let read = visit.port.ledger.read(move |tx| {
        let mut open = tx.open_approvals_page(now, find(tx, after)?.as_ref(), PAGE_SIZE + 1)?;
        let next = keep_one_page(&mut open, |last| last.id.to_string());
        let open: Vec<_> =
            open.into_iter().map(|open| Entry::load(tx, open)).collect::<ledger::Result<_>>()?;
        let decided = find(tx, decided)?.map(|decided| Entry::load(tx, decided)).transpose()?;
        Ok((open, next, decided, tx.count_reported_tools()?))
    });
    let (open, next, decided, changed_tools) = read.await?;
    // After a decision, Enter opens the next approval. One far down the list would scroll the notice away.
    let is_due = |entry: &Entry| !entry.approval.has_vote_of(visit.who.name());
    let next_up = if decided.is_some() { open.iter().take(3).position(is_due) } else { None };
    let main = html! {
        (heading("Inbox", "Tool calls and what servers ask for, oldest first. What nobody decides is refused."))
        @if let Some(decided) = &decided { (outcome(&visit, decided)) }
        p.notice.warn #changed data-live hidden[changed_tools == 0] {
            a href="tools" { (count(changed_tools as usize, "new or changed tool")) } " to accept"
        }
        div #queue data-live data-poll {
            @if open.is_empty() && visit.after().is_some() {
                (empty("Nothing more is waiting", "Any older approvals are on the first page."))
            } @else if open.is_empty() {
                (empty("Nothing is waiting", "Tool calls and asks that need a decision appear here as they arrive."))
            } @else {
                ol.card.rows {
                    @for (place, entry) in open.iter().enumerate() { (row(&visit, entry, next_up == Some(place))) }
                }
            }
            (visit.pager(next))
        }
        p.keys { kbd { "j" } kbd { "k" } " move " kbd { "Enter" } " open" }
    };
    Ok(visit.page(Section::Inbox, "Inbox", &main))
}

/// How many approvals wait, and which is the newest. It has no content, since a notification may show on a locked
/// screen.
pub async fn news(visit: Visit) -> PageResult {
    let now = visit.now;
    let newest = visit.port.ledger.read(move |tx| tx.newest_open_approval(now)).await?;
    let newest = newest.map(|approval| {
        let text = Visible::line(&headline(&approval), 200).to_string();
        serde_json::json!({ "id": approval.id, "opened": approval.created_at.millis(), "text": text })
    });
    Ok(json(StatusCode::OK, &serde_json::json!({ "waiting": visit.waiting, "newest": newest })))
}

fn find(tx: &Tx<'_>, id: Option<String>) -> ledger::Result<Option<Approval>> {
    let Some(id) = id else { return Ok(None) };
    tx.approval(&id.into())
}

/// What came of the decision that led here. It is read from the ledger, so it is true whatever the address says.
fn outcome(visit: &Visit, Entry { approval, excerpt }: &Entry) -> Markup {
    let wanted = visit.query.get("scope").and_then(|scope| scope.parse().ok()).unwrap_or(Scope::Once);
    let mut warnings = surprises(approval, wanted);
    warnings.extend(parked_note(approval, visit.now).map(str::to_owned));
    let state = approval.state_at(visit.now);
    let count = if state == ApprovalState::Open { quorum_note(approval) } else { None };
    html! {
        div.notice.outcome.warn[!warnings.is_empty()] role="status" data-decided=(approval.id) {
            p {
                (show::state(state.name())) " "
                @if approval.is_edited() { span.pill { "edited" } " " }
                a href={ "approvals/" (approval.id) } { (Text(&headline(approval))) }
                @if let Some(excerpt) = excerpt { " " bdi.soft { (Text(excerpt)) } }
            }
            @if let Some(count) = count {
                p { @if approval.has_vote_of(visit.who.name()) { "Your vote is counted. " } (count) " Nothing is sent yet." }
            }
            @if let Some(grant) = grant_note(approval) { p { (grant) } }
            @for warning in &warnings { p { (Text(warning)) } }
        }
    }
}

fn row(visit: &Visit, Entry { approval, excerpt }: &Entry, has_focus: bool) -> Markup {
    let now = visit.now;
    html! {
        li id=(approval.id) {
            a.row href={ "approvals/" (approval.id) } data-row autofocus[has_focus] {
                (kind(approval))
                span.what {
                    span { strong title=(approval.server) { (Text(&headline(approval))) } " " (context(approval)) }
                    @if let Some(excerpt) = excerpt { bdi.excerpt { (Text(excerpt)) } }
                }
                span.end {
                    @if !approval.warnings.is_empty() {
                        span.pill.warn title=(approval.warnings.join("\n")) { (count(approval.warnings.len(), "warning")) }
                    }
                    @if let Some(note) = parked_note(approval, now) { span.pill.warn title=(note) { "caller left" } }
                    @if let Some(quorum) = approval.quorum {
                        @let has_voted = approval.has_vote_of(visit.who.name());
                        span.pill.good[has_voted] title=[quorum_note(approval)] {
                            (approval.votes.len()) " of " (count(quorum.get(), "vote")) @if has_voted { ", with yours" }
                        }
                    }
                    (show::left(approval.expires_at, now))
                }
            }
        }
    }
}

fn context(approval: &Approval) -> Markup {
    html! {
        span.soft.small {
            "for " bdi { (Visible::name(approval.principal.as_str())) }
            // A tool call is its own cause.
            @if approval.kind != Kind::Tool && let Some(cause) = &approval.cause {
                " · during " bdi { (Visible::name(&cause.to_string())) }
            }
            @if approval.round > 1 { " · round " (approval.round) }
        }
    }
}

/// What is under review, in a word.
pub fn kind(approval: &Approval) -> Markup {
    let word = match (approval.phase, &approval.class) {
        (Phase::Response, _) => "answer",
        (_, Class::Sampling | Class::Tools(_)) => "prompt",
        (_, Class::Form) => "form",
        (_, Class::Url(_)) => "link",
        (_, Class::Tool { .. }) => "call",
    };
    html! { span class={ "kind " (word) } { (word) } }
}
