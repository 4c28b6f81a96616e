//! The host's answers: the first time they are settled and reviewed, and after that only compared.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::turn::gone;
use super::{Ticket, Turn};
use crate::config::{Phase, Terms};
use crate::cost::Tokens;
use crate::flight::{Answer, Ask, Delivery, Event, HostAnswer, Stage};
use crate::gate::assess::grant_key;
use crate::gate::prepare::{JudgedAnswer, are_rules_quick, is_quick, is_quick_answer, judge_answer};
use crate::gate::transaction::{Contents, FlightTx};
use crate::gate::unavailable;
use crate::id::Digest;
use crate::ledger::{GrantKey, Result};
use crate::memory;
use crate::policy::{self, Action, Asker, Review, Route, TOO_QUICK_FOR_A_PERSON};
use crate::wire::{Reason, Refusal};

/// What the host gave for one ask.
#[derive(Clone)]
enum Given {
    Nothing,
    /// It failed its checks, and has still cost tokens.
    Invalid(Refusal, Tokens),
    Valid(Box<JudgedAnswer>),
}

impl Ticket {
    /// Takes the host's answers, by key. If it gave them before, they must be the same.
    pub async fn answer(&mut self, given: Vec<(String, Bytes)>) -> Result<Turn, Refusal> {
        let took = self.gate.clock.now().since(self.flight.entered());
        self.answer_after(given, took).await
    }

    /// The same, where the host had the asks for `took` and not since they were permitted. A task's host gets
    /// them only with its next poll.
    pub async fn answer_after(
        &mut self,
        mut given: Vec<(String, Bytes)>,
        took: Duration,
    ) -> Result<Turn, Refusal> {
        let mut answers = Vec::new();
        for ask in self.flight.asks() {
            let index = given.iter().position(|(key, _)| *key == ask.key);
            answers.push(index.map(|index| (ask.clone(), given.swap_remove(index).1)));
        }

        let unavailable = |error| unavailable(self.flight.asker(), &error);
        let unread = self.unread_prompts();
        let answered: usize = answers.iter().flatten().map(|(_, answer)| answer.len()).sum();
        let _turn = memory::turn(answered + self.size_of(&unread).await.map_err(unavailable)?).await;
        let prompts = self.contents_with(unread).await.map_err(unavailable)?;
        let read_by_rules = answered + prompts.values().map(Bytes::len).sum::<usize>();
        let is_quick = are_rules_quick(&self.terms, read_by_rules)
            && matches!(&*answers, [Some((ask, answer))] if is_quick_answer(&ask.profile, answer));

        let (terms, asker) = (Arc::clone(&self.terms), self.flight.asker().clone());
        let check_all = move || {
            let check = |answer: Option<(Ask, Bytes)>| match answer {
                Some((ask, answer)) => check(&terms, &asker, &ask, &prompts, &answer),
                None => Given::Nothing,
            };
            answers.into_iter().map(check).collect()
        };
        let given: Vec<_> = self.gate.offload.run_unless(is_quick, check_all).await;
        let pairs = self.flight.asks().iter().zip(&given);
        let grants = pairs.filter_map(|(ask, given)| given.wanted_grant(self.flight.asker(), ask)).collect();
        let turn = self.transact_for_answers(grants, move |open| open.take_answers(given, took)).await;
        self.on_record(turn).await
    }

    /// Ends the flight with the host's error, and returns the error as the server may see it.
    pub async fn host_failed(mut self, error: Bytes) -> Result<Delivery, Refusal> {
        let ended = self.transact(|open| open.apply(Event::HostFailed).map(|()| None)).await;
        let (flight, terms) = (self.flight.clone(), Arc::clone(&self.terms));
        let is_quick = flight.asks().first().is_none_or(|ask| is_quick(ask.profile.kind(), &error));
        let delivery =
            self.gate.offload.run_unless(is_quick, move || flight.host_error(&terms, &error)).await;
        delivery.ok_or_else(|| ended.err().unwrap_or_else(gone))
    }

    /// The prompts that rules may read, and that this ticket does not have in memory.
    fn unread_prompts(&self) -> Vec<Digest> {
        if self.terms.policy.rules.is_empty() {
            return Vec::new();
        }
        let prompts = self.flight.open_asks().map(|ask| ask.profile.digest);
        prompts.filter(|digest| !self.contents.contains_key(digest)).collect()
    }

    /// At most how many bytes they are.
    async fn size_of(&self, unread: &[Digest]) -> Result<usize> {
        if unread.is_empty() {
            return Ok(0);
        }
        let id = self.flight.id().clone();
        self.gate.ledger.read_patiently(self.time_left(), move |tx| tx.flight_size(&id)).await
    }

    async fn contents_with(&self, unread: Vec<Digest>) -> Result<Contents> {
        let mut contents = self.contents.clone();
        for digest in unread {
            let id = self.flight.id().clone();
            let read = self.gate.ledger.read_patiently(self.time_left(), move |tx| tx.content(&id, digest));
            if let Some(prompt) = read.await? {
                contents.insert(digest, prompt);
            }
        }
        Ok(contents)
    }

    fn time_left(&self) -> Duration {
        self.flight.deadline().since(self.gate.clock.now())
    }
}

fn check(terms: &Terms, asker: &Asker, ask: &Ask, prompts: &Contents, answer: &Bytes) -> Given {
    match policy::check_answer(terms, &ask.profile, answer) {
        Ok(checked) => {
            let prompt = prompts.get(&ask.profile.digest).cloned().unwrap_or_default();
            let cost = ask.profile.cost(checked.output, &terms.policy);
            Given::Valid(Box::new(judge_answer(terms, asker, ask, &prompt, checked, cost)))
        }
        Err(refusal) => Given::Invalid(refusal, policy::estimate_unread(answer)),
    }
}

impl Given {
    /// The grant that would waive its review.
    fn wanted_grant(&self, asker: &Asker, ask: &Ask) -> Option<GrantKey> {
        match self {
            Self::Valid(judged) if matches!(judged.review, Ok(Review::Grantable)) => {
                Some(grant_key(asker, ask, Phase::Response, judged.checked.model.as_ref()))
            }
            _ => None,
        }
    }

    fn repeats(&self, ask: &Ask) -> bool {
        match self {
            // Nothing that the host says counts for an ask that has passed to a reviewer.
            _ if ask.profile.route == Route::Approver => true,
            Self::Nothing => true,
            Self::Invalid(..) => false,
            Self::Valid(judged) => {
                ask.answer.as_ref().is_some_and(|first| first.given == Some(judged.checked.given))
            }
        }
    }

    /// Whether the host's ask was edited after this was checked against it.
    fn is_outdated(&self, ask: &Ask) -> bool {
        ask.awaits(Route::Host) && matches!(self, Self::Valid(judged) if judged.revision != ask.revision)
    }
}

impl FlightTx<'_> {
    /// `took` is how long the host had the asks before it answered. Returns a refusal if the answers do not fit.
    fn take_answers(&mut self, given: Vec<Given>, took: Duration) -> Result<Option<Refusal>> {
        self.apply(Event::Tick)?;
        let mut pairs = self.flight.asks().iter().zip(&given);
        let fits = match self.flight.stage() {
            Stage::Running => !pairs.any(|(ask, given)| given.is_outdated(ask)),
            Stage::Review(_) | Stage::Calling | Stage::Delivered => {
                pairs.all(|(ask, given)| given.repeats(ask))
            }
            Stage::Sent | Stage::Suspended | Stage::Returned => false,
            Stage::Refused(_) | Stage::Shown | Stage::Dropped => true,
        };
        if !fits {
            let why = "this requestState does not go with these answers; make the call again";
            return Ok(Some(Reason::InvalidState.because(why)));
        }
        // A repeat brings its answers too, so a delivery can be made again although the ledger never had them.
        for given in &given {
            if let Given::Valid(judged) = given {
                self.contents.insert(judged.checked.digest, judged.checked.result.clone());
            }
        }
        if *self.flight.stage() == Stage::Running {
            let pairs = self.flight.asks().iter().zip(given);
            let answers =
                pairs.map(|(ask, given)| self.host_answer(ask, given, took)).collect::<Result<_>>()?;
            self.apply(Event::Answered(answers))?;
        }
        Ok(None)
    }

    fn host_answer(&self, ask: &Ask, given: Given, took: Duration) -> Result<HostAnswer> {
        let JudgedAnswer { checked, review, .. } = match given {
            Given::Valid(judged) => *judged,
            Given::Invalid(refusal, output) => return Ok(HostAnswer::Invalid(refusal, output)),
            Given::Nothing => return Ok(HostAnswer::Missing),
        };
        let is_cancelled = checked.reply.as_ref().is_some_and(|reply| reply.action == Action::Cancel);
        if is_cancelled && took < TOO_QUICK_FOR_A_PERSON && self.terms.policy.has_fallback_answerer() {
            return Ok(HostAnswer::Unattended);
        }
        Ok(match review {
            Ok(review) => {
                let consent =
                    self.assessor().consent(ask, Phase::Response, checked.model.as_ref(), review)?;
                HostAnswer::Valid(Box::new(Answer::from(&checked)), checked.output, consent)
            }
            Err(refusal) => HostAnswer::Invalid(refusal, checked.output),
        })
    }
}
