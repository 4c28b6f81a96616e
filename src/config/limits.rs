//! The `ceiling` and `limits` sections, which hold for all servers.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DiskSize, Period, Size};
use crate::cost::{Cost, Tokens, Usd};

/// Budgets for all servers on this ledger together.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ceiling {
    /// For each UTC day.
    pub day: Allowance,
    /// For each UTC month.
    pub month: Allowance,
    #[serde(skip_serializing_if = "PrincipalCeiling::is_unset")]
    pub principal: PrincipalCeiling,
}

/// Budgets for each principal, over all servers on this ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PrincipalCeiling {
    /// For each UTC day.
    pub day: Allowance,
    /// For each UTC month.
    pub month: Allowance,
}

impl PrincipalCeiling {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }
}

/// The most that may be spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allowance {
    pub tokens: Option<Tokens>,
    pub usd: Option<Usd>,
}

impl Allowance {
    pub fn holds(self, cost: Cost) -> bool {
        self.tokens.is_none_or(|most| cost.tokens <= most)
            && self.usd.is_none_or(|most| cost.dollars() <= most)
    }
}

/// Bounds on what a peer can make assent hold.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest message, in either direction.
    pub message: Size,
    /// The largest ask, and the largest answer.
    pub ask: Size,
    /// The most asks in one modern result.
    pub asks_per_result: usize,
    /// The most asks that one session may have open.
    pub open_asks: usize,
    /// How long the host may take to answer.
    pub run_time: Period,
    /// The most child processes that `assent serve` runs for one server.
    pub children: usize,
    /// How long a child of `assent serve` may have no open call or stream before it is ended.
    pub child_idle: Period,
    /// The memory for cached answers.
    pub cache: Size,
    /// The most content that the ledger keeps for one server.
    pub stored: DiskSize,
    /// The memory for all the messages that one process holds.
    pub memory: Size,
    // These two decide no ask's fate, so they stay out of the terms and their digest.
    /// The most connections that `assent serve` keeps from hosts.
    #[serde(skip_serializing)]
    pub connections: usize,
    /// How long `assent serve` lets open calls go on after a signal to stop.
    #[serde(skip_serializing)]
    pub drain: Period,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message: Size(64 << 20),
            ask: Size(16 << 20),
            asks_per_result: 64,
            open_asks: 256,
            run_time: Period::minutes(30),
            children: 32,
            child_idle: Period::minutes(30),
            cache: Size(32 << 20),
            stored: DiskSize(1 << 30),
            memory: Size(crate::memory::DEFAULT_LIMIT),
            connections: 10_000,
            drain: Period(Duration::from_secs(20)),
        }
    }
}
