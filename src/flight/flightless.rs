//! Asks that end with their first receipt, and so never become a flight: those that are refused at once, answers whose
//! ask is unknown, and tool calls that take no review.

use super::{Counted, Delivery, LedgerWrite, Permit, located, refusal_event};
use crate::config::{Phase, Terms};
use crate::id::{AskId, Digest, SessionId};
use crate::ledger::{CallTotal, Detail, NewReceipt, ReceiptEvent};
use crate::policy::routing::Routed;
use crate::policy::{Asker, CheckedAnswer, Profile, Review, Route, ToolCall};
use crate::telemetry::Trace;
use crate::time::Time;
use crate::wire::{Kind, Refusal};

/// What is known of a refused ask.
pub type Refused = (Kind, Option<Digest>);

/// A refusal with, if no model could take one of the asks, that ask's digest and the reasons.
pub struct Denial {
    refusal: Refusal,
    unrouted: Option<(Digest, Box<Routed>)>,
}

impl Denial {
    pub fn of(ask: &Profile, refusal: Refusal) -> Self {
        let route = ask.routed().filter(|route| route.model.is_none());
        Self { refusal, unrouted: route.map(|route| (ask.digest, Box::new(route.clone()))) }
    }
}

impl From<Refusal> for Denial {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, unrouted: None }
    }
}

/// Whose asks they are.
pub struct Flightless<'a> {
    pub asker: &'a Asker,
    pub terms: &'a Terms,
    pub session: &'a SessionId,
    pub now: Time,
}

impl Flightless<'_> {
    /// The refusal names the first ask's receipt.
    pub fn refuse(&self, asks: &[Refused], denial: Denial) -> (Refusal, Vec<LedgerWrite>) {
        let Denial { refusal, mut unrouted } = denial;
        let is_hidden = matches!(refusal.key.as_deref(), Some("policy.tools.only" | "policy.tools.hide"));
        let counted_as = if is_hidden { CallTotal::HIDDEN } else { refusal.reason.name() };
        let mut refusal = located(refusal, self.terms);
        let event = refusal_event(self.terms, refusal.reason);
        let mut writes = Vec::new();
        for &(kind, digest) in asks {
            let detail = Detail {
                reason: Some(refusal.reason),
                message: Some(refusal.to_string()),
                routing: unrouted.take_if(|(own, _)| Some(*own) == digest).map(|(_, route)| route),
                ..Detail::default()
            };
            let receipt = NewReceipt { digest, ..self.receipt(kind, event, detail) };
            refusal.receipt.get_or_insert_with(|| receipt.id.clone());
            writes.extend(self.end(kind, receipt, Some(counted_as)));
        }
        (refusal, writes)
    }

    /// Releases an answer that came with no handle.
    pub fn deliver(&self, kind: Kind, answer: CheckedAnswer) -> (Delivery, Vec<LedgerWrite>) {
        let detail = Detail {
            message: Some("the host brought this answer with no handle, so its ask is unknown".to_owned()),
            consent: Some("policy".to_owned()),
            answer_digest: Some(answer.digest),
            route: Some(Route::Host),
            model: answer.model,
            ..Detail::from(&answer.findings).with_reply(answer.reply.as_ref())
        };
        let receipt = self.receipt(kind, ReceiptEvent::Delivered, detail);
        (Delivery::new(String::new(), answer.result), self.end(kind, receipt, None).into())
    }

    /// Releases a tool call, unless it needs a review. In observe mode none does.
    pub fn call(&self, call: &ToolCall, review: Review) -> Option<(Permit, Vec<LedgerWrite>)> {
        let consent = match review {
            Review::None => "policy",
            Review::Allowed => "rule",
            Review::Grantable | Review::Required if self.terms.policy.observes() => "observed",
            Review::Grantable | Review::Required => return None,
        };
        let detail = Detail { consent: Some(consent.to_owned()), ..Detail::default() };
        let mut called = self.receipt(Kind::Tool, ReceiptEvent::Called, detail);
        called.digest = Some(call.digest);
        let mut writes = Vec::new();
        if matches!(review, Review::Grantable | Review::Required) {
            let mut would_review = NewReceipt { event: ReceiptEvent::WouldReview, ..called.clone() };
            would_review.detail.consent = None;
            would_review.detail.phase = Some(Phase::Request);
            writes.extend(self.end(Kind::Tool, would_review, Some(Phase::Request.name())));
            called.id = called.ask.as_ref()?.receipt(2);
        }
        writes.extend(self.end(Kind::Tool, called, None));
        Some((Permit::for_call(call.request.clone()), writes))
    }

    /// Records a tool call that observe mode has let through, although it would have been refused.
    pub fn observed_call(&self, digest: Option<Digest>) -> Vec<LedgerWrite> {
        let detail = Detail { consent: Some("observed".to_owned()), ..Detail::default() };
        let called = NewReceipt { digest, ..self.receipt(Kind::Tool, ReceiptEvent::Called, detail) };
        self.end(Kind::Tool, called, None).into()
    }

    fn receipt(&self, kind: Kind, event: ReceiptEvent, detail: Detail) -> NewReceipt {
        let Self { asker, terms, session, now } = *self;
        let ask = AskId::mint(now);
        let mut detail = Detail { kind: Some(kind), trace_id: asker.trace.map(Trace::id), ..detail };
        match kind {
            Kind::Sampling | Kind::Elicitation => detail.cause.clone_from(&asker.cause),
            // A tool call is its own cause.
            Kind::Tool => detail.tool = asker.cause.as_ref().and_then(|cause| cause.name.clone()),
        }
        NewReceipt {
            id: ask.receipt(1),
            ask: Some(ask),
            server: Some(asker.server.clone()),
            principal: Some(asker.principal.clone()),
            session: Some(session.clone()),
            config: Some(terms.digest()),
            ..NewReceipt::new(event, now, detail)
        }
    }

    /// `reason` is the one that the totals count it under.
    fn end(&self, kind: Kind, receipt: NewReceipt, reason: Option<&'static str>) -> [LedgerWrite; 2] {
        let counted = Counted {
            model: receipt.detail.model.clone(),
            reason,
            ..Counted::one(&self.asker.server, &self.asker.principal, kind, receipt.event, self.now)
        };
        [LedgerWrite::Receipt(Box::new(receipt)), LedgerWrite::Tally(Box::new(counted))]
    }
}
