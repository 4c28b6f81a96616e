//! The HTTP client that OpenTelemetry's exporters call, from threads of their own.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use opentelemetry_http::{HttpClient, HttpError};
use tokio::runtime::{Builder, Runtime};

use super::dialer::Dialer;
use super::{Client, SendError, read_body};
use crate::telemetry::{OTLP_PORTS, export_failed};

const MAX_REPLY: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// It has a runtime of its own, so that a collector costs the traffic's thread nothing and the last spans can
/// be sent after that thread has stopped.
pub struct Collector {
    signal: &'static str,
    ca: Option<PathBuf>,
    timeout: Duration,
    connection: OnceLock<(Runtime, Arc<Client>)>,
    /// Whether it has ever answered in HTTP/1.1.
    has_answered: AtomicBool,
}

impl Collector {
    /// `signal` is `TRACES` or `METRICS`.
    pub fn for_signal(signal: &'static str) -> Arc<dyn HttpClient> {
        let setting = |key| crate::telemetry::otlp_setting(signal, key);
        let timeout =
            setting("TIMEOUT").and_then(|millis| millis.parse().ok()).map_or(TIMEOUT, Duration::from_millis);
        let ca = setting("CERTIFICATE").map(Into::into);
        Arc::new(Self { signal, ca, timeout, connection: OnceLock::new(), has_answered: false.into() })
    }

    fn send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (runtime, client) = if let Some(connection) = self.connection.get() {
            connection
        } else {
            let url = request.uri().to_string().parse()?;
            let dialer = Dialer::new(url, self.ca.clone(), "OTEL_EXPORTER_OTLP_CERTIFICATE", super::tcp());
            let new = (Builder::new_current_thread().enable_all().build()?, Client::with_dialer(dialer));
            self.connection.get_or_init(|| new)
        };
        *request.uri_mut() = client.target("").unwrap_or_default();
        let exchange = async {
            let (head, body) = match client.exchange(request).await {
                // A gRPC server takes the connection, and then sends HTTP/2 or hangs up.
                Err(error @ SendError::Lost(_)) if !self.has_answered.load(Relaxed) => {
                    tell_of_grpc(client, &error);
                    export_failed(self.signal);
                    // The exporter would repeat a failure, and log it, for every batch. So this one is dropped.
                    return Ok(Response::default());
                }
                response => response?.into_parts(),
            };
            self.has_answered.store(true, Relaxed);
            Ok(Response::from_parts(head, read_body(body, MAX_REPLY).await?))
        };
        runtime.block_on(async { tokio::time::timeout(self.timeout, exchange).await? })
    }
}

/// Says it once, although spans and metrics both fail, and go on failing.
fn tell_of_grpc(client: &Client, error: &SendError) {
    static TOLD: Once = Once::new();
    TOLD.call_once(|| {
        let origin = client.url().origin().ascii_serialization();
        tracing::error!("nothing is exported to {origin}, which seems to speak gRPC ({error}). {OTLP_PORTS}");
    });
}

impl fmt::Debug for Collector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Collector").finish_non_exhaustive()
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let response = self.send(request);
        if !response.as_ref().is_ok_and(|response| response.status().is_success()) {
            export_failed(self.signal);
        }
        // The exporter reports a failure without its cause.
        response.inspect_err(|error| tracing::warn!("the OTLP collector cannot be reached: {error}"))
    }
}
