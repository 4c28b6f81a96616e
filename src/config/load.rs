//! From a file and the command line to a checked [`Config`].

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::check::Checker;
use super::yaml::{Node, Variables};
use super::{Config, ConfigError, Model, Problem, Provider, Settings, Upstream};

/// The name of the provider that `--base-url` gives.
const OWN_PROVIDER: &str = "base-url";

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
}

impl Source {
    pub fn load(&self) -> Result<Config, ConfigError> {
        self.parse(&self.read()?, &|name| std::env::var(name).ok())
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

    pub fn parse(
        &self,
        text: &str,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Config, ConfigError> {
        let mut variables = Variables { lookup: environment, read: BTreeSet::new() };
        let root = Node::parse(text, &mut variables).map_err(|problem| self.error(vec![problem]))?;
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
