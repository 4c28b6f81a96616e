//! Who was last known to be let in at the admin port, and the receipt that a change of that leaves.

use std::collections::BTreeSet;

use crate::ledger::{Detail, NewReceipt, ReceiptEvent, Result, Tx};
use crate::time::Time;

const SETTING: &str = "approvers";

impl Tx<'_> {
    /// Leaves a receipt if the ledger last knew of other `entries`. The first that it hears of are no change.
    ///
    /// Sidecars that leave the decisions to an inbox have no approvers, and must not pass for having removed the
    /// inbox's. So only a process that `has_had_any` makes a change.
    pub fn note_approvers(&self, entries: &BTreeSet<String>, has_had_any: bool, now: Time) -> Result<()> {
        let Some(before) = self.setting::<BTreeSet<String>>(SETTING)? else {
            return self.set_setting(SETTING, entries);
        };
        if before == *entries || !has_had_any {
            return Ok(());
        }
        self.set_setting(SETTING, entries)?;
        let removed: Vec<_> = before.difference(entries).map(|entry| format!("removed {entry}")).collect();
        let added: Vec<_> = entries.difference(&before).map(|entry| format!("added {entry}")).collect();
        let detail = Detail {
            summary: Some(format!("approvers: {} removed, {} added", removed.len(), added.len())),
            changes: Some([removed, added].concat()),
            ..Detail::default()
        };
        self.append(&NewReceipt::new(ReceiptEvent::ApproversChanged, now, detail))
    }
}
