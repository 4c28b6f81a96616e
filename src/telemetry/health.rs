//! What a process says of itself: the config that it runs with, and what it could not reload or export.
//!
//! These are known before the metrics are built, which happens only at the first ask or scrape. So they are kept
//! here, and the metrics look them up.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use opentelemetry::KeyValue;
use opentelemetry::metrics::Meter;
use parking_lot::Mutex;

use crate::id::{Digest, ServerName};

static TERMS: Mutex<Vec<(ServerName, Digest)>> = Mutex::new(Vec::new());
static HAS_RELOAD_FAILED: AtomicBool = AtomicBool::new(false);
static FAILED_EXPORTS: [(&str, AtomicU64); 2] =
    [("traces", AtomicU64::new(0)), ("metrics", AtomicU64::new(0))];

/// Notes the digest of each server's terms, which is the `config` of its receipts.
pub fn config_applied(terms: Vec<(ServerName, Digest)>) {
    *TERMS.lock() = terms;
    HAS_RELOAD_FAILED.store(false, Relaxed);
}

/// It holds until a config is applied again.
pub fn reload_failed() {
    HAS_RELOAD_FAILED.store(true, Relaxed);
}

pub fn export_failed(signal: &str) {
    if let Some((_, failures)) = FAILED_EXPORTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(signal)) {
        failures.fetch_add(1, Relaxed);
    }
}

pub(super) fn observe(meter: &Meter) {
    meter
        .u64_observable_gauge("assent.config.info")
        .with_description("1 for the digest of the policy and limits that are in force for each server")
        .with_callback(|gauge| {
            for (server, terms) in TERMS.lock().iter() {
                let labels =
                    [KeyValue::new("server", server.shared()), KeyValue::new("config", terms.to_string())];
                gauge.observe(1, &labels);
            }
        })
        .build();
    meter
        .u64_observable_gauge("assent.config.reload_failed")
        .with_description("1 while the config file is not the config in force")
        .with_callback(|gauge| gauge.observe(HAS_RELOAD_FAILED.load(Relaxed).into(), &[]))
        .build();
    meter
        .u64_observable_counter("assent.export.failures")
        .with_description("OTLP requests that the collector did not take")
        .with_callback(|counter| {
            for (signal, failures) in &FAILED_EXPORTS {
                counter.observe(failures.load(Relaxed), &[KeyValue::new("signal", *signal)]);
            }
        })
        .build();
}
