//! Spend against budgets, and tool calls by outcome. They are drawn from the daily totals, never from the receipts.

use std::collections::BTreeSet;

use maud::html;

use super::chart::{self, Unit};
use super::layout::{Section, heading};
use super::show::{Text, thousands};
use super::visit::{PageResult, Visit};
use crate::config::{Allowance, Config, Purview};
use crate::cost::Cost;
use crate::gate;
use crate::ledger::{self, Account, DaySpend, Tx};
use crate::time::Time;

struct Budget {
    name: String,
    spent: Cost,
    allowance: Allowance,
}

pub async fn page(visit: Visit) -> PageResult {
    let (config, now) = (visit.port.config.load_full(), visit.now);
    let period = ledger::reported_days(now);
    let purview = visit.who.sees().clone();
    let read = visit.port.ledger.read(move |tx| {
        let [since, ..] = period;
        let days = tx.daily_spend(since)?;
        Ok((budgets(tx, &config, &purview, &days, now)?, days, tx.call_totals(since)?))
    });
    let (budgets, days, calls) = read.await?;
    let dates = period.map(Time::day);
    let main = html! {
        (heading("Spend", "Days are UTC. Hosts report no usage, so their tokens are estimates."))
        (chart::bars("Tokens a day", &dates, &days, Unit::Tokens))
        @if days.iter().any(|day| day.cost.dollars().0 > 0) {
            (chart::bars("Dollars a day", &dates, &days, Unit::Dollars))
        }
        @if !calls.is_empty() {
            h2 { "Governed tool calls " span.soft.small { "in " (dates.len()) " days" } }
            ul.card.rows #calls {
                @for total in &calls {
                    li.row {
                        p.what { span { strong { (Text(total.server.plain())) } " " (Text(&total.in_words())) } }
                        strong { (thousands(total.calls)) }
                    }
                }
            }
        }
        h2 { "Budgets " span.soft.small { "with what is reserved for open asks" } }
        ul.card.rows {
            @for Budget { name, spent, allowance } in &budgets {
                li.row { strong.what { (Text(name)) } (chart::meters(*spent, *allowance)) }
            }
        }
    };
    Ok(visit.page(Section::Spend, "Spend", &main))
}

fn budgets(
    tx: &Tx<'_>,
    config: &Config,
    purview: &Purview,
    days: &[DaySpend],
    now: Time,
) -> ledger::Result<Vec<Budget>> {
    let mut budgets = Vec::new();
    // The ceilings count what every server has spent, so they are only for those who see every server.
    if *purview == Purview::Everything {
        for (span, account) in
            [("today", Account::CeilingDay(now)), ("this month", Account::CeilingMonth(now))]
        {
            let allowance = gate::allowance(&config.default_terms, account);
            budgets.push(Budget {
                name: format!("All servers, {span}"),
                spent: tx.spent(account)?,
                allowance,
            });
        }
        for own in gate::principal_budgets(tx, &config.default_terms, now)? {
            let name = format!("For {}, by {}", own.principal, own.name);
            budgets.push(Budget { name, spent: own.used, allowance: own.most });
        }
    }
    let today = now.day();
    let active = days.iter().filter(|day| day.day == today).map(|day| &day.server);
    let configured = config.servers.keys().filter(|server| purview.covers(server));
    for server in active.chain(configured).collect::<BTreeSet<_>>() {
        let account = Account::Day(server, now);
        let allowance = gate::allowance(config.terms_of(server), account);
        budgets.push(Budget {
            name: format!("{}, today", server.plain()),
            spent: tx.spent(account)?,
            allowance,
        });
    }
    Ok(budgets)
}
