//! Whether an ask fits its budgets. The check and the reservation share one transaction, so they are atomic.

use serde_json::{Value, json};

use super::flight::{Ask, Flight};
use crate::config::{Allowance, Terms};
use crate::cost::{Cost, Tokens, Usd};
use crate::id::{AskId, ServerName, SessionId};
use crate::ledger::{Account, Result, Tx};
use crate::time::Time;
use crate::wire::{Reason, Refusal};

/// The most that an account may reach.
pub fn allowance(terms: &Terms, account: Account<'_>) -> Allowance {
    let budgets = terms.policy.budgets;
    let (tokens, usd) = match account {
        Account::Loop(_) => (budgets.tool_loop.tokens, budgets.tool_loop.usd),
        Account::Session(_) => (budgets.session.tokens, budgets.session.usd),
        Account::Day(..) => (budgets.day.tokens, budgets.day.usd),
        Account::CeilingDay(_) => return terms.ceiling.day,
        Account::CeilingMonth(_) => return terms.ceiling.month,
    };
    Allowance { tokens: Some(tokens), usd }
}

/// Where an ask's cost is counted. It belongs to the day on which it was admitted, whenever it is settled.
pub fn accounts<'a>(
    tool_loop: &'a AskId,
    session: &'a SessionId,
    server: &'a ServerName,
    admitted: Time,
) -> [Account<'a>; 5] {
    [
        Account::Loop(tool_loop),
        Account::Session(session),
        Account::Day(server, admitted),
        Account::CeilingDay(admitted),
        Account::CeilingMonth(admitted),
    ]
}

impl Flight {
    pub fn accounts<'a>(&'a self, ask: &'a Ask) -> [Account<'a>; 5] {
        accounts(&ask.place.tool_loop, &self.session, &self.asker.server, self.admitted)
    }
}

/// Refuses an ask whose loop has had its rounds or its time.
pub fn check_loop(terms: &Terms, ask: &Ask) -> Result<(), Refusal> {
    let (budget, place) = (terms.policy.budgets.tool_loop, &ask.place);
    if place.round > budget.rounds {
        let why =
            format!("this would be round {} of a tool loop, and {} are allowed", place.round, budget.rounds);
        Err(exhausted("loop.rounds", &why, budget.rounds.into(), (place.round - 1).into()))
    } else if place.elapsed > budget.time.0 {
        let why = format!("its tool loop has run for longer than {}", budget.time);
        Err(exhausted(
            "loop.time",
            &why,
            budget.time.0.as_secs_f64().into(),
            place.elapsed.as_secs_f64().into(),
        ))
    } else {
        Ok(())
    }
}

/// What other asks have used of each budget that one ask is under.
pub struct Balances(Vec<Balance>);

struct Balance {
    name: &'static str,
    most: Allowance,
    tokens: Tokens,
    usd: Usd,
}

impl Balances {
    /// While a flight is being admitted, the ceilings of its asks count as used, although none is reserved yet.
    pub fn read(tx: &Tx<'_>, terms: &Terms, flight: &Flight, ask: &Ask) -> Result<Self> {
        let balance = |account: Account<'_>| {
            let spent = tx.spent(account)?;
            let (mut tokens, mut usd) =
                (spent.tokens - ask.charged.tokens, spent.dollars() - ask.charged.dollars());
            let shares = |other: &&Ask| {
                !matches!(account, Account::Loop(_)) || other.place.tool_loop == ask.place.tool_loop
            };
            for other in flight.asks.iter().filter(|other| other.receipts == 0).filter(shares) {
                (tokens, usd) =
                    (tokens + other.profile.ceiling.tokens, usd + other.profile.ceiling.dollars());
            }
            Ok(Balance { name: account.name(), most: allowance(terms, account), tokens, usd })
        };
        let limited = flight
            .accounts(ask)
            .into_iter()
            .filter(|account| allowance(terms, *account) != Allowance::default());
        limited.map(balance).collect::<Result<_>>().map(Self)
    }

    /// What the tightest budgets have left.
    pub fn room(&self) -> Allowance {
        Allowance {
            tokens: self.0.iter().filter_map(|balance| Some(balance.most.tokens? - balance.tokens)).min(),
            usd: self.0.iter().filter_map(|balance| Some(balance.most.usd? - balance.usd)).min(),
        }
    }

    pub fn check(&self, needed: Cost) -> Result<(), Refusal> {
        for &Balance { name, most, tokens, usd } in &self.0 {
            if let Some(limit) = most.tokens.filter(|limit| needed.tokens > *limit - tokens) {
                let why =
                    format!("the ask may take {} tokens, and {tokens} of {limit} are used", needed.tokens);
                return Err(exhausted(&format!("{name}.tokens"), &why, json!(limit), json!(tokens)));
            } else if let Some(limit) = most.usd.filter(|limit| needed.dollars() > *limit - usd) {
                let why = format!("the ask may cost {}, and {usd} of {limit} is used", needed.dollars());
                return Err(exhausted(&format!("{name}.usd"), &why, json!(limit), json!(usd)));
            }
        }
        Ok(())
    }
}

fn exhausted(budget: &str, why: &str, limit: Value, used: Value) -> Refusal {
    let key =
        if budget.starts_with("ceiling") { budget.to_owned() } else { format!("policy.budgets.{budget}") };
    let refusal = Reason::BudgetExhausted.because(format!("the budget {budget} is exhausted: {why}"));
    refusal.key(key).with("budget", budget).with("limit", limit).with("used", used)
}
