//! How a governed tool call comes in.
//!
//! Most calls take no review. They get no flight, which would cost several times more than the rest of their way, but
//! one transaction with one receipt. Any other is then admitted as asks are.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::rate::{self, OverRate};
use super::refuse;
use crate::config::Terms;
use crate::flight::{Carrier, Flightless, Permit};
use crate::gate::prepare::{JudgedCall, Judgements, NewHandle, PreparedAdmission, is_quick};
use crate::gate::{Gate, Ticket, Turn, catalog, stop, unavailable};
use crate::id::Digest;
use crate::ledger::{Result, Tx};
use crate::policy::{self, Asker, ToolDefinition};
use crate::time::Time;
use crate::wire::{Kind, Reason, Refusal};

/// How often a call is judged, if each time the ledger turns out to have another definition of its tool.
const MOST_TRIES: usize = 4;

pub enum Screened {
    /// It may be sent. Its receipt is committed.
    Free(Permit),
    /// It takes an approval or a grant, and is to be [admitted](Gate::admit_call).
    Reviewed(Box<CallAdmission>),
}

/// A tool call that has passed every check, and has no consent yet.
pub struct CallAdmission {
    asker: Asker,
    terms: Arc<Terms>,
    judged: JudgedCall,
}

/// What the transaction came to.
enum Recorded {
    Screened(Screened),
    Refused(Refusal),
    OverRate(OverRate),
    /// The call was judged by another definition than the ledger's, which is this.
    Misjudged(Box<CallAdmission>, Option<Bytes>),
}

impl Gate {
    /// Holds a call to its pin and its rules. `params` are those of the `tools/call`. `is_counted` says whether it
    /// counts against the rate.
    pub async fn screen_call(
        self: &Arc<Self>,
        asker: Asker,
        terms: Arc<Terms>,
        params: Bytes,
        is_counted: bool,
    ) -> Result<Screened, Refusal> {
        let counted = if is_counted { [Kind::Tool].as_slice() } else { &[] };
        let arrived = self.clock.now();
        let is_quick = is_quick(Kind::Tool, &params);
        let for_reading = Arc::clone(&terms);
        let call =
            match self.offload.run_unless(is_quick, move || policy::read_call(&for_reading, &params)).await {
                Ok(call) => call,
                Err(refusal) => {
                    return Err(self.refuse(asker, terms, vec![(Kind::Tool, None)], refusal).await);
                }
            };
        // Rules run with no lock held, so they take the definition that this process saw last. The transaction
        // checks that against the ledger, where another process may have put a newer one.
        let key = Digest::of_parts([asker.server.as_str(), &call.name]);
        let mut definition = self.tool_definitions.get(&key);
        let subject =
            Arc::new(Subject { asker: asker.clone(), terms: Arc::clone(&terms), tool: call.name.clone() });
        let (foreseen, clock) = (Arc::clone(&subject), self.clock);
        let ledger = self.ledger.foreseeing(move |tx| foreseen.foresee(tx, clock.now()));
        let mut unjudged = (asker, terms, call);
        for _ in 0..MOST_TRIES {
            let judge = move || {
                let (asker, terms, call) = unjudged;
                let judged = JudgedCall::new(&terms, &asker, call, definition);
                Box::new(CallAdmission { asker, terms, judged })
            };
            let admission = self.offload.run_unless(is_quick, judge).await;
            let recorded = ledger.write(move |tx| admission.record(tx, counted, arrived, clock.now()));
            let (admission, json) = match recorded.await {
                Ok(Recorded::Screened(screened)) => return Ok(screened),
                Ok(Recorded::Refused(refusal)) => return Err(refusal),
                Ok(Recorded::Misjudged(admission, json)) => (admission, json),
                Ok(Recorded::OverRate(over)) => {
                    return Err(self.over_rate(&subject.asker, &subject.terms, &over).refusal().await);
                }
                Err(error) => return Err(unavailable(&subject.asker, &error)),
            };
            definition = self.offload.run(move || json.map(ToolDefinition::read).map(Arc::new)).await;
            match &definition {
                Some(definition) => self.tool_definitions.insert(key, Arc::clone(definition)),
                None => drop(self.tool_definitions.remove(&key)),
            }
            unjudged = (admission.asker, admission.terms, admission.judged.call);
        }
        let (asker, terms, call) = unjudged;
        let refusal =
            Reason::Unavailable.because("the tool's definition keeps changing; make the call again");
        Err(self.refuse(asker, terms, vec![(Kind::Tool, Some(call.digest))], refusal).await)
    }

    /// Gives a call its `called`, which observe mode has sent although it would have been refused.
    pub async fn record_observed_call(&self, asker: Asker, terms: Arc<Terms>, params: Bytes) {
        let for_reading = Arc::clone(&terms);
        let is_quick = is_quick(Kind::Tool, &params);
        let read = move || policy::read_call(&for_reading, &params).ok().map(|call| call.digest);
        let digest = self.offload.run_unless(is_quick, read).await;
        let clock = self.clock;
        let written = self.ledger.write(move |tx| {
            let now = clock.now();
            let session = tx.session_for(&asker.server, &asker.principal, now)?.id;
            tx.save_terms(&terms)?;
            let writes =
                Flightless { asker: &asker, terms: &terms, session: &session, now }.observed_call(digest);
            refuse::end_flightless(tx, writes, now)
        });
        // If the ledger cannot be written, the refusal has said so already.
        drop(written.await);
    }

    /// Gives a call a flight, or the parked one of the same call. `call` is the digest of the host's request.
    pub async fn admit_call(
        self: &Arc<Self>,
        admission: CallAdmission,
        call: Digest,
        handle: Option<NewHandle>,
    ) -> Result<(Ticket, Turn), Refusal> {
        let CallAdmission { asker, terms, judged } = admission;
        let definition = judged.definition.clone();
        let ask = judged.into_ask()?;
        let envelope = handle.as_ref().map(|handle| handle.envelope.clone()).unwrap_or_default();
        let size =
            ask.params.len() + envelope.len() + definition.as_ref().map_or(0, |known| known.json.len());
        let prepared = PreparedAdmission {
            asker,
            terms,
            carrier: Carrier::Call,
            call: Some(call),
            handle: handle.as_ref().map(NewHandle::stored),
            envelope,
            asks: vec![(String::new(), ask)],
            definition,
            size,
            new_session: OnceLock::new(),
            arrived: None,
        };
        self.admit_prepared(prepared, Judgements::default()).await
    }
}

/// Who calls which tool.
struct Subject {
    asker: Asker,
    terms: Arc<Terms>,
    tool: String,
}

impl Subject {
    /// The lookups that [`CallAdmission::record`] is going to make.
    fn foresee(&self, tx: &Tx<'_>, now: Time) -> Result<()> {
        let Self { asker, terms, tool } = self;
        stop::stop_order(tx, &tx.session_for(&asker.server, &asker.principal, now)?, now)?;
        tx.known_tool(&asker.server, tool)?;
        tx.is_pinning(&asker.server)?;
        rate::count_for_all(tx, asker, terms, &[Kind::Tool], now, now)?;
        tx.save_terms(terms)
    }
}

impl CallAdmission {
    fn record(self: Box<Self>, tx: &Tx<'_>, counted: &[Kind], arrived: Time, now: Time) -> Result<Recorded> {
        let Self { asker, terms, judged } = &*self;
        let refuse = |refusal: Refusal| {
            let refused = [(Kind::Tool, Some(judged.call.digest))];
            refuse::record(tx, asker, terms, &refused, refusal, now).map(Recorded::Refused)
        };
        let session = tx.session_for(&asker.server, &asker.principal, now)?;
        if let Some(refusal) = stop::stop_order(tx, &session, now)? {
            return refuse(refusal);
        }
        let name = &judged.call.name;
        let known = tx.known_tool(&asker.server, name)?;
        if terms.policy.tools.as_ref().is_some_and(|tools| tools.pin)
            && let Some(refusal) = catalog::check_pin(tx, terms, &asker.server, name, known.as_ref(), now)?
        {
            return refuse(refusal);
        }
        if known.map(|known| known.digest) != judged.definition.as_ref().map(|judged_by| judged_by.digest) {
            let json = tx.tool_definition(&asker.server, name)?;
            return Ok(Recorded::Misjudged(self, json));
        }
        if let Some(over) = rate::count_for_all(tx, asker, terms, counted, arrived, now)? {
            return Ok(Recorded::OverRate(over));
        }
        let review = match &judged.review {
            Ok(review) => *review,
            Err(refusal) => return refuse(refusal.clone()),
        };
        let flightless = Flightless { asker, terms, session: &session.id, now };
        let Some((permit, writes)) = flightless.call(&judged.call, review) else {
            return Ok(Recorded::Screened(Screened::Reviewed(self)));
        };
        tx.save_terms(terms)?;
        tx.keep_alive(&session, now);
        refuse::end_flightless(tx, writes, now)?;
        Ok(Recorded::Screened(Screened::Free(permit)))
    }
}
