//! Admission: the checks, then one transaction that reserves the budgets and opens the reviews.

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::rate::{self, OverRate};
use super::refuse;
use crate::flight::{Ask, Denial, Event, Flight, NewFlight, Resumption, Stage};
use crate::gate::assess::{Assessed, Assessor, Halt};
use crate::gate::prepare::{Abort, Judgements, PreparedAdmission};
use crate::gate::transaction::{Contents, FlightTx};
use crate::gate::{Admission, Gate, Ticket, Turn, catalog, stop, unavailable};
use crate::id::{Digest, SessionId};
use crate::ledger::{LedgerError, Result, Session, Tx};
use crate::policy::{CheckedAsk, Profile};
use crate::time::Time;
use crate::wire::{Reason, Refusal};

/// What the transaction has committed.
pub(in crate::gate) enum Entered {
    Flight(Box<Ticket>, Turn),
    Refused(Refusal),
    OverRate(OverRate),
}

/// The flight that the asks belong to, or why they have none.
enum Placement<'a> {
    In(Box<FlightTx<'a>>),
    Denied(Denial),
}

impl Gate {
    pub async fn admit(self: &Arc<Self>, admission: Admission) -> Result<(Ticket, Turn), Refusal> {
        let (asker, terms) = (admission.asker.clone(), Arc::clone(&admission.terms));
        let arrived = self.clock.now();
        let prepared =
            self.offload.run_unless(admission.is_quick(), move || admission.prepare(arrived)).await;
        let (prepared, judgements) = match prepared {
            Ok(prepared) => prepared,
            Err((refusal, asks)) => return Err(self.refuse(asker, terms, asks, refusal).await),
        };
        self.admit_prepared(prepared, judgements).await
    }

    pub(super) async fn admit_prepared(
        self: &Arc<Self>,
        prepared: PreparedAdmission,
        judgements: Judgements,
    ) -> Result<(Ticket, Turn), Refusal> {
        self.remember_terms(&prepared.terms);
        let prepared = Arc::new(prepared);
        let (foreseen, known, clock) = (Arc::clone(&prepared), judgements.clone(), self.clock);
        let ledger = self.ledger.foreseeing(move |tx| foreseen.foresee(tx, &known, clock.now()));
        let (gate, entering) = (Arc::clone(self), Arc::clone(&prepared));
        // The ticket is made in the transaction, so that it is dropped, and the flight parked, if its caller has gone.
        let entered = self
            .write_judged(&ledger, judgements, move |tx, judgements| entering.enter(&gate, tx, judgements));
        let PreparedAdmission { asker, terms, .. } = &*prepared;
        match entered.await {
            Ok(Entered::Flight(mut ticket, turn)) => {
                ticket.launch();
                Ok((*ticket, turn))
            }
            Ok(Entered::Refused(refusal)) => Err(refusal),
            Ok(Entered::OverRate(over)) => Err(self.over_rate(asker, terms, &over).refusal().await),
            Err(error) => Err(unavailable(asker, &error)),
        }
    }
}

impl PreparedAdmission {
    pub(in crate::gate) fn enter(
        &self,
        gate: &Arc<Gate>,
        tx: &Tx<'_>,
        judgements: &Judgements,
    ) -> Result<Entered, Abort<LedgerError>> {
        let now = gate.clock.now();
        if let Some(over) = self.count_against_rate(tx, now)? {
            return Ok(Entered::OverRate(over));
        }
        tx.save_terms(&self.terms)?;
        let session = self.session(tx, now)?;
        let mut open = match self.place(gate, tx, &session, judgements)? {
            Placement::In(open) => *open,
            Placement::Denied(denial) => {
                let refused: Vec<_> = self.profiles().map(|ask| (ask.kind(), Some(ask.digest))).collect();
                return Ok(Entered::Refused(refuse::record(
                    tx,
                    &self.asker,
                    &self.terms,
                    &refused,
                    denial,
                    now,
                )?));
            }
        };
        if let Some(handle) = &self.handle {
            open.contents.insert(handle.envelope, self.envelope.clone());
        }
        Ok(match Ticket::issue(gate, open)? {
            (ticket, Ok(turn)) => Entered::Flight(Box::new(ticket), turn),
            (_, Err(refusal)) => Entered::Refused(refusal),
        })
    }

    /// The lookups that [`Self::enter`] is going to make.
    fn foresee(&self, tx: &Tx<'_>, judgements: &Judgements, now: Time) -> Result<()> {
        self.count_against_rate(tx, now)?;
        tx.save_terms(&self.terms)?;
        let session = self.session(tx, now)?;
        stop::stop_order(tx, &session, now)?;
        self.holder_of_handle(tx)?;
        self.lack_of_room(tx)?;
        if let Some(fingerprint) = self.fingerprint(&session.id) {
            tx.unattended_flights::<IgnoredAny>(fingerprint)?;
        }
        let session_budget = session.budget_at(now);
        for (key, CheckedAsk { params, profile }) in &self.asks {
            catalog::recheck_pin(tx, &self.terms, &self.asker.server, &profile.class)?;
            let mut ask = self.new_ask(tx, &session.id, key, profile, now)?;
            drop(self.assessor(tx, &session, &session_budget, now).request(
                &mut ask,
                params,
                &[],
                judgements,
            ));
        }
        Ok(())
    }

    fn count_against_rate(&self, tx: &Tx<'_>, now: Time) -> Result<Option<OverRate>> {
        let Some(arrived) = self.arrived else { return Ok(None) };
        let kinds: Vec<_> = self.profiles().map(Profile::kind).collect();
        rate::count_for_all(tx, &self.asker, &self.terms, &kinds, arrived, now)
    }

    fn session(&self, tx: &Tx<'_>, now: Time) -> Result<Session> {
        let new_id = || self.new_session.get_or_init(|| SessionId::mint(now)).clone();
        tx.session_or_new(&self.asker.server, &self.asker.principal, now, new_id)
    }

    fn assessor<'a>(
        &'a self,
        tx: &'a Tx<'a>,
        session: &'a Session,
        session_budget: &'a SessionId,
        admitted: Time,
    ) -> Assessor<'a> {
        Assessor {
            tx,
            terms: &self.terms,
            asker: &self.asker,
            session: &session.id,
            session_budget,
            admitted,
        }
    }

    fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.asks.iter().map(|(_, ask)| &ask.profile)
    }

    fn place<'a>(
        &self,
        gate: &Gate,
        tx: &'a Tx<'a>,
        session: &Session,
        judgements: &Judgements,
    ) -> Result<Placement<'a>, Abort<LedgerError>> {
        if let Some(refusal) = stop::stop_order(tx, session, gate.clock.now())? {
            return Ok(Placement::Denied(refusal.into()));
        }
        for Profile { class, .. } in self.profiles() {
            if let Some(refusal) = catalog::recheck_pin(tx, &self.terms, &self.asker.server, class)? {
                return Ok(Placement::Denied(refusal.into()));
            }
        }
        let mut holder = self.holder_of_handle(tx)?;
        let replaced = holder
            .take_if(|flight| *flight.stage() == Stage::Dropped || flight.is_forgotten(gate.clock.now()));
        if let Some(flight) = holder {
            // Two polls of one task met here. They share the flight if they brought the same question.
            if flight.handle().map(|handle| handle.envelope)
                != self.handle.as_ref().map(|handle| handle.envelope)
            {
                let refusal = Reason::Malformed.because("the task asks two questions under one key");
                return Ok(Placement::Denied(refusal.into()));
            }
            return Ok(Placement::In(Box::new(FlightTx::open(gate, tx, flight)?)));
        }
        let fingerprint = self.fingerprint(&session.id);
        if let Some(fingerprint) = fingerprint
            && let Some(resumed) = self.resume(gate, tx, fingerprint)?
        {
            return Ok(Placement::In(Box::new(resumed)));
        }
        if session.open_asks as usize + self.asks.len() > self.terms.limits.open_asks {
            let what = "the number of open asks in this session";
            return Ok(Placement::Denied(
                Refusal::too_large(what, self.terms.limits.open_asks, "limits.open_asks").into(),
            ));
        }
        if let Some(refusal) = self.lack_of_room(tx)? {
            return Ok(Placement::Denied(refusal.into()));
        }
        let placement = self.new_flight(gate, tx, session, fingerprint, judgements)?;
        // A flight that was withdrawn or has expired gives its handle up only to a new one. If no flight had the handle,
        // a late answer would pass as one whose ask is unknown.
        if let Some(flight) = replaced
            && matches!(placement, Placement::In(_))
        {
            FlightTx::open(gate, tx, flight)?.notify(Event::Replaced)?;
        }
        Ok(placement)
    }

    /// What identical asks would find this flight by. It covers who is to answer, since the host that comes back may
    /// not be able to.
    fn fingerprint(&self, session: &SessionId) -> Option<Digest> {
        // Polled asks are known by their keys instead, and nothing waits in observe mode.
        if self.carrier.is_polled() || self.terms.policy.observes() {
            return None;
        }
        let asks = self.profiles().flat_map(|ask| [ask.fingerprint.as_ref(), ask.route.name().as_bytes()]);
        Some(Digest::of_parts(asks.chain([session.as_str().as_bytes()])))
    }

    /// The flight that has this admission's handle already.
    fn holder_of_handle(&self, tx: &Tx<'_>) -> Result<Option<Flight>> {
        let Some(handle) = &self.handle else { return Ok(None) };
        tx.flight_with_handle(&handle.token)
    }

    /// Takes over a parked flight with the same asks.
    fn resume<'a>(&self, gate: &Gate, tx: &'a Tx<'a>, fingerprint: Digest) -> Result<Option<FlightTx<'a>>> {
        for flight in tx.unattended_flights(fingerprint)? {
            let mut open = FlightTx::open(gate, tx, flight)?;
            open.notice_dead_caller()?;
            // The sweeper may not have noticed yet that the flight's time is up, either.
            open.apply(Event::Tick)?;
            if open.flight.can_resume(self.carrier, self.call, open.now) && self.has_quorums_of(&open) {
                let keys = self.asks.iter().map(|(key, _)| key.clone()).collect();
                open.apply(Event::Resumed(Resumption {
                    carrier: self.carrier,
                    call: self.call,
                    handle: self.handle.clone(),
                    keys,
                }))?;
                return Ok(Some(open));
            }
            open.save()?;
        }
        Ok(None)
    }

    /// A parked flight keeps the quorums that it was judged to need. These asks may need higher ones, if the policy
    /// has changed since, or if they come during another call, which rules can read.
    fn has_quorums_of(&self, parked: &FlightTx<'_>) -> bool {
        let (own, theirs) = (&self.terms.policy, &parked.terms.policy);
        if own.highest_quorum().is_none() {
            return true;
        }
        let is_same_policy = serde_json::to_string(own).ok() == serde_json::to_string(theirs).ok();
        is_same_policy && (own.rules.is_empty() || self.asker.cause == parked.flight.asker().cause)
    }

    fn new_flight<'a>(
        &self,
        gate: &Gate,
        tx: &'a Tx<'a>,
        session: &Session,
        fingerprint: Option<Digest>,
        judgements: &Judgements,
    ) -> Result<Placement<'a>, Abort<LedgerError>> {
        let now = gate.clock.now();
        let id = tx.new_flight_id(now);
        let session_budget = session.budget_at(now);
        let assessor = self.assessor(tx, session, &session_budget, now);
        let (mut asks, mut consents, mut contents) = (Vec::new(), Vec::new(), Contents::new());
        for (key, CheckedAsk { params, profile }) in &self.asks {
            let mut ask = self.new_ask(tx, &session.id, key, profile, now)?;
            match assessor.request(&mut ask, params, &asks, judgements) {
                Ok(Assessed { consent, params }) => {
                    contents.insert(ask.profile.digest, params);
                    consents.push(consent);
                    asks.push(ask);
                }
                Err(Halt::Refused(refusal)) => {
                    return Ok(Placement::Denied(Denial::of(&ask.profile, refusal)));
                }
                Err(Halt::Unjudged(case)) => return Err(Abort::Unjudged(case)),
                Err(Halt::Ledger(error)) => return Err(error.into()),
            }
        }
        let is_metered = self.profiles().any(|ask| ask.kind().is_metered());
        tx.asks_opened(session, asks.len(), is_metered, now);
        let new = NewFlight {
            id,
            asker: self.asker.clone(),
            session: session.id.clone(),
            session_budget,
            carrier: self.carrier,
            call: self.call,
            fingerprint,
            handle: self.handle.clone(),
            asks,
        };
        let mut open = FlightTx::open_at(gate, tx, Flight::new(new, &self.terms, now), now)?;
        open.contents = contents;
        if let Some(definition) = &self.definition {
            open.contents.insert(definition.digest, definition.json.clone());
        }
        open.apply(Event::Admitted(consents))?;
        Ok(Placement::In(Box::new(open)))
    }

    fn new_ask(
        &self,
        tx: &Tx<'_>,
        session: &SessionId,
        key: &str,
        profile: &Profile,
        now: Time,
    ) -> Result<Ask> {
        let mut previous = None;
        if let Some(sampling) = profile.sampling()
            && let Some(uses) = sampling.last_turn
        {
            previous = tx.continue_turn(session, uses, sampling.tool_turns)?;
        }
        Ok(Ask::new(key.to_owned(), profile.clone(), previous, &self.terms, now))
    }
}
