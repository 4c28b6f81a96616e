//! Closed approvals, in the order in which they closed.
//!
//! The transaction that closes an approval also writes a receipt that names it: the decision's, or else the one that
//! ends its ask. So the chain has that order, whatever the clocks said.

use std::ops::RangeInclusive;

use super::finder::{Finder, HistoryQuery};
use super::search::Hits;
use crate::approval::excerpt;
use crate::ledger::{
    Approval, ApprovalState, Detail, Direction, Receipt, ReceiptEvent, ReceiptFilter, Result, Scope,
    ScopedLedger, Tx,
};
use crate::text::fold_case;

/// The events that may end an ask while its approval is open.
const ENDINGS: [ReceiptEvent; 4] =
    [ReceiptEvent::Refused, ReceiptEvent::WouldRefuse, ReceiptEvent::Cancelled, ReceiptEvent::Failed];

pub struct Closing {
    /// Of the receipt that closed it.
    pub seq: u64,
    pub approval: Approval,
    pub excerpt: Option<String>,
    /// All the receipts of its ask.
    pub story: Vec<Receipt>,
}

/// How an approval must have closed. Each part that is given must match.
#[derive(Clone, Debug, Default)]
pub struct ClosingFilter {
    pub state: Option<ApprovalState>,
    pub scope: Option<Scope>,
    /// A part of the name of who decided, or for whom, in any letter case.
    pub decider: Option<String>,
}

impl ClosingFilter {
    /// Whether a receipt with this detail could be wanted. That needs no read.
    fn may_want(&self, detail: &Detail) -> bool {
        let is_decider = |wanted: &String| {
            let mut names = detail.actor.iter().chain(&detail.by).chain(detail.voters.iter().flatten());
            names.any(|name| fold_case(name).contains(&*fold_case(wanted)))
        };
        self.decider.as_ref().is_none_or(is_decider) && (self.scope.is_none() || detail.scope == self.scope)
    }
}

/// The first `limit` approvals that closed within `seqs`.
pub async fn closings(
    ledger: &ScopedLedger,
    query: &HistoryQuery,
    filter: &ClosingFilter,
    direction: Direction,
    seqs: RangeInclusive<u64>,
    limit: usize,
) -> Result<Vec<Closing>> {
    let events = match filter.state {
        Some(state) => closing_events(state).to_vec(),
        None => [&[ReceiptEvent::Approved, ReceiptEvent::Declined][..], &ENDINGS].concat(),
    };
    let kind = ReceiptFilter { events: Some(events), names_approval: true, ..ReceiptFilter::default() };
    let mut finder = Finder::start(ledger, query, kind, direction, seqs).await?;
    let mut closings = Vec::new();
    while closings.len() < limit
        && let Some(receipt) = finder.next().await?
    {
        if filter.may_want(&receipt.detail()) {
            let (state, hits) = (filter.state, finder.hits.clone());
            // One at a time, since each excerpt may take reading a large prompt.
            closings
                .extend(ledger.read(move |tx| Closing::read(tx, &receipt, state, hits.as_deref())).await?);
        }
    }
    Ok(closings)
}

impl Closing {
    /// `None` unless this receipt closed its approval, and the approval is a wanted one.
    fn read(
        tx: &Tx<'_>,
        receipt: &Receipt,
        state: Option<ApprovalState>,
        hits: Option<&Hits>,
    ) -> Result<Option<Self>> {
        let Some(id) = receipt.detail().approval else { return Ok(None) };
        let Some(approval) = tx.approval(&id)? else { return Ok(None) };
        // The refusal that follows a decline names the approval too.
        let has_closed_it = closing_events(approval.state).iter().any(|event| receipt.event == event.name());
        if !has_closed_it || state.is_some_and(|state| state != approval.state) {
            return Ok(None);
        }
        let story = match &receipt.ask {
            Some(ask) => tx.receipts_of(&ask.into())?,
            None => Vec::new(),
        };
        if hits.is_some_and(|hits| !hits.include(&approval, &story)) {
            return Ok(None);
        }
        let excerpt = excerpt::of_approval(tx, &approval)?;
        Ok(Some(Self { seq: receipt.seq, approval, excerpt, story }))
    }
}

const fn closing_events(state: ApprovalState) -> &'static [ReceiptEvent] {
    match state {
        ApprovalState::Open => &[],
        ApprovalState::Approved => &[ReceiptEvent::Approved],
        ApprovalState::Declined => &[ReceiptEvent::Declined],
        ApprovalState::Expired | ApprovalState::Revoked | ApprovalState::Withdrawn => &ENDINGS,
    }
}
