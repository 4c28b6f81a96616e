//! One ask of a flight, with its consent and its answer.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::timeline::Timeline;
use super::{Answer, Ballot};
use crate::config::{Offer, Terms};
use crate::cost::{Cost, Tokens};
use crate::id::{ApprovalId, AskId, Digest, GrantId, ReceiptId};
use crate::ledger::{KeptReasoning, ToolTurn};
use crate::policy::routing::Standing;
use crate::policy::{Findings, Profile, Route};
use crate::time::Time;

/// A flight lends out its asks only to be read. So whoever changes one changes a copy, to propose it in an event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ask {
    pub id: AskId,
    /// Its key in `inputRequests`.
    pub key: String,
    pub profile: Profile,
    #[serde(rename = "place")]
    pub position: LoopPosition,
    pub revision: u32,
    /// How many receipts it has.
    pub receipts: u32,
    /// What the budgets count for it now.
    pub charged: Cost,
    /// The same while that is a reservation, and nothing once it is settled.
    #[serde(default)]
    pub reserved: Cost,
    /// What a provider has billed for it, while no request of its is out. It is charged this if it ends now.
    pub billed: Option<Cost>,
    /// For the phase that it is in, or has last passed.
    pub consent: Consent,
    /// The votes on its open approval, from the first one on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ballot: Option<Box<Ballot>>,
    pub answer: Option<Answer>,
    /// The consent that its answer has, kept until the flight's answers are reviewed together.
    #[serde(rename = "next")]
    pub answer_consent: Option<Consent>,
    pub ended: bool,
    pub timeline: Timeline,
}

/// Where an ask stands in its loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopPosition {
    pub tool_loop: AskId,
    pub round: u32,
    /// How long the loop had run when the ask was admitted.
    pub elapsed: Duration,
    pub previous: Option<ReceiptId>,
    pub standing: Option<Standing>,
    /// Of the loop's earlier answers, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<KeptReasoning>,
}

impl LoopPosition {
    fn after(turn: ToolTurn, profile: &Profile, terms: &Terms, now: Time) -> Self {
        // Reasoning for turns that the server has left out of the history would only raise the ceiling.
        let turns_in_history = profile.sampling().map_or(0, |sampling| sampling.tool_turns);
        let left_out = turn.reasoning.len().saturating_sub(turns_in_history.max(1) as usize);
        Self {
            tool_loop: turn.tool_loop,
            round: profile.least_round().max(turn.round.saturating_add(1)),
            elapsed: turn.elapsed + now.since(turn.delivered),
            previous: Some(turn.receipt),
            standing: turn.standing.map(|standing| standing.continued(terms)),
            reasoning: turn.reasoning.into_iter().skip(left_out).collect(),
        }
    }

    pub fn reasoning_of(&self, offer: &Offer) -> impl Iterator<Item = &KeptReasoning> {
        self.reasoning.iter().filter(move |kept| kept.model == offer.identity())
    }

    /// How much input its own reasoning adds for each model that has any.
    pub fn reasoning_tokens(&self, terms: &Terms) -> BTreeMap<String, Tokens> {
        let mut by_model = BTreeMap::<_, Tokens>::new();
        for offer in &terms.models {
            for kept in self.reasoning_of(offer) {
                let total = by_model.entry(offer.model.name.clone()).or_default();
                *total = *total + kept.tokens;
            }
        }
        by_model
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    /// None yet. It never lets an ask pass.
    Awaited(Option<ApprovalId>),
    /// The policy asks for no review.
    Policy,
    Rule,
    Grant(GrantId),
    /// For the content with this digest, and no other.
    Approval(ApprovalId, Digest),
    /// Observe mode, in which nothing waits.
    Observed,
}

impl Consent {
    pub const NEEDED: Self = Self::Awaited(None);

    pub fn covers(&self, content: Digest) -> bool {
        match self {
            Self::Awaited(_) => false,
            Self::Approval(_, approved) => *approved == content,
            Self::Policy | Self::Rule | Self::Grant(_) | Self::Observed => true,
        }
    }

    pub fn open_approval(&self) -> Option<&ApprovalId> {
        if let Self::Awaited(approval) = self { approval.as_ref() } else { None }
    }
}

impl Ask {
    /// `previous` is the delivered turn that it continues, if the ledger knows of one.
    pub fn new(key: String, profile: Profile, previous: Option<ToolTurn>, terms: &Terms, now: Time) -> Self {
        let id = AskId::mint(now);
        let position = match previous {
            Some(turn) => LoopPosition::after(turn, &profile, terms, now),
            None => LoopPosition {
                tool_loop: id.clone(),
                round: profile.least_round(),
                elapsed: Duration::ZERO,
                previous: None,
                standing: None,
                reasoning: Vec::new(),
            },
        };
        Self {
            id,
            key,
            profile,
            position,
            revision: 1,
            receipts: 0,
            charged: Cost::default(),
            reserved: Cost::default(),
            billed: None,
            consent: Consent::NEEDED,
            ballot: None,
            answer: None,
            answer_consent: None,
            ended: false,
            timeline: Timeline::default(),
        }
    }

    /// The digest of what would be sent on next: its answer if it has one, and else its params.
    pub fn latest_digest(&self) -> Digest {
        self.answer.as_ref().map_or(self.profile.digest, |answer| answer.digest)
    }

    /// What the checks and the rules found in that same content.
    pub fn latest_findings(&self) -> &Findings {
        self.answer.as_ref().map_or(&self.profile.findings, |answer| &answer.findings)
    }

    /// The answer that approvers are voting on.
    pub fn proposed_answer(&self) -> Option<&Answer> {
        self.ballot.as_ref()?.answer.as_ref()
    }

    pub fn awaits(&self, route: Route) -> bool {
        !self.ended && self.answer.is_none() && self.profile.route == route
    }

    /// Puts a reviewer's edit in the request's place. A credential that the reviewer adds is not the server's
    /// own, so it is still redacted in the answer.
    pub fn revise(&mut self, mut edited: Profile) {
        edited.credentials = std::mem::take(&mut self.profile.credentials);
        self.position.round = self.position.round.max(edited.least_round());
        self.profile = edited;
    }
}
