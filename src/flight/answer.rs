//! An ask's answer, as its flight records it.

use serde::{Deserialize, Serialize};

use crate::cost::Metered;
use crate::id::Digest;
use crate::ledger::KeptReasoning;
use crate::policy::{CheckedAnswer, Findings, FormReply};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// Of the answer as it will be delivered.
    pub digest: Digest,
    /// Of the answer as the host gave it, if the host did.
    pub given: Option<Digest>,
    pub model: Option<String>,
    pub turn: Option<Digest>,
    pub findings: Findings,
    pub usage: Option<Metered>,
    pub is_cached: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<FormReply>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<KeptReasoning>,
}

impl Answer {
    /// The answer that assent gives itself, to an ask that a reviewer declined.
    pub(super) fn own(json: &[u8]) -> Self {
        Self {
            digest: Digest::of(json),
            given: None,
            model: None,
            turn: None,
            findings: Findings::default(),
            reply: None,
            usage: None,
            is_cached: false,
            reasoning: None,
        }
    }
}

impl From<&CheckedAnswer> for Answer {
    fn from(checked: &CheckedAnswer) -> Self {
        let CheckedAnswer { digest, given, model, turn, findings, reply, .. } = checked;
        Self {
            digest: *digest,
            given: Some(*given),
            model: model.clone(),
            turn: *turn,
            findings: findings.clone(),
            reply: reply.clone(),
            usage: None,
            is_cached: false,
            reasoning: None,
        }
    }
}
