//! The config: read from YAML once, into types that are valid by construction.

mod approvals;
mod check;
mod error;
mod load;
mod location;
mod models;
mod policy;
mod scalar;
mod server;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use arc_swap::ArcSwap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::approvals::{Admin, Approvals, Approver, Role, Webhook, WebhookContent, WebhookFormat};
pub use self::error::{ConfigError, Problem};
pub use self::load::Source;
use self::location::LedgerUrl;
pub use self::location::{Database, Location, Trust};
pub use self::models::{
    Modality, Model, Offer, Parameter, Priorities, Provider, ProviderKind, Rollout, Routing, Share,
};
pub use self::policy::{
    Answerer, Builtin, Context, ElicitationPolicy, Filter, FilterAction, Mode, Phase, Policy, Rule,
    RuleAction, Sampler, SamplingPolicy,
};
pub use self::scalar::{
    Condition, HeaderName, Headers, HostPattern, HttpUrl, Pattern, Period, Rate, Secret, SigningKey, Size,
};
pub use self::server::{Command, Remote, Upstream};
use crate::cost::{Cost, Tokens, Usd};
use crate::id::{Digest, ServerName};

/// The config in force. A reload swaps it whole.
pub type Live = Arc<ArcSwap<Config>>;

/// The settings, with each server's policy worked out.
#[derive(Debug)]
pub struct Config {
    pub settings: Settings,
    pub servers: BTreeMap<ServerName, Arc<Server>>,
    /// The terms of a server that overrides nothing.
    pub default_terms: Arc<Terms>,
    pub ledger: Location,
    /// The environment variables that the config reads. Children do not inherit them.
    pub variables: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Server {
    pub name: ServerName,
    pub upstream: Upstream,
    pub terms: Arc<Terms>,
}

/// Everything in the config that decides the fate of one server's asks. It holds no secret.
///
/// The ledger keeps a copy under its digest, so an ask finishes under the terms that admitted it, whichever
/// process takes its next step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub policy: Policy,
    pub models: Vec<Offer>,
    pub ceiling: Ceiling,
    pub limits: Limits,
    pub review_timeout: Period,
    pub keep_content: Period,
    /// Names the webhook by the digest of its URL, which may itself be a secret.
    pub webhook: Option<Digest>,
    /// The policy keys that the server's own entry sets.
    pub overrides: BTreeMap<String, String>,
    #[serde(skip)]
    digest: std::sync::OnceLock<Digest>,
}

impl Terms {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| Digest::of(self.to_json()))
    }

    pub fn offer(&self, model: &str) -> Option<&Offer> {
        self.models.iter().find(|offer| offer.model.name == model)
    }

    /// The models that could answer this server's sampling, under either of its routing policies.
    pub fn usable_models(&self) -> impl Iterator<Item = &Model> {
        let sampling = &self.policy.sampling;
        let lists = |names: Option<&Vec<String>>, model: &Model| {
            names.is_none_or(|names| names.contains(&model.name))
        };
        let rolled_out = sampling.rollout.as_ref().and_then(|rollout| rollout.routing.models.as_ref());
        let models = self
            .models
            .iter()
            .map(|offer| &offer.model)
            .filter(|_| sampling.allow && sampling.answer_with != Sampler::Host);
        models.filter(move |model| {
            lists(sampling.models.as_ref(), model) || (rolled_out.is_some() && lists(rolled_out, model))
        })
    }

    /// Where in the file `key` is set for this server.
    pub fn locate<'a>(&'a self, key: &'a str) -> &'a str {
        self.overrides.get(key).map_or(key, String::as_str)
    }
}

/// assent's config file. Every key is optional, and `${VAR}` in any value reads the environment.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "assent config")]
pub struct Settings {
    /// Where `assent serve` listens for hosts.
    pub listen: SocketAddr,
    /// A token that hosts must send in the header `assent-token`. Required off loopback.
    pub listen_token: Option<Secret>,
    /// Names, besides loopback and its own address, that assent answers to in `Host` and `Origin`.
    pub allowed_hosts: Vec<HostPattern>,
    pub admin: Admin,
    pub ledger: LedgerSettings,
    pub principal: PrincipalSettings,
    /// The servers, by name, as hosts write them under `mcpServers`.
    servers: BTreeMap<String, server::Entry>,
    pub approvals: Approvals,
    policy: Policy,
    ceiling: Ceiling,
    pub limits: Limits,
    /// The APIs that can answer sampling, by name.
    pub providers: BTreeMap<String, Provider>,
    /// Their models. The order breaks ties.
    models: Vec<Model>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7400).into(),
            listen_token: None,
            allowed_hosts: Vec::new(),
            admin: Admin::default(),
            ledger: LedgerSettings::default(),
            principal: PrincipalSettings::default(),
            servers: BTreeMap::new(),
            approvals: Approvals::default(),
            policy: Policy::default(),
            ceiling: Ceiling::default(),
            limits: Limits::default(),
            providers: BTreeMap::new(),
            models: Vec::new(),
        }
    }
}

/// Where receipts, approvals and budgets are kept.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LedgerSettings {
    /// A SQLite file, relative to the config file, or a `postgres://` URL. By default, a file in the user's state folder.
    url: Option<LedgerUrl>,
    pub keep: Keep,
}

/// How long the ledger keeps things.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Keep {
    /// Reviewed prompts and model answers.
    pub content: Period,
    pub receipts: Period,
}

impl Default for Keep {
    fn default() -> Self {
        Self { content: Period::minutes(30 * 24 * 60), receipts: Period::minutes(400 * 24 * 60) }
    }
}

/// Whom the host acts for.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PrincipalSettings {
    /// The request header that names the principal. It is not passed to servers.
    pub header: Option<HeaderName>,
}

/// Budgets for all servers on this ledger together.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ceiling {
    /// For each UTC day.
    pub day: Allowance,
    /// For each UTC month.
    pub month: Allowance,
}

/// The most that may be spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allowance {
    pub tokens: Option<Tokens>,
    pub usd: Option<Usd>,
}

impl Allowance {
    pub fn holds(self, cost: Cost) -> bool {
        self.tokens.is_none_or(|most| cost.tokens <= most)
            && self.usd.is_none_or(|most| cost.dollars() <= most)
    }
}

/// Bounds on what a peer can make assent hold.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest message, in either direction.
    pub message: Size,
    /// The largest ask, and the largest answer.
    pub ask: Size,
    /// The most asks in one modern result.
    pub asks_per_result: usize,
    /// The most asks that one session may have open.
    pub open_asks: usize,
    /// How long the host may take to answer.
    pub run_time: Period,
    /// The most child processes that `assent serve` runs for one server.
    pub children: usize,
    /// How long a child of `assent serve` may have no open call or stream before it is ended.
    pub child_idle: Period,
    /// The memory for cached answers.
    pub cache: Size,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message: Size(64 << 20),
            ask: Size(16 << 20),
            asks_per_result: 64,
            open_asks: 256,
            run_time: Period::minutes(30),
            children: 32,
            child_idle: Period::minutes(30),
            cache: Size(32 << 20),
        }
    }
}

/// The JSON Schema of the config file, for editors.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Settings)
}

#[cfg(test)]
mod tests;
