//! One flight, open in one transaction. It gives the machine events, and performs their effects.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use tokio::sync::mpsc;

use super::perform;
use crate::config::{Phase, Terms};
use crate::flight::{self, Effect, Event, Flight};
use crate::gate::assess::Assessor;
use crate::gate::{Gate, report};
use crate::id::{ApprovalId, Digest};
use crate::ledger::{Approval, Result, Tx};
use crate::telemetry::metrics;
use crate::time::Time;

/// Prompts, answers and envelopes that are in memory, by digest.
pub type Contents = HashMap<Digest, Bytes>;

pub struct FlightTx<'a> {
    pub tx: &'a Tx<'a>,
    pub now: Time,
    pub terms: Arc<Terms>,
    pub flight: Flight,
    pub contents: Contents,
    /// Whose turn this transaction has made it, if anyone's.
    pub released_to: Option<Recipient>,
    /// Content that a person has seen or written, which is kept for `keep.content`.
    reviewed: Vec<Digest>,
    is_changed: bool,
    /// Who hears of an approval that opens.
    opened: Option<mpsc::Sender<ApprovalId>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recipient {
    Host,
    Providers,
    Server,
}

impl<'a> FlightTx<'a> {
    pub fn open(gate: &Gate, tx: &'a Tx<'a>, flight: Flight) -> Result<Self> {
        Self::open_at(gate, tx, flight, gate.clock.now())
    }

    /// For a step that has read the clock already, and must keep to one time.
    pub fn open_at(gate: &Gate, tx: &'a Tx<'a>, flight: Flight, now: Time) -> Result<Self> {
        let terms = gate.terms(tx, flight.terms())?;
        gate.latest.fetch_max(now.millis(), Relaxed);
        Ok(Self {
            tx,
            now,
            terms,
            flight,
            contents: Contents::new(),
            released_to: None,
            reviewed: Vec::new(),
            is_changed: false,
            opened: gate.opened.get().cloned(),
        })
    }

    /// Applies one event that nobody waits for, and saves the flight.
    pub fn notify(mut self, event: Event) -> Result<()> {
        self.apply(event)?;
        self.save()
    }

    pub fn apply(&mut self, event: Event) -> Result<()> {
        for effect in flight::step(&mut self.flight, &self.terms, self.now, event) {
            self.is_changed = true;
            self.perform(effect)?;
        }
        Ok(())
    }

    /// Parks the flight if its caller's process has died. The sweeper would, but only some seconds later.
    pub fn notice_dead_caller(&mut self) -> Result<()> {
        match self.flight.caller().waiter() {
            Some(waiter) if !self.tx.is_alive(&waiter.owner) => self.apply(Event::Left(waiter.clone())),
            _ => Ok(()),
        }
    }

    fn perform(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Write(write) => perform(self.tx, write, self.now)?,
            Effect::OpenApproval(approval) => {
                self.reviewed.push(approval.request_digest);
                self.reviewed.extend(approval.class.tool_definition());
                self.keep_reviewed(&approval, approval.digest);
                self.tx.open_approval(&approval)?;
                if let Some(opened) = self.opened.clone() {
                    let id = approval.id.clone();
                    self.tx.after_commit(move || drop(opened.try_send(id)));
                }
                self.tx.after_commit(move || report::log_wait(&approval));
            }
            Effect::AddTurn(uses, turn) => self.add_turn(uses, &turn)?,
            Effect::Erase(digest) => self.tx.erase_content(self.flight.id(), digest)?,
            Effect::Start => self.released_to = Some(Recipient::Host),
            Effect::Send => self.released_to = Some(Recipient::Server),
            Effect::Call => {
                self.released_to = Some(Recipient::Providers);
                self.apply(Event::Launched(self.tx.owner()?))?;
            }
            Effect::Report(flight) => {
                let terms = Arc::clone(&self.terms);
                self.tx.after_commit(move || report::ended_asks(&flight, &terms));
            }
            Effect::Save => {}
        }
        Ok(())
    }

    pub fn assessor(&self) -> Assessor<'_> {
        Assessor {
            tx: self.tx,
            terms: &self.terms,
            asker: self.flight.asker(),
            session: self.flight.session(),
            session_budget: self.flight.session_budget(),
            admitted: self.flight.admitted(),
        }
    }

    /// Has content that this approval's reviewer saw or wrote outlive the flight, unless it is a person's answer.
    pub fn keep_reviewed(&mut self, approval: &Approval, digest: Digest) {
        if approval.phase == Phase::Request || !approval.kind.is_answered_by_person() {
            self.reviewed.push(digest);
        }
    }

    /// A prompt, an answer or an envelope. One that comes from the ledger is checked against its digest.
    pub fn content(&self, digest: Digest) -> Result<Option<Bytes>> {
        match self.contents.get(&digest) {
            Some(body) => Ok(Some(body.clone())),
            None => self.tx.content(self.flight.id(), digest),
        }
    }

    /// Writes the flight back, with the content that it still needs.
    pub fn save(&mut self) -> Result<()> {
        self.report()?;
        if !self.is_changed {
            return Ok(());
        }
        let Self { tx, flight, .. } = &*self;
        let mut needed = flight.needed_content(&self.terms);
        for digest in needed.iter().chain(&self.reviewed) {
            if let Some(body) = self.contents.get(digest) {
                tx.put_content(&flight.asker().server, flight.id(), *digest, body)?;
            }
        }
        for digest in &self.reviewed {
            tx.keep_content(flight.id(), *digest, self.now + self.terms.keep_content.0)?;
        }
        if flight.is_over() {
            needed.extend(flight.repeatable_answers());
            tx.erase_contents(flight.id(), &needed)?;
        }
        tx.save_flight(&flight.row(), flight)
    }

    /// Forgets a flight that is over.
    pub fn delete(&mut self) -> Result<()> {
        self.report()?;
        self.tx.delete_flight(self.flight.id())
    }

    /// A command at a terminal has no metrics. It leaves the asks that it ends to the sidecar that sees them next.
    fn report(&mut self) -> Result<()> {
        if metrics().is_some() {
            self.apply(Event::Reported)?;
        }
        Ok(())
    }
}
