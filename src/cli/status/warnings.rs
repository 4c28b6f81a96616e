//! What will not work as the user of `assent status` may expect, each with its remedy.

use super::report::Stored;
use crate::config::{Answerer, Config, Phase, Terms};
use crate::ledger::LastHost;
use crate::text::count;
use crate::wire::Kind;

pub fn find(config: &Config, stored: &Stored) -> Vec<String> {
    let mut warnings: Vec<_> = config.disabled.iter().map(ToString::to_string).collect();
    for server in stored.names(config) {
        let terms = stored.terms(config, server);
        let mut own = of_terms(terms, stored.servers.get(server).copied().unwrap_or(0));
        match stored.hosts.get(server) {
            Some(host) => own.extend(of_host(host)),
            None => own.push(
                "no host has connected. Point a host at assent, as `assent wrap` does, and restart the host"
                    .to_owned(),
            ),
        }
        warnings.extend(own.iter().map(|warning| format!("{server}: {warning}")));
    }
    if stored.parked > 0 {
        warnings.push(format!(
            "the caller of {} has left, so approving sends nothing until the same call is made again",
            count(stored.parked, "open approval")
        ));
    }
    if stored.changed_tools > 0 {
        warnings.push(format!(
            "{} cannot be called until accepted; see `assent tools list`",
            count(stored.changed_tools as usize, "new or changed tool")
        ));
    }
    warnings
}

fn of_terms(terms: &Terms, stored_bytes: u64) -> Vec<String> {
    let mut warnings = Vec::new();
    if terms.policy.observes() {
        warnings.push("it is in observe mode, so nothing is refused, changed or reviewed".to_owned());
    }
    for provider in &terms.disabled_providers {
        warnings.push(format!("{provider} where the host starts assent"));
    }
    if stored_bytes >= terms.limits.stored.0 / 10 * 9 {
        warnings.push(
            "its kept content is near `limits.stored`, past which its asks are refused. Raise that, or shorten \
             `ledger.keep.content`"
                .to_owned(),
        );
    }
    warnings
}

fn of_host(host: &LastHost) -> Vec<String> {
    let LastHost { declared, terms, .. } = host;
    let policy = &terms.policy;
    let name = host.name.as_deref().unwrap_or("the host");
    let is_reviewed = |kind| Phase::ALL.into_iter().any(|phase| policy.reviews(kind, phase));
    let can_sample = declared.sampling || terms.usable_models().next().is_some();
    let can_elicit = declared.form || declared.url || policy.elicitation.answer_with != Answerer::Host;

    let mut warnings = Vec::new();
    if !can_sample && is_reviewed(Kind::Sampling) {
        warnings.push(format!(
            "`--review` (or `policy.sampling.review`) does nothing, since {name} cannot sample. To review tool \
             calls, give `--review-writes`; to have a model answer, give `--model`"
        ));
    }
    if !can_elicit && is_reviewed(Kind::Elicitation) {
        warnings.push(format!(
            "`policy.elicitation.review` does nothing, since {name} cannot show forms or links. To have reviewers \
             answer them, give `--headless`"
        ));
    }
    if !can_sample && !can_elicit && policy.tools.is_none() {
        warnings.push(format!(
            "nothing is governed, since {name} takes no asks and tool calls pass unread. To review them, give \
             `--review-writes`, or set `policy.tools`"
        ));
    }
    warnings
}
