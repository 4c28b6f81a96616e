//! Requests to one provider, and which of them are sent again.
//!
//! Only a request that cost nothing is: one that never left, or that the provider turned down. One whose fate
//! is unknown may have been billed, and its budget was reserved for one run.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::response::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Uri, header};

use super::prompt::{Prompt, Trim, UNREADABLE, Untranslatable};
use super::{Completion, Failure, anthropic, openai};
use crate::config::{Model, Provider, ProviderKind};
use crate::cost::Tokens;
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

/// An ask in its provider's words, ready to be sent.
pub struct Call {
    endpoint: Arc<Endpoint>,
    body: Bytes,
    pub trim: Trim,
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

    pub fn translate(
        self: Arc<Self>,
        model: &Model,
        params: &[u8],
        max_tokens: Tokens,
    ) -> Result<Call, Untranslatable> {
        let prompt = Prompt::read(params, max_tokens)?;
        let mut body = Vec::with_capacity(params.len() + params.len() / 8);
        let written = match self.provider.kind {
            ProviderKind::Anthropic => serde_json::to_writer(&mut body, &anthropic::request(model, &prompt)?),
            ProviderKind::OpenAi => {
                let host = self.client.url().host_str().unwrap_or_default();
                let is_openai = [".openai.com", ".azure.com"].iter().any(|domain| host.ends_with(domain));
                serde_json::to_writer(&mut body, &openai::request(model, &prompt, is_openai)?)
            }
        };
        written.map_err(|_| UNREADABLE)?;
        Ok(Call { endpoint: self, body: body.into(), trim: prompt.into_trim() })
    }

    fn read(&self, reply: &[u8]) -> Result<Completion, Failure> {
        let read = match self.provider.kind {
            ProviderKind::Anthropic => anthropic::completion,
            ProviderKind::OpenAi => openai::completion,
        };
        Node::parse(reply).ok().and_then(|reply| read(&reply)).ok_or_else(|| {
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

impl Call {
    /// Dropping the future closes the connection, which is how these APIs cancel. `limit` is for the reply's
    /// bytes. `pause` waits before a retry, and says whether to make it.
    pub async fn send<F: Future<Output = bool>>(
        &self,
        trace: Option<Trace>,
        limit: usize,
        pause: impl Fn(Duration) -> F,
    ) -> Result<Completion, Failure> {
        let (endpoint, timeout) = (&self.endpoint, self.endpoint.provider.timeout);
        let mut retries = 0;
        loop {
            let attempt = tokio::time::timeout(timeout.0, endpoint.attempt(self.body.clone(), trace, limit));
            let (failure, asked) = match attempt.await.map_err(|_| Failure::TimedOut(timeout))? {
                Ok(reply) => return endpoint.read(&reply),
                Err(failed) => failed,
            };
            let asked = asked.filter(|asked| retries < endpoint.provider.retries && *asked <= LONGEST_PAUSE);
            let Some(asked) = asked else { return Err(failure) };
            if !pause(if asked.is_zero() { backoff(retries) } else { asked }).await {
                return Err(failure);
            }
            retries += 1;
        }
    }
}

fn backoff(retries: u32) -> Duration {
    crate::chance::jitter(FIRST_RETRY.saturating_mul(1 << retries.min(6)), 0.75..1.0)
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
