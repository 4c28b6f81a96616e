//! Runs the asks that providers answer. It is a task of its own, so that a slow model outlasts a hold.

use std::sync::Arc;
use std::time::Duration;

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
use crate::id::FlightId;
use crate::ledger::{LedgerError, Result};
use crate::policy::routing::{Need, is_same_model, price_of_answer};
use crate::policy::{self, CheckedAnswer, Route};
use crate::provider::{CacheKey, Failure};
use crate::wire::{Reason, Refusal};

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

impl Outcome {
    fn cost(&self) -> Cost {
        match self {
            Self::Answered { cost, .. } | Self::Failed(_, cost) => *cost,
            Self::Unbilled(_) => Cost::default(),
        }
    }
}

impl Run {
    fn calls(&self) -> impl Iterator<Item = (usize, &Ask, &Permit)> {
        self.permits
            .iter()
            .filter_map(|(index, permit)| Some((*index, self.flight.asks.get(*index)?, permit)))
    }

    /// Where its answers are cached, if they are.
    fn cache_keys(&self) -> Vec<CacheKey> {
        let key = |(_, ask, _): (usize, &Ask, &Permit)| {
            self.terms.policy.sampling.cache?;
            let offer = self.terms.offer(ask.profile.model()?)?;
            Some(cache_key(&self.flight, offer, ask))
        };
        self.calls().filter_map(key).collect()
    }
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
        let outcomes = join_all(run.calls().map(|(index, ask, permit)| {
            let (gate, run) = (&self, &run);
            async move {
                let outcome = gate.call(run, index, ask, permit).await;
                // The flight may end while it waits for the others.
                if run.permits.len() > 1 {
                    gate.bill(run, index, Some(outcome.cost())).await;
                }
                (index, ask.clone(), permit.params().clone(), outcome)
            }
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
        let keys = run.cache_keys();
        if !keys.is_empty() {
            // It may wait for a reviewer, so it must not hold up a shutdown as a run does.
            tokio::spawn(self.evict_if_refused(run.flight.id.clone(), keys));
        }
    }

    /// Keeps an answer that a reviewer declined, in whichever process, from being given again.
    async fn evict_if_refused(self: Arc<Self>, id: FlightId, keys: Vec<CacheKey>) {
        let changed = Arc::<Notify>::default();
        loop {
            let (id, watcher) = (id.clone(), Arc::clone(&changed));
            let stage = self.ledger.read(move |tx| {
                let Some(flight) = tx.flight::<Flight>(&id)? else { return Ok(Stage::Dropped) };
                if !flight.is_over() {
                    tx.watch(flight.asks.iter().map(|ask| &ask.id), &watcher)?;
                }
                Ok(flight.stage)
            });
            match stage.await {
                Ok(Stage::Review(_) | Stage::Calling | Stage::Running) => changed.notified().await,
                Ok(Stage::Refused(_)) | Err(_) => break,
                Ok(Stage::Delivered | Stage::Shown | Stage::Dropped) => return,
            }
        }
        self.providers.cache.remove(&keys);
        tracing::info!("an answer that was not delivered has left the cache");
    }

    /// Records [`Event::Billed`], and returns whether that worked and the answer is still wanted.
    async fn bill(self: &Arc<Self>, run: &Run, index: usize, cost: Option<Cost>) -> bool {
        let (gate, id) = (Arc::clone(self), run.flight.id.clone());
        let patience = run.flight.deadline.since(self.clock.now());
        let is_wanted = self.ledger.write_patiently(patience, move |tx| {
            let Some(flight) = tx.flight::<Flight>(&id)? else { return Ok(false) };
            let mut desk = Desk::open(&gate, tx, flight)?;
            desk.apply(Event::Billed(index, cost))?;
            desk.save().map(|()| desk.flight.stage == Stage::Calling)
        });
        is_wanted.await.unwrap_or(false)
    }

    /// Waits before a retry. The reservation is held, but an ask that ends meanwhile costs nothing. So the retry
    /// goes out only once the ledger knows that the pause is over.
    async fn pause(self: &Arc<Self>, run: &Run, index: usize, time: Duration) -> bool {
        if !self.bill(run, index, Some(Cost::default())).await {
            return false;
        }
        tracing::info!(server = %run.flight.asker.server, "the provider will be tried again in {time:.1?}");
        tokio::time::sleep(time).await;
        self.bill(run, index, None).await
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

    async fn call(self: &Arc<Self>, run: &Run, index: usize, ask: &Ask, permit: &Permit) -> Outcome {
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
        let cache =
            terms.policy.sampling.cache.map(|lifetime| (cache_key(&run.flight, offer, ask), lifetime.0));
        let cached = cache
            .as_ref()
            .and_then(|(key, lifetime)| self.providers.cache.get(key, self.clock.now().before(*lifetime)));
        let is_cached = cached.is_some();
        let pause = |time| self.pause(run, index, time);
        let completion = match cached {
            Some(completion) => completion,
            None => match call.send(run.flight.lap_context(ask, false), terms.limits.ask.0, pause).await {
                Ok(completion) => completion,
                Err(failure) => return failed(&failure, offer, profile.ceiling),
            },
        };

        let price = price_of_answer(&offer.model, completion.model.as_deref(), &terms.models);
        // No prompt is empty. A server that reports it so has not counted, and would never fill a budget.
        let usage = completion.usage.filter(|usage| !is_cached && usage.input > Tokens(0));
        let cost = match usage {
            Some(usage) if usage.output == Tokens(0) && !completion.is_empty() => {
                Cost::new(usage.input, max_tokens, price)
            }
            Some(usage) => usage.cost(price),
            None if is_cached => Cost::new(Tokens(0), Tokens(0), price),
            None => Cost::new(routed.need.input(&offer.model), max_tokens, price),
        };
        let Some(result) = completion.to_result(&call.trim, &offer.model.name) else {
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
                // Any other name is warned of as an unexpected model.
                let is_dated =
                    completion.model.as_ref().is_some_and(|name| is_same_model(offer.model.id(), name));
                if is_dated && price != offer.model.price {
                    checked
                        .findings
                        .warnings
                        .push("the provider answered from a dearer version of the model".to_owned());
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

fn cache_key(flight: &Flight, offer: &Offer, ask: &Ask) -> CacheKey {
    CacheKey {
        server: flight.asker.server.clone(),
        principal: flight.asker.principal.clone(),
        model: offer.model.id().to_owned(),
        endpoint: offer.endpoint,
        digest: ask.profile.fingerprint,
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
