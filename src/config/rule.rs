//! The entries of `policy.rules` and of `policy.tools.rules`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, Quorum, ToolCondition};
use crate::text::named_enum;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub when: Condition,
    pub then: RuleAction,
    /// With `then: review`, how many named approvers must approve, if that is more than `policy.quorum`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quorum: Option<Quorum>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolRule {
    pub when: ToolCondition,
    pub then: RuleAction,
    /// With `then: review`, how many named approvers must approve, if that is more than `policy.quorum`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quorum: Option<Quorum>,
}

named_enum! {
    pub enum RuleAction {
        /// Waive the reviews, and nothing else.
        Allow = "allow",
        Review = "review",
        Refuse = "refuse",
    }
}
