//! `assent inbox`

use std::process::{ExitCode, Stdio};

use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::sidecar::Sidecar;
use super::{Context, Result, output};

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else if cfg!(windows) {
    "explorer"
} else {
    "xdg-open"
};

#[derive(clap::Args)]
pub struct Args {
    /// Open the inbox in a browser, signed in as the admin. `BROWSER` names the program.
    #[arg(long)]
    open: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result {
    let sidecar = Sidecar::open(context)?;
    let (address, admin) = sidecar.open_admin(CancellationToken::new()).await?;
    sidecar.start(Some(address), || ())?;
    if args.open {
        let url = admin.sign_in_url();
        output::say(format_args!(
            "If no browser opens, this link signs one in, once and within two minutes:\n{url}"
        ))?;
        open(&url);
    }
    sidecar.gate.stopping().cancelled().await;
    Ok(ExitCode::SUCCESS)
}

fn open(url: &str) {
    let program =
        std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or_else(|| OPENER.into());
    let started = Command::new(&program)
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    if let Err(error) = started {
        tracing::warn!("cannot start {}: {error}", program.display());
    }
}
