//! What depends on several keys: each server's terms, and the faults that no single value shows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use super::policy::both_phases;
use super::server::check_name;
use super::yaml::Node;
use super::{
    Location, Modality, Mode, Model, Offer, Policy, Problem, ProviderKind, Sampler, Server, Settings, Source,
    Terms, WebhookFormat,
};
use crate::id::ServerName;

/// Collects every problem, not only the first.
pub struct Checker<'a> {
    pub source: &'a Source,
    pub root: &'a Node,
    pub settings: &'a Settings,
    pub folder: &'a Path,
    pub problems: Vec<Problem>,
}

impl Checker<'_> {
    fn report(&mut self, problem: Problem) {
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    fn require(&mut self, holds: bool, path: &[&str], message: &str) {
        if !holds {
            self.report(self.root.problem_at(path, message));
        }
    }

    pub fn check_settings(&mut self) {
        let Settings { listen, listen_token, admin, approvals, limits, .. } = self.settings;
        self.require(
            listen.ip().is_loopback() || listen_token.is_some(),
            &["listen"],
            "anyone who can reach this address could use your servers; set `listen_token`, or listen on 127.0.0.1",
        );
        self.require(
            !approvals.timeout.0.is_zero(),
            &["approvals", "timeout"],
            "give reviewers some time, such as 5m",
        );
        self.require(
            !limits.run_time.0.is_zero(),
            &["limits", "run_time"],
            "give the host some time, such as 30m",
        );
        self.require(limits.children > 0, &["limits", "children"], "allow at least 1");
        if let Some(webhook) = &approvals.webhook {
            self.require(
                !webhook.timeout.0.is_zero(),
                &["approvals", "webhook", "timeout"],
                "give the receiver some time, such as 10s",
            );
            self.require(
                !webhook.secrets.is_empty() || webhook.format == WebhookFormat::Slack,
                &["approvals", "webhook", "secret"],
                "a webhook must be signed; make a secret with: echo whsec_$(openssl rand -base64 32)",
            );
        }
        self.require(
            admin.approvers.iter().all(|it| !["", "admin", "webhook", "link", "host"].contains(&it.name.trim())),
            &["admin", "approvers"],
            "give each a name other than admin, webhook, link and host, which receipts use for other deciders",
        );
        let named = admin.approvers.iter().map(|approver| &approver.token);
        let tokens: Vec<_> =
            named.chain(&admin.token).chain(listen_token).map(super::Secret::expose).collect();
        self.require(
            tokens.iter().collect::<BTreeSet<_>>().len() == tokens.len(),
            &["admin"],
            "two of `listen_token`, `admin.token` and the approvers' tokens are the same; give each its own",
        );
    }

    pub fn check_models(&mut self) {
        let Settings { providers, models, .. } = self.settings;
        for (index, model) in models.iter().enumerate() {
            let kind = providers.get(&model.provider).map(|provider| provider.kind);
            let faults = [
                (
                    kind.is_none(),
                    format!("there is no provider `{}`; add it under `providers`", model.provider),
                ),
                (
                    models.iter().take(index).any(|other| other.name == model.name),
                    "another model has this name; rename one, and set its `id`".to_owned(),
                ),
                (
                    self.source.model.is_none()
                        && kind == Some(ProviderKind::Anthropic)
                        && model.modalities.contains(&Modality::Audio),
                    "this kind of provider takes no audio; remove it from `modalities`".to_owned(),
                ),
            ];
            for (is_fault, why) in faults {
                self.require(!is_fault, &["models", &index.to_string()], &why);
            }
        }
        self.require(
            providers.is_empty() || !models.is_empty(),
            &["providers"],
            "no model uses them; list their `models`",
        );
    }

    fn offers(&self) -> Vec<Offer> {
        let offer = |model: &Model| {
            let provider = self.settings.providers.get(&model.provider)?;
            Some(Offer {
                model: model.clone(),
                kind: provider.kind,
                region: provider.region.clone(),
                endpoint: provider.endpoint(&model.provider),
            })
        };
        self.settings.models.iter().filter_map(offer).collect()
    }

    pub fn servers(&mut self) -> BTreeMap<ServerName, Arc<Server>> {
        let mut servers = BTreeMap::new();
        for (name, entry) in &self.settings.servers {
            let terms = self.terms(Some(name));
            match check_name(name)
                .and_then(|name| Ok(Server { name, upstream: entry.upstream(self.folder)?, terms }))
            {
                Ok(server) => drop(servers.insert(server.name.clone(), Arc::new(server))),
                Err(why) => self.require(false, &["servers", name], why),
            }
        }
        if let Some((name, upstream)) = &self.source.server {
            servers.clear();
            match name.as_deref().map_or_else(|| Ok(upstream.derived_name()), check_name) {
                Ok(name) => {
                    let server =
                        Server { terms: self.terms(Some(name.as_str())), name, upstream: upstream.clone() };
                    servers.insert(server.name.clone(), Arc::new(server));
                }
                Err(why) => self.report(Problem::new(format!("--name: {why}"))),
            }
        }
        servers
    }

    pub fn terms(&mut self, server: Option<&str>) -> Arc<Terms> {
        let Settings { approvals, ceiling, limits, ledger, .. } = self.settings;
        let own = server.and_then(|name| self.root.get(&["servers", name, "policy"]));
        let shared = self.root.get(&["policy"]).cloned().unwrap_or_default();
        let mut policy = Policy::deserialize(&own.map_or_else(|| shared.clone(), |own| shared.overlaid(own)))
            .unwrap_or_else(|problem| {
                self.report(problem);
                Policy::default()
            });
        if self.source.observe {
            policy.mode = Mode::Observe;
        }
        if self.source.review || (policy.sampling.review.is_none() && approvals.webhook.is_some()) {
            policy.sampling.review = Some(both_phases());
        }
        if self.source.model.is_some() {
            policy.sampling.answer_with = Sampler::Provider;
        }

        let prefix = format!("servers.{}.", server.unwrap_or_default());
        let overrides = own.iter().flat_map(|own| own.leaves());
        let terms = Terms {
            policy,
            models: self.offers(),
            ceiling: *ceiling,
            limits: *limits,
            review_timeout: approvals.timeout,
            keep_content: ledger.keep.content,
            webhook: approvals.webhook.as_ref().map(super::Webhook::target),
            overrides: overrides
                .filter_map(|path| Some((path.strip_prefix(&prefix)?.into(), path.into())))
                .collect(),
            digest: OnceLock::new(),
        };
        // A top-level policy that every server overrides is never used as it stands.
        if server.is_some() || self.settings.servers.is_empty() {
            self.check_terms(&terms, server);
        }
        Arc::new(terms)
    }

    fn check_terms(&mut self, terms: &Terms, server: Option<&str>) {
        let (root, policy, sampling) = (self.root, &terms.policy, &terms.policy.sampling);
        let located = |path: &[&'static str]| {
            let own = [&["servers", server.unwrap_or_default()], path].concat();
            if root.get(&own).is_some() { own } else { path.to_vec() }
        };
        self.require(
            policy.sampling.max_tokens.0 > 0,
            &located(&["policy", "sampling", "max_tokens"]),
            "allow at least 1, or set `allow: false`",
        );
        self.require(
            policy.filters.iter().all(|filter| filter.pattern.is_some() != filter.builtin.is_some()),
            &located(&["policy", "filters"]),
            "give each filter either a `pattern` or a `builtin`",
        );
        let (budgets, ceiling) = (policy.budgets, self.settings.ceiling);
        let dollars = [
            (budgets.tool_loop.usd, &["policy", "budgets", "loop", "usd"][..]),
            (budgets.session.usd, &["policy", "budgets", "session", "usd"]),
            (budgets.day.usd, &["policy", "budgets", "day", "usd"]),
            (ceiling.day.usd, &["ceiling", "day", "usd"]),
            (ceiling.month.usd, &["ceiling", "month", "usd"]),
        ];
        let is_hosts = sampling.allow && sampling.answer_with != Sampler::Provider;
        let unpriced = match terms.usable_models().find(|model| model.price.is_none()) {
            Some(_) if self.source.model.is_some() => Some(
                "`--model` has no price to count dollars by; list the model under `models` with its `price`, and drop the flag".to_owned(),
            ),
            Some(model) => Some(format!("the model `{}` has no price to count dollars by; set its `price`", model.name)),
            None => (is_hosts && sampling.host_price.is_none()).then(|| {
                "the host's model has no price to count dollars by; set `policy.sampling.host_price`, or `answer_with: provider`".to_owned()
            }),
        };
        for (why, (usd, path)) in unpriced.iter().cycle().zip(dollars) {
            self.require(usd.is_none(), &located(path), why);
        }

        self.require(
            sampling.answer_with != Sampler::Provider || !terms.models.is_empty(),
            &located(&["policy", "sampling", "answer_with"]),
            "no provider could answer; add `providers` and `models`",
        );
        let rollout = sampling.rollout.as_ref();
        self.require(
            rollout.is_none_or(|rollout| rollout.percent <= 100),
            &located(&["policy", "sampling", "rollout", "percent"]),
            "expected 0 to 100",
        );
        let providers = &self.settings.providers;
        let regions =
            [sampling.regions.as_ref(), rollout.and_then(|rollout| rollout.routing.regions.as_ref())];
        for region in regions.into_iter().flatten().flatten() {
            self.require(
                providers.is_empty()
                    || providers.values().any(|provider| provider.region.as_ref() == Some(region)),
                &located(&["policy", "sampling"]),
                &format!(
                    "no provider is in the region `{region}`; set a provider's `region`, or correct `regions`"
                ),
            );
        }
        // With no models of assent's own, the names are those that the host is expected to report.
        let known: Vec<_> = terms.models.iter().map(|offer| offer.model.name.as_str()).collect();
        for name in
            sampling.routing().names().chain(rollout.iter().flat_map(|rollout| rollout.routing.names()))
        {
            let why = format!("there is no model `{name}`; {}", super::error::choose(name, &known));
            self.require(
                known.is_empty() || known.contains(&name.as_str()),
                &located(&["policy", "sampling"]),
                &why,
            );
        }
    }

    pub fn ledger(&mut self) -> Location {
        Location::of(self.settings.ledger.url.as_ref(), self.folder).unwrap_or_else(|why| {
            self.require(false, &["ledger", "url"], &why);
            Location::File(PathBuf::new())
        })
    }
}
