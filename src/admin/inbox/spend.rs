//! Spend against budgets, as charts. They are drawn from the daily totals, never from the receipts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use maud::{Markup, html};

use super::layout::{Section, heading};
use super::show::{Text, thousands};
use super::{Result, Visit};
use crate::admin::Admin;
use crate::config::{Allowance, Config};
use crate::cost::{Cost, Usd};
use crate::gate;
use crate::id::ServerName;
use crate::ledger::{self, Account, DaySpend, Tx};
use crate::time::Time;

const DAYS: u32 = 30;
const DAY: Duration = Duration::from_hours(24);
/// How many servers get a colour of their own. The rest share one.
const COLOURS: usize = 5;

#[derive(Clone, Copy)]
enum Unit {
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

    fn show(self, amount: u64) -> String {
        match self {
            Self::Tokens => format!("{} tokens", thousands(amount)),
            Self::Dollars => Usd(amount).to_string(),
        }
    }
}

struct Budget {
    name: String,
    spent: Cost,
    allowance: Allowance,
}

impl Admin {
    pub(super) async fn spend_page(&self, visit: &Visit) -> Result {
        let (config, now) = (self.config.load_full(), visit.now);
        let read = self.gate.ledger().read(move |tx| {
            let days = tx.daily_spend(now.before(DAY * (DAYS - 1)))?;
            Ok((budgets(tx, &config, &days, now)?, days))
        });
        let (budgets, days) = read.await?;
        let main = html! {
            (heading("Spend", "Days are UTC. A budget counts what is reserved too. Hosts report no usage, so their tokens are estimates."))
            (chart("Tokens a day", &days, Unit::Tokens, now))
            @if days.iter().any(|day| day.cost.dollars().0 > 0) { (chart("Dollars a day", &days, Unit::Dollars, now)) }
            h2 { "Budgets" }
            ul.card.rows {
                @for budget in &budgets {
                    li.row { strong.what { (Text(&budget.name)) } (meters(budget.spent, budget.allowance)) }
                }
            }
        };
        Ok(visit.page(Section::Spend, "Spend", &main))
    }
}

/// A server that this config does not name gets the top-level policy's.
pub fn allowance(config: &Config, server: &ServerName, account: Account<'_>) -> Allowance {
    gate::allowance(config.servers.get(server).map_or(&config.default_terms, |server| &server.terms), account)
}

fn budgets(tx: &Tx<'_>, config: &Config, days: &[DaySpend], now: Time) -> ledger::Result<Vec<Budget>> {
    let ceilings = [("today", Account::CeilingDay(now)), ("this month", Account::CeilingMonth(now))];
    let ceilings = ceilings.into_iter().map(|(span, account)| {
        (format!("All servers, {span}"), account, gate::allowance(&config.default_terms, account))
    });
    let today = now.day();
    let active = days.iter().filter(|day| day.day == today).map(|day| &day.server);
    let servers = active.chain(config.servers.keys()).collect::<BTreeSet<_>>().into_iter().map(|server| {
        let account = Account::Day(server, now);
        (format!("{server}, today"), account, allowance(config, server, account))
    });
    let budget = |(name, account, allowance)| Ok(Budget { name, spent: tx.spent(account)?, allowance });
    ceilings.chain(servers).map(budget).collect()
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

/// One bar a day, stacked by server. It is laid out in percent, so it stretches and its labels do not.
fn chart(title: &str, spend: &[DaySpend], unit: Unit, now: Time) -> Markup {
    let series = series(spend, unit);
    let stack = |day: &str| {
        let mut amounts = vec![0_u64; series.len()];
        for row in spend.iter().filter(|row| row.day == day) {
            let place = series.iter().position(|(name, _)| *name == row.server.as_str()).unwrap_or(COLOURS);
            amounts.get_mut(place).into_iter().for_each(|sum| *sum = sum.saturating_add(unit.of(row.cost)));
        }
        amounts
    };
    let days: Vec<_> =
        (0..DAYS).rev().map(|ago| now.before(DAY * ago).day()).map(|day| (stack(&day), day)).collect();
    let top = round_up(days.iter().map(|(amounts, _)| total(amounts.iter().copied())).max().unwrap_or(0));
    let slot = 100.0 / f64::from(DAYS);
    html! {
        figure.card.chart {
            figcaption { h2 { (title) } span.soft { (unit.show(total(series.iter().map(|(_, sum)| *sum)))) " in " (DAYS) " days" } }
            svg role="img" aria-label=(title) {
                @for (y, amount) in [("0%", top), ("50%", top / 2), ("100%", 0)] {
                    line x1="0" x2="100%" y1=(y) y2=(y) {}
                    @if amount > 0 { text y=(y) dy="-6" { (unit.show(amount)) } }
                }
                @for (column, (amounts, day)) in (0..DAYS).zip(&days) {
                    @let x = f64::from(column) * slot;
                    @for (place, (amount, (name, _))) in amounts.iter().zip(&series).enumerate().filter(|(_, (amount, _))| **amount > 0) {
                        @let y = 100.0 - percent(total(amounts.iter().copied().take(place + 1)), top);
                        rect class={ "c" (place) } x={ (x + slot * 0.15) "%" } width={ (slot * 0.7) "%" }
                            y={ (y) "%" } height={ (percent(*amount, top)) "%" } {
                            title { (day) ", " (name) ": " (unit.show(*amount)) }
                        }
                    }
                    @if (DAYS - column) % 7 == 1 {
                        text.day x={ (x + slot / 2.0) "%" } y="100%" dy="18" { (day.get(5..).unwrap_or_default()) }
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

/// The servers that spent the most, with their totals, and then all the others as one.
fn series(spend: &[DaySpend], unit: Unit) -> Vec<(&str, u64)> {
    let mut totals = BTreeMap::new();
    for row in spend {
        let sum: &mut u64 = totals.entry(row.server.as_str()).or_default();
        *sum = sum.saturating_add(unit.of(row.cost));
    }
    let mut series: Vec<_> = totals.into_iter().filter(|(_, sum)| *sum > 0).collect();
    series.sort_by_key(|(_, sum)| std::cmp::Reverse(*sum));
    if series.len() > COLOURS {
        let others = total(series.drain(COLOURS..).map(|(_, sum)| sum));
        series.push(("other servers", others));
    }
    series
}

fn total(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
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
