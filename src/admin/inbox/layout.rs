//! What a visitor's pages share: the navigation, headings, and the links between the pages of a list.

use http::StatusCode;
use maud::{Markup, html};

use super::document::{brand, document};
use super::show::{Text, thousands};
use super::visit::{PAGE_SIZE, Visit};
use crate::admin::respond::Response;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Inbox,
    History,
    Grants,
    Sessions,
    Tools,
    Blocks,
    Spend,
}

const SECTIONS: [(Section, &str, &str); 7] = [
    (Section::Inbox, "Inbox", ""),
    (Section::History, "History", "history"),
    (Section::Grants, "Grants", "grants"),
    (Section::Sessions, "Sessions", "sessions"),
    (Section::Tools, "Tools", "tools"),
    (Section::Blocks, "Blocks", "blocks"),
    (Section::Spend, "Spend", "spend"),
];

impl Visit {
    pub(super) fn page(&self, section: Section, title: &str, main: &Markup) -> Response {
        // A review link opens one approval, so it leads to no other page and does not tell how many wait.
        let has_navigation = !self.is_by_link();
        let title = if has_navigation && self.waiting > 0 {
            format!("({}) {title}", self.waiting)
        } else {
            title.to_owned()
        };
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            header.top {
                (brand(&self.address.root))
                @if has_navigation { (self.navigation(section)) }
            }
            p.notice.warn #offline role="status" hidden { "This page is not being updated. Trying again…" }
            main #main { (main) }
        };
        document(StatusCode::OK, &self.address.root, &title, &body)
    }

    fn navigation(&self, current: Section) -> Markup {
        html! {
            nav aria-label="Sections" data-home=[self.is_signed_in().then_some(&self.address.home)] {
                @for (section, name, path) in SECTIONS {
                    a href={ (self.address.home) (path) } aria-current=[(section == current).then_some("page")]
                        data-key=[(section == Section::Inbox).then_some("i")] {
                        (name)
                        @if section == Section::Inbox {
                            span.count #waiting data-live hidden[self.waiting == 0] {
                                (thousands(self.waiting.into()))
                            }
                        }
                    }
                }
            }
            form.who method="post" action={ (self.address.home) "sign-out" } {
                @if self.is_signed_in() { button.plain #notify type="button" hidden { "Notify me" } }
                span { (Text(self.who.name())) }
                @if !self.may_decide() { span.pill { "read only" } }
                @if self.is_signed_in() { button.plain { "Sign out" } }
            }
        }
    }

    /// The links under a list, whose next page goes on from `next`.
    pub(super) fn pager(&self, next: Option<String>) -> Markup {
        html! {
            nav.pager aria-label="Pages" {
                @if self.query.has("after") { a.button href="?" { "First page" } }
                @if let Some(next) = next { a.button rel="next" href={ "?after=" (next) } { "Next page" } }
            }
        }
    }
}

/// A list reads one row more than it shows, to learn whether there is a next page. This drops that row and, if there
/// was one, returns the `name` of the last that stays.
pub fn keep_one_page<T>(rows: &mut Vec<T>, name: impl Fn(&T) -> String) -> Option<String> {
    if rows.len() <= PAGE_SIZE {
        return None;
    }
    rows.truncate(PAGE_SIZE);
    rows.last().map(name)
}

pub fn heading(title: &str, lead: &str) -> Markup {
    html! { header.heading { h1 { (title) } p.soft { (lead) } } }
}

pub fn empty(title: &str, text: &str) -> Markup {
    html! { div.card.empty { h2 { (title) } p.soft { (text) } } }
}
