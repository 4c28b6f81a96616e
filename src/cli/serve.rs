//! `assent serve`

use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::context::Context;
use super::outcome::Result;
use super::reload::Ports;
use super::server_args::ServerArgs;
use super::sidecar::{Sidecar, bind};
use crate::config::Upstream;
use crate::front::Proxy;
use crate::gate::Process;

/// How long the calls that outlast `limits.drain` get to be told so.
const CUT_OFF: Duration = Duration::from_secs(2);
const STOP_CHILDREN: Duration = Duration::from_secs(5);
/// Children inherit the limit, and some close every possible descriptor as they start, so it stays moderate.
const MAX_DESCRIPTORS: u64 = 65_536;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    ports: Ports,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn run(args: Args, context: &mut Context) -> Result {
    args.server.apply(&mut context.source)?;
    context.source.is_serving = true;
    let sidecar = Sidecar::open(context, Process::Sidecar, args.ports)?;
    let config = sidecar.config.load_full();
    if config.servers.is_empty() {
        return Err(
            "there is no server to serve; give `-- CMD…`, `--url URL`, or a config with `servers`".into()
        );
    }
    for server in config.servers.values() {
        // Children start on demand, so a slip in a command would otherwise show only at the first call.
        let Upstream::Command(command) = &server.upstream else { continue };
        match command.locate() {
            Err(why) if config.servers.len() == 1 => return Err(format!("{}: {why}", server.name).into()),
            Err(why) => tracing::error!(server = %server.name, "{why}"),
            Ok(_) => {}
        }
    }

    // A stream takes two descriptors, and the usual soft limit of 1,024 would allow some 500.
    drop(rlimit::increase_nofile_limit(MAX_DESCRIPTORS));
    let listener = bind(config.settings.listen, "`listen` or --port").await?;
    let admin_listener = bind(config.settings.admin.listen, "`admin.listen` or --admin-port").await?;
    let admin = sidecar.serve_admin(admin_listener).await?;
    let children = TaskTracker::new();
    let proxy = Proxy::new(sidecar.link_services(), children.clone());
    let reloaded = Arc::clone(&proxy);
    sidecar.start(Some(admin.address()), move || reloaded.refresh()).await?;
    for name in config.servers.keys() {
        tracing::info!("serving {name} at http://{}{}", listener.local_addr()?, Proxy::path_of(name));
    }

    let serving = tokio::spawn(Arc::clone(&proxy).serve(listener));
    sidecar.handles.gate.stopping().cancelled().await;
    tracing::info!("stopping: calls in review are handed over or parked, and other open calls may finish");
    drain(&sidecar, &proxy, serving).await;
    proxy.close();
    children.close();
    drop(timeout(STOP_CHILDREN, children.wait()).await);
    Ok(ExitCode::SUCCESS)
}

/// Waits for the open calls, and then for what they have left unfinished.
async fn drain(sidecar: &Sidecar, proxy: &Proxy, serving: JoinHandle<()>) {
    let mut drained = pin!(async {
        drop(serving.await);
        let unfinished = sidecar.handles.gate.unfinished();
        unfinished.close();
        unfinished.wait().await;
    });
    let patience = sidecar.config.load().settings.limits.drain;
    if timeout(patience.0, drained.as_mut()).await.is_err() {
        tracing::warn!(key = "limits.drain", "calls that were still open after {patience} were cut");
        proxy.cut_off();
        drop(timeout(CUT_OFF, drained).await);
    }
}
