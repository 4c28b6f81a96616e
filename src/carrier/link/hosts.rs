//! Telling the ledger which host has connected to each server, for `assent status`.
//!
//! A modern host declares itself in every request. So a request is only compared with the last one, by a hash, and the
//! ledger hears only of a change. Nothing waits for that write, and if it fails, a later request tries again.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;

use crate::config::{Config, Terms};
use crate::id::ServerName;
use crate::ledger::{LastHost, Ledger};
use crate::policy::Capabilities;
use crate::text::Visible;
use crate::time::Clock;
use crate::wire::{Era, Message, splice};

/// Where different hosts share a server, nearly every request is a change. Only this many are written.
const CHANGES: Quota = Quota::per_minute(NonZeroU32::new(12).unwrap());

/// What one process knows of the hosts of all its servers.
pub struct Hosts {
    ledger: Ledger,
    clock: Clock,
    watches: Mutex<HashMap<ServerName, Arc<HostWatch>>>,
}

impl Hosts {
    pub fn new(ledger: Ledger, clock: Clock) -> Arc<Self> {
        Arc::new(Self { ledger, clock, watches: Mutex::default() })
    }

    /// The watch that all the links to this server share.
    pub(super) fn watch(&self, server: &ServerName) -> Arc<HostWatch> {
        let new = || {
            Arc::new(HostWatch {
                server: server.clone(),
                ledger: self.ledger.clone(),
                clock: self.clock,
                hash: AtomicU64::default(),
                changes: RateLimiter::direct(CHANGES),
                last: Mutex::default(),
            })
        };
        Arc::clone(self.watches.lock().entry(server.clone()).or_insert_with(new))
    }

    /// A host that stays connected over a reload is held to the new terms.
    pub fn note_reload(&self, config: &Config) {
        for watch in self.watches.lock().values() {
            let last = watch.last.lock().clone();
            if let Some(last) = last
                && let Some(server) = config.servers.get(&watch.server)
                && last.terms.digest() != server.terms.digest()
            {
                watch.record(LastHost { terms: Arc::clone(&server.terms), ..last });
            }
        }
    }
}

pub struct HostWatch {
    server: ServerName,
    ledger: Ledger,
    clock: Clock,
    /// Of what the last host declared.
    hash: AtomicU64,
    changes: DefaultDirectRateLimiter,
    last: Mutex<Option<LastHost>>,
}

impl HostWatch {
    /// `request` is an `initialize` or any modern request, as the host wrote it.
    pub fn note(self: &Arc<Self>, request: &Message, terms: impl FnOnce() -> Arc<Terms>) {
        let era = request.era();
        let (info, capabilities, protocol) = match era {
            Era::Modern => (request.client_info(), request.capabilities(), request.version()),
            Era::Legacy => (
                request.param("clientInfo"),
                request.param("capabilities"),
                request.params().and_then(|params| splice::text(params, &["protocolVersion"])),
            ),
        };
        let mut hasher = DefaultHasher::new();
        (era, info, capabilities, &protocol).hash(&mut hasher);
        let hash = hasher.finish();
        if self.hash.load(Relaxed) == hash || self.changes.check().is_err() {
            return;
        }
        self.hash.store(hash, Relaxed);
        let cut = |text: &str| Visible::name(text).to_string();
        let about = |key| splice::text(info?, &[key]).as_deref().map(cut);
        self.record(LastHost {
            name: about("name"),
            version: about("version"),
            era,
            protocol: protocol.as_deref().map(cut),
            declared: capabilities.map(Capabilities::parse).unwrap_or_default(),
            connected_at: self.clock.now(),
            terms: terms(),
        });
    }

    fn record(self: &Arc<Self>, host: LastHost) {
        *self.last.lock() = Some(host.clone());
        let server = self.server.clone();
        let written = self.ledger.write(move |tx| tx.set_last_host(&server, &host));
        let watch = Arc::clone(self);
        tokio::spawn(async move {
            if written.await.is_err() {
                watch.hash.store(0, Relaxed);
            }
        });
    }
}
