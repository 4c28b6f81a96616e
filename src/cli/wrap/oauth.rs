//! A host's own OAuth settings in an entry, as flags of `assent run`.
//!
//! Most hosts write them under `oauth`. Cursor has `auth`, and Codex has `scopes` in the entry itself. They stay in the
//! entry, where a host ignores them beside a `command`, so `unwrap` has nothing to put back.

use jsonc_parser::ast::Value;

use super::document::{properties, property, string};
use super::entry::{Entry, Left};
use super::hosts::Dialect;

/// Holds a client's secret.
pub const SECRET_VARIABLE: &str = "ASSENT_OAUTH_CLIENT_SECRET";

#[derive(Default)]
pub struct HostOAuth<'a> {
    /// The flags that follow `--oauth`.
    pub words: Vec<String>,
    /// For [`SECRET_VARIABLE`].
    pub secret: Option<&'a Value<'a>>,
}

impl<'a> HostOAuth<'a> {
    /// Whether the entry tells its host never to sign in, as opencode's and Gemini CLI's can.
    pub fn is_off(entry: &Entry) -> bool {
        let Some(oauth) = entry.get("oauth") else { return false };
        let switch = property(&oauth.value, "enabled").unwrap_or(oauth);
        switch.value.as_boolean_lit().is_some_and(|switch| !switch.value)
    }

    /// `None` if the entry has no such settings.
    pub fn read(entry: &Entry<'a>) -> Result<Option<Self>, Left> {
        let mut oauth = Self::default();
        if let (Dialect::Codex, Some(scopes)) = (entry.dialect, entry.get("scopes")) {
            oauth
                .take("scopes", &scopes.value, entry.dialect)
                .ok_or("its `scopes` is not a list of strings")?;
            return Ok(Some(oauth));
        }
        let Some(settings) = entry.get("oauth").or(entry.get("auth")) else { return Ok(None) };
        let section = settings.name.as_str();
        if settings.value.as_object().is_none() {
            return Err(format!("its `{section}` is not an object").into());
        }
        for setting in properties(&settings.value) {
            let key = setting.name.as_str();
            oauth.take(key, &setting.value, entry.dialect).ok_or_else(|| {
                format!("assent has no flag for its `{section}.{key}`; list it in assent's config")
            })?;
        }
        // `assent run` would refuse to start.
        if oauth.secret.is_some() && !oauth.has("--oauth-client-id") {
            return Err(format!("its `{section}` has a client's secret and no client's id; add that").into());
        }
        Ok(Some(oauth))
    }

    /// `None` if the setting is unknown, or of another type than hosts give it.
    fn take(&mut self, key: &str, value: &'a Value<'a>, dialect: Dialect) -> Option<()> {
        match key {
            "enabled" => {}
            "redirectUri" => self.add("--oauth-redirect-uri", string(value)?),
            "clientId" | "CLIENT_ID" | "client_id" => self.add("--oauth-client-id", string(value)?),
            "clientSecret" | "CLIENT_SECRET" | "client_secret" => {
                string(value)?;
                self.secret = Some(value);
                self.add("--oauth-client-secret-env", SECRET_VARIABLE);
            }
            // That is where Claude Code listens, and so what its client is registered with.
            "callbackPort" if dialect == Dialect::Usual => {
                let port: u16 = value.as_number_lit()?.value.parse().ok()?;
                self.add("--oauth-redirect-uri", &format!("http://localhost:{port}/callback"));
            }
            "scopes" | "scope" => {
                let scopes = match value.as_array() {
                    Some(list) => list.elements.iter().map(string).collect::<Option<Vec<_>>>()?,
                    None => string(value)?.split_whitespace().collect(),
                };
                scopes.iter().for_each(|scope| self.add("--oauth-scope", scope));
            }
            _ => return None,
        }
        Some(())
    }

    fn add(&mut self, flag: &str, value: &str) {
        if value.starts_with('-') {
            // As a word of its own, it would be taken for a flag.
            self.words.push(format!("{flag}={value}"));
        } else {
            self.words.extend([flag.to_owned(), value.to_owned()]);
        }
    }

    /// Whether it names a client with no redirect URI. The issuer may know only the host's own for that client.
    pub fn may_lack_redirect(&self) -> bool {
        self.has("--oauth-client-id") && !self.has("--oauth-redirect-uri")
    }

    fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word.starts_with(flag))
    }
}
