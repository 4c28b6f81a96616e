//! Runs the asks that providers answer. It is a task of its own, so that a slow model outlasts a hold.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::sync::Notify;

use super::consent::Permit;
use super::desk::Desk;
use super::flight::{Answer, Ask, Flight, Stage};
use super::machine::{Event, Generated};
use super::{Gate, is_quick, off_path};
use crate::config::{Offer, Phase, Terms};
use crate::cost::{Cost, Metered, Tokens};
use crate::ledger::{LedgerError, Result};
use crate::policy::routing::{Need, price_of_answer};
use crate::policy::{self, CheckedAnswer, Route};
use crate::provider::{CacheKey, Failure, Prompt};
use crate::wire::{Node, Reason, Refusal};

/// The calls that one transaction has cleared.
pub struct Run {
    flight: Flight,
    terms: Arc<Terms>,
    /// With each ask's place in the flight.
    permits: Vec<(usize, Permit)>,
    changed: Arc<Notify>,
}

#[derive(Clone)]
enum Outcome {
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

impl Desk<'_> {
    /// The calls to make, once this transaction is committed.
    pub(super) fn run(&self) -> Result<Option<Run>> {
        if !self.calls {
            return Ok(None);
        }
        let mut permits = Vec::new();
        for (index, ask) in self.flight.asks.iter().enumerate().filter(|(_, ask)| ask.awaits(Route::Provider))
        {
            let params = self
                .content(ask.profile.digest)?
                .ok_or_else(|| LedgerError::Record(format!("{} has no prompt", ask.id)))?;
            permits.push((index, Permit::new(ask, params)));
        }
        let changed = Arc::default();
        self.tx.watch(self.flight.asks.iter().map(|ask| &ask.id), &changed)?;
        Ok(Some(Run { flight: self.flight.clone(), terms: Arc::clone(&self.terms), permits, changed }))
    }

    fn generated(&mut self, mut ask: Ask, params: &Bytes, outcome: Outcome) -> Result<Generated> {
        self.contents.insert(ask.profile.digest, params.clone());
        Ok(match outcome {
            Outcome::Failed(refusal, cost) => Generated::Failed(refusal, cost),
            Outcome::Answered { mut checked, cost, usage, is_cached } => {
                match self.vet_answer(&ask, &mut checked, cost)? {
                    Ok(review) => {
                        let consent =
                            self.standing_consent(&ask, Phase::Response, checked.model.as_ref(), review)?;
                        self.contents.insert(checked.digest, checked.result.clone());
                        Generated::Answer(
                            Box::new(Answer { given: None, usage, is_cached, ..Answer::from(&*checked) }),
                            cost,
                            consent,
                        )
                    }
                    Err(refusal) => Generated::Failed(refusal, cost),
                }
            }
            Outcome::Unbilled(refusal) => {
                let Some(routed) = ask.profile.routed.take() else {
                    return Ok(Generated::Failed(refusal, Cost::default()));
                };
                let failed = routed.need.failed.iter().cloned().chain(routed.model).collect();
                ask.profile.need = Some(Box::new(Need { failed, approved: None, ..routed.need }));
                match self.vet_request(&mut ask, params, &[])? {
                    Ok(review) => {
                        let consent =
                            self.standing_consent(&ask, Phase::Request, ask.profile.model(), review)?;
                        // Held until the machine takes the new route, so that the flight's other asks cannot count on it too.
                        self.apply(Event::Reserved(ask.id.clone(), ask.profile.ceiling))?;
                        Generated::Rerouted(Box::new(ask.profile), consent)
                    }
                    Err(_) => Generated::Failed(refusal, Cost::default()),
                }
            }
        })
    }
}

impl Gate {
    pub(super) async fn run(self: Arc<Self>, run: Run) {
        let calls = run
            .permits
            .iter()
            .filter_map(|(index, permit)| Some((*index, run.flight.asks.get(*index)?, permit)));
        let outcomes = join_all(calls.map(|(index, ask, permit)| {
            let called = self.call(&run, ask, permit);
            async move { (index, ask.clone(), permit.params().clone(), called.await) }
        }));
        let outcomes = tokio::select! {
            outcomes = outcomes => outcomes,
            () = self.called_off(&run) => return,
        };
        let (gate, id) = (Arc::clone(&self), run.flight.id.clone());
        let patience = run.flight.deadline.since(self.clock.now());
        let recorded = self.ledger.write_patiently(patience, move |tx| {
            let Some(flight) = tx.flight::<Flight>(&id)?.filter(|flight| flight.stage == Stage::Calling)
            else {
                return Ok(());
            };
            let mut desk = Desk::open(&gate, tx, flight)?;
            let generated = outcomes
                .into_iter()
                .map(|(index, ask, params, outcome)| Ok((index, desk.generated(ask, &params, outcome)?)));
            let generated = generated.collect::<Result<_>>()?;
            desk.apply(Event::Generated(generated))?;
            desk.save()
        });
        if let Err(error) = recorded.await {
            tracing::error!(server = %run.flight.asker.server, "a model's answer is lost, and its ask will time out: {error}");
        }
    }

    /// Completes when the flight has ended without these answers: cancelled, revoked or timed out.
    async fn called_off(&self, run: &Run) {
        loop {
            run.changed.notified().await;
            let (id, changed) = (run.flight.id.clone(), Arc::clone(&run.changed));
            let is_wanted = self.ledger.read(move |tx| {
                let Some(flight) = tx.flight::<Flight>(&id)?.filter(|flight| flight.stage == Stage::Calling)
                else {
                    return Ok(false);
                };
                tx.watch(flight.asks.iter().map(|ask| &ask.id), &changed).map(|()| true)
            });
            if matches!(is_wanted.await, Ok(false)) {
                return;
            }
        }
    }

    async fn call(&self, run: &Run, ask: &Ask, permit: &Permit) -> Outcome {
        let (terms, profile) = (&run.terms, &ask.profile);
        let route =
            profile.routed.as_ref().and_then(|routed| Some((routed, terms.offer(routed.model.as_ref()?)?)));
        let (Some((routed, offer)), Ok(params)) = (route, Node::parse(permit.params())) else {
            return Outcome::Failed(Reason::NoModel.because("the ask has no route"), Cost::default());
        };
        let prompt = Prompt::read(&params, routed.need.output(&offer.model))
            .within(run.flight.lap_context(ask, false));
        let cache =
            terms.policy.sampling.cache.map(|lifetime| (cache_key(&run.flight, offer, &params), lifetime.0));
        let cached = cache
            .as_ref()
            .and_then(|(key, lifetime)| self.providers.cache.get(key, self.clock.now().before(*lifetime)));
        let is_cached = cached.is_some();
        let completion = match cached {
            Some(completion) => completion,
            None => match self.providers.complete(offer, &prompt, terms.limits.ask.0).await {
                Ok(completion) => completion,
                Err(failure) => return failed(&failure, offer, profile.ceiling),
            },
        };

        let price = price_of_answer(&offer.model, completion.model.as_deref(), &terms.models);
        // No prompt is empty. A server that reports it so has not counted, and would never fill a budget.
        let usage = completion.usage.filter(|usage| !is_cached && usage.input > Tokens(0));
        let cost = match usage {
            Some(usage) => usage.cost(price),
            None if is_cached => Cost::new(Tokens(0), Tokens(0), price),
            None => Cost::new(routed.need.input(&offer.model), routed.need.output(&offer.model), price),
        };
        let Some(result) = completion.to_result(&prompt, &offer.model.name) else {
            return Outcome::Failed(
                Reason::InvalidAnswer.because("the model wrote a tool's input that is no JSON object"),
                cost,
            );
        };
        let (terms, own) = (Arc::clone(terms), profile.clone());
        match off_path(is_quick(profile.kind, &result), move || policy::check_answer(&terms, &own, &result))
            .await
        {
            Ok(mut checked) => {
                if cost.tokens > profile.ceiling.tokens || cost.usd > profile.ceiling.usd {
                    checked.findings.warnings.push("the provider charged more than the ceiling".to_owned());
                }
                if let Some((key, _)) = cache.filter(|_| !is_cached) {
                    self.providers.cache.insert(key, completion, self.clock.now());
                }
                Outcome::Answered { checked: Box::new(checked), cost, usage, is_cached }
            }
            Err(refusal) => Outcome::Failed(refusal, cost),
        }
    }
}

fn cache_key(flight: &Flight, offer: &Offer, params: &Node<'_>) -> CacheKey {
    CacheKey {
        server: flight.asker.server.clone(),
        principal: flight.asker.principal.clone(),
        model: offer.model.id().to_owned(),
        endpoint: offer.endpoint,
        digest: params.digest_without(&["_meta"]),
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
