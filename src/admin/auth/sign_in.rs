//! How a browser proves who it is.
//!
//! Browsers send a cookie to every port of its host, and the servers that assent guards listen on other ports
//! of this one. So each sign-in gets a secret path, `/s/<random>/`, and its cookie is scoped to that path. No
//! other server can name the path, so none is sent the cookie, and the path is worth nothing without it.
//!
//! The cookie is sealed. It holds across restarts and replicas, and ends when its token or the issuer's client secret
//! changes. It says only who signed in. What they may do is read from the config for each request.
//!
//! A public client has no secret, so whoever can read the ledger, or a backup, could seal a cookie in a voter's name.
//! So a sign-in through the issuer counts only if the ledger has the digest of its cookie.
//!
//! A second cookie, which opens nothing, gives all the sign-ins of one browser the same mark. Signing out puts that
//! mark in the ledger, which ends them all, with any copy of their cookies.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use cookie::Cookie;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::cookies::{CookieScope, values_of};
use super::identity::Identity;
use super::keyring::Keyring;
use crate::admin::respond::HttpError;
use crate::approval::{self, Reviewer};
use crate::config::{AdminSettings, Approver, Live, Oidc, Secret};
use crate::id::{self, Digest};
use crate::ledger::{self, Ledger};
use crate::oauth::Person;
use crate::time::{Clock, Time};

const COOKIE: &str = "assent";
/// Every way to sign in is under this path, and only they need to know the browser.
const MARK_PATH: &str = "/sign-in";
/// Browsers silently drop a cookie of more than 4096 bytes.
const LONGEST_COOKIE: usize = 4000;
const SIGNED_IN_FOR: Duration = Duration::from_hours(12);
/// How long the ledger remembers a sign-in or a sign-out. That is twice as long, in case another replica's clock differs.
const REMEMBERED_FOR: Duration = SIGNED_IN_FOR.saturating_mul(2);
const CODE_LASTS: Duration = Duration::from_mins(2);

pub struct SignIns {
    keyring: Arc<Keyring>,
    config: Live,
    ledger: Ledger,
    clock: Clock,
    /// What `assent inbox --open` gave a browser, until it is used.
    code: Mutex<Option<Code>>,
}

/// Stands in for the admin token, once.
struct Code {
    digest: Digest,
    expires: Time,
}

/// What a browser has shown.
pub enum Credential {
    Token(Secret),
    Issuers(Person),
}

/// A new sign-in: its secret path, and the cookies that go with it.
pub struct SignIn {
    pub path: String,
    pub cookies: [Cookie<'static>; 2],
}

/// What a sign-in's cookie says, under its seal.
#[derive(Serialize, Deserialize)]
struct Pass {
    ends: Time,
    browser: String,
    /// `None` for a token. The cookie does not say whose that is.
    person: Option<Person>,
}

/// A cookie that has a good seal and has not expired.
struct Shown {
    browser: String,
    identity: Identity,
    /// The digest that the ledger must have, unless a token has sealed the cookie.
    digest: Option<Digest>,
}

impl SignIns {
    pub fn new(keyring: Arc<Keyring>, config: Live, ledger: Ledger, clock: Clock) -> Self {
        Self { keyring, config, ledger, clock, code: Mutex::default() }
    }

    /// Makes a code, in place of any earlier one.
    pub fn new_code(&self) -> String {
        let code = id::random();
        let expires = self.clock.now() + CODE_LASTS;
        *self.code.lock() = Some(Code { digest: Digest::of(&code), expires });
        code
    }

    /// Uses up `code`, and returns the token that it stood in for.
    pub fn redeem(&self, code: &str) -> Option<Secret> {
        let code = self.code.lock().take_if(|known| known.digest == Digest::of(code))?;
        if self.clock.now() >= code.expires {
            return None;
        }
        self.keyring.admin_token()
    }

    /// Signs in the browser that sent `headers`.
    pub async fn start(
        &self,
        credential: Credential,
        headers: &HeaderMap,
        scope: &CookieScope,
    ) -> Result<SignIn, HttpError> {
        let (secret, person) = match credential {
            Credential::Token(token) => (token.expose().to_owned(), None),
            Credential::Issuers(person) => {
                let config = self.config.load();
                let admin = &config.settings.admin;
                let oidc = admin.oidc.as_ref().ok_or_else(HttpError::not_found)?;
                (secret_of(oidc), Some(admitted(admin, person)?))
            }
        };
        let key = self.ledger.link_key().await?;
        let browser = self.mark_of_browser(&key, headers).await?;
        let now = self.clock.now();
        let is_issuers = person.is_some();
        let pass = Pass { ends: now + SIGNED_IN_FOR, browser: browser.clone(), person };
        let pass = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&pass).unwrap_or_default());
        let path = id::random();
        let value = format!("{pass}.{}", seal(&key, &secret, &path, &pass));
        if value.len() > LONGEST_COOKIE {
            let why = "you are in more of the groups in `admin.approvers` than a cookie can hold";
            return Err(HttpError::new(StatusCode::FORBIDDEN, why));
        }
        if is_issuers {
            let digest = Digest::of(&value);
            self.ledger.write(move |tx| tx.sign_in(digest, now, now + REMEMBERED_FOR)).await?;
        }
        let cookies = [
            scope.cookie(COOKIE, value, &format!("/s/{path}/"), SIGNED_IN_FOR),
            scope.cookie(&mark_cookie(&key), browser, MARK_PATH, SIGNED_IN_FOR),
        ];
        Ok(SignIn { path, cookies })
    }

    /// Ends every sign-in of the browser that is signed in at `path`. Returns the cookies that clear its own.
    pub async fn end(
        &self,
        headers: &HeaderMap,
        path: &str,
        scope: &CookieScope,
    ) -> ledger::Result<[Cookie<'static>; 2]> {
        let key = self.ledger.link_key().await?;
        if let Some(Shown { browser, .. }) = self.read_cookies(&key, headers, path) {
            let now = self.clock.now();
            self.ledger.write(move |tx| tx.sign_out(&browser, now, now + REMEMBERED_FOR)).await?;
        }
        Ok([scope.removal(COOKIE, &format!("/s/{path}/")), scope.removal(&mark_cookie(&key), MARK_PATH)])
    }

    /// Who is signed in at the secret `path`, by the cookies in `headers`.
    pub(super) async fn identify(&self, headers: &HeaderMap, path: &str) -> ledger::Result<Option<Identity>> {
        let key = self.ledger.link_key().await?;
        let Some(Shown { browser, identity, digest }) = self.read_cookies(&key, headers, path) else {
            return Ok(None);
        };
        if let Some(digest) = digest
            && !self.ledger.read(move |tx| tx.has_signed_in(digest)).await?
        {
            return Ok(None);
        }
        Ok(if self.has_signed_out(browser).await? { None } else { Some(identity) })
    }

    async fn has_signed_out(&self, browser: String) -> ledger::Result<bool> {
        self.ledger.read(move |tx| tx.has_signed_out(&browser)).await
    }

    /// The mark that this browser has, or a new one if it has none that is still good.
    async fn mark_of_browser(&self, key: &str, headers: &HeaderMap) -> ledger::Result<String> {
        let new = id::random();
        let is_like_ours =
            |mark: &String| mark.len() == new.len() && mark.bytes().all(|it| it.is_ascii_hexdigit());
        if let Some(mark) = values_of(&mark_cookie(key), headers).into_iter().find(is_like_ours)
            && !self.has_signed_out(mark.clone()).await?
        {
            return Ok(mark);
        }
        Ok(new)
    }

    fn read_cookies(&self, key: &str, headers: &HeaderMap, path: &str) -> Option<Shown> {
        values_of(COOKIE, headers).iter().find_map(|value| self.read_cookie(key, value, path))
    }

    fn read_cookie(&self, key: &str, value: &str, path: &str) -> Option<Shown> {
        let (encoded, given) = value.split_once('.')?;
        let pass: Pass = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()?;
        if self.clock.now() >= pass.ends {
            return None;
        }
        let fits = |secret: &str| -> bool {
            seal(key, secret, path, encoded).as_bytes().ct_eq(given.as_bytes()).into()
        };
        let Some(person) = &pass.person else {
            let identity = self.keyring.find(|token| fits(token.expose()))?.identity;
            return Some(Shown { browser: pass.browser, identity, digest: None });
        };
        let config = self.config.load();
        let admin = &config.settings.admin;
        if !fits(&secret_of(admin.oidc.as_ref()?)) {
            return None;
        }
        let identity = identity_of(admin, person)?;
        Some(Shown { browser: pass.browser, identity, digest: Some(Digest::of(value)) })
    }
}

/// `None` if no entry is for this person.
fn identity_of(admin: &AdminSettings, Person { name, groups }: &Person) -> Option<Identity> {
    let entries: Vec<_> = admin.approvers.iter().filter(|entry| entry.admits(name, groups)).collect();
    if entries.is_empty() { None } else { Some(Identity::of(Reviewer::voter(name), entries)) }
}

/// The person as a cookie keeps them. Someone may be in hundreds of groups, so it has only those that count here.
fn admitted(admin: &AdminSettings, mut person: Person) -> Result<Person, HttpError> {
    let refused = |why| {
        HttpError::new(StatusCode::FORBIDDEN, format!("the issuer knows you as `{}`, {why}", person.name))
    };
    if Approver::is_reserved(&person.name) {
        return Err(refused("which is a name that receipts use for other deciders"));
    }
    if identity_of(admin, &person).is_none() {
        return Err(refused("and neither that name nor a group of yours is in `admin.approvers`"));
    }
    person.groups.retain(|group| admin.approvers.iter().any(|entry| entry.group.as_ref() == Some(group)));
    Ok(person)
}

/// Takes a token's place in the seal of a sign-in through the issuer. So a new client secret ends every such sign-in,
/// and whoever can write the ledger still needs that secret to make a cookie in someone's name.
fn secret_of(oidc: &Oidc) -> String {
    let secret = oidc.client_secret.as_ref().map_or("", Secret::expose);
    let parts = [oidc.issuer.0.as_str(), &oidc.client_id, secret, &oidc.name_claim, &oidc.groups_claim];
    Digest::of_parts(parts).to_string()
}

/// Inboxes on other ledgers may be on other ports of this host, and must not overwrite this one's mark.
fn mark_cookie(key: &str) -> String {
    format!("assent-browser-{}", Digest::of(approval::mac(key.as_bytes(), &[b"browser"])).short(8))
}

/// The ledger's key is in it so that a stolen cookie gives no way to guess the `secret` offline.
fn seal(key: &str, secret: &str, path: &str, pass: &str) -> String {
    let sealed = Digest::of_parts([secret, path, pass]);
    const_hex::encode(approval::mac(key.as_bytes(), &[b"sign-in:", sealed.as_ref()]))
}

#[cfg(test)]
mod tests;
