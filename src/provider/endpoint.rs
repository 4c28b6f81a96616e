//! Requests to one provider, and which of them are sent again.
//!
//! Only a request that cost nothing is: one that never left, or that the provider turned down. One whose fate
//! is unknown may have been billed, and its budget was reserved for one run.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::response::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Uri, header};

use super::{Completion, Failure, Prompt, anthropic, openai};
use crate::config::{Model, Provider, ProviderKind};
use crate::telemetry::Trace;
use crate::text::Visible;
use crate::time::Clock;
use crate::transport::{Client, SendError, headers, read_body};
use crate::wire::{Node, splice};

const FIRST_RETRY: Duration = Duration::from_millis(500);
/// If a provider asks for a longer pause than this, the ask is better off failing.
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

pub struct Endpoint {
    name: String,
    provider: Provider,
    client: Arc<Client>,
    target: Uri,
    headers: HeaderMap,
}

/// A failure, and how soon it may be tried again, if at all.
type Attempt = Result<Bytes, (Failure, Option<Duration>)>;

impl Endpoint {
    pub fn new(name: &str, provider: &Provider) -> Self {
        let url = &provider.base_url.0;
        let path = match (provider.kind, url.path().trim_end_matches('/')) {
            (ProviderKind::OpenAi, "") => "/v1/chat/completions".to_owned(),
            (ProviderKind::OpenAi, base) => format!("{base}/chat/completions"),
            (ProviderKind::Anthropic, base) => {
                format!("{}/v1/messages", base.strip_suffix("/v1").unwrap_or(base))
            }
        };
        let target = url
            .query()
            .map_or_else(|| path.clone(), |query| format!("{path}?{query}"))
            .parse()
            .unwrap_or_default();

        let mut headers = HeaderMap::from_iter([
            (header::CONTENT_TYPE, headers::JSON),
            (header::USER_AGENT, headers::USER_AGENT),
        ]);
        // A key that was read from a file often ends in a line break.
        match provider
            .api_key
            .as_ref()
            .map(|key| format!("Bearer {}", key.expose().trim()).parse::<HeaderValue>())
        {
            Some(Ok(mut key)) => {
                key.set_sensitive(true);
                headers.insert(header::AUTHORIZATION, key);
            }
            Some(Err(_)) => {
                tracing::error!(provider = name, "its api_key has a control character, and is not sent");
            }
            None => {}
        }
        if provider.kind == ProviderKind::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static(anthropic::VERSION));
        }
        headers.extend(provider.headers.0.clone());
        Self {
            name: name.to_owned(),
            provider: provider.clone(),
            client: Client::new(url.clone(), provider.ca.clone()),
            target,
            headers,
        }
    }

    pub async fn complete<F: Future<Output = bool>>(
        &self,
        model: &Model,
        prompt: &Prompt<'_>,
        limit: usize,
        pause: impl Fn(Duration) -> F,
    ) -> Result<Completion, Failure> {
        let host = self.client.url().host_str().unwrap_or_default();
        let (body, read): (_, fn(&Node<'_>) -> _) = match self.provider.kind {
            ProviderKind::Anthropic => (anthropic::request(model, prompt), anthropic::completion),
            ProviderKind::OpenAi => {
                let is_openai = [".openai.com", ".azure.com"].iter().any(|domain| host.ends_with(domain));
                (openai::request(model, prompt, is_openai), openai::completion)
            }
        };
        let body = Bytes::from(body.map_err(|why| Failure::Unbilled(why.to_owned()))?.to_string());
        let mut retries = 0;
        let reply = loop {
            let timeout = self.provider.timeout;
            let attempt =
                tokio::time::timeout(timeout.0, self.attempt(body.clone(), prompt.trace, limit)).await;
            match attempt.unwrap_or(Err((Failure::TimedOut(timeout), None))) {
                Ok(reply) => break reply,
                Err((failure, Some(asked))) if retries < self.provider.retries && asked <= LONGEST_PAUSE => {
                    let backoff = FIRST_RETRY
                        .saturating_mul(1 << retries.min(6))
                        .mul_f64(rand::random_range(0.75..1.0));
                    if !pause(if asked.is_zero() { backoff } else { asked }).await {
                        return Err(failure);
                    }
                    retries += 1;
                }
                Err((failure, _)) => return Err(failure),
            }
        };
        let completion = Node::parse(&reply).ok().and_then(|reply| read(&reply));
        completion.ok_or_else(|| {
            Failure::Unknown(format!("sent a reply that is not in the {} format", self.provider.kind))
        })
    }

    async fn attempt(&self, body: Bytes, trace: Option<Trace>, limit: usize) -> Attempt {
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
            (Method::POST, self.target.clone(), self.headers.clone());
        headers::set_trace(request.headers_mut(), trace);
        let lost = |cause: &dyn std::fmt::Display| {
            tracing::warn!(provider = self.name, "the reply was lost: {cause}");
            (Failure::Unknown("did not finish its reply".to_owned()), None)
        };
        let (head, body) = match self.client.send(request).await {
            Ok(response) => response.into_parts(),
            Err(error @ SendError::Connect(..)) => {
                tracing::warn!(provider = self.name, "{error}");
                return Err((Failure::Unbilled("cannot be reached".to_owned()), Some(Duration::ZERO)));
            }
            Err(SendError::Redirect) => {
                return Err((
                    Failure::Unbilled("redirects elsewhere; correct its base_url".to_owned()),
                    None,
                ));
            }
            Err(error) => return Err(lost(&error)),
        };
        let body = read_body(body, limit).await;
        if head.status.is_success() {
            return body.map_err(|error| lost(&error));
        }
        let body = body.unwrap_or_default();
        let code = ["code", "type"].iter().find_map(|key| splice::text(&body, &["error", key]));
        let code = code
            .filter(|code| code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'))
            .unwrap_or_default();
        tracing::warn!(provider = self.name, "it answered HTTP {} {}", head.status, Visible::name(&code));
        let why = format!("answered HTTP {}", head.status);
        Err(match head.status.as_u16() {
            // A gateway that gave up waiting says nothing of what the model behind it did.
            504 | 524 => (Failure::Unknown(why), None),
            _ => (Failure::Unbilled(why), pause(&head)),
        })
    }
}

/// How long the provider asks to be left alone, or `None` if trying again would not help.
fn pause(head: &Parts) -> Option<Duration> {
    let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let is_passing = head.status.is_server_error() || matches!(head.status.as_u16(), 408 | 409 | 429);
    let millis = text("retry-after-ms")
        .and_then(|millis| Duration::try_from_secs_f64(millis.parse::<f64>().ok()? / 1000.0).ok());
    let asked =
        millis.or_else(|| headers::retry_after(&head.headers, Clock::System.now())).unwrap_or_default();
    text("x-should-retry").and_then(|flag| flag.parse().ok()).unwrap_or(is_passing).then_some(asked)
}
