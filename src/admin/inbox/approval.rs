//! The page of one approval: what is asked, the facts about it, and the forms that decide it.

use std::sync::Arc;

use bytes::Bytes;
use maud::{Markup, html};

use super::address::PathId;
use super::layout::{Section, empty};
use super::show::{self, Text};
use super::visit::{PageResult, Visit};
use super::{content, edit, form, history, queue};
use crate::admin::fields::Fields;
use crate::admin::memory::room_for_approval;
use crate::admin::respond::{HttpError, Response, in_room};
use crate::approval::{ApprovalView, DecideError, parked_note};
use crate::id::ApprovalId;
use crate::ledger::{Approval, ApprovalState, Receipt, Scope};
use crate::memory::Room;
use crate::policy::Class;
use crate::wire::Kind;

const SCOPES: [(Scope, &str); 3] =
    [(Scope::Once, "Once"), (Scope::Session, "This session"), (Scope::Always, "Always")];

struct Page {
    visit: Visit,
    view: ApprovalView,
    /// What a reviewer put in place of the content.
    edited: Option<Bytes>,
    receipts: Vec<Receipt>,
    attempt: Option<FailedAttempt>,
}

/// A decision that did not pass. The page says why, and keeps what was typed.
pub struct FailedAttempt {
    pub fields: Arc<Fields>,
    pub error: HttpError,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tab {
    Read,
    Json,
    EditWords,
    EditJson,
}

pub async fn page(visit: Visit, PathId { id }: PathId) -> PageResult {
    show(visit, id.into(), None).await
}

pub async fn show(visit: Visit, id: ApprovalId, attempt: Option<FailedAttempt>) -> PageResult {
    let (port, offload) = (&visit.port, visit.port.offload);
    // The script polls every second, for the parts that can change. The content cannot, so a poll reads none.
    let is_poll = visit.query.has("live");
    let room = if is_poll { Room::default() } else { room_for_approval(&port.ledger, &id).await? };
    let read = port.ledger.read(move |tx| {
        let Some(approval) = tx.approval(&id)? else { return Ok(None) };
        let receipts = tx.story(approval.ask.as_str())?;
        if is_poll {
            return Ok(Some((ApprovalView::without_content(approval), None, receipts)));
        }
        let edited = match approval.ruling.as_ref().and_then(|ruling| ruling.edited) {
            Some(digest) => tx.content(&approval.flight, digest)?,
            None => None,
        };
        Ok(Some((ApprovalView::load(tx, approval)?, edited, receipts)))
    });
    let (view, edited, receipts) = read.await?.ok_or(DecideError::Unknown)?;
    let page = Page { visit, view, edited, receipts, attempt };
    Ok(offload.run(move || in_room(room, page.respond())).await)
}

impl Page {
    fn respond(&self) -> Response {
        let main = if self.visit.is_by_link() && !self.is_open() { self.spent_link() } else { self.main() };
        let section = if self.is_open() { Section::Inbox } else { Section::History };
        let mut response = self.visit.page(section, "Approval", &main);
        if let Some(attempt) = &self.attempt {
            *response.status_mut() = attempt.error.status;
        }
        response
    }

    fn approval(&self) -> &Approval {
        &self.view.approval
    }

    fn state(&self) -> ApprovalState {
        self.approval().state_at(self.visit.now)
    }

    fn is_open(&self) -> bool {
        self.state() == ApprovalState::Open
    }

    fn is_decidable(&self) -> bool {
        self.is_open() && self.visit.may_decide()
    }

    fn is_editable(&self) -> bool {
        self.is_decidable() && !self.approval().needs_answer()
    }

    fn posted(&self) -> Option<&Fields> {
        self.attempt.as_ref().map(|attempt| &*attempt.fields)
    }

    fn typed(&self, name: &str) -> Option<&str> {
        self.posted()?.get(name)
    }

    fn tab(&self) -> Tab {
        // What was typed stays on the page, even if the approval has closed meanwhile.
        if self.typed("words").is_some() {
            return Tab::EditWords;
        }
        if self.typed("edit").is_some() {
            return Tab::EditJson;
        }
        if self.is_editable()
            && let Some(editor) = self.visit.query.get("edit")
        {
            let is_words = editor == "words" && edit::has_words(&self.view);
            return if is_words { Tab::EditWords } else { Tab::EditJson };
        }
        if self.visit.query.has("json") { Tab::Json } else { Tab::Read }
    }

    /// Links are left behind in chat rooms and logs, so one that has done its job shows nothing of the ask.
    fn spent_link(&self) -> Markup {
        html! {
            (self.error())
            (self.status())
            (self.parked())
            div #content data-live { (empty("This approval is closed", "Its link shows nothing more.")) }
        }
    }

    fn main(&self) -> Markup {
        let approval = self.approval();
        html! {
            header.heading.subject {
                (queue::kind(approval))
                h1 { (Text(&approval.summary)) }
                (self.status())
            }
            (self.error())
            (self.parked())
            @for warning in &approval.warnings { p.notice.warn.sentence { (Text(warning)) } }
            div.review {
                section.card.facts aria-label="Facts" {
                    dl { @for (label, value) in self.view.facts() { dt { (label) } dd { (value) } } }
                }
                section.asked aria-label="What is asked" {
                    (self.tabs())
                    (self.content())
                }
                @if self.is_decidable() { (self.decision()) }
                @if !self.visit.is_by_link() {
                    section.card.trail #receipts data-live {
                        h2 { "Receipts" }
                        (history::story(&self.receipts))
                    }
                }
            }
        }
    }

    fn status(&self) -> Markup {
        html! {
            p.status #status data-live data-poll[self.is_open()] {
                @if self.is_open() { (show::left(self.approval().expires_at, self.visit.now)) }
                span role="status" {
                    @if !self.is_open() { (show::state(self.state().name())) }
                    @if !self.visit.is_by_link() && let Some(ruling) = &self.approval().ruling {
                        " by " (Text(&ruling.actor))
                        @if ruling.edited.is_some() { ", with an edit" }
                    }
                }
            }
        }
    }

    /// It is there even while it is empty, so that the script can fill it when the caller leaves.
    fn parked(&self) -> Markup {
        let note = parked_note(self.approval(), self.visit.now);
        html! { p.notice.warn #parked data-live role="status" hidden[note.is_none()] { (note.unwrap_or_default()) } }
    }

    fn error(&self) -> Markup {
        html! {
            @if let Some(attempt) = &self.attempt {
                p.notice.bad.sentence role="alert" { (Text(&attempt.error.message)) }
            }
        }
    }

    fn tabs(&self) -> Markup {
        let has_words = edit::has_words(&self.view);
        let link = |tab, query, name, has_key: bool| {
            html! {
                a href=(query) aria-current=[(self.tab() == tab).then_some("page")]
                    data-key=[has_key.then_some("e")] { (name) }
            }
        };
        html! {
            nav.tabs aria-label="Views" {
                (link(Tab::Read, "?", "Read", false))
                (link(Tab::Json, "?json", "JSON", false))
                @if self.is_editable() {
                    @if has_words { (link(Tab::EditWords, "?edit=words", "Edit text", true)) }
                    (link(Tab::EditJson, "?edit", "Edit JSON", !has_words))
                }
            }
        }
    }

    /// The approving form is here, with its fields. Its button is with the other one, in [`Self::decision`].
    fn content(&self) -> Markup {
        if self.visit.query.has("live") {
            return html! {};
        }
        let (view, edited) = (&self.view, self.edited.as_deref());
        let answers = self.is_decidable() && view.approval.needs_answer();
        // The declining form has none of these fields, so after it failed they start from their defaults.
        let posted = if self.typed("decision") == Some("approve") { self.posted() } else { None };
        html! {
            div #content {
                @if self.tab() == Tab::Read { (content::render(view, edited, answers)) }
                @if self.tab() == Tab::Json { (content::exact(view, edited)) }
            }
            form #approve method="post" {
                (self.hidden("approve"))
                @if self.tab() == Tab::EditWords { (edit::words(view, posted)) }
                @if self.tab() == Tab::EditJson { (edit::json(view, self.typed("edit"))) }
                @if answers && let Some(schema) = form::read(view) {
                    div.card { (form::render(&schema, posted, None, &[])) }
                }
            }
        }
    }

    fn decision(&self) -> Markup {
        let approval = self.approval();
        let verb = match &approval.class {
            _ if matches!(self.tab(), Tab::EditWords | Tab::EditJson) => "Approve the edit",
            Class::Url(_) if approval.needs_answer() => "Accept",
            _ if approval.needs_answer() => "Send the answer",
            _ => "Approve",
        };
        let is_call = approval.kind == Kind::Tool;
        let placeholder = if is_call { "Reason, for the model" } else { "Reason, for the receipt" };
        html! {
            section.card.decision aria-label="Decision" {
                @if approval.can_grant() && !self.visit.is_by_link() { (self.scopes()) }
                button.primary form="approve" data-key="a" data-decides { (verb) }
                // A form of its own, so that Enter in the reason can only decline.
                form.decline method="post" {
                    (self.hidden("decline"))
                    input name="reason" aria-label="Reason" placeholder=(placeholder)
                        aria-describedby=[is_call.then_some("reader")]
                        maxlength="2000" autocomplete="off" value=[self.typed("reason")] data-key="d";
                    button.danger data-decides { "Decline" }
                }
                @if is_call { p.soft.small #reader { "The model will read your reason, and the receipt keeps it." } }
                p.keys {
                    kbd { "a" } " approve " kbd { "d" } " decline "
                    @if self.is_editable() { kbd { "e" } " edit" }
                }
            }
        }
    }

    fn scopes(&self) -> Markup {
        let chosen = self.typed("scope").and_then(|scope| scope.parse().ok()).unwrap_or(Scope::Once);
        let phase = self.approval().phase;
        let covered = match &self.approval().class {
            Class::Sampling => format!("{phase}s for sampling without tools"),
            Class::Tools(_) => format!("{phase}s for sampling with these exact tools"),
            Class::Form => format!("{phase}s for forms"),
            Class::Url(_) => format!("{phase}s for links to this origin"),
            Class::Tool { .. } => {
                "calls of this one tool, with this exact definition and any arguments,".to_owned()
            }
        };
        let exception = match self.approval().kind {
            Kind::Sampling | Kind::Elicitation => "they have warnings",
            Kind::Tool => "a rule asks for their review",
        };
        html! {
            fieldset.scopes aria-label="How far the approval reaches" {
                @for (scope, name) in SCOPES {
                    label {
                        input type="radio" name="scope" value=(scope) form="approve" checked[scope == chosen];
                        span { (name) }
                    }
                }
            }
            p.soft.small.grants {
                "Makes a grant: later " (covered)
                " pass unreviewed for this server and principal, unless " (exception) "."
            }
        }
    }

    /// Every decision carries the digest of what was shown.
    fn hidden(&self, decision: &str) -> Markup {
        html! {
            input type="hidden" name="decision" value=(decision);
            input type="hidden" name="digest" value=(self.approval().digest);
        }
    }
}
