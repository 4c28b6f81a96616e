//! CPU time per call.

use std::time::Duration;

use super::{SAMPLE, Table, WARM_UP, in_turn};
use crate::Result;
use crate::host::{CONNECTIONS, Call, Host};
use crate::subject::{Setup, Subject};
use crate::tool::{ASK, SMALL};
use crate::upstream::Upstream;

pub async fn pass_through(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    let rows = [
        ("200 B, legacy", Call::legacy(SMALL), "1.2 ×"),
        ("200 B, modern", Call::modern(SMALL), "1.2 ×"),
        ("200 B, SSE reply", Call::legacy("stream.prose.120"), "1.0 ×"),
        ("64 KiB reply", Call::legacy("reply.prose.65536"), "1.15 ×"),
        ("1 MiB reply", Call::legacy("reply.prose.1048576"), "1.0 ×"),
        ("200 B, to a stdio server", Call::legacy(SMALL).to("stdio"), "1.0 ×"),
    ];
    for (name, call, goal) in rows.into_iter().filter(|(name, ..)| table.wants(name)) {
        let assent = Subject::assent(upstream, Setup::Default).await?;
        table.compare(name, beside_nginx(upstream, call, (&assent, call, CONNECTIONS)).await?.0, &[goal]);
    }
    Ok(())
}

pub async fn other_traffic(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    let rows = [
        ("1 MiB dense with escapes", Call::legacy("reply.escapes.1048576"), Setup::Default, ""),
        ("1 MiB of non-ASCII text", Call::legacy("reply.non-ascii.1048576"), Setup::Default, ""),
        ("1 MiB of small values", Call::legacy("reply.values.1048576"), Setup::Default, "3 ×"),
        ("1 MiB as SSE", Call::legacy("stream.prose.1048576"), Setup::Default, ""),
        ("1 MiB from a stdio server", Call::legacy("reply.prose.1048576").to("stdio"), Setup::Default, ""),
        ("4 MiB image in the reply", Call::modern("reply.image.4194304"), Setup::Default, ""),
        ("4 MiB image in the call", Call::modern("upload.image.4194304"), Setup::Default, ""),
        ("200 B, TLS upstream", Call::legacy(SMALL).to("tls"), Setup::Default, ""),
        ("1 MiB, TLS upstream", Call::legacy("reply.prose.1048576").to("tls"), Setup::Default, ""),
        ("200 B, a server with `headers`", Call::legacy(SMALL).to("keyed"), Setup::Default, ""),
        ("the same as SSE", Call::legacy("stream.prose.120").to("keyed"), Setup::Default, ""),
        ("200 B, filters and rules on", Call::modern(SMALL), Setup::Filtered, ""),
        ("200 B, providers on", Call::modern(SMALL), Setup::Provider, ""),
        ("200 B, tracing on", Call::modern(SMALL), Setup::Traced, ""),
    ];
    for (name, call, setup, goal) in rows.into_iter().filter(|(name, ..)| table.wants(name)) {
        let assent = Subject::assent(upstream, setup).await?;
        table.compare(name, beside_nginx(upstream, call, (&assent, call, CONNECTIONS)).await?.0, &[goal]);
    }
    Ok(())
}

pub async fn tool_calls(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    let rows = [
        ("no review, legacy", Call::legacy(SMALL), Setup::Governed, "4.6 ×"),
        ("no review, modern", Call::modern(SMALL), Setup::Governed, "4.6 ×"),
        ("no review, 64 KiB reply", Call::legacy("reply.prose.65536"), Setup::Governed, ""),
        ("approved by webhook", Call::legacy(SMALL), Setup::GovernedAndApproved, ""),
    ];
    for (name, call, setup, goal) in rows.into_iter().filter(|(name, ..)| table.wants(name)) {
        let assent = Subject::assent(upstream, setup).await?;
        let (times, calls) = beside_nginx(upstream, call, (&assent, call, CONNECTIONS)).await?;
        table.compare(name, times, &[goal, &commits_for_each(&assent, calls)]);
    }
    Ok(())
}

fn commits_for_each(assent: &Subject, calls: u32) -> String {
    let commits = assent.site.commits();
    commits.map(|commits| format!("{:.2}", f64::from(commits) / f64::from(calls))).unwrap_or_default()
}

pub async fn asks(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    let history = Call::modern("ask.history.200");
    let rows = [
        ("no review, modern", Call::modern(ASK), Setup::Default, "12 ×"),
        ("no review, legacy", Call::legacy(ASK), Setup::Default, "12 ×"),
        ("no review, stdio server", Call::modern(ASK).to("stdio"), Setup::Default, "12 ×"),
        ("no review, one at a time", Call::modern(ASK), Setup::Default, ""),
        ("both stages by webhook, modern", Call::modern(ASK), Setup::Approved, "30 ×"),
        ("both stages by webhook, legacy", Call::legacy(ASK), Setup::Approved, "30 ×"),
        ("a form", Call::modern("ask.form"), Setup::Default, "12 ×"),
        ("filters and rules on", Call::modern(ASK), Setup::Filtered, ""),
        ("tracing on", Call::modern(ASK), Setup::Traced, ""),
        ("a provider answers", Call::modern(ASK), Setup::Provider, ""),
        ("PostgreSQL", Call::modern(ASK), Setup::Postgres, ""),
        ("200-turn history", history, Setup::Default, "60 ×"),
        ("2,000-turn history", Call::modern("ask.history.2000"), Setup::Default, ""),
        ("200 turns, filters and rules on", history, Setup::Filtered, "120 ×"),
        ("200 turns, both stages by webhook", history, Setup::Approved, ""),
        ("200 turns, a provider answers", history, Setup::Provider, ""),
        ("1 MiB dense with escapes", Call::modern("ask.escapes.1048576"), Setup::Default, ""),
        ("1 MiB of non-ASCII text", Call::modern("ask.non-ascii.1048576"), Setup::Default, ""),
        ("4 MiB image", Call::modern("ask.image.4194304"), Setup::Default, ""),
    ];
    for (name, call, setup, goal) in
        rows.into_iter().filter(|(name, _, setup, _)| table.can_run(name, *setup))
    {
        let assent = Subject::assent(upstream, setup).await?;
        let connections = if name.ends_with("one at a time") { 1 } else { CONNECTIONS };
        let small = Call { tool: SMALL, ..call };
        let ([nginx, own], asks) = beside_nginx(upstream, small, (&assent, call, connections)).await?;
        let commits = commits_for_each(&assent, asks);
        table.compare(name, [nginx, own + assent.clean_up_time().await?], &[goal, &commits]);
    }
    Ok(())
}

/// Returns nginx's time and assent's, and how many calls assent took in all.
async fn beside_nginx(
    upstream: &Upstream,
    baseline: Call,
    (assent, call, connections): (&Subject, Call, usize),
) -> Result<([Duration; 2], u32)> {
    let nginx = Subject::nginx(upstream, baseline.server == "tls").await?;
    let mut loads = [
        Load::warm(&nginx, baseline.to("http"), CONNECTIONS).await?,
        Load::warm(assent, call, connections).await?,
    ];
    let times =
        in_turn(async |which| loads.get_mut(which).ok_or("no such load")?.cpu_per_call().await).await?;
    Ok((times, loads[1].calls))
}

struct Load<'a> {
    subject: &'a Subject,
    host: Host,
    calls: u32,
    /// Its CPU time after the last sample. What it does between samples counts for the next.
    spent: Duration,
}

impl<'a> Load<'a> {
    async fn warm(subject: &'a Subject, call: Call, connections: usize) -> Result<Self> {
        let mut host = Host::connect(subject.address, call, connections).await?;
        let calls = host.run(WARM_UP).await?.len().try_into()?;
        Ok(Self { subject, host, calls, spent: subject.cpu_time()? })
    }

    async fn cpu_per_call(&mut self) -> Result<Duration> {
        let calls: u32 = self.host.run(SAMPLE).await?.len().try_into()?;
        self.calls += calls;
        let before = std::mem::replace(&mut self.spent, self.subject.cpu_time()?);
        Ok(self.spent.saturating_sub(before) / calls)
    }
}
