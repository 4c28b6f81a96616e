//! A carrier's hold on a flight. Dropping it is how a caller gives up.

use std::sync::Arc;

use bytes::Bytes;

use super::turn::{Turn, gone};
use super::visit::Visit;
use crate::config::Terms;
use crate::flight::{Delivery, Event, Flight, Stage, Waiter};
use crate::gate::generate::ClearedCalls;
use crate::gate::transaction::{Contents, FlightTx};
use crate::gate::{Gate, unavailable};
use crate::ledger::{GrantKey, Result};
use crate::memory::{self, Lane, MESSAGES, Room, SMALL};
use crate::wire::{Reason, Refusal};

pub struct Ticket {
    pub(super) gate: Arc<Gate>,
    /// As it was after the last step.
    pub(in crate::gate) flight: Flight,
    pub(super) terms: Arc<Terms>,
    /// What a later step may need. Large content is here only if the ledger does not hold it.
    pub(super) contents: Contents,
    /// While the flight is in review, the bytes that its next step may read from the ledger.
    stored: usize,
    /// The memory for that, during the step. A call to a provider takes it along.
    room: Room,
    pub(super) envelope: Bytes,
    pub(super) visit: Visit,
    /// Whether the ledger may think that this caller waits here.
    pub(super) is_waiting: bool,
    /// The calls to providers that the last step cleared.
    calls: Option<ClearedCalls>,
    /// Whether the step that delivered the answers was this caller's, and not that of an earlier one with the handle.
    pub(super) has_delivered: bool,
    /// Whether this caller came when the process was already shutting down.
    pub(super) came_late: bool,
}

/// What one step has committed.
struct Stepped {
    flight: Flight,
    turn: Result<Turn, Refusal>,
    stored: usize,
    calls: Option<ClearedCalls>,
    has_delivered: bool,
}

impl Ticket {
    pub(super) fn new(gate: &Arc<Gate>, open: FlightTx<'_>, visit: Visit) -> Result<Self> {
        let envelope = match open.flight.handle() {
            Some(handle) => open.content(handle.envelope)?.unwrap_or_default(),
            None => Bytes::new(),
        };
        let mut ticket = Self {
            gate: Arc::clone(gate),
            calls: open.provider_calls()?,
            stored: open.stored()?,
            is_waiting: visit.waits_for(&open.flight),
            flight: open.flight,
            terms: open.terms,
            contents: open.contents,
            room: Room::default(),
            envelope,
            visit,
            has_delivered: false,
            came_late: gate.stopping.is_cancelled(),
        };
        ticket.shed_content();
        // What is left are slices of the server's message, which would keep all of that in memory.
        for content in ticket.contents.values_mut() {
            *content = memory::copy(content);
        }
        Ok(ticket)
    }

    /// Takes the first step of a flight that has just been admitted or resumed.
    pub(in crate::gate) fn issue(
        gate: &Arc<Gate>,
        mut open: FlightTx<'_>,
    ) -> Result<(Self, Result<Turn, Refusal>)> {
        let visit = Visit::to(&open.flight);
        let turn = open.next_turn(&visit)?.ok_or_else(|| open.refusal());
        Ok((Self::new(gate, open, visit)?, turn))
    }

    /// Starts the calls to providers. That waits for the commit, so that no model runs without its receipt.
    pub(in crate::gate) fn launch(&mut self) {
        let room = std::mem::take(&mut self.room);
        if let Some(calls) = self.calls.take() {
            let running = Arc::clone(&self.gate).generate(calls);
            self.gate.unfinished.spawn(async move {
                running.await;
                drop(room);
            });
        }
    }

    /// Completes when there may be a new turn. It is safe to cancel.
    pub async fn changed(&self) {
        tokio::select! {
            biased;
            () = self.visit.changed.notified() => {}
            () = self.gate.clock.sleep_until(self.flight.deadline()) => {}
            () = self.gate.stopping.cancelled(), if self.flight.is_in_review() => {}
        }
    }

    pub async fn proceed(&mut self) -> Result<Turn, Refusal> {
        if self.is_interrupted() && !self.can_be_handed_over() {
            return Err(Refusal::shutting_down());
        }
        self.wait_for_room().await;
        let turn = self.transact(|_| Ok(None)).await;
        // A task's ask that has been withdrawn has the receipt of that, and nobody is refused anything.
        if self.flight.carrier().is_polled() { turn } else { self.on_record(turn).await }
    }

    /// Like [`Ticket::proceed`], for a task's ask that was just found. A server can repeat a status without end,
    /// so the ledger is not locked unless there is a step to take.
    pub async fn poll(&mut self) -> Result<Turn, Refusal> {
        if self.gate.clock.now() >= self.flight.deadline() || self.gate.stopping.is_cancelled() {
            return self.proceed().await;
        }
        if *self.flight.stage() == Stage::Calling
            || (self.flight.is_in_review() && !self.open_approvals().is_empty())
        {
            return Ok(Turn::Wait);
        }
        if self.is_running() {
            let (gate, id) = (Arc::clone(&self.gate), self.flight.id().clone());
            let permits = self.gate.ledger.read(move |tx| match tx.flight::<Flight>(&id)? {
                Some(flight) if *flight.stage() == Stage::Running => {
                    FlightTx::open(&gate, tx, flight)?.permits()
                }
                _ => Ok(None),
            });
            if let Ok(Some(permits)) = permits.await {
                return Ok(Turn::Run(permits));
            }
        }
        self.proceed().await
    }

    /// Many reviews may end at once, and each would bring its content back from the ledger.
    async fn wait_for_room(&mut self) {
        self.room = Room::default();
        // A carrier that holds the server's message meanwhile might wait for its own memory.
        if self.stored <= SMALL || self.flight.carrier().holds_message() {
            return;
        }
        tokio::select! {
            biased;
            // The content is read, and then copied into a message.
            room = MESSAGES.room(Lane::ToHost, 2 * self.stored) => self.room = room,
            () = self.gate.clock.sleep_until(self.flight.deadline()) => {}
        }
    }

    /// A retry that does not fit the flight leaves the flight as it was, so its refusal needs a receipt of its own.
    pub(super) async fn on_record(&self, turn: Result<Turn, Refusal>) -> Result<Turn, Refusal> {
        match turn {
            Err(refusal) if refusal.reason == Reason::InvalidState && refusal.receipt.is_none() => {
                let first =
                    self.flight.asks().first().map(|ask| (ask.profile.kind(), Some(ask.profile.digest)));
                let (asker, terms) = (self.flight.asker().clone(), Arc::clone(&self.terms));
                Err(self.gate.refuse(asker, terms, Vec::from_iter(first), refusal).await)
            }
            turn => turn,
        }
    }

    /// The same delivery again, unless its answers were not kept.
    pub async fn redeliver(&mut self) -> Option<Vec<Delivery>> {
        let Ok(Turn::Deliver(deliveries)) = self.transact(|_| Ok(None)).await else { return None };
        Some(deliveries)
    }

    /// Ends a task's ask whose key the server has given to another question.
    pub async fn supersede(self) -> Result<(), Refusal> {
        let written = self.gate.reopen(&self.flight, |open| open.notify(Event::Superseded));
        written.await.map(drop).map_err(|error| unavailable(self.flight.asker(), &error))
    }

    /// Notes that the host is being told to come back with the handle: at once, or after showing a dialog.
    pub async fn step_out(mut self, at_once: bool) -> Result<(), Refusal> {
        self.note_stepping_out(at_once).await?;
        self.is_waiting = false;
        Ok(())
    }

    pub(super) async fn note_stepping_out(&self, at_once: bool) -> Result<(), Refusal> {
        let visit = self.visit.clone();
        let written = self.gate.reopen(&self.flight, move |open| {
            if visit.holds(&open.flight) { open.notify(Event::SteppedOut { at_once }) } else { Ok(()) }
        });
        written.await.map(drop).map_err(|error| unavailable(self.flight.asker(), &error))
    }

    /// Gives up as dropping does, and waits until the ledger knows. The same call, made again, then finds the flight
    /// parked, whichever process it comes to.
    pub async fn park(mut self) {
        if let Some(written) = self.note_leaving() {
            // A task of its own, so that the write is still tried again if this future is dropped.
            drop(tokio::spawn(written).await);
        }
    }

    /// The write that says that this caller no longer waits, if it did. If that fails, the flight still ends at its
    /// deadline.
    fn note_leaving(&mut self) -> Option<impl Future<Output = Result<Option<()>>> + use<>> {
        if !std::mem::take(&mut self.is_waiting) {
            return None;
        }
        let visit = self.visit.number;
        Some(self.gate.reopen_until_written(&self.flight, move |open| {
            let owner = open.tx.owner()?;
            open.notify(Event::Left(Waiter { owner, visit }))
        }))
    }

    /// Takes one step: `act`, and then the next turn, unless `act` refuses this caller.
    pub(super) async fn transact(
        &mut self,
        act: impl FnOnce(&mut FlightTx<'_>) -> Result<Option<Refusal>> + Clone + Send + 'static,
    ) -> Result<Turn, Refusal> {
        self.transact_for_answers(Vec::new(), act).await
    }

    /// The same, where `act` will look for these `grants`.
    pub(super) async fn transact_for_answers(
        &mut self,
        grants: Vec<GrantKey>,
        act: impl FnOnce(&mut FlightTx<'_>) -> Result<Option<Refusal>> + Clone + Send + 'static,
    ) -> Result<Turn, Refusal> {
        let (visit, contents) = (self.visit.clone(), self.contents.clone());
        // The write goes ahead even if this future is dropped, and may record that this caller waits.
        self.is_waiting = self.visit.can_wait;
        let stepped = self.gate.reopen_for_answers(&self.flight, grants, move |mut open| {
            if !visit.holds(&open.flight) {
                return Ok(None);
            }
            open.contents = contents;
            let was_over = open.flight.is_over();
            let turn = if let Some(refusal) = act(&mut open)? {
                open.save()?;
                Err(refusal)
            } else {
                open.next_turn(&visit)?.ok_or_else(|| open.refusal())
            };
            Ok(Some(Stepped {
                calls: open.provider_calls()?,
                stored: open.stored()?,
                has_delivered: !was_over && *open.flight.stage() == Stage::Delivered,
                flight: open.flight,
                turn,
            }))
        });
        let stepped = stepped.await.map_err(|error| unavailable(self.flight.asker(), &error))?;
        let Some(Stepped { flight, turn, stored, calls, has_delivered }) = stepped.flatten() else {
            self.is_waiting = false;
            return Err(gone());
        };
        self.is_waiting = self.visit.waits_for(&flight);
        self.flight = flight;
        self.stored = stored;
        self.calls = calls;
        self.has_delivered |= has_delivered;
        self.shed_content();
        self.launch();
        turn
    }

    /// Lets go of large content, unless a later step will need it and cannot read it from the ledger.
    fn shed_content(&mut self) {
        if !self.flight.needs_callers_content(&self.terms) {
            self.contents.retain(|_, content| content.len() <= SMALL);
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(written) = self.note_leaving()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(written);
        }
    }
}
