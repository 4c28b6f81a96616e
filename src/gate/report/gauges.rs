//! The metrics that describe the ledger as a whole, and so are read from it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use crate::config::{Config, Terms};
use crate::gate::{Gate, allowance};
use crate::id::ServerName;
use crate::ledger::{Account, Result, Tx};
use crate::telemetry::{Metrics, metrics};
use crate::time::Time;

/// A scrape does not wait longer than this for a ledger that is locked or away.
const PATIENCE: Duration = Duration::from_secs(3);

impl Gate {
    pub async fn measure(&self, config: Arc<Config>) {
        let (Some(metrics), now) = (metrics(), self.clock.now()) else { return };
        config.servers.keys().for_each(|server| metrics.declare(server));
        // A ledger that can only be read refuses every ask, so an empty write tests it. The reading holds no lock.
        let probe = self.ledger.write(|_| Result::<()>::Ok(()));
        let read = self.ledger.read(move |tx| read(tx, &config, now));
        let (probed, read) = tokio::join!(biased; timeout(PATIENCE, probe), timeout(PATIENCE, read));
        if let Ok(Ok(readings)) = &read {
            readings.report(metrics);
        }
        metrics.ledger(matches!((probed, read), (Ok(Ok(())), Ok(Ok(_)))));
    }
}

struct Readings {
    open_approvals: u64,
    longest_wait: Duration,
    /// How full each budget is, by server and name.
    budgets: BTreeMap<(Option<ServerName>, String), f64>,
}

impl Readings {
    fn report(&self, metrics: &Metrics) {
        metrics.approvals(self.open_approvals, self.longest_wait);
        for ((server, budget), used) in &self.budgets {
            metrics.budget(server.as_ref(), budget, *used);
        }
    }
}

fn read(tx: &Tx<'_>, config: &Config, now: Time) -> Result<Readings> {
    let oldest = tx.open_approvals(now, 1)?.first().map(|approval| now.since(approval.created_at));
    let open_approvals = tx.open_approval_ids(now)?.len() as u64;

    // Of a server's sessions, the fullest counts.
    let mut fullest = BTreeMap::<_, f64>::new();
    let mut note = |server: Option<&ServerName>, terms: &Terms, account: Account<'_>| {
        let (most, spent) = (allowance(terms, account), tx.spent(account)?);
        let used = [
            ("tokens", spent.tokens.0, most.tokens.map(|most| most.0)),
            ("usd", spent.dollars().0, most.usd.map(|most| most.0)),
        ];
        for (unit, spent, most) in
            used.into_iter().filter_map(|(unit, spent, most)| Some((unit, spent, most?)))
        {
            let highest = fullest.entry((server.cloned(), format!("{}.{unit}", account.name()))).or_default();
            *highest = highest.max(ratio(spent, most));
        }
        Result::<()>::Ok(())
    };
    note(None, &config.default_terms, Account::CeilingDay(now))?;
    note(None, &config.default_terms, Account::CeilingMonth(now))?;
    if !config.default_terms.ceiling.principal.is_unset() {
        // There is a gauge before anyone has asked too, from an account that nothing is charged to.
        for principal in tx.principals_of_month(now)?.into_iter().chain(["".into()]) {
            for account in Account::of_principal(&principal, now) {
                note(None, &config.default_terms, account)?;
            }
        }
    }
    let sessions = tx.sessions(now)?;
    for (name, server) in &config.servers {
        note(Some(name), &server.terms, Account::Day(name, now))?;
        let own = sessions
            .iter()
            .filter(|session| session.server == *name && session.ends > now)
            .map(|session| session.budget_at(now));
        // A server with no session has a gauge too, from an account that nothing is charged to.
        for budget in own.chain(["".into()]) {
            note(Some(name), &server.terms, Account::Session(&budget))?;
        }
    }
    Ok(Readings { open_approvals, longest_wait: oldest.unwrap_or_default(), budgets: fullest })
}

#[expect(clippy::cast_precision_loss, reason = "a gauge needs no more")]
fn ratio(spent: u64, most: u64) -> f64 {
    if most == 0 { 1.0 } else { spent as f64 / most as f64 }
}
