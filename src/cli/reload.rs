//! Reloading the config when its file changes.

use std::sync::Arc;
use std::time::Duration;

use crate::config::{Config, ConfigError, Live, Source};

const EVERY: Duration = Duration::from_millis(500);

/// Flags that move the listeners. They leave the addresses alone, so what the config checked still holds.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct Ports {
    /// The port for hosts, in place of the one in `listen` (7400). 0 takes a free one.
    #[arg(long)]
    port: Option<u16>,
    /// The admin port, in place of the one in `admin.listen` (7401).
    #[arg(long, value_name = "PORT")]
    admin_port: Option<u16>,
}

#[derive(Clone)]
pub struct Reloader {
    source: Source,
    ports: Ports,
    /// The text that the first config came from, so that no edit during start-up is missed.
    first: String,
}

impl Reloader {
    pub fn load(source: Source, ports: Ports) -> Result<(Config, Self), ConfigError> {
        let reloader = Self { first: source.read()?, source, ports };
        Ok((reloader.parse(&reloader.first)?, reloader))
    }

    /// Reads the file by its path each time, so that it sees an editor's rename and a ConfigMap's swap alike.
    pub async fn run(self, config: Live, on_reload: impl Fn()) {
        let source = &self.source;
        // A pipe, such as the shell's `<(…)`, can be read only once.
        if !source.file.as_ref().is_some_and(|file| file.is_file()) {
            return;
        }
        let mut tried = Ok(self.first.clone());
        let mut last = tried.clone();
        loop {
            tokio::time::sleep(EVERY).await;
            // It must read the same twice running, so that a file caught half-written is not applied.
            let text = source.read().map_err(|error| error.to_string());
            if std::mem::replace(&mut last, text.clone()) != text || text == tried {
                continue;
            }
            tried.clone_from(&text);
            match text.and_then(|text| self.successor(&config.load(), &text)) {
                Ok(new) => {
                    config.store(Arc::new(new));
                    on_reload();
                    tracing::info!("reloaded the config");
                }
                Err(why) => {
                    tracing::error!("the config was not reloaded, and the old one stays in force: {why}");
                }
            }
        }
    }

    fn parse(&self, text: &str) -> Result<Config, ConfigError> {
        let mut config = self.source.load_text(text)?;
        let (hosts, admin) = (&mut config.settings.listen, &mut config.settings.admin.listen);
        hosts.set_port(self.ports.port.unwrap_or(hosts.port()));
        admin.set_port(self.ports.admin_port.unwrap_or(admin.port()));
        Ok(config)
    }

    /// The config that `text` holds, if it can take the place of `old` with no restart.
    fn successor(&self, old: &Config, text: &str) -> Result<Config, String> {
        if text.trim().is_empty() {
            return Err("the file is empty; to go back to the defaults, write `{}` in it".to_owned());
        }
        let new = self.parse(text).map_err(|error| error.to_string())?;
        let fixed = [
            ("listen", old.settings.listen == new.settings.listen),
            ("admin.listen", old.settings.admin.listen == new.settings.admin.listen),
            ("ledger.url", old.ledger == new.ledger),
        ];
        match fixed.iter().find(|(_, same)| !same) {
            Some((key, _)) => Err(format!("`{key}` changed, which takes a restart")),
            None => Ok(new),
        }
    }
}
