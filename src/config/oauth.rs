//! A server's `oauth`: how assent signs in to it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::address::is_loopback;
use super::rotating::Rotating;
use super::secret::Secret;
use crate::text::named_enum;

named_enum! {
    /// On whose behalf assent gets a token.
    #[derive(Default)]
    pub enum GrantType {
        /// A person signs in through the browser.
        #[default]
        AuthorizationCode = "authorization_code",
        /// assent signs in as itself, with `client_secret` or `private_key`.
        ClientCredentials = "client_credentials",
    }
}

/// Makes assent the server's OAuth client.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    pub grant: GrantType,
    /// A client that is already registered. Without it, assent registers itself.
    pub client_id: Option<String>,
    /// That client's secret.
    #[schemars(with = "Option<Secret>")]
    pub client_secret: Option<Rotating<Secret>>,
    /// That client's key for JWT assertions, in PEM: RSA, P-256, P-384 or Ed25519.
    #[schemars(with = "Option<Secret>")]
    pub private_key: Option<Rotating<Secret>>,
    /// The `kid` under which the issuer knows `private_key`.
    pub key_id: Option<String>,
    /// The only authorization server to use. Without it, a configured client keeps to the first that it used.
    pub issuer: Option<String>,
    /// The URL of a client metadata document. It is the client's id where the issuer supports that.
    pub client_metadata_url: Option<String>,
    /// Where the browser comes back, for a client that is registered with one address. By default, `/callback` on a
    /// free port of 127.0.0.1.
    pub redirect_uri: Option<String>,
    /// By default, what the server asks for.
    pub scopes: Option<Vec<String>>,
    #[serde(skip)]
    pub circumstances: Circumstances,
}

/// What a sign-in must know of the command that makes it. It comes from the flags, not from the file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Circumstances {
    /// The folder of the default ledger, where tokens are kept. A user with no home folder has none.
    pub folder: Option<PathBuf>,
    pub may_open_browser: bool,
    /// The variables that the config reads, which the browser does not inherit.
    pub withheld: BTreeSet<String>,
    /// What follows `assent login` to sign in to this server, for errors to name.
    pub login_words: Vec<String>,
}

impl OAuth {
    /// Each key that is wrong, with why.
    pub(super) fn faults(&self) -> Vec<(&'static str, &'static str)> {
        let has_proof = self.client_secret.is_some() || self.private_key.is_some();
        let is_machine = self.grant == GrantType::ClientCredentials;
        let is_wrong_url = |url: &Option<String>, is_right: fn(&Url) -> bool| {
            url.as_deref().is_some_and(|url| !Url::parse(url).is_ok_and(|url| is_right(&url)))
        };
        let checks = [
            (
                self.client_id.as_deref().is_some_and(|id| id.trim().is_empty()),
                "client_id",
                "the id is empty; give one, or remove the key",
            ),
            (
                has_proof && self.client_id.is_none(),
                "client_id",
                "a `client_secret` or a `private_key` belongs to a client; add its `client_id`",
            ),
            (
                self.client_secret.is_some() && self.private_key.is_some(),
                "private_key",
                "there is a `client_secret` too; keep one",
            ),
            (
                is_machine && !has_proof,
                "grant",
                "client credentials are a `client_id` with a `client_secret` or a `private_key`; add them",
            ),
            (
                self.key_id.is_some() && self.private_key.is_none(),
                "key_id",
                "it names a `private_key`, and there is none",
            ),
            (
                is_machine && self.redirect_uri.is_some(),
                "redirect_uri",
                "client credentials use no browser; remove it",
            ),
            (
                is_wrong_url(&self.issuer, is_issuer),
                "issuer",
                "expected an https URL, or an http one on loopback, with no query",
            ),
            (
                is_wrong_url(&self.client_metadata_url, |url| url.scheme() == "https" && url.path() != "/"),
                "client_metadata_url",
                "expected an https URL with a path, such as https://example.com/assent.json",
            ),
            (
                is_wrong_url(&self.redirect_uri, |url| url.scheme() == "http" && is_loopback(url)),
                "redirect_uri",
                "expected an http URL on loopback, such as http://127.0.0.1:8976/callback",
            ),
            (
                self.scopes.iter().flatten().any(|scope| !is_scope(scope)),
                "scopes",
                "a scope is one word of ASCII, with no quote or backslash; list each by itself",
            ),
        ];
        checks.into_iter().filter(|(is_fault, ..)| *is_fault).map(|(_, key, why)| (key, why)).collect()
    }
}

fn is_issuer(url: &Url) -> bool {
    let is_secure = url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
    is_secure && url.query().is_none() && url.fragment().is_none()
}

/// RFC 6749, section 3.3.
pub fn is_scope(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
}

/// The algorithms that a PEM key can sign with, the most widely supported first, each with the key.
///
/// PEM does not say which curve a key is on in any way that the library shows, so each is tried.
pub fn signing_keys(pem: &Secret) -> Vec<(Algorithm, EncodingKey)> {
    let pem = pem.expose().as_bytes();
    let candidates = [
        (Algorithm::RS256, EncodingKey::from_rsa_pem(pem)),
        (Algorithm::PS256, EncodingKey::from_rsa_pem(pem)),
        (Algorithm::ES256, EncodingKey::from_ec_pem(pem)),
        (Algorithm::ES384, EncodingKey::from_ec_pem(pem)),
        (Algorithm::EdDSA, EncodingKey::from_ed_pem(pem)),
    ];
    let readable = candidates.into_iter().filter_map(|(algorithm, key)| Some((algorithm, key.ok()?)));
    readable
        .filter(|(algorithm, key)| jsonwebtoken::encode(&Header::new(*algorithm), &(), key).is_ok())
        .collect()
}

pub const UNUSABLE_KEY: &str = "expected an RSA, P-256, P-384 or Ed25519 private key in PEM, with no password; \
                                convert another form with: openssl pkcs8 -topk8 -nocrypt -in KEY";
