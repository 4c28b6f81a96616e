//! The loopback port to which the issuer sends the browser back (RFC 8252, section 7.3).

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::Full;
use oauth2::RedirectUrl;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::form_urlencoded;

use super::account::PendingSignIn;
use super::discovery::IssuerMetadata;
use super::error::{OAuthError, Result, quoted};
use crate::memory::MESSAGES;
use crate::net::{host_of, listener};
use crate::time::Clock;

const ANY_PORT: &str = "http://127.0.0.1:0/callback";
const MAX_CONNECTIONS: usize = 32;
/// How long the browser may take to read its page.
const FLUSH: Duration = Duration::from_secs(1);

pub struct Callback {
    listener: TcpListener,
    pub redirect_uri: RedirectUrl,
}

impl Callback {
    /// Listens at `fixed`, or else on a free port, which no other sign-in can collide with.
    pub async fn bind(fixed: Option<&str>) -> Result<Self> {
        let mut redirect_uri = RedirectUrl::new(fixed.unwrap_or(ANY_PORT).to_owned())
            .map_err(|error| OAuthError::failed(format!("`oauth.redirect_uri`: {error}")))?;
        let mut url = redirect_uri.url().clone();
        let address = host_of(&url).parse().unwrap_or(IpAddr::from(Ipv4Addr::LOCALHOST));
        let port = url.port_or_known_default().unwrap_or_default();
        let unusable =
            |error| OAuthError::failed(format!("cannot listen for the browser on port {port}: {error}"));
        let listener = TcpListener::bind((address, port)).await.map_err(unusable)?;
        // Any other stays as it was typed, since an issuer compares it letter by letter.
        if port == 0 && url.set_port(Some(listener.local_addr().map_err(unusable)?.port())).is_ok() {
            redirect_uri = RedirectUrl::from_url(url);
        }
        Ok(Self { listener, redirect_uri })
    }

    /// Waits for the browser, and returns the authorization code.
    pub async fn code(self, pending: &PendingSignIn) -> Result<String> {
        let (arrived, mut arrivals) = mpsc::channel(1);
        let (expected, stop) = (Arc::new(pending.clone()), CancellationToken::new());
        let bounds = listener::Bounds {
            memory: &MESSAGES,
            connections: listener::Cap::Strangers(MAX_CONNECTIONS),
            buffer: None,
        };
        let serving =
            tokio::spawn(listener::serve(self.listener, bounds, stop.clone(), move |request, _| {
                let query = request.uri().query().unwrap_or_default();
                std::future::ready(receive(query, &expected, &arrived))
            }));
        let stop = stop.drop_guard();
        let patience = pending.until.since(Clock::System.now());
        let arrival = tokio::time::timeout(patience, arrivals.recv()).await;
        drop(stop);
        drop(tokio::time::timeout(FLUSH, serving).await);
        arrival
            .ok()
            .flatten()
            .unwrap_or_else(|| Err(OAuthError::failed("nobody finished the sign-in in time")))
    }
}

/// Any page can send the browser here, so a request without the state is turned away and the wait goes on.
fn receive(
    query: &str,
    expected: &PendingSignIn,
    arrived: &mpsc::Sender<Result<String>>,
) -> Response<Full<Bytes>> {
    let has_state = parameter(query, "state")
        .is_some_and(|state| state.as_bytes().ct_eq(expected.state.as_bytes()).into());
    if !has_state {
        return page(
            StatusCode::BAD_REQUEST,
            "This is not the sign-in that assent is waiting for.".to_owned(),
        );
    }
    let code = code_in(query, &expected.order.issuer.metadata);
    let response = match &code {
        Ok(_) => page(StatusCode::OK, "assent has your sign-in. You can close this tab.".to_owned()),
        Err(error) => page(StatusCode::BAD_REQUEST, format!("assent could not sign in: {error}.")),
    };
    drop(arrived.try_send(code));
    response
}

/// The response must be the expected issuer's (RFC 9207), or that issuer would be sent another's code. Until that is
/// known, not even an error in it is shown.
fn code_in(query: &str, issuer: &IssuerMetadata) -> Result<String> {
    let is_own = match parameter(query, "iss") {
        Some(named) => named == issuer.issuer,
        None => issuer.authorization_response_iss_parameter_supported != Some(true),
    };
    if !is_own {
        let issuer = quoted(&issuer.issuer);
        return Err(OAuthError::failed(format!("the browser's answer does not name the issuer {issuer}")));
    }
    if let Some(error) = parameter(query, "error") {
        let detail = parameter(query, "error_description").map(|detail| format!(": {detail}"));
        let words = quoted(&(error + &detail.unwrap_or_default()));
        return Err(OAuthError::failed(format!("its issuer refused the sign-in: {words}")));
    }
    parameter(query, "code").ok_or_else(|| OAuthError::failed("the browser's answer has no code"))
}

fn parameter(query: &str, name: &str) -> Option<String> {
    form_urlencoded::parse(query.as_bytes()).find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
}

/// Plain text, since it may quote the issuer.
fn page(status: StatusCode, text: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(text));
    *response.status_mut() = status;
    for (name, value) in [
        (header::CONTENT_TYPE, "text/plain; charset=utf-8"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
