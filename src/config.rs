//! The config: read from YAML once, into types that are valid by construction.
//!
//! - The way in: a `source` names the file and the flags. `load` reads it as `yaml`, works out its `variables` and
//!   `files`, leaves out what is `disabled`, and runs each `check`. The outcome is `loaded`, or an `error`.
//! - The sections: `settings` is the top level, over `server`, `policy`, `tools`, `approvals`, `admin`, `models`,
//!   `routing` and `limits`.
//! - The values: `scalar`, `address`, `allowed_host`, `secret`, `quorum`, a `rule` and its `condition`, the ledger's
//!   `location` and `receipt_key`, and the user's `folders`. A server's credentials are `rotating`.
//! - `terms` is the part that an ask is admitted under.

mod address;
mod admin;
mod allowed_host;
mod approvals;
mod check;
mod condition;
mod disabled;
mod error;
mod files;
mod folders;
mod limits;
mod load;
mod loaded;
mod location;
mod models;
mod oauth;
mod policy;
mod quorum;
mod receipt_key;
mod rotating;
mod routing;
mod rule;
mod scalar;
mod secret;
mod server;
mod settings;
mod source;
mod terms;
mod tools;
mod variables;
mod yaml;

pub use self::address::{HeaderName, Headers, HostPattern, HttpUrl, is_loopback, may_be_secret};
pub use self::admin::{AdminSettings, Approver, Oidc, Purview, Role, UNGUESSABLE};
pub use self::allowed_host::AllowedHost;
pub use self::approvals::{Approvals, Notify, Webhook, WebhookContent, WebhookFormat};
pub use self::condition::{Condition, ToolCondition};
pub use self::disabled::{Disabled, DisabledProvider};
pub use self::error::{ConfigError, Problem};
pub use self::files::Files;
pub use self::folders::{config_in, users_config, users_config_folder, users_state};
pub use self::limits::{Allowance, Ceiling, Limits};
pub use self::loaded::{Config, Live, Server};
pub use self::location::{Database, Location, Trust};
pub use self::models::{Modality, Model, Offer, Parameter, Provider, ProviderKind};
pub use self::oauth::{Circumstances, GrantType, OAuth, UNUSABLE_KEY, is_scope, signing_keys};
pub use self::policy::{
    Answerer, Builtin, Context, ElicitationPolicy, Filter, FilterAction, Mode, Phase, Policy, Sampler,
    SamplingPolicy,
};
pub use self::quorum::Quorum;
pub use self::receipt_key::{PublicKey, ReceiptKey};
pub use self::rotating::Rotating;
pub use self::routing::{Priorities, Rollout, Routing};
pub use self::rule::{Rule, RuleAction, ToolRule};
pub use self::scalar::{DiskSize, FilterPattern, Fraction, Period, Rate, Size};
pub use self::secret::{Secret, SigningKey};
pub use self::server::{Command, Remote, Upstream};
pub use self::settings::{Keep, LedgerSettings, PrincipalSettings, Settings, schema};
pub use self::source::{Needs, Source};
pub use self::terms::Terms;
pub use self::tools::{ToolPattern, ToolPolicy};

#[cfg(test)]
mod tests;
