//! `assent run`: the latency that it adds, and how soon it passes its first call.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;

use super::{SAMPLE, Table, in_turn, percentile};
use crate::host::{self, Call, Host};
use crate::subject::{Setup, Site, Subject, pinned};
use crate::tool::{ASK, SMALL, Tool};
use crate::upstream::Upstream;
use crate::{Result, stdio_server};

pub async fn print(upstream: &Upstream, table: &Table<'_>) -> Result<()> {
    let (site, server) = (Site::new(upstream, Setup::Default)?, std::env::current_exe()?);
    let rows = [
        ("latency added to 200 B, against two `cat`s", SMALL, "2 ×"),
        ("the same for a 1 MiB reply", "reply.prose.1048576", "2 ×"),
        ("the same for a whole ask, with two syncs", ASK, ""),
    ];
    for (name, tool, goal) in rows.into_iter().filter(|(name, ..)| table.wants(name)) {
        let times = in_turn(async |which| {
            let shell = |script| {
                let mut command = pinned("sh");
                command.args(["-c", script]).arg(&server).arg(stdio_server::ARGUMENT);
                command
            };
            let command = match which {
                0 => shell(r#""$0" "$1""#),
                1 => shell(r#"cat | "$0" "$1" | cat"#),
                _ => site.assent(&["run", "stdio"]),
            };
            Pipes::open(command)?.latency(Call::legacy(tool))
        });
        let [direct, cats, assent] = times.await?;
        table.compare(name, [cats, assent].map(|time| time.saturating_sub(direct)), &[goal]);
    }
    let name = "start-up to the first reply, against nginx";
    if table.wants(name) {
        Pipes::open(site.assent(&["run", "stdio"]))?.latency(Call::legacy(ASK))?;
        let times = in_turn(async |which| {
            if which == 0 {
                let nginx = Subject::nginx(upstream, false).await?;
                let _initialized = Host::connect(nginx.address, Call::legacy(SMALL), 1).await?;
                return Ok(nginx.began.elapsed());
            }
            let command = site.assent(&["run", "http"]);
            spawn_blocking(|| Ok(Pipes::open(command)?.started_in)).await?
        });
        table.compare(name, times.await?, &["3 ×"]);
    }
    Ok(())
}

/// A host on stdio.
struct Pipes {
    child: Child,
    output: BufReader<ChildStdout>,
    line: Vec<u8>,
    /// From the command's start to its reply to `initialize`.
    started_in: Duration,
}

impl Pipes {
    fn open(mut command: Command) -> Result<Self> {
        let began = Instant::now();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::with_capacity(64 << 10, child.stdout.take().ok_or("no stdout")?);
        let mut pipes = Self { child, output, line: Vec::new(), started_in: Duration::ZERO };
        pipes.exchange(&host::initialize())?;
        pipes.started_in = began.elapsed();
        if !pipes.line.starts_with(br#"{"jsonrpc":"2.0","id":0,"result""#) {
            return Err(host::wrong(&pipes.line).into());
        }
        Ok(pipes)
    }

    fn exchange(&mut self, message: &[u8]) -> Result<()> {
        self.child.stdin.as_mut().ok_or("no stdin")?.write_all(&[message, b"\n"].concat())?;
        self.line.clear();
        Ok(self.output.read_until(b'\n', &mut self.line).map(drop)?)
    }

    /// The median, of one call at a time.
    fn latency(&mut self, call: Call) -> Result<Duration> {
        let (tool, request) = (Tool::named(call.tool), call.request(1, None));
        let (end, expected, mut latencies) = (Instant::now() + SAMPLE, tool.response("1") + "\n", Vec::new());
        while Instant::now() < end {
            let began = Instant::now();
            self.exchange(&request)?;
            if tool.action == "ask" {
                self.exchange(&call.answer(&self.line)?)?;
            }
            latencies.push(began.elapsed());
            if self.line != expected.as_bytes() {
                return Err(host::wrong(&self.line).into());
            }
        }
        Ok(percentile(50, latencies))
    }
}

impl Drop for Pipes {
    fn drop(&mut self) {
        // Waiting closes its stdin, which ends it.
        drop(self.child.wait());
    }
}
