//! OTLP export, as the standard `OTEL_*` variables set it up. With none of them set, nothing is started.

use std::error::Error;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use opentelemetry::trace::{SpanKind, TraceContextExt};
use opentelemetry::{Context, InstrumentationScope, Key, KeyValue};
use opentelemetry_http::HttpClient;
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::{
    self as sdk, BatchSpanProcessor, SamplingDecision, ShouldSample, SpanData, SpanProcessor,
};

use super::Trace;

/// How long a dead collector may hold up the exit.
const FLUSH: Duration = Duration::from_secs(2);

static TRACING: OnceLock<Tracing> = OnceLock::new();

struct Tracing {
    /// Its queue is bounded, and it drops spans when that is full.
    processor: BatchSpanProcessor,
    sampler: Box<dyn ShouldSample>,
}

/// Dropping it flushes spans and metrics.
#[derive(Default)]
pub struct Guard(Option<SdkMeterProvider>);

/// Starts what the environment asks for. With `scraped`, metrics are also kept for `/metrics`.
/// `client` makes the HTTP client for a signal. A fault here is logged, and costs no traffic.
pub fn start(scraped: bool, client: impl Fn(&'static str) -> Arc<dyn HttpClient>) -> Guard {
    let [traces, metrics] = ["TRACES", "METRICS"].map(is_wanted);
    if !(traces || metrics) {
        scraped.then(super::metrics::expect_scrapes);
        return Guard::default();
    }
    let resource = resource();
    if traces && let Err(error) = start_tracing(client("TRACES"), &resource) {
        tracing::error!("spans are not exported: {error}");
    }
    let mut provider = SdkMeterProvider::builder().with_resource(resource);
    match metrics
        .then(|| MetricExporter::builder().with_http().with_shared_http_client(client("METRICS")).build())
    {
        Some(Ok(exporter)) => provider = provider.with_periodic_exporter(exporter),
        Some(Err(error)) => tracing::error!("metrics are not exported: {error}"),
        None => {}
    }
    Guard(Some(super::metrics::install(provider, metrics).provider.clone()))
}

fn start_tracing(client: Arc<dyn HttpClient>, resource: &Resource) -> Result<(), Box<dyn Error>> {
    let mut processor = BatchSpanProcessor::builder(
        SpanExporter::builder().with_http().with_shared_http_client(client).build()?,
    )
    .build();
    processor.set_resource(resource);
    TRACING.get_or_init(|| Tracing { processor, sampler: sdk::Config::default().sampler });
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A signal's own variable, or else the one for all signals.
pub fn otlp_setting(signal: &str, key: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{key}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{key}")))
}

fn is_wanted(signal: &str) -> bool {
    let setting = |key| otlp_setting(signal, key);
    let is_wanted = !variable("OTEL_SDK_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
        && variable(&format!("OTEL_{signal}_EXPORTER"))
            .map_or_else(|| setting("ENDPOINT").is_some(), |exporters| exporters.contains("otlp"));
    let other_protocol = setting("PROTOCOL").filter(|protocol| is_wanted && protocol != "http/protobuf");
    if let Some(protocol) = &other_protocol {
        tracing::error!(
            "{} are not exported: assent speaks OTLP as http/protobuf, and not as {protocol}",
            signal.to_lowercase()
        );
    }
    is_wanted && other_protocol.is_none()
}

/// Whether the variable holds the collector's credentials, which a child must not inherit.
pub fn is_secret_variable(name: &str) -> bool {
    name.starts_with("OTEL_EXPORTER_OTLP") && name.ends_with("_HEADERS")
}

fn resource() -> Resource {
    let name = Resource::builder().build().get(&Key::from_static_str("service.name"));
    let builder =
        Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let is_named = name.is_some_and(|name| !name.as_str().starts_with("unknown_service"));
    if is_named { builder } else { builder.with_service_name("assent") }.build()
}

pub(super) fn scope() -> InstrumentationScope {
    InstrumentationScope::builder("assent").with_version(env!("CARGO_PKG_VERSION")).build()
}

pub fn is_tracing() -> bool {
    TRACING.get().is_some()
}

/// With no export, a peer's decision passes on as it is.
pub(super) fn sample(place: Trace) -> Trace {
    let Some(Tracing { sampler, .. }) = TRACING.get() else { return place };
    let parent = (place.span != 0).then(|| Context::new().with_remote_span_context(place.context(true)));
    let decision =
        sampler.should_sample(parent.as_ref(), place.id.into(), "", &SpanKind::Server, &[], &[]).decision;
    Trace { sampled: decision == SamplingDecision::RecordAndSample, ..place }
}

pub(super) fn send(span: SpanData) {
    if let Some(tracing) = TRACING.get() {
        tracing.processor.on_end(span);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let Some(meters) = self.0.take() else { return };
        let (flushing, flushed) = mpsc::channel::<()>();
        let metrics = std::thread::Builder::new().spawn(move || drop((meters.shutdown(), flushing)));
        let started = std::time::Instant::now();
        TRACING.get().inspect(|tracing| drop(tracing.processor.shutdown_with_timeout(FLUSH)));
        if metrics.is_ok() {
            flushed.recv_timeout(FLUSH.saturating_sub(started.elapsed())).ok();
        }
    }
}
