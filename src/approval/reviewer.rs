//! Who makes a decision.

/// Whoever was authenticated for a decision. Anyone of these may decline, and approve where no quorum is needed.
#[derive(Clone, Debug)]
pub struct Reviewer {
    /// What receipts give as `actor`.
    pub name: String,
    /// Whether the name stands for one person, so that an approval under it counts toward a quorum.
    pub may_vote: bool,
}

impl Reviewer {
    pub fn voter(name: impl Into<String>) -> Self {
        Self { name: name.into(), may_vote: true }
    }

    /// One whose credential proves no one person: the admin token, a review link, the webhook, the host's dialog or
    /// the terminal.
    pub fn without_vote(name: impl Into<String>) -> Self {
        Self { name: name.into(), may_vote: false }
    }
}
