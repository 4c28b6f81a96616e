//! What is left of each rate, for all the processes on a ledger together.
//!
//! A rate is a bucket that holds `count` asks and refills over `per`. Its whole state is the time at which it will be
//! full again, which each ask moves forward.

use std::time::Duration;

use crate::config::Rate;
use crate::id::Digest;
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::{int, params};
use crate::ledger::sums::Addition;
use crate::ledger::{Result, Tx};
use crate::time::Time;

/// In microseconds, as are all times here.
static FULL_AT: Lookup<i64> = Lookup::summed("SELECT full_at FROM rates WHERE bucket = ?1", |row| row.get(0));

/// A process has counted the ask by its own steady clock, a moment before it reads this one. An ask that came just
/// when that count said it might must not be refused here.
const LEEWAY: Duration = Duration::from_millis(20);
const MOST_SKEW: Duration = Duration::from_mins(1);

impl Tx<'_> {
    /// Takes that many asks from the bucket, or else says how long it will be until they all fit.
    pub fn take_from_rate(
        &self,
        bucket: Digest,
        rate: Rate,
        asks: u32,
        now: Time,
    ) -> Result<Option<Duration>> {
        let micros = |span: Duration| int(span.as_micros());
        let (now, per) = (now.millis().saturating_mul(1000), micros(rate.per));
        let stored = self.look_up(&FULL_AT, params![bucket])?.pop().unwrap_or(now);
        // No bucket takes longer than `per` to fill. One that seems to was last used by a clock that is ahead: a
        // little, as replicas' clocks are, or by so much that its time says nothing.
        let is_meaningless = stored > now.saturating_add(per + micros(MOST_SKEW));
        let before = if is_meaningless { now } else { stored.clamp(now, now.saturating_add(per)) };
        let after = before.saturating_add(micros(rate.per / rate.count.get() * asks));
        let wait = after - now - per;
        let fits = wait <= micros(LEEWAY.min(rate.per / rate.count.get() / 2));
        let full_at = if fits { after } else { before };
        if full_at != stored {
            let sql = "INSERT INTO rates VALUES (?1, ?2) ON CONFLICT (bucket) DO UPDATE SET full_at = ?2";
            self.add(&Addition { sql, key: params![bucket], amounts: &[], latest: params![full_at] });
            self.learn(&FULL_AT, params![bucket], vec![full_at]);
        }
        Ok(if fits { None } else { Some(Duration::from_micros(wait.cast_unsigned())) })
    }
}
