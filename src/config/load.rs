//! From a file and the command line to a checked [`Config`].

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::check::Checker;
use super::variables::{Environment, Variables};
use super::yaml::Node;
use super::{Config, ConfigError, Model, Problem, Provider, Settings, Upstream};

/// The name of the provider that `--base-url` gives.
pub(super) const OWN_PROVIDER: &str = "base-url";

/// Where a config comes from: an optional file, and the flags that override it.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub file: Option<PathBuf>,
    /// A server from the command line, with its name if it was given one. It replaces the file's servers.
    pub server: Option<(Option<String>, Upstream)>,
    /// A model from the command line, which then answers all sampling. It replaces the file's models.
    pub model: Option<(String, Provider)>,
    pub review: bool,
    pub observe: bool,
    /// For a command that talks to no peer, so that its user need not hold the credentials that the config names.
    pub without_secrets: bool,
}

impl Source {
    pub fn load(&self) -> Result<Config, ConfigError> {
        self.load_text(&self.read()?)
    }

    /// The file's text. With no file, it is empty.
    pub fn read(&self) -> Result<String, ConfigError> {
        self.file.as_ref().map_or(Ok(String::new()), std::fs::read_to_string).map_err(|error| {
            self.error(vec![Problem::new(match error.kind() {
                std::io::ErrorKind::InvalidData => "the file is not UTF-8; save it as UTF-8".to_owned(),
                _ => format!("cannot read the config: {error}"),
            })])
        })
    }

    pub fn load_text(&self, text: &str) -> Result<Config, ConfigError> {
        self.parse(text, &|name| std::env::var(name).ok())
    }

    pub fn parse(&self, text: &str, environment: Environment<'_>) -> Result<Config, ConfigError> {
        let mut root = Node::parse(text).map_err(|problem| self.error(vec![problem]))?;
        let mut variables =
            Variables { environment, without_secrets: self.without_secrets, read: BTreeSet::new() };
        let unset = root.expand(&[], &mut variables);
        if !unset.is_empty() {
            return Err(self.error(unset));
        }
        let mut settings = Settings::deserialize(&root).map_err(|problem| self.error(vec![problem]))?;
        let folder = self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        if let Some((model, provider)) = &self.model {
            settings.providers = [(OWN_PROVIDER.to_owned(), provider.clone())].into();
            settings.models = vec![Model::named(model.clone(), OWN_PROVIDER.to_owned())];
        }
        let providers = settings.providers.values_mut().map(|provider| &mut provider.ca);
        for ca in
            providers.chain(settings.approvals.webhook.as_mut().map(|webhook| &mut webhook.ca)).flatten()
        {
            *ca = folder.join(&ca);
        }

        let mut checker =
            Checker { source: self, root: &root, settings: &settings, folder, problems: Vec::new() };
        checker.check_settings();
        checker.check_models();
        let servers = checker.servers();
        let default_terms = checker.terms(None);
        let ledger = checker.ledger();
        match checker.problems {
            problems if problems.is_empty() => {
                Ok(Config { settings, servers, default_terms, ledger, variables: variables.read })
            }
            problems => Err(self.error(problems)),
        }
    }

    fn error(&self, problems: Vec<Problem>) -> ConfigError {
        ConfigError { file: self.file.clone(), problems }
    }
}
