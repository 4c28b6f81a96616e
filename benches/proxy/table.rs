//! The tables, and what they share: picking rows, printing them, and the statistics.

mod cpu;
mod fleet;
mod idle;
mod isolation;
mod ledger;
mod stdio;

use std::cell::Cell;
use std::time::Duration;

use crate::Result;
use crate::subject::Setup;
use crate::upstream::Upstream;

const WARM_UP: Duration = Duration::from_millis(300);
const SAMPLE: Duration = Duration::from_millis(600);
/// What is compared takes turns this many times, and the medians count.
const SAMPLES: usize = 5;

pub async fn print_all(upstream: &Upstream, picked: &[String]) -> Result<()> {
    let table = |header| Table { header, picked, has_begun: false.into() };
    cpu::pass_through(upstream, &table("pass-through | nginx | assent | ratio | goal")).await?;
    cpu::other_traffic(upstream, &table("other traffic | nginx | assent | ratio | goal")).await?;
    cpu::tool_calls(upstream, &table("a governed call | nginx | assent | ratio | goal | commits")).await?;
    cpu::asks(upstream, &table("a whole ask | nginx, 200 B | assent | ratio | goal | commits")).await?;
    stdio::print(upstream, &table("`assent run` | baseline | assent | ratio | goal")).await?;
    isolation::print(upstream, &table("p99 beside | quiet | disturbed | ratio | goal | slowest call"))
        .await?;
    idle::print(upstream, &table("at rest | assent | goal")).await?;
    ledger::searches(upstream, &table("a search of 100 MiB | assent | goal")).await?;
    ledger::bytes(upstream, &table("ledger bytes | assent | goal")).await?;
    ledger::print(upstream, &table("ledger size | 1,000 receipts | 1,000,000 | ratio")).await?;
    let busy = table("a fleet | round trip | a second | for each round trip | goal");
    fleet::print(upstream, &busy, &table("alone, with a far database | round trip | wait | ratio | goal"))
        .await
}

struct Table<'a> {
    /// The first column's heading is the table's name.
    header: &'static str,
    picked: &'a [String],
    has_begun: Cell<bool>,
}

impl Table<'_> {
    fn wants(&self, row: &str) -> bool {
        let name = format!("{}: {row}", self.header.split(" | ").next().unwrap_or_default());
        self.picked.is_empty() || self.picked.iter().any(|word| name.contains(word))
    }

    /// Like [`Table::wants`], and a row that cannot be run here says so.
    fn can_run(&self, row: &str, setup: Setup) -> bool {
        let report = |need| self.row(row, &[&format!("not run: it needs {need}")]);
        self.wants(row) && setup.lacks().map(report).is_none()
    }

    fn row(&self, name: &str, cells: &[&str]) {
        if !self.has_begun.replace(true) {
            println!("\n| {} |\n|---|{}", self.header, "--:|".repeat(self.header.matches('|').count()));
        }
        println!("| {name} | {} |", cells.join(" | "));
    }

    /// A row that starts with a baseline, a time and their ratio.
    fn compare(&self, name: &str, [base, own]: [Duration; 2], rest: &[&str]) {
        let ratio = own.div_duration_f64(base);
        let ratio = format!("{ratio:.*} ×", if ratio < 10.0 { 2 } else { 0 });
        self.row(name, &[&[&*time(base), &time(own), &ratio], rest].concat());
    }
}

fn time(span: Duration) -> String {
    let (value, unit) = match span.as_secs_f64() {
        seconds @ 1.0.. => (seconds, "s"),
        seconds @ 0.001.. => (seconds * 1e3, "ms"),
        seconds => (seconds * 1e6, "µs"),
    };
    format!("{value:.*} {unit}", usize::from(value < 100.0))
}

/// The median of what `sample` gives for each of `N` subjects, which take turns.
async fn in_turn<const N: usize>(
    mut sample: impl AsyncFnMut(usize) -> Result<Duration>,
) -> Result<[Duration; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..SAMPLES {
        for (subject, samples) in samples.iter_mut().enumerate() {
            samples.push(sample(subject).await?);
        }
    }
    Ok(samples.map(|samples| percentile(50, samples)))
}

fn percentile(percent: usize, mut spans: Vec<Duration>) -> Duration {
    spans.sort_unstable();
    spans.get(spans.len() * percent / 100).copied().unwrap_or_default()
}
