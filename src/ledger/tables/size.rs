//! How large content is, for those who must find memory for it before they read it.

use crate::id::FlightId;
use crate::ledger::{Approval, Result, Tx};

impl Tx<'_> {
    /// The bytes of all the content that is stored for a flight.
    pub fn flight_size(&self, flight: &FlightId) -> Result<usize> {
        Ok(self.items(flight)?.iter().map(|item| item.size).sum())
    }

    /// The bytes of the request, and of any answer or definition, that an approval shows.
    pub fn approval_size(&self, approval: &Approval) -> Result<usize> {
        let answer = approval.answer.unwrap_or(approval.digest);
        let shown = [Some(approval.request_digest), Some(answer), approval.class.tool_definition()];
        let items = self.items(&approval.flight)?;
        Ok(items.iter().filter(|item| shown.contains(&Some(item.digest))).map(|item| item.size).sum())
    }
}
