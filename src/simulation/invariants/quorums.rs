//! The quorum. Votes are counted a second time here, from who truly sent each and what they had read.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Evidence, Verdict, demands, ensure, text};
use crate::config::Quorum;
use crate::ledger::ReceiptEvent;
use crate::simulation::history::Submitted;
use crate::simulation::server::text_of;

pub fn no_approval_closes_on_fewer_people_than_it_needs(all: &Evidence<'_>) -> Verdict {
    for row in all.rows_of(ReceiptEvent::Approved) {
        let id = row.detail.approval.as_ref().unwrap().as_str();
        let Some(shown) = all.shown.get(id) else { return Err(format!("nobody has seen {id}")) };
        let policy = all.policy(row.server());
        let mut needed = demands::quorum(policy, shown, &shown["request"], &shown["response"]);
        for vote in votes(all, id) {
            needed = needed.max(demands::quorum(policy, shown, vote.request(), vote.answer()));
        }
        let voters = agreeing(all, id).into_iter().filter(|vote| vote.reviewer.may_vote);
        let mut people: BTreeSet<_> = voters.map(|vote| vote.reviewer.name.to_lowercase()).collect();
        people.remove(text(&shown["principal"]));
        ensure!(people.len() >= needed.unwrap_or(0), "{id} needs {needed:?}, and closed on {people:?}");

        let claimed = row.detail.quorum.map(Quorum::get);
        ensure!(claimed == needed, "{id} needs {needed:?}, and its receipt says {claimed:?}");
        let named: BTreeSet<_> = row.detail.voters.iter().flatten().map(|name| name.to_lowercase()).collect();
        ensure!(
            needed.is_none() || named == people,
            "{id} closed on {people:?}, and its receipt says {named:?}"
        );
    }
    Ok(())
}

/// The approvals that were recorded, oldest first.
fn votes<'a>(all: &Evidence<'a>, approval: &str) -> Vec<&'a Submitted> {
    all.votes(approval).into_iter().filter_map(|row| all.decision_of(row)).collect()
}

/// The last of them, and those before it that are for the same content, back to the last change.
pub fn agreeing<'a>(all: &Evidence<'a>, approval: &str) -> Vec<&'a Submitted> {
    let votes = votes(all, approval);
    let last = votes.last().map(|vote| content(all, vote));
    votes.into_iter().rev().take_while(|vote| Some(content(all, vote)) == last).collect()
}

/// What tells one request and answer from any other. Each edit of a prompt changes its text.
fn content(all: &Evidence<'_>, vote: &Submitted) -> [Value; 2] {
    let request =
        if vote.saw["kind"] == "tool" { vote.request().clone() } else { text_of(vote.request()).into() };
    [&request, vote.answer()].map(|part| demands::redacted(all.policy(text(&vote.saw["server"])), part))
}
