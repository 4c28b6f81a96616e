//! The spans and metrics of an ask or a governed tool call that has ended.
//!
//! They are made from the intervals that its flight recorded. So a review that was decided at a terminal, or in
//! another replica, is reported by whichever sidecar sees the flight next.

use std::time::Duration;

use crate::config::Terms;
use crate::flight::{Answer, Ask, Counted, Flight, Interval};
use crate::id::AskId;
use crate::ledger::{NewReceipt, ReceiptEvent};
use crate::policy::{Asker, KindProfile, SamplingProfile};
use crate::telemetry::{Role, Span, Trace, metrics};
use crate::wire::{Era, Kind, Reason};

pub fn ended_asks(flight: &Flight, terms: &Terms) {
    for ask in flight.asks() {
        count(flight, ask, terms);
        trace(flight, ask, terms);
    }
}

/// Counts asks that never became a flight.
pub fn count_flightless(counted: &Counted) {
    if let Some(metrics) = metrics() {
        metrics.ended(&counted.server, counted.kind, counted.outcome.name(), counted.reason, counted.asks);
    }
}

/// Exports the span of an ask whose one receipt this is.
pub fn trace_flightless(asker: &Asker, receipt: &NewReceipt) {
    if let (Some(ask), Some(kind)) = (&receipt.ask, receipt.detail.kind)
        && let Some((span, _)) = ask_span(asker, ask, kind, receipt.event, receipt.detail.reason)
    {
        span.export(receipt.time, Duration::ZERO);
    }
}

fn count(flight: &Flight, ask: &Ask, terms: &Terms) {
    let (Some(metrics), Some((_, outcome, reason))) = (metrics(), ask.timeline.end()) else { return };
    let server = &flight.asker().server;
    metrics.ended(server, ask.profile.kind(), outcome.name(), reason.map(Reason::name), 1);
    metrics.charged(server, ask.profile.model().map(String::as_str), ask.charged);
    for interval in ask.timeline.intervals() {
        if let Some(phase) = interval.review {
            metrics.approval_closed(server, phase.name(), interval.lasted());
        } else if let Some(offer) = interval.model.as_ref().and_then(|model| terms.offer(model)) {
            let answer = answer_in(interval, ask);
            if !answer.is_some_and(|answer| answer.is_cached) {
                metrics.inferred(
                    offer.kind.name(),
                    offer.model.id(),
                    interval.lasted(),
                    answer.and_then(|answer| answer.usage),
                );
            }
        }
    }
}

/// The answer, if this is the interval that brought it.
fn answer_in<'a>(interval: &Interval, ask: &'a Ask) -> Option<&'a Answer> {
    if interval.is_answered() { ask.answer.as_ref() } else { None }
}

fn trace(flight: &Flight, ask: &Ask, terms: &Terms) {
    let Some((ended, outcome, reason)) = ask.timeline.end() else { return };
    let (kind, admitted) = (ask.profile.kind(), flight.admitted());
    let Some((mut span, own)) = ask_span(flight.asker(), &ask.id, kind, outcome, reason) else { return };
    span = span.text("assent.session", Some(flight.session())).text("assent.route", Some(ask.profile.route));
    if kind.is_metered() {
        span = span
            .count("assent.round", Some(ask.position.round.into()))
            .count("assent.tokens", Some(ask.charged.tokens.0));
    }
    span.attribute("assent.usd", ask.charged.usd.map(f64::from)).export(admitted, ended.since(admitted));

    let moment = |name: &str, time| {
        if let Some(span) = Span::new(|| name.to_owned(), Role::Internal, own.child(), own) {
            span.export(time, Duration::ZERO);
        }
    };
    moment("check", admitted);
    for (index, interval) in ask.timeline.intervals().iter().enumerate() {
        if let Some(span) = interval_span(interval, ask, terms, Interval::span(own, &ask.id, index), own) {
            span.export(interval.began, interval.lasted());
        }
    }
    if matches!(outcome, ReceiptEvent::Delivered | ReceiptEvent::Shown) {
        moment("deliver", ended);
    }
}

fn interval_span(interval: &Interval, ask: &Ask, terms: &Terms, own: Trace, parent: Trace) -> Option<Span> {
    if let Some(phase) = interval.review {
        let span = Span::new(|| format!("review {phase}"), Role::Internal, own, parent)?;
        let decider = if interval.deciders.is_empty() { None } else { Some(interval.deciders.join(", ")) };
        let span = span
            .text("assent.outcome", interval.ended.map(|(_, event)| event))
            .text("assent.approval", interval.approval.as_ref())
            .text("assent.decider", decider);
        return Some(span);
    }
    let span = match &ask.profile.of_kind {
        KindProfile::Sampling(asked) => {
            chat_span(interval, asked, answer_in(interval, ask), terms, own, parent)?
        }
        KindProfile::Elicitation(_) => Span::new(|| "elicit".to_owned(), Role::Client, own, parent)?,
        // The span of the host's call is the one that stands for the tool's run.
        KindProfile::Tool(_) => return None,
    };
    Some(span.error((!interval.is_answered()).then_some("unanswered")))
}

fn chat_span(
    interval: &Interval,
    asked: &SamplingProfile,
    answer: Option<&Answer>,
    terms: &Terms,
    own: Trace,
    parent: Trace,
) -> Option<Span> {
    let offer = interval.model.as_ref().and_then(|model| terms.offer(model));
    let usage = answer.and_then(|answer| answer.usage);
    let name = || offer.map_or_else(|| "chat".to_owned(), |offer| format!("chat {}", offer.model.id()));
    let span = Span::new(name, Role::Client, own, parent)?
        .text("gen_ai.operation.name", Some("chat"))
        .text("gen_ai.provider.name", offer.map(|offer| offer.kind))
        .text("gen_ai.request.model", offer.map(|offer| offer.model.id()))
        .count("gen_ai.request.max_tokens", Some(asked.max_tokens.0))
        .text("gen_ai.response.model", answer.and_then(|answer| answer.model.as_ref()))
        .count("gen_ai.usage.input_tokens", usage.map(|usage| usage.input.0))
        .count("gen_ai.usage.output_tokens", usage.map(|usage| usage.output.0))
        .attribute("assent.cached", answer.is_some_and(|answer| answer.is_cached).then_some(true));
    Some(span)
}

fn ask_span(
    asker: &Asker,
    ask: &AskId,
    kind: Kind,
    outcome: ReceiptEvent,
    reason: Option<Reason>,
) -> Option<(Span, Trace)> {
    let parent = asker.trace?;
    let own = parent.named(ask.as_str());
    let refusal = if outcome == ReceiptEvent::Refused { reason } else { None };
    let span = match kind {
        Kind::Sampling | Kind::Elicitation => {
            let code = refusal.map(|reason| reason.code(Era::Legacy));
            Span::new(|| kind.method().to_owned(), Role::Server, own, parent)?
                .text("mcp.method.name", Some(kind.method()))
                .text("rpc.response.status_code", code)
                .error(code)
        }
        // Its parent is the `tools/call`, with `execute_tool`. If this span said either, backends would count the call
        // twice. Its refusal is a result, and so has no code.
        Kind::Tool => {
            let tool = asker.cause.as_ref().and_then(|cause| cause.name.as_deref()).unwrap_or_default();
            Span::new(|| format!("govern {tool}"), Role::Internal, own, parent)?.error(refusal)
        }
    };
    let span = span
        .text("assent.server", Some(&asker.server))
        .text("assent.ask", Some(ask))
        .text("assent.outcome", Some(outcome))
        .text("assent.reason", reason);
    Some((span, own))
}
