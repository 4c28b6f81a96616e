//! Recording a decision.

use std::sync::Arc;

use super::proposal::{Proposal, brings_content, invalid};
use super::standing::{Standing, Submission};
use crate::approval::{Choice, DecideError, Decider, Decision, Reviewer};
use crate::config::Phase;
use crate::flight::{Answer, Change, Event, Verdict};
use crate::gate::Gate;
use crate::gate::assess::{Halt, grant_key};
use crate::gate::prepare::{Abort, Judgements};
use crate::gate::transaction::FlightTx;
use crate::id::{ApprovalId, GrantId};
use crate::ledger::{Approval, Grant, Ruling, Scope, Tx};

impl Decider for Arc<Gate> {
    async fn decide(
        &self,
        id: ApprovalId,
        decision: Decision,
        reviewer: Reviewer,
    ) -> Result<Approval, DecideError> {
        let is_quick = !brings_content(&decision);
        let submit = move || Submission { id, content: decision.content_digest(), decision, reviewer };
        let submission = Arc::new(self.offload.run_unless(is_quick, submit).await);
        let mut proposal = match submission.decision.choice {
            Choice::Approve => self.check_approval(&submission).await?,
            Choice::Decline => Proposal::default(),
        };
        let (gate, judgements) = (Arc::clone(self), std::mem::take(&mut proposal.judgements));
        let (id, about) = (submission.id.clone(), proposal.about.take());
        let ledger = self.ledger.foreseeing(move |tx| {
            tx.foresee_approval(&id)?;
            about.iter().try_for_each(|(flight, ask)| tx.foresee_review(flight, ask))
        });
        self.write_judged(&ledger, judgements, move |tx, judgements| {
            commit(&gate, tx, &submission, &proposal, judgements)
        })
        .await
    }
}

fn commit(
    gate: &Gate,
    tx: &Tx<'_>,
    submission: &Submission,
    proposal: &Proposal,
    judgements: &Judgements,
) -> Result<Approval, Abort<DecideError>> {
    let now = gate.clock.now();
    let (approval, flight) = match submission.standing(tx, tx.approval(&submission.id)?, now)? {
        Standing::Open(approval, flight) => (approval, flight),
        Standing::Repeat(approval) => return Ok(*approval),
        Standing::Rejected(error) => return Err(Abort::Failed(error)),
    };
    let mut open = FlightTx::open_at(gate, tx, *flight, now)?;
    let mut ruling = submission.ruling(&approval);
    let verdict = match submission.decision.choice {
        // A person's "no" is an answer, which a flight keeps like any other.
        Choice::Decline if approval.kind.is_answered_by_person() => Verdict::Decline,
        Choice::Decline => {
            // A refusal is kept for the same call's next try only if the caller is known not to have heard it.
            open.notice_dead_caller()?;
            Verdict::Decline
        }
        Choice::Approve if proposal.revision != Some(approval.revision) => {
            return Err(Abort::Failed(DecideError::Revised));
        }
        Choice::Approve => open.approve(&approval, submission, proposal, judgements, &mut ruling)?,
    };
    open.notify(Event::Decided { approval: approval.id.clone(), verdict, ruling })?;
    // A row that has passed its check in this transaction need not be checked again.
    let decided =
        if approval.is_altered() { tx.approval(&approval.id)? } else { tx.unchecked_approval(&approval.id)? };
    decided.ok_or(Abort::Failed(DecideError::Unknown))
}

impl FlightTx<'_> {
    /// Holds an edited request to its budgets, keeps what the approval brings, and makes its grant unless more
    /// votes are needed.
    fn approve(
        &mut self,
        approval: &Approval,
        submission: &Submission,
        proposal: &Proposal,
        judgements: &Judgements,
        ruling: &mut Ruling,
    ) -> Result<Verdict, Abort<DecideError>> {
        let reviewed = self.flight.asks().iter().find(|ask| ask.id == approval.ask);
        let reviewed = reviewed.cloned().ok_or(Abort::Failed(DecideError::Unknown))?;
        let mut ask = reviewed.clone();
        let mut change = Change::default();
        if let Some((edited, params)) = &proposal.request {
            ask.clone_from(edited);
            let assessed =
                self.assessor().request(&mut ask, params, &[], judgements).map_err(|halt| match halt {
                    Halt::Refused(refusal) => Abort::Failed(invalid("edit", &refusal)),
                    Halt::Unjudged(case) => Abort::Unjudged(case),
                    Halt::Ledger(error) => error.into(),
                })?;
            self.contents.insert(ask.profile.digest, assessed.params);
            ruling.edited = Some(ask.profile.digest);
            ruling.changes.clone_from(&ask.profile.findings.changes);
            change.request = Some(ask.profile.clone());
        }
        if let Some(answer) = &proposal.answer {
            self.contents.insert(answer.digest, answer.result.clone());
            ruling.changes.extend_from_slice(&answer.findings.changes);
            change.answer = Some(Answer::from(answer));
            if approval.phase == Phase::Response {
                ruling.edited = Some(answer.digest);
            }
        }
        if let Some(edited) = ruling.edited {
            self.keep_reviewed(approval, edited);
        }
        let vote = ruling.to_vote(self.now);
        let ballot = change.count(&reviewed, &self.terms.policy, vote.clone());
        let quorum = ballot.as_ref().map(|ballot| ballot.quorum);
        // What it brings may have raised the quorum, or have given the approval one.
        submission.check_voter(approval, quorum).map_err(Abort::Failed)?;
        if let Some(ballot) = ballot {
            ruling.scope = if ballot.is_met() { ballot.scope() } else { Scope::Once };
        }
        // An approval can outlast its session, and a grant for a session that has ended would cover nothing.
        if ruling.scope == Scope::Session
            && self.tx.session(&approval.session)?.is_none_or(|session| session.ends <= self.now)
        {
            ruling.scope = Scope::Once;
            ruling.session_ended = true;
        }
        if ruling.scope != Scope::Once {
            change.grant = Some(self.tx.add_grant(&Grant {
                id: GrantId::mint(self.now),
                key: grant_key(self.flight.asker(), &ask, approval.phase, approval.model.as_ref()),
                tools: ask.profile.tools().to_vec(),
                scope: ruling.scope,
                session: (ruling.scope == Scope::Session).then(|| approval.session.clone()),
                approval: approval.id.clone(),
                actor: ruling.actor.clone(),
                created_at: self.now,
                quorum,
            })?);
        }
        let change = Box::new(change);
        Ok(match quorum {
            Some(_) => Verdict::Vote { vote: Box::new(vote), change, row: Box::new(approval.clone()) },
            None => Verdict::Approve(change),
        })
    }
}
