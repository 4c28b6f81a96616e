//! How large content is, for those who must find memory for it before they read it.

use crate::id::FlightId;
use crate::ledger::store::value::{Params, params};
use crate::ledger::{Approval, Result, Tx};

impl Tx<'_> {
    /// The bytes of all the content that is stored for a flight.
    pub fn flight_size(&self, flight: &FlightId) -> Result<usize> {
        self.size("SELECT CAST(length(body) AS BIGINT) FROM contents WHERE flight = ?1", params![flight])
    }

    /// The bytes of the request, and of any answer or definition, that an approval shows.
    pub fn approval_size(&self, approval: &Approval) -> Result<usize> {
        let sql =
            "SELECT CAST(length(body) AS BIGINT) FROM contents WHERE flight = ?1 AND digest IN (?2, ?3, ?4)";
        let definition = approval.class.tool_definition();
        let answer = approval.answer.unwrap_or(approval.digest);
        self.size(sql, params![approval.flight, approval.request_digest, answer, definition])
    }

    fn size(&self, sql: &str, params: Params<'_>) -> Result<usize> {
        let lengths: Vec<u32> = self.rows(sql, params, |row| row.get(0))?;
        Ok(lengths.into_iter().map(|length| length as usize).sum())
    }
}
