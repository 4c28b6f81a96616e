//! The metrics. Every label's values come from the config or from a fixed list, never from a peer.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, Histogram, MeterProvider};
use opentelemetry_sdk::metrics::{MeterProviderBuilder, SdkMeterProvider};

use crate::cost::{Cost, Metered};
use crate::id::ServerName;
use crate::wire::Kind;

const WAITS: [f64; 11] = [0.1, 1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0];
const DURATIONS: [f64; 14] = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];
const WRITES: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0];
const METHODS: [&str; 18] = [
    "initialize",
    "ping",
    "server/discover",
    "tools/list",
    "tools/call",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "resources/unsubscribe",
    "completion/complete",
    "logging/setLevel",
    "subscriptions/listen",
    "tasks/get",
    "tasks/update",
    "tasks/cancel",
];
/// The `model` of every answer of a host's, since a host may report any name.
const HOST: &str = "host";

static METRICS: OnceLock<Metrics> = OnceLock::new();
static IS_SCRAPED: AtomicBool = AtomicBool::new(false);

/// `None` in a process that neither exports metrics nor is scraped.
pub fn metrics() -> Option<&'static Metrics> {
    match METRICS.get() {
        None if IS_SCRAPED.load(Relaxed) => Some(install(SdkMeterProvider::builder(), false)),
        installed => installed,
    }
}

/// Whether they go to a collector, which cannot ask for the gauges to be brought up to date.
pub fn are_pushed() -> bool {
    METRICS.get().is_some_and(|metrics| metrics.are_pushed)
}

/// The writes at a start must not have the metrics built, so this counts only once they are.
pub fn ledger_written(lasted: Duration) {
    if let Some(metrics) = METRICS.get() {
        metrics.ledger_writes.record(lasted.as_secs_f64(), &[]);
    }
}

/// Has the metrics built by the first ask or scrape, of which there may be none.
pub(super) fn expect_scrapes() {
    IS_SCRAPED.store(true, Relaxed);
}

pub struct Metrics {
    are_pushed: bool,
    pub(super) provider: SdkMeterProvider,
    registry: prometheus::Registry,
    asks: Counter<u64>,
    tool_calls: Counter<u64>,
    tokens: Counter<u64>,
    usd: Counter<f64>,
    approval_wait: Histogram<f64>,
    approvals_open: Gauge<u64>,
    approval_oldest: Gauge<f64>,
    budget_used: Gauge<f64>,
    ledger_up: Gauge<u64>,
    ledger_writes: Histogram<f64>,
    webhook_failures: Counter<u64>,
    calls: Histogram<f64>,
    inferences: Histogram<f64>,
    input_tokens: Counter<u64>,
    output_tokens: Counter<u64>,
}

pub(super) fn install(builder: MeterProviderBuilder, are_pushed: bool) -> &'static Metrics {
    let registry = prometheus::Registry::new();
    let scraped = opentelemetry_prometheus::exporter()
        .with_registry(registry.clone())
        .without_target_info()
        .scope_info_enabled(false);
    let provider = scraped.build().into_iter().fold(builder, MeterProviderBuilder::with_reader).build();
    let meter = provider.meter_with_scope(super::resource::scope());
    super::health::observe(&meter);
    let count = |name, about| meter.u64_counter(name).with_description(about).build();
    let level = |name, about| meter.u64_gauge(name).with_description(about).build();
    let seconds = |name, about, bounds: &[f64]| {
        meter
            .f64_histogram(name)
            .with_description(about)
            .with_unit("s")
            .with_boundaries(bounds.to_vec())
            .build()
    };
    METRICS.get_or_init(|| Metrics {
        are_pushed,
        provider,
        registry,
        asks: count("assent.asks", "Asks that have ended"),
        tool_calls: count("assent.tool_calls", "Governed tool calls that have ended"),
        tokens: count("assent.tokens", "Tokens charged to budgets"),
        usd: meter.f64_counter("assent.usd").with_description("Dollars charged to budgets").build(),
        approval_wait: seconds("assent.approval.wait", "How long approvals were open", &WAITS),
        approvals_open: level("assent.approvals.open", "Approvals that are open on the ledger"),
        approval_oldest: meter
            .f64_gauge("assent.approval.oldest")
            .with_description("The age of the oldest open approval")
            .with_unit("s")
            .build(),
        budget_used: meter
            .f64_gauge("assent.budget.used_ratio")
            .with_description("The share of a budget that is spent or reserved")
            .build(),
        ledger_up: level("assent.ledger.up", "1 if the ledger can be written"),
        ledger_writes: seconds(
            "assent.ledger.write.duration",
            "How long writes took, with the wait for the lock",
            &WRITES,
        ),
        webhook_failures: count("assent.webhook.failures", "Requests that the webhook did not acknowledge"),
        calls: seconds("mcp.server.operation.duration", "How long hosts' calls took", &DURATIONS),
        inferences: seconds(
            "gen_ai.client.inference.duration",
            "How long providers took to answer",
            &DURATIONS,
        ),
        input_tokens: count("gen_ai.client.inference.usage.input_tokens", "Tokens that providers read"),
        output_tokens: count("gen_ai.client.inference.usage.output_tokens", "Tokens that providers wrote"),
    })
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> [KeyValue; N] {
    pairs.map(|(key, value)| KeyValue::new(key, value.to_owned()))
}

impl Metrics {
    /// Makes a server's series exist before anything has happened, so that a rate over them sees the first event.
    pub fn declare(&self, server: &ServerName) {
        for kind in Kind::ALL {
            let usual = match kind {
                Kind::Sampling | Kind::Elicitation => "delivered",
                Kind::Tool => "called",
            };
            self.ended(server, kind, usual, None, 0);
        }
        self.charged(server, None, Cost::default());
        self.webhook_failures.add(0, &[]);
    }

    /// Tool calls have a counter of their own, since there are so many that they would drown any rate of asks.
    pub fn ended(
        &self,
        server: &ServerName,
        kind: Kind,
        outcome: &'static str,
        reason: Option<&'static str>,
        count: u32,
    ) {
        // Every governed call comes here, so nothing is allocated.
        let labels = [
            KeyValue::new("server", server.shared()),
            KeyValue::new("outcome", outcome),
            KeyValue::new("reason", reason.unwrap_or_default()),
            KeyValue::new("kind", kind.name()),
        ];
        let [without_kind @ .., _] = &labels;
        match kind {
            Kind::Sampling | Kind::Elicitation => self.asks.add(count.into(), &labels),
            Kind::Tool => self.tool_calls.add(count.into(), without_kind),
        }
    }

    /// `model` is a provider's, by its name in the config.
    pub fn charged(&self, server: &ServerName, model: Option<&str>, cost: Cost) {
        let labels = labels([("server", server.as_str()), ("model", model.unwrap_or(HOST))]);
        self.tokens.add(cost.tokens.0, &labels);
        self.usd.add(cost.dollars().into(), &labels);
    }

    pub fn approval_closed(&self, server: &ServerName, phase: &str, waited: Duration) {
        self.approval_wait
            .record(waited.as_secs_f64(), &labels([("server", server.as_str()), ("phase", phase)]));
    }

    pub fn webhook_failed(&self) {
        self.webhook_failures.add(1, &[]);
    }

    pub fn call_ended(&self, server: &ServerName, method: &str, error: Option<&str>, lasted: Duration) {
        let method = METHODS.into_iter().find(|known| *known == method).unwrap_or("_OTHER");
        // A server chooses its error codes, so they cannot be labels.
        let kind = if error == Some("tool_error") { "tool_error" } else { "_OTHER" };
        // Every call comes here, so nothing is allocated.
        let labels = [
            KeyValue::new("server", server.shared()),
            KeyValue::new("mcp.method.name", method),
            KeyValue::new("error.type", kind),
        ];
        let [without_error @ .., _] = &labels;
        self.calls.record(lasted.as_secs_f64(), if error.is_some() { &labels } else { without_error });
    }

    pub fn inferred(&self, provider: &str, model: &str, lasted: Duration, usage: Option<Metered>) {
        let labels = labels([
            ("gen_ai.operation.name", "chat"),
            ("gen_ai.provider.name", provider),
            ("gen_ai.request.model", model),
        ]);
        self.inferences.record(lasted.as_secs_f64(), &labels);
        if let Some(Metered { input, output }) = usage {
            self.input_tokens.add(input.0, &labels);
            self.output_tokens.add(output.0, &labels);
        }
    }

    pub fn approvals(&self, open: u64, oldest: Duration) {
        self.approvals_open.record(open, &[]);
        self.approval_oldest.record(oldest.as_secs_f64(), &[]);
    }

    /// A ceiling has no server.
    pub fn budget(&self, server: Option<&ServerName>, budget: &str, used: f64) {
        self.budget_used
            .record(used, &labels([("server", server.map_or("", ServerName::as_str)), ("budget", budget)]));
    }

    pub fn ledger(&self, is_up: bool) {
        self.ledger_up.record(is_up.into(), &[]);
    }

    /// The Prometheus text format.
    pub fn render(&self) -> String {
        let mut text =
            prometheus::TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default();
        // OpenTelemetry has no way to declare a histogram without observing something.
        if !text.contains("# TYPE assent_approval_wait_seconds ") {
            text.push_str(concat!(
                "# HELP assent_approval_wait_seconds How long approvals were open\n",
                "# TYPE assent_approval_wait_seconds histogram\n",
                "assent_approval_wait_seconds_bucket{le=\"+Inf\"} 0\n",
                "assent_approval_wait_seconds_sum 0\n",
                "assent_approval_wait_seconds_count 0\n",
            ));
        }
        text
    }
}
