//! What assent costs while nothing moves.

use std::time::Duration;

use tokio::time::sleep;

use super::Table;
use crate::Result;
use crate::host::{Call, Host};
use crate::subject::{Setup, Subject};
use crate::tool::SMALL;
use crate::upstream::Upstream;

const MANY: u16 = 10_000;
/// Long enough for start-up's own work to end.
const SETTLE: Duration = Duration::from_secs(3);
const WATCH: Duration = Duration::from_secs(10);

pub async fn print(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    if table.wants("idle memory") {
        for (name, setup, goal) in [
            ("idle memory", Setup::Installed, "16 MiB, 3 of it heap and stacks"),
            ("the same, fresh from the linker", Setup::Default, ""),
        ] {
            let assent = Subject::assent(upstream, setup).await?;
            Host::connect(assent.address, Call::legacy(SMALL), 1).await?.run(Duration::ZERO).await?;
            sleep(SETTLE).await;
            let mib = |field| assent.memory_kib(field).map(|kib| kib / 1024.0);
            let memory = format!("{:.1} MiB, {:.1} of it heap and stacks", mib("VmRSS:")?, mib("RssAnon:")?);
            table.row(name, &[&memory, goal]);
        }
    }
    if table.wants("idle streams") {
        let assent = Subject::assent(upstream, Setup::Default).await?;
        sleep(SETTLE).await;
        let before = assent.memory_kib("VmRSS:")?;
        // A stream takes two descriptors, here and in assent.
        let room = rlimit::increase_nofile_limit(u64::MAX)?.saturating_sub(200) / 2;
        let streams = u16::try_from(room.min(MANY.into()))?;
        let mut host = Host::connect(assent.address, Call::modern("idle"), streams.into()).await?;
        let _streams = host.open_streams().await?;
        sleep(SETTLE).await;
        let each = (assent.memory_kib("VmRSS:")? - before) / f64::from(streams);
        table.row(&format!("each of {streams} idle streams"), &[&format!("{each:.1} KiB"), "32 KiB"]);
    }
    if table.wants("waiting approvals") {
        let assent = Subject::assent(upstream, Setup::Queued).await?;
        sleep(SETTLE).await;
        table.row("CPU with no waiting approvals", &[&share_of_core(&assent).await?, ""]);
        let mut host =
            Host::connect(assent.address, Call::legacy("flood.prose.10000").to("stdio"), 1).await?;
        let _stream = host.open_streams().await?;
        while assent.site.count(&["approvals", "list", "--json"])? < MANY.into() {
            sleep(SETTLE).await;
        }
        sleep(SETTLE).await;
        table.row("CPU with 10,000 waiting approvals", &[&share_of_core(&assent).await?, "none"]);
    }
    Ok(())
}

async fn share_of_core(assent: &Subject) -> Result<String> {
    let before = assent.cpu_time()?;
    sleep(WATCH).await;
    Ok(format!("{:.3} %", 100.0 * assent.cpu_time()?.saturating_sub(before).div_duration_f64(WATCH)))
}
