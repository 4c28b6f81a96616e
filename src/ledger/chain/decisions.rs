//! Holds each receipt that goes by an approval or a grant to the decision that gave it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::event::ReceiptEvent;
use super::fault::Break;
use super::link::ChainLink;
use crate::id::GrantId;
use crate::text::Visible;
use crate::time::Time;

/// How far replicas' clocks may differ.
const SKEW: Duration = Duration::from_mins(5);

/// An export or a purged ledger may start after a decision, so one is missed only if it would have to be in view.
#[derive(Default)]
pub struct Decisions {
    /// The approvals of each ask that has been admitted in view, and has not ended.
    approvals: HashMap<String, Vec<String>>,
    grants: HashSet<String>,
    /// The time of the first receipt, unless the chain is in view from its very start.
    starts_late: Option<Time>,
}

impl Decisions {
    pub fn starting_at(first: &ChainLink<'_>) -> Self {
        if first.here.seq == 1 {
            return Self::default();
        }
        let starts_late = first.receipt.get_text("time").and_then(|time| time.parse().ok());
        Self { starts_late, ..Self::default() }
    }

    pub fn check(&mut self, link: &ChainLink<'_>) -> Result<(), Break> {
        let text = |member| link.receipt.get_text(member).unwrap_or_default();
        let consent = text("consent");
        let (id, is_decided) = match &*consent {
            "approval" => (text("approval"), self.has_approval(&text("ask"), &text("approval"))),
            "grant" => (text("grant"), self.has_grant(&text("grant"))),
            _ => ("".into(), true),
        };
        if !is_decided {
            let consent = format!("the {consent} {}", Visible::name(&id));
            return Err(Break::Undecided { receipt: link.name(), consent });
        }

        match link.event() {
            Some(ReceiptEvent::Admitted) => drop(self.approvals.insert(text("ask").into(), Vec::new())),
            Some(ReceiptEvent::Approved) => {
                self.grants.extend(link.receipt.get_text("grant").map(String::from));
                if let Some(approvals) = self.approvals.get_mut(&*text("ask")) {
                    approvals.push(text("approval").into());
                }
            }
            Some(event) if event.ends_ask() => drop(self.approvals.remove(&*text("ask"))),
            _ => {}
        }
        Ok(())
    }

    fn has_approval(&self, ask: &str, approval: &str) -> bool {
        match self.approvals.get(ask) {
            Some(approvals) => approvals.iter().any(|approved| approved == approval),
            None => self.starts_late.is_some(),
        }
    }

    fn has_grant(&self, grant: &str) -> bool {
        let is_before_view =
            |start: Time| GrantId::from(grant).minted().is_some_and(|made| made <= start + SKEW);
        self.grants.contains(grant) || self.starts_late.is_some_and(is_before_view)
    }
}
