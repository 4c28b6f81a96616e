//! Requests to the URLs that a server or its issuer has chosen.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, header};
use serde::de::DeserializeOwned;
use url::Url;

use super::error::{OAuthError, Result, quoted};
use super::reach::{Zone, fenced, is_proxied};
use crate::config::Remote;
use crate::net::{Body, Client, Connector, SendError, headers, read_body};

pub const TIMEOUT: Duration = Duration::from_secs(20);
pub const MAX_REDIRECTS: usize = 5;
const MAX_BODY: usize = 256 << 10;

pub struct Web<'a> {
    pub server: &'a Remote,
    pub network: &'a Arc<dyn Connector>,
    /// The innermost that may be reached.
    pub zone: Zone,
}

impl Web<'_> {
    /// `text` as a URL, if its scheme is allowed. Its address is checked when it is connected to.
    pub fn url(&self, text: &str) -> Result<Url> {
        let refused = |why| OAuthError::failed(format!("it leads to {}, and {why}", quoted(text)));
        let url = Url::parse(text).map_err(|_| refused("that is not a URL"))?;
        self.zone.check_scheme(&url).map_err(refused)?;
        Ok(url)
    }

    /// The innermost zone that `url` may be in. A server behind a proxy counts as public although it may not be, and
    /// must still be able to lead to its own origin, where the proxy already takes every call.
    pub fn zone_for(&self, url: &Url) -> Zone {
        let is_servers_own = url.origin() == self.server.url.0.origin();
        if is_servers_own && is_proxied(&**self.network, url) { Zone::Loopback } else { self.zone }
    }

    /// A JSON document, or `None` if there is no such thing at the URL. Many sites answer every path with a page.
    pub async fn document<T: DeserializeOwned>(&self, url: &str) -> Result<Option<T>> {
        let mut url = self.url(url)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(Method::GET, &url, HeaderMap::new(), Bytes::new()).await?;
            match redirection(&response, &url) {
                Some(next) => url = self.url(next.as_str())?,
                None if response.status().is_success() => {
                    return Ok(serde_json::from_slice(response.body()).ok());
                }
                None => return Ok(None),
            }
        }
        Err(OAuthError::failed(format!("{} redirects in a circle", origin_of(&url))))
    }

    /// Follows no redirect, since the request may hold credentials. A status that says "not now" is an error.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Bytes>> {
        let url = &self.url(url.as_str())?;
        let failed = |why: &str| OAuthError::failed(format!("{} {why}", origin_of(url)));
        let mut request = request(self.server, method, url, headers, body);
        request.headers_mut().entry(header::ACCEPT).or_insert(headers::JSON);
        let exchange = async {
            let sent = self.exchange(url, request).await;
            let (head, body) = sent.map_err(|error| OAuthError::failed(error.to_string()))?.into_parts();
            if head.status.is_server_error() || matches!(head.status.as_u16(), 408 | 429) {
                return Err(failed(&format!("answered HTTP {}", head.status)));
            }
            let body =
                read_body(body, MAX_BODY).await.map_err(|error| failed(&format!("answered, but {error}")))?;
            Ok(Response::from_parts(head, body))
        };
        let answered = tokio::time::timeout(TIMEOUT, exchange).await;
        answered.unwrap_or_else(|_| Err(failed(&format!("did not answer in {TIMEOUT:?}"))))
    }

    /// A server with its own `ca` may have an issuer under that authority, or a public one.
    async fn exchange(&self, url: &Url, request: Request<Bytes>) -> Result<Response<Body>, SendError> {
        let fence = fenced(self.network, self.zone_for(url), url).await;
        let fence = fence.map_err(|why| SendError::Connect(origin_of(url), why.to_string()))?;
        let client = |ca| Client::new(url.clone(), ca, Arc::clone(&fence));
        let has_second_try = self.server.ca.is_some() && url.origin() != self.server.url.0.origin();
        match client(self.server.ca.clone()).exchange(request.clone()).await {
            Err(SendError::Connect(..)) if has_second_try => client(None).exchange(request).await,
            sent => sent,
        }
    }
}

/// The server's own origin also gets its configured headers, since a gateway in front of it may want them everywhere.
pub fn request(
    server: &Remote,
    method: Method,
    url: &Url,
    headers: HeaderMap,
    body: Bytes,
) -> Request<Bytes> {
    let mut request = Request::new(body);
    *request.method_mut() = method;
    *request.uri_mut() =
        url[url::Position::BeforePath..url::Position::AfterQuery].parse().unwrap_or_default();
    request.headers_mut().insert(header::USER_AGENT, headers::USER_AGENT);
    if url.origin() == server.url.0.origin() {
        request.headers_mut().extend(server.headers.current().0.clone());
    }
    request.headers_mut().extend(headers);
    request
}

/// Where a response redirects to.
pub fn redirection<B>(response: &Response<B>, from: &Url) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    from.join(response.headers().get(header::LOCATION)?.to_str().ok()?).ok()
}

pub fn origin_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}
