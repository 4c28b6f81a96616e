//! Opening approvals.

use super::receipt::message;
use super::transition::Transition;
use crate::config::Phase;
use crate::flight::{Ask, Consent, Counted, Effect, LedgerWrite, Stage};
use crate::id::{Digest, GrantId};
use crate::ledger::{Approval, ApprovalState, Detail, ReceiptEvent};
use crate::policy::{Action, Route};
use crate::wire::Kind;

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
                quorum: approval.quorum,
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

    /// An approval of the ask as it stands, with no votes.
    pub(super) fn approval(&self, ask: &Ask, phase: Phase) -> Approval {
        let (flight, profile, answer) = (&*self.flight, &ask.profile, ask.answer.as_ref());
        let name = Digest::of_parts([
            flight.session.as_str(),
            ask.id.as_str(),
            phase.name(),
            &ask.revision.to_string(),
        ]);
        let findings = ask.latest_findings();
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
            quorum: findings.quorum(&self.terms.policy),
            votes: Vec::new(),
            answer: None,
            is_revised: false,
        }
    }
}
