//! `assent erase`

use std::process::ExitCode;
use std::time::Duration;

use super::context::{Context, Handles, actor};
use super::outcome::Result;
use super::output::{note, say};
use crate::config::Location;
use crate::ledger::Ledger;
use crate::text::Visible;

/// How often, and how many times, the write-ahead log is looked at. The ledger clears it once it has been left alone.
const PAUSE: Duration = Duration::from_millis(500);
const LOOKS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The principal, exactly as receipts name it.
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    principal: String,
}

pub async fn run(Args { principal }: Args, context: &mut Context) -> Result {
    let (config, Handles { gate, ledger, .. }) = context.open()?;
    let erasure = gate.erase(principal.as_str().into(), actor()).await?;
    say(format!("Erased {erasure}. The receipts stay."))?;
    if erasure.items == 0 && erasure.open_asks == 0 {
        note(format!("The ledger kept nothing of {}, so check the spelling.", Visible::name(&principal)));
    }
    match config.ledger {
        Location::File(_) => wait_for_log(&ledger).await?,
        Location::Postgres(_) => {
            note(
                "PostgreSQL's files hold deleted rows until it reuses them; `VACUUM FULL contents, flights` ends that.",
            );
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn wait_for_log(ledger: &Ledger) -> Result<()> {
    for _ in 0..LOOKS {
        if !ledger.read(|tx| Ok(tx.is_erasure_pending())).await? {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
    }
    Err("another program is reading the ledger, so its files still hold the content; close that, and erase again".into())
}
