//! What trouble with one server, or with the disk, does to another server's pass-through.

use std::time::Duration;

use http_body_util::BodyExt;

use super::{SAMPLE, Table, WARM_UP, in_turn, percentile, time};
use crate::Result;
use crate::host::{CONNECTIONS, Call, Host};
use crate::subject::{Setup, Subject};
use crate::tool::{ASK, SMALL};
use crate::upstream::Upstream;

pub async fn print(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    let rows = [
        ("a flood of asks", Call::legacy("flood.prose.1000000000").to("stdio"), Setup::Throttled),
        ("asks with no rate limit", Call::modern(ASK).to("other"), Setup::Default),
        ("asks on a slow disk", Call::modern(ASK).to("other"), Setup::SlowDisk),
    ];
    for (name, trouble, setup) in rows.into_iter().filter(|(name, _, setup)| table.can_run(name, *setup)) {
        // The calls wait for one another, so a rare stall would hide from the p99.
        let mut slowest = Duration::ZERO;
        let p99 = in_turn(async |which| {
            let (assent, is_disturbed) = (Subject::assent(upstream, setup).await?, which == 1);
            let latencies = tokio::select! {
                latencies = latencies(&assent, setup) => latencies?,
                ended = disturb(&assent, trouble), if is_disturbed => return ended.and(Err("the trouble ended".into())),
            };
            if is_disturbed {
                if assent.site.count(&["receipts", "list", "--json", "--limit", "1"])? == 0 {
                    return Err("the trouble made no ask".into());
                }
                slowest = latencies.iter().copied().fold(slowest, Duration::max);
            }
            Ok(percentile(99, latencies))
        })
        .await?;
        table.compare(name, p99, &["2 ×", &time(slowest)]);
    }
    Ok(())
}

async fn latencies(assent: &Subject, setup: Setup) -> Result<Vec<Duration>> {
    let mut host = Host::connect(assent.address, Call::modern(SMALL), CONNECTIONS).await?;
    // Making a ledger takes several syncs.
    host.run(if setup == Setup::SlowDisk { WARM_UP * 10 } else { WARM_UP }).await?;
    host.run(SAMPLE).await
}

async fn disturb(assent: &Subject, call: Call) -> Result<()> {
    if call.is_modern {
        Host::connect(assent.address, call, CONNECTIONS).await?.run(Duration::from_mins(1)).await?;
    } else {
        let mut host = Host::connect(assent.address, call, 1).await?;
        host.open_streams().await?.pop().ok_or("no stream")?.collect().await?;
    }
    Ok(())
}
