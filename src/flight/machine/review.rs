//! Opening approvals, and what their decisions do.

use super::receipt::{message, with_cost};
use super::transition::Transition;
use crate::config::Phase;
use crate::flight::{Answer, Ask, Caller, Change, Consent, Counted, Effect, LedgerWrite, Stage, Verdict};
use crate::id::{ApprovalId, Digest, GrantId};
use crate::ledger::{Approval, ApprovalState, Detail, ReceiptEvent, Ruling};
use crate::policy::{Action, Route};
use crate::wire::{Kind, Reason};

impl Transition<'_> {
    /// Gives an ask the consent that it has for `phase`, or opens the approval that it needs.
    pub(super) fn seek(&mut self, index: usize, phase: Phase, consent: Consent) {
        let consent = if consent != Consent::NEEDED {
            consent
        } else if self.terms.policy.observes() {
            self.record(index, ReceiptEvent::WouldReview, Detail { phase: Some(phase), ..Detail::default() });
            let Some(kind) = self.ask(index).map(|ask| ask.profile.kind()) else { return };
            let counted =
                Counted { reason: Some(phase.name()), ..self.counted(kind, ReceiptEvent::WouldReview) };
            self.write(LedgerWrite::Tally(Box::new(counted)));
            Consent::Observed
        } else {
            let Some(approval) = self.ask(index).map(|ask| self.approval(ask, phase)) else { return };
            let id = approval.id.clone();
            let detail = Detail {
                phase: Some(phase),
                approval: Some(id.clone()),
                revision: Some(approval.revision),
                seal: Some(approval.seal()),
                ..Detail::default()
            };
            self.effects.push(Effect::OpenApproval(Box::new(approval)));
            self.record(index, ReceiptEvent::ReviewRequested, detail);
            Consent::Awaited(Some(id))
        };
        if let Some(ask) = self.flight.asks.get_mut(index) {
            ask.consent = consent;
        }
    }

    /// An ask that a revoked grant covered may still be waiting for another ask. It needs a review after all.
    pub(super) fn ungrant(&mut self, grant: GrantId) {
        let granted = Consent::Grant(grant);
        for index in self.open_indexes() {
            let Some(ask) = self.flight.asks.get_mut(index) else { continue };
            if ask.answer_consent.as_ref() == Some(&granted) {
                ask.answer_consent = Some(Consent::NEEDED);
                self.effects.push(Effect::Save);
            } else if ask.consent == granted && ask.answer_consent.is_none() {
                match self.flight.stage {
                    Stage::Review(phase) => self.seek(index, phase, Consent::NEEDED),
                    // The host's turn comes after the providers', and its review opens then.
                    Stage::Calling if ask.awaits(Route::Host) => {
                        ask.consent = Consent::NEEDED;
                        self.effects.push(Effect::Save);
                    }
                    _ => {}
                }
            }
        }
    }

    pub(super) fn unpark_approvals(&mut self) {
        for ask in &self.flight.asks {
            if let Consent::Approval(approval, _) = &ask.consent {
                self.effects.push(Effect::Write(LedgerWrite::Unpark(approval.clone())));
            }
        }
    }

    /// Has a reviewer answer a form or a link that the host cancelled with nobody at its keyboard.
    pub(super) fn pass_to_approver(&mut self, index: usize) {
        let Some(ask) = self.flight.asks.get_mut(index) else { return };
        ask.profile.route = Route::Approver;
        ask.revision += 1;
        let detail = Detail {
            route: Some(Route::Host),
            action: Some(Action::Cancel),
            ..message("the host cancelled it too quickly for a person, so a reviewer is asked")
        };
        self.record(index, ReceiptEvent::Answered, detail);
        self.seek(index, Phase::Request, Consent::NEEDED);
    }

    fn approval(&self, ask: &Ask, phase: Phase) -> Approval {
        let (flight, profile, answer) = (&*self.flight, &ask.profile, ask.answer.as_ref());
        let name = Digest::of_parts([
            flight.session.as_str(),
            ask.id.as_str(),
            phase.name(),
            &ask.revision.to_string(),
        ]);
        let findings = answer.map_or(&profile.findings, |answer| &answer.findings);
        let summary = match (phase, profile.kind()) {
            (Phase::Request, Kind::Sampling | Kind::Elicitation) | (_, Kind::Tool) => {
                format!("{} {}", flight.asker.server, profile.summary)
            }
            (Phase::Response, Kind::Sampling) => {
                format!("{} is about to receive the model's answer", flight.asker.server)
            }
            (Phase::Response, Kind::Elicitation) => {
                format!("{} is about to receive the user's answer", flight.asker.server)
            }
        };
        Approval {
            id: format!("apr_{}", name.short(32)).into(),
            flight: flight.id.clone(),
            ask: ask.id.clone(),
            session: flight.session.clone(),
            server: flight.asker.server.clone(),
            principal: flight.asker.principal.clone(),
            cause: flight.asker.cause.clone(),
            kind: profile.kind(),
            class: profile.class.clone(),
            route: profile.route,
            phase,
            revision: ask.revision,
            summary,
            warnings: findings.warnings.clone(),
            changes: findings.changes.clone(),
            model: answer.map_or(profile.model(), |answer| answer.model.as_ref()).cloned(),
            ceiling: profile.ceiling(),
            round: ask.position.round,
            digest: ask.latest_digest(),
            request_digest: profile.digest,
            created_at: self.now,
            expires_at: flight.deadline,
            webhook: self.terms.webhook,
            trace: flight.next_span(ask),
            state: ApprovalState::Open,
            closed_at: None,
            parked_from: None,
            resumed_at: None,
            ruling: None,
        }
    }

    pub(super) fn decide(&mut self, phase: Phase, approval: &ApprovalId, verdict: Verdict, ruling: Ruling) {
        let Some((index, _)) = self.open().find(|(_, ask)| ask.consent.open_approval() == Some(approval))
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
        let state = if matches!(verdict, Verdict::Decline) {
            ApprovalState::Declined
        } else {
            ApprovalState::Approved
        };
        let scope = Some(ruling.scope);
        self.write(LedgerWrite::CloseApproval(approval.clone(), state, Some(ruling)));
        match verdict {
            Verdict::Approve(change) => self.approve(index, approval, *change, Detail { scope, ..detail }),
            Verdict::Decline => self.decline(index, phase, detail),
        }
    }

    fn approve(&mut self, index: usize, approval: &ApprovalId, change: Change, mut detail: Detail) {
        let Some(ask) = self.flight.asks.get_mut(index) else { return };
        let mut own_answer = None;
        let mut edit = None;
        if let Some(edited) = change.request {
            edit = Some((ask.profile.digest, edited.digest));
            ask.revise(edited);
        }
        match (&mut ask.answer, change.answer) {
            (Some(answer), Some(edited)) => {
                edit = Some((answer.digest, edited.digest));
                *answer = Answer {
                    given: answer.given,
                    model: answer.model.take(),
                    reasoning: answer.reasoning,
                    ..edited
                };
            }
            (_, answer) => own_answer = answer.map(|answer| Answer { given: None, ..answer }),
        }
        if let Some((before, after)) = edit {
            ask.revision += 1;
            detail.digest_before = Some(before);
            detail.digest_after = Some(after);
        }
        let approved = own_answer.as_ref().map_or(ask.latest_digest(), |answer| answer.digest);
        ask.consent = Consent::Approval(approval.clone(), approved);
        detail.revision = Some(ask.revision);
        detail.grant = change.grant;

        // An edit of a request changes the most that it can cost.
        let is_unanswered = ask.answer.is_none();
        let (ceiling, charged) = (ask.profile.ceiling(), ask.charged);
        if is_unanswered && ceiling != charged {
            detail = with_cost(ask.profile.kind(), ceiling, detail);
            self.reserve(index, ceiling);
        }
        self.record(index, ReceiptEvent::Approved, detail);
        if is_unanswered && edit.is_some() {
            self.record_route(index);
        }
        if let Some(answer) = own_answer {
            self.keep_answer(index, answer, charged, None);
            self.drop_if_stranded();
        }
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
