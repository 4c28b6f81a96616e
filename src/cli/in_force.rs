//! Making known which config is in force: to the metrics, and by a receipt if its policy or its approvers have changed.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;

use crate::config::{Config, Needs};
use crate::gate::Process;
use crate::ledger::{Ledger, Result, Tx};
use crate::telemetry;
use crate::time::Clock;

/// The pause before a receipt that could not be written is tried again.
const AGAIN: Duration = Duration::from_secs(2);

pub struct InForce {
    ledger: Ledger,
    clock: Clock,
    process: Process,
    /// The one server of `assent run`. It does not speak for the others in its config.
    only: Option<String>,
    /// `assent run` has no admin port, so the approvers in its config let nobody in.
    has_admin_port: bool,
    has_had_approvers: bool,
    /// The write for the last config, which a newer one makes out of date.
    last_write: Option<AbortHandle>,
}

impl InForce {
    pub fn new(ledger: Ledger, clock: Clock, process: Process, needs: &Needs) -> Self {
        let only = if let Needs::OneServer(name) = needs { name.clone() } else { None };
        let has_admin_port = !matches!(needs, Needs::OneServer(_));
        Self { ledger, clock, process, only, has_admin_port, has_had_approvers: false, last_write: None }
    }

    /// The write is queued at once, so that its receipt comes before those of any ask under the new policy.
    pub fn announce(&mut self, config: &Config) {
        let mut servers: Vec<_> = config.servers.values().map(Arc::clone).collect();
        servers.retain(|server| self.only.as_ref().is_none_or(|name| name == server.name.as_str()));
        telemetry::config_applied(
            servers.iter().map(|server| (server.name.clone(), server.terms.digest())).collect(),
        );
        // The inbox admits no ask, so its copy of the policy governs nothing.
        if self.process == Process::Inbox {
            servers.clear();
        }
        let approvers = config.settings.admin.entries_in_words();
        self.has_had_approvers |= !approvers.is_empty();
        let Self { has_admin_port, has_had_approvers, .. } = *self;

        let is_reload = self.last_write.is_some();
        let now = self.clock.now();
        let note = move |tx: &Tx<'_>| -> Result<()> {
            if has_admin_port {
                tx.note_approvers(&approvers, has_had_approvers, now)?;
            }
            servers.iter().try_for_each(|server| tx.note_terms(&server.name, &server.terms, is_reload, now))
        };
        let ledger = self.ledger.clone();
        let first = ledger.write(note.clone());
        let write = tokio::spawn(async move {
            let mut written = first.await;
            // The sweeper logs why the ledger cannot be written.
            while written.is_err() {
                tokio::time::sleep(AGAIN).await;
                written = ledger.write(note.clone()).await;
            }
        });
        if let Some(outdated) = self.last_write.replace(write.abort_handle()) {
            outdated.abort();
        }
    }
}
