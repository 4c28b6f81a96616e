//! Reloading the config when its file changes, or a file that it reads.

use std::sync::Arc;
use std::time::Duration;

use crate::config::{Config, ConfigError, Files, Live, Source};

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

impl Ports {
    fn applied_to(self, mut config: Config) -> Config {
        if let Some(port) = self.port {
            config.settings.listen.set_port(port);
        }
        if let Some(port) = self.admin_port {
            config.settings.admin.listen.set_port(port);
        }
        config
    }
}

/// All that a config is made from and that can change.
#[derive(Clone, PartialEq)]
struct Inputs {
    text: Result<String, String>,
    files: Files,
}

#[derive(Clone)]
pub struct Reloader {
    source: Source,
    ports: Ports,
    /// What the first config came from, so that no edit during start-up is missed.
    first: Inputs,
    /// A pipe, such as the shell's `<(…)`, can be read only once.
    is_pipe: bool,
}

impl Reloader {
    pub fn load(source: Source, ports: Ports) -> Result<(Config, Self), ConfigError> {
        let text = source.read()?;
        let mut files = Files::default();
        let config = ports.applied_to(source.load_text(&text, &mut files)?);
        if let Some(file) = &source.file {
            tracing::info!("the config is {}", file.display());
        }
        warn_of_disabled(&config);
        let is_pipe = source.file.as_ref().is_some_and(|file| !file.is_file());
        Ok((config, Self { source, ports, first: Inputs { text: Ok(text), files }, is_pipe }))
    }

    pub async fn run(self, config: Live, mut on_reload: impl FnMut(&Config)) {
        let Some(file) = &self.source.file else { return };
        let mut tried = self.first.clone();
        let mut last = tried.clone();
        loop {
            tokio::time::sleep(EVERY).await;
            let now = self.read_again(&tried);
            // All must read the same twice running, so that a file caught half-written is not applied.
            let is_settled = now == last;
            last = now.clone();
            if !is_settled || now == tried {
                continue;
            }
            // The new text may name other files. They are watched from here on, also if it is not applied.
            tried = Inputs { text: now.text.clone(), files: Files::default() };
            match now.text.and_then(|text| self.successor(&config.load(), &text, &mut tried.files)) {
                Ok(mut new) => {
                    new.rotate_secrets_of(&config.load());
                    warn_of_disabled(&new);
                    config.store(Arc::new(new));
                    on_reload(&config.load());
                    tracing::info!("reloaded the config {}", file.display());
                }
                Err(why) => {
                    crate::telemetry::reload_failed();
                    tracing::error!("the config was not reloaded, and the old one stays in force: {why}");
                }
            }
        }
    }

    /// Opens each file by its path, so that it sees an editor's rename and a ConfigMap's swap alike.
    fn read_again(&self, old: &Inputs) -> Inputs {
        let text = if self.is_pipe {
            old.text.clone()
        } else {
            self.source.read().map_err(|error| error.to_string())
        };
        Inputs { text, files: old.files.read_again() }
    }

    /// The config that `text` holds, if it can take the place of `old` with no restart.
    fn successor(&self, old: &Config, text: &str, files: &mut Files) -> Result<Config, String> {
        if text.trim().is_empty() {
            return Err("the file is empty; to go back to the defaults, write `{}` in it".to_owned());
        }
        let new = self.source.load_text(text, files).map_err(|error| error.to_string())?;
        let new = self.ports.applied_to(new);
        // A ledger that has been signed takes no write without a key, so every ask would be refused.
        if old.settings.ledger.signing_key.is_some() && new.settings.ledger.signing_key.is_none() {
            return Err("`ledger.signing_key` was removed, and a signed ledger cannot be written without it"
                .to_owned());
        }
        let fixed = [
            ("listen", old.settings.listen == new.settings.listen),
            ("admin.listen", old.settings.admin.listen == new.settings.admin.listen),
            ("limits.connections", old.settings.limits.connections == new.settings.limits.connections),
            ("ledger.url", old.ledger == new.ledger),
        ];
        match fixed.iter().find(|(_, same)| !same) {
            Some((key, _)) => Err(format!("`{key}` changed, which takes a restart")),
            None => Ok(new),
        }
    }
}

fn warn_of_disabled(config: &Config) {
    for disabled in &config.disabled {
        tracing::warn!("{disabled}");
    }
}
