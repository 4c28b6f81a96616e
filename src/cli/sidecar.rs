//! What `run`, `serve` and `inbox` share: their background work, the admin port, and the signal that stops them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::net::TcpListener;

use super::context::{Context, Handles};
use super::in_force::InForce;
use super::outcome::Result;
use super::reload::{Ports, Reloader};
use crate::admin::{self, AdminPort};
use crate::approval::{Links, Notifier, WebhookQueue};
use crate::carrier::{Hosts, LinkServices};
use crate::config::{Config, Live, Needs, Secret};
use crate::gate::{Gate, Process};
use crate::memory::MESSAGES;
use crate::provider::Providers;

/// How long traffic waits at the start for a ledger that neither answers nor fails.
const FIRST_READ: Duration = Duration::from_secs(10);
const MEASURE_EVERY: Duration = Duration::from_secs(15);

pub struct Sidecar {
    pub handles: Handles,
    pub config: Live,
    process: Process,
    needs: Needs,
    reloader: Reloader,
    hosts: Arc<Hosts>,
}

impl Sidecar {
    pub fn open(context: &mut Context, process: Process, ports: Ports) -> Result<Self> {
        let (config, reloader) = Reloader::load(context.source.clone(), ports)?;
        let handles = context.start(&config)?;
        apply(&config, &handles.providers);
        let needs = context.source.needs.clone();
        let config = Arc::new(ArcSwap::from_pointee(config));
        let notifier = Notifier {
            ledger: handles.ledger.clone(),
            clock: handles.clock,
            config: Arc::clone(&config),
            // Only `run` is started for one server, by a host on a person's own machine.
            is_on_by_default: matches!(needs, Needs::OneServer(_)),
        };
        tokio::spawn(notifier.run(handles.gate.opened_approvals()));
        let hosts = Hosts::new(handles.ledger.clone(), handles.clock);
        Ok(Self { handles, config, process, needs, reloader, hosts })
    }

    pub fn link_services(&self) -> LinkServices {
        let Handles { gate, ledger, clock, offload, .. } = self.handles.clone();
        let hosts = Some(Arc::clone(&self.hosts));
        LinkServices { gate, ledger, clock, offload, config: Arc::clone(&self.config), hosts }
    }

    /// Starts the sweeper, the webhook's queue, the config's reloading and the wait for a signal.
    /// `admin` is the address that review links are to name, if it is not the config's.
    pub async fn start(
        &self,
        admin: Option<SocketAddr>,
        on_reload: impl Fn() + Send + 'static,
    ) -> Result<()> {
        let Self { handles, config, .. } = self;
        let gate = &handles.gate;
        let signal = stop_signal()?;
        // A block holds over a restart, so no tool call may pass before the blocks have been read.
        if tokio::time::timeout(FIRST_READ, gate.refresh_blocks()).await.is_err() {
            tracing::warn!("the ledger is slow to open, so its blocks hold only once it has");
        }
        let mut in_force = InForce::new(handles.ledger.clone(), handles.clock, self.process, &self.needs);
        in_force.announce(&config.load());
        tokio::spawn(Arc::clone(gate).keep_following_blocks(Arc::clone(config)));
        tokio::spawn(Arc::clone(gate).keep_sweeping(Arc::clone(config), self.process));
        let queue = WebhookQueue {
            ledger: handles.ledger.clone(),
            clock: handles.clock,
            connector: Arc::clone(&handles.connector),
            config: Arc::clone(config),
            admin,
            decider: Arc::clone(gate),
        };
        tokio::spawn(queue.run());
        let providers = Arc::clone(&handles.providers);
        let ledger = handles.ledger.clone();
        let hosts = Arc::clone(&self.hosts);
        tokio::spawn(self.reloader.clone().run(Arc::clone(config), move |reloaded| {
            apply(reloaded, &providers);
            ledger.use_keys(&reloaded.settings.ledger);
            in_force.announce(reloaded);
            hosts.note_reload(reloaded);
            on_reload();
        }));
        if crate::telemetry::are_pushed() {
            tokio::spawn(keep_measuring(Arc::clone(gate), Arc::clone(config)));
        }
        let stopping = gate.stopping().clone();
        tokio::spawn(async move {
            signal.await;
            stopping.cancel();
        });
        Ok(())
    }

    /// Serves the admin port until the process ends.
    pub async fn serve_admin(&self, listener: TcpListener) -> Result<Arc<AdminPort>> {
        let address = listener.local_addr()?;
        let token = self.announce_admin(address).await;
        let Handles { gate, ledger, clock, offload, .. } = self.handles.clone();
        let port = AdminPort::new(gate, ledger, clock, offload, Arc::clone(&self.config), address, token);
        tokio::spawn(admin::serve(Arc::clone(&port), listener));
        Ok(port)
    }

    /// Logs where the admin port and its token are. Returns the kept token, if the config sets none.
    async fn announce_admin(&self, address: SocketAddr) -> Option<Secret> {
        let url = Links::direct(address);
        if self.config.load().settings.admin.token.is_some() {
            tracing::info!("admin port at {url}/");
            return None;
        }
        match admin::kept_token(&self.handles.ledger).await {
            Ok((token, place)) => {
                tracing::info!("admin port at {url}/ (its token is in {place})");
                Some(token)
            }
            Err(error) => {
                tracing::error!(key = "admin.token", "admin port at {url}/ has no token: {error}");
                None
            }
        }
    }
}

/// Most of the config is read anew for each request. These parts have to be told.
fn apply(config: &Config, providers: &Providers) {
    providers.update(&config.settings);
    MESSAGES.set_limit(config.settings.limits.memory.0);
}

/// A scrape measures the gauges as it comes. Where metrics are pushed there is no scrape, so this does it.
async fn keep_measuring(gate: Arc<Gate>, config: Live) {
    loop {
        gate.measure(config.load_full()).await;
        tokio::time::sleep(MEASURE_EVERY).await;
    }
}

/// `setting` is what the user can change.
pub async fn bind(address: SocketAddr, setting: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    Ok(listener
        .map_err(|error| format!("cannot listen on {address}: {error}; choose another with {setting}"))?)
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut term = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = interrupt.recv() => {}
            _ = hang_up.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
