//! Daily totals, kept as asks end, so that a report costs the same however many receipts there are.

use std::time::Duration;

use serde::Serialize;

use crate::cost::{Cost, Tokens, Usd};
use crate::id::{Principal, ServerName};
use crate::ledger::store::value::{int, params};
use crate::ledger::sums::Addition;
use crate::ledger::{ReceiptEvent, Result, Tx};
use crate::time::Time;
use crate::wire::Kind;

/// A host may give its model any name, and the keys of an index are bounded.
const LONGEST_MODEL: usize = 256;
/// It may also give each answer another name. Past this many in a day, the rest share one row.
const MOST_MODELS: i64 = 100;

/// A time in each of the UTC days that a report covers unless it is told otherwise, oldest first. Today is the last.
pub fn reported_days(now: Time) -> [Time; 30] {
    let mut days = [now; 30];
    for (ago, day) in (0..).zip(days.iter_mut().rev()) {
        *day = now.before(Duration::from_hours(24 * ago));
    }
    days
}

/// What to add to a day's totals.
#[derive(Debug)]
pub struct Tally<'a> {
    pub time: Time,
    pub server: &'a ServerName,
    pub principal: &'a Principal,
    pub kind: Kind,
    pub model: Option<&'a str>,
    pub outcome: ReceiptEvent,
    /// The refusal's reason, or the phase that would have been reviewed.
    pub reason: Option<&'a str>,
    pub asks: u32,
    pub cost: Cost,
}

/// One row of the totals.
#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    pub day: String,
    pub server: ServerName,
    pub principal: Principal,
    pub kind: String,
    pub model: Option<String>,
    /// The name of the [`ReceiptEvent`] that ended these asks, or `would_review`.
    pub outcome: String,
    pub reason: Option<String>,
    pub asks: u64,
    pub tokens: Tokens,
    pub usd: Usd,
}

/// What one server's asks cost on one UTC day.
#[derive(Clone, Debug)]
pub struct DaySpend {
    pub day: String,
    pub server: ServerName,
    pub cost: Cost,
}

/// How many of one server's governed tool calls came to one outcome.
#[derive(Clone, Debug)]
pub struct CallTotal {
    pub server: ServerName,
    pub outcome: String,
    pub reason: Option<String>,
    pub calls: u64,
}

impl CallTotal {
    /// Stands in the totals for the reason `not_allowed`, where the tool was hidden and no rule was asked.
    pub const HIDDEN: &'static str = "hidden";

    pub fn in_words(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or_default();
        match (self.outcome.parse(), reason) {
            (Ok(ReceiptEvent::Called), _) => "sent with no review".to_owned(),
            (Ok(ReceiptEvent::Returned), _) => "sent with an approval or a grant".to_owned(),
            (Ok(ReceiptEvent::Cancelled), _) => "given up, or its outcome is unknown".to_owned(),
            (Ok(ReceiptEvent::Refused), Self::HIDDEN) => "hidden".to_owned(),
            (Ok(ReceiptEvent::Refused), _) => format!("refused: {reason}"),
            (Ok(ReceiptEvent::WouldRefuse), Self::HIDDEN) => {
                "would have been hidden (also counted as sent)".to_owned()
            }
            (Ok(ReceiptEvent::WouldRefuse), _) => {
                format!("would have been refused: {reason} (also counted as sent)")
            }
            (Ok(ReceiptEvent::WouldReview), _) => {
                "would have been reviewed (also counted as sent)".to_owned()
            }
            _ => self.outcome.clone(),
        }
    }
}

impl Tx<'_> {
    pub fn tally(&self, tally: &Tally<'_>) {
        let Tally { time, server, principal, kind, model, outcome, reason, asks, cost } = tally;
        let model = model.unwrap_or_default();
        let reason = reason.unwrap_or_default();
        let model = model.get(..model.floor_char_boundary(LONGEST_MODEL));
        self.add(&Addition {
            sql: "WITH models AS NOT MATERIALIZED \
             (SELECT model FROM usage WHERE day = ?1 AND server = ?2 AND principal = ?3 AND kind = ?4) \
             INSERT INTO usage VALUES (?1, ?2, ?3, ?4, \
             CASE WHEN ?5 = '' OR EXISTS (SELECT 1 FROM models WHERE model = ?5) \
             OR (SELECT count(DISTINCT model) FROM models) < ?11 THEN ?5 ELSE '(other)' END, \
             ?6, ?7, ?8, ?9, ?10) \
             ON CONFLICT (day, server, principal, kind, model, outcome, reason) \
             DO UPDATE SET total = usage.total + ?8, tokens = usage.tokens + ?9, usd = usage.usd + ?10",
            key: params![time.day(), server, principal, kind.name(), model, outcome.name(), reason],
            amounts: &[int(*asks), int(cost.tokens.0), int(cost.dollars().0)],
            latest: params![MOST_MODELS],
        });
    }

    /// The daily totals from the UTC day of `since` on, summed for each server.
    pub fn daily_spend(&self, since: Time) -> Result<Vec<DaySpend>> {
        let sql = "SELECT day, server, CAST(sum(tokens) AS BIGINT), CAST(sum(usd) AS BIGINT) FROM usage \
                   WHERE day >= ?1 GROUP BY day, server";
        self.rows(sql, params![since.day()], |row| {
            let cost = Cost { tokens: row.get(2)?, usd: row.get(3)? };
            Ok(DaySpend { day: row.get(0)?, server: row.get(1)?, cost })
        })
    }

    /// The governed tool calls from the UTC day of `since` on.
    pub fn call_totals(&self, since: Time) -> Result<Vec<CallTotal>> {
        let sql = "SELECT server, outcome, NULLIF(reason, ''), CAST(sum(total) AS BIGINT) FROM usage \
                   WHERE day >= ?1 AND kind = ?2 GROUP BY server, outcome, reason ORDER BY server, outcome, reason";
        self.rows(sql, params![since.day(), Kind::Tool.name()], |row| {
            let calls = row.get::<i64>(3)?.cast_unsigned();
            Ok(CallTotal { server: row.get(0)?, outcome: row.get(1)?, reason: row.get(2)?, calls })
        })
    }

    /// The totals from the UTC day of `since` on, oldest first.
    pub fn usage(&self, since: Time) -> Result<Vec<Usage>> {
        let sql = "SELECT day, server, principal, kind, NULLIF(model, ''), outcome, NULLIF(reason, ''), \
                   total, tokens, usd FROM usage WHERE day >= ?1 \
                   ORDER BY day, server, principal, kind, model, outcome, reason";
        self.rows(sql, params![since.day()], |row| {
            Ok(Usage {
                day: row.get(0)?,
                server: row.get(1)?,
                principal: row.get(2)?,
                kind: row.get(3)?,
                model: row.get(4)?,
                outcome: row.get(5)?,
                reason: row.get(6)?,
                asks: row.get::<i64>(7)?.cast_unsigned(),
                tokens: row.get(8)?,
                usd: row.get(9)?,
            })
        })
    }
}
