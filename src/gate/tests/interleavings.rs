//! Callers, reviewers and the clock act in a random order. The receipts and the budgets must still add up.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::config::Phase;
use crate::ledger::Receipt;

const CONFIG: &str =
    "policy: { sampling: { review: [request, response] }, elicitation: { review: [request, response] } }";
const ENDINGS: [&str; 4] = ["delivered", "refused", "failed", "cancelled"];

struct Walk {
    rig: Rig,
    dice: StdRng,
    callers: Vec<Ticket>,
    handles: Vec<String>,
}

impl Walk {
    fn pick<T>(dice: &mut StdRng, items: &mut Vec<T>) -> Option<T> {
        (!items.is_empty()).then(|| items.swap_remove(dice.random_range(0..items.len())))
    }

    async fn step(&mut self) {
        match self.dice.random_range(0..100) {
            0..15 => {
                let carrier = if self.dice.random() { Carrier::Request } else { Carrier::Result };
                let params = if self.dice.random() { prompt() } else { form() };
                self.callers.extend(self.rig.admit(carrier, &params).await.ok().map(|(ticket, _)| ticket));
            }
            15..40 => self.decide().await,
            40..85 => self.act().await,
            85..95 => {
                if let Some(handle) = Self::pick(&mut self.dice, &mut self.handles) {
                    self.callers.extend(self.rig.find(&handle).await);
                }
            }
            95..99 => pass_minutes(self.dice.random_range(1..12)).await,
            _ => {
                if let Some(ticket) = self.callers.first() {
                    self.rig.gate.revoke_session(ticket.flight.session.clone(), "ops".into()).await.unwrap();
                    pass_minutes(30).await;
                }
            }
        }
    }

    async fn decide(&mut self) {
        let now = self.rig.gate.clock.now();
        let mut open = self.rig.gate.ledger.read(move |tx| tx.open_approvals(now, 100)).await.unwrap();
        let Some(approval) = Self::pick(&mut self.dice, &mut open) else { return };
        let mut edit = if approval.phase == Phase::Request { prompt() } else { text() };
        edit["maxTokens"] = 7.into();
        let decision = match self.dice.random_range(0..6) {
            0 => json!({ "decision": "decline" }),
            1 if approval.kind == Kind::Sampling => json!({ "decision": "approve", "edit": edit }),
            _ => json!({ "decision": "approve" }),
        };
        self.rig.decide(&approval.id, &decision).await.unwrap();
    }

    async fn act(&mut self) {
        let Some(mut ticket) = Self::pick(&mut self.dice, &mut self.callers) else { return };
        let is_modern = ticket.carrier() == Carrier::Result;
        let is_form = ticket.flight.asks[0].profile.kind == Kind::Elicitation;
        let turn = match self.dice.random_range(0..12) {
            0 => return,
            1 if is_modern => {
                self.handles.push(ticket.token().to_owned());
                return ticket.step_out(true).await.unwrap();
            }
            2 if ticket.is_running() => return drop(ticket.host_failed("{}".into()).await),
            3 if ticket.is_running() => answer(&mut ticket, &json!("invalid")).await,
            _ if ticket.is_running() && is_form => answer(&mut ticket, &json!({ "action": "cancel" })).await,
            _ if ticket.is_running() => answer(&mut ticket, &text()).await,
            _ => ticket.proceed().await,
        };
        if matches!(turn, Ok(Turn::Wait | Turn::Run(_))) {
            self.callers.push(ticket);
        }
    }
}

/// Checks one ask's receipts, and returns the tokens that it ended with.
fn check_story(story: &[Receipt]) -> u64 {
    let events: Vec<_> = story.iter().map(|receipt| receipt.event.as_str()).collect();
    assert_eq!(events.iter().position(|event| ENDINGS.contains(event)), Some(events.len() - 1), "{events:?}");
    for (step, approvals) in [("started", 1), ("delivered", 2)] {
        let before = events.iter().position(|event| *event == step).map(|at| &events[..at]);
        let approved = before.map(|before| before.iter().filter(|event| **event == "approved").count());
        assert!(approved.is_none_or(|approved| approved == approvals), "{events:?}");
    }
    assert!(events.iter().filter(|event| **event == "started").count() <= 1, "{events:?}");
    let tokens = story.last().unwrap().detail().tokens.unwrap_or_default().0;
    assert!(tokens == 0 || events.contains(&"started"), "{events:?}");
    tokens
}

#[tokio::test(start_paused = true)]
async fn every_ask_ends_once_with_consent_and_is_charged_what_its_receipt_says() {
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..12 {
        let dice = StdRng::seed_from_u64(seed);
        let mut walk = Walk { rig: Rig::new(CONFIG), dice, callers: Vec::new(), handles: Vec::new() };
        for _ in 0..200 {
            walk.step().await;
        }
        pass_minutes(30).await;
        let gate = &walk.rig.gate;
        gate.sweep().await.unwrap();

        let now = gate.clock.now();
        let left =
            move |tx: &crate::ledger::Tx<'_>| Ok((tx.sessions(now)?.len(), tx.receipts(1..=9999, 9999)?));
        let (open_sessions, receipts) = gate.ledger.read(left).await.unwrap();
        let mut stories = BTreeMap::<_, Vec<_>>::new();
        for receipt in receipts.into_iter().filter(|receipt| receipt.ask.is_some()) {
            seen.insert(receipt.event.clone());
            stories.entry(receipt.ask.clone()).or_default().push(receipt);
        }
        let charged: u64 = stories.values().map(|story| check_story(story)).sum();
        assert_eq!((open_sessions, walk.rig.spent_today().await), (0, charged), "seed {seed}");
    }
    assert!(ENDINGS.iter().chain(&["resumed"]).all(|event| seen.contains(*event)), "{seen:?}");
}
