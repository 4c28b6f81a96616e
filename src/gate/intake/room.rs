//! Whether the ledger has room for a server's asks. Only admission asks, so what was admitted can always finish.

use bytesize::ByteSize;

use crate::gate::prepare::PreparedAdmission;
use crate::ledger::{Result, Tx};
use crate::wire::{Reason, Refusal};

impl PreparedAdmission {
    /// The refusal, if these asks would take their server past `limits.stored`.
    pub(super) fn lack_of_room(&self, tx: &Tx<'_>) -> Result<Option<Refusal>> {
        let limit = self.terms.limits.stored;
        let fits = |stored: u64| stored.saturating_add(self.size as u64) <= limit.0;
        if fits(tx.stored_at_most(&self.asker.server)?) {
            return Ok(None);
        }
        let stored = tx.stored(&self.asker.server)?;
        if fits(stored) {
            return Ok(None);
        }
        let why = format!(
            "the ledger keeps {} for this server, and this ask would take that over the limit of {limit}; \
             raise the limit, or wait until open asks end and reviewed content has had the time that it was kept for",
            ByteSize(stored)
        );
        let refusal = Reason::TooLarge.because(why).key("limits.stored");
        Ok(Some(refusal.with("limit", limit.0).with("used", stored)))
    }
}
