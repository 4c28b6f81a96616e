//! Someone who has been authenticated, and the proof that they may decide.

use http::StatusCode;

use crate::admin::respond::HttpError;
use crate::approval::Reviewer;
use crate::config::{Approver, Purview, Role};
use crate::id::ServerName;

#[derive(Clone, Debug)]
pub struct Identity {
    reviewer: Reviewer,
    sees: Purview,
    /// A part of what they see. The two are kept apart, so that an auditor of all servers who also approves for one
    /// does not come to approve for all.
    decides: Purview,
}

/// Someone who may decide, revoke and block, for one server at least. Only [`Identity::actor`] makes one, so whoever
/// holds one has had their role checked.
pub struct Actor(Reviewer);

impl Identity {
    /// The admin, or a review link or a webhook that has been found to fit its approval. None is one known person.
    pub(super) fn unlimited(name: &str) -> Self {
        Self {
            reviewer: Reviewer::without_vote(name),
            sees: Purview::Everything,
            decides: Purview::Everything,
        }
    }

    /// Has what each of these entries gives.
    pub(super) fn of<'a>(reviewer: Reviewer, entries: impl IntoIterator<Item = &'a Approver>) -> Self {
        let mut identity = Self { reviewer, sees: Purview::NOTHING, decides: Purview::NOTHING };
        for entry in entries {
            identity.sees.add(entry.purview());
            match entry.role {
                Role::Approve => identity.decides.add(entry.purview()),
                Role::Audit => {}
            }
        }
        identity
    }

    pub fn name(&self) -> &str {
        &self.reviewer.name
    }

    pub fn may_vote(&self) -> bool {
        self.reviewer.may_vote
    }

    pub fn sees(&self) -> &Purview {
        &self.sees
    }

    /// For one server at least.
    pub fn may_decide(&self) -> bool {
        self.decides != Purview::NOTHING
    }

    pub fn may_decide_for(&self, server: &ServerName) -> bool {
        self.decides.covers(server)
    }

    pub fn may_decide_for_all(&self) -> bool {
        self.decides == Purview::Everything
    }

    pub(super) fn actor(&self) -> Result<Actor, HttpError> {
        if !self.may_decide() {
            return Err(only_reads());
        }
        Ok(Actor(self.reviewer.clone()))
    }
}

pub(super) fn only_reads() -> HttpError {
    HttpError::new(StatusCode::FORBIDDEN, "your role here is `audit`, which may only read")
}

impl Actor {
    /// What receipts give as `actor`.
    pub fn into_name(self) -> String {
        self.0.name
    }

    pub fn into_reviewer(self) -> Reviewer {
        self.0
    }
}
