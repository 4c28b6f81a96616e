//! What an ask has been through. It may end in another process than it began in, so its record keeps this, and its
//! spans and metrics are made from it when it has ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Phase;
use crate::id::{ApprovalId, AskId};
use crate::ledger::{Detail, ReceiptEvent};
use crate::telemetry::Trace;
use crate::time::Time;
use crate::wire::Reason;

/// It is emptied once it has been reported.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    #[serde(rename = "laps")]
    intervals: Vec<Interval>,
    end: Option<(Time, ReceiptEvent, Option<Reason>)>,
}

/// A wait for a reviewer, or for whoever answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interval {
    pub review: Option<Phase>,
    /// The provider's model that was called.
    pub model: Option<String>,
    pub began: Time,
    pub ended: Option<(Time, ReceiptEvent)>,
    /// The approval that was waited for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalId>,
    /// Who approved or declined it. Under a quorum, that is every voter.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deciders: Vec<String>,
}

impl Timeline {
    pub fn intervals(&self) -> &[Interval] {
        &self.intervals
    }

    /// When and how the ask ended, if that is yet to be reported.
    pub fn end(&self) -> Option<(Time, ReceiptEvent, Option<Reason>)> {
        self.end
    }

    /// Every receipt but a note on the caller or a vote ends the interval that is open, and three kinds begin one.
    pub(super) fn note(&mut self, now: Time, event: ReceiptEvent, detail: &Detail) {
        if matches!(event, ReceiptEvent::Parked | ReceiptEvent::Resumed | ReceiptEvent::Voted) {
            return;
        }
        if let Some(last) = self.intervals.last_mut()
            && last.ended.is_none()
        {
            // A vote's edit is routed anew while the review goes on.
            if event == ReceiptEvent::Routed && last.review.is_some() {
                return;
            }
            last.ended = Some((now, event));
            if matches!(event, ReceiptEvent::Approved | ReceiptEvent::Declined) {
                last.deciders = detail.voters.clone().unwrap_or_else(|| Vec::from_iter(detail.actor.clone()));
            }
        }
        if matches!(event, ReceiptEvent::ReviewRequested | ReceiptEvent::Started | ReceiptEvent::Called) {
            let is_review = event == ReceiptEvent::ReviewRequested;
            self.intervals.push(Interval {
                review: detail.phase,
                model: detail.model.clone(),
                began: now,
                ended: None,
                approval: if is_review { detail.approval.clone() } else { None },
                deciders: Vec::new(),
            });
        } else if event.ends_ask() {
            self.end = Some((now, event, detail.reason));
        }
    }
}

impl Interval {
    /// The span of an ask's interval. It follows from their names, so every process comes to the same one.
    pub fn span(trace: Trace, ask: &AskId, index: usize) -> Trace {
        trace.named(&format!("{ask}/{index}"))
    }

    pub fn lasted(&self) -> Duration {
        self.ended.map(|(ended, _)| ended.since(self.began)).unwrap_or_default()
    }

    pub fn is_answered(&self) -> bool {
        matches!(self.ended, Some((_, ReceiptEvent::Answered | ReceiptEvent::Returned)))
    }
}
