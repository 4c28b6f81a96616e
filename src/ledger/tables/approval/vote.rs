//! The votes on an approval that takes a quorum.

use serde::{Deserialize, Serialize};

use crate::id::Digest;
use crate::ledger::Scope;
use crate::text::fold_case;
use crate::time::Time;

/// One person's approval of the content as it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vote {
    #[serde(rename = "actor")]
    pub actor: String,
    #[serde(rename = "by")]
    pub by: Option<String>,
    #[serde(rename = "reason")]
    pub reason: Option<String>,
    #[serde(rename = "scope")]
    pub scope: Scope,
    /// Covers the edit and the answer that it brought, so that a repeat can be told from a change of mind.
    #[serde(rename = "content")]
    pub content: Digest,
    #[serde(rename = "at")]
    pub at: Time,
}

impl Vote {
    pub fn is_of(&self, name: &str) -> bool {
        is_same_person(&self.actor, name)
    }
}

pub(super) fn is_same_person(one: &str, other: &str) -> bool {
    fold_case(one) == fold_case(other)
}
