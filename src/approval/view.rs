//! An approval with its content, and its JSON: the webhook's `data`, and a line of `approvals list --json`.

use std::borrow::Cow;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::votes::{VoteJson, votes_json};
use super::{Links, excerpt};
use crate::config::{Phase, Quorum};
use crate::cost::Cost;
use crate::id::{ApprovalId, AskId, Principal, ServerName, SessionId};
use crate::ledger::{Approval, ApprovalState, LedgerError, Result, Scope, Tx};
use crate::policy::form::Form;
use crate::policy::{Cause, Class, Route};
use crate::time::Time;
use crate::wire::{Kind, Node, portable};

#[derive(Clone, Debug)]
pub struct ApprovalView {
    pub approval: Approval,
    /// The params as they will be sent. `None` once they are erased, or where content is left out.
    pub request: Option<Bytes>,
    /// In the phase `response`, the answer as it will be delivered.
    pub response: Option<Bytes>,
    /// The definition of the tool that is called, if it is known.
    pub tool: Option<Bytes>,
    /// While it is open, the approver's answer that its votes are for.
    pub answer: Option<Bytes>,
}

impl ApprovalView {
    /// Content that cannot be trusted is left out, with a warning. That is no error, since one changed row must not
    /// hide a whole list, or hold up other approvals' events.
    pub fn load(tx: &Tx<'_>, mut approval: Approval) -> Result<Self> {
        if approval.is_altered() {
            return Ok(Self::without_content(approval));
        }
        let read = || {
            let content = |digest| tx.content(&approval.flight, digest);
            let response = if approval.phase == Phase::Response { content(approval.digest)? } else { None };
            let tool = match approval.class.tool_definition() {
                Some(digest) => content(digest)?,
                None => None,
            };
            let answer = match approval.answer {
                Some(digest) if approval.state == ApprovalState::Open => content(digest)?,
                _ => None,
            };
            Ok((content(approval.request_digest)?, response, tool, answer))
        };
        match read() {
            Ok((request, response, tool, answer)) => Ok(Self { approval, request, response, tool, answer }),
            Err(LedgerError::Altered(why)) => {
                tracing::error!(approval = %approval.id, "{why}");
                approval.warnings.insert(0, format!("{why}, so it is not shown"));
                Ok(Self::without_content(approval))
            }
            Err(error) => Err(error),
        }
    }

    pub fn find(tx: &Tx<'_>, id: &ApprovalId) -> Result<Option<Self>> {
        tx.approval(id)?.map(|approval| Self::load(tx, approval)).transpose()
    }

    /// A view of what the decision put in the place of the content, if it brought an edit.
    pub fn of_edit(tx: &Tx<'_>, approval: Approval) -> Result<Option<Self>> {
        let Some(digest) = approval.final_edit() else { return Ok(None) };
        let edit = tx.content(&approval.flight, digest)?;
        let (request, response) = if approval.phase == Phase::Request { (edit, None) } else { (None, edit) };
        Ok(Some(Self { request, response, ..Self::without_content(approval) }))
    }

    /// The form that the server asks to have filled in, if it asks that.
    pub fn form(&self) -> Option<Form> {
        if self.approval.class != Class::Form {
            return None;
        }
        Form::read(Node::parse(self.request.as_ref()?).ok()?.get("requestedSchema")?).ok()
    }

    pub fn without_content(approval: Approval) -> Self {
        Self { approval, request: None, response: None, tool: None, answer: None }
    }

    /// The excerpt of the content at hand.
    pub fn excerpt(&self) -> Option<String> {
        let phase = excerpt::quoted_phase(&self.approval);
        let content = if phase == Phase::Request { &self.request } else { &self.response };
        excerpt::of_content(content.as_deref()?, self.approval.kind, phase)
    }

    pub fn data(&self, links: &Links, now: Time) -> ApprovalJson<'_> {
        let (approval, ruling) = (&self.approval, self.approval.ruling.as_ref());
        let has_content = self.request.is_some() || self.response.is_some();
        ApprovalJson {
            id: &approval.id,
            kind: approval.kind,
            phase: approval.phase,
            revision: approval.revision,
            server: &approval.server,
            principal: &approval.principal,
            session: &approval.session,
            ask: &approval.ask,
            cause: approval.cause.as_ref(),
            summary: &approval.summary,
            excerpt: self.excerpt(),
            warnings: &approval.warnings,
            changes: &approval.changes,
            request: raw(self.request.as_ref()),
            response: if has_content { Some(raw(self.response.as_ref())) } else { None },
            tool: if has_content && approval.kind == Kind::Tool {
                Some(raw(self.tool.as_ref()))
            } else {
                None
            },
            answer_with: approval.route,
            answer: raw(self.answer.as_ref()),
            model: approval.model.as_deref(),
            ceiling: approval.ceiling,
            round: approval.round,
            digest: approval.digest.to_string(),
            expires_at: approval.expires_at.to_string(),
            decision_url: links.decision_url(),
            review_url: Some(links.review_url(&approval.id)),
            state: approval.state_at(now),
            quorum: approval.quorum,
            votes: votes_json(approval),
            parked: approval.is_parked(now),
            actor: ruling.map(|ruling| ruling.actor.as_str()),
            by: ruling.and_then(|ruling| ruling.by.as_deref()),
            reason: ruling.and_then(|ruling| ruling.reason.as_deref()),
            scope: ruling.map(|ruling| ruling.scope),
        }
    }
}

fn raw(json: Option<&Bytes>) -> Option<Cow<'_, RawValue>> {
    portable(json?)
}

/// One approval. All text in `excerpt`, `request`, `response`, `tool`, `cause` and `model` is untrusted.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Approval")]
pub struct ApprovalJson<'a> {
    id: &'a ApprovalId,
    kind: Kind,
    phase: Phase,
    /// Goes up with each edit.
    revision: u32,
    server: &'a ServerName,
    principal: &'a Principal,
    session: &'a SessionId,
    /// The same for both phases of one ask.
    ask: &'a AskId,
    /// Null where the call is unknown.
    cause: Option<&'a Cause>,
    summary: &'a str,
    /// Up to 80 characters of the prompt, the model's answer, the form's question or the call's arguments. It is left
    /// out where `request` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
    warnings: &'a [String],
    /// What assent has already changed in the content.
    changes: &'a [String],
    /// The ask's params, or a tool call's `name` and `arguments`, as they will be sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Value>>")]
    request: Option<Cow<'a, RawValue>>,
    /// In the phase `response`, the answer as it will be delivered. It is left out where `request` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Value>>")]
    #[expect(clippy::option_option, reason = "absent and null differ on the wire")]
    response: Option<Option<Cow<'a, RawValue>>>,
    /// For a tool call, the tool's entry in `tools/list`. Null if assent has seen none, and approving then makes no
    /// grant. It is left out where `request` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Value>>")]
    #[expect(clippy::option_option, reason = "absent and null differ on the wire")]
    tool: Option<Option<Cow<'a, RawValue>>>,
    /// With `approver`, approving takes an `answer`.
    answer_with: Route,
    /// While it is open, the answer that its `votes` are for. It is left out where `request` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Value>>")]
    answer: Option<Cow<'a, RawValue>>,
    /// The model that the host says it used. Null before it has answered.
    model: Option<&'a str>,
    /// The most that the ask can cost.
    ceiling: Cost,
    /// The ask's place in its tool loop.
    round: u32,
    /// Of the content under review.
    digest: String,
    #[schemars(extend("format" = "date-time"))]
    expires_at: String,
    decision_url: String,
    /// A secret: whoever has it can decide this approval. Null for auditors.
    pub review_url: Option<String>,
    state: ApprovalState,
    /// How many named approvers it takes. Without it, any one reviewer decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    quorum: Option<Quorum>,
    /// With a `quorum`, the votes that stand.
    #[serde(skip_serializing_if = "Option::is_none")]
    votes: Option<Vec<VoteJson<'a>>>,
    /// Whether its caller has left. Nothing is then sent, even if it is approved, unless the same call is made again.
    parked: bool,
    /// Who was authenticated for the decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    actor: Option<&'a str>,
    /// Who the decision claims to be from.
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Scope>,
}
