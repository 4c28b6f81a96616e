//! Prompts, answers and servers' states, by digest. They are the only content that the ledger ever holds.

use std::sync::LazyLock;

use bytes::Bytes;

use crate::id::{Digest, FlightId, ServerName};
use crate::ledger::lookup::Lookup;
use crate::ledger::retention::spells::{DAY, Spells};
use crate::ledger::store::value::{Row, int, params};
use crate::ledger::{LedgerError, Result, Tx};
use crate::text::count;
use crate::time::Time;
use crate::wire::Node;

/// The most rows that one statement erases, since each may be large.
const STEP: usize = 200;
/// Content up to this size is read along with the list of its flight's content.
const SMALL: usize = 4 << 10;
/// Content whose flight began at `?1` or later, and is gone, and whose time is up at `?3`. `?2` is `?1` as ids
/// spell it.
const STALE: &str = "FROM contents WHERE keep_until BETWEEN ?1 AND ?3 AND substr(flight, 5, 11) >= ?2 \
                     AND flight NOT IN (SELECT id FROM flights)";

/// One row of `contents`, as a transaction remembers it.
#[derive(Clone)]
pub(super) struct Item {
    pub digest: Digest,
    pub size: usize,
    is_kept: bool,
    /// Left out unless it is [`SMALL`]. It has not been checked against the digest.
    body: Option<Bytes>,
}

impl Item {
    /// The items that meet this condition.
    pub fn lookup(condition: &str) -> Lookup<Self> {
        let sql = format!(
            "SELECT digest, CAST(length(body) AS BIGINT), keep_until IS NOT NULL, \
             CASE WHEN length(body) <= {SMALL} THEN body END FROM contents WHERE {condition}"
        );
        Lookup::formatted(sql, |row| {
            let body = row.get::<Vec<u8>>(3).ok().map(Bytes::from);
            Ok(Self { digest: row.get(0)?, size: row.get::<u32>(1)? as usize, is_kept: row.get(2)?, body })
        })
    }
}

static OF_FLIGHT: LazyLock<Lookup<Item>> = LazyLock::new(|| Item::lookup("flight = ?1"));

const STORED: &str = "SELECT bytes FROM stored WHERE server = ?1";
/// No write amends this. What the transaction has added since is in [`Tx::grown`].
static STORED_EARLIER: Lookup<i64> = Lookup::new(STORED, |row| row.get(0));

impl Tx<'_> {
    pub(super) fn items(&self, flight: &FlightId) -> Result<Vec<Item>> {
        self.look_up(&OF_FLIGHT, params![flight])
    }

    fn item(&self, flight: &FlightId, digest: Digest) -> Result<Option<Item>> {
        Ok(self.items(flight)?.into_iter().find(|item| item.digest == digest))
    }

    pub(super) fn note_contents(&self, flight: &FlightId, items: Vec<Item>) {
        self.learn(&OF_FLIGHT, params![flight], items);
    }

    /// `digest` must be of `body`, as it is or in canonical form. It counts towards the server's `limits.stored`.
    pub fn put_content(
        &self,
        server: &ServerName,
        flight: &FlightId,
        digest: Digest,
        body: &[u8],
    ) -> Result<()> {
        if self.has_content(flight, digest)? {
            return Ok(());
        }
        let sql = "INSERT INTO contents (server, flight, digest, body) VALUES (?1, ?2, ?3, ?4)";
        self.send(sql, params![server, flight, digest, body])?;
        self.grown.update(|bytes| bytes + body.len() as u64);
        if body.len() > SMALL {
            // Content is stored because it will be read, and then it need not be parsed to be checked.
            self.worker.canonical.insert(Digest::of(body), digest);
        }
        self.amend(&OF_FLIGHT, params![flight], |items| {
            let small = if body.len() <= SMALL { Some(Bytes::copy_from_slice(body)) } else { None };
            items.push(Item { digest, size: body.len(), is_kept: false, body: small });
        });
        Ok(())
    }

    pub fn has_content(&self, flight: &FlightId, digest: Digest) -> Result<bool> {
        Ok(self.item(flight, digest)?.is_some())
    }

    /// The one way to read content. If it is not what its digest names, the error is [`LedgerError::Altered`].
    pub fn content(&self, flight: &FlightId, digest: Digest) -> Result<Option<Bytes>> {
        let Some(item) = self.item(flight, digest)? else { return Ok(None) };
        if let Some(body) = item.body
            && self.matches(&body, digest)
        {
            return Ok(Some(body));
        }
        let sql = "SELECT body FROM contents WHERE flight = ?1 AND digest = ?2";
        self.row(sql, params![flight, digest], |row| self.checked_body(row, digest))
    }

    /// The row's first column, if that is what `digest` names.
    pub(super) fn checked_body(&self, row: &Row<'_>, digest: Digest) -> Result<Bytes> {
        match row.get::<Vec<u8>>(0) {
            Ok(body) if self.matches(&body, digest) => Ok(body.into()),
            _ => Err(LedgerError::Altered(format!(
                "the content {digest} was changed in the ledger: it does not match its digest"
            ))),
        }
    }

    /// Most digests are of the canonical form, which takes many times longer to hash than the bytes as they are. A
    /// task's ask is read at every poll, so the bytes that have once matched are known again by their plain hash.
    fn matches(&self, body: &[u8], digest: Digest) -> bool {
        let plain = Digest::of(body);
        if plain == digest || self.worker.canonical.get(&plain) == Some(digest) {
            return true;
        }
        let Ok(node) = Node::parse(body) else { return false };
        let canonical = node.digest();
        self.worker.canonical.insert(plain, canonical);
        canonical == digest
    }

    /// The bytes that count towards this server's `limits.stored`.
    pub fn stored(&self, server: &ServerName) -> Result<u64> {
        let bytes = self.row(STORED, params![server], |row| row.get(0))?;
        Ok(bytes.map_or(0, |bytes: i64| bytes.max(0).cast_unsigned()))
    }

    /// No less than [`Tx::stored`], and cheaper to know.
    pub fn stored_at_most(&self, server: &ServerName) -> Result<u64> {
        let earlier = self.look_up(&STORED_EARLIER, params![server])?.pop().unwrap_or(0);
        Ok(earlier.max(0).cast_unsigned().saturating_add(self.grown.get()))
    }

    /// Lets reviewed content outlive its flight.
    pub fn keep_content(&self, flight: &FlightId, digest: Digest, until: Time) -> Result<()> {
        let sql =
            "UPDATE contents SET keep_until = ?3 WHERE flight = ?1 AND digest = ?2 AND keep_until IS NULL";
        self.send(sql, params![flight, digest, until])?;
        self.amend(&OF_FLIGHT, params![flight], |items| {
            items.iter_mut().filter(|item| item.digest == digest).for_each(|item| item.is_kept = true);
        });
        Ok(())
    }

    /// Erases the flight's content, but for what is kept and what is `needed`.
    pub fn erase_contents(&self, flight: &FlightId, needed: &[Digest]) -> Result<()> {
        for item in self.items(flight)? {
            if !item.is_kept && !needed.contains(&item.digest) {
                self.erase_content(flight, item.digest)?;
            }
        }
        Ok(())
    }

    /// Erases one item, unless it is kept.
    pub fn erase_content(&self, flight: &FlightId, digest: Digest) -> Result<()> {
        let sql = "DELETE FROM contents WHERE flight = ?1 AND digest = ?2 AND keep_until IS NULL";
        self.send(sql, params![flight, digest])?;
        self.amend(&OF_FLIGHT, params![flight], |items| {
            items.retain(|item| item.is_kept || item.digest != digest);
        });
        self.note_erasure()
    }

    /// Keeps all of the flight's content until that time.
    pub(super) fn keep_contents(&self, flight: &FlightId, until: Time) -> Result<()> {
        self.send("UPDATE contents SET keep_until = ?2 WHERE flight = ?1", params![flight, until])?;
        self.amend(&OF_FLIGHT, params![flight], |items| {
            items.iter_mut().for_each(|item| item.is_kept = true);
        });
        Ok(())
    }

    /// Erases all of the flight's content, whether or not it is kept.
    pub(super) fn erase_all_contents(&self, flight: &FlightId) -> Result<()> {
        if self.items(flight)?.is_empty() {
            return Ok(());
        }
        self.send("DELETE FROM contents WHERE flight = ?1", params![flight])?;
        self.note_contents(flight, Vec::new());
        self.note_erasure()
    }

    /// Whether any content of the last day is past its time. A day passes whatever the clock may have done, so
    /// this needs no [`Spells`], and is cheap enough to ask every few seconds.
    pub fn has_stale_recent_content(&self, now: Time) -> Result<bool> {
        let since = now.before(DAY);
        let sql = format!("SELECT 1 {STALE} LIMIT 1");
        let found = self.row(&sql, params![since, since.max(Time::EPOCH).as_in_ids(), now], |_| Ok(()))?;
        Ok(found.is_some() && self.may_purge()?)
    }

    /// Erases some of that content.
    pub fn purge_recent_content(&self, now: Time) -> Result<()> {
        if self.may_purge()? {
            self.erase_stale(now.before(DAY), now)?;
        }
        Ok(())
    }

    /// Erases content whose time is surely up. Returns whether there may be more.
    pub(in crate::ledger) fn purge_content(&self, spells: &Spells, now: Time) -> Result<bool> {
        let sql = "SELECT keep_until FROM contents WHERE keep_until IS NOT NULL ORDER BY keep_until LIMIT 1";
        let Some(earliest) = self.row(sql, params![], |row| row.get::<Time>(0))? else { return Ok(false) };
        let mut times = spells.sure_times(now);
        // The receipts of the oldest content may have been purged before the first spell was noted.
        if let Some((start, _)) = times.last_mut() {
            *start = Time::EPOCH;
        }
        for (since, sure) in times {
            if sure >= earliest && self.erase_stale(since, sure)? == STEP {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn erase_stale(&self, since: Time, by: Time) -> Result<usize> {
        let sql = format!(
            "DELETE FROM contents WHERE (flight, digest) IN (SELECT flight, digest {STALE} LIMIT ?4)"
        );
        let erased = self.execute(&sql, params![since, since.max(Time::EPOCH).as_in_ids(), by, int(STEP)])?;
        if erased > 0 {
            self.note_erasure()?;
            self.after_commit(move || {
                tracing::info!(key = "ledger.keep.content", "purged {} of content", count(erased, "item"));
            });
        }
        Ok(erased)
    }

    /// The store's log still holds what was erased. If this process dies before it has cleared the log, the next
    /// purge finds it among the dead owners, and does so.
    pub fn note_erasure(&self) -> Result<()> {
        self.worker.erased.set(true);
        self.store.hold(&self.worker.own)
    }
}
