//! Paging both ways through a list that is in the order of the chain, newest first.
//!
//! A page is named by the `seq` of the row beside it, so what happens meanwhile moves no row to another page.

use std::ops::RangeInclusive;

use maud::{Markup, html};

use crate::admin::inbox::visit::{PAGE_SIZE, Visit};
use crate::ledger::Direction;

#[derive(Clone)]
pub struct Paging {
    /// Which way to read, and over what.
    pub direction: Direction,
    pub seqs: RangeInclusive<u64>,
    /// Whether the visitor came from another page.
    pub is_turned: bool,
}

impl Paging {
    /// How many rows to read. The one too many shows that there is a further page.
    pub const READ: usize = PAGE_SIZE + 1;

    pub fn of(visit: &Visit) -> Self {
        let seq = |name| visit.query.get(name)?.parse::<u64>().ok();
        let (direction, seqs, is_turned) = match (seq("after"), seq("before")) {
            (Some(last), _) => (Direction::NewestFirst, 1..=last.saturating_sub(1), true),
            (None, Some(first)) => (Direction::OldestFirst, first.saturating_add(1)..=u64::MAX, true),
            (None, None) => (Direction::NewestFirst, 1..=u64::MAX, false),
        };
        Self { direction, seqs, is_turned }
    }

    /// The rows to show of those that were read, and the links under them. `filters` starts each link's query.
    pub fn show<T>(&self, mut rows: Vec<T>, seq: impl Fn(&T) -> u64, filters: &str) -> (Vec<T>, Markup) {
        let has_further = rows.len() > PAGE_SIZE;
        rows.truncate(PAGE_SIZE);
        let (has_newer, has_older) = match self.direction {
            Direction::NewestFirst => (self.is_turned, has_further),
            Direction::OldestFirst => {
                rows.reverse();
                (has_further, true)
            }
        };
        let and = if filters.is_empty() { "" } else { "&" };
        let links = html! {
            nav.pager aria-label="Pages" {
                @if has_newer || (self.is_turned && rows.is_empty()) {
                    a.button href={ "?" (filters) } { "First page" }
                }
                @if has_newer && let Some(first) = rows.first() {
                    a.button rel="prev" href={ "?" (filters) (and) "before=" (seq(first)) } { "Previous page" }
                }
                @if has_older && let Some(last) = rows.last() {
                    a.button rel="next" href={ "?" (filters) (and) "after=" (seq(last)) } { "Next page" }
                }
            }
        };
        (rows, links)
    }
}
