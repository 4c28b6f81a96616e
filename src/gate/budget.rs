//! Whether an ask fits its budgets. The check and the reservation share one transaction, so they are atomic.

use serde_json::{Value, json};

use super::flight::{Ask, Flight};
use crate::config::{Allowance, Terms};
use crate::cost::Cost;
use crate::ledger::{Account, Result, Tx};
use crate::wire::{Kind, Reason, Refusal};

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
pub fn accounts<'a>(flight: &'a Flight, ask: &'a Ask) -> [Account<'a>; 5] {
    [
        Account::Loop(&ask.place.tool_loop),
        Account::Session(&flight.session),
        Account::Day(&flight.asker.server, flight.admitted),
        Account::CeilingDay(flight.admitted),
        Account::CeilingMonth(flight.admitted),
    ]
}

/// Checks that the budgets can take `ask`'s ceiling in place of what it is charged now, after the ceilings
/// of the asks `before` it, which are not yet reserved.
pub fn check(
    tx: &Tx<'_>,
    terms: &Terms,
    flight: &Flight,
    ask: &Ask,
    before: &[Ask],
) -> Result<Result<(), Refusal>> {
    let budget = terms.policy.budgets.tool_loop;
    if ask.profile.kind != Kind::Sampling {
        return Ok(Ok(()));
    } else if ask.place.round > budget.rounds {
        let why = format!(
            "this would be round {} of a tool loop, and {} are allowed",
            ask.place.round, budget.rounds
        );
        return Ok(Err(exhausted("loop.rounds", &why, budget.rounds.into(), (ask.place.round - 1).into())));
    } else if ask.place.elapsed > budget.time.0 {
        let why = format!("its tool loop has run for longer than {}", budget.time);
        return Ok(Err(exhausted(
            "loop.time",
            &why,
            budget.time.0.as_secs_f64().into(),
            ask.place.elapsed.as_secs_f64().into(),
        )));
    }

    for account in accounts(flight, ask) {
        let allowance = allowance(terms, account);
        let shares = |other: &&Ask| {
            !matches!(account, Account::Loop(_)) || other.place.tool_loop == ask.place.tool_loop
        };
        let spent = tx.spent(account)?;
        let (mut tokens, mut usd) =
            (spent.tokens - ask.charged.tokens, spent.dollars() - ask.charged.dollars());
        for other in before.iter().filter(shares) {
            (tokens, usd) = (tokens + other.profile.ceiling.tokens, usd + other.profile.ceiling.dollars());
        }
        let (needed, name): (Cost, _) = (ask.profile.ceiling, account.name());
        if let Some(limit) = allowance.tokens.filter(|limit| tokens + needed.tokens > *limit) {
            let why = format!("the ask may take {} tokens, and {tokens} of {limit} are used", needed.tokens);
            return Ok(Err(exhausted(&format!("{name}.tokens"), &why, json!(limit), json!(tokens))));
        } else if let Some(limit) = allowance.usd.filter(|limit| usd + needed.dollars() > *limit) {
            let why = format!("the ask may cost {}, and {usd} of {limit} is used", needed.dollars());
            return Ok(Err(exhausted(&format!("{name}.usd"), &why, json!(limit), json!(usd))));
        }
    }
    Ok(Ok(()))
}

fn exhausted(budget: &str, why: &str, limit: Value, used: Value) -> Refusal {
    let key =
        if budget.starts_with("ceiling") { budget.to_owned() } else { format!("policy.budgets.{budget}") };
    let refusal = Reason::BudgetExhausted.because(format!("the budget {budget} is exhausted: {why}"));
    refusal.key(key).with("budget", budget).with("limit", limit).with("used", used)
}
