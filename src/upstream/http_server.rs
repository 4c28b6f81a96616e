//! A server at a URL: one request out, and its reply back.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header};

use super::credentials::{self, ConfiguredSecrets};
use super::decode;
use super::reply::Reply;
use crate::config::{Headers, Remote, Rotating};
use crate::id::ServerName;
use crate::net::{self, Body, Client, CookieJar, GovernedCall, SendError, headers, is_redirect, read_body};
use crate::oauth::{Authorizer, Prompting};

const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct HttpServer {
    client: Arc<Client>,
    target: Uri,
    is_old_sse: bool,
    /// `None` where hosts share this, and keep their own cookies.
    cookies: Option<Arc<CookieJar>>,
    /// From the config. They replace the host's of the same name.
    headers: Rotating<Headers>,
    secrets: Arc<ConfiguredSecrets>,
    oauth: Option<Arc<Authorizer>>,
}

/// A request, with its end-to-end headers only.
#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    pub method: &'a Method,
    /// Where it goes, if not to the endpoint itself.
    pub target: Option<&'a Uri>,
    pub headers: &'a HeaderMap,
    pub body: &'a Bytes,
    pub governed: Option<&'a GovernedCall>,
    /// The most bytes in one message of the reply.
    pub limit: usize,
}

impl HttpServer {
    pub fn new(name: &ServerName, remote: &Remote) -> Self {
        let oauth = Authorizer::new(name, remote, net::tcp());
        let connector = oauth.as_ref().map_or_else(net::tcp, |oauth| oauth.connector());
        let client = Client::new(remote.url.0.clone(), remote.ca.clone(), connector);
        Self {
            target: client.target("").unwrap_or_default(),
            is_old_sse: remote.is_old_sse,
            cookies: None,
            client,
            headers: remote.headers.clone(),
            secrets: Arc::default(),
            oauth,
        }
    }

    /// The same server for one host alone, whose cookies assent keeps.
    pub fn with_cookies(&self) -> Self {
        let new_jar = || Arc::new(CookieJar::new(self.client.url().clone()));
        Self { cookies: Some(self.cookies.clone().unwrap_or_else(new_jar)), ..self.clone() }
    }

    /// Whether the config says that it speaks the old transport.
    pub fn is_old_sse(&self) -> bool {
        self.is_old_sse
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Whether assent is the server's OAuth client, in the host's place.
    pub fn has_oauth(&self) -> bool {
        self.oauth.is_some()
    }

    /// Only a POST may bring a sign-in: a GET stream is opened again and again, and a DELETE comes as the host leaves.
    pub fn send(&self, outgoing: Outgoing<'_>) -> impl Future<Output = Result<Reply, SendError>> {
        let prompting = if outgoing.method == Method::POST { Prompting::Allowed } else { Prompting::Never };
        self.send_with(outgoing, prompting)
    }

    pub(super) async fn send_with(
        &self,
        outgoing: Outgoing<'_>,
        prompting: Prompting,
    ) -> Result<Reply, SendError> {
        // They may be rotated meanwhile, and those that were sent are the ones to keep out of an error.
        let configured = self.headers.current();
        let mut last_token = None;
        let response = match &self.oauth {
            None => self.fetch(outgoing, &configured).await?,
            Some(oauth) => {
                let attempt = |token: Option<HeaderValue>| {
                    last_token.clone_from(&token);
                    self.fetch_with_token(outgoing, &configured, token)
                };
                Box::pin(oauth.send(prompting, attempt)).await?
            }
        };
        let reply = decode::reply(response, outgoing.limit).await?;
        if !credentials::may_have_failed(&reply) {
            return Ok(reply);
        }
        let credentials = self.secrets.among(configured).with_token(last_token.as_ref());
        Ok(if credentials.is_empty() { reply } else { credentials.withhold_from(reply) })
    }

    /// The host's own `Authorization` is for assent's address, so it is not passed on even when there is no token.
    async fn fetch_with_token(
        &self,
        outgoing: Outgoing<'_>,
        configured: &Headers,
        token: Option<HeaderValue>,
    ) -> Result<Response<Body>, SendError> {
        let mut headers = outgoing.headers.clone();
        headers.remove(header::AUTHORIZATION);
        if let Some(token) = token {
            headers.insert(header::AUTHORIZATION, token);
        }
        self.fetch(Outgoing { headers: &headers, ..outgoing }, configured).await
    }

    /// Fetches something that is not MCP from the server's origin.
    pub async fn document(
        &self,
        target: Option<Uri>,
        headers: HeaderMap,
    ) -> Result<(StatusCode, HeaderMap, Bytes), SendError> {
        const LIMIT: usize = 1 << 20;
        let get = Outgoing {
            method: &Method::GET,
            target: target.as_ref(),
            headers: &headers,
            body: &Bytes::new(),
            governed: None,
            limit: LIMIT,
        };
        let (mut head, body) = self.fetch(get, &self.headers.current()).await?.into_parts();
        headers::strip_hop_by_hop(&mut head.headers);
        // The server's document must not run as a page of assent's.
        head.headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
        Ok(match read_body(body, LIMIT).await {
            Ok(body) => (head.status, head.headers, body),
            Err(_) => (StatusCode::BAD_GATEWAY, HeaderMap::new(), Bytes::new()),
        })
    }

    /// The endpoint's target with a host's query added to it.
    pub fn target_with(&self, query: &str) -> Option<Uri> {
        format!("{}{}{query}", self.target, if self.target.query().is_some() { '&' } else { '?' })
            .parse()
            .ok()
    }

    /// Every HTTP request to a server leaves here. Redirects on the same origin are followed, since a host that
    /// followed one would leave assent.
    async fn fetch(&self, outgoing: Outgoing<'_>, configured: &Headers) -> Result<Response<Body>, SendError> {
        let mut target = outgoing.target.unwrap_or(&self.target).clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = Request::new(outgoing.body.clone());
            *request.method_mut() = outgoing.method.clone();
            *request.uri_mut() = target.clone();
            *request.headers_mut() = outgoing.headers.clone();
            if let Some(call) = outgoing.governed {
                request.extensions_mut().insert(call.clone());
            }
            // To decompress a reply would cost more than to pass it on.
            request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            for (name, value) in &configured.0 {
                request.headers_mut().insert(name, value.clone());
            }
            let response = self.exchange(request, &target).await?;
            if !is_redirect(response.status()) {
                return Ok(response);
            }
            // Only these two say that the request was not acted on. A 303, above all, points to its result.
            let status = response.status();
            let asks_for_repeat =
                matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
            if outgoing.governed.is_some() && !asks_for_repeat {
                return Err(SendError::MayHaveRun(status));
            }
            let location =
                response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
            let resolve = |location| {
                self.client.url().join(&target.to_string()).and_then(|base| base.join(location)).ok()
            };
            target = location
                .and_then(resolve)
                .and_then(|url| self.client.target(url.as_str()))
                .ok_or(SendError::Redirect)?;
        }
        Err(SendError::Redirect)
    }

    async fn exchange(&self, mut request: Request<Bytes>, target: &Uri) -> Result<Response<Body>, SendError> {
        if let Some(cookies) = &self.cookies {
            cookies.write(target, request.headers_mut());
        }
        let response = self.client.exchange(request).await?;
        if let Some(cookies) = &self.cookies {
            cookies.read(target, response.headers());
        }
        Ok(response)
    }
}
