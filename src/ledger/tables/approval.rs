//! Approvals. The table is the queue: the webhook, the inbox and the terminal are views of it.

mod check;
mod vote;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::vote::Vote;
use self::vote::is_same_person;
use crate::config::{Phase, Quorum};
use crate::cost::Cost;
use crate::id::{ApprovalId, AskId, Digest, FlightId, Principal, ServerName, SessionId};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::{Params, int, params};
use crate::ledger::{Notice, Result, Scope, Topic, Tx};
use crate::policy::{Cause, Class, Route};
use crate::telemetry::Trace;
use crate::text::named_enum;
use crate::time::Time;
use crate::wire::Kind;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    #[serde(rename = "id")]
    pub id: ApprovalId,
    #[serde(rename = "flight")]
    pub flight: FlightId,
    #[serde(rename = "ask")]
    pub ask: AskId,
    #[serde(rename = "session")]
    pub session: SessionId,
    #[serde(rename = "server")]
    pub server: ServerName,
    #[serde(rename = "principal")]
    pub principal: Principal,
    #[serde(rename = "cause")]
    pub cause: Option<Cause>,
    #[serde(rename = "kind")]
    pub kind: Kind,
    #[serde(rename = "class")]
    pub class: Class,
    #[serde(rename = "route")]
    pub route: Route,
    #[serde(rename = "phase")]
    pub phase: Phase,
    #[serde(rename = "revision")]
    pub revision: u32,
    #[serde(rename = "summary")]
    pub summary: String,
    #[serde(rename = "warnings")]
    pub warnings: Vec<String>,
    /// What assent has already changed in the content.
    #[serde(rename = "changes")]
    pub changes: Vec<String>,
    /// The model that the host says it used. Before it answers, none is known.
    #[serde(rename = "model")]
    pub model: Option<String>,
    #[serde(rename = "ceiling")]
    pub ceiling: Cost,
    #[serde(rename = "round")]
    pub round: u32,
    /// Of the request or of the response, by the phase. With an `answer`, it covers the request and that.
    #[serde(rename = "digest")]
    pub digest: Digest,
    #[serde(rename = "request_digest")]
    pub request_digest: Digest,
    #[serde(rename = "created_at")]
    pub created_at: Time,
    #[serde(rename = "expires_at")]
    pub expires_at: Time,
    #[serde(rename = "webhook")]
    pub webhook: Option<Digest>,
    /// The span of the wait for it.
    #[serde(rename = "trace")]
    pub trace: Option<Trace>,
    #[serde(rename = "state")]
    pub state: ApprovalState,
    #[serde(rename = "closed_at")]
    pub closed_at: Option<Time>,
    #[serde(rename = "ruling")]
    pub ruling: Option<Ruling>,
    /// The time from which its caller counts as having left. While the approval is open, this is read from its
    /// flight. Once it is closed, this is set if the caller had left by then.
    #[serde(rename = "parked_from", default, skip_serializing_if = "Option::is_none")]
    pub parked_from: Option<Time>,
    /// When a caller came for it, if that was after it had been approved while parked.
    #[serde(rename = "resumed_at", default, skip_serializing_if = "Option::is_none")]
    pub resumed_at: Option<Time>,
    /// How many people it takes. With none, any one reviewer decides.
    #[serde(rename = "quorum", default, skip_serializing_if = "Option::is_none")]
    pub quorum: Option<Quorum>,
    /// Those that stand, in the order in which they were cast.
    #[serde(rename = "votes", default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<Vote>,
    /// The approver's answer that the votes are for.
    #[serde(rename = "answer", default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Digest>,
    /// Whether a vote has changed its content, by an edit or by another answer. The row then describes the new content.
    #[serde(rename = "revised", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_revised: bool,
}

impl Approval {
    /// Its state, whether or not the expiry has been recorded yet.
    pub fn state_at(&self, now: Time) -> ApprovalState {
        if self.state == ApprovalState::Open && self.expires_at <= now {
            ApprovalState::Expired
        } else {
            self.state
        }
    }

    /// Whether its caller had left at `time`. A webhook's event asks for the time at which it happened, so what
    /// happens later does not change an event that is sent again.
    pub fn is_parked(&self, time: Time) -> bool {
        let has_left = self.parked_from.is_some_and(|from| from <= time);
        let has_returned = self.resumed_at.is_some_and(|resumed| resumed < time);
        has_left && !has_returned
    }

    /// Whether a reviewer has changed its content, with the decision or with an earlier vote.
    pub fn is_edited(&self) -> bool {
        self.is_revised || self.final_edit().is_some()
    }

    /// The digest of what the decision put in the place of the content that the row describes.
    pub fn final_edit(&self) -> Option<Digest> {
        self.ruling.as_ref()?.edited
    }

    pub fn has_vote_of(&self, name: &str) -> bool {
        self.votes.iter().any(|vote| vote.is_of(name))
    }

    /// Whether this is the name of its principal.
    pub fn is_own(&self, name: &str) -> bool {
        is_same_person(self.principal.as_str(), name)
    }

    /// Whose votes stand.
    pub fn voters(&self) -> Vec<String> {
        self.votes.iter().map(|vote| vote.actor.clone()).collect()
    }

    /// Whether approving it takes an `answer`.
    pub fn needs_answer(&self) -> bool {
        self.route == Route::Approver && self.phase == Phase::Request
    }

    /// Whether approving it can make a grant. None can stand in for an approver's answer.
    pub fn can_grant(&self) -> bool {
        !self.needs_answer() && self.class.is_grantable()
    }
}

named_enum! {
    pub enum ApprovalState {
        Open = "open",
        Approved = "approved",
        Declined = "declined",
        Expired = "expired",
        /// Its session was revoked, or a block covers it.
        Revoked = "revoked",
        /// Its ask ended for another reason.
        Withdrawn = "withdrawn",
    }
}

/// Who decided, and on what terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    /// Who was authenticated.
    #[serde(rename = "actor")]
    pub actor: String,
    /// Who the decision claims to be from.
    #[serde(rename = "by")]
    pub by: Option<String>,
    #[serde(rename = "reason")]
    pub reason: Option<String>,
    #[serde(rename = "scope")]
    pub scope: Scope,
    /// Covers the decision's edit and answer, so that a repeat can be told from a change of mind.
    #[serde(rename = "content")]
    pub content: Digest,
    /// The digest of the edit that took the reviewed content's place.
    #[serde(rename = "edited")]
    pub edited: Option<Digest>,
    /// What assent changed in the edit or the answer: lowered limits and redactions.
    #[serde(rename = "changes", default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// Whether it was to reach over a session that had ended, so that its scope became `once`.
    #[serde(rename = "session_ended", default, skip_serializing_if = "std::ops::Not::not")]
    pub session_ended: bool,
}

impl Ruling {
    pub fn to_vote(&self, at: Time) -> Vote {
        let Self { actor, by, reason, scope, content, .. } = self.clone();
        Vote { actor, by, reason, scope, content, at }
    }
}

static BY_ID: Lookup<Approval> = Lookup::new("SELECT record FROM approvals WHERE id = ?1", |row| row.json(0));

impl Tx<'_> {
    /// The lookups of showing or deciding an approval.
    pub fn foresee_approval(&self, id: &ApprovalId) -> Result<()> {
        let Some(approval) = self.look_up(&BY_ID, params![id])?.pop() else { return Ok(()) };
        self.foresee_review(&approval.flight, &approval.ask)
    }

    /// Those of them that depend on the approval, for a caller who knows what it is about.
    pub fn foresee_review(&self, flight: &FlightId, ask: &AskId) -> Result<()> {
        self.foresee_flight(flight)?;
        self.receipts_of(ask).map(drop)
    }

    pub fn open_approval(&self, approval: &Approval) -> Result<()> {
        let Approval { id, state, created_at, expires_at, .. } = approval;
        let params = params![id, state.name(), created_at, expires_at, serde_json::to_string(approval)?];
        self.send("INSERT INTO approvals VALUES (?1, ?2, ?3, ?4, ?5)", params)?;
        self.learn(&BY_ID, params![id], vec![approval.clone()]);
        self.post(&Topic::Approval(id.clone()), approval.webhook, Notice::Requested, *created_at)
    }

    /// Writes back an approval whose state is as it was.
    pub fn revise_approval(&self, approval: &Approval) -> Result<()> {
        let params = params![approval.id, serde_json::to_string(approval)?];
        self.execute("UPDATE approvals SET record = ?2 WHERE id = ?1", params).map(drop)
    }

    /// Closes an approval that is open. One that is closed stays as it is, so the first decision wins.
    pub fn close_approval(
        &self,
        id: &ApprovalId,
        state: ApprovalState,
        ruling: Option<Ruling>,
        now: Time,
    ) -> Result<()> {
        let Some(open) =
            self.unchecked_approval(id)?.filter(|approval| approval.state == ApprovalState::Open)
        else {
            return Ok(());
        };
        let parked_from = if open.is_parked(now) { Some(now) } else { None };
        let closed = Approval { state, ruling, closed_at: Some(now), parked_from, ..open };
        let params = params![id, state.name(), serde_json::to_string(&closed)?];
        self.send("UPDATE approvals SET state = ?2, record = ?3 WHERE id = ?1", params)?;
        self.learn(&BY_ID, params![id], vec![closed.clone()]);
        let topic = Topic::Approval(id.clone());
        self.discard(&topic, Notice::Requested)?;
        self.post(&topic, closed.webhook, Notice::Closed, now)
    }

    /// Like every approval that is shown or decided, it has been [checked](check) against the chain.
    pub fn approval(&self, id: &ApprovalId) -> Result<Option<Approval>> {
        self.unchecked_approval(id)?.map(|approval| self.checked(approval)).transpose()
    }

    /// The approvals whose records a query selects.
    pub(in crate::ledger) fn approvals(&self, sql: &str, params: Params<'_>) -> Result<Vec<Approval>> {
        let approvals = self.records(sql, params)?.into_iter();
        approvals.map(|approval| self.checked(self.with_news_of_caller(approval)?)).collect()
    }

    /// The row as it is. That is for writing back, since a row that was changed must stay so for `receipts verify` to
    /// find. It is also for a step that has the approval checked at another point, since a check reads and hashes
    /// the ask's receipts, and costs several times the read.
    pub fn unchecked_approval(&self, id: &ApprovalId) -> Result<Option<Approval>> {
        let approval = self.look_up(&BY_ID, params![id])?.pop();
        // Another approval's record, copied into this row, must not pass the check as that other approval.
        approval.map(|approval| self.with_news_of_caller(Approval { id: id.clone(), ..approval })).transpose()
    }

    fn with_news_of_caller(&self, mut approval: Approval) -> Result<Approval> {
        if approval.state == ApprovalState::Open {
            // Its caller was there when it opened.
            let earliest = approval.created_at + Duration::from_millis(1);
            approval.parked_from = self.parked_from(&approval.flight)?.map(|from| from.max(earliest));
        }
        Ok(approval)
    }

    /// Notes that a caller has come for an ask that was approved while it was parked.
    pub fn unpark_approval(&self, id: &ApprovalId, now: Time) -> Result<()> {
        let Some(parked) = self.unchecked_approval(id)? else { return Ok(()) };
        self.revise_approval(&Approval { resumed_at: parked.resumed_at.or(Some(now)), ..parked })
    }

    /// The approvals that can still be decided, oldest first.
    pub fn open_approvals(&self, now: Time, limit: usize) -> Result<Vec<Approval>> {
        let sql =
            "SELECT record FROM approvals WHERE state = 'open' AND expires > ?1 ORDER BY created LIMIT ?2";
        self.approvals(sql, params![now, int(limit)])
    }

    /// The last of those approvals.
    pub fn newest_open_approval(&self, now: Time) -> Result<Option<Approval>> {
        let sql = "SELECT record FROM approvals WHERE state = 'open' AND expires > ?1 ORDER BY created DESC LIMIT 1";
        Ok(self.approvals(sql, params![now])?.pop())
    }

    /// The ids of those approvals.
    pub fn open_approval_ids(&self, now: Time) -> Result<Vec<ApprovalId>> {
        self.rows(
            "SELECT id FROM approvals WHERE state = 'open' AND expires > ?1 ORDER BY created",
            params![now],
            |row| row.get(0),
        )
    }
}
