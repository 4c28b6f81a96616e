//! The providers and servers that are left out, because one of their values cannot be read.
//!
//! Hosts start `assent run` with few of the user's variables, and one config serves all the servers of a laptop. So
//! a variable that is missing must stop no more than what reads it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::variables::{Unread, Variables, stand_in};
use super::yaml::Yaml;
use super::{Needs, Problem, Source};

/// A provider or a server that was left out, since one of its values could not be read.
#[derive(Clone, Debug)]
pub struct Disabled {
    /// `providers` or `servers`.
    section: String,
    name: String,
    cause: Unread,
}

/// What the terms keep of a disabled provider, so that a refusal can give the cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DisabledProvider {
    pub name: String,
    /// A server may read it, so it has no path in it.
    pub why: String,
}

impl Disabled {
    pub(super) fn provider(&self) -> Option<DisabledProvider> {
        if self.section != "providers" {
            return None;
        }
        let why = match &self.cause {
            Unread::Variable(name) => format!("the environment variable {name} is not set"),
            _ => "a file that it needs cannot be read".to_owned(),
        };
        Some(DisabledProvider { name: self.name.clone(), why })
    }
}

impl fmt::Display for Disabled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}.{}` is disabled: ", self.section, self.name)?;
        match &self.cause {
            Unread::Variable(name) => write!(
                f,
                "the environment variable {name} is not set. A host passes on few variables, so set it in the \
                 host's entry for this server, or read the value with `${{file:PATH}}`"
            ),
            other => f.write_str(&other.advice()),
        }
    }
}

impl fmt::Display for DisabledProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the provider `{}` is disabled, since {}", self.name, self.why)
    }
}

impl Source {
    /// Works out every value of the tree, and takes out the entries that are disabled.
    pub(super) fn expand(
        &self,
        root: &mut Yaml,
        variables: &mut Variables<'_>,
    ) -> Result<Vec<Disabled>, Vec<Problem>> {
        let mut disabled = Vec::new();
        let mut lacks_signing_key = false;
        let mut problems = root.rewrite(&[], &mut |keys, text| {
            let cause = match variables.expand(text, keys) {
                Ok(value) => return Ok(value),
                Err(Unread::Syntax(why)) => return Err(why.to_owned()),
                Err(cause) => cause,
            };
            if let [section, name, ..] = *keys
                && self.can_disable(section, name)
            {
                disabled.push(Disabled { section: section.to_owned(), name: name.to_owned(), cause });
                return Ok(String::new());
            }
            // An auditor reads the ledger without the key. If such a command tries to write, the ledger refuses.
            if keys == ["ledger", "signing_key"] && matches!(self.needs, Needs::NoSecrets) {
                lacks_signing_key = true;
                return Ok(String::new());
            }
            match stand_in(keys) {
                Some(value) if self.never_uses_secret(keys) => Ok(value),
                _ => Err(cause.advice()),
            }
        });
        // Trusted keys count only beside a signing key, and often come from the same place.
        let is_of_trusted_key = |problem: &Problem| problem.key.starts_with("ledger.trusted_keys");
        if lacks_signing_key && problems.iter().any(is_of_trusted_key) {
            problems.retain(|problem| !is_of_trusted_key(problem));
            root.remove("ledger", "trusted_keys");
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        for entry in &disabled {
            root.remove(&entry.section, &entry.name);
        }
        if lacks_signing_key {
            root.remove("ledger", "signing_key");
        }
        Ok(disabled)
    }

    fn can_disable(&self, section: &str, name: &str) -> bool {
        match (section, &self.server, &self.needs) {
            ("providers", _, Needs::OneServer(_)) => true,
            // `--model` replaces the file's providers, and a server on the command line its servers. Such a server
            // still takes its policy from the entry that has its name.
            ("providers", ..) => self.model.is_some(),
            ("servers", Some((own, _)), _) => own.as_deref() != Some(name),
            ("servers", None, Needs::OneServer(Some(own))) => own != name,
            _ => false,
        }
    }

    fn never_uses_secret(&self, keys: &[&str]) -> bool {
        // A server on the command line replaces the way to its namesake, but keeps that one's webhook.
        let is_replaced =
            self.server.is_some() && matches!(keys, ["servers", _, key, ..] if *key != "approvals");
        is_replaced || matches!(self.needs, Needs::NoSecrets)
    }
}
