//! Whether anything slows as the ledger grows. Reviewed asks fill it, so it has approvals and prompts too.

use std::process::Stdio;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, Method};
use http_body_util::BodyExt;

use super::{Table, in_turn, percentile, time};
use crate::Result;
use crate::host::{Call, Connection, Host};
use crate::subject::{ADMIN_TOKEN, Setup, Subject};
use crate::tool::{ASK, Tool};
use crate::upstream::Upstream;

/// What is timed: a command's arguments, a page's path, or else an ask.
const ROWS: [(&str, &str); 17] = [
    ("`approvals list`", "approvals list"),
    ("`history`", "history"),
    ("`history --principal nobody`", "history --principal nobody"),
    ("`history --since 1s`", "history --since 1s"),
    ("`status`", "status"),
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

/// The text is in no prompt, so each search reads all of them.
pub async fn searches(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    const KEPT: usize = 100 << 20;
    let rows = [
        ("prompts of 2 KB", "ask.prose.2000"),
        ("prompts of 20 KB, not in ASCII", "ask.non-ascii.20000"),
        ("prompts of 20 KB, full of escapes", "ask.escapes.20000"),
        ("histories of 20 turns", "ask.history.20"),
    ];
    for (name, tool) in rows.into_iter().filter(|(name, _)| table.wants(name)) {
        let assent = Subject::assent(upstream, Setup::Approved).await?;
        let mut host = Host::connect(assent.address, Call::legacy(tool), 16).await?;
        let mut kept = 0;
        while kept < KEPT {
            kept += Tool::named(tool).ask.len() * host.run(Duration::ZERO).await?.len();
        }
        let [taken] = in_turn(async |_| command(&assent, "history --search Überweisung")).await?;
        table.row(name, &[&time(taken), "1 s"]);
    }
    Ok(())
}

/// What the file grows by for asks that take no review. A flight is forgotten after ten minutes, so those are left out.
pub async fn bytes(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    const ROW: &str = "an unreviewed ask";
    if !table.wants(ROW) {
        return Ok(());
    }
    let assent = Subject::assent(upstream, Setup::Default).await?;
    let mut host = Host::connect(assent.address, Call::legacy(ASK), 125).await?;
    let mut asks = 0;
    while asks < 20_000 {
        asks += host.run(Duration::ZERO).await?.len();
    }
    let ledger = rusqlite::Connection::open(assent.site.path().join("ledger.db"))?;
    let sql = "SELECT sum(pgsize) FROM dbstat WHERE name NOT LIKE '%flights%'";
    let bytes = usize::try_from(ledger.query_row(sql, (), |row| row.get::<_, i64>(0))?)?;
    table.row(ROW, &[&format!("{} B", bytes / asks), "3 KiB"]);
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
