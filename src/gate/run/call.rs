//! One ask's call to its provider, or to the cache, and what that cost.

use std::sync::Arc;

use super::Run;
use crate::config::{Offer, Terms};
use crate::cost::{Cost, Metered, Tokens};
use crate::gate::consent::Permit;
use crate::gate::flight::Ask;
use crate::gate::{Gate, is_quick, off_path};
use crate::policy::routing::{Need, is_same_model, price_of_answer};
use crate::policy::{self, CheckedAnswer, Profile};
use crate::provider::{CacheKey, Call, Completion, Failure};
use crate::wire::{Reason, Refusal};

#[derive(Clone)]
pub enum Outcome {
    Answered {
        checked: Box<CheckedAnswer>,
        cost: Cost,
        usage: Option<Metered>,
        is_cached: bool,
    },
    /// Nothing was billed, so another model may be tried.
    Unbilled(Refusal),
    Failed(Refusal, Cost),
}

impl Outcome {
    pub fn cost(&self) -> Cost {
        match self {
            Self::Answered { cost, .. } | Self::Failed(_, cost) => *cost,
            Self::Unbilled(_) => Cost::default(),
        }
    }
}

impl Run {
    /// Where the answer to this ask is cached, if answers are.
    pub(super) fn cache_key(&self, ask: &Ask) -> Option<CacheKey> {
        self.terms.policy.sampling.cache?;
        let offer = self.terms.offer(ask.profile.model()?)?;
        Some(CacheKey {
            server: self.flight.asker.server.clone(),
            principal: self.flight.asker.principal.clone(),
            model: offer.model.id().to_owned(),
            endpoint: offer.endpoint,
            digest: ask.profile.fingerprint,
        })
    }
}

impl Gate {
    pub(super) async fn call(
        self: &Arc<Self>,
        run: &Run,
        index: usize,
        ask: &Ask,
        permit: &Permit,
    ) -> Outcome {
        let (terms, profile) = (&run.terms, &ask.profile);
        let route =
            profile.routed.as_ref().and_then(|routed| Some((routed, terms.offer(routed.model.as_ref()?)?)));
        let Some((routed, offer)) = route else {
            return Outcome::Failed(Reason::NoModel.because("the ask has no route"), Cost::default());
        };
        let (gate, own, params) = (Arc::clone(self), offer.clone(), permit.params().clone());
        let max_tokens = routed.need.output(&offer.model);
        let translate = move || gate.providers.translate(&own, &params, max_tokens);
        let call = match off_path(is_quick(profile.kind, permit.params()), translate).await {
            Ok(call) => call,
            Err(failure) => return failed(&failure, offer, profile.ceiling),
        };
        let asked = Asked { terms, profile, need: &routed.need, offer, call: &call };
        let (cache, key) = (&self.providers.cache, run.cache_key(ask));
        let since = terms.policy.sampling.cache.map(|lifetime| self.clock.now().before(lifetime.0));
        if let Some(completion) = key.as_ref().zip(since).and_then(|(key, since)| cache.get(key, since)) {
            return asked.outcome(&completion, true).await;
        }

        let pause = |time| self.pause(run, index, time);
        let completion = match call.send(run.flight.lap_context(ask, false), terms.limits.ask.0, pause).await
        {
            Ok(completion) => completion,
            Err(failure) => return failed(&failure, offer, profile.ceiling),
        };
        let outcome = asked.outcome(&completion, false).await;
        if let (Outcome::Answered { .. }, Some(key)) = (&outcome, key) {
            cache.insert(key, completion, self.clock.now());
        }
        outcome
    }
}

/// What a model was asked, and on what terms.
struct Asked<'a> {
    terms: &'a Arc<Terms>,
    profile: &'a Profile,
    need: &'a Need,
    offer: &'a Offer,
    call: &'a Call,
}

impl Asked<'_> {
    /// Prices and checks what the model wrote.
    async fn outcome(&self, completion: &Completion, is_cached: bool) -> Outcome {
        let (model, ceiling) = (&self.offer.model, self.profile.ceiling);
        let price = price_of_answer(model, completion.model.as_deref(), &self.terms.models);
        // No prompt is empty. A server that reports it so has not counted, and would never fill a budget.
        let usage = completion.usage.filter(|usage| !is_cached && usage.input > Tokens(0));
        let cost = match usage {
            Some(usage) if usage.output == Tokens(0) && !completion.is_empty() => {
                Cost::new(usage.input, self.need.output(model), price)
            }
            Some(usage) => usage.cost(price),
            None if is_cached => Cost::new(Tokens(0), Tokens(0), price),
            None => Cost::new(self.need.input(model), self.need.output(model), price),
        };
        let Some(result) = completion.to_result(&self.call.trim, &model.name) else {
            let why = "the model wrote a tool's input that is no JSON object";
            return Outcome::Failed(Reason::InvalidAnswer.because(why), cost);
        };
        let (terms, profile) = (Arc::clone(self.terms), self.profile.clone());
        let is_quick = is_quick(profile.kind, &result);
        let mut checked =
            match off_path(is_quick, move || policy::check_answer(&terms, &profile, &result)).await {
                Ok(checked) => Box::new(checked),
                Err(refusal) => return Outcome::Failed(refusal, cost),
            };
        let warnings = &mut checked.findings.warnings;
        if cost.tokens > ceiling.tokens || cost.usd > ceiling.usd {
            warnings.push("the provider charged more than the ceiling".to_owned());
        }
        // Any other name is warned of as an unexpected model.
        let is_dated = completion.model.as_ref().is_some_and(|name| is_same_model(model.id(), name));
        if is_dated && price != model.price {
            warnings.push("the provider answered from a dearer version of the model".to_owned());
        }
        Outcome::Answered { checked, cost, usage, is_cached }
    }
}

/// A call that may have been billed keeps its whole reservation.
fn failed(failure: &Failure, offer: &Offer, reserved: Cost) -> Outcome {
    let key = format!("providers.{}", offer.model.provider);
    match failure {
        Failure::Unbilled(_) => Outcome::Unbilled(Reason::Unavailable.because(failure).key(key)),
        Failure::Unknown(_) => Outcome::Failed(Reason::Unavailable.because(failure).key(key), reserved),
        Failure::TimedOut(_) => {
            Outcome::Failed(Reason::TimedOut.because(failure).key(key + ".timeout"), reserved)
        }
    }
}
