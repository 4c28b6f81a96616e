//! A reviewer's decision, and what can come of it.

use bytes::Bytes;
use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::Reviewer;
use crate::config::Quorum;
use crate::id::{ApprovalId, Digest};
use crate::ledger::{Approval, ApprovalState, LedgerError, Scope};
use crate::text::{Visible, named_enum};
use crate::wire::Node;

named_enum! {
    pub enum Choice {
        Approve = "approve",
        Decline = "decline",
    }
}

/// A decision on one approval. Unknown keys are ignored.
#[derive(Clone, Debug, JsonSchema)]
pub struct Decision {
    /// The approval. A callback must name it; a reply that names another decides nothing.
    pub id: Option<ApprovalId>,
    #[schemars(rename = "decision")]
    pub choice: Choice,
    /// Who claims to decide. The receipt keeps this apart from who was authenticated.
    pub by: Option<String>,
    /// For the receipt. The server is not told. The host's model is, if a tool call is declined.
    pub reason: Option<String>,
    #[schemars(default)]
    pub scope: Scope,
    /// Replaces the request or the response whole, and passes every check again. A tool call must keep its `name`.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub edit: Option<Bytes>,
    /// The elicitation's result, where an approver answers.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub answer: Option<Bytes>,
    /// If given, it must be the approval's. After an edit, each vote toward a quorum must give it.
    pub digest: Option<String>,
}

impl Decision {
    pub fn new(choice: Choice) -> Self {
        Self {
            id: None,
            choice,
            by: None,
            reason: None,
            scope: Scope::Once,
            edit: None,
            answer: None,
            digest: None,
        }
    }

    /// Reads strictly, since a decision that two parsers would read differently must decide nothing.
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        const DECIDING: [&str; 6] = ["id", "decision", "scope", "edit", "answer", "digest"];
        let root = Node::parse(json).and_then(|root| root.spells(&DECIDING).map(|()| root));
        let root = root.map_err(|why| format!("the decision cannot be read: {why}"))?;
        let text = |key: &str| {
            let text =
                root.get(key).map(|value| value.text().ok_or_else(|| format!("`{key}` must be a string")));
            text.transpose()
        };
        let note = |key, most| Ok::<_, String>(text(key)?.map(|note| Visible::line(&note, most).to_string()));
        let json = |key| root.get(key).map(|value| Bytes::copy_from_slice(value.raw()));
        Ok(Self {
            id: text("id")?.map(Into::into),
            choice: text("decision")?
                .unwrap_or_default()
                .parse()
                .map_err(|why| format!("`decision`: {why}"))?,
            by: note("by", 200)?,
            reason: note("reason", 2000)?,
            scope: text("scope")?
                .map_or(Ok(Scope::Once), |scope| scope.parse())
                .map_err(|why| format!("`scope`: {why}"))?,
            edit: json("edit"),
            answer: json("answer"),
            digest: text("digest")?.map(Into::into),
        })
    }

    /// Covers the edit and the answer.
    pub fn content_digest(&self) -> Digest {
        let digest = |json: &Bytes| Node::parse(json).map_or_else(|_| Digest::of(json), |node| node.digest());
        Digest::of_parts([&self.edit, &self.answer].map(|json| json.as_ref().map_or(Digest::ZERO, digest)))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DecideError {
    #[error("there is no such approval")]
    Unknown,
    #[error("the approval is already {0}")]
    Closed(ApprovalState),
    #[error("the approval is already {state}, by {}", Visible::name(.actor))]
    Overtaken { state: ApprovalState, actor: String },
    #[error("the decision's digest is not the approval's, so it was made on other content")]
    WrongDigest,
    #[error(
        "a reviewer has edited or answered this approval, so a vote must name its new `digest`; read it again"
    )]
    Revised,
    #[error(
        "this approval takes a quorum of {0}, and only a named approver can vote; whoever comes by this way can only \
         decline"
    )]
    NoVote(Quorum),
    #[error("this approval takes a quorum, in which its own principal has no vote")]
    OwnAsk,
    #[error("the {what} does not pass, and the approval stays open: {why}")]
    Invalid { what: &'static str, why: String },
    #[error("an approver answers this ask, so approving it takes an `answer`; the approval stays open")]
    NoAnswer,
    #[error(transparent)]
    Ledger(#[from] LedgerError),
}

/// Whatever can record a decision. Repeating one that stands is no error.
pub trait Decider: Send + Sync + 'static {
    /// Returns the approval as it then stands: closed, unless it needs more votes.
    fn decide(
        &self,
        id: ApprovalId,
        decision: Decision,
        reviewer: Reviewer,
    ) -> impl Future<Output = Result<Approval, DecideError>> + Send;
}

#[cfg(test)]
mod tests;
