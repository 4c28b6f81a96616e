//! Replicas whose database is a network away. What counts there is round trips, and not CPU.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio_postgres::{Client, NoTls};
use url::Url;

use super::{Table, percentile, time};
use crate::host::{Call, Host};
use crate::subject::{POSTGRES, Setup, Site, Subject, pin_self};
use crate::tool::{ASK, SMALL};
use crate::upstream::Upstream;
use crate::{Result, distance, subject};

const REPLICAS: usize = 3;
const CALLERS: usize = 48;
/// Long enough for every statement to have been prepared on every connection.
const WARM_UP: Duration = Duration::from_secs(2);
const SAMPLE: Duration = Duration::from_secs(4);
/// As a managed database is away, and far enough that two cores are not the limit.
const DELAYS: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(10)];

pub async fn print(upstream: &Upstream, busy: &Table<'_>, alone: &Table<'_>) -> Result<()> {
    // The replicas, the database, the relay and the load all share both cores, so these tables come last.
    pin_self(subject::BOTH_CORES)?;
    let rows = [
        ("whole asks", Call::modern(ASK), Setup::Default, "2"),
        ("both stages by webhook", Call::modern(ASK), Setup::Approved, "0.6"),
        ("governed calls", Call::modern(SMALL), Setup::Governed, "4"),
    ];
    for (name, call, setup, goal) in rows {
        if !busy.can_run(name, Setup::Postgres) {
            continue;
        }
        for delay in DELAYS {
            let fleet = Fleet::start(upstream, setup, REPLICAS, delay).await?;
            let (latencies, took) = fleet.load(call, CALLERS / REPLICAS).await?;
            let each = took / u32::try_from(latencies.len())?;
            let per_second = format!("{:.0}", 1.0 / each.as_secs_f64());
            let per_trip = format!("{:.2}", fleet.round_trip.div_duration_f64(each));
            busy.row(name, &[&time(fleet.round_trip), &per_second, &per_trip, goal]);
        }
    }
    let rows = [
        ("an ask, modern", Call::modern(ASK), Setup::Default, "8"),
        ("an ask, legacy", Call::legacy(ASK), Setup::Default, "8"),
        ("a governed call", Call::modern(SMALL), Setup::Governed, ""),
    ];
    for (name, call, setup, goal) in rows {
        if alone.can_run(name, Setup::Postgres) {
            let fleet = Fleet::start(upstream, setup, 1, DELAYS[1]).await?;
            let (latencies, _) = fleet.load(call, 1).await?;
            alone.compare(name, [fleet.round_trip, percentile(50, latencies)], &[goal]);
        }
    }
    Ok(())
}

struct Fleet {
    replicas: Vec<Subject>,
    /// That of an empty query, through the relay.
    round_trip: Duration,
}

impl Fleet {
    /// The replicas share a new database.
    async fn start(upstream: &Upstream, setup: Setup, replicas: usize, delay: Duration) -> Result<Self> {
        let mut url: Url = std::env::var(POSTGRES)?.parse()?;
        let name = format!("fleet_{:016x}", rand::random::<u64>());
        connect(&url).await?.batch_execute(&format!("CREATE DATABASE {name}")).await?;
        let server = *url.socket_addrs(|| Some(5432))?.first().ok_or("the database has no address")?;
        url.set_port(Some(distance::relay(server, delay)?.port()))
            .map_err(|()| "the database has no host")?;
        url.set_path(&name);
        url.set_query(Some("sslmode=disable"));

        let (client, mut trips) = (connect(&url).await?, Vec::new());
        for _ in 0..21 {
            let began = Instant::now();
            client.batch_execute("").await?;
            trips.push(began.elapsed());
        }
        let mut fleet = Self { replicas: Vec::new(), round_trip: percentile(50, trips) };
        for _ in 0..replicas {
            fleet.replicas.push(Subject::serve(Site::replica(upstream, setup, url.as_str())?).await?);
        }
        Ok(fleet)
    }

    /// Has that many callers at each replica. Returns how long each call took, and how long all did.
    async fn load(&self, call: Call, callers: usize) -> Result<(Vec<Duration>, Duration)> {
        let connecting = self.replicas.iter().map(|replica| Host::connect(replica.address, call, callers));
        let mut hosts = try_join_all(connecting).await?;
        try_join_all(hosts.iter_mut().map(|host| host.run(WARM_UP))).await?;
        let began = Instant::now();
        let latencies = try_join_all(hosts.iter_mut().map(|host| host.run(SAMPLE))).await?;
        Ok((latencies.concat(), began.elapsed()))
    }
}

async fn connect(url: &Url) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url.as_str(), NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}
