//! What `assent status` reads from the ledger, and the report that it makes of that and the config.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::cli::check::tools;
use crate::config::{Answerer, Config, Mode, Phase, Sampler, Terms};
use crate::id::ServerName;
use crate::ledger::{Block, LastHost, Result, Tx};
use crate::policy::Capabilities;
use crate::text::count;
use crate::time::Time;
use crate::wire::{Era, Kind};

/// The default is that of a ledger that does not exist.
#[derive(Default)]
pub struct Stored {
    /// Every server that assent has stood before, with the bytes that count towards its `limits.stored`.
    pub servers: BTreeMap<ServerName, u64>,
    pub hosts: BTreeMap<ServerName, LastHost>,
    /// How many approvals are open for each server.
    pub waiting: BTreeMap<ServerName, usize>,
    /// How many of those have lost their caller.
    pub parked: usize,
    pub changed_tools: u32,
    pub blocks: Vec<Block>,
}

impl Stored {
    pub fn read(tx: &Tx<'_>, now: Time) -> Result<Self> {
        let mut stored = Self {
            hosts: tx.last_hosts()?,
            changed_tools: tx.count_reported_tools()?,
            blocks: tx.blocks(now)?,
            ..Self::default()
        };
        for server in tx.servers()? {
            let bytes = tx.stored(&server)?;
            stored.servers.insert(server, bytes);
        }
        for approval in tx.open_approvals(now, usize::MAX)? {
            stored.parked += usize::from(approval.is_parked(now));
            *stored.waiting.entry(approval.server).or_default() += 1;
        }
        Ok(stored)
    }

    /// The servers of the config and of the ledger.
    pub fn names<'a>(&'a self, config: &'a Config) -> BTreeSet<&'a ServerName> {
        config.servers.keys().chain(self.servers.keys()).chain(self.hosts.keys()).collect()
    }

    /// The terms under which a server's last host ran, or else those that the config gives it.
    pub fn terms<'a>(&'a self, config: &'a Config, server: &ServerName) -> &'a Terms {
        self.hosts.get(server).map_or(config.terms_of(server), |host| &host.terms)
    }
}

/// It is the one line of `assent status --json`.
#[derive(Serialize)]
pub struct Status {
    id: &'static str,
    pub version: &'static str,
    pub config: Option<String>,
    pub ledger: String,
    pub servers: Vec<ServerStatus>,
    pub waiting: usize,
    pub blocks: Vec<Block>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct ServerStatus {
    pub name: ServerName,
    pub host: Option<HostStatus>,
    pub governed: GovernedStatus,
    pub waiting: usize,
}

#[derive(Serialize)]
pub struct HostStatus {
    pub name: Option<String>,
    pub version: Option<String>,
    pub era: Era,
    pub protocol: Option<String>,
    /// Its capabilities, by their paths in MCP.
    pub declared: Vec<&'static str>,
    pub connected_at: Time,
}

/// The policy for each kind, in words.
#[derive(Serialize)]
pub struct GovernedStatus {
    pub mode: Mode,
    pub sampling: String,
    pub elicitation: String,
    /// `None` if tool calls pass unread.
    pub tools: Option<String>,
}

impl Status {
    pub fn new(config: &Config, stored: &Stored, warnings: Vec<String>) -> Self {
        let server = |name: &ServerName| ServerStatus {
            name: name.clone(),
            host: stored.hosts.get(name).map(HostStatus::of),
            governed: GovernedStatus::of(stored.terms(config, name)),
            waiting: stored.waiting.get(name).copied().unwrap_or(0),
        };
        Self {
            id: "status",
            version: env!("CARGO_PKG_VERSION"),
            config: config.file.as_ref().map(|file| file.display().to_string()),
            ledger: config.ledger.to_string(),
            servers: stored.names(config).into_iter().map(server).collect(),
            waiting: stored.waiting.values().sum(),
            blocks: stored.blocks.clone(),
            warnings,
        }
    }
}

impl HostStatus {
    fn of(host: &LastHost) -> Self {
        let LastHost { name, version, era, protocol, declared, connected_at, .. } = host.clone();
        let Capabilities { sampling, tools, context, form, url } = declared;
        let paths = [
            (sampling, "sampling"),
            (tools, "sampling.tools"),
            (context, "sampling.context"),
            (form, "elicitation.form"),
            (url, "elicitation.url"),
        ];
        let declared =
            paths.into_iter().filter(|(is_declared, _)| *is_declared).map(|(_, path)| path).collect();
        Self { name, version, era, protocol, declared, connected_at }
    }
}

impl GovernedStatus {
    fn of(terms: &Terms) -> Self {
        let policy = &terms.policy;
        let models: Vec<_> = terms.usable_models().map(|model| model.name.as_str()).collect();
        let sampler = match policy.sampling.answer_with {
            Sampler::Provider if models.is_empty() => "no model".to_owned(),
            Sampler::Provider => models.join(" or "),
            Sampler::Auto if !models.is_empty() => {
                format!("the host if it can, else {}", models.join(" or "))
            }
            Sampler::Auto | Sampler::Host => "the host".to_owned(),
        };
        let answerer = match policy.elicitation.answer_with {
            Answerer::Host => "the host's user",
            Answerer::Approver => "a reviewer",
            Answerer::Auto => "the host's user if there is one, else a reviewer",
        };
        let mut sampling = asks_in_words(terms, Kind::Sampling, &sampler);
        if policy.sampling.review.is_none() && !models.is_empty() {
            sampling.push_str("; review the request where a provider answers");
        }
        Self {
            mode: policy.mode,
            sampling,
            elicitation: asks_in_words(terms, Kind::Elicitation, answerer),
            tools: tools::summary(terms),
        }
    }
}

fn asks_in_words(terms: &Terms, kind: Kind, answerer: &str) -> String {
    let policy = &terms.policy;
    if !policy.allows(kind) {
        return "refused".to_owned();
    }
    let mut parts = vec![format!("checked, and answered by {answerer}")];
    if !policy.rules.is_empty() {
        parts.push(count(policy.rules.len(), "rule"));
    }
    for phase in Phase::ALL {
        if policy.reviews(kind, phase) {
            parts.push(format!("review the {phase}"));
        }
    }
    parts.join("; ")
}
