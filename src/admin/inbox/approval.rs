//! The page of one approval: what is asked, the facts about it, and the form that decides it, whose buttons are
//! in the `panel`. Where it takes a quorum, the page has its `votes` too.

mod panel;
mod votes;

use std::sync::Arc;

use bytes::Bytes;
use maud::{Markup, html};

use super::address::PathId;
use super::content::{self, Asking};
use super::layout::{Section, empty};
use super::show::{self, Text};
use super::visit::{PageResult, Visit};
use super::{edit, form, history, marks, queue};
use crate::admin::fields::Fields;
use crate::admin::memory::room_for_approval;
use crate::admin::respond::{HttpError, Response, in_room};
use crate::approval::{ApprovalView, DecideError, headline, parked_note, surprises};
use crate::id::ApprovalId;
use crate::ledger::{Approval, ApprovalState, Detail, Receipt, Scope};
use crate::memory::Room;
use crate::policy::form::Misfit;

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
    pub failure: Failure,
}

pub struct Failure {
    pub error: HttpError,
    /// What is wrong with each field of an answer.
    pub misfits: Vec<Misfit>,
}

impl<E: Into<HttpError>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { error: error.into(), misfits: Vec::new() }
    }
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
        let edited = match approval.final_edit() {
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
        if let Some(failure) = self.failure() {
            *response.status_mut() = failure.error.status;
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
        self.is_open() && self.visit.who.may_decide_for(&self.approval().server)
    }

    fn is_editable(&self) -> bool {
        self.may_approve() && !self.approval().needs_answer()
    }

    fn is_editing(&self) -> bool {
        matches!(self.tab(), Tab::EditWords | Tab::EditJson)
    }

    /// What was typed stays on the page, even if the approval has closed meanwhile.
    fn is_answering(&self) -> bool {
        self.approval().needs_answer() && (self.may_approve() || (self.attempt.is_some() && !self.is_open()))
    }

    fn failure(&self) -> Option<&Failure> {
        self.attempt.as_ref().map(|attempt| &attempt.failure)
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
            (self.surprises())
            @if let Some(reason) = self.typed("reason") && !reason.is_empty() {
                p.card.text { "Your reason was: " (Text(reason)) }
            }
            div #content data-live data-decided=[self.attempt.is_none().then_some(&self.approval().id)] {
                (empty("This approval is closed", "Its link shows nothing more.")) }
        }
    }

    fn main(&self) -> Markup {
        let approval = self.approval();
        html! {
            header.heading.subject {
                (queue::kind(approval))
                h1 { (Text(&headline(approval))) }
                (self.status())
            }
            (self.error())
            (self.parked())
            (self.surprises())
            (self.votes())
            @for warning in &approval.warnings { p.notice.warn.sentence { (Text(warning)) } }
            div.review {
                section.card.facts aria-label="Facts" {
                    dl { @for (label, value) in self.view.facts() { dt { (label) } dd { (value) } } }
                }
                section.asked aria-label="What is asked" {
                    @if !self.visit.query.has("live") { (self.tabs()) (self.content()) (self.form()) }
                }
                @if self.is_decidable() || self.attempt.is_some() { (self.panel()) }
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

    /// How the decision came out otherwise than it was meant.
    fn surprises(&self) -> Markup {
        let notes = surprises(self.approval(), Scope::Once).join(" ");
        html! { p.notice.warn #surprises data-live hidden[notes.is_empty()] { (Text(&notes)) } }
    }

    fn error(&self) -> Markup {
        html! {
            @if let Some(Failure { error, misfits }) = self.failure() {
                div.notice.bad role="alert" {
                    p.sentence { (Text(&error.message)) }
                    @if !misfits.is_empty() && let Some(form) = self.view.form() { (form::faults(&form, misfits)) }
                }
            }
        }
    }

    fn tabs(&self) -> Markup {
        let has_words = self.is_editable() && edit::has_words(&self.view);
        // Only the script can keep what was typed. So without it, another view opens beside this one.
        let target = (self.is_editing() || self.is_answering()).then_some("_blank");
        let link = |tab, query, name, has_key: bool| {
            html! {
                a href=(query) target=[target] aria-current=[(self.tab() == tab).then_some("page")]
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

    fn content(&self) -> Markup {
        let (view, edited) = (&self.view, self.edited.as_deref());
        let reply = self.reply();
        let asking = match &reply {
            _ if self.is_answering() => Asking::ForReader,
            Some(reply) => Asking::Answered(reply),
            None => Asking::ForAnother,
        };
        html! {
            @if self.is_editable() {
                p.notice.warn #draft hidden {
                    "You have an edit that is not shown here, and is not sent from here. "
                    a { "Go back to it" } " " button.plain type="button" { "Discard it" }
                }
            }
            div #content {
                @if self.tab() == Tab::Read { (marks::with_index(content::render(view, edited, asking))) }
                @if self.tab() == Tab::Json { (marks::with_index(content::exact(view, edited))) }
            }
        }
    }

    /// The receipt that says how an approved form was answered in the end.
    fn reply(&self) -> Option<Detail> {
        if self.state() != ApprovalState::Approved {
            return None;
        }
        self.receipts.iter().rev().map(Receipt::detail).find(|detail| detail.action.is_some())
    }

    /// The one form that decides, with its editor or its controls. Its buttons are in the `panel`.
    fn form(&self) -> Markup {
        let (view, approval) = (&self.view, self.approval());
        let misfits = self.failure().map(|failure| failure.misfits.as_slice()).unwrap_or_default();
        html! {
            form #decide method="post" data-approval=(approval.id) data-failed[self.attempt.is_some()] {
                // Enter in a field presses a form's first button. This one is disabled, so that decides nothing.
                input type="submit" disabled hidden;
                input type="hidden" name="digest" value=(approval.digest);
                @if !self.is_open() && (self.is_editing() || self.is_answering()) {
                    h2 { "What you typed, which was not sent" }
                }
                @if self.tab() == Tab::EditWords { (edit::words(view, self.posted())) }
                @if self.tab() == Tab::EditJson { (edit::json(view, self.typed("edit"))) }
                @if self.is_answering() && let Some(schema) = view.form() {
                    div.card { (form::render(&schema, self.posted(), view.answer.as_deref(), misfits)) }
                }
            }
        }
    }
}
