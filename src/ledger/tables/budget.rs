//! What is spent against each budget.

use std::time::Duration;

use crate::cost::{Cost, Tokens, Usd};
use crate::id::{AskId, Principal, ServerName, SessionId};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::{int, params};
use crate::ledger::sums::Addition;
use crate::ledger::{Result, Tx};
use crate::time::Time;

/// A running total that one budget is checked against.
#[derive(Clone, Copy, Debug)]
pub enum Account<'a> {
    /// A loop, by its first ask.
    Loop(&'a AskId),
    /// One of a session's budgets, by the name that [`Session::budget_at`](crate::ledger::Session::budget_at) gives.
    Session(&'a SessionId),
    /// One server, on the UTC day of this time.
    Day(&'a ServerName, Time),
    CeilingDay(Time),
    CeilingMonth(Time),
    /// One principal, over all servers.
    PrincipalDay(&'a Principal, Time),
    PrincipalMonth(&'a Principal, Time),
}

impl<'a> Account<'a> {
    pub const fn of_principal(principal: &'a Principal, time: Time) -> [Self; 2] {
        [Self::PrincipalDay(principal, time), Self::PrincipalMonth(principal, time)]
    }

    /// The budget's name, as refusals give it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Loop(_) => "loop",
            Self::Session(_) => "session",
            Self::Day(..) => "day",
            Self::CeilingDay(_) => "ceiling.day",
            Self::CeilingMonth(_) => "ceiling.month",
            Self::PrincipalDay(..) => "ceiling.principal.day",
            Self::PrincipalMonth(..) => "ceiling.principal.month",
        }
    }

    fn key(self) -> String {
        match self {
            Self::Loop(first) => format!("loop:{first}"),
            Self::Session(session) => format!("session:{session}"),
            Self::Day(server, time) => format!("day:{}:{server}", time.day()),
            Self::CeilingDay(time) => format!("all:{}", time.day()),
            Self::CeilingMonth(time) => format!("all:{}", time.month()),
            Self::PrincipalDay(principal, time) => format!("principal:{}:{principal}", time.day()),
            Self::PrincipalMonth(principal, time) => format!("principal:{}:{principal}", time.month()),
        }
    }

    /// How long after its first charge the total can still matter.
    const fn lifetime(self) -> Duration {
        let is_monthly = matches!(self, Self::CeilingMonth(_) | Self::PrincipalMonth(..));
        Duration::from_hours(if is_monthly { 33 * 24 } else { 48 })
    }
}

/// What an account counts, or what one ask adds to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spend {
    pub total: Cost,
    /// The part of the total that is only reserved, for asks that are still to be answered.
    pub reserved: Cost,
}

impl Spend {
    pub const fn reservation(cost: Cost) -> Self {
        Self { total: cost, reserved: cost }
    }

    pub fn settled(cost: Cost) -> Self {
        Self { total: cost, reserved: Cost::default() }
    }
}

/// An account's tokens and dollars, and then those of them that are reserved.
static TOTALS: Lookup<[i64; 4]> = Lookup::summed(
    "SELECT tokens, usd, reserved_tokens, reserved_usd FROM spend WHERE account = ?1",
    |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?]),
);

impl Tx<'_> {
    /// What is spent or reserved.
    pub fn spent(&self, account: Account<'_>) -> Result<Cost> {
        Ok(self.spend(account)?.total)
    }

    pub fn spend(&self, account: Account<'_>) -> Result<Spend> {
        let totals = self.look_up(&TOTALS, params![account.key()])?.pop().unwrap_or_default();
        let [tokens, usd, reserved_tokens, reserved_usd] = totals.map(|total| total.max(0).cast_unsigned());
        Ok(Spend {
            total: Cost { tokens: Tokens(tokens), usd: Some(Usd(usd)) },
            reserved: Cost { tokens: Tokens(reserved_tokens), usd: Some(Usd(reserved_usd)) },
        })
    }

    /// The principals that have had an ask in this UTC month, or may have one open, by name.
    pub fn principals_of_month(&self, now: Time) -> Result<Vec<Principal>> {
        let sql =
            "SELECT principal FROM usage WHERE day >= ?1 UNION SELECT principal FROM sessions ORDER BY 1";
        self.rows(sql, params![format!("{}-01", now.month())], |row| row.get(0))
    }

    /// Replaces one charge with another. A reservation replaces nothing, and a release puts nothing in its place.
    pub fn recharge(&self, account: Account<'_>, from: Spend, to: Spend, now: Time) {
        let change = |from: Cost, to: Cost| {
            (int(to.tokens.0) - int(from.tokens.0), int(to.dollars().0) - int(from.dollars().0))
        };
        let (tokens, usd) = change(from.total, to.total);
        let (reserved_tokens, reserved_usd) = change(from.reserved, to.reserved);
        let sql = "INSERT INTO spend (account, tokens, usd, reserved_tokens, reserved_usd, expires) \
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (account) \
                   DO UPDATE SET tokens = spend.tokens + ?2, usd = spend.usd + ?3, \
                   reserved_tokens = spend.reserved_tokens + ?4, reserved_usd = spend.reserved_usd + ?5";
        let (key, amounts) = (account.key(), [tokens, usd, reserved_tokens, reserved_usd]);
        self.add(&Addition {
            sql,
            key: params![key],
            amounts: &amounts,
            latest: params![now + account.lifetime()],
        });
        self.amend(&TOTALS, params![key], |rows| {
            let mut totals = rows.pop().unwrap_or_default();
            for (total, amount) in totals.iter_mut().zip(amounts) {
                *total = total.saturating_add(amount);
            }
            rows.push(totals);
        });
    }
}
