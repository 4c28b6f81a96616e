//! The top level of the file, as it is written, with its `ledger` and `principal` sections.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use schemars::JsonSchema;
use serde::Deserialize;

use super::location::LedgerUrl;
use super::receipt_key::{PublicKey, ReceiptKey};
use super::{
    AdminSettings, AllowedHost, Approvals, Ceiling, HeaderName, Limits, Model, Period, Policy, Provider,
    Secret, Webhook, server,
};

/// assent's config file. Every key is optional. In any value, `${VAR}` reads the environment and `${file:PATH}` a file.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "assent config")]
pub struct Settings {
    /// Where `assent serve` listens for hosts.
    pub listen: SocketAddr,
    /// A token that hosts must send in the header `assent-token`. Required off loopback.
    pub listen_token: Option<Secret>,
    /// Names, besides loopback and its own address, that assent answers to in `Host` and `Origin`; and whole origins.
    pub allowed_hosts: Vec<AllowedHost>,
    pub admin: AdminSettings,
    pub ledger: LedgerSettings,
    pub principal: PrincipalSettings,
    /// The servers, by name, as hosts write them under `mcpServers`.
    pub(super) servers: BTreeMap<String, server::Entry>,
    pub approvals: Approvals,
    pub(super) policy: Policy,
    pub(super) ceiling: Ceiling,
    pub limits: Limits,
    /// The APIs that can answer sampling, by name.
    pub providers: BTreeMap<String, Provider>,
    /// Their models. The order breaks ties.
    pub(super) models: Vec<Model>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7400).into(),
            listen_token: None,
            allowed_hosts: Vec::new(),
            admin: AdminSettings::default(),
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

impl Settings {
    /// The server's own webhook, or else the top-level one.
    pub fn webhook_of(&self, server: &str) -> Option<&Webhook> {
        let own = self.servers.get(server).and_then(|entry| entry.approvals.webhook.as_ref());
        own.or(self.approvals.webhook.as_ref())
    }

    /// The top-level webhook, and each server's own.
    pub fn webhooks(&self) -> impl Iterator<Item = &Webhook> {
        let of_servers = self.servers.values().filter_map(|entry| entry.approvals.webhook.as_ref());
        self.approvals.webhook.iter().chain(of_servers)
    }
}

/// Where receipts, approvals and budgets are kept.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LedgerSettings {
    /// A SQLite file, relative to the config file, or a `postgres://` URL. By default, a file in the user's state folder.
    pub(super) url: Option<LedgerUrl>,
    pub keep: Keep,
    /// Signs every receipt. Once a ledger is signed, a process without a key writes nothing to it.
    pub signing_key: Option<ReceiptKey>,
    /// The public halves of earlier or coming signing keys. Grants and open asks that they signed are honoured too.
    pub trusted_keys: Vec<PublicKey>,
}

/// How long the ledger keeps things.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Keep {
    /// Reviewed prompts and model answers.
    pub content: Period,
    /// Receipts, closed approvals and daily totals. The ledger goes by the longest that any process has run with.
    pub receipts: Period,
}

impl Keep {
    /// The least time for receipts.
    pub const SHORTEST: std::time::Duration = std::time::Duration::from_hours(24);
    pub const TOO_SHORT: &str = "keep receipts for at least a day; 1m is a minute, so write a month as 30d";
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
    /// Under `assent serve`, a request without that header gets 401.
    pub required: bool,
}

/// The JSON Schema of the config file, for editors.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Settings)
}
