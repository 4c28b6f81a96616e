//! The tokens that open the admin port, and whose each is.

use http::{HeaderMap, StatusCode, header};
use parking_lot::Mutex;

use super::guesses::{Guesses, TooMany};
use super::identity::Identity;
use crate::admin::respond::HttpError;
use crate::approval::Reviewer;
use crate::config::{Live, Secret, UNGUESSABLE};

/// The name of whoever has the admin token.
const ADMIN: &str = "admin";

pub struct Keyring {
    config: Live,
    /// The token that is kept with the ledger. It counts only while the config sets none.
    kept_token: Option<Secret>,
    guesses: Mutex<Guesses>,
}

/// A token, and whose it is.
pub struct TokenHolder {
    pub identity: Identity,
    pub token: Secret,
}

impl Keyring {
    pub fn new(config: Live, kept_token: Option<Secret>) -> Self {
        Self { config, kept_token, guesses: Mutex::default() }
    }

    pub(super) fn admin_token(&self) -> Option<Secret> {
        self.config.load().settings.admin.token.clone().or_else(|| self.kept_token.clone())
    }

    /// Whose token passes `test`. This counts as no guess, so what a stranger sent goes to [`Self::guess`].
    pub(super) fn find(&self, test: impl Fn(&Secret) -> bool) -> Option<TokenHolder> {
        let config = self.config.load();
        let admin = &config.settings.admin;
        for approver in &admin.approvers {
            if let (Some(name), Some(token)) = (&approver.name, &approver.token)
                && test(token)
            {
                let reviewer = Reviewer { name: name.clone(), may_vote: admin.token_votes(approver) };
                return Some(TokenHolder {
                    identity: Identity::of(reviewer, [approver]),
                    token: token.clone(),
                });
            }
        }
        let token = self.admin_token().filter(test)?;
        Some(TokenHolder { identity: Identity::unlimited(ADMIN), token })
    }

    /// Whose token `given` is. A wrong one counts against the limit on guesses.
    pub fn guess(&self, given: &[u8]) -> Result<Option<TokenHolder>, HttpError> {
        let holder = self.find(|known| known.matches(given));
        self.guesses.lock().judge(given, holder).map_err(|TooMany| {
            let why = format!(
                "too many wrong tokens were tried; wait a minute, or use a token of at least {UNGUESSABLE} characters"
            );
            HttpError::new(StatusCode::TOO_MANY_REQUESTS, why)
        })
    }

    /// Whose token is in `Authorization`, if anyone's is.
    pub(super) fn bearer(&self, headers: &HeaderMap) -> Result<Option<Identity>, HttpError> {
        let Some(given) = bearer_token(headers) else { return Ok(None) };
        Ok(self.guess(given)?.map(|holder| holder.identity))
    }
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    const SCHEME: &[u8] = b"Bearer ";
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked(SCHEME.len())?;
    if scheme.eq_ignore_ascii_case(SCHEME) { Some(token.trim_ascii()) } else { None }
}
