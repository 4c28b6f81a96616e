//! The `policy` section: what servers may ask for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    FilterPattern, HostPattern, Period, Priorities, Quorum, Rate, Rollout, Routing, Rule, ToolPolicy,
};
use crate::cost::{Price, Tokens, Usd};
use crate::text::named_enum;
use crate::wire::Kind;

/// What servers may ask for. A server's own `policy` overrides the top-level one, key by key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub mode: Mode,
    pub sampling: SamplingPolicy,
    pub elicitation: ElicitationPolicy,
    pub budgets: Budgets,
    /// Redact credentials in a model's answers, and warn of them elsewhere.
    pub credential_filter: bool,
    /// Patterns to look for, beside the built-in filter for credentials.
    pub filters: Vec<Filter>,
    /// CEL rules. The first that matches wins.
    pub rules: Vec<Rule>,
    /// Governs the host's tool calls. By default they pass unread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<ToolPolicy>,
    /// How many named approvers each review takes, none of them the principal. By default, any one reviewer decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quorum: Option<Quorum>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Enforce,
            sampling: SamplingPolicy::default(),
            elicitation: ElicitationPolicy::default(),
            budgets: Budgets::default(),
            credential_filter: true,
            filters: Vec::new(),
            rules: Vec::new(),
            tools: None,
            quorum: None,
        }
    }
}

impl Policy {
    pub fn observes(&self) -> bool {
        self.mode == Mode::Observe
    }

    pub fn allows(&self, kind: Kind) -> bool {
        match kind {
            Kind::Sampling => self.sampling.allow,
            Kind::Elicitation => self.elicitation.allow,
            Kind::Tool => true,
        }
    }

    pub fn rate(&self, kind: Kind) -> Option<Rate> {
        match kind {
            Kind::Sampling => Some(self.sampling.rate),
            Kind::Elicitation => Some(self.elicitation.rate),
            Kind::Tool => self.tools.as_ref()?.rate,
        }
    }

    pub fn reviews(&self, kind: Kind, phase: Phase) -> bool {
        match kind {
            Kind::Sampling => self.sampling.review.iter().flatten().any(|reviewed| *reviewed == phase),
            Kind::Elicitation => self.elicitation.review.contains(&phase),
            // That depends on the tool.
            Kind::Tool => false,
        }
    }

    /// The most people that any review could take.
    pub fn highest_quorum(&self) -> Option<Quorum> {
        let on_asks = self.rules.iter().map(|rule| rule.quorum);
        let on_calls = self.tools.iter().flat_map(|tools| &tools.rules).map(|rule| rule.quorum);
        on_asks.chain(on_calls).fold(self.quorum, Option::max)
    }

    /// Whether a form that the host turns out not to show can still go to a reviewer.
    pub fn has_fallback_answerer(&self) -> bool {
        self.elicitation.answer_with == Answerer::Auto && !self.observes()
    }

    /// Whether the policy, a rule or a filter could send an answer of this kind to review.
    pub fn may_review_answers(&self, kind: Kind) -> bool {
        self.reviews(kind, Phase::Response)
            || !self.rules.is_empty()
            || self.filters.iter().any(|filter| filter.then == FilterAction::Review)
    }
}

named_enum! {
    pub enum Mode {
        /// Refuse, hold and edit as the policy says.
        Enforce = "enforce",
        /// Change nothing, and record what would have happened.
        Observe = "observe",
    }
}

named_enum! {
    /// The two points at which an ask can be reviewed.
    pub enum Phase {
        /// Before the ask reaches a model or a user.
        Request = "request",
        /// Before the answer reaches the server.
        Response = "response",
    }
}

named_enum! {
    /// How much of the host's own context a model may see.
    #[derive(PartialOrd, Ord)]
    pub enum Context {
        None = "none",
        ThisServer = "thisServer",
        AllServers = "allServers",
    }
}

named_enum! {
    /// Who answers an elicitation.
    pub enum Answerer {
        /// The host's user.
        Host = "host",
        /// A reviewer, through the webhook, the inbox or the terminal.
        Approver = "approver",
        /// The host if it can and someone is at its keyboard, else a reviewer.
        Auto = "auto",
    }
}

named_enum! {
    /// Who answers sampling.
    pub enum Sampler {
        Host = "host",
        Provider = "provider",
        /// The host if it can, else a provider.
        Auto = "auto",
    }
}

/// Requests for the host's model.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SamplingPolicy {
    pub allow: bool,
    /// Whether an ask may offer the model tools.
    pub tools: bool,
    /// `includeContext` is lowered to this.
    pub context: Context,
    /// `maxTokens` is lowered to this.
    pub max_tokens: Tokens,
    /// For each server and principal.
    pub rate: Rate,
    /// The phases that a person reviews. By default both with a webhook. Without one, the request where a
    /// provider answers, and else neither.
    pub review: Option<Vec<Phase>>,
    /// What the host's model costs, in dollars per million tokens.
    pub host_price: Option<Price>,
    pub answer_with: Sampler,
    /// The models that this server may use. By default, all.
    pub models: Option<Vec<String>>,
    /// The regions that their providers must be in.
    pub regions: Option<Vec<String>>,
    /// The models that each principal may use. `*` stands for every principal that is not named.
    pub principal_models: Option<BTreeMap<String, Vec<String>>>,
    /// The models to prefer, in order, for each `metadata.purpose`.
    pub prefer: Option<BTreeMap<String, Vec<String>>>,
    /// The priorities of an ask that gives none.
    pub priorities: Option<Priorities>,
    pub rollout: Option<Rollout>,
    /// How long a provider's answer is given again to the same ask. By default, never.
    pub cache: Option<Period>,
}

impl SamplingPolicy {
    pub fn routing(&self) -> Routing {
        let Self { models, regions, principal_models, prefer, priorities, .. } = self.clone();
        Routing { models, regions, principal_models, prefer, priorities }
    }
}

impl Default for SamplingPolicy {
    fn default() -> Self {
        Self {
            allow: true,
            tools: true,
            context: Context::None,
            max_tokens: Tokens(65_536),
            rate: Rate::per_minute(60),
            review: None,
            host_price: None,
            answer_with: Sampler::Auto,
            models: None,
            regions: None,
            principal_models: None,
            prefer: None,
            priorities: None,
            rollout: None,
            cache: None,
        }
    }
}

/// Requests for the host's user.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ElicitationPolicy {
    pub allow: bool,
    /// For each server and principal.
    pub rate: Rate,
    /// The only hosts that a link may lead to. By default, any.
    pub url_hosts: Option<Vec<HostPattern>>,
    /// Form fields that are allowed although they look like secrets.
    pub allow_fields: Vec<String>,
    /// The phases that a person reviews.
    pub review: Vec<Phase>,
    pub answer_with: Answerer,
}

impl Default for ElicitationPolicy {
    fn default() -> Self {
        Self {
            allow: true,
            rate: Rate::per_minute(10),
            url_hosts: None,
            allow_fields: Vec::new(),
            review: Vec::new(),
            answer_with: Answerer::Host,
        }
    }
}

/// What one server may spend on sampling.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budgets {
    #[serde(rename = "loop")]
    pub tool_loop: LoopBudget,
    pub session: SessionBudget,
    pub day: DayBudget,
}

/// For one principal, until 30 minutes pass with no admitted sampling, or its session ends.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SessionBudget {
    pub tokens: Tokens,
    pub usd: Option<Usd>,
}

impl Default for SessionBudget {
    fn default() -> Self {
        Self { tokens: Tokens(1_000_000), usd: None }
    }
}

/// For each UTC day.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DayBudget {
    pub tokens: Tokens,
    pub usd: Option<Usd>,
}

impl Default for DayBudget {
    fn default() -> Self {
        Self { tokens: Tokens(5_000_000), usd: None }
    }
}

/// For sampling asks that are linked by their tool uses.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoopBudget {
    pub rounds: u32,
    pub tokens: Tokens,
    pub usd: Option<Usd>,
    /// Waits for review are left out.
    pub time: Period,
}

impl Default for LoopBudget {
    fn default() -> Self {
        Self { rounds: 25, tokens: Tokens(500_000), usd: None, time: Period::minutes(30) }
    }
}

/// Text to look for: either a `pattern` with a `name`, or a `builtin`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Names the filter in warnings, refusals and redactions.
    pub name: Option<String>,
    pub pattern: Option<FilterPattern>,
    pub builtin: Option<Builtin>,
    /// The phases that it applies to. By default, both.
    #[serde(rename = "in", default = "both_phases")]
    pub phases: Vec<Phase>,
    pub then: FilterAction,
}

impl Filter {
    pub fn name(&self) -> &str {
        self.name.as_deref().or(self.builtin.map(Builtin::name)).unwrap_or("pattern")
    }
}

pub(super) fn both_phases() -> Vec<Phase> {
    vec![Phase::Request, Phase::Response]
}

named_enum! {
    pub enum Builtin {
        /// Provider and cloud keys, private keys and tokens.
        Credentials = "credentials",
        Email = "email",
        Phone = "phone",
        /// Payment card numbers with a valid check digit.
        Card = "card",
        /// IBANs with valid check digits.
        Bank = "bank",
    }
}

named_enum! {
    pub enum FilterAction {
        Warn = "warn",
        Redact = "redact",
        Review = "review",
        Refuse = "refuse",
    }
}
