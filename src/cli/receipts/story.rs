//! `assent receipts show`

use std::io;
use std::process::ExitCode;

use crate::approval::ApprovalView;
use crate::cli::context::{Context, Handles};
use crate::cli::ids;
use crate::cli::outcome::Result;
use crate::cli::output::{self, Format, say};
use crate::cli::route::words;
use crate::ledger::{self, Receipt, ReceiptEvent, Tx};
use crate::text::Visible;
use crate::wire::splice;

/// What is the same for all the receipts of one ask, and so is printed once.
const SHARED: [&str; 8] = ["ask", "kind", "tool", "server", "principal", "session", "digest", "config"];
/// What is in a receipt's heading, or only of use to `verify`.
const UNLISTED: [&str; 7] = ["id", "seq", "time", "event", "prev_hash", "hash", "signature"];

pub async fn run(id: String, format: Format, context: &mut Context) -> Result {
    let (_, Handles { ledger, .. }) = context.open()?;
    let id = ids::whole_of_story(&ledger, &id).await?;
    let unknown = format!("no receipt, ask or approval has the id {id}");
    let read = ledger.read(move |tx| {
        let receipts = tx.story(&id)?;
        Ok((reviewed(tx, &receipts)?, receipts))
    });
    let (reviewed, receipts) = read.await?;
    let first = receipts.first().ok_or(unknown)?;
    if format.json {
        output::json_lines(receipts.iter().map(Receipt::to_json))?;
        return Ok(ExitCode::SUCCESS);
    }
    output::fields(&members(first, |key| SHARED.contains(&key)))?;
    receipts.iter().try_for_each(print_receipt)?;
    for (title, view) in reviewed.views {
        match view.transcript() {
            erased if erased.is_empty() => say(format!("\n{title} is not kept."))?,
            transcript => say(format!("\n{title}:\n{}", transcript.trim_end()))?,
        }
    }
    if reviewed.faults.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(reviewed.faults.join("; ").into()) }
}

fn print_receipt(receipt: &Receipt) -> io::Result<()> {
    let Receipt { seq, id, time, event, .. } = receipt;
    say(format!("\n{}", Visible::line(&format!("{time}  {event}  (receipt {seq}, {id})"), 200)))?;
    let mut fields = members(receipt, |key| !SHARED.contains(&key) && !UNLISTED.contains(&key));
    if let Some(route) = receipt.detail().routing {
        fields.retain(|(key, _)| key != "routing");
        fields.extend(words::candidates(&route).map(|text| ("candidate".to_owned(), text)));
    }
    output::fields(&fields)
}

/// The receipt's members as text, with one for each item of a list.
fn members(receipt: &Receipt, is_wanted: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    let json = receipt.to_json();
    let mut members = Vec::new();
    for (key, value) in splice::members(json.as_bytes()) {
        let values = if value.starts_with(b"[") { splice::items(value) } else { vec![value] };
        for value in values.into_iter().filter(|value| is_wanted(&key) && *value != b"null") {
            let text = match (&*key, receipt.detail().cause) {
                ("cause", Some(cause)) => cause.to_string(),
                _ => serde_json::from_slice(value).unwrap_or_else(|_| String::from_utf8_lossy(value).into()),
            };
            members.push((key.to_string(), text));
        }
    }
    members
}

#[derive(Default)]
struct Reviewed {
    /// What reviewers saw and what they wrote, each with a title.
    views: Vec<(String, ApprovalView)>,
    /// Why some of that cannot be shown.
    faults: Vec<String>,
}

fn reviewed(tx: &Tx<'_>, receipts: &[Receipt]) -> ledger::Result<Reviewed> {
    let Reviewed { mut views, mut faults } = Reviewed::default();
    let requested = receipts.iter().filter(|receipt| receipt.event == ReceiptEvent::ReviewRequested.name());
    for id in requested.filter_map(|receipt| receipt.detail().approval) {
        let Some(approval) = tx.approval(&id)? else { continue };
        let mut view = ApprovalView::load(tx, approval.clone())?;
        if approval.is_altered() || view.approval.warnings != approval.warnings {
            faults.extend(view.approval.warnings.first().map(|why| format!("{id}: {why}")));
            continue;
        }
        if !views.is_empty() {
            // The request has been shown already.
            view.request = None;
        }
        views.push((format!("The {} that was reviewed", approval.phase), view));
        if let Some(edit) = ApprovalView::of_edit(tx, approval)? {
            views.push((format!("The {} as it was edited", edit.approval.phase), edit));
        }
    }
    Ok(Reviewed { views, faults })
}
