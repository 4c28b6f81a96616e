//! A PostgreSQL server of the test's own, which it may stop and start. `initdb` and `pg_ctl` must be on `PATH`.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};

use tempfile::TempDir;

pub const PASSWORD: &str = "fleet-password";
/// PostgreSQL will not run as root, whose tests run it as `nobody`.
const NOBODY: u32 = 65534;

pub struct Cluster {
    folder: TempDir,
    user: u32,
    port: u16,
}

impl Cluster {
    /// With a certificate and its key, in PEM, it takes TLS connections only.
    pub async fn start(tls: Option<(String, String)>) -> Self {
        let folder = TempDir::new().unwrap();
        let user = Some(folder.path().metadata().unwrap().uid()).filter(|user| *user != 0).unwrap_or(NOBODY);
        std::os::unix::fs::chown(&folder, Some(user), None).unwrap();
        // Below the ports that the system hands out, so that nothing takes it while the server is stopped.
        let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let port = std::iter::repeat_with(|| rand::random_range(20_000..30_000)).find(is_free).unwrap();
        let cluster = Self { folder, user, port };
        cluster.write("password", PASSWORD);
        cluster
            .run("initdb", &["--username=assent", "--pwfile=password", "--encoding=UTF8", "--no-sync"])
            .await;
        let (kind, ssl) = if tls.is_some() { ("hostssl", "on") } else { ("host", "off") };
        cluster.write("data/pg_hba.conf", &format!("{kind} all all 127.0.0.1/32 scram-sha-256"));
        let settings = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off";
        cluster.write("data/postgresql.conf", &format!("{settings}\nport = {port}\nssl = {ssl}"));
        if let Some((certificate, key)) = tls {
            cluster.write("data/server.crt", &certificate);
            cluster.write("data/server.key", &key);
        }
        cluster.resume().await;
        cluster
    }

    pub fn url(&self) -> String {
        format!("postgres://assent:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// `fast` is an orderly shutdown, and `immediate` is like a crash.
    pub async fn stop(&self, mode: &str) {
        self.run("pg_ctl", &["stop", "--mode", mode]).await;
    }

    pub async fn resume(&self) {
        self.run("pg_ctl", &["start", "--log=log"]).await;
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        std::os::unix::fs::chown(&path, Some(self.user), None).unwrap();
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.folder).env("PGDATA", "data").env("LC_ALL", "C").uid(self.user);
        command
    }

    async fn run(&self, program: &str, args: &[&str]) {
        let output = tokio::process::Command::from(self.command(program, args)).output().await;
        let output: Output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
        let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        assert!(output.status.success(), "{output:?}\n{log}");
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.command("pg_ctl", &["stop", "--mode", "immediate"]).output());
    }
}
