//! Charts, as inline SVG. They are laid out in percent, so they stretch and their labels do not.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::show::{Text, thousands};
use crate::config::Allowance;
use crate::cost::{Cost, Usd};
use crate::ledger::DaySpend;

/// How many servers get a colour of their own. The rest share one.
const COLOURS: usize = 5;

#[derive(Clone, Copy)]
pub enum Unit {
    Tokens,
    Dollars,
}

impl Unit {
    fn of(self, cost: Cost) -> u64 {
        match self {
            Self::Tokens => cost.tokens.0,
            Self::Dollars => cost.dollars().0,
        }
    }

    fn limit(self, allowance: Allowance) -> Option<u64> {
        match self {
            Self::Tokens => allowance.tokens.map(|tokens| tokens.0),
            Self::Dollars => allowance.usd.map(|usd| usd.0),
        }
    }

    /// Short enough for an axis.
    fn tick(self, amount: u64) -> String {
        let scales = [(1_000_000_000, "G"), (1_000_000, "M"), (1000, "k")];
        match (self, scales.iter().find(|(scale, _)| amount >= *scale && amount.is_multiple_of(*scale))) {
            (Self::Tokens, Some((scale, prefix))) => format!("{}{prefix}", thousands(amount / scale)),
            (Self::Tokens, None) => thousands(amount),
            (Self::Dollars, _) => format!("${}", f64::from(Usd(amount))),
        }
    }

    fn show(self, amount: u64) -> String {
        match self {
            Self::Tokens => format!("{} tokens", thousands(amount)),
            Self::Dollars => Usd(amount).to_string(),
        }
    }
}

/// A bar for each limit of one budget.
pub fn meters(spent: Cost, allowance: Allowance) -> Markup {
    html! {
        div.meters {
            @for unit in [Unit::Tokens, Unit::Dollars] {
                @let amount = unit.of(spent);
                @if let Some(limit) = unit.limit(allowance) {
                    @let share = percent(amount, limit);
                    p.small { strong { (unit.show(amount)) } span.soft { " of " (unit.show(limit)) } }
                    svg.meter.high[share >= 80.0].full[share >= 100.0] aria-hidden="true" {
                        rect width={ (share) "%" } height="100%" {}
                    }
                } @else if amount > 0 || matches!(unit, Unit::Tokens) {
                    p.small { strong { (unit.show(amount)) } span.soft { ", no limit" } }
                }
            }
        }
    }
}

/// One bar for each of `days`, stacked by server.
pub fn bars(title: &str, days: &[String], spend: &[DaySpend], unit: Unit) -> Markup {
    let series = series(spend, unit);
    let stack = |day: &String| {
        let mut parts: Vec<_> = series.iter().map(|&(name, _)| (name, 0_u64)).collect();
        for row in spend.iter().filter(|row| row.day == *day) {
            let place = series.iter().position(|(name, _)| *name == row.server.plain());
            if let Some((_, sum)) = parts.get_mut(place.unwrap_or(COLOURS)) {
                *sum = sum.saturating_add(unit.of(row.cost));
            }
        }
        parts
    };
    let stacks: Vec<_> = days.iter().map(stack).collect();
    let top = round_up(stacks.iter().map(|parts| total(parts)).max().unwrap_or(0));
    let across = |column: usize| percent(column as u64, days.len() as u64);
    html! {
        figure.card.chart {
            figcaption {
                h2 { (title) }
                span.soft { (unit.show(total(&series))) " in " (days.len()) " days" }
            }
            svg role="img" aria-label=(title) {
                @for (y, amount) in [("0%", top), ("50%", top / 2), ("100%", 0)] {
                    line x1="0" x2="100%" y1=(y) y2=(y) {}
                    text.tick x="-8" y=(y) dy="4" { (unit.tick(amount)) }
                }
                @for (column, (day, parts)) in days.iter().zip(&stacks).enumerate() {
                    svg x={ (across(column)) "%" } width={ (across(1)) "%" } overflow="visible" {
                        (bar(day, parts, top, unit))
                        @if (days.len() - column) % 7 == 1 {
                            text.day x="50%" y="100%" dy="18" { (day.get(5..).unwrap_or_default()) }
                        }
                    }
                }
            }
            ul.legend.small {
                @for (place, (name, sum)) in series.iter().enumerate() {
                    li class={ "c" (place) } { (Text(name)) " " span.soft { (unit.show(*sum)) } }
                }
            }
        }
    }
}

fn bar(day: &str, parts: &[(&str, u64)], top: u64, unit: Unit) -> Markup {
    html! {
        @for (place, &(name, amount)) in parts.iter().enumerate().filter(|(_, part)| part.1 > 0) {
            @let y = 100.0 - percent(total(parts.get(..=place).unwrap_or_default()), top);
            rect class={ "c" (place) } x="15%" width="70%" y={ (y) "%" }
                height={ (percent(amount, top)) "%" } {
                title { (day) ", " (name) ": " (unit.show(amount)) }
            }
        }
    }
}

/// The servers that spent the most, with their totals, and then all the others as one.
fn series(spend: &[DaySpend], unit: Unit) -> Vec<(&str, u64)> {
    let mut totals = BTreeMap::new();
    for row in spend {
        let sum: &mut u64 = totals.entry(row.server.plain()).or_default();
        *sum = sum.saturating_add(unit.of(row.cost));
    }
    let mut series: Vec<_> = totals.into_iter().filter(|(_, sum)| *sum > 0).collect();
    series.sort_by_key(|(_, sum)| std::cmp::Reverse(*sum));
    if series.len() > COLOURS {
        let others = total(&series.split_off(COLOURS));
        series.push(("other servers", others));
    }
    series
}

fn total(parts: &[(&str, u64)]) -> u64 {
    parts.iter().fold(0, |sum, (_, amount)| sum.saturating_add(*amount))
}

/// The next number with one significant digit.
fn round_up(amount: u64) -> u64 {
    let step = 10_u64.pow(amount.checked_ilog10().unwrap_or(0));
    amount.div_ceil(step).saturating_mul(step)
}

/// To two places, and at most 100. Nothing is left of a limit of zero.
fn percent(part: u64, whole: u64) -> f64 {
    let hundredths = (u128::from(part) * 10_000).checked_div(whole.into()).unwrap_or(10_000);
    f64::from(u16::try_from(hundredths).unwrap_or(u16::MAX).min(10_000)) / 100.0
}
