//! The log lines about asks.

use crate::ledger::{Approval, Detail, LedgerError, NewReceipt, ReceiptEvent};
use crate::policy::Asker;
use crate::telemetry::Trace;
use crate::wire::{Reason, Refusal};

/// Asks fail closed. The cause goes to the log only, since it names local paths.
pub fn unavailable(asker: &Asker, error: &LedgerError) -> Refusal {
    let refusal = Reason::Unavailable.because(
        "the ledger cannot be written, so asks and governed calls are refused; assent's log has the cause",
    );
    tracing::error!(server = %asker.server, reason = %refusal.reason, key = error.key(), "refused an ask: {error}");
    refusal.key(error.key())
}

pub fn log_receipt(receipt: &NewReceipt) {
    let NewReceipt { id, event, server: Some(server), detail, .. } = receipt else { return };
    if let Detail { kind: Some(kind), reason: Some(reason), message: Some(why), trace_id, .. } = detail {
        let verb = if *event == ReceiptEvent::WouldRefuse { "would refuse" } else { "refused" };
        tracing::warn!(%server, %reason, receipt = %id, trace_id, "{verb} {kind}: {why}");
    }
    // Where nobody reviews an answer, its warnings would otherwise be seen only in its receipt.
    if let (ReceiptEvent::Answered, Some(warnings)) = (event, &detail.warnings) {
        tracing::warn!(%server, receipt = %id, "{}", warnings.join("; "));
    }
}

pub fn log_wait(approval: &Approval) {
    let Approval { id, server, summary, trace, .. } = approval;
    let trace_id = trace.map(Trace::id);
    tracing::info!(%server, approval = %id, trace_id, "waiting for review: {summary}");
}
