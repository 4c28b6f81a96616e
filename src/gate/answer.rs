//! The host's answers: the first time they are settled and reviewed, and after that only compared.

use std::sync::Arc;

use bytes::Bytes;

use super::desk::Desk;
use super::flight::{Answer, Ask, Consent, Stage};
use super::machine::{Event, Outcome};
use super::{Gate, is_quick, off_path, refuse};
use crate::config::{Phase, Terms};
use crate::cost::{Cost, Tokens};
use crate::id::AskId;
use crate::ledger::{self, Detail, Entry, Result};
use crate::policy::{self, Asker, CheckedAnswer, Facts, Review, Route};
use crate::wire::{Kind, Reason, Refusal};

/// What the host gave for one ask, if anything. An answer that failed its checks has still cost tokens.
pub type Given = Option<Result<CheckedAnswer, (Refusal, Tokens)>>;

impl Desk<'_> {
    pub(super) fn take_answers(&mut self, given: Vec<Given>) -> Result<Result<(), Refusal>> {
        self.apply(Event::Tick)?;
        self.contents
            .extend(given.iter().flatten().flatten().map(|checked| (checked.digest, checked.result.clone())));
        let mut pairs = self.flight.asks.iter().zip(given);
        match self.flight.stage {
            Stage::Running => {
                let outcomes = pairs.map(|(ask, given)| self.outcome(ask, given)).collect::<Result<_>>()?;
                self.apply(Event::Answered(outcomes)).map(Ok)
            }
            Stage::Review(_) | Stage::Calling | Stage::Delivered => {
                let first = |ask: &Ask| ask.answer.as_ref().and_then(|answer| answer.given);
                let is_repeat = pairs.all(|(ask, given)| {
                    given.is_none_or(|given| given.is_ok_and(|given| Some(given.given) == first(ask)))
                });
                let other = || {
                    Reason::InvalidState
                        .because("this requestState does not go with these answers; make the call again")
                };
                Ok(is_repeat.then_some(()).ok_or_else(other))
            }
            Stage::Refused(_) | Stage::Shown | Stage::Dropped => Ok(Ok(())),
        }
    }

    fn outcome(&self, ask: &Ask, given: Given) -> Result<Outcome> {
        let mut checked = match given {
            Some(Ok(checked)) => checked,
            Some(Err((refusal, output))) => return Ok(Outcome::Invalid(refusal, output)),
            None => return Ok(Outcome::Missing),
        };
        let cost = ask.profile.cost(checked.output, &self.terms.policy);
        Ok(match self.vet_answer(ask, &mut checked, cost)? {
            Ok(review) => {
                let consent = self.standing_consent(ask, Phase::Response, checked.model.as_ref(), review)?;
                Outcome::Valid(Answer::from(&checked), checked.output, consent)
            }
            Err(refusal) => Outcome::Invalid(refusal, checked.output),
        })
    }

    /// Runs the rules on an answer. The ask's warnings still stand when its answer is judged.
    pub(super) fn vet_answer(
        &self,
        ask: &Ask,
        checked: &mut CheckedAnswer,
        cost: Cost,
    ) -> Result<Result<Review, Refusal>> {
        let policy = &self.terms.policy;
        let request = if policy.rules.is_empty() { None } else { self.content(ask.profile.digest)? };
        checked.findings.warnings.splice(..0, ask.profile.findings.warnings.iter().cloned());
        let facts = Facts {
            asker: &self.flight.asker,
            profile: &ask.profile,
            phase: Phase::Response,
            request: request.as_deref().unwrap_or_default(),
            response: Some(&checked.result),
            round: ask.place.round,
            cost,
            allowed_earlier: ask.consent == Consent::Rule,
        };
        Ok(policy::review(policy, &facts, &mut checked.findings))
    }
}

impl Gate {
    /// Filters and records an answer that came with no handle, and returns it as it may be forwarded.
    pub async fn pass_stray(
        &self,
        asker: Asker,
        terms: Arc<Terms>,
        kind: Kind,
        result: Bytes,
    ) -> Result<Bytes, Refusal> {
        let for_check = Arc::clone(&terms);
        let checked = match off_path(is_quick(kind, &result), move || {
            policy::check_stray_answer(&for_check, kind, &result)
        })
        .await
        {
            Ok(checked) => checked,
            Err(refusal) => return Err(self.refuse(asker, terms, vec![(kind, None)], refusal).await),
        };
        let (clock, recorded, result) = (self.clock, asker.clone(), checked.result.clone());
        let written = self.ledger.write(move |tx| {
            let now = clock.now();
            let Asker { server, principal, cause, .. } = recorded.clone();
            let session = tx.session_for(&server, &principal, now)?;
            if session.revoked {
                return refuse::record(tx, &recorded, &terms, &[(kind, None)], super::revoke::refusal(), now)
                    .map(Err);
            }
            tx.save_terms(&terms)?;
            let (outcome, model) = (ledger::Event::Delivered, checked.model.as_deref());
            crate::telemetry::metrics()
                .inspect(|metrics| metrics.asks_ended(&server, kind, outcome.name(), None, 1));
            tx.tally(&ledger::Tally {
                time: now,
                server: &server,
                principal: &principal,
                kind,
                model,
                outcome,
                reason: None,
                asks: 1,
                cost: Cost::default(),
            })?;
            let detail = Detail {
                kind: Some(kind),
                cause,
                message: Some(
                    "the host brought this answer with no handle, so its ask is unknown".to_owned(),
                ),
                consent: Some("policy".to_owned()),
                answer_digest: Some(checked.digest),
                route: Some(Route::Host),
                model: checked.model,
                ..Detail::from(&checked.findings)
            };
            let ask = AskId::mint(now);
            let (server, principal, session, config) =
                (Some(server), Some(principal), Some(session.id), Some(terms.digest()));
            tx.append(&Entry {
                id: ask.receipt(1),
                ask: Some(ask),
                server,
                principal,
                session,
                config,
                ..Entry::new(outcome, now, detail)
            })
            .map(Ok)
        });
        written.await.unwrap_or_else(|error| Err(refuse::unavailable(&asker, &error))).map(|()| result)
    }
}
