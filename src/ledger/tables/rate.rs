//! What is left of each rate, for all the processes on a ledger together.
//!
//! A rate is a bucket that holds `count` asks and refills over `per`. Its whole state is the time at which it will be
//! full again, which each ask moves forward.

use std::num::NonZeroU32;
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
/// How far apart the clocks of replicas may be, for a rate to hold among them.
const USUAL_SKEW: Duration = Duration::from_secs(1);
/// The time of a clock that is further ahead than this says nothing.
const MOST_SKEW: Duration = Duration::from_mins(1);

impl Tx<'_> {
    /// Takes that many asks from the bucket, or else says how long it will be until they all fit.
    ///
    /// They count from when they `arrived`, so asks that kept to the rate fit even if the ledger has held them up. But
    /// asks reach the ledger in any order, so only `now` says how far the bucket has refilled.
    pub fn take_from_rate(
        &self,
        bucket: Digest,
        rate: Rate,
        asks: NonZeroU32,
        arrived: Time,
        now: Time,
    ) -> Result<Option<Duration>> {
        let micros = |span: Duration| int(span.as_micros());
        let arrived = arrived.min(now).millis().saturating_mul(1000);
        // No bucket takes longer than `per` to fill. One that seems to was last used by a clock that is ahead.
        let latest = (now + rate.per).millis().saturating_mul(1000);
        let stored = self.look_up(&FULL_AT, params![bucket])?.pop().unwrap_or(arrived);
        let ahead = stored.saturating_sub(latest);
        let before = if ahead > micros(MOST_SKEW) {
            arrived
        } else if ahead > micros(USUAL_SKEW) {
            latest
        } else {
            // To set it back would refill it for the replica whose clock is ahead, and do so at every refusal.
            stored.max(arrived)
        };
        let after = before.saturating_add(micros(rate.refill(asks)));
        let wait = after - latest;
        let fits = wait <= micros(LEEWAY.min(rate.refill(NonZeroU32::MIN) / 2));
        let full_at = if fits { after } else { before };
        if full_at != stored {
            let sql = "INSERT INTO rates VALUES (?1, ?2) ON CONFLICT (bucket) DO UPDATE SET full_at = ?2";
            self.add(&Addition { sql, key: params![bucket], amounts: &[], latest: params![full_at] });
            self.learn(&FULL_AT, params![bucket], vec![full_at]);
        }
        Ok(if fits { None } else { Some(Duration::from_micros(wait.cast_unsigned())) })
    }
}
