//! A server's `oauth`, held against the rest of the config and completed from the flags.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::folders::{users_config, users_state};
use crate::config::oauth::{GrantType, OAuth, UNUSABLE_KEY, signing_keys};
use crate::config::server::Remote;
use crate::config::{Needs, Settings, Source};
use crate::id::ServerName;

/// Each key of `oauth` that is wrong, with why.
pub fn faults(
    remote: &Remote,
    oauth: &OAuth,
    settings: &Settings,
    source: &Source,
) -> Vec<(&'static str, &'static str)> {
    let mut faults = oauth.faults();
    if remote.headers.current().0.contains_key(http::header::AUTHORIZATION) {
        faults.push(("", "the token goes in the header `Authorization`, which is set too; keep one"));
    }
    // A command that needs no secrets has a stand-in for a key that it could not read.
    let has_real_key = !matches!(source.needs, Needs::NoSecrets);
    if has_real_key && oauth.private_key.as_ref().is_some_and(|key| signing_keys(&key.current()).is_empty()) {
        faults.push(("private_key", UNUSABLE_KEY));
    }
    if source.is_serving && oauth.grant == GrantType::AuthorizationCode && settings.listen_token.is_none() {
        let why = "under `assent serve`, whoever reaches the port acts with your sign-in; set `listen_token`";
        faults.push(("", why));
    }
    faults
}

/// The flag that sets a key of `oauth`, for a server that is named on the command line.
pub fn flag_for(key: &str) -> &'static str {
    match key {
        "client_id" => "--oauth-client-id",
        "issuer" => "--oauth-issuer",
        "redirect_uri" => "--oauth-redirect-uri",
        "scopes" => "--oauth-scope",
        _ => "--oauth",
    }
}

/// `variables` are those that the config reads.
pub fn complete(oauth: &mut Arc<OAuth>, name: &ServerName, source: &Source, variables: &BTreeSet<String>) {
    let circumstances = &mut Arc::make_mut(oauth).circumstances;
    circumstances.folder = source.state_dir.clone().or_else(users_state);
    circumstances.may_open_browser = matches!(source.needs, Needs::OneServer(_)) && !source.headless;
    // Otherwise a reload that reads one more variable would count as a change to this server, and end its sessions.
    if circumstances.may_open_browser {
        circumstances.withheld.extend(variables.iter().cloned());
    }

    let words = &mut circumstances.login_words;
    if source.server.is_none() {
        words.push(name.to_string());
        if let Some(file) = &source.file
            && source.file != users_config()
        {
            words.extend(["--config".to_owned(), file.display().to_string()]);
        }
    }
    if let Some(folder) = &source.state_dir {
        words.extend(["--state-dir".to_owned(), folder.display().to_string()]);
    }
}
