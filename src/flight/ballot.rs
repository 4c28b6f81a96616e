//! Counting votes toward a quorum. Whether someone may vote at all is for the gate to say.

use serde::{Deserialize, Serialize};

use super::Answer;
use crate::config::Quorum;
use crate::ledger::{Scope, Vote};

/// The votes that stand on an ask's open approval. All are for the same content, and each is another person's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ballot {
    /// The highest that any content of this approval has needed.
    pub quorum: Quorum,
    pub votes: Vec<Vote>,
    /// The answer that the votes are for, where an approver answers.
    pub answer: Option<Answer>,
}

impl Ballot {
    pub fn is_met(&self) -> bool {
        self.votes.len() >= self.quorum.get()
    }

    /// The narrowest that any voter chose.
    pub fn scope(&self) -> Scope {
        self.votes.iter().map(|vote| vote.scope).min().unwrap_or_default()
    }

    /// Someone who votes again can only narrow the scope.
    pub(super) fn add(&mut self, vote: Vote) {
        match self.votes.iter_mut().find(|cast| cast.is_of(&vote.actor)) {
            Some(cast) if vote.scope < cast.scope => *cast = vote,
            Some(_) => {}
            None => self.votes.push(vote),
        }
    }
}
