//! The token endpoint: a code, a refresh token or the client's credentials for an access token.

use std::borrow::Cow;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{HeaderValue, StatusCode, header};
use oauth2::basic::{BasicClient, BasicRequestTokenError, BasicTokenResponse, BasicTokenType};
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest, HttpResponse,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::discovery::{Issuer, lists};
use super::error::{OAuthError, Result, quoted};
use super::registration::Registration;
use super::scopes::Scopes;
use super::web::Web;
use crate::config::{OAuth, Rotating, Secret, UNUSABLE_KEY, signing_keys};
use crate::id;
use crate::net::headers;
use crate::time::{Clock, Time};

/// The longest before its end that a token is replaced, so that it does not expire on the way.
const MARGIN: Duration = Duration::from_secs(30);
const ASSERTION_LIFETIME: Duration = Duration::from_mins(2);
const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/// What is handed in for a token.
#[derive(Clone, Copy)]
pub enum Voucher<'a> {
    Code { code: &'a str, verifier: &'a str, redirect_uri: &'a RedirectUrl },
    Refresh(&'a str),
    ClientCredentials,
}

/// An access token, with all that it takes to replace it.
#[derive(Clone, Serialize, Deserialize)]
pub struct TokenSet {
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// When the first token of this line was issued. A refresh keeps it.
    pub signed_in: Time,
    /// From when it should be replaced. `None` if the issuer did not say how long it lasts.
    pub due: Option<Time>,
    pub order: TokenOrder,
}

impl TokenSet {
    pub fn is_same(&self, other: &Self) -> bool {
        self.access_token == other.access_token && self.due == other.due
    }

    pub fn is_same_sign_in(&self, other: &Self) -> bool {
        self.signed_in == other.signed_in
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Clock::System.now())
    }

    /// The value of `Authorization`. `None` if the token cannot stand in a header.
    pub fn header(&self) -> Option<HeaderValue> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", self.access_token)).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

/// Who asks whom for a token, and for what.
#[derive(Clone, Serialize, Deserialize)]
pub struct TokenOrder {
    pub issuer: Issuer,
    pub client: Registration,
    pub resource: String,
    /// What was asked for. Asking for the same again would bring no more, whatever was granted.
    pub scopes: Scopes,
}

impl TokenOrder {
    pub async fn place(&self, web: &Web<'_>, settings: &OAuth, voucher: Voucher<'_>) -> Result<TokenSet> {
        let mut client = BasicClient::new(ClientId::new(self.client.client_id.clone()))
            .set_token_uri(TokenUrl::from_url(web.url(&self.issuer.metadata.token_endpoint)?));
        let configured = settings.client_secret.as_ref().map(Rotating::current);
        let secret = configured.as_deref().map(Secret::expose).or(self.client.client_secret.as_deref());
        if let (Some(secret), Some(auth_type)) = (secret, self.way_to_send_secret(settings)) {
            client = client.set_client_secret(ClientSecret::new(secret.to_owned())).set_auth_type(auth_type);
        }
        let obtained = Clock::System.now();
        let assertion = self.assertion(settings, obtained)?;
        let mut more = vec![("resource", self.resource.as_str())];
        if let Some(assertion) = &assertion {
            more.extend([("client_assertion_type", ASSERTION_TYPE), ("client_assertion", assertion)]);
        }

        // The three kinds of request have these methods in common, but no trait.
        macro_rules! send {
            ($request:expr) => {{
                let mut request = $request;
                for (name, value) in more {
                    request = request.add_extra_param(name, value);
                }
                request.request_async(web).await
            }};
        }
        let (outcome, handed_in) = match voucher {
            Voucher::Code { code, verifier, redirect_uri } => {
                let request = client
                    .exchange_code(AuthorizationCode::new(code.to_owned()))
                    .set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned()))
                    .set_redirect_uri(Cow::Borrowed(redirect_uri));
                (send!(request), Some(code))
            }
            Voucher::Refresh(token) => {
                let wrapped = RefreshToken::new(token.to_owned());
                (send!(client.exchange_refresh_token(&wrapped)), Some(token))
            }
            Voucher::ClientCredentials => {
                (send!(client.exchange_client_credentials().add_scopes(self.scopes.for_request())), None)
            }
        };
        match outcome {
            Ok(response) => self.token_set(&response, voucher, obtained),
            Err(error) => Err(explained(
                error,
                settings.client_id.is_some(),
                &[handed_in, secret, assertion.as_deref()],
            )),
        }
    }

    /// `None` if the issuer takes this client to be a public one, although it gave it a secret.
    fn way_to_send_secret(&self, settings: &OAuth) -> Option<AuthType> {
        let supported = self.issuer.metadata.token_endpoint_auth_methods_supported.as_ref();
        let methods = ["client_secret_basic", "client_secret_post", "none"];
        let registered = self.client.token_endpoint_auth_method.as_deref();
        match registered.or_else(|| methods.into_iter().find(|method| lists(supported, method))) {
            Some("client_secret_post") => Some(AuthType::RequestBody),
            Some("none") if settings.client_secret.is_none() => None,
            _ => Some(AuthType::BasicAuth),
        }
    }

    /// RFC 7523. The audience is the issuer's own name, which was verified. An endpoint's URL is whatever the
    /// metadata says, so one issuer could have an assertion made out to another.
    fn assertion(&self, settings: &OAuth, now: Time) -> Result<Option<String>> {
        let Some(pem) = &settings.private_key else { return Ok(None) };
        let keys = signing_keys(&pem.current());
        let supported = self.issuer.metadata.token_endpoint_auth_signing_alg_values_supported.as_ref();
        let agreed = keys.iter().find(|(algorithm, _)| lists(supported, &format!("{algorithm:?}")));
        let unusable = || OAuthError::failed(format!("`oauth.private_key`: {UNUSABLE_KEY}"));
        let (algorithm, key) = agreed.or(keys.first()).ok_or_else(unusable)?;
        let mut header = jsonwebtoken::Header::new(*algorithm);
        header.kid.clone_from(&settings.key_id);
        let claims = json!({
            "iss": self.client.client_id,
            "sub": self.client.client_id,
            "aud": self.issuer.metadata.issuer,
            "jti": id::random(),
            "iat": now.seconds(),
            "exp": (now + ASSERTION_LIFETIME).seconds(),
        });
        jsonwebtoken::encode(&header, &claims, key).map(Some).map_err(|_| unusable())
    }

    fn token_set(
        &self,
        response: &BasicTokenResponse,
        voucher: Voucher<'_>,
        obtained: Time,
    ) -> Result<TokenSet> {
        let refresh_token = match (response.refresh_token(), voucher) {
            (Some(new), _) if !new.secret().is_empty() => Some(new.secret().clone()),
            // An issuer that does not rotate them sends none, and the old one stays good.
            (_, Voucher::Refresh(old)) => Some(old.to_owned()),
            _ => None,
        };
        let lifetime = response.expires_in().filter(|lifetime| !lifetime.is_zero());
        let due = lifetime.map(|lifetime| obtained + lifetime.saturating_sub(MARGIN.min(lifetime / 4)));
        let access_token = response.access_token().secret().clone();
        let tokens = TokenSet { access_token, refresh_token, signed_in: obtained, due, order: self.clone() };
        if *response.token_type() != BasicTokenType::Bearer || tokens.header().is_none() {
            return Err(OAuthError::failed("its issuer's token is not a bearer token"));
        }
        Ok(tokens)
    }
}

/// An issuer may quote what it was sent, and an error reaches the log and the host. So `secrets` are taken out.
pub(super) fn explained(
    error: BasicRequestTokenError<OAuthError>,
    has_oauth_client_id: bool,
    secrets: &[Option<&str>],
) -> OAuthError {
    let refusal = match error {
        RequestTokenError::Request(error) => return error,
        RequestTokenError::ServerResponse(refusal) => refusal,
        // The parser's own words would quote the body.
        RequestTokenError::Parse(..) | RequestTokenError::Other(_) => {
            return OAuthError::failed("its issuer answered with neither a token nor an OAuth error");
        }
    };
    let mut words = refusal.to_string();
    for secret in secrets.iter().flatten().filter(|secret| !secret.is_empty()) {
        words = words.replace(secret, "<hidden>");
    }
    let words = quoted(&words);
    match refusal.error().as_ref() {
        "temporarily_unavailable" | "server_error" | "slow_down" => {
            OAuthError::failed(format!("its issuer cannot give a token now: {words}"))
        }
        // The grant may be good, and work again once the config has been put right.
        "invalid_client" if has_oauth_client_id => {
            OAuthError::failed(format!("its issuer refused `oauth.client_id` or its credentials: {words}"))
        }
        _ => OAuthError::GrantRefused(words),
    }
}

impl<'c> AsyncHttpClient<'c> for Web<'_> {
    type Error = OAuthError;
    type Future = BoxFuture<'c, Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let url = self.url(&head.uri.to_string())?;
            Ok(made_standard(self.send(head.method, &url, head.headers, body.into()).await?.map(Vec::from)))
        })
    }
}

/// Puts right what real issuers get wrong. To refuse such a response would be to lose a rotated refresh token.
fn made_standard(mut response: HttpResponse) -> HttpResponse {
    let Ok(mut body) = serde_json::from_slice::<Map<String, Value>>(response.body()) else { return response };
    if response.status().is_success() {
        let is_error = !body.contains_key("access_token");
        *response.status_mut() = if is_error { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    }
    if let Some(lifetime) = body.get_mut("expires_in")
        && !lifetime.is_u64()
    {
        *lifetime = lifetime.as_str().and_then(|text| text.parse::<u64>().ok()).into();
    }
    body.entry("token_type").or_insert("Bearer".into());
    // It is not used, and some write it as a list.
    body.remove("scope");
    response.headers_mut().insert(header::CONTENT_TYPE, headers::JSON);
    response.map(|_| Value::Object(body).to_string().into_bytes())
}
