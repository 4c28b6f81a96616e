//! The way into the gate, which all carriers share.

use std::sync::Arc;

use bytes::Bytes;

use super::inputs::{Found, Unusable, wrong_carrier};
use super::link::{Call, Link, trace_context_in};
use super::outgoing::InputResponses;
use super::verdict::Job;
use crate::config::Terms;
use crate::flight::Carrier;
use crate::gate::{Admission, NewHandle, RawAsk, Throttled, Ticket, Turn};
use crate::memory::{self, MESSAGES, SMALL};
use crate::policy::{self, Asker};
use crate::telemetry::Trace;
use crate::wire::{Era, Refusal};

/// Refuses a large ask while memory is short. A reply is never refused for that, and an ask cannot be told from a
/// reply until it has been read, so it may have been let past the limit as one.
pub fn check_memory(size: usize) -> Result<(), Refusal> {
    if size > SMALL && MESSAGES.turns_away() { Err(Refusal::out_of_memory()) } else { Ok(()) }
}

/// Asks that arrived together, have been counted against the rate, and are not yet in the ledger.
pub struct Intake {
    link: Arc<Link>,
    call: Option<Arc<Call>>,
    asker: Asker,
    terms: Arc<Terms>,
    counted: Counted,
}

enum Counted {
    Asks(Vec<RawAsk>),
    Unusable(Unusable),
    Throttled(Throttled),
}

impl Intake {
    /// Counts the asks against the rate at once, so that those which came first are the ones that pass.
    pub fn new(link: &Arc<Link>, call: Option<Arc<Call>>, found: Found) -> Self {
        let terms = link.terms();
        let mut asker = link.asker(call.as_deref());
        asker.trace = Some(parent_span(&found, call.as_deref(), asker.trace));
        let kinds = match &found {
            Ok(asks) => asks.iter().map(|ask| ask.kind).collect(),
            Err(unusable) => vec![unusable.kind],
        };
        let counted = match (link.gate.throttle(&asker, &terms, &kinds), found) {
            (Err(throttled), _) => Counted::Throttled(throttled),
            (Ok(()), Ok(asks)) => Counted::Asks(asks),
            (Ok(()), Err(unusable)) => Counted::Unusable(unusable),
        };
        Self { link: Arc::clone(link), call, asker, terms, counted }
    }

    /// One intake for each ask, for asks that were counted together and go their own ways.
    pub fn split(self) -> Vec<Self> {
        let Counted::Asks(asks) = &self.counted else { return vec![self] };
        let alone = |ask: &RawAsk| Self {
            link: Arc::clone(&self.link),
            call: self.call.clone(),
            asker: self.asker.clone(),
            terms: Arc::clone(&self.terms),
            counted: Counted::Asks(vec![ask.clone()]),
        };
        asks.iter().map(alone).collect()
    }

    pub fn will_be_refused(&self) -> bool {
        !matches!(self.counted, Counted::Asks(_))
    }

    /// The refusal, if it is known without waiting for a receipt. So a flood of asks starts no tasks.
    pub fn refused_at_once(&self) -> Option<Refusal> {
        match &self.counted {
            Counted::Throttled(throttled) => throttled.ready(),
            Counted::Asks(_) | Counted::Unusable(_) => None,
        }
    }

    /// Records the refusal of asks that [will be refused](Self::will_be_refused).
    pub async fn refuse(self) -> Refusal {
        self.admit(Carrier::Request, None).await.err().unwrap_or_else(|| wrong_carrier("no call is open"))
    }

    /// The same, as the job of the call that they came in.
    pub fn refuse_call(self) -> Job {
        Box::pin(async { Err(self.refuse().await) })
    }

    pub async fn admit(self, carrier: Carrier, handle: Option<NewHandle>) -> Result<(Ticket, Turn), Refusal> {
        let Self { link, call, mut asker, terms, counted } = self;
        let asks = match counted {
            Counted::Asks(asks) => asks,
            Counted::Unusable(Unusable { kind, refusal }) => {
                return Err(link.gate.refuse(asker, terms, vec![(kind, None)], refusal).await);
            }
            Counted::Throttled(throttled) => return Err(throttled.refusal().await),
        };
        let envelope = handle.as_ref().map_or(0, |handle| handle.envelope.len());
        let size = envelope + asks.iter().map(|ask| ask.params.len()).sum::<usize>();
        if let Err(refusal) = check_memory(size) {
            let kinds = asks.into_iter().map(|ask| (ask.kind, None)).collect();
            return Err(link.gate.refuse(asker, terms, kinds, refusal).await);
        }
        // A modern call declares the host's capabilities itself.
        if call.as_ref().is_none_or(|call| call.era() == Era::Legacy) {
            asker.capabilities = link.recall_negotiation().await;
        }
        let call = match call {
            Some(call) => Some(call.digest_offloaded(link.offload).await),
            None => None,
        };
        // Checking large asks takes several times their size, so those take turns at the gate.
        let _turn = memory::turn(size).await;
        Box::pin(link.gate.admit(Admission { asker, terms, carrier, call, handle, asks })).await
    }
}

/// The span that the asks come under. The server's own is nearer than the call's, if it has one in the same trace.
fn parent_span(found: &Found, call: Option<&Call>, calls_span: Option<Trace>) -> Trace {
    let first_ask = found.iter().flatten().next();
    if let Some(servers_span) = first_ask.and_then(|ask| trace_context_in(&ask.params)) {
        let is_in_same_trace = calls_span.is_none_or(|call| servers_span.is_in_trace_of(call));
        // A server with no tracer only echoes the context that it was sent.
        let is_echo = call.and_then(|call| trace_context_in(call.request().params()?)) == Some(servers_span);
        if is_in_same_trace && !is_echo {
            return servers_span.entered();
        }
    }
    calls_span.unwrap_or_else(Trace::root)
}

/// Takes `inputResponses` that assent knows no ask for. Those that look like answers go through the gate.
///
/// Each of those counts against the rate, since no ask is known to have been counted for it.
pub async fn pass_unmatched(
    link: &Link,
    call: &Call,
    responses: Vec<(String, Bytes)>,
) -> Result<InputResponses, Refusal> {
    let asker = link.asker(Some(call));
    let terms = link.terms();
    let kinds: Vec<_> = responses.iter().filter_map(|(_, response)| policy::answer_kind(response)).collect();
    if let Err(throttled) = link.gate.throttle(&asker, &terms, &kinds) {
        return Err(throttled.refusal().await);
    }
    let mut passed = InputResponses::default();
    for (key, response) in responses {
        match policy::answer_kind(&response) {
            Some(kind) => {
                let delivery = link.gate.pass_unmatched(asker.clone(), Arc::clone(&terms), kind, response);
                passed.add_answer(&key, &delivery.await?);
            }
            None => passed.add_other(key, response),
        }
    }
    Ok(passed)
}
