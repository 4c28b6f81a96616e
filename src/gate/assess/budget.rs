//! Whether an ask fits its budgets. The check and the reservation share one transaction, so they are atomic.

use serde_json::{Value, json};

use crate::config::{Allowance, Terms};
use crate::cost::{Cost, Tokens, Usd};
use crate::flight::{Accounts, Ask};
use crate::id::Principal;
use crate::ledger::{Account, Result, Spend, Tx};
use crate::time::Time;
use crate::wire::{Reason, Refusal};

/// When open asks end is up to models and people, so this is only a pace at which trying again is cheap.
const RETRY_AFTER_MS: u64 = 5000;

/// The most that an account may reach.
pub fn allowance(terms: &Terms, account: Account<'_>) -> Allowance {
    let budgets = terms.policy.budgets;
    let (tokens, usd) = match account {
        Account::Loop(_) => (budgets.tool_loop.tokens, budgets.tool_loop.usd),
        Account::Session(_) => (budgets.session.tokens, budgets.session.usd),
        Account::Day(..) => (budgets.day.tokens, budgets.day.usd),
        Account::CeilingDay(_) => return terms.ceiling.day,
        Account::CeilingMonth(_) => return terms.ceiling.month,
        Account::PrincipalDay(..) => return terms.ceiling.principal.day,
        Account::PrincipalMonth(..) => return terms.ceiling.principal.month,
    };
    Allowance { tokens: Some(tokens), usd }
}

/// What one principal has used of one budget under `ceiling.principal`.
pub struct PrincipalBudget {
    pub principal: Principal,
    pub name: &'static str,
    pub used: Cost,
    pub most: Allowance,
}

/// The budgets under `ceiling.principal` that are set, for each principal of this month.
pub fn principal_budgets(tx: &Tx<'_>, terms: &Terms, now: Time) -> Result<Vec<PrincipalBudget>> {
    let mut budgets = Vec::new();
    if terms.ceiling.principal.is_unset() {
        return Ok(budgets);
    }
    for principal in tx.principals_of_month(now)? {
        for account in Account::of_principal(&principal, now) {
            let most = allowance(terms, account);
            if most != Allowance::default() {
                let used = tx.spent(account)?;
                budgets.push(PrincipalBudget {
                    principal: principal.clone(),
                    name: account.name(),
                    used,
                    most,
                });
            }
        }
    }
    Ok(budgets)
}

/// Refuses an ask whose loop has had its rounds or its time.
pub fn check_loop(terms: &Terms, ask: &Ask) -> Result<(), Refusal> {
    let (budget, position) = (terms.policy.budgets.tool_loop, &ask.position);
    if position.round > budget.rounds {
        let why = format!(
            "this would be round {} of a tool loop, and {} are allowed",
            position.round, budget.rounds
        );
        Err(exhausted("loop.rounds", &why, budget.rounds.into(), (position.round - 1).into()))
    } else if position.elapsed > budget.time.0 {
        let why = format!("its tool loop has run for longer than {}", budget.time);
        Err(exhausted(
            "loop.time",
            &why,
            budget.time.0.as_secs_f64().into(),
            position.elapsed.as_secs_f64().into(),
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
    /// What is spent or reserved.
    used: Cost,
    /// The part of that which other open asks have reserved, and may give back.
    reserved: Cost,
}

impl Balances {
    /// The ceilings of the `earlier` asks count in place of what the ledger has for them.
    pub fn read(tx: &Tx<'_>, terms: &Terms, accounts: &Accounts, ask: &Ask, earlier: &[Ask]) -> Result<Self> {
        let mut balances = Vec::new();
        for account in accounts.all() {
            let most = allowance(terms, account);
            if most == Allowance::default() {
                continue;
            }
            // The loop that an ask begins has had no other, so there is nothing to read.
            let is_new_loop = matches!(account, Account::Loop(_)) && ask.position.tool_loop == ask.id;
            let spend = if is_new_loop { Spend::default() } else { tx.spend(account)? };
            let mut used = spend.total - ask.charged;
            for other in earlier {
                if !matches!(account, Account::Loop(_)) || other.position.tool_loop == ask.position.tool_loop
                {
                    used = used + other.profile.ceiling() - other.charged;
                }
            }
            balances.push(Balance {
                name: account.name(),
                most,
                used,
                reserved: spend.reserved - ask.reserved,
            });
        }
        Ok(Self(balances))
    }

    /// What the tightest budgets have left.
    pub fn room(&self) -> Allowance {
        let balances = || self.0.iter();
        Allowance {
            tokens: balances().filter_map(|balance| Some(balance.most.tokens? - balance.used.tokens)).min(),
            usd: balances().filter_map(|balance| Some(balance.most.usd? - balance.used.dollars())).min(),
        }
    }

    pub fn check(&self, needed: Cost) -> Result<(), Refusal> {
        // A budget that waiting would not mend is the one to name, so all are first tried without the reservations.
        for balance in &self.0 {
            if let Some(limit) = balance.lacks(needed, balance.used - balance.reserved) {
                return Err(balance.refusal(limit, needed, ""));
            }
        }
        for balance in &self.0 {
            if let Some(limit) = balance.lacks(needed, balance.used) {
                let hope =
                    "; it would fit but for the reservations of open asks, so try again when they have ended";
                return Err(balance.refusal(limit, needed, hope).with("retryAfterMs", RETRY_AFTER_MS));
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Limit {
    Tokens(Tokens),
    Dollars(Usd),
}

impl Balance {
    /// The limit that `needed` would pass on top of `used`, if any.
    fn lacks(&self, needed: Cost, used: Cost) -> Option<Limit> {
        if let Some(limit) = self.most.tokens
            && needed.tokens > limit - used.tokens
        {
            return Some(Limit::Tokens(limit));
        }
        self.most.usd.filter(|limit| needed.dollars() > *limit - used.dollars()).map(Limit::Dollars)
    }

    fn refusal(&self, limit: Limit, needed: Cost, hope: &str) -> Refusal {
        let name = self.name;
        match limit {
            Limit::Tokens(limit) => {
                let used = self.used.tokens;
                let why = format!(
                    "the ask may take {} tokens, and {used} of {limit} are used{hope}",
                    needed.tokens
                );
                exhausted(&format!("{name}.tokens"), &why, json!(limit), json!(used))
            }
            Limit::Dollars(limit) => {
                let used = self.used.dollars();
                let why =
                    format!("the ask may cost {}, and {used} of {limit} is used{hope}", needed.dollars());
                exhausted(&format!("{name}.usd"), &why, json!(limit), json!(used))
            }
        }
    }
}

fn exhausted(budget: &str, why: &str, limit: Value, used: Value) -> Refusal {
    let key =
        if budget.starts_with("ceiling") { budget.to_owned() } else { format!("policy.budgets.{budget}") };
    let refusal = Reason::BudgetExhausted.because(format!("the budget {budget} is exhausted: {why}"));
    refusal.key(key).with("budget", budget).with("limit", limit).with("used", used)
}
