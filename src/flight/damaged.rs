//! An ask whose flight cannot be read. It is ended from its receipts, so that it too ends once, and holds no budget
//! for ever.

use super::{Accounts, Counted, LedgerWrite};
use crate::cost::Cost;
use crate::id::{AskId, Principal, ServerName, SessionId};
use crate::ledger::{ApprovalState, Detail, NewReceipt, Receipt, ReceiptEvent, Session, Spend};
use crate::time::Time;
use crate::wire::Reason;

/// `story` is all of the ask's receipts. `known` is its session, if the ledger still has that. An ask that has
/// ended, or that is another session's, needs no writes.
pub fn write_off(
    ask: AskId,
    story: &[Receipt],
    session: &SessionId,
    known: Option<&Session>,
    now: Time,
) -> Vec<LedgerWrite> {
    let (Some(first), Some(last)) = (story.first(), story.last()) else { return Vec::new() };
    if last.session.as_deref() != Some(session.as_str())
        || last.event.parse().is_ok_and(ReceiptEvent::ends_ask)
    {
        return Vec::new();
    }
    let server = ServerName::from(first.server.as_deref().unwrap_or_default());
    let principal = Principal::from(first.principal.as_deref().unwrap_or_default());
    let admission = first.detail();
    let admitted = first.time.parse().unwrap_or(now);

    let mut writes = Vec::new();
    // The budgets count what the last receipt with a cost says.
    let mut cost = Cost::default();
    for detail in story.iter().map(Receipt::detail) {
        if let Some(tokens) = detail.tokens {
            cost = Cost { tokens, usd: detail.usd };
        } else if let Some(routed) = detail.routing {
            cost = routed.ceiling;
        }
        if let Some(approval) = detail.approval {
            writes.push(LedgerWrite::CloseApproval(approval, ApprovalState::Withdrawn, None));
        }
    }
    if let Some(tool_loop) = admission.tool_loop {
        let has = |event: ReceiptEvent| story.iter().any(|receipt| receipt.event == event.name());
        let from = if has(ReceiptEvent::Answered) { Spend::settled(cost) } else { Spend::reservation(cost) };
        if !has(ReceiptEvent::Started) {
            cost = Cost::default();
        }
        let session_budget = known.map_or_else(|| session.clone(), |known| known.budget_at(admitted));
        let accounts = Accounts {
            tool_loop,
            session_budget,
            server: server.clone(),
            principal: Some(principal.clone()),
            admitted,
        };
        writes.push(LedgerWrite::Charge { accounts, from, to: Spend::settled(cost) });
    }

    let reason = Reason::Unavailable;
    writes.push(LedgerWrite::AskEnded(session.clone()));
    if let Some(kind) = admission.kind {
        let counted = Counted::one(&server, &principal, kind, ReceiptEvent::Refused, admitted);
        writes.push(LedgerWrite::Tally(Box::new(Counted { reason: Some(reason.name()), cost, ..counted })));
    }
    let detail = Detail {
        kind: admission.kind,
        reason: Some(reason),
        approval: story.iter().rev().find_map(|receipt| receipt.detail().approval),
        message: Some("its record in the ledger cannot be read".to_owned()),
        tokens: admission.tokens.and(Some(cost.tokens)),
        usd: cost.usd,
        ..Detail::default()
    };
    let receipt = NewReceipt {
        id: ask.receipt(u32::try_from(story.len() + 1).unwrap_or(u32::MAX)),
        ask: Some(ask),
        server: Some(server),
        principal: Some(principal),
        session: Some(session.clone()),
        digest: last.digest.as_ref().and_then(|digest| digest.parse().ok()),
        config: last.config.as_ref().and_then(|digest| digest.parse().ok()),
        ..NewReceipt::new(ReceiptEvent::Refused, now, detail)
    };
    writes.push(LedgerWrite::Receipt(Box::new(receipt)));
    writes
}
