//! Holds the table `stretches` to the chain. A row that left something out would hide receipts from listings.

use crate::ledger::chain::filter::{NAMES_APPROVAL, lists};
use crate::ledger::chain::walk::STRETCH;
use crate::ledger::store::value::{int, params};
use crate::ledger::{LedgerError, Result, Tx};

pub fn check(tx: &Tx<'_>) -> Result<()> {
    let listed = ["event", "server", "principal"]
        .map(|column| format!("({column} IS NULL OR {})", lists(column, column)))
        .join(" AND ");
    let sql = format!(
        "SELECT seq FROM receipts LEFT JOIN stretches ON number = seq / ?1 WHERE seq < ?2 AND \
         (time BETWEEN earliest AND latest AND {listed} AND (has_approvals OR NOT {NAMES_APPROVAL})) IS NOT TRUE \
         LIMIT 1"
    );
    let unfilled = tx.last_seq()? / STRETCH * STRETCH;
    match tx.row(&sql, params![int(STRETCH), int(unfilled)], |row| row.get::<i64>(0))? {
        Some(seq) => Err(LedgerError::Altered(format!(
            "the table `stretches` was changed in the ledger: listings could miss receipt {seq}"
        ))),
        None => Ok(()),
    }
}
