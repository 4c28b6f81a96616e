//! An approval that takes a quorum: how far its vote has come, and what the reader can add to it.

use maud::{Markup, html};

use super::Page;
use crate::admin::inbox::show::{self, Text};
use crate::approval::quorum_note;
use crate::ledger::Scope;

impl Page {
    /// Whether the reader's approval would count. Whoever may decide can always decline.
    pub(super) fn may_approve(&self) -> bool {
        let (approval, who) = (self.approval(), &self.visit.who);
        let has_vote = who.may_vote() && !approval.is_own(who.name());
        self.is_decidable() && (approval.quorum.is_none() || has_vote)
    }

    /// Why the page has no button to approve, if it has none though the reader may decline.
    pub(super) fn why_no_approving(&self) -> Option<Markup> {
        let (approval, who) = (self.approval(), &self.visit.who);
        if approval.quorum.is_none() || !self.is_open() {
            None
        } else if self.visit.is_by_link() {
            let page = format!("{}approvals/{}", self.visit.address.root, approval.id);
            Some(html! { "A review link can only decline this. " a href=(page) { "Sign in to approve" } })
        } else if !who.may_vote() {
            Some(html! { "Only named approvers can approve this. You can decline it." })
        } else if approval.is_own(who.name()) {
            Some(html! { "This was asked for you, so you have no vote. You can decline it." })
        } else if approval.has_vote_of(who.name()) && !self.is_editing() && !self.is_answering() {
            Some(html! { "Your vote is counted. You can still decline it." })
        } else {
            None
        }
    }

    /// The script polls with the digest that its page shows, and so learns when that is out of date.
    pub(super) fn votes(&self) -> Markup {
        let approval = self.approval();
        let note = if self.is_open() { quorum_note(approval) } else { None };
        let shown = self.visit.query.filled("live");
        let is_stale = self.is_open() && shown.is_some_and(|shown| shown != approval.digest.to_string());
        html! {
            p.notice.bad #stale data-live role="status" hidden[!is_stale] {
                "Another reviewer has edited or answered this since you opened it. " a href="?" { "Read it again" }
            }
            div.notice.outcome #votes data-live hidden[note.is_none()] {
                @if let Some(note) = note {
                    p {
                        (note)
                        @if approval.is_revised { " A reviewer has changed it, which cleared the earlier votes." }
                    }
                    @for vote in &approval.votes {
                        p.soft.small {
                            bdi { (Text(&vote.actor)) } " " (show::ago(vote.at, self.visit.now))
                            @if vote.scope != Scope::Once { " · scope " (vote.scope) }
                            @if let Some(reason) = &vote.reason { " · " bdi { (Text(reason)) } }
                        }
                    }
                }
            }
        }
    }
}
