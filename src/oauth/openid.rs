//! assent as an OpenID Connect client, for those who sign in to the inbox: the authorization code flow, with PKCE.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};
use oauth2::basic::{
    BasicClient, BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
    BasicTokenType,
};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, ExtraTokenFields,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, StandardRevocableToken, StandardTokenResponse,
    TokenResponse, TokenUrl,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use url::Url;

use super::discovery::{IssuerMetadata, lists};
use super::error::{OAuthError, Result, quoted};
use super::exchange::explained;
use super::id_token::{Claims, Expected, KeySet, Person};
use super::reach::Zone;
use super::web::Web;
use crate::config::{Oidc, Remote, Rotating, Secret};
use crate::net::Connector;

/// Anyone can start a sign-in, so the issuer is not asked for its metadata each time.
const KEEP_METADATA: Duration = Duration::from_mins(1);

/// What ties the end of one sign-in to its start.
pub struct SignInSecrets {
    pub state: String,
    pub nonce: String,
    pub verifier: String,
    pub redirect_uri: Url,
}

pub struct OpenId {
    network: Arc<dyn Connector>,
    metadata: Mutex<Option<(Instant, Arc<Metadata>)>>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(flatten)]
    oauth: IssuerMetadata,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct WithIdToken {
    id_token: Option<String>,
}

impl ExtraTokenFields for WithIdToken {}

type Tokens = StandardTokenResponse<WithIdToken, BasicTokenType>;
type TokenClient = oauth2::Client<
    BasicErrorResponse,
    Tokens,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
>;

impl OpenId {
    pub fn new(network: Arc<dyn Connector>) -> Self {
        Self { network, metadata: Mutex::default() }
    }

    /// Where to send the browser.
    pub async fn link(&self, settings: &Oidc, secrets: &SignInSecrets) -> Result<Url> {
        let issuer = as_remote(settings);
        let web = self.web(&issuer);
        let metadata = self.metadata(&web, settings).await?;
        let endpoint = web.url(metadata.oauth.authorization_endpoint.as_deref().unwrap_or_default())?;
        let verifier = PkceCodeVerifier::new(secrets.verifier.clone());
        let (link, _) = BasicClient::new(ClientId::new(settings.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(endpoint))
            .set_redirect_uri(RedirectUrl::from_url(secrets.redirect_uri.clone()))
            .authorize_url(|| CsrfToken::new(secrets.state.clone()))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier))
            .add_scopes(scopes(settings, &metadata).into_iter().map(|scope| Scope::new(scope.to_owned())))
            .add_extra_param("nonce", secrets.nonce.as_str())
            .url();
        Ok(link)
    }

    /// Who has signed in. The browser has come back with `code`, and from `named_issuer` if it says so.
    pub async fn identify(
        &self,
        settings: &Oidc,
        secrets: &SignInSecrets,
        code: &str,
        named_issuer: Option<&str>,
    ) -> Result<Person> {
        let issuer = as_remote(settings);
        let web = self.web(&issuer);
        let metadata = self.metadata(&web, settings).await?;
        // RFC 9207.
        if named_issuer.is_some_and(|named| named != metadata.oauth.issuer) {
            return Err(OAuthError::failed("the browser came back from another issuer"));
        }
        let tokens = redeem(&web, settings, &metadata, secrets, code).await?;
        let Some(id_token) = &tokens.extra_fields().id_token else {
            return Err(OAuthError::failed("its issuer gave no ID token"));
        };
        // The keys are fetched for each sign-in, so a new one works at once, and so does withdrawing one.
        let Some(keys) = web.document::<KeySet>(&metadata.jwks_uri).await? else {
            return Err(OAuthError::failed("its issuer has no keys at its `jwks_uri`"));
        };
        let expected = Expected {
            issuer: &metadata.oauth.issuer,
            client_id: &settings.client_id,
            nonce: &secrets.nonce,
        };
        let mut claims = Claims::verify(id_token, &keys, &expected)?;
        // Many issuers keep the ID token small, and tell the rest only when they are asked.
        if !claims.are_enough_for(settings)
            && let Some(endpoint) = &metadata.userinfo_endpoint
        {
            claims.complete_from(user_info(&web, endpoint, tokens.access_token().secret()).await?)?;
        }
        claims.person(settings)
    }

    /// The config chose this issuer, and no peer did, so it may be anywhere.
    fn web<'a>(&'a self, issuer: &'a Remote) -> Web<'a> {
        Web { server: issuer, network: &self.network, zone: Zone::Loopback }
    }

    async fn metadata(&self, web: &Web<'_>, settings: &Oidc) -> Result<Arc<Metadata>> {
        let issuer = settings.issuer.0.as_str().trim_end_matches('/');
        let is_issuers = |metadata: &Metadata| metadata.oauth.issuer.trim_end_matches('/') == issuer;
        let kept = self.metadata.lock().clone();
        if let Some((fetched, metadata)) = kept
            && fetched.elapsed() < KEEP_METADATA
            && is_issuers(&metadata)
        {
            return Ok(metadata);
        }
        let url = format!("{issuer}/.well-known/openid-configuration");
        let Some(metadata) = web.document::<Metadata>(&url).await? else {
            return Err(OAuthError::failed(format!(
                "there is no OpenID metadata at {url}; check `admin.oidc.issuer`"
            )));
        };
        if !is_issuers(&metadata) {
            let other = quoted(&metadata.oauth.issuer);
            return Err(OAuthError::failed(format!(
                "its issuer calls itself {other}, unlike `admin.oidc.issuer`"
            )));
        }
        let metadata = Arc::new(metadata);
        *self.metadata.lock() = Some((Instant::now(), Arc::clone(&metadata)));
        Ok(metadata)
    }
}

fn as_remote(settings: &Oidc) -> Remote {
    let (url, ca) = (settings.issuer.clone(), settings.ca.clone());
    Remote { url, ca, is_old_sse: false, headers: Rotating::default(), oauth: None }
}

fn scopes<'a>(settings: &'a Oidc, metadata: &Metadata) -> Vec<&'a str> {
    let mut scopes = vec!["openid"];
    if let Some(configured) = &settings.scopes {
        scopes.extend(configured.iter().map(String::as_str).filter(|scope| *scope != "openid"));
        return scopes;
    }
    scopes.extend(["email", "profile"]);
    // It is no standard scope, and some issuers refuse a request that has one which they do not know.
    if lists(metadata.oauth.scopes_supported.as_ref(), "groups") {
        scopes.push("groups");
    }
    scopes
}

async fn redeem(
    web: &Web<'_>,
    settings: &Oidc,
    metadata: &Metadata,
    secrets: &SignInSecrets,
    code: &str,
) -> Result<Tokens> {
    let mut client = TokenClient::new(ClientId::new(settings.client_id.clone()))
        .set_token_uri(TokenUrl::from_url(web.url(&metadata.oauth.token_endpoint)?));
    let secret = settings.client_secret.as_ref().map(Secret::expose);
    if let Some(secret) = secret {
        client = client.set_client_secret(ClientSecret::new(secret.to_owned()));
    }
    let methods = metadata.oauth.token_endpoint_auth_methods_supported.as_ref();
    if lists(methods, "client_secret_post") && !lists(methods, "client_secret_basic") {
        client = client.set_auth_type(AuthType::RequestBody);
    }
    let request = client
        .exchange_code(AuthorizationCode::new(code.to_owned()))
        .set_pkce_verifier(PkceCodeVerifier::new(secrets.verifier.clone()))
        .set_redirect_uri(Cow::Owned(RedirectUrl::from_url(secrets.redirect_uri.clone())));
    let tokens = request.request_async(web).await;
    tokens.map_err(|error| explained(error, false, &[Some(code), secret, Some(secrets.verifier.as_str())]))
}

async fn user_info(web: &Web<'_>, endpoint: &str, access_token: &str) -> Result<Claims> {
    let unusable =
        || OAuthError::failed("its issuer's `userinfo_endpoint` did not answer with claims in JSON");
    let bearer = HeaderValue::try_from(format!("Bearer {access_token}")).map_err(|_| unusable())?;
    let headers = HeaderMap::from_iter([(header::AUTHORIZATION, bearer)]);
    let response = web.send(Method::GET, &web.url(endpoint)?, headers, Bytes::new()).await?;
    if !response.status().is_success() {
        return Err(unusable());
    }
    serde_json::from_slice(response.body()).map_err(|_| unusable())
}
