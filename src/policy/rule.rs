//! Whether a phase is reviewed: the operator's CEL rules, then the filters, then the policy's `review`.
//!
//! The `facts` of an ask are bound as `variables`. Rules on tool calls share the rest: the `engine`, what a rule
//! `reads`, and the `document` that is built for it, with each `number` in it.

pub(super) mod document;
pub(super) mod engine;
mod facts;
pub(super) mod number;
pub(super) mod reads;
mod variables;

pub use self::engine::RuleOutcome;
pub use self::facts::Facts;
use super::{Findings, Review, Route};
use crate::config::{Phase, Policy};
use crate::wire::{Reason, Refusal};

/// What `policy.rules` say of one phase. `findings` holds the warnings so far. A rule that fails adds one.
pub fn try_rules(policy: &Policy, facts: &Facts<'_>, findings: &mut Findings) -> RuleOutcome {
    if policy.rules.is_empty() {
        return RuleOutcome::default();
    }
    let context = variables::bind(policy, facts, findings);
    let rules = policy.rules.iter().map(|rule| (&rule.when, rule.then, rule.quorum));
    RuleOutcome::first_match(rules, findings, |condition| {
        engine::holds(condition, &context)
            .ok_or_else(|| format!("could not be evaluated on the {}", facts.phase))
    })
}

/// `findings` holds the warnings so far. A rule that fails adds one.
pub fn review(policy: &Policy, facts: &Facts<'_>, findings: &mut Findings) -> Result<Review, Refusal> {
    let outcome = try_rules(policy, facts, findings);
    if let Some(number) = outcome.refusing_rule() {
        let why = format!("rule {number} refuses this {}", facts.phase);
        return Err(Reason::NotAllowed.because(why).key("policy.rules"));
    }
    // A host would have had its own say before its model ran. With a provider, only assent can ask.
    let is_first_look = facts.profile.route == Route::Provider
        && facts.phase == Phase::Request
        && policy.sampling.review.is_none();
    let approver_answers = facts.profile.route == Route::Approver;
    Ok(if outcome.requires_review() || findings.needs_review {
        Review::Required
    } else if approver_answers {
        if facts.phase == Phase::Request { Review::Required } else { Review::None }
    } else if outcome.waives_review() || facts.allowed_earlier {
        Review::Allowed
    } else if !policy.reviews(facts.profile.kind(), facts.phase) && !is_first_look {
        Review::None
    } else if findings.warnings.is_empty() {
        Review::Grantable
    } else {
        Review::Required
    })
}

#[cfg(test)]
mod tests;
