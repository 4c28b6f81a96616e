//! What `assent check` says of `policy.tools`: a summary, and what would become of one call. It reads no ledger, so it
//! leaves out rates, pins and grants.

use bytes::Bytes;

use super::forecast::Forecast;
use crate::config::{Phase, Policy, Terms, ToolPattern, ToolPolicy};
use crate::policy::{self, Asker, Findings, Review, ToolCall, ToolDefinition};
use crate::text::count;
use crate::wire::{Reason, Refusal, splice};

/// One line, or none if calls pass unread.
pub fn summary(terms: &Terms) -> Option<String> {
    let tools = terms.policy.tools.as_ref()?;
    let list =
        |patterns: &[ToolPattern]| patterns.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let verb = if terms.policy.observes() { "observed" } else { "governed" };
    let mut parts = vec![format!("tool calls are {verb}")];
    match list(&tools.only).as_str() {
        "*" => {}
        "" => parts.push("every tool is hidden".to_owned()),
        only => parts.push(format!("only {only}")),
    }
    if !tools.hide.is_empty() {
        parts.push(format!("hide {}", list(&tools.hide)));
    }
    parts.extend(tools.rate.map(|rate| format!("at most {rate}")));
    if tools.pin {
        parts.push("definitions are pinned".to_owned());
    }
    if !tools.rules.is_empty() {
        parts.push(count(tools.rules.len(), "rule"));
    }
    if !tools.review.is_empty() {
        parts.push(format!("review {}", list(&tools.review)));
    }
    if tools.review_writes {
        parts.push("review writes".to_owned());
    }
    Some(parts.join("; "))
}

/// `definition` is the tool's entry in `tools/list`.
pub fn forecast(terms: &Terms, asker: &Asker, params: &Bytes, definition: Option<Bytes>) -> Forecast {
    Forecast::noting(terms, |forecast| {
        let Some(tools) = &terms.policy.tools else {
            forecast.steps.push(("Call", "passes unread, since `policy.tools` is unset".to_owned()));
            return Ok(());
        };
        if let Some(key) = splice::text(params, &["name"]).and_then(|name| tools.hiding_key(&name)) {
            return Err(Reason::NotAllowed.because("the tool is hidden").key(key));
        }
        let call = policy::read_call(terms, params)?;
        forecast.steps.push(("Call", format!("{} is to run {}", asker.server, call.name)));
        let definition = own_definition(forecast, &call, definition);
        review(forecast, &terms.policy, tools, asker, &call, definition.as_ref())
    })
}

/// The gate finds a definition by the call's exact name, so one under any other name does not count.
fn own_definition(forecast: &mut Forecast, call: &ToolCall, given: Option<Bytes>) -> Option<ToolDefinition> {
    let is_of_another = given
        .as_ref()
        .is_some_and(|json| splice::text(json, &["name"]).is_some_and(|name| name != call.name));
    let definition = if is_of_another { None } else { given.map(ToolDefinition::read) };
    let text = match &definition {
        Some(definition) if definition.is_read_only() => "declares that the tool is read-only",
        Some(_) => "does not declare that the tool is read-only",
        None if is_of_another => "none, since `tool` has another name",
        None => "none, as if the server had not listed the tool; give `tool` to try one",
    };
    forecast.steps.push(("Definition", text.to_owned()));
    definition
}

fn review(
    forecast: &mut Forecast,
    policy: &Policy,
    tools: &ToolPolicy,
    asker: &Asker,
    call: &ToolCall,
    definition: Option<&ToolDefinition>,
) -> Result<(), Refusal> {
    let mut findings = Findings::default();
    let outcome = policy::try_tool_rules(tools, asker, call, definition, &mut findings);
    forecast.steps.extend(findings.warnings.iter().map(|warning| ("Warning", warning.clone())));
    if let Some((number, rule)) =
        outcome.matched.and_then(|(number, _)| Some((number, tools.rules.get(number - 1)?)))
    {
        forecast
            .steps
            .push(("Rule", format!("rule {number} matches the call: {} (when {})", rule.then, rule.when)));
    } else if !tools.rules.is_empty() {
        forecast.steps.push(("Rule", "none matches the call".to_owned()));
    }

    let review = policy::review_call(tools, asker, call, definition, &mut Findings::default())?;
    let by_policy = match tools.reviewing_pattern(&call.name) {
        Some(pattern) => format!("by `{pattern}` in `policy.tools.review`"),
        None => "by `policy.tools.review_writes`".to_owned(),
    };
    let why = match review {
        Review::None => "none".to_owned(),
        Review::Allowed => "waived by a rule".to_owned(),
        Review::Grantable => format!("an approval or a grant, {by_policy}"),
        Review::Required if !findings.warnings.is_empty() => "an approval, because a rule failed".to_owned(),
        Review::Required if outcome.requires_review() => "an approval, because a rule matches".to_owned(),
        Review::Required => format!("an approval, {by_policy}; no grant covers a tool with no definition"),
    };
    forecast.note_review(Phase::Request, review, why, findings.quorum(policy));
    Ok(())
}
