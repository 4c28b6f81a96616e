//! Whether anything slows as the ledger grows. Reviewed asks fill it, so it has approvals and prompts too.

use std::process::Stdio;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, Method};
use http_body_util::BodyExt;

use super::{Table, in_turn, percentile};
use crate::Result;
use crate::host::{Call, Connection, Host};
use crate::subject::{ADMIN_TOKEN, Setup, Subject};
use crate::tool::ASK;
use crate::upstream::Upstream;

/// What is timed: a command's arguments, a page's path, or else an ask.
const ROWS: [(&str, &str); 13] = [
    ("`approvals list`", "approvals list"),
    ("`receipts list`", "receipts list"),
    ("`receipts list --event refused`, of which there are none", "receipts list --event refused"),
    ("`receipts export --since 1s`", "receipts export --since 1s"),
    ("`usage`", "usage"),
    ("the inbox", "/"),
    ("its history", "/history"),
    ("its receipts", "/receipts"),
    ("its spend", "/spend"),
    ("`/metrics`", "/metrics"),
    ("`receipts verify`", "receipts verify"),
    ("`receipts export`", "receipts export"),
    ("an ask, with both stages by webhook", ""),
];

pub async fn print(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    let rows: Vec<_> = ROWS.into_iter().filter(|(name, _)| table.wants(name)).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let subjects = [filled(upstream, 1_000).await?, filled(upstream, 1_000_000).await?];
    for (name, what) in rows {
        let times = in_turn(async |which| {
            let assent = subjects.get(which).ok_or("no such ledger")?;
            match what.as_bytes() {
                [] => ask(assent).await,
                [b'/', ..] => page(assent, what).await,
                _ => command(assent, what),
            }
        });
        table.compare(name, times.await?, &[]);
    }
    Ok(())
}

async fn filled(upstream: &Upstream, receipts: usize) -> Result<Subject> {
    /// Admitted, started, answered and delivered, and two for each review.
    const PER_ASK: usize = 8;
    let assent = Subject::assent(upstream, Setup::Approved).await?;
    let (mut host, mut written) = (Host::connect(assent.address, Call::legacy(ASK), 125).await?, 0);
    while written < receipts {
        written += PER_ASK * host.run(Duration::ZERO).await?.len();
    }
    if assent.site.count(&["receipts", "export", "--after", &(receipts - 1).to_string()])? == 0 {
        return Err(format!("the ledger has fewer than {receipts} receipts").into());
    }
    Ok(assent)
}

async fn ask(assent: &Subject) -> Result<Duration> {
    let mut host = Host::connect(assent.address, Call::modern(ASK), 1).await?;
    Ok(percentile(50, host.run(Duration::from_millis(100)).await?))
}

async fn page(assent: &Subject, path: &str) -> Result<Duration> {
    let headers =
        HeaderMap::from_iter([(http::header::AUTHORIZATION, format!("Bearer {ADMIN_TOKEN}").parse()?)]);
    let (mut connection, began) = (Connection::open(assent.site.admin, path).await?, Instant::now());
    let (head, body) = connection.send(Method::GET, &headers, Bytes::new()).await?.into_parts();
    body.collect().await?;
    if head.status.is_success() {
        Ok(began.elapsed())
    } else {
        Err(format!("{path}: {}", head.status).into())
    }
}

fn command(assent: &Subject, args: &str) -> Result<Duration> {
    let (mut command, began) = (assent.site.assent(&args.split(' ').collect::<Vec<_>>()), Instant::now());
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    if status.success() { Ok(began.elapsed()) } else { Err(format!("assent {args}: {status}").into()) }
}
