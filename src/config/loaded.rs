//! A config that has passed every check.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;

use super::{Disabled, Location, Settings, Terms, Upstream};
use crate::id::ServerName;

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
    /// The file that it was read from.
    pub file: Option<PathBuf>,
    /// The providers and servers that were left out.
    pub disabled: Vec<Disabled>,
}

impl Config {
    /// The server of that name or, given no name, the only one.
    pub fn server(&self, name: Option<&str>) -> Option<&Arc<Server>> {
        match name {
            Some(name) => self.servers.get(&name.into()),
            None if self.servers.len() == 1 => self.servers.values().next(),
            None => None,
        }
    }

    /// Hands this config's credentials to the servers that `old` has too, whose sessions then go on with them.
    pub fn rotate_secrets_of(&mut self, old: &Self) {
        for (name, server) in &mut self.servers {
            if let Some(Upstream::Remote(running)) = old.servers.get(name).map(|old| &old.upstream)
                && let Upstream::Remote(remote) = &server.upstream
                && running == remote
            {
                running.rotate_to(remote);
                // The next reload must reach the same sessions, so this config keeps what they hold.
                let upstream = Upstream::Remote(running.clone());
                *server = Arc::new(Server { name: name.clone(), upstream, terms: Arc::clone(&server.terms) });
            }
        }
    }

    /// A server that was given on a command line is not in the config, and has its top-level policy.
    pub fn terms_of(&self, server: &ServerName) -> &Arc<Terms> {
        self.servers.get(server).map_or(&self.default_terms, |server| &server.terms)
    }
}

#[derive(Debug)]
pub struct Server {
    pub name: ServerName,
    pub upstream: Upstream,
    pub terms: Arc<Terms>,
}
