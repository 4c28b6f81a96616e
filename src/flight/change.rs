//! What an approval brings with it, and what that does to the count of votes.

use super::{Answer, Ask, Ballot};
use crate::config::{Policy, Quorum};
use crate::id::{Digest, GrantId};
use crate::ledger::Vote;
use crate::policy::Profile;

/// The content has passed every check, and the rules have judged it.
#[derive(Debug, Default)]
pub struct Change {
    /// An edited request.
    pub request: Option<Profile>,
    /// An edited response, or the approver's own answer to a request.
    pub answer: Option<Answer>,
    pub grant: Option<GrantId>,
}

impl Change {
    /// How many people must approve the ask with this change. An edit can raise that, and never lower it.
    pub fn quorum(&self, ask: &Ask, policy: &Policy) -> Option<Quorum> {
        let request = self.request.as_ref().map(|edited| &edited.findings);
        let answer = self.answer.as_ref().map(|answer| &answer.findings);
        let judged = [Some(ask.latest_findings()), request, answer].into_iter().flatten();
        let so_far = ask.ballot.as_ref().map(|ballot| ballot.quorum);
        judged.map(|findings| findings.quorum(policy)).fold(so_far, Option::max)
    }

    /// The ask's ballot once `vote` is cast with this change, or `None` if it takes no quorum.
    pub fn count(&self, ask: &Ask, policy: &Policy, vote: Vote) -> Option<Ballot> {
        let quorum = self.quorum(ask, policy)?;
        let votes = match &ask.ballot {
            Some(ballot) if self.replaces(ask).is_none() => ballot.votes.clone(),
            _ => Vec::new(),
        };
        let own_answer = if ask.answer.is_none() { self.answer.as_ref() } else { None };
        let mut ballot = Ballot { quorum, votes, answer: own_answer.or(ask.proposed_answer()).cloned() };
        ballot.add(vote);
        Some(ballot)
    }

    /// The digests before and after, if this puts other content in the place of what earlier votes were for.
    pub(super) fn replaces(&self, ask: &Ask) -> Option<(Digest, Digest)> {
        let request = self.request.as_ref().map(|edited| (ask.profile.digest, edited.digest));
        let answers = ask.answer.as_ref().or(ask.proposed_answer()).zip(self.answer.as_ref());
        let answer = answers.map(|(before, after)| (before.digest, after.digest));
        request.into_iter().chain(answer).find(|(before, after)| before != after)
    }
}
