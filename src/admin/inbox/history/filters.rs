//! The form above a list of the past: what it asks of the ledger, and how it is shown again.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use maud::{Markup, html};

use crate::admin::inbox::visit::Visit;
use crate::admin::respond::HttpError;
use crate::history::{ClosingFilter, HistoryQuery};
use crate::id::ServerName;
use crate::ledger::{ApprovalState, ReceiptEvent, Scope};
use crate::time::Time;

#[derive(PartialEq, Eq, Clone, Copy)]
pub enum Tab {
    Decisions,
    Receipts,
}

const CONTROLS: [&str; 9] =
    ["search", "server", "principal", "state", "scope", "decider", "event", "from", "to"];

pub struct Filters<'a> {
    visit: &'a Visit,
    tab: Tab,
    pub query: HistoryQuery,
    pub closing: ClosingFilter,
    pub event: Option<ReceiptEvent>,
}

impl<'a> Filters<'a> {
    pub fn read(visit: &'a Visit, tab: Tab) -> Result<Self, HttpError> {
        let fields = &visit.query;
        let query = HistoryQuery {
            server: fields.filled("server").map(Into::into),
            principal: fields.filled("principal").map(Into::into),
            since: day(visit, "from")?,
            until: day(visit, "to")?.map(|start| start + Duration::from_hours(24)),
            search: if tab == Tab::Decisions { parsed(visit, "search")? } else { None },
        };
        let closing = ClosingFilter {
            state: parsed(visit, "state")?,
            scope: parsed(visit, "scope")?,
            decider: fields.filled("decider").map(str::to_owned),
        };
        Ok(Self { visit, tab, query, closing, event: parsed(visit, "event")? })
    }

    pub fn are_set(&self) -> bool {
        self.filled().next().is_some()
    }

    /// As a URL's query.
    pub fn in_links(&self) -> String {
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(self.filled()).finish()
    }

    fn filled(&self) -> impl Iterator<Item = (&'static str, &str)> {
        CONTROLS.into_iter().filter_map(|name| Some((name, self.visit.query.filled(name)?)))
    }

    pub async fn form(&self) -> Result<Markup, HttpError> {
        #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is tied to one lifetime")]
        let known = self.visit.port.ledger.read(|tx| tx.servers()).await?;
        let mut servers: Vec<_> = known.iter().map(ServerName::plain).collect();
        // An address may name a server in another way, and the form must show what the list is filtered by.
        servers.extend(self.visit.query.filled("server"));
        servers.sort_unstable();
        servers.dedup();
        let closed = ApprovalState::ALL.into_iter().filter(|state| *state != ApprovalState::Open);
        Ok(html! {
            form.card.filters role="search" method="get" {
                @if self.tab == Tab::Decisions { (self.input("Search", "search", "search")) }
                (self.select("Server", "server", servers))
                (self.input("Principal", "principal", "text"))
                @if self.tab == Tab::Decisions {
                    (self.select("Decision", "state", closed.map(ApprovalState::name)))
                    (self.select("Scope", "scope", Scope::ALL.map(Scope::name)))
                    (self.input("Decided by", "decider", "text"))
                } @else {
                    (self.select("Event", "event", ReceiptEvent::ALL.map(ReceiptEvent::name)))
                }
                (self.input("From (UTC)", "from", "date"))
                (self.input("To (UTC)", "to", "date"))
                p {
                    button { "Find" }
                    @if self.are_set() { " " a.button href="?" { "Clear" } }
                }
            }
        })
    }

    fn input(&self, label: &str, name: &str, kind: &str) -> Markup {
        html! {
            div class={ "by-" (name) } {
                label.soft.small for=(name) { (label) }
                input id=(name) name=(name) type=(kind) value=[self.visit.query.filled(name)];
            }
        }
    }

    fn select<'o>(&self, label: &str, name: &str, options: impl IntoIterator<Item = &'o str>) -> Markup {
        let chosen = self.visit.query.filled(name);
        html! {
            div {
                label.soft.small for=(name) { (label) }
                select id=(name) name=(name) {
                    option value="" { "Any" }
                    @for option in options { option selected[chosen == Some(option)] { (option) } }
                }
            }
        }
    }
}

fn parsed<T: FromStr<Err: Display>>(visit: &Visit, name: &str) -> Result<Option<T>, HttpError> {
    let value = visit.query.filled(name).map(str::parse).transpose();
    value.map_err(|error| HttpError::bad_request(format!("{name}: {error}")))
}

/// The start of the UTC day in a control.
fn day(visit: &Visit, name: &str) -> Result<Option<Time>, HttpError> {
    let start = visit.query.filled(name).map(|day| format!("{day}T00:00:00Z").parse()).transpose();
    start.map_err(|_| HttpError::bad_request(format!("{name}: expected a day, such as 2027-01-02")))
}
