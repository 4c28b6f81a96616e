//! Judging a request: holding it to its model's limit, and running the rules on it.
//!
//! Rules read an ask's round and model, which only a transaction can settle. So a request is first judged on a guess
//! at those. A transaction that finds no judgement for what it settled on gives up the lock, and is tried again once
//! there is one. Each try adds a judgement, and an ask has only so many models and rounds, so the tries end.
//! No guess is made at a provider's model, so with rules each ask that a provider answers costs one try more.

use std::sync::Arc;

use bytes::Bytes;

use crate::config::{Phase, Terms};
use crate::cost::{Cost, Tokens};
use crate::gate::Gate;
use crate::id::Digest;
use crate::ledger::{Ledger, LedgerError, Tx};
use crate::policy::{self, Asker, Facts, Findings, Profile, Review, Route};
use crate::wire::{Node, Refusal, splice};

const CLIPPED: &str = "the model's max_output lowers maxTokens";

/// All that the judgement of a request depends on.
#[derive(Clone)]
pub struct RequestCase {
    pub asker: Asker,
    pub terms: Arc<Terms>,
    pub profile: Profile,
    pub params: Bytes,
    pub round: u32,
}

/// What can differ between the cases of one step, which all have the same asker and terms.
#[derive(Clone, PartialEq)]
struct CaseKey {
    digest: Digest,
    findings: Findings,
    route: Route,
    model: Option<String>,
    ceiling: Cost,
    round: u32,
}

/// A request that no rule refuses.
#[derive(Clone)]
pub struct JudgedRequest {
    /// As they will be sent.
    pub params: Bytes,
    pub review: Review,
    digest: Digest,
    max_tokens: Option<Tokens>,
    findings: Findings,
}

impl JudgedRequest {
    /// Brings an ask's profile in line with the params.
    pub fn amend(&self, profile: &mut Profile) {
        profile.digest = self.digest;
        profile.findings.clone_from(&self.findings);
        if let (Some(sampling), Some(max_tokens)) = (profile.sampling_mut(), self.max_tokens) {
            sampling.max_tokens = max_tokens;
        }
    }
}

impl RequestCase {
    fn key(&self) -> CaseKey {
        let Self { profile, round, .. } = self;
        CaseKey {
            digest: profile.digest,
            findings: profile.findings.clone(),
            route: profile.route,
            model: profile.model().cloned(),
            ceiling: profile.ceiling(),
            round: *round,
        }
    }

    fn is_quick(&self) -> bool {
        // A tool call comes with its judgement.
        self.profile.tool().is_some()
            || (self.terms.policy.rules.is_empty() && self.new_max_tokens().is_none())
    }

    /// What its model allows, if the params say otherwise. A fall-back's model may allow more than the first did.
    fn new_max_tokens(&self) -> Option<Tokens> {
        let offer = self.terms.offer(self.profile.model()?)?;
        let allowed = self.profile.routed()?.need.max_tokens_for(&offer.model);
        if allowed == self.profile.sampling()?.max_tokens { None } else { Some(allowed) }
    }

    fn judge(mut self) -> Result<JudgedRequest, Refusal> {
        let max_tokens = self.new_max_tokens();
        if let Some(max_tokens) = max_tokens {
            self.set_max_tokens(max_tokens)?;
        }
        let mut findings = self.profile.findings.clone();
        let facts = Facts {
            asker: &self.asker,
            profile: &self.profile,
            phase: Phase::Request,
            request: &self.params,
            response: None,
            round: self.round,
            cost: self.profile.ceiling(),
            allowed_earlier: false,
        };
        let review = match self.profile.tool() {
            Some(tool) => tool.review,
            None => policy::review(&self.terms.policy, &facts, &mut findings)?,
        };
        Ok(JudgedRequest { params: self.params, review, digest: self.profile.digest, max_tokens, findings })
    }

    /// The limit goes into the params, so that an approval shows and binds what is sent.
    fn set_max_tokens(&mut self, sent: Tokens) -> Result<(), Refusal> {
        self.params = splice::set(&self.params, &["maxTokens"], sent.to_string());
        self.profile.digest = Node::parse(&self.params)?.digest();
        let asked = self.profile.routed().map_or(sent, |routed| routed.need.max_tokens);
        let changes = &mut self.profile.findings.changes;
        changes.retain(|change| !change.starts_with(CLIPPED));
        if sent < asked {
            changes.push(format!("{CLIPPED} from {asked} to {sent}"));
        }
        Ok(())
    }
}

/// The judgements that were made for one step.
#[derive(Clone, Default)]
pub struct Judgements(Vec<(CaseKey, Result<JudgedRequest, Refusal>)>);

/// Why a transaction keeps nothing.
pub enum Abort<E> {
    /// It is to be tried again, when this has been judged.
    Unjudged(Box<RequestCase>),
    Failed(E),
}

impl<E: From<LedgerError>> From<LedgerError> for Abort<E> {
    fn from(error: LedgerError) -> Self {
        Self::Failed(error.into())
    }
}

impl Judgements {
    /// Judges a case now, however long that takes.
    pub fn add(&mut self, case: RequestCase) -> Result<JudgedRequest, Refusal> {
        let key = case.key();
        let judged = case.judge();
        self.0.push((key, judged.clone()));
        judged
    }

    /// Judges a case ahead of its transaction, unless that would be wasted: because it is quick, or because its model
    /// has yet to be chosen.
    pub fn anticipate(&mut self, case: RequestCase) {
        if !case.is_quick() && case.profile.route != Route::Provider {
            drop(self.add(case));
        }
    }

    /// For use in a transaction. `None` if the case has not been judged, and is too slow to judge there.
    pub fn find(&self, case: &RequestCase) -> Option<Result<JudgedRequest, Refusal>> {
        if case.is_quick() {
            return Some(case.clone().judge());
        }
        let key = case.key();
        self.0.iter().find(|(known, _)| *known == key).map(|(_, judged)| judged.clone())
    }
}

impl Gate {
    /// Adds the judgement that a transaction lacked.
    pub(in crate::gate) async fn judge(
        &self,
        case: Box<RequestCase>,
        mut judgements: Judgements,
    ) -> Judgements {
        let add = move || {
            drop(judgements.add(*case));
            judgements
        };
        self.offload.run(add).await
    }

    /// Runs `job` in a transaction, as often as it takes to have the judgements that it needs.
    pub(in crate::gate) async fn write_judged<T, E, F>(
        &self,
        ledger: &Ledger,
        mut judgements: Judgements,
        job: F,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<LedgerError> + Send + 'static,
        F: Fn(&Tx<'_>, &Judgements) -> Result<T, Abort<E>> + Send + Sync + 'static,
    {
        let job = Arc::new(job);
        loop {
            let (job, known) = (Arc::clone(&job), judgements.clone());
            let case = match ledger.write(move |tx| job(tx, &known)).await {
                Ok(done) => return Ok(done),
                Err(Abort::Failed(error)) => return Err(error),
                Err(Abort::Unjudged(case)) => case,
            };
            judgements = self.judge(case, judgements).await;
        }
    }
}
