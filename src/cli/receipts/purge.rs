//! `assent receipts purge`

use std::path::PathBuf;
use std::process::ExitCode;

use super::verify::read_checkpoint;
use crate::cli::context::{Context, Handles, actor};
use crate::cli::outcome::Result;
use crate::cli::output::say;
use crate::config::{Keep, Period};
use crate::ledger::PurgeOrder;
use crate::text::count;

#[derive(clap::Args)]
pub struct Args {
    /// How long the ledger is to keep receipts, such as 90d. Older ones are removed now, by this machine's clock.
    #[arg(long, value_parser = keep, value_name = "TIME")]
    keep: Period,
    /// In a signed ledger, it vouches for the age of the receipts from before the key, up to this checkpoint.
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

fn keep(text: &str) -> Result<Period, &'static str> {
    let keep: Period = text.parse()?;
    if keep.0 < Keep::SHORTEST { Err(Keep::TOO_SHORT) } else { Ok(keep) }
}

pub async fn run(Args { keep, checkpoint }: Args, context: &mut Context) -> Result {
    let checkpoint = checkpoint.as_deref().map(read_checkpoint).transpose()?;
    let (config, Handles { ledger, clock, .. }) = context.open()?;
    let now = clock.now();
    let mut receipts = 0;
    loop {
        let order = PurgeOrder { actor: actor(), keep, checkpoint };
        let purged = ledger.write(move |tx| tx.purge_for(&order, now)).await?;
        if let Some(broken) = purged.broken {
            return Err(format!("old receipts are kept, because the chain is broken: {broken}").into());
        }
        receipts += purged.receipts;
        if !purged.has_more {
            break;
        }
    }
    say(format!(
        "Purged {}. The ledger now keeps receipts for {keep}.",
        count(receipts.try_into()?, "receipt")
    ))?;
    let configured = config.settings.ledger.keep.receipts;
    if configured.0 > keep.0 {
        say(format!(
            "A process with this config raises that to {configured} again; see `ledger.keep.receipts`."
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
