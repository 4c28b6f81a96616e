//! Someone who has been authenticated, and the proof that they may decide.

use http::StatusCode;

use crate::admin::respond::HttpError;
use crate::approval::Reviewer;
use crate::config::Role;

#[derive(Clone, Debug)]
pub struct Identity {
    name: String,
    role: Role,
    may_vote: bool,
}

/// Someone who may decide, revoke and block. Only [`Identity::actor`] makes one, so whoever holds one has had
/// their role checked.
pub struct Actor(Reviewer);

impl Identity {
    pub(super) fn new(name: &str, role: Role) -> Self {
        Self { name: name.to_owned(), role, may_vote: false }
    }

    /// The same, for one whose approvals count toward a quorum.
    pub(super) fn with_vote(self) -> Self {
        Self { may_vote: true, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn may_decide(&self) -> bool {
        match self.role {
            Role::Approve => true,
            Role::Audit => false,
        }
    }

    pub fn actor(&self) -> Result<Actor, HttpError> {
        if !self.may_decide() {
            let why = "this token has the role `audit`, which may only read";
            return Err(HttpError::new(StatusCode::FORBIDDEN, why));
        }
        Ok(Actor(Reviewer { name: self.name.clone(), may_vote: self.may_vote }))
    }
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
