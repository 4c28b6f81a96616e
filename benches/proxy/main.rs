//! assent's CPU time per request, beside plain nginx in the same run: `cargo bench`.
//!
//! The proxy has one core to itself. The load and the upstream server share another. It needs Linux, with
//! `nginx` and `taskset` on the PATH. Arguments pick the workloads whose names contain them.

#![expect(clippy::print_stdout, reason = "the table is the result")]

mod load;
mod subject;
mod upstream;
mod workload;

use std::time::Duration;

use crate::subject::Subject;
use crate::workload::{WORKLOADS, Workload};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const WARM_UP: Duration = Duration::from_millis(300);
const SAMPLE: Duration = Duration::from_secs(1);
/// The two proxies take turns, and the median counts.
const SAMPLES: usize = 5;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let picked: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if picked == ["stdio-server"] {
        return upstream::serve_stdio();
    }
    subject::pin_to_load_core()?;
    let upstream = upstream::serve_http().await?;
    let (nginx, assent) = (Subject::nginx(upstream).await?, Subject::assent(upstream).await?);
    let idle = [nginx.resident_mib()?, assent.resident_mib()?];

    println!("| workload | nginx | assent | ratio |\n|---|--:|--:|--:|");
    for workload in WORKLOADS
        .iter()
        .filter(|workload| picked.is_empty() || picked.iter().any(|word| workload.name.contains(word)))
    {
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..SAMPLES {
            for (samples, (subject, workload)) in
                samples.iter_mut().zip([(&nginx, &workload.baseline()), (&assent, workload)])
            {
                samples.push(micros_per_request(subject, workload).await?);
            }
        }
        let [nginx, assent] = samples.map(median);
        println!("| {} | {nginx:.1} µs | {assent:.1} µs | {:.2} × |", workload.name, assent / nginx);
    }
    println!("| idle memory | {:.1} MiB | {:.1} MiB | |", idle[0], idle[1]);
    Ok(())
}

async fn micros_per_request(subject: &Subject, workload: &Workload) -> Result<f64> {
    let mut hosts = load::Hosts::connect(subject.address, workload).await?;
    hosts.run(WARM_UP).await?;
    let before = subject.cpu_time()?;
    let requests = hosts.run(SAMPLE).await?;
    let spent = subject.cpu_time()?.saturating_sub(before);
    hosts.close().await?;
    Ok(spent.as_secs_f64() * 1e6 / f64::from(requests))
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(f64::NAN)
}
