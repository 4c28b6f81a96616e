//! Which receipts a reader wants, and the SQL that says so.

use std::fmt::Write;

use super::event::ReceiptEvent;
use crate::id::{Principal, ServerName};
use crate::time::Time;

/// Each part that is given must match.
#[derive(Clone, Debug, Default)]
pub struct ReceiptFilter {
    /// By their whole names.
    pub servers: Option<Vec<ServerName>>,
    pub principal: Option<Principal>,
    pub events: Option<Vec<ReceiptEvent>>,
    pub since: Option<Time>,
    /// Only those from before this time.
    pub until: Option<Time>,
    /// Only the first receipt of each ask or tool call.
    pub starts_ask: bool,
    /// Only those that name an approval.
    pub names_approval: bool,
}

/// A filter as two tails of a `WHERE`, for queries whose own parameters are `?1` and `?2`.
#[derive(Default)]
pub(super) struct Conditions {
    /// True of the receipts that pass the filter.
    pub of_receipt: String,
    /// True of every stretch that has such a receipt, and perhaps of some others.
    pub of_stretch: String,
    /// The parameters from `?3` on.
    pub texts: Vec<String>,
}

impl Conditions {
    pub fn of(filter: &ReceiptFilter) -> Self {
        let mut conditions = Self::default();
        if let Some(servers) = &filter.servers {
            conditions.one_of("server", servers);
        }
        if let Some(principal) = &filter.principal {
            conditions.one_of("principal", &[principal]);
        }
        if let Some(events) = &filter.events {
            conditions.one_of("event", events);
        }
        if let Some(since) = filter.since {
            let since = conditions.bind(&since);
            conditions.add(&format!("time >= {since}"), &format!("latest >= {since}"));
        }
        if let Some(until) = filter.until {
            let until = conditions.bind(&until);
            conditions.add(&format!("time < {until}"), &format!("earliest < {until}"));
        }
        if filter.starts_ask {
            conditions.add("id LIKE '%-1'", "TRUE");
        }
        if filter.names_approval {
            conditions.add(NAMES_APPROVAL, "has_approvals");
        }
        conditions
    }

    fn one_of(&mut self, column: &str, values: &[impl ToString]) {
        let mut of_receipt = "FALSE".to_owned();
        let mut of_stretch = "FALSE".to_owned();
        for value in values {
            let value = self.bind(value);
            let _ = write!(of_receipt, " OR {column} = {value}");
            let _ = write!(of_stretch, " OR {}", lists(column, &value));
        }
        self.add(&of_receipt, &of_stretch);
    }

    /// Returns the name of the new parameter.
    fn bind(&mut self, value: &impl ToString) -> String {
        self.texts.push(value.to_string());
        format!("?{}", self.texts.len() + 2)
    }

    fn add(&mut self, of_receipt: &str, of_stretch: &str) {
        let _ = write!(self.of_receipt, " AND ({of_receipt})");
        let _ = write!(self.of_stretch, " AND ({of_stretch})");
    }
}

pub(in crate::ledger) const NAMES_APPROVAL: &str = r#"detail LIKE '%"approval":%'"#;

/// Whether a stretch's list for a receipt's `column` contains `value`. The stores share no function that finds one
/// text in another, and `LIKE` would read some of a name's characters as its own.
pub(in crate::ledger) fn lists(column: &str, value: &str) -> String {
    format!("replace({column}s, {value}, '') <> {column}s")
}
