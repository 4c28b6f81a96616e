//! From a file and the command line to a checked [`Config`].

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use etcetera::BaseStrategy;
use serde::Deserialize;

use super::policy::both_phases;
use super::server::check_name;
use super::yaml::{Node, Variables};
use super::{Config, ConfigError, Mode, Policy, Problem, Server, Settings, Terms, Upstream, WebhookFormat};
use crate::id::ServerName;

/// Where a config comes from: an optional file, and the flags that override it.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub file: Option<PathBuf>,
    /// A server from the command line, with its name if it was given one. It replaces the file's servers.
    pub server: Option<(Option<String>, Upstream)>,
    pub review: bool,
    pub observe: bool,
}

impl Source {
    pub fn load(&self) -> Result<Config, ConfigError> {
        self.parse(&self.read()?, &|name| std::env::var(name).ok())
    }

    /// The file's text. With no file, it is empty.
    pub fn read(&self) -> Result<String, ConfigError> {
        self.file.as_ref().map_or(Ok(String::new()), std::fs::read_to_string).map_err(|error| {
            self.error(vec![Problem::new(match error.kind() {
                std::io::ErrorKind::InvalidData => "the file is not UTF-8; save it as UTF-8".to_owned(),
                _ => format!("cannot read the config: {error}"),
            })])
        })
    }

    pub fn parse(
        &self,
        text: &str,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Config, ConfigError> {
        let mut variables = Variables { lookup: environment, read: BTreeSet::new() };
        let root = Node::parse(text, &mut variables).map_err(|problem| self.error(vec![problem]))?;
        let mut settings = Settings::deserialize(&root).map_err(|problem| self.error(vec![problem]))?;
        let folder = self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        if let Some(ca) = settings.approvals.webhook.as_mut().and_then(|webhook| webhook.ca.as_mut()) {
            *ca = folder.join(&ca);
        }

        let mut checker =
            Checker { source: self, root: &root, settings: &settings, folder, problems: Vec::new() };
        checker.check_settings();
        let servers = checker.servers();
        let default_terms = checker.terms(None);
        let ledger = checker.ledger();
        match checker.problems {
            problems if problems.is_empty() => {
                Ok(Config { settings, servers, default_terms, ledger, variables: variables.read })
            }
            problems => Err(self.error(problems)),
        }
    }

    fn error(&self, problems: Vec<Problem>) -> ConfigError {
        ConfigError { file: self.file.clone(), problems }
    }
}

/// Works out what depends on several keys, and collects every problem with that.
struct Checker<'a> {
    source: &'a Source,
    root: &'a Node,
    settings: &'a Settings,
    folder: &'a Path,
    problems: Vec<Problem>,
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

    fn check_settings(&mut self) {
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
                !webhook.secrets.is_empty() || webhook.format == WebhookFormat::Slack,
                &["approvals", "webhook", "secret"],
                "a webhook must be signed; make a secret with: echo whsec_$(openssl rand -base64 32)",
            );
        }
        let named = admin.approvers.iter().map(|approver| &approver.token);
        let tokens: Vec<_> =
            named.chain(&admin.token).chain(listen_token).map(super::Secret::expose).collect();
        self.require(
            tokens.iter().collect::<BTreeSet<_>>().len() == tokens.len(),
            &["admin"],
            "two of `listen_token`, `admin.token` and the approvers' tokens are the same; give each its own",
        );
    }

    fn servers(&mut self) -> BTreeMap<ServerName, Arc<Server>> {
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

    fn terms(&mut self, server: Option<&str>) -> Arc<Terms> {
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
        // A top-level policy that every server overrides is never used as it stands.
        if server.is_some() || self.settings.servers.is_empty() {
            self.check_policy(&policy, server);
        }

        let prefix = format!("servers.{}.", server.unwrap_or_default());
        let overrides = own.iter().flat_map(|own| own.leaves());
        Arc::new(Terms {
            policy,
            ceiling: *ceiling,
            limits: *limits,
            review_timeout: approvals.timeout,
            keep_content: ledger.keep.content,
            webhook: approvals.webhook.as_ref().map(super::Webhook::target),
            overrides: overrides
                .filter_map(|path| Some((path.strip_prefix(&prefix)?.into(), path.into())))
                .collect(),
            digest: OnceLock::new(),
        })
    }

    fn check_policy(&mut self, policy: &Policy, server: Option<&str>) {
        let root = self.root;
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
        for (usd, path) in dollars {
            self.require(
                usd.is_none() || !policy.sampling.allow || policy.sampling.host_price.is_some(),
                &located(path),
                "the host's model has no price to count dollars by; set `policy.sampling.host_price`",
            );
        }
    }

    fn ledger(&mut self) -> PathBuf {
        let path = match &self.settings.ledger.url {
            Some(url) if url.to_string_lossy().contains("://") => {
                Err("expected the path of a file, not a URL")
            }
            Some(path) => Ok(path
                .strip_prefix("~")
                .ok()
                .zip(std::env::home_dir())
                .map_or_else(|| self.folder.join(path), |(rest, home)| home.join(rest))),
            None => etcetera::choose_base_strategy()
                .map(|folders| {
                    folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("assent/ledger.db")
                })
                .map_err(|_| "there is no home folder to keep the ledger in; give it a path"),
        };
        path.unwrap_or_else(|why| {
            self.require(false, &["ledger", "url"], why);
            PathBuf::new()
        })
    }
}
