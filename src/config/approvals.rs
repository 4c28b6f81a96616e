//! The `approvals` sections, at the top level and of a server: how reviewers are reached.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Headers, HttpUrl, Period, SigningKey};
use crate::id::{Digest, ServerName};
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

/// How one server's reviews are asked for.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerApprovals {
    /// Replaces the top-level webhook whole. Its secret decides only this server's approvals.
    pub webhook: Option<Webhook>,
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
    /// The server whose own webhook this is.
    #[serde(skip)]
    pub server: Option<ServerName>,
}

impl Webhook {
    fn default_timeout() -> Period {
        Period(Duration::from_secs(15))
    }

    /// What names this webhook in the ledger.
    pub fn target(&self) -> Digest {
        match &self.server {
            Some(server) => Self::target_of_own(server),
            None => Digest::of(self.url.0.as_str()),
        }
    }

    /// A server's own webhook is named after the server, and not after its URL. So two servers may share a URL and
    /// keep their secrets apart, and a process whose config lacks the server can tell that it has its own.
    pub fn target_of_own(server: &ServerName) -> Digest {
        Digest::of_parts(["server", server.as_str()])
    }

    /// Where it stands in the config.
    pub fn key(&self) -> String {
        match &self.server {
            Some(server) => format!("servers.{server}.approvals.webhook"),
            None => "approvals.webhook".to_owned(),
        }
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
