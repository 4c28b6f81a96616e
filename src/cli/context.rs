//! What every command starts from: where its config is, and the ledger and the gate once it has opened them.

use std::process::ExitCode;
use std::sync::Arc;

use super::outcome::Result;
use super::output;
use crate::config::{Config, Source};
use crate::gate::Gate;
use crate::ledger::Ledger;
use crate::net::{self, Connector};
use crate::offload::Offload;
use crate::provider::Providers;
use crate::time::Clock;

pub struct Context {
    pub source: Source,
    /// The ledger, if the command has started it. It must be closed after the command's tasks are gone.
    ledger: Option<Ledger>,
}

/// The parts of a process that has its ledger. Each is made here once, and handed to whatever needs it.
#[derive(Clone)]
pub struct Handles {
    pub ledger: Ledger,
    pub clock: Clock,
    pub offload: Offload,
    pub connector: Arc<dyn Connector>,
    pub providers: Arc<Providers>,
    pub gate: Arc<Gate>,
}

impl Context {
    pub fn new(source: Source) -> Self {
        Self { source, ledger: None }
    }

    /// Starts the config's ledger, which is made if it does not exist.
    pub fn start(&mut self, config: &Config) -> Result<Handles> {
        let ledger = Ledger::start(&config.ledger)?;
        ledger.use_keys(&config.settings.ledger);
        self.ledger = Some(ledger.clone());
        let clock = Clock::System;
        let offload = Offload::Pool;
        let connector = net::tcp();
        let providers = Arc::new(Providers::new(Arc::clone(&connector)));
        let gate = Gate::new(ledger.clone(), clock, offload, Arc::clone(&providers));
        Ok(Handles { ledger, clock, offload, connector, providers, gate })
    }

    /// Loads the config and starts its ledger, which must exist: a slip in its path must not make a new one.
    pub fn open(&mut self) -> Result<(Config, Handles)> {
        let config = self.source.load()?;
        if Ledger::is_missing(&config.ledger) {
            return Err(NoLedger::of(&config).into());
        }
        let handles = self.start(&config)?;
        Ok((config, handles))
    }

    /// Waits for the ledger's last writes, which park the asks that were still waiting.
    pub fn close(self) {
        if let Some(ledger) = self.ledger {
            ledger.close();
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}; if assent has run, give the same --config that it runs with")]
pub struct NoLedger(String);

impl NoLedger {
    pub fn of(config: &Config) -> Self {
        let in_use = match &config.file {
            Some(file) => format!("the config is {}", file.display()),
            None => "no config is in use".to_owned(),
        };
        Self(format!("there is no ledger at {}, and {in_use}", config.ledger))
    }
}

/// A listing of a ledger that does not exist yet is empty, which is no failure.
pub fn or_empty(listed: Result) -> Result {
    match listed {
        Err(error) if error.is::<NoLedger>() => {
            output::note(format!("assent: {error}"));
            Ok(ExitCode::SUCCESS)
        }
        listed => listed,
    }
}

/// Who is at the terminal. The system is asked, since anyone can set `USER`.
pub fn actor() -> String {
    whoami::username().unwrap_or_else(|_| "terminal".to_owned())
}
