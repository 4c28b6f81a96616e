//! Reading all the content that is kept, a little in each transaction.

use crate::id::{Digest, FlightId};
use crate::ledger::store::value::{int, params};
use crate::ledger::{Result, Tx};
use crate::time::Time;

/// One page has this many items at most, and ends with the item that takes it past this many bytes.
const ITEMS: usize = 512;
const BYTES: i64 = 1 << 20;

/// Names one item of content. The default comes before every item.
#[derive(Clone)]
pub struct ContentKey {
    pub flight: FlightId,
    pub digest: Digest,
}

impl Default for ContentKey {
    fn default() -> Self {
        Self { flight: "".into(), digest: Digest::ZERO }
    }
}

impl Tx<'_> {
    /// Shows `visit` the kept content in the page that follows `after`, oldest flight first. Returns where that page
    /// ends, or `None` if there was none.
    ///
    /// The content is not checked against its digest, so it must not be shown or sent.
    pub fn visit_kept(
        &self,
        after: &ContentKey,
        mut visit: impl FnMut(ContentKey, &[u8]),
    ) -> Result<Option<ContentKey>> {
        let Some(end) = self.end_of_page(after)? else { return Ok(None) };
        let sql = "SELECT flight, digest, keep_until, body FROM contents \
                   WHERE (flight, digest) > (?1, ?2) AND (flight, digest) <= (?3, ?4) \
                   AND flight BETWEEN ?1 AND ?3 ORDER BY flight, digest";
        self.rows(sql, params![after.flight, after.digest, end.flight, end.digest], |row| {
            // The rest is what a flight needs for its next step, such as a person's answer or a server's state.
            if row.get::<Option<Time>>(2)?.is_some()
                && let Ok(body) = row.get::<Vec<u8>>(3)
            {
                visit(ContentKey { flight: row.get(0)?, digest: row.get(1)? }, &body);
            }
            Ok(())
        })?;
        Ok(Some(end))
    }

    fn end_of_page(&self, after: &ContentKey) -> Result<Option<ContentKey>> {
        let sql = "SELECT flight, digest, CAST(length(body) AS BIGINT) FROM contents \
                   WHERE (flight, digest) > (?1, ?2) ORDER BY flight, digest LIMIT ?3";
        let mut end = None;
        let mut bytes = 0;
        self.rows(sql, params![after.flight, after.digest, int(ITEMS)], |row| {
            if bytes < BYTES {
                end = Some(ContentKey { flight: row.get(0)?, digest: row.get(1)? });
                bytes += row.get::<i64>(2)?;
            }
            Ok(())
        })?;
        Ok(end)
    }
}
