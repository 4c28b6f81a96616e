//! The two proxies as processes, and what they have used.

use std::ffi::OsStr;
use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::upstream::Upstream;
use crate::{Result, stdio_server};

const BINARY: &str = env!("CARGO_BIN_EXE_assent");
pub const POSTGRES: &str = "ASSENT_TEST_POSTGRES";
const PROXY_CORE: &str = "0";
pub const LOAD_CORE: &str = "1";
pub const BOTH_CORES: &str = "0,1";
pub const ADMIN_TOKEN: &str = "a-token-for-the-benchmark-alone";

pub fn pin_self(cores: &str) -> Result<()> {
    let own = std::process::id().to_string();
    let pinned = Command::new("taskset").args(["-acp", cores, &own]).stdout(Stdio::null()).status();
    if pinned.is_ok_and(|status| status.success()) {
        Ok(())
    } else {
        Err("this needs `taskset` and two cores".into())
    }
}

/// `program`, on the proxy's core.
pub fn pinned(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", PROXY_CORE]).arg(program);
    command
}

/// How assent's config differs from the default one, beyond rates and budgets that the load cannot exhaust.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setup {
    Default,
    /// The binary is read from the disk, as after a boot. Of a file that was just written, Linux maps larger pieces.
    Installed,
    /// Even the rates are the default ones.
    Throttled,
    /// A webhook approves both stages in its reply.
    Approved,
    /// A webhook takes each approval, and nobody decides.
    Queued,
    /// Every built-in filter, ten patterns and three rules.
    Filtered,
    /// Every tool call is held to a rule on its arguments, and gets a receipt.
    Governed,
    /// The same, and a webhook approves each call in its reply.
    GovernedAndApproved,
    Provider,
    Traced,
    Postgres,
    /// Each sync of the ledger takes 200 ms.
    SlowDisk,
}

impl Setup {
    /// What it needs that this machine lacks.
    pub fn lacks(self) -> Option<&'static str> {
        match self {
            Self::Postgres if std::env::var_os(POSTGRES).is_none() => Some("`.ci/with-postgres`"),
            Self::SlowDisk if which::which("strace").is_err() => Some("`strace`"),
            _ => None,
        }
    }
}

/// A config and a ledger for assent.
pub struct Site {
    /// Beside the build, so that the ledger is on a real disk.
    folder: TempDir,
    address: SocketAddr,
    pub admin: SocketAddr,
    setup: Setup,
    collector: SocketAddr,
    /// The ledger that it shares with other replicas. Those are not held to one core.
    shared_ledger: Option<String>,
}

impl Site {
    pub fn new(upstream: &Upstream, setup: Setup) -> Result<Self> {
        Self::make(upstream, setup, None)
    }

    pub fn replica(upstream: &Upstream, setup: Setup, ledger: &str) -> Result<Self> {
        Self::make(upstream, setup, Some(ledger.to_owned()))
    }

    fn make(upstream: &Upstream, setup: Setup, shared_ledger: Option<String>) -> Result<Self> {
        let site = Self {
            shared_ledger,
            folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?,
            address: free_address()?,
            admin: free_address()?,
            setup,
            collector: upstream.plain,
        };
        fs::write(site.path().join("ca.pem"), &upstream.certificate)?;
        fs::write(site.path().join("assent.yaml"), site.config(upstream)?.to_string())?;
        if setup == Setup::Installed {
            let install =
                r#"cp "$0" assent && sync assent && dd if=assent iflag=nocache count=0 status=none"#;
            Command::new("sh").args(["-c", install, BINARY]).current_dir(site.path()).status()?;
        }
        Ok(site)
    }

    #[expect(clippy::indexing_slicing, reason = "a missing key is made")]
    fn config(&self, upstream: &Upstream) -> Result<Value> {
        let url = |path| format!("http://{}{path}", upstream.plain);
        let webhook =
            |path| json!({ "url": url(path), "secret": "whsec_YmVuY2htYXJrLWJlbmNobWFyay1iZW5jaG1hcms=" });
        let (plenty, often) = (json!({ "tokens": 1_u64 << 50 }), json!({ "rate": "1000000/s" }));
        let budgets =
            json!({ "loop": { "rounds": 100_000, "tokens": 1_u64 << 50 }, "session": plenty, "day": plenty });
        let mut config = json!({
            "listen": self.address,
            "admin": { "listen": self.admin, "token": ADMIN_TOKEN },
            "ledger": { "url": self.shared_ledger.as_deref().unwrap_or("ledger.db") },
            "servers": {
                "http": { "url": url("/mcp") },
                "other": { "url": url("/mcp") },
                "keyed": { "url": url("/mcp"), "headers": { "Authorization": "Bearer a-key-for-the-benchmark" } },
                "tls": { "url": format!("https://localhost:{}/mcp", upstream.tls.port()), "ca": "ca.pem" },
                "stdio": { "command": std::env::current_exe()?, "args": [stdio_server::ARGUMENT] },
            },
            "policy": { "sampling": often, "elicitation": often, "budgets": budgets },
        });
        match self.setup {
            Setup::Default | Setup::Installed | Setup::Traced | Setup::SlowDisk => {}
            Setup::Throttled => config["policy"] = json!({}),
            Setup::Approved => config["approvals"] = json!({ "webhook": webhook("/approve") }),
            Setup::Governed | Setup::GovernedAndApproved => {
                let rule = json!({ "when": "arguments.city.startsWith('Atlantis')", "then": "refuse" });
                config["policy"]["tools"] = json!({ "rules": [rule] });
                if self.setup == Setup::GovernedAndApproved {
                    config["policy"]["tools"]["review"] = json!(["*"]);
                    config["approvals"] = json!({ "webhook": webhook("/approve") });
                }
            }
            Setup::Queued => {
                config["approvals"] = json!({ "webhook": webhook("/queue") });
                config["limits"] = json!({ "open_asks": 10_000 });
            }
            Setup::Filtered => {
                let built_in =
                    ["email", "phone", "card"].map(|name| json!({ "builtin": name, "then": "redact" }));
                let own = (0..10).map(|n| json!({ "name": format!("p{n}"), "pattern": format!(r"SEC{n}-\d+"), "then": "refuse" }));
                config["policy"]["filters"] = built_in.into_iter().chain(own).collect();
                config["policy"]["rules"] = json!([
                    { "when": r#""shell" in tools"#, "then": "refuse" },
                    { "when": r#"kind == "sampling" && request.maxTokens > 2000"#, "then": "review" },
                    { "when": "warnings.size() > 0", "then": "review" },
                ]);
            }
            Setup::Provider => {
                config["providers"] = json!({ "local": { "kind": "openai", "base_url": url("/v1") } });
                config["models"] = json!([{ "name": "bench-1", "provider": "local", "tools": true, "context_window": 10_000_000 }]);
                config["policy"]["sampling"] =
                    json!({ "rate": "1000000/s", "answer_with": "provider", "review": [] });
            }
            Setup::Postgres => {
                config["ledger"]["url"] = format!("{}?sslmode=disable", std::env::var(POSTGRES)?).into();
            }
        }
        Ok(config)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn assent(&self, args: &[&str]) -> Command {
        const SLOW_SYNC: &str =
            "-D -f --seccomp-bpf -o /dev/null -e trace=fsync -e inject=fsync:delay_exit=200ms";
        let binary = if self.setup == Setup::Installed { "./assent" } else { BINARY };
        let program = if self.setup == Setup::SlowDisk { "strace" } else { binary };
        let mut command = if self.shared_ledger.is_some() { Command::new(program) } else { pinned(program) };
        match self.setup {
            Setup::SlowDisk => command.args(SLOW_SYNC.split(' ')).arg(binary).stderr(Stdio::null()),
            Setup::Traced => command.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", self.collector)),
            _ => &mut command,
        };
        command.args(["--log", "error", "--config", "assent.yaml"]).args(args).current_dir(self.path());
        command
    }

    /// How many lines a command prints.
    pub fn count(&self, args: &[&str]) -> Result<usize> {
        let output = self.assent(args).output()?;
        if !output.status.success() {
            return Err(format!("assent {}: {}", args.join(" "), output.status).into());
        }
        Ok(memchr::memchr_iter(b'\n', &output.stdout).count())
    }

    /// How many transactions have changed the SQLite ledger, by the counter in the index of its log.
    pub fn commits(&self) -> Result<u32> {
        let index = fs::read(self.path().join("ledger.db-shm"))?;
        Ok(u32::from_ne_bytes(index.get(8..12).ok_or("the log has no index")?.try_into()?))
    }
}

pub struct Subject {
    process: Child,
    pub address: SocketAddr,
    pub began: Instant,
    pub site: Site,
}

impl Subject {
    pub async fn assent(upstream: &Upstream, setup: Setup) -> Result<Self> {
        Self::serve(Site::new(upstream, setup)?).await
    }

    pub async fn serve(site: Site) -> Result<Self> {
        Self::start(site.assent(&["serve"]), site).await
    }

    /// One process with upstream keep-alive. It reads no JSON, and writes no log and no temporary file.
    pub async fn nginx(upstream: &Upstream, is_tls: bool) -> Result<Self> {
        let nginx = which::which("nginx").or_else(|_| which::which("/usr/sbin/nginx"));
        let site = Site::new(upstream, Setup::Default)?;
        let paths =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path tmp;"));
        let (scheme, upstream) = if is_tls { ("https", upstream.tls) } else { ("http", upstream.plain) };
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
             http {{ access_log off; keepalive_requests 1000000000; {}
               client_max_body_size 64m; client_body_buffer_size 8m;
               upstream mcp {{ server {upstream}; keepalive 64; keepalive_requests 1000000000; }}
               server {{ listen {}; location / {{
                 proxy_pass {scheme}://mcp; proxy_http_version 1.1; proxy_set_header Connection \"\";
                 proxy_buffering off; proxy_buffer_size 128k; proxy_buffers 4 128k; }} }} }}",
            paths.concat(),
            site.address,
        );
        fs::write(site.path().join("nginx.conf"), config)?;
        let mut command = pinned(nginx.map_err(|_| "this needs `nginx`")?);
        command.args(["-c", "nginx.conf", "-e", "stderr", "-p"]).arg(site.path());
        Self::start(command, site).await
    }

    async fn start(mut command: Command, site: Site) -> Result<Self> {
        let (began, address) = (Instant::now(), site.address);
        let mut subject = Self { process: command.spawn()?, address, began, site };
        // It spins, since start-up is timed and tokio's timers count in milliseconds.
        while tokio::net::TcpStream::connect(address).await.is_err() {
            if subject.process.try_wait()?.is_some() {
                return Err(format!("{command:?} did not start").into());
            }
        }
        Ok(subject)
    }

    /// Of all its threads, in user and kernel mode, and without its children.
    pub fn cpu_time(&self) -> Result<Duration> {
        let mut nanos = 0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.process.id()))? {
            let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanos += counts.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanos))
    }

    /// The CPU time that it takes, for each ask, to forget the flights that modern asks leave behind. That comes ten
    /// minutes after their end, so this brings their time forward.
    pub async fn clean_up_time(&self) -> Result<Duration> {
        let file = self.site.path().join("ledger.db");
        if !file.exists() {
            return Ok(Duration::ZERO);
        }
        let (ledger, before) = (rusqlite::Connection::open(file)?, self.cpu_time()?);
        ledger.busy_timeout(Duration::from_secs(5))?;
        let flights = ledger.execute("UPDATE flights SET deadline = 0", ())?;
        while ledger.query_row("SELECT EXISTS (SELECT 1 FROM flights)", (), |row| row.get(0))? {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(self.cpu_time()?.saturating_sub(before).checked_div(flights.try_into()?).unwrap_or_default())
    }

    pub fn memory_kib(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        Ok(kib.ok_or(field)?.trim().parse()?)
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
