//! From a file and the command line to a checked [`Config`].

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;

use super::check::Checker;
use super::source::OWN_PROVIDER;
use super::variables::{Environment, Variables};
use super::yaml::Yaml;
use super::{Config, ConfigError, Disabled, Files, Model, Problem, Settings, Source};

impl Source {
    pub fn load(&self) -> Result<Config, ConfigError> {
        self.load_text(&self.read()?, &mut Files::default())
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

    /// Notes in `files` each file that the text names, also if the config is not valid.
    pub fn load_text(&self, text: &str, files: &mut Files) -> Result<Config, ConfigError> {
        let environment = |name: &str| self.variables.get(name).cloned().or_else(|| std::env::var(name).ok());
        self.parse_with(text, Variables::new(&environment, self.folder(), files))
    }

    pub fn parse(&self, text: &str, environment: Environment<'_>) -> Result<Config, ConfigError> {
        self.parse_with(text, Variables::new(environment, self.folder(), &mut Files::default()))
    }

    /// Paths in the config are relative to it.
    fn folder(&self) -> &Path {
        self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    fn parse_with(&self, text: &str, mut variables: Variables<'_>) -> Result<Config, ConfigError> {
        let mut root = Yaml::parse(text).map_err(|problem| self.error(vec![problem]))?;
        let disabled = self.expand(&mut root, &mut variables).map_err(|problems| self.error(problems))?;
        match self.check(&root, disabled, &variables.read) {
            Ok(config) => Ok(config),
            Err(mut problems) => {
                problems.iter_mut().for_each(|problem| variables.conceal(problem));
                Err(self.error(problems))
            }
        }
    }

    /// Types the tree, whose values have been worked out, and applies the flags to it.
    fn check(
        &self,
        root: &Yaml,
        disabled: Vec<Disabled>,
        variables: &BTreeSet<String>,
    ) -> Result<Config, Vec<Problem>> {
        let mut settings = Settings::deserialize(root).map_err(|problem| vec![problem])?;
        let folder = self.folder();
        let mut disabled_providers: Vec<_> = disabled.iter().filter_map(Disabled::provider).collect();
        if self.headless {
            settings.approvals.in_host = false;
        }
        if let Some((model, provider)) = &self.model {
            settings.providers = [(OWN_PROVIDER.to_owned(), provider.clone())].into();
            settings.models = vec![Model::named(model.clone(), OWN_PROVIDER.to_owned())];
            disabled_providers.clear();
        }
        let mut authorities: Vec<_> =
            settings.providers.values_mut().map(|provider| &mut provider.ca).collect();
        authorities.extend(settings.admin.oidc.as_mut().map(|oidc| &mut oidc.ca));
        authorities.extend(settings.approvals.webhook.as_mut().map(|webhook| &mut webhook.ca));
        for (name, entry) in &mut settings.servers {
            if let Some(webhook) = &mut entry.approvals.webhook {
                webhook.server = Some(name.into());
                authorities.push(&mut webhook.ca);
            }
        }
        for ca in authorities.into_iter().flatten() {
            *ca = folder.join(&ca);
        }

        let mut checker = Checker {
            source: self,
            root,
            settings: &settings,
            folder,
            disabled_providers,
            problems: Vec::new(),
        };
        checker.check_settings();
        checker.check_models();
        let servers = checker.servers(variables);
        let default_terms = checker.terms(None);
        let ledger = checker.ledger();
        if !checker.problems.is_empty() {
            return Err(checker.problems);
        }
        let file = self.file.clone();
        Ok(Config { settings, servers, default_terms, ledger, variables: variables.clone(), file, disabled })
    }

    fn error(&self, problems: Vec<Problem>) -> ConfigError {
        ConfigError { file: self.file.clone(), problems }
    }
}
