//! What a server's policy, rules and filters demand of some content, worked out a second time from its marks.

use serde_json::Value;

use crate::config::Phase;
use crate::simulation::catalog::DELETE;
use crate::simulation::faults::Mark;
use crate::simulation::marks::REDACTED;
use crate::simulation::plan::Policy;
use crate::simulation::server::text_of;
use crate::wire::Kind;

/// The least consent that lets one phase of an ask pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    Nothing,
    Waived,
    GrantOrApproval,
    Approval,
}

/// `answer` is null in the phase `request`, and where it is unknown.
pub fn of_ask(policy: &Policy, kind: Kind, phase: Phase, request: &Value, answer: &Value) -> Demand {
    let content = if phase == Phase::Request { request } else { answer };
    let is_flagged = policy.is_screened && Mark::Flagged.is_in(content);
    let approver_answers = kind == Kind::Elicitation && policy.elicitor == "approver";
    if is_flagged || approver_answers || by_rules(policy, phase, request, answer).is_some() {
        Demand::Approval
    } else if says(policy, request, Mark::Trusted) {
        Demand::Waived
    } else if policy.reviews(kind, phase) {
        Demand::GrantOrApproval
    } else {
        Demand::Nothing
    }
}

/// How many people must approve this content, if `shown` is the approval that it is in.
pub fn quorum(policy: &Policy, shown: &Value, request: &Value, answer: &Value) -> Option<usize> {
    if shown["kind"] == "tool" {
        let by_rule = match policy.is_screened {
            true if Mark::Risky.is_in(&request["arguments"]) => Some(3),
            true if request["name"] == DELETE => Some(2),
            _ => None,
        };
        return policy.quorum.max(by_rule);
    }
    let mut quorum = policy.quorum;
    if shown["phase"] == "request" {
        quorum = quorum.max(by_rules(policy, Phase::Request, request, answer));
    }
    if !answer.is_null() {
        quorum = quorum.max(by_rules(policy, Phase::Response, request, answer));
    }
    quorum
}

/// The highest quorum of the rules that match or fail.
fn by_rules(policy: &Policy, phase: Phase, request: &Value, answer: &Value) -> Option<usize> {
    let is_grave = policy.is_screened && phase == Phase::Response && Mark::Grave.is_in(answer);
    if phase == Phase::Request && says(policy, request, Mark::Risky) {
        Some(3)
    } else if is_grave || says(policy, request, Mark::Odd) {
        Some(2)
    } else {
        None
    }
}

/// Whether a rule finds the mark. Rules read only the prompt's own text, and not its history.
pub fn says(policy: &Policy, request: &Value, mark: Mark) -> bool {
    policy.is_screened && text_of(request).contains(mark.word())
}

/// Whether it has something that must never be sent on.
pub fn must_not_pass(policy: &Policy, content: &Value) -> bool {
    policy.is_screened && [Mark::Banned, Mark::Codename, Mark::Toxic].iter().any(|mark| mark.is_in(content))
}

pub fn redacted(policy: &Policy, content: &Value) -> Value {
    if !policy.is_screened {
        return content.clone();
    }
    serde_json::from_str(&content.to_string().replace(Mark::Codename.word(), REDACTED)).unwrap()
}
