//! The shape of a sampling ask, and the two limits that are lowered rather than refused.

use super::content::{check_content, messages, tools, uses_tools};
use super::{estimate, pairing};
use crate::config::{Context, Policy, Sampler, Terms};
use crate::cost::{Cost, Tokens};
use crate::id::Digest;
use crate::policy::capabilities::not_negotiated;
use crate::policy::refusals::malformed;
use crate::policy::routing::Need;
use crate::policy::{Capabilities, Class, Findings, Route, SamplingProfile};
use crate::text::count;
use crate::wire::{Node, Reason, Refusal, splice};

/// A provider's answer is searched for each of them.
const MAX_STOPS: usize = 256;

/// The cap for an ask that gives none. The policy's own limit would not do: by default it is more than most models
/// accept, and each open ask would reserve an eighth of a loop's budget. This much is within the output limit of the
/// hosted models, and leaves a loop of 25 rounds four fifths of its default budget for input.
const USUAL_CAP: Tokens = Tokens(4096);

/// A member of the ask, and its new JSON.
pub type Lowered = (&'static str, String);

/// What only the ask as the server sent it can tell, before anything in it is redacted.
pub struct Received {
    pub route: Route,
    /// The members to set in it.
    pub lowered: Vec<Lowered>,
    tool_turns: u32,
    last_turn: Option<Digest>,
}

/// Checks the ask as the server sent it.
pub fn check(
    ask: &Node<'_>,
    terms: &Terms,
    host: Capabilities,
    findings: &mut Findings,
) -> Result<Received, Refusal> {
    ask.spells(&[
        "messages",
        "maxTokens",
        "systemPrompt",
        "includeContext",
        "tools",
        "toolChoice",
        "metadata",
    ])?;
    let route = route(uses_tools(ask), terms, host)?;
    let policy = &terms.policy.sampling;
    check_shape(ask)?;

    let asked = max_tokens(ask)?;
    let stops = ask.get_items("stopSequences");
    if route == Route::Provider && stops.len() > MAX_STOPS {
        let why = format!("the ask has more than {MAX_STOPS} stop sequences");
        return Err(Reason::TooLarge.because(why).with("limit", MAX_STOPS));
    }
    // A loop is known by the tool uses as the server sent them, whatever is then redacted in them.
    let (tool_turns, last_turn) = pairing::check(messages(ask))?;

    let mut lowered = Vec::new();
    if asked == Tokens(0) {
        let cap = cap_for_none(terms, route);
        findings.changes.push(format!("maxTokens set to {cap}, since the ask gives no limit"));
        lowered.push(("maxTokens", cap.to_string()));
    } else if asked > policy.max_tokens {
        findings.changes.push(format!("maxTokens lowered from {asked} to {}", policy.max_tokens));
        lowered.push(("maxTokens", policy.max_tokens.to_string()));
    }
    if let Some(context) = ask.get("includeContext") {
        let most = if host.context && route == Route::Host { policy.context } else { Context::None };
        // A level that assent does not know might be any width.
        let asked = context.text().and_then(|text| text.parse::<Context>().ok());
        if asked.is_none_or(|asked| asked > most) {
            let level = asked.map_or(Context::None, |_| most);
            findings.changes.push(format!("includeContext lowered to {level}"));
            lowered.push(("includeContext", splice::quote(level.name())));
        }
    }
    Ok(Received { route, lowered, tool_turns, last_turn })
}

/// Weighs the ask as it will be sent.
pub fn weigh(ask: &Node<'_>, received: &Received, policy: &Policy) -> Result<SamplingProfile, Refusal> {
    let max_tokens = max_tokens(ask)?;
    let need = match received.route {
        Route::Provider => Some(Box::new(Need::read(ask, max_tokens))),
        Route::Host | Route::Approver | Route::Server => None,
    };
    let input = need.as_ref().map_or_else(|| estimate::ask(ask), |need| need.estimate);
    Ok(SamplingProfile {
        tools: tools(ask).iter().filter_map(|tool| tool.get_text("name")).map(Into::into).collect(),
        input,
        max_tokens,
        ceiling: Cost::new(input, max_tokens, policy.sampling.host_price),
        tool_turns: received.tool_turns,
        last_turn: received.last_turn,
        need,
        routed: None,
    })
}

pub fn class(ask: &Node<'_>) -> Class {
    let mut digests: Vec<_> = tools(ask).iter().map(Node::digest).collect();
    if digests.is_empty() {
        return Class::Sampling;
    }
    digests.sort_unstable();
    Class::Tools(Digest::of_parts(digests))
}

pub fn summary(ask: &SamplingProfile) -> String {
    let summary = format!("asks the model for up to {} tokens", ask.max_tokens);
    match ask.tools.len() {
        0 => summary,
        tools => format!("{summary}, with {}", count(tools, "tool")),
    }
}

fn route(uses_tools: bool, terms: &Terms, host: Capabilities) -> Result<Route, Refusal> {
    let policy = &terms.policy.sampling;
    let host_can = host.sampling && (host.tools || !uses_tools);
    let has_models = terms.usable_models().next().is_some();
    let needs_provider = match policy.answer_with {
        Sampler::Host => false,
        Sampler::Auto => !host_can,
        Sampler::Provider => true,
    };
    if needs_provider
        && !has_models
        && let Some(disabled) = terms.disabled_providers.first()
    {
        return Err(Reason::Unavailable.because(disabled).key(format!("providers.{}", disabled.name)));
    }
    match policy.answer_with {
        _ if !host.sampling && !has_models && policy.answer_with != Sampler::Provider => {
            Err(not_negotiated(&["sampling"]))
        }
        _ if uses_tools && !policy.tools => Err(Reason::NotAllowed
            .because("sampling with tools is not allowed for this server")
            .key("policy.sampling.tools")),
        Sampler::Host | Sampler::Auto if host_can => Ok(Route::Host),
        Sampler::Provider => Ok(Route::Provider),
        _ if has_models => Ok(Route::Provider),
        _ => Err(not_negotiated(&["sampling", "tools"])),
    }
}

fn check_shape(ask: &Node<'_>) -> Result<(), Refusal> {
    let list = |name| {
        ask.get(name)
            .map(|value| value.array().ok_or_else(|| malformed(format!("`{name}` must be an array"))))
    };
    let messages = list("messages").unwrap_or_else(|| Err(malformed("`messages` is missing")))?;
    for (index, message) in messages.iter().enumerate() {
        check_message(message).map_err(|why| malformed(format!("messages[{index}]: {why}")))?;
    }
    for tool in list("tools").transpose()?.unwrap_or_default() {
        tool.spells(&["name"])?;
        tool.get_text("name").ok_or_else(|| malformed("every tool needs a `name`"))?;
    }
    if ask.get("systemPrompt").is_some_and(|prompt| prompt.as_str().is_none()) {
        return Err(malformed("`systemPrompt` must be a string"));
    }
    Ok(())
}

fn check_message(message: &Node<'_>) -> Result<(), String> {
    message.spells(&["role"]).map_err(|error| error.to_string())?;
    if !matches!(message.get_text("role").as_deref(), Some("user" | "assistant")) {
        return Err("`role` must be \"user\" or \"assistant\"".to_owned());
    }
    check_content(message)
}

/// 0 means no limit: the Go SDK writes it for a field that was not set. The member itself is
/// required by the spec.
#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "it is whole and not negative; the cast saturates"
)]
fn max_tokens(ask: &Node<'_>) -> Result<Tokens, Refusal> {
    match ask.get("maxTokens").and_then(Node::number) {
        Some(asked) if asked >= 0.0 && asked.fract() == 0.0 => Ok(Tokens(asked as u64)),
        _ => Err(malformed("`maxTokens` must be a whole number that is not negative")),
    }
}

/// The server did not choose this cap, so it must not be what gets the ask refused. It takes at most a quarter of
/// any budget of tokens or context window, and leaves the rest for input.
fn cap_for_none(terms: &Terms, route: Route) -> Tokens {
    let budgets = terms.policy.budgets;
    let mut rooms = vec![budgets.tool_loop.tokens, budgets.session.tokens, budgets.day.tokens];
    let ceiling = terms.ceiling;
    let ceilings = [ceiling.day, ceiling.month, ceiling.principal.day, ceiling.principal.month];
    rooms.extend(ceilings.iter().filter_map(|most| most.tokens));
    if route == Route::Provider {
        rooms.extend(terms.usable_models().filter_map(|model| model.context_window));
    }
    let quarters = rooms.into_iter().map(|room| Tokens((room.0 / 4).max(1)));
    quarters.fold(USUAL_CAP.min(terms.policy.sampling.max_tokens), Tokens::min)
}
