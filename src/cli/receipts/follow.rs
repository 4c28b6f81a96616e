//! `assent receipts export --follow`, once it has printed the receipts that there were.

use std::time::Duration;

use super::pages::PAGE;
use crate::cli::outcome::Result;
use crate::cli::output;
use crate::ledger::{Checkpoint, Ledger, Receipt, Tx};

const EVERY: Duration = Duration::from_millis(200);
/// How long it waits for a database that is away.
const PATIENCE: Duration = Duration::from_mins(5);

/// Prints what comes after `last`. What it prints is one unbroken chain, so it fails where the ledger's is not.
pub async fn run(ledger: &Ledger, mut last: Checkpoint) -> Result {
    loop {
        let read = move |tx: &Tx<'_>| Ok((tx.head()?, tx.receipts(last.seq + 1..=u64::MAX, PAGE)?));
        let (head, page) = ledger.read_patiently(PATIENCE, read).await?;
        let follows_on = match page.first() {
            Some(next) => next.prev_hash == last.hash.to_string(),
            None => head == last,
        };
        if !follows_on {
            let why = "it was restored, altered or purged meanwhile";
            return Err(format!("the chain no longer follows on from receipt {}: {why}", last.seq).into());
        }
        output::json_lines(page.iter().map(Receipt::to_json))?;
        if let Some(newest) = page.last() {
            last = Checkpoint { seq: newest.seq, hash: newest.hash.parse()? };
        }
        if page.len() < PAGE {
            tokio::time::sleep(EVERY).await;
        }
    }
}
