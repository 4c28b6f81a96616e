//! How many people must approve.

use std::fmt;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A number of approvals from distinct named approvers, none of them the principal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
#[schemars(extend("minimum" = 1))]
pub struct Quorum(NonZeroU32);

impl Quorum {
    pub const fn get(self) -> usize {
        self.0.get() as usize
    }
}

impl TryFrom<u32> for Quorum {
    type Error = &'static str;

    fn try_from(people: u32) -> Result<Self, Self::Error> {
        NonZeroU32::new(people).map(Self).ok_or("expected at least 1; for no quorum, leave the key out")
    }
}

impl fmt::Display for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
