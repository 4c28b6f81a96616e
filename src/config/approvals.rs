//! The `approvals` and `admin` sections: who reviews, and how they are reached.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Headers, HttpUrl, Period, Secret, SigningKey};
use crate::id::Digest;
use crate::text::named_enum;

/// How reviews are asked for.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    /// How long each review may take. Then the ask is refused.
    pub timeout: Period,
    /// How long a modern call waits before the host is told to come back.
    pub hold: Period,
    /// Under `assent run` with no webhook, also ask in the host's own dialog.
    pub in_host: bool,
    /// How you are told that an approval has opened. By default `desktop` under `assent run`, where there is one.
    pub notify: Option<Notify>,
    pub webhook: Option<Webhook>,
}

impl Default for Approvals {
    fn default() -> Self {
        Self {
            timeout: Period::minutes(5),
            hold: Period(Duration::from_secs(45)),
            in_host: true,
            notify: None,
            webhook: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Notify {
    /// Show a notification on the desktop.
    Desktop,
    /// Tell nobody.
    Off,
    /// Run this program with these arguments, in the config's folder. It gets the event on stdin.
    Command(Vec<String>),
}

/// Where approvals are sent.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: HttpUrl,
    /// `whsec_…`. To rotate, list the new and the old: assent signs with all, and accepts any.
    #[serde(default, rename = "secret")]
    #[schemars(extend("type" = ["string", "array"]))]
    pub secrets: Vec<SigningKey>,
    /// Sent with every request.
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub content: WebhookContent,
    #[serde(default)]
    pub format: WebhookFormat,
    /// How long one request may take.
    #[serde(default = "Webhook::default_timeout")]
    pub timeout: Period,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub ca: Option<PathBuf>,
}

impl Webhook {
    fn default_timeout() -> Period {
        Period(Duration::from_secs(15))
    }

    /// What names this webhook in the ledger.
    pub fn target(&self) -> Digest {
        Digest::of(self.url.0.as_str())
    }
}

named_enum! {
    #[derive(Default)]
    pub enum WebhookContent {
        /// Send the prompt and the answer.
        #[default]
        Full = "full",
        /// Leave both out.
        Summary = "summary",
    }
}

named_enum! {
    #[derive(Default)]
    pub enum WebhookFormat {
        /// Standard Webhooks events.
        #[default]
        Standard = "standard",
        /// Messages for a Slack incoming webhook.
        Slack = "slack",
    }
}

/// The port for decisions, the inbox and probes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Admin")]
pub struct AdminSettings {
    pub listen: SocketAddr,
    /// By default a random token is kept beside the ledger.
    pub token: Option<Secret>,
    /// People and systems with tokens of their own. Receipts name them.
    pub approvers: Vec<Approver>,
    /// Where reviewers reach this port, if not at `listen`.
    pub public_url: Option<HttpUrl>,
}

impl Default for AdminSettings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7401).into(),
            token: None,
            approvers: Vec::new(),
            public_url: None,
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approver {
    pub name: String,
    pub token: Secret,
    #[serde(default)]
    pub role: Role,
}

named_enum! {
    #[derive(Default)]
    pub enum Role {
        /// May read everything, decide and revoke.
        #[default]
        Approve = "approve",
        /// May only read.
        Audit = "audit",
    }
}
