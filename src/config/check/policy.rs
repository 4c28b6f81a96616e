//! The faults of one server's policy, once it is laid over the top-level one.

use crate::config::error::choose;
use crate::config::{Routing, RuleAction, Sampler, Settings, Source, Terms};

/// The key at fault, as it would stand at the top level, and the remedy.
type Fault = (&'static [&'static str], String);

pub fn faults(terms: &Terms, settings: &Settings, source: &Source) -> Vec<Fault> {
    values(terms, settings).chain(prices(terms, source)).chain(routing(terms, settings)).collect()
}

fn values(terms: &Terms, settings: &Settings) -> impl Iterator<Item = Fault> {
    let policy = &terms.policy;
    let sampling = &terms.policy.sampling;
    let mut tool_rules = policy.tools.iter().flat_map(|tools| &tools.rules);
    let only_on_review = "only a rule with `then: review` takes a `quorum`";
    let rules: [(_, &[_], _); _] = [
        (
            policy.rules.iter().all(|rule| rule.quorum.is_none() || rule.then == RuleAction::Review),
            &["policy", "rules"],
            only_on_review,
        ),
        (
            tool_rules.all(|rule| rule.quorum.is_none() || rule.then == RuleAction::Review),
            &["policy", "tools", "rules"],
            only_on_review,
        ),
        (
            sampling.max_tokens.0 > 0,
            &["policy", "sampling", "max_tokens"],
            "allow at least 1, or set `allow: false`",
        ),
        (
            policy.filters.iter().all(|filter| filter.pattern.is_some() != filter.builtin.is_some()),
            &["policy", "filters"],
            "give each filter either a `pattern` or a `builtin`",
        ),
        (
            sampling.answer_with != Sampler::Provider || !settings.models.is_empty(),
            &["policy", "sampling", "answer_with"],
            "no provider could answer; add `providers` and `models`",
        ),
        (
            sampling.rollout.as_ref().is_none_or(|rollout| rollout.percent <= 100),
            &["policy", "sampling", "rollout", "percent"],
            "expected 0 to 100",
        ),
    ];
    rules.into_iter().filter(|(holds, ..)| !holds).map(|(_, path, why)| (path, why.to_owned()))
}

/// A budget in dollars would not hold on a route that has no price.
fn prices(terms: &Terms, source: &Source) -> impl Iterator<Item = Fault> {
    let budgets = terms.policy.budgets;
    let ceiling = terms.ceiling;
    let why = unpriced(terms, source);
    let dollars: [(_, &[_]); _] = [
        (budgets.tool_loop.usd, &["policy", "budgets", "loop", "usd"]),
        (budgets.session.usd, &["policy", "budgets", "session", "usd"]),
        (budgets.day.usd, &["policy", "budgets", "day", "usd"]),
        (ceiling.day.usd, &["ceiling", "day", "usd"]),
        (ceiling.month.usd, &["ceiling", "month", "usd"]),
        (ceiling.principal.day.usd, &["ceiling", "principal", "day", "usd"]),
        (ceiling.principal.month.usd, &["ceiling", "principal", "month", "usd"]),
    ];
    dollars.into_iter().filter_map(move |(usd, path)| usd.and(Some(path)).zip(why.clone()))
}

fn unpriced(terms: &Terms, source: &Source) -> Option<String> {
    let sampling = &terms.policy.sampling;
    let host_may_answer = sampling.allow && sampling.answer_with != Sampler::Provider;
    let (what, remedy) = match terms.usable_models().find(|model| model.price.is_none()) {
        Some(_) if source.model.is_some() => {
            ("`--model`".to_owned(), "list the model under `models` with its `price`, and drop the flag")
        }
        Some(model) => (format!("the model `{}`", model.name), "set its `price`"),
        None if host_may_answer && sampling.host_price.is_none() => {
            ("the host's model".to_owned(), "set `policy.sampling.host_price`, or `answer_with: provider`")
        }
        None => return None,
    };
    Some(format!("{what} has no price to count dollars by; {remedy}"))
}

/// With no providers of assent's own, the names are those that the host is expected to report.
fn routing(terms: &Terms, Settings { providers, models, .. }: &Settings) -> Vec<Fault> {
    let sampling = &terms.policy.sampling;
    let current = sampling.routing();
    let both = || std::iter::once(&current).chain(sampling.rollout.as_ref().map(|rollout| &rollout.routing));

    let regions = both().flat_map(|routing| routing.regions.iter().flatten());
    let is_served = |region| providers.values().any(|provider| provider.region.as_ref() == Some(region));
    // A provider that is disabled may be in any region.
    let knows_regions = !providers.is_empty() && terms.disabled_providers.is_empty();
    let regions = regions.filter(|region| knows_regions && !is_served(*region)).map(|region| {
        format!("no provider is in the region `{region}`; set a provider's `region`, or correct `regions`")
    });
    let known: Vec<_> = models.iter().map(|model| model.name.as_str()).collect();
    let models =
        both().flat_map(Routing::names).filter(|name| !known.is_empty() && !known.contains(&name.as_str()));
    let models = models.map(|name| format!("there is no model `{name}`; {}", choose(name, &known)));
    regions.chain(models).map(|why| (&["policy", "sampling"][..], why)).collect()
}
