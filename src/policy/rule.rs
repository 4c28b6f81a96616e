//! Whether a phase is reviewed: the operator's CEL rules, then the filters, then the policy's `review`.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Asker, Findings, Profile, Route};
use crate::config::{Condition, Phase, Policy, RuleAction};
use crate::cost::Cost;
use crate::wire::{Node, Reason, Refusal, splice};

/// The most values in a request or response that a rule reads. Rules run while the ledger is locked.
const MAX_VALUES: usize = 10_000;

/// What a rule can read.
pub struct Facts<'a> {
    pub asker: &'a Asker,
    pub profile: &'a Profile,
    pub phase: Phase,
    pub request: &'a [u8],
    pub response: Option<&'a [u8]>,
    pub round: u32,
    /// The ceiling in the phase `request`, and what was spent in the phase `response`.
    pub cost: Cost,
    /// Whether a rule allowed the request, which waives the response's review too.
    pub allowed_earlier: bool,
}

/// What it takes to pass one phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    /// The policy asks for none.
    None,
    /// A rule waived it.
    Allowed,
    /// An approval or a grant.
    Grantable,
    /// An approval.
    Required,
}

/// `findings` holds the warnings so far. A rule that fails adds one.
pub fn review(policy: &Policy, facts: &Facts<'_>, findings: &mut Findings) -> Result<Review, Refusal> {
    let (mut action, mut failed) = (None, false);
    let mut context = None;
    for (index, rule) in policy.rules.iter().enumerate() {
        let context = context.get_or_insert_with(|| variables(policy, facts, findings));
        match (holds(&rule.when, context), rule.then) {
            (Some(false), _) => continue,
            (Some(true), RuleAction::Refuse) => {
                let why = format!("rule {} refuses this {}", index + 1, facts.phase);
                return Err(Reason::NotAllowed.because(why).key("policy.rules"));
            }
            (Some(true), then) => action = Some(then),
            // A later rule may still refuse, but none may waive.
            (None, _) => {
                findings.warn(format!("rule {} could not be evaluated on the {}", index + 1, facts.phase));
                failed = true;
                continue;
            }
        }
        break;
    }
    // A host would have had its own say before its model ran. With a provider, only assent can ask.
    let is_first_look = facts.profile.route == Route::Provider
        && facts.phase == Phase::Request
        && policy.sampling.review.is_none();
    let approver_answers = facts.profile.route == Route::Approver;
    Ok(if failed || findings.needs_review || action == Some(RuleAction::Review) {
        Review::Required
    } else if approver_answers {
        if facts.phase == Phase::Request { Review::Required } else { Review::None }
    } else if action == Some(RuleAction::Allow) || facts.allowed_earlier {
        Review::Allowed
    } else if !policy.reviews(facts.profile.kind, facts.phase) && !is_first_look {
        Review::None
    } else if findings.warnings.is_empty() {
        Review::Grantable
    } else {
        Review::Required
    })
}

/// The error is dropped because it may quote the prompt.
fn holds(condition: &Condition, context: &cel::Context<'_, '_>) -> Option<bool> {
    match condition.program.execute(context) {
        Ok(cel::Value::Bool(holds)) => Some(holds),
        _ => None,
    }
}

/// Binds the variables that some rule reads, so that an unread prompt is never copied.
fn variables(policy: &Policy, facts: &Facts<'_>, findings: &Findings) -> cel::Context<'static, 'static> {
    static STANDARD: LazyLock<Arc<cel::Env>> = LazyLock::new(|| Arc::new(cel::Env::stdlib()));
    let tree = |json: &[u8]| Node::parse(json).map(|node| node.to_value()).unwrap_or_default();
    let cause = facts.asker.cause.as_ref();
    let mut context = cel::Context::with_env(Arc::clone(&STANDARD));
    for name in Condition::VARIABLES {
        if !policy.rules.iter().any(|rule| rule.when.variables.contains(&name)) {
            continue;
        }
        let value = match name {
            "kind" => json!(facts.profile.kind),
            "phase" => json!(facts.phase),
            "server" => json!(facts.asker.server),
            "principal" => json!(facts.asker.principal),
            "cause" => json!({
                "method": cause.map_or("", |cause| &cause.method),
                "name": cause.and_then(|cause| cause.name.as_deref()).unwrap_or_default(),
            }),
            "request" => tree(facts.request),
            "response" => facts.response.map(tree).unwrap_or_default(),
            "purpose" => json!(splice::text(facts.request, &["metadata", "purpose"]).unwrap_or_default()),
            "tools" => json!(facts.profile.expect.tools),
            "model" => json!(facts.profile.model().map_or("", String::as_str)),
            "round" => json!(facts.round),
            "tokens" => json!(facts.cost.tokens),
            "usd" => json!(facts.cost.usd),
            "warnings" => json!(findings.warnings),
            _ => Value::Null,
        };
        // Left unbound, it fails the rules that read it.
        if super::form::size(&value).0 <= MAX_VALUES {
            context.add_variable_from_value(name, to_cel(value));
        }
    }
    context
}

/// Whole numbers become CEL's `int`, which is what a literal such as `2000` is.
fn to_cel(value: Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => truth.into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::MAX).into(), Into::into)
        }
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(members) => members
            .into_iter()
            .map(|(key, value)| (key, to_cel(value)))
            .collect::<std::collections::HashMap<_, _>>()
            .into(),
    }
}

#[cfg(test)]
mod tests;
