//! An approval's quorum and votes, in words and in JSON.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::ledger::{Approval, Scope, Vote};
use crate::text::{Visible, count};

/// One approver's vote.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Vote")]
pub(super) struct VoteJson<'a> {
    /// Who was authenticated.
    actor: &'a str,
    /// Who the vote claims to be from.
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    scope: Scope,
    #[schemars(extend("format" = "date-time"))]
    at: String,
}

impl<'a> From<&'a Vote> for VoteJson<'a> {
    fn from(Vote { actor, by, reason, scope, at, .. }: &'a Vote) -> Self {
        Self { actor, by: by.as_deref(), reason: reason.as_deref(), scope: *scope, at: at.to_string() }
    }
}

/// `None` if the approval takes no quorum.
pub(super) fn votes_json(approval: &Approval) -> Option<Vec<VoteJson<'_>>> {
    approval.quorum?;
    Some(approval.votes.iter().map(VoteJson::from).collect())
}

/// What the reply to a decision says of the count, with the digest that the next vote is to name.
pub fn count_json(approval: &Approval) -> Option<[(String, Value); 3]> {
    Some([
        ("quorum".to_owned(), json!(approval.quorum?)),
        ("votes".to_owned(), json!(votes_json(approval))),
        ("digest".to_owned(), json!(approval.digest)),
    ])
}

/// Whose votes stand, as text that is safe to show.
pub fn voters_in_words(approval: &Approval) -> String {
    let names: Vec<_> = approval.votes.iter().map(|vote| Visible::name(&vote.actor).to_string()).collect();
    names.join(", ")
}

/// How many people the approval takes, and who has voted. `None` if it takes no quorum.
pub fn quorum_note(approval: &Approval) -> Option<String> {
    let takes = count(approval.quorum?.get(), "named approver");
    let votes = match approval.votes.len() {
        0 => "no vote".to_owned(),
        1 => format!("the vote of {}", voters_in_words(approval)),
        _ => format!("the votes of {}", voters_in_words(approval)),
    };
    Some(format!("It takes {takes}, and has {votes}."))
}
