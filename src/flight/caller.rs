//! Whoever waits for a flight, and how they find it again.

use serde::{Deserialize, Serialize};

use crate::id::{Digest, OwnerId};
use crate::time::Time;

/// How a modern host finds the flight again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handle {
    pub token: String,
    /// The digest of what the carrier needs to rebuild its messages, such as the server's own state.
    pub envelope: Digest,
    /// How many `input_required` results the call has had.
    pub results: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    Here(Waiter),
    /// It is showing a dialog of assent's, or is being handed over. Unless it comes back first, it leaves when its
    /// process ends.
    InDialog(Waiter),
    /// It is expected back with the handle. If it has not come by this time, it has given up.
    Away(Option<Time>),
    Parked,
}

impl Caller {
    /// The time from which it counts as having given up, if there is one.
    pub(super) fn gone_from(&self) -> Option<Time> {
        match self {
            Self::Here(_) | Self::InDialog(_) => None,
            Self::Away(until) => *until,
            Self::Parked => Some(Time::EPOCH),
        }
    }

    /// The caller, if it cannot outlive the process that it is connected to.
    pub fn waiter(&self) -> Option<&Waiter> {
        match self {
            Self::Here(waiter) | Self::InDialog(waiter) => Some(waiter),
            Self::Away(_) | Self::Parked => None,
        }
    }

    pub fn has_given_up(&self, now: Time) -> bool {
        self.gone_from().is_some_and(|from| from <= now)
    }
}

/// One caller, waiting in one process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiter {
    pub owner: OwnerId,
    pub visit: u64,
}
