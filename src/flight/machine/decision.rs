//! What a decision does: an approval, a vote toward a quorum, or a decline.

use super::receipt::with_cost;
use super::transition::Transition;
use crate::config::Phase;
use crate::flight::{Answer, Ballot, Caller, Change, Consent, LedgerWrite, Verdict};
use crate::id::{ApprovalId, Digest};
use crate::ledger::{Approval, ApprovalState, Detail, ReceiptEvent, Ruling, Vote};
use crate::wire::{Kind, Reason};

impl Transition<'_> {
    pub(super) fn decide(&mut self, phase: Phase, approval: &ApprovalId, verdict: Verdict, ruling: Ruling) {
        let Some((index, ask)) = self.open().find(|(_, ask)| ask.consent.open_approval() == Some(approval))
        else {
            return;
        };
        let detail = Detail {
            phase: Some(phase),
            approval: Some(approval.clone()),
            actor: Some(ruling.actor.clone()),
            by: ruling.by.clone(),
            message: ruling.reason.clone(),
            changes: if ruling.changes.is_empty() { None } else { Some(ruling.changes.clone()) },
            ..Detail::default()
        };
        match verdict {
            Verdict::Approve(change) if change.quorum(ask, &self.terms.policy).is_some() => {}
            Verdict::Approve(change) => self.approve(index, approval, *change, ruling, detail),
            Verdict::Vote { vote, change, row } => {
                self.count_vote(index, *row, *vote, *change, ruling, detail);
            }
            Verdict::Decline => {
                self.write(LedgerWrite::CloseApproval(
                    approval.clone(),
                    ApprovalState::Declined,
                    Some(ruling),
                ));
                self.decline(index, phase, detail);
            }
        }
    }

    fn count_vote(
        &mut self,
        index: usize,
        row: Approval,
        vote: Vote,
        change: Change,
        ruling: Ruling,
        detail: Detail,
    ) {
        let scope = Some(vote.scope);
        let Some(ask) = self.ask(index) else { return };
        let Some(ballot) = change.count(ask, &self.terms.policy, vote) else { return };
        let is_unchanged = |before: &Ballot| before.votes == ballot.votes && before.quorum == ballot.quorum;
        if change.replaces(ask).is_none() && ask.ballot.as_deref().is_some_and(is_unchanged) {
            return;
        }
        let row = Approval { quorum: Some(ballot.quorum), votes: ballot.votes.clone(), ..row };
        let detail = Detail { quorum: row.quorum, voters: Some(row.voters()), ..detail };
        if ballot.is_met() {
            let id = row.id.clone();
            self.write(LedgerWrite::ReviseApproval(Box::new(row)));
            self.approve(
                index,
                &id,
                Change { answer: change.answer.or(ballot.answer), ..change },
                ruling,
                detail,
            );
        } else {
            self.keep_vote(index, row, ballot, change, Detail { scope, ..detail });
        }
    }

    /// Records a vote that is not the last. What it brings takes effect now, so that the next voter sees it.
    fn keep_vote(
        &mut self,
        index: usize,
        mut row: Approval,
        ballot: Ballot,
        change: Change,
        mut detail: Detail,
    ) {
        let replaced = self.ask(index).and_then(|ask| change.replaces(ask));
        let is_request_edited = replaced.is_some() && change.request.is_some();
        if let Some(digests) = replaced {
            detail = self.replace(index, change, digests, detail);
        }
        let Some(ask) = self.ask(index) else { return };
        let Approval {
            class,
            revision,
            summary,
            warnings,
            changes,
            ceiling,
            round,
            digest,
            request_digest,
            ..
        } = self.approval(ask, row.phase);
        row = Approval {
            class,
            revision,
            summary,
            warnings,
            changes,
            ceiling,
            round,
            digest,
            request_digest,
            ..row
        };
        row.is_revised |= replaced.is_some();
        if let Some(answer) = &ballot.answer {
            row.answer = Some(answer.digest);
            row.digest = Digest::of_parts([request_digest, answer.digest]);
            // The answer was judged with the request's warnings before its own.
            row.warnings.clone_from(&answer.findings.warnings);
            row.changes.extend_from_slice(&answer.findings.changes);
        }
        let detail =
            Detail { revision: Some(revision), answer_digest: row.answer, seal: Some(row.seal()), ..detail };
        if let Some(ask) = self.flight.asks.get_mut(index) {
            ask.ballot = Some(Box::new(ballot));
        }
        self.write(LedgerWrite::ReviseApproval(Box::new(row)));
        self.record(index, ReceiptEvent::Voted, detail);
        if is_request_edited {
            self.record_route(index);
        }
    }

    fn approve(
        &mut self,
        index: usize,
        approval: &ApprovalId,
        change: Change,
        ruling: Ruling,
        detail: Detail,
    ) {
        let Some(ask) = self.ask(index) else { return };
        let (is_unanswered, charged) = (ask.answer.is_none(), ask.charged);
        let own_answer = if is_unanswered { change.answer.clone() } else { None };
        let edit = match (&change.request, &change.answer) {
            (Some(request), _) => Some((ask.profile.digest, request.digest)),
            (None, Some(response)) if !is_unanswered => Some((ask.latest_digest(), response.digest)),
            (None, _) => None,
        };
        let mut detail = Detail { scope: Some(ruling.scope), grant: change.grant.clone(), ..detail };
        self.write(LedgerWrite::CloseApproval(approval.clone(), ApprovalState::Approved, Some(ruling)));
        if let Some(digests) = edit {
            detail = self.replace(index, change, digests, detail);
        }

        let Some(ask) = self.flight.asks.get_mut(index) else { return };
        let approved = own_answer.as_ref().map_or(ask.latest_digest(), |answer| answer.digest);
        ask.consent = Consent::Approval(approval.clone(), approved);
        ask.ballot = None;
        detail.revision = Some(ask.revision);
        self.record(index, ReceiptEvent::Approved, detail);
        if is_unanswered && edit.is_some() {
            self.record_route(index);
        }
        if let Some(answer) = own_answer {
            self.keep_answer(index, Answer { given: None, ..answer }, charged, None);
            self.drop_if_stranded();
        }
    }

    /// Makes a reviewer's content the ask's next revision, and adds that to the `detail` of the decision's receipt.
    fn replace(
        &mut self,
        index: usize,
        change: Change,
        (before, after): (Digest, Digest),
        detail: Detail,
    ) -> Detail {
        let detail = Detail { digest_before: Some(before), digest_after: Some(after), ..detail };
        let Some(ask) = self.flight.asks.get_mut(index) else { return detail };
        ask.revision += 1;
        if let Some(edited) = change.request {
            ask.revise(edited);
        }
        if let (Some(answer), Some(edited)) = (&mut ask.answer, change.answer) {
            *answer = Answer {
                given: answer.given,
                model: answer.model.take(),
                reasoning: answer.reasoning,
                ..edited
            };
        }
        // An edit of a request changes the most that it can cost.
        let (kind, ceiling) = (ask.profile.kind(), ask.profile.ceiling());
        if ask.answer.is_some() || ceiling == ask.charged {
            return detail;
        }
        self.reserve(index, ceiling);
        with_cost(kind, ceiling, detail)
    }

    fn decline(&mut self, index: usize, phase: Phase, detail: Detail) {
        self.record(index, ReceiptEvent::Declined, detail.clone());
        let Some(kind) = self.ask(index).map(|ask| ask.profile.kind()) else { return };
        // A server is never told a reviewer's reason. The host's model is, so that it can do better.
        let refusal = Reason::Declined.because(match (kind, &detail.message) {
            (Kind::Sampling | Kind::Elicitation, _) => format!("a reviewer declined the {phase}"),
            (Kind::Tool, None) => "a reviewer declined the call".to_owned(),
            (Kind::Tool, Some(reason)) => format!("a reviewer declined the call, and said: {reason}"),
        });
        let detail = Detail { message: None, ..detail };
        if self.flight.carrier.expects_answer()
            && let Some(ask) = self.flight.asks.get_mut(index)
            && let Some(no) = kind.answer_when_declined()
        {
            // No is an answer here, so the flight goes on without this ask.
            let given = ask.answer.as_ref().and_then(|answer| answer.given);
            ask.answer = Some(Answer { given, ..Answer::own(no) });
            let detail =
                Detail { reason: Some(refusal.reason), message: Some(refusal.to_string()), ..detail };
            self.end(index, ReceiptEvent::Refused, detail);
            return;
        }
        let fingerprint = self.flight.fingerprint;
        self.refuse(refusal, Some(index), ApprovalState::Withdrawn, &detail);
        // A caller that is not here has not heard the decision. With the fingerprint, its next try finds this
        // flight and is told, and so nobody is asked twice.
        if !matches!(self.flight.caller, Caller::Here(_)) {
            self.flight.fingerprint = fingerprint;
        }
    }
}
