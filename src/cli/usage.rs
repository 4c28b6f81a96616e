//! `assent usage`

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use clap::ValueEnum;
use serde_json::{Map, Value, json};

use super::context::{Context, Handles};
use super::input;
use super::outcome::Result;
use super::output::{self, Format, dollars, or_dash, say};
use crate::config::{Allowance, Config};
use crate::cost::{Cost, Tokens, Usd};
use crate::gate::{allowance, principal_budgets};
use crate::id::ServerName;
use crate::ledger::{self, Account, CallTotal, ReceiptEvent, Tx, Usage};
use crate::time::Time;
use crate::wire::Kind;

#[derive(clap::Args)]
pub struct Args {
    /// Count from this UTC day on: a day, or a span such as 7d, which is today and the 6 days before. By default 30d.
    #[arg(long, value_parser = input::first_day, value_name = "TIME")]
    since: Option<Time>,
    /// Only this server.
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// What to total spend by.
    #[arg(long, value_delimiter = ',', default_value = "day,server,principal,model")]
    by: Vec<Column>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Column {
    Day,
    Server,
    Principal,
    Model,
    Kind,
}

impl Column {
    const fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Server => "server",
            Self::Principal => "principal",
            Self::Model => "model",
            Self::Kind => "kind",
        }
    }

    fn of(self, usage: &Usage) -> Option<&str> {
        match self {
            Self::Day => Some(&usage.day),
            Self::Server => Some(usage.server.as_str()),
            Self::Principal => Some(usage.principal.as_str()),
            Self::Model => usage.model.as_deref(),
            Self::Kind => Some(&usage.kind),
        }
    }
}

#[derive(Default)]
struct Total {
    asks: u64,
    tokens: Tokens,
    usd: Usd,
}

impl Total {
    fn figures(&self) -> [(&'static str, Value); 3] {
        [("asks", json!(self.asks)), ("tokens", json!(self.tokens)), ("usd", json!(self.usd))]
    }

    fn cells(&self) -> Vec<String> {
        vec![self.asks.to_string(), self.tokens.to_string(), dollars(self.usd)]
    }
}

/// What is spent or reserved against one budget now.
struct Budget {
    name: &'static str,
    server: Option<ServerName>,
    principal: Option<String>,
    used: Cost,
    limit: Allowance,
}

pub async fn run(args: Args, context: &mut Context) -> Result {
    let (config, Handles { ledger, clock, .. }) = context.open()?;
    let now = clock.now();
    let [first_day, ..] = ledger::reported_days(now);
    let since = args.since.unwrap_or(first_day);
    let read =
        ledger.read(move |tx| Ok((tx.usage(since)?, tx.call_totals(since)?, budgets(tx, &config, now)?)));
    let (mut usage, mut calls, mut budgets) = read.await?;
    // Tool calls are no asks and cost nothing, so they have a table of their own.
    usage.retain(|row| row.kind != Kind::Tool.name());
    if let Some(only) = &args.server {
        usage.retain(|row| row.server.goes_by(only));
        calls.retain(|total| total.server.goes_by(only));
        budgets.retain(|budget| budget.server.as_ref().is_none_or(|server| server.goes_by(only)));
    }
    let json = args.format.json;
    let heading = |title: String| if json { Ok(()) } else { say(title) };
    heading(format!("Spend since {}", since.day()))?;
    print_spend(&usage, &args.by, json)?;
    heading("\nBudgets now, with what open asks have reserved".to_owned())?;
    print_budgets(&budgets, json)?;
    heading(format!(
        "\nAsks that were refused, or would have been refused or reviewed, since {}",
        since.day()
    ))?;
    print_refusals(&usage, json)?;
    if !calls.is_empty() {
        heading(format!("\nGoverned tool calls since {}", since.day()))?;
        print_calls(&calls, json)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn budgets(tx: &Tx<'_>, config: &Config, now: Time) -> ledger::Result<Vec<Budget>> {
    let budget = |account: Account<'_>, server: Option<&ServerName>| -> ledger::Result<Budget> {
        let limit = allowance(server.map_or(&config.default_terms, |name| config.terms_of(name)), account);
        let used = tx.spent(account)?;
        Ok(Budget { name: account.name(), server: server.cloned(), principal: None, used, limit })
    };
    let (sessions, today) = (tx.sessions(now)?, tx.usage(now)?);
    let active = sessions.iter().map(|session| &session.server).chain(today.iter().map(|row| &row.server));
    let mut budgets =
        vec![budget(Account::CeilingMonth(now), None)?, budget(Account::CeilingDay(now), None)?];
    budgets.retain(|budget| budget.limit.tokens.is_some() || budget.limit.usd.is_some());
    for own in principal_budgets(tx, &config.default_terms, now)? {
        let principal = Some(own.principal.to_string());
        budgets.push(Budget { name: own.name, server: None, principal, used: own.used, limit: own.most });
    }
    for server in config.servers.keys().chain(active).collect::<BTreeSet<_>>() {
        budgets.push(budget(Account::Day(server, now), Some(server))?);
    }
    for session in sessions.iter().filter(|session| session.ends > now) {
        let principal = Some(session.principal.to_string());
        budgets.push(Budget {
            principal,
            ..budget(Account::Session(&session.budget_at(now)), Some(&session.server))?
        });
    }
    Ok(budgets)
}

fn print_spend(usage: &[Usage], by: &[Column], json: bool) -> std::io::Result<()> {
    // An ask that would have been reviewed is counted again when it ends.
    let ended = usage.iter().filter(|row| row.outcome != ReceiptEvent::WouldReview.name());
    let all = totals(ended.clone(), |_| Vec::new()).into_values().next();
    let totals = totals(ended, |row| by.iter().map(|column| column.of(row)).collect());
    let names = || by.iter().map(|column| column.name());
    if json {
        let lines = totals.into_iter().map(|(key, total)| line("spend", names().zip(key), total.figures()));
        return output::json(lines.chain(all.map(|all| line("total", std::iter::empty(), all.figures()))));
    }
    let rows = totals
        .into_iter()
        .map(|(key, total)| [key.into_iter().map(or_dash).collect(), total.cells()].concat());
    let last = all.map(|all| [total_label(by.len()), all.cells()].concat());
    output::table(names().chain(["asks", "tokens", "usd"]).map(str::to_uppercase), rows.chain(last), "None.")
}

/// The cells before the figures in a table's last row.
fn total_label(columns: usize) -> Vec<String> {
    let mut cells = vec!["TOTAL".to_owned()];
    cells.resize(columns, String::new());
    cells
}

fn print_budgets(budgets: &[Budget], json: bool) -> std::io::Result<()> {
    const NAMES: [&str; 3] = ["budget", "server", "principal"];
    fn key(budget: &Budget) -> [Option<&str>; 3] {
        [Some(budget.name), budget.server.as_ref().map(ServerName::as_str), budget.principal.as_deref()]
    }
    if json {
        return output::json(budgets.iter().map(|budget| {
            line(
                "budget",
                NAMES.into_iter().zip(key(budget)),
                [("used", json!(budget.used)), ("limit", json!(budget.limit))],
            )
        }));
    }
    let rows = budgets.iter().map(|budget| {
        let (used, limit) = (budget.used, budget.limit);
        let of = |used: String, limit: String, parts: (u64, u64)| {
            let percent = (u128::from(parts.0) * 100).checked_div(parts.1.into()).unwrap_or(100);
            format!("{used} of {limit} ({percent}%)")
        };
        let tokens = limit.tokens.map_or(used.tokens.to_string(), |limit| {
            of(used.tokens.to_string(), limit.to_string(), (used.tokens.0, limit.0))
        });
        let usd = limit.usd.map_or(dollars(used.dollars()), |limit| {
            of(used.dollars().to_string(), limit.to_string(), (used.dollars().0, limit.0))
        });
        key(budget).map(or_dash).into_iter().chain([tokens, usd])
    });
    output::table(NAMES.into_iter().chain(["tokens", "usd"]).map(str::to_uppercase), rows, "None.")
}

/// For `would_review`, the reason is the phase.
fn print_refusals(usage: &[Usage], json: bool) -> std::io::Result<()> {
    const NAMES: [&str; 4] = ["server", "kind", "outcome", "reason"];
    let totals = totals(usage.iter().filter(|row| row.reason.is_some()), |row| {
        vec![Some(row.server.as_str()), Some(&row.kind), Some(&row.outcome), row.reason.as_deref()]
    });
    if json {
        return output::json(
            totals.into_iter().map(|(key, total)| {
                line("refusal", NAMES.into_iter().zip(key), [("asks", json!(total.asks))])
            }),
        );
    }
    let rows =
        totals.into_iter().map(|(key, total)| key.into_iter().map(or_dash).chain([total.asks.to_string()]));
    output::table(NAMES.into_iter().chain(["asks"]).map(str::to_uppercase), rows, "None.")
}

fn print_calls(totals: &[CallTotal], json: bool) -> std::io::Result<()> {
    if json {
        return output::json(totals.iter().map(|total| {
            let key = [
                ("server", Some(total.server.as_str())),
                ("outcome", Some(total.outcome.as_str())),
                ("reason", total.reason.as_deref()),
            ];
            line("tool_calls", key.into_iter(), [("calls", json!(total.calls))])
        }));
    }
    let rows =
        totals.iter().map(|total| [total.server.to_string(), total.in_words(), total.calls.to_string()]);
    // A call that would have been reviewed is counted again as sent.
    let ended = totals.iter().filter(|total| total.outcome != ReceiptEvent::WouldReview.name());
    let last = ["TOTAL".to_owned(), String::new(), ended.map(|total| total.calls).sum::<u64>().to_string()];
    output::table(["SERVER", "OUTCOME", "CALLS"], rows.chain([last]), "None.")
}

fn totals<'a>(
    rows: impl Iterator<Item = &'a Usage>,
    key: impl Fn(&'a Usage) -> Vec<Option<&'a str>>,
) -> BTreeMap<Vec<Option<&'a str>>, Total> {
    let mut totals = BTreeMap::<_, Total>::new();
    for row in rows {
        let total = totals.entry(key(row)).or_default();
        total.asks = total.asks.saturating_add(row.asks);
        total.tokens = total.tokens + row.tokens;
        total.usd = total.usd + row.usd;
    }
    totals
}

/// One line of the report in JSON. Its `id` is made of its type and its key.
fn line<'a>(
    kind: &str,
    key: impl Iterator<Item = (&'static str, Option<&'a str>)>,
    figures: impl IntoIterator<Item = (&'static str, Value)>,
) -> Map<String, Value> {
    let key: Vec<_> = key.collect();
    let id = key.iter().fold(kind.to_owned(), |id, (_, part)| format!("{id}/{}", or_dash(*part)));
    let key = key.into_iter().map(|(name, part)| (name, json!(part)));
    let members = [("id", json!(id)), ("type", json!(kind))].into_iter().chain(key).chain(figures);
    members.map(|(name, value)| (name.to_owned(), value)).collect()
}
