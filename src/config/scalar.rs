//! The small types that config values are parsed into.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::as_string;

/// A length of time, such as `45s`, `5m`, `2h` or `30d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub Duration);

impl Period {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_mins(minutes))
    }
}

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const CENTURY: Duration = Duration::from_hours(100 * 366 * 24);
        let span = humantime::parse_duration(text).ok().filter(|span| *span <= CENTURY);
        span.map(Self).ok_or("expected a time with its unit, such as 45s, 5m, 2h or 30d")
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            seconds @ 1.. if seconds.is_multiple_of(86_400) => write!(f, "{}d", seconds / 86_400),
            _ => humantime::format_duration(self.0).fmt(f),
        }
    }
}

as_string!(Period);

/// A number of bytes, such as `512KiB` or `16MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = text.parse::<bytesize::ByteSize>().ok().and_then(|size| size.0.try_into().ok());
        bytes
            .filter(|bytes| (1..=1 << 30).contains(bytes))
            .map(Self)
            .ok_or("expected a size up to 1GiB, such as 16MiB")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        DiskSize(self.0 as u64).fmt(f)
    }
}

as_string!(Size);

/// A number of bytes on disk, such as `500MiB` or `20GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct DiskSize(pub u64);

impl FromStr for DiskSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = text.parse::<bytesize::ByteSize>().ok().filter(|size| size.0 > 0);
        size.map(|size| Self(size.0)).ok_or("expected a size, such as 500MiB or 20GiB")
    }
}

impl fmt::Display for DiskSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        match units.into_iter().find(|(shift, _)| self.0.trailing_zeros() >= *shift) {
            Some((shift, unit)) => write!(f, "{}{unit}", self.0 >> shift),
            None => write!(f, "{}B", self.0),
        }
    }
}

as_string!(DiskSize);

/// `N/s`, `N/min` or `N/h`. All N may come at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    pub count: NonZeroU32,
    pub per: Duration,
}

impl Rate {
    const UNITS: [(&str, u64); 3] = [("s", 1), ("min", 60), ("h", 3600)];

    pub(super) fn per_minute(count: u32) -> Self {
        Self { count: NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN), per: Duration::from_mins(1) }
    }

    /// How long it takes to make up for that many asks.
    pub fn refill(self, asks: NonZeroU32) -> Duration {
        self.per / self.count.get() * asks.get()
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rate = text.split_once('/').and_then(|(count, unit)| {
            let (_, seconds) = Self::UNITS.into_iter().find(|(name, _)| *name == unit.trim())?;
            Some(Self { count: count.trim().parse().ok()?, per: Duration::from_secs(seconds) })
        });
        rate.ok_or("expected N/s, N/min or N/h with N above zero, such as 60/min")
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = Self::UNITS.into_iter().find(|(_, seconds)| *seconds == self.per.as_secs());
        write!(f, "{}/{}", self.count, unit.map_or("s", |(name, _)| name))
    }
}

as_string!(Rate);

/// A regular expression. It has no look-around or back-references, so matching takes linear time.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(rename = "Pattern")]
pub struct FilterPattern(pub regex::Regex);

impl FromStr for FilterPattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl fmt::Display for FilterPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

as_string!(FilterPattern);

/// A number from 0 to 1. It is held in thousandths, so that a route is the same on every machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
#[schemars(rename = "Share")]
pub struct Fraction(pub u16);

impl Fraction {
    pub const WHOLE: u16 = 1000;

    pub(super) fn half() -> Self {
        Self(Self::WHOLE / 2)
    }
}

impl TryFrom<f64> for Fraction {
    type Error = &'static str;

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the range is checked")]
    fn try_from(fraction: f64) -> Result<Self, Self::Error> {
        if !(0.0..=1.0).contains(&fraction) {
            return Err("expected a number from 0 to 1");
        }
        Ok(Self((fraction * f64::from(Self::WHOLE)).round() as u16))
    }
}

impl From<Fraction> for f64 {
    fn from(fraction: Fraction) -> Self {
        Self::from(fraction.0) / Self::from(Fraction::WHOLE)
    }
}
