//! A sign-in through the OpenID issuer, from when the browser is sent there until it comes back.
//!
//! The browser keeps the attempt in a cookie. Its `state`, its `nonce` and its PKCE verifier are all derived from that
//! with the ledger's key. So it may come back to any replica, and starting one makes assent store nothing.

use std::time::Duration;

use cookie::Cookie;
use http::HeaderMap;
use subtle::ConstantTimeEq;
use url::Url;

use super::cookies::{CookieScope, values_of};
use crate::approval;
use crate::id::{self, Digest};
use crate::oauth::SignInSecrets;
use crate::time::Time;

const LASTS: Duration = Duration::from_mins(15);

pub struct Attempt {
    /// The ledger's key.
    key: String,
    /// The cookie's value: when the attempt ends, something random, and the page to go on to, with dots between.
    value: String,
}

impl Attempt {
    /// The path that the issuer sends the browser back to.
    pub const CALLBACK: &str = "/sign-in/callback";

    pub fn new(key: String, next_page: &str, now: Time) -> Self {
        Self { key, value: format!("{}.{}.{next_page}", (now + LASTS).seconds(), id::random()) }
    }

    /// The attempt that this browser has begun with this `state`, unless its time is up.
    pub fn resume(key: &str, state: &str, headers: &HeaderMap, now: Time) -> Option<Self> {
        let values = values_of(&cookie_name(state), headers).into_iter();
        let mut attempts = values.map(|value| Self { key: key.to_owned(), value });
        let attempt = attempts.find(|attempt| attempt.state().as_bytes().ct_eq(state.as_bytes()).into())?;
        let ends: i64 = attempt.value.split('.').next()?.parse().ok()?;
        if now.seconds() < ends { Some(attempt) } else { None }
    }

    pub fn next_page(&self) -> &str {
        self.value.splitn(3, '.').nth(2).unwrap_or_default()
    }

    pub fn secrets(&self, redirect_uri: Url) -> SignInSecrets {
        let (nonce, verifier) = (self.derive("nonce"), self.derive("verifier"));
        SignInSecrets { state: self.state(), nonce, verifier, redirect_uri }
    }

    pub fn cookie(&self, scope: &CookieScope) -> Cookie<'static> {
        scope.cookie(&cookie_name(&self.state()), self.value.clone(), Self::CALLBACK, LASTS)
    }

    pub fn removal(&self, scope: &CookieScope) -> Cookie<'static> {
        scope.removal(&cookie_name(&self.state()), Self::CALLBACK)
    }

    fn state(&self) -> String {
        self.derive("state")
    }

    fn derive(&self, purpose: &str) -> String {
        let parts: [&[u8]; 4] = [b"oidc-", purpose.as_bytes(), b":", self.value.as_bytes()];
        const_hex::encode(approval::mac(self.key.as_bytes(), &parts))
    }
}

/// Each attempt has a cookie of its own, so that two tabs can sign in at once.
fn cookie_name(state: &str) -> String {
    format!("assent-attempt-{}", Digest::of(state).short(8))
}
