//! What depends on several keys: each server's terms, and the faults that no single value shows.

mod admin;
mod oauth;
mod policy;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use super::policy::both_phases;
use super::server::check_name;
use super::source::OWN_PROVIDER;
use super::yaml::Yaml;
use super::{
    Answerer, DisabledProvider, Location, Modality, Mode, Model, Offer, Policy, Problem, ProviderKind,
    Sampler, Server, Settings, Source, Terms, Upstream, Webhook, WebhookFormat,
};
use crate::id::ServerName;

/// Collects every problem, not only the first.
pub struct Checker<'a> {
    pub source: &'a Source,
    pub root: &'a Yaml,
    pub settings: &'a Settings,
    pub folder: &'a Path,
    /// They are not in `settings`, but their models are, so that the rest of the config can still name them.
    pub disabled_providers: Vec<DisabledProvider>,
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
        let Settings { listen, listen_token, approvals, limits, .. } = self.settings;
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
        self.require(
            self.settings.ledger.keep.receipts.0 >= super::Keep::SHORTEST,
            &["ledger", "keep", "receipts"],
            super::Keep::TOO_SHORT,
        );
        self.require(limits.children > 0, &["limits", "children"], "allow at least 1");
        self.require(limits.connections > 0, &["limits", "connections"], "allow at least 1");
        self.require(
            approvals.notify != Some(super::Notify::Command(Vec::new())),
            &["approvals", "notify"],
            "name a program, as in `{ command: [PROGRAM, ARG] }`",
        );
        self.require(
            self.settings.principal.header.is_some() || !self.settings.principal.required,
            &["principal", "required"],
            "name the header that is required, in `principal.header`",
        );
        for webhook in self.settings.webhooks() {
            self.check_webhook(webhook);
        }
        self.report_all(admin::faults(self.settings));
    }

    /// Each fault is a key, with dots between its parts, and why it is wrong.
    fn report_all(&mut self, faults: Vec<(String, &str)>) {
        for (key, why) in faults {
            self.require(false, &key.split('.').collect::<Vec<_>>(), why);
        }
    }

    fn check_webhook(&mut self, webhook: &Webhook) {
        let path = |key| match &webhook.server {
            Some(server) => vec!["servers", server.as_str(), "approvals", "webhook", key],
            None => vec!["approvals", "webhook", key],
        };
        self.require(
            !webhook.timeout.0.is_zero(),
            &path("timeout"),
            "give the receiver some time, such as 10s",
        );
        self.require(
            !webhook.secrets.is_empty() || webhook.format == WebhookFormat::Slack,
            &path("secret"),
            "a webhook must be signed; make a secret with: echo whsec_$(openssl rand -base64 32)",
        );
    }

    pub fn check_models(&mut self) {
        let Settings { providers, models, .. } = self.settings;
        for (index, model) in models.iter().enumerate() {
            let kind = providers.get(&model.provider).map(|provider| provider.kind);
            let faults = [
                (
                    kind.is_none() && !self.disabled_providers.iter().any(|it| it.name == model.provider),
                    format!("there is no provider `{}`; add it under `providers`", model.provider),
                ),
                (
                    models.iter().take(index).any(|other| other.name == model.name),
                    "another model has this name; rename one, and set its `id`".to_owned(),
                ),
                (
                    self.source.model.is_none()
                        && kind.is_some_and(|kind| kind != ProviderKind::OpenAi)
                        && model.modalities.contains(&Modality::Audio),
                    "this kind of provider takes no audio; remove it from `modalities`".to_owned(),
                ),
            ];
            for (is_fault, why) in faults {
                self.require(!is_fault, &["models", &index.to_string()], &why);
            }
            if let Some(why) = model.extra.fault() {
                self.require(false, &["models", &index.to_string(), "extra"], &why);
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

    /// `variables` are those that the config reads.
    pub fn servers(&mut self, variables: &BTreeSet<String>) -> BTreeMap<ServerName, Arc<Server>> {
        let mut servers = BTreeMap::new();
        for (name, entry) in &self.settings.servers {
            let terms = self.terms(Some(name));
            match check_name(name)
                .and_then(|name| Ok(Server { name, upstream: entry.upstream(self.folder)?, terms }))
            {
                Ok(server) => drop(servers.insert(server.name.clone(), server)),
                Err(why) => self.require(false, &["servers", name], why),
            }
        }
        if let Some((name, upstream)) = &self.source.server {
            servers.clear();
            match name.as_deref().map_or_else(|| Ok(upstream.derived_name()), check_name) {
                Ok(name) => {
                    let server =
                        Server { terms: self.terms(Some(name.as_str())), name, upstream: upstream.clone() };
                    servers.insert(server.name.clone(), server);
                }
                Err(why) => self.report(Problem::new(format!("--name: {why}"))),
            }
        }
        for server in servers.values_mut() {
            self.check_oauth(server, variables);
        }
        servers.into_iter().map(|(name, server)| (name, Arc::new(server))).collect()
    }

    fn check_oauth(&mut self, server: &mut Server, variables: &BTreeSet<String>) {
        let Upstream::Remote(remote) = &mut server.upstream else { return };
        let Some(mut settings) = remote.oauth.take() else { return };
        for (key, why) in oauth::faults(remote, &settings, self.settings, self.source) {
            let section = ["servers", server.name.as_str(), "oauth"];
            let own = [&section[..], &[key]].concat();
            if self.source.server.is_some() {
                self.report(Problem::new(format!("{}: {why}", oauth::flag_for(key))));
            } else {
                self.require(false, if key.is_empty() { &section } else { &own }, why);
            }
        }
        oauth::complete(&mut settings, &server.name, self.source, variables);
        remote.oauth = Some(settings);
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
        let webhook = self.settings.webhook_of(server.unwrap_or_default());
        let by_flags = self.apply_flags(&mut policy, webhook.is_some());

        let prefix = format!("servers.{}.", server.unwrap_or_default());
        let own_keys = own.iter().flat_map(|own| own.leaves());
        let own_keys = own_keys.filter_map(|path| Some((path.strip_prefix(&prefix)?.into(), path.into())));
        let terms = Terms {
            policy,
            models: self.offers(),
            ceiling: *ceiling,
            limits: *limits,
            review_timeout: approvals.timeout,
            keep_content: ledger.keep.content,
            webhook: webhook.map(Webhook::target),
            overrides: own_keys.chain(by_flags).collect(),
            disabled_providers: self.disabled_providers.clone(),
            digest: OnceLock::new(),
        };
        // A top-level policy that every server overrides is never used as it stands.
        if server.is_some() || self.settings.servers.is_empty() {
            for (path, why) in policy::faults(&terms, self.settings, self.source) {
                let own = [&["servers", server.unwrap_or_default()], path].concat();
                self.require(false, if self.root.get(&own).is_some() { &own } else { path }, &why);
            }
        }
        if terms.policy.highest_quorum().is_some() {
            self.report_all(admin::faults_under_quorum(&self.settings.admin));
        }
        Arc::new(terms)
    }

    /// Returns the keys that a refusal might name and a flag has set, each with that flag.
    fn apply_flags(&self, policy: &mut Policy, has_webhook: bool) -> Vec<(String, String)> {
        let mut keys = Vec::new();
        if self.source.observe {
            policy.mode = Mode::Observe;
        }
        let reviews_by_default = policy.sampling.review.is_none() && has_webhook;
        if self.source.no_review {
            policy.sampling.review = Some(Vec::new());
        } else if self.source.review || reviews_by_default {
            policy.sampling.review = Some(both_phases());
        }
        if self.source.review_writes || !self.source.review_tools.is_empty() {
            let tools = policy.tools.get_or_insert_default();
            tools.review_writes |= self.source.review_writes;
            tools.review.extend_from_slice(&self.source.review_tools);
        }
        if self.source.headless {
            policy.elicitation.answer_with = Answerer::Approver;
            keys.push(("policy.elicitation.answer_with".to_owned(), "--headless".to_owned()));
        }
        if self.source.model.is_some() {
            policy.sampling.answer_with = Sampler::Provider;
            keys.push((format!("providers.{OWN_PROVIDER}"), "--base-url".to_owned()));
        }
        keys
    }

    pub fn ledger(&mut self) -> Location {
        let state = self.source.state_dir.as_deref();
        Location::of(self.settings.ledger.url.as_ref(), self.folder, state).unwrap_or_else(|why| {
            self.require(false, &["ledger", "url"], &why);
            Location::File(PathBuf::new())
        })
    }
}
