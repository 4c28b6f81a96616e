//! The two proxies as processes, and what they have used.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use crate::Result;

const PROXY_CORE: &str = "0";
const LOAD_CORE: &str = "1";

pub struct Subject {
    pub address: SocketAddr,
    process: Child,
    _folder: TempDir,
}

pub fn pin_to_load_core() -> Result<()> {
    let pinned = Command::new("taskset")
        .args(["-acp", LOAD_CORE, &std::process::id().to_string()])
        .stdout(Stdio::null())
        .status();
    pinned
        .is_ok_and(|status| status.success())
        .then_some(())
        .ok_or_else(|| "this needs `taskset` and two cores".into())
}

impl Subject {
    /// One worker with upstream keep-alive. It reads no JSON, and writes no log and no temporary file.
    pub async fn nginx(upstream: SocketAddr) -> Result<Self> {
        let nginx = which::which("nginx")
            .or_else(|_| which::which("/usr/sbin/nginx"))
            .map_err(|_| "this needs `nginx`")?;
        let (folder, address) = (Self::folder()?, free_address()?);
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
             http {{ access_log off; keepalive_requests 1000000000; {paths}
               upstream mcp {{ server {upstream}; keepalive 64; keepalive_requests 1000000000; }}
               server {{ listen {address}; location / {{
                 proxy_pass http://mcp; proxy_http_version 1.1; proxy_set_header Connection \"\";
                 proxy_buffers 16 64k; proxy_buffer_size 64k; proxy_max_temp_file_size 0; }} }} }}"
        );
        fs::write(folder.path().join("nginx.conf"), config)?;
        let mut command = Command::new("taskset");
        command
            .args(["-c", PROXY_CORE])
            .arg(nginx)
            .args(["-c", "nginx.conf", "-e", "stderr", "-p"])
            .arg(folder.path());
        Self::start(command, address, folder).await
    }

    /// The default config, but for a rate and budgets that the benchmark cannot exhaust.
    pub async fn assent(upstream: SocketAddr) -> Result<Self> {
        let (folder, address) = (Self::folder()?, free_address()?);
        let plenty = json!({ "tokens": 1_000_000_000_000_u64 });
        let config = json!({
            "listen": address,
            "admin": { "listen": "127.0.0.1:0" },
            "ledger": { "url": "ledger.db" },
            "servers": {
                "http": { "url": format!("http://{upstream}/mcp") },
                "stdio": { "command": std::env::current_exe()?, "args": ["stdio-server"] },
            },
            "policy": { "sampling": { "rate": "1000000/s" }, "budgets": { "session": plenty, "day": plenty } },
        });
        let file = folder.path().join("assent.yaml");
        fs::write(&file, config.to_string())?;
        let mut command = Command::new("taskset");
        command
            .args(["-c", PROXY_CORE, env!("CARGO_BIN_EXE_assent"), "serve", "--log", "warn", "--config"])
            .arg(file);
        Self::start(command, address, folder).await
    }

    /// Beside the build, so that the ledger is on a real disk.
    fn folder() -> Result<TempDir> {
        Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
    }

    async fn start(mut command: Command, address: SocketAddr, folder: TempDir) -> Result<Self> {
        let subject = Self { address, process: command.spawn()?, _folder: folder };
        for _ in 0..100 {
            tokio::time::sleep(Duration::from_millis(100)).await;
            if tokio::net::TcpStream::connect(address).await.is_ok() {
                return Ok(subject);
            }
        }
        Err(format!("{command:?} did not start").into())
    }

    /// Of all its threads, in user and kernel mode, and without its children.
    pub fn cpu_time(&self) -> Result<Duration> {
        let mut nanos = 0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.process.id()))? {
            nanos += fs::read_to_string(thread?.path().join("schedstat"))?
                .split(' ')
                .next()
                .unwrap_or_default()
                .parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanos))
    }

    pub fn resident_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))
            .ok_or("no VmRSS")?;
        Ok(kib.trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        drop(self.process.kill().and_then(|()| self.process.wait()));
    }
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}
