//! The flags that name an HTTP server and its credentials, in place of an entry in the config.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::outcome::Result;
use super::wrap::TYPE_VARIABLE;
use crate::config::{Circumstances, Headers, HttpUrl, OAuth, Remote, Rotating, may_be_secret};

#[derive(clap::Args)]
pub struct RemoteArgs {
    /// The endpoint of an HTTP server, in place of the config's servers.
    #[arg(long, group = "remote")]
    url: Option<HttpUrl>,
    /// The same, read from an environment variable, for a URL with a secret in it.
    #[arg(long, group = "remote", value_name = "VAR")]
    url_env: Option<String>,
    /// Send that server a header, with the value of an environment variable. May be repeated.
    #[arg(long, requires = "remote", value_name = "HEADER=VAR")]
    header_env: Vec<String>,
    /// Send that server the bearer token in an environment variable.
    #[arg(long, requires = "remote", value_name = "VAR")]
    bearer_env: Option<String>,
    /// `sse` if that server speaks the HTTP+SSE transport of 2024-11-05. Otherwise assent finds out by itself.
    #[arg(long = "type", value_name = "TYPE", env = TYPE_VARIABLE, hide_env = true)]
    transport: Option<String>,
    /// Sign in to that server by OAuth when it asks. Each flag that starts so implies this one.
    #[arg(long, requires = "remote")]
    oauth: bool,
    /// Sign in as this client, which is already registered.
    #[arg(long, requires = "remote", value_name = "ID")]
    oauth_client_id: Option<String>,
    /// That client's secret, read from an environment variable.
    #[arg(long, requires = "oauth_client_id", value_name = "VAR")]
    oauth_client_secret_env: Option<String>,
    /// The only authorization server to use. It may be on a private address.
    #[arg(long, requires = "remote", value_name = "URL")]
    oauth_issuer: Option<String>,
    /// Where the browser comes back, for a client that is registered with one address.
    #[arg(long, requires = "remote", value_name = "URL")]
    oauth_redirect_uri: Option<String>,
    /// Ask for this scope, in place of those that the server names. May be repeated.
    #[arg(long, requires = "remote", value_name = "SCOPE")]
    oauth_scope: Vec<String>,
}

impl RemoteArgs {
    /// `None` if no URL was given.
    pub fn remote(&self) -> Result<Option<Remote>> {
        let is_implied = self.oauth_client_id.is_some()
            || self.oauth_issuer.is_some()
            || self.oauth_redirect_uri.is_some()
            || !self.oauth_scope.is_empty();
        self.read(self.oauth || is_implied)
    }

    /// The same, as if `--oauth` had been given.
    pub fn with_oauth(&self) -> Result<Option<Remote>> {
        self.read(true)
    }

    fn read(&self, has_oauth: bool) -> Result<Option<Remote>> {
        let url = match (&self.url, &self.url_env) {
            (Some(url), _) => url.clone(),
            (_, Some(name)) => {
                variable(name)?.parse().map_err(|why| format!("the variable {name}: {why}"))?
            }
            (None, None) => return Ok(None),
        };
        let mut headers = BTreeMap::new();
        for pair in &self.header_env {
            let (header, name) = pair.split_once('=').ok_or("--header-env takes HEADER=VAR")?;
            headers.insert(header.to_owned(), variable(name)?);
        }
        if let Some(name) = &self.bearer_env {
            headers.insert("Authorization".to_owned(), format!("Bearer {}", variable(name)?));
        }
        let oauth = if has_oauth { Some(Arc::new(self.oauth()?)) } else { None };
        let is_old_sse = self.transport.as_deref() == Some("sse");
        let headers = Rotating::new(Headers::try_from(headers)?);
        Ok(Some(Remote { url, is_old_sse, headers, ca: None, oauth }))
    }

    fn oauth(&self) -> Result<OAuth> {
        let client_secret = match &self.oauth_client_secret_env {
            Some(name) => {
                let secret =
                    variable(name)?.try_into().map_err(|why| format!("the variable {name}: {why}"))?;
                Some(Rotating::new(secret))
            }
            None => None,
        };
        let for_headers = self.header_env.iter().filter_map(|pair| Some(pair.split_once('=')?.1));
        let others = self
            .url_env
            .iter()
            .chain(&self.bearer_env)
            .chain(&self.oauth_client_secret_env)
            .map(String::as_str);
        let withheld = for_headers.chain(others).map(str::to_owned).collect();
        Ok(OAuth {
            client_id: self.oauth_client_id.clone(),
            client_secret,
            issuer: self.oauth_issuer.clone(),
            redirect_uri: self.oauth_redirect_uri.clone(),
            scopes: (!self.oauth_scope.is_empty()).then(|| self.oauth_scope.clone()),
            circumstances: Circumstances { withheld, login_words: self.words(), ..Circumstances::default() },
            ..OAuth::default()
        })
    }

    /// The flags with which `assent login` reaches the same server as the same client.
    fn words(&self) -> Vec<String> {
        let url = self.url.as_ref().map(|url| url.0.as_str());
        let url = url.map(|url| if may_be_secret(url) { "URL" } else { url }.to_owned());
        let flags = [
            ("--url", url.as_slice()),
            ("--url-env", self.url_env.as_slice()),
            ("--header-env", &self.header_env),
            ("--bearer-env", self.bearer_env.as_slice()),
            ("--oauth-client-id", self.oauth_client_id.as_slice()),
            ("--oauth-client-secret-env", self.oauth_client_secret_env.as_slice()),
            ("--oauth-issuer", self.oauth_issuer.as_slice()),
            ("--oauth-redirect-uri", self.oauth_redirect_uri.as_slice()),
            ("--oauth-scope", &self.oauth_scope),
        ];
        let mut words = Vec::new();
        for (flag, values) in flags {
            for value in values {
                words.extend([flag.to_owned(), value.clone()]);
            }
        }
        words
    }
}

fn variable(name: &str) -> Result<String, String> {
    std::env::var(name).map_err(|_| format!("the variable {name} is not set"))
}
