//! Whether a tool call is reviewed: the operator's rules, then `review` and `review_writes`.
//!
//! - `call` reads the call, and `definition` what the server says of the tool.
//! - `evaluate` tries one rule on each reading that a server could give the call: of its `name`, and of its `arguments`.

mod arguments;
mod call;
mod definition;
mod evaluate;
mod name;

pub use self::call::{ToolCall, read_call};
pub use self::definition::ToolDefinition;
use self::evaluate::Subject;
use super::{Asker, Findings, Review, RuleOutcome};
use crate::config::ToolPolicy;
use crate::wire::{Reason, Refusal};

/// What `policy.tools.rules` say of a call. A rule that fails adds a warning to `findings`.
pub fn try_tool_rules(
    tools: &ToolPolicy,
    asker: &Asker,
    call: &ToolCall,
    definition: Option<&ToolDefinition>,
    findings: &mut Findings,
) -> RuleOutcome {
    let subject = Subject::new(asker, call, definition);
    let rules = tools.rules.iter().map(|rule| (&rule.when.0, rule.then, rule.quorum));
    RuleOutcome::first_match(rules, findings, |condition| subject.evaluate(condition))
}

/// `definition` is the last one seen under exactly the call's name.
pub fn review_call(
    tools: &ToolPolicy,
    asker: &Asker,
    call: &ToolCall,
    definition: Option<&ToolDefinition>,
    findings: &mut Findings,
) -> Result<Review, Refusal> {
    let outcome = try_tool_rules(tools, asker, call, definition, findings);
    if let Some(number) = outcome.refusing_rule() {
        let why = format!("rule {number} refuses this call");
        return Err(Reason::NotAllowed.because(why).key("policy.tools.rules"));
    }
    let may_write = !definition.is_some_and(ToolDefinition::is_read_only);
    let is_reviewed = (tools.review_writes && may_write) || tools.reviewing_pattern(&call.name).is_some();
    Ok(if outcome.requires_review() {
        Review::Required
    } else if outcome.waives_review() {
        Review::Allowed
    } else if !is_reviewed {
        Review::None
    } else if definition.is_some() {
        Review::Grantable
    } else {
        // A grant covers one exact definition.
        Review::Required
    })
}

#[cfg(test)]
mod tests;
