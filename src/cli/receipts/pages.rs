//! Reading a long stretch of the chain.

use std::ops::RangeInclusive;

use crate::cli::outcome::Result;
use crate::ledger::{Ledger, Receipt};

/// How many receipts are in memory at once.
pub const PAGE: usize = 1000;

/// Reads a page at a time, so that a slow reader of the output holds no snapshot of the ledger open.
pub async fn each_page(
    ledger: &Ledger,
    seqs: Option<RangeInclusive<u64>>,
    mut visit: impl AsyncFnMut(&[Receipt]) -> Result<()>,
) -> Result<()> {
    let mut rest = seqs;
    while let Some((next, last)) = rest.filter(|rest| !rest.is_empty()).map(RangeInclusive::into_inner) {
        let read = ledger.read(move |tx| Ok((tx.receipts(0..=next, 1)?, tx.receipts(next..=last, PAGE)?)));
        let (earlier, page) = read.await?;
        if earlier.is_empty() && next > 0 {
            return Err(format!("receipt {next} was purged while the receipts were being read").into());
        }
        visit(&page).await?;
        rest = page.last().map(|receipt| receipt.seq + 1..=last);
    }
    Ok(())
}
