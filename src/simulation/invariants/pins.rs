//! The part of guarantee 7 that pins and hidden tools add: some calls have no consent, whoever approves them.

use super::{Evidence, Verdict, digest, ensure};
use crate::ledger::ReceiptEvent;
use crate::simulation::catalog::{HIDDEN, definition};
use crate::simulation::history::{Row, Seen};

pub fn no_call_passes_one(all: &Evidence<'_>) -> Verdict {
    for row in all.rows_of(ReceiptEvent::Called) {
        let (id, tool) = (&row.receipt.id, row.detail.tool.as_deref().unwrap_or_default());
        ensure!(tool != HIDDEN, "{id} calls a hidden tool");
        if !all.policy(row.server()).pins {
            continue;
        }
        let pins = pins_before(all, row);
        let is_accepted = |pin: &&Row| pin.event == ReceiptEvent::ToolAccepted;
        ensure!(pins.iter().skip(1).all(is_accepted), "{tool} was pinned anew, and not by a person");
        let pinned = pins.last().and_then(|pin| pin.receipt.digest.clone());
        let mut listed = listed_versions(all, row).filter_map(|version| definition(tool, version));
        ensure!(
            listed.any(|listed| Some(digest(&listed)) == pinned),
            "{id} calls a tool that is not as pinned"
        );
    }
    Ok(())
}

/// The receipts that have pinned the tool of this call, oldest first.
fn pins_before<'a>(all: &Evidence<'a>, call: &Row) -> Vec<&'a Row> {
    let is_its_pin = |row: &&Row| {
        matches!(row.event, ReceiptEvent::ToolPinned | ReceiptEvent::ToolAccepted)
            && row.server() == call.server()
            && row.detail.tool == call.detail.tool
    };
    all.rows.iter().take_while(|row| row.seq < call.seq).filter(is_its_pin).collect()
}

/// The versions of the server's catalog that the ledger may have had at this receipt.
fn listed_versions(all: &Evidence<'_>, row: &Row) -> impl Iterator<Item = u64> {
    let (mut oldest, mut newest) = (0, 0);
    for (_, seen) in all.moments().take_while(|(durable, _)| *durable < row.seq) {
        match seen {
            Seen::CatalogKnown { server, version } if *server == row.server() => oldest = *version,
            Seen::CatalogChanged { server, version } if *server == row.server() => newest = *version,
            _ => {}
        }
    }
    oldest..=newest
}
