//! A fresh PostgreSQL database for one test. The gate's unit tests use it too.

use url::Url;

/// Set to a server's URL, it moves every test's ledger to a database there.
const VARIABLE: &str = "ASSENT_TEST_POSTGRES";

/// It is removed when dropped.
pub struct Database {
    server: Url,
    name: String,
}

impl Database {
    /// `None` means that the tests run on SQLite.
    pub fn from_env() -> Option<Self> {
        let server = std::env::var(VARIABLE).ok()?.parse().expect("a URL such as postgres://user@127.0.0.1");
        let name = format!("assent_test_{:016x}", rand::random::<u64>());
        execute(&server, &format!("CREATE DATABASE {name}")).unwrap();
        Some(Self { server, name })
    }

    pub fn url(&self) -> Url {
        let mut url = self.server.clone();
        url.set_path(&self.name);
        url
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        drop(execute(&self.server, &format!("DROP DATABASE {} WITH (FORCE)", self.name)));
    }
}

/// Blocks, on a thread of its own, so that it works in a `drop` and on a paused clock.
pub fn execute(url: &Url, sql: &str) -> Result<(), tokio_postgres::Error> {
    let run = async {
        let (client, connection) = tokio_postgres::connect(url.as_str(), tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        client.batch_execute(sql).await
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::scope(|scope| scope.spawn(|| runtime().block_on(run)).join().unwrap())
}
