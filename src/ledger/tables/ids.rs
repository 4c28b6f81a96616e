//! Finding an id by its start. Each table has an index of its ids, so that is one look-up.

use crate::ledger::store::value::{int, params};
use crate::ledger::{Result, Tx};

/// With fewer digits, a slip of the finger could name something.
const FEWEST_DIGITS: usize = 4;

/// What an id names.
#[derive(Clone, Copy, Debug)]
pub enum IdKind {
    Approval,
    Ask,
    Receipt,
    Grant,
    Session,
}

impl IdKind {
    pub const fn noun(self) -> &'static str {
        match self {
            Self::Approval => "approval",
            Self::Ask => "ask",
            Self::Receipt => "receipt",
            Self::Grant => "grant",
            Self::Session => "session",
        }
    }
}

impl Tx<'_> {
    /// Up to `limit` ids that start as `typed` does, which may leave out the `apr_` or the like.
    pub fn ids_like(&self, kind: IdKind, typed: &str, limit: usize) -> Result<Vec<String>> {
        let (prefix, stored_as, column, table) = match kind {
            IdKind::Approval => ("apr_", "apr_", "id", "approvals"),
            // The ids of an ask's receipts start with its digits.
            IdKind::Ask => ("ask_", "rct_", "ask", "receipts"),
            IdKind::Receipt => ("rct_", "rct_", "id", "receipts"),
            IdKind::Grant => ("grt_", "grt_", "id", "grants"),
            IdKind::Session => ("ses_", "ses_", "id", "sessions"),
        };
        let name = typed.strip_prefix(prefix).unwrap_or(typed);
        let (digits, number) = name.split_at(name.find('-').unwrap_or(name.len()));
        let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if digits.len() < FEWEST_DIGITS || !is_hex(digits) || !is_hex(number.trim_start_matches('-')) {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT DISTINCT {column} FROM {table} WHERE id >= ?1 AND id < ?2 AND {column} LIKE ?3 LIMIT ?4"
        );
        let start = format!("{stored_as}{}", digits.to_ascii_lowercase());
        let params = params![start, format!("{start}~"), format!("%{number}"), int(limit)];
        self.rows(&sql, params, |row| row.get(0))
    }
}
