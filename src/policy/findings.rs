//! Warnings and changes.

use serde::{Deserialize, Serialize};

use crate::config::{Policy, Quorum};

/// What the checks noticed without refusing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Findings {
    /// Shown to reviewers. They start no review, but no grant covers an ask that has one.
    pub warnings: Vec<String>,
    /// What assent changed: lowered limits and redactions.
    pub changes: Vec<String>,
    /// Whether a filter sends this to review.
    pub needs_review: bool,
    /// The highest quorum of the rules that have matched or failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule_quorum: Option<Quorum>,
}

impl Findings {
    /// How many people a review of this content takes. A rule can raise the policy's quorum, and never lower it.
    pub fn quorum(&self, policy: &Policy) -> Option<Quorum> {
        policy.quorum.max(self.rule_quorum)
    }

    pub(super) fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
