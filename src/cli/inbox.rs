//! `assent inbox`

use std::process::ExitCode;

use tokio_util::sync::CancellationToken;

use super::sidecar::Sidecar;
use super::{Context, Result};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, context: &mut Context) -> Result {
    let sidecar = Sidecar::open(context)?;
    let (address, _) = sidecar.open_admin(CancellationToken::new()).await?;
    sidecar.start(Some(address), || ())?;
    sidecar.gate.stopping().cancelled().await;
    Ok(ExitCode::SUCCESS)
}
