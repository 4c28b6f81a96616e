//! `assent receipts`

use std::process::ExitCode;

use super::{Context, Result, output};
use crate::ledger::{Event, Receipt, ReceiptFilter};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the newest receipts, oldest first.
    List {
        #[arg(long)]
        server: Option<String>,
        #[arg(long)]
        event: Option<Event>,
        #[arg(long, default_value_t = 50)]
        limit: usize,
        /// Print JSON Lines.
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(command: Command, context: &mut Context) -> Result {
    let (_, gate) = context.open()?;
    let Command::List { server, event, limit, json } = command;
    let receipts = gate
        .ledger()
        .read(move |tx| tx.latest_receipts(&ReceiptFilter { server, event, before: None, limit }))
        .await?;
    if json {
        output::json_lines(receipts.iter().map(Receipt::to_json))?;
    } else {
        let row = |receipt: Receipt| {
            let detail = receipt.detail();
            [
                receipt.id,
                receipt.time,
                receipt.server.unwrap_or_default(),
                receipt.event,
                detail.message.or(detail.summary).unwrap_or_default(),
            ]
        };
        output::table(
            ["ID", "TIME", "SERVER", "EVENT", "DETAIL"],
            receipts.into_iter().map(row),
            "There are no receipts yet.",
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
