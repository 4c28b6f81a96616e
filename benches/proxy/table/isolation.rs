//! What trouble with one server, or with the disk, does to another server's pass-through.

use std::time::Duration;

use http_body_util::BodyExt;

use super::{SAMPLE, Table, WARM_UP, in_turn, percentile};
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
    for (name, trouble, setup) in rows.into_iter().filter(|(name, ..)| table.wants(name)) {
        let p99 = in_turn(async |which| {
            let assent = Subject::assent(upstream, setup).await?;
            tokio::select! {
                p99 = p99(&assent, setup) => p99,
                ended = disturb(&assent, trouble), if which == 1 => ended.and(Err("the trouble ended".into())),
            }
        });
        table.compare(name, p99.await?, &["2 ×"]);
    }
    Ok(())
}

async fn p99(assent: &Subject, setup: Setup) -> Result<Duration> {
    let mut host = Host::connect(assent.address, Call::legacy(SMALL), CONNECTIONS).await?;
    // Making a ledger takes several syncs.
    host.run(if setup == Setup::SlowDisk { WARM_UP * 6 } else { WARM_UP }).await?;
    Ok(percentile(99, host.run(SAMPLE).await?))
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
