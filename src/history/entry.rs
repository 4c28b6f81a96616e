//! One ask or governed tool call, summed up from its receipts.

use serde::Serialize;

use super::finder::{Finder, HistoryQuery};
use super::search::Hits;
use crate::approval::excerpt;
use crate::config::Phase;
use crate::cost::{Tokens, Usd};
use crate::id::{Digest, ServerName};
use crate::ledger::{Detail, Direction, Receipt, ReceiptEvent, ReceiptFilter, Result, ScopedLedger, Tx};
use crate::wire::{Kind, Reason};

/// It is a line of `assent history --json`.
#[derive(Debug, Serialize)]
pub struct HistoryEntry {
    /// The ask's id.
    pub id: String,
    /// When it came.
    pub time: String,
    pub server: ServerName,
    pub principal: Option<String>,
    pub kind: Option<Kind>,
    /// The tool that was called or, for an ask, the one during whose call it came.
    pub tool: Option<String>,
    pub summary: Option<String>,
    /// Of the request, as any edit has left it.
    pub excerpt: Option<String>,
    /// Whether a reviewer changed the request or the answer.
    pub edited: bool,
    /// The event that ended it. Until then it is `waiting` for a review, `approved` but not yet sent, or `running`.
    pub outcome: &'static str,
    pub reason: Option<Reason>,
    /// Those who reviewed it or stopped it, in that order.
    pub decided_by: Vec<DecidedBy>,
    /// What else let it pass, if anything did: a `grant`, a `rule`, the `policy`, or being `observed`.
    pub consent: Option<String>,
    pub model: Option<String>,
    /// What it cost, once it has ended.
    pub tokens: Option<Tokens>,
    pub usd: Option<Usd>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct DecidedBy {
    /// Who was authenticated.
    pub actor: String,
    /// Who the decision claims to be from.
    pub by: Option<String>,
}

/// The asks and calls that a query wants, in the order in which they came.
pub struct Entries {
    ledger: ScopedLedger,
    finder: Finder,
}

impl Entries {
    pub async fn find(ledger: &ScopedLedger, query: &HistoryQuery, direction: Direction) -> Result<Self> {
        let kind = ReceiptFilter { starts_ask: true, ..ReceiptFilter::default() };
        let finder = Finder::start(ledger, query, kind, direction, 1..=u64::MAX).await?;
        Ok(Self { ledger: ledger.clone(), finder })
    }

    /// The next `limit` entries, or as many as are left.
    pub async fn take(&mut self, limit: usize) -> Result<Vec<HistoryEntry>> {
        const AT_ONCE: usize = 64;
        let mut entries = Vec::new();
        while entries.len() < limit {
            let firsts = self.finder.take(AT_ONCE.min(limit - entries.len())).await?;
            if firsts.is_empty() {
                break;
            }
            let hits = self.finder.hits.clone();
            let read = self.ledger.read(move |tx| {
                let read_all = |tx: &Tx<'_>| {
                    let read = firsts.iter().map(|first| HistoryEntry::read(tx, first, hits.as_deref()));
                    read.filter_map(Result::transpose).collect::<Result<Vec<_>>>()
                };
                tx.foresee(|tx| read_all(tx).map(drop))?;
                read_all(tx)
            });
            entries.extend(read.await?);
        }
        Ok(entries)
    }
}

impl HistoryEntry {
    /// `None` if there was a search, and this ask is not among its hits.
    fn read(tx: &Tx<'_>, first: &Receipt, hits: Option<&Hits>) -> Result<Option<Self>> {
        let Some(ask) = first.ask.clone() else { return Ok(None) };
        let is_admitted = first.event == ReceiptEvent::Admitted.name();
        // What is refused or called at once has no other receipt.
        let may_go_on = is_admitted || first.event == ReceiptEvent::WouldReview.name();
        let story = if may_go_on { tx.receipts_of(&ask.as_str().into())? } else { vec![first.clone()] };
        let mut entry = Self::begun(ask, first.clone());
        let mut is_hit = hits.is_none();
        for receipt in &story {
            let Ok(event) = receipt.event.parse::<ReceiptEvent>() else { continue };
            let detail = receipt.detail();
            if event == ReceiptEvent::ReviewRequested
                && (entry.excerpt.is_none() || !is_hit)
                && let Some(id) = &detail.approval
                && let Some(approval) = tx.unchecked_approval(id)?
            {
                is_hit |= hits.is_some_and(|hits| hits.include(&approval, &story));
                // The approval's row has not been checked, so the digest is the receipt's.
                if entry.excerpt.is_none()
                    && let Some(Ok(digest)) = receipt.digest.as_deref().map(str::parse)
                {
                    entry.excerpt =
                        excerpt::of_kept(tx, &approval.flight, digest, approval.kind, Phase::Request)?;
                }
            }
            if let Some(digest) = edited_request(&detail)
                && let Some(id) = &detail.approval
                && let Some(approval) = tx.unchecked_approval(id)?
            {
                entry.excerpt =
                    excerpt::of_kept(tx, &approval.flight, digest, approval.kind, Phase::Request)?;
            }
            let is_end = event.ends_ask() || (event == ReceiptEvent::Called && !is_admitted);
            entry.note(event, detail, is_end);
        }
        Ok(is_hit.then_some(entry))
    }

    fn begun(id: String, first: Receipt) -> Self {
        let Detail { kind, tool, cause, summary, .. } = first.detail();
        let during = cause.filter(|cause| cause.method == Kind::Tool.method()).and_then(|cause| cause.name);
        Self {
            id,
            time: first.time,
            server: first.server.unwrap_or_default().into(),
            principal: first.principal,
            kind,
            tool: tool.or(during),
            summary,
            excerpt: None,
            edited: false,
            outcome: "running",
            reason: None,
            decided_by: Vec::new(),
            consent: None,
            model: None,
            tokens: None,
            usd: None,
        }
    }

    fn note(&mut self, event: ReceiptEvent, detail: Detail, is_end: bool) {
        self.edited |= detail.digest_after.is_some();
        // An edit may still clear a vote. The receipt `approved` names those that stood.
        if event != ReceiptEvent::Voted {
            for actor in detail.voters.unwrap_or_default().into_iter().chain(detail.actor.clone()) {
                let by = if detail.actor.as_ref() == Some(&actor) { detail.by.clone() } else { None };
                let decider = DecidedBy { actor, by };
                if !self.decided_by.contains(&decider) {
                    self.decided_by.push(decider);
                }
            }
        }
        // The policy lets most phases pass, so any other consent says more.
        if let Some(consent) = detail.consent
            && consent != "approval"
            && self.consent.as_deref().is_none_or(|earlier| earlier == "policy")
        {
            self.consent = Some(consent);
        }
        if detail.model.is_some() {
            self.model = detail.model;
        }
        if is_end {
            self.outcome = event.name();
            self.reason = detail.reason;
            self.tokens = detail.tokens;
            self.usd = detail.usd;
        } else if event == ReceiptEvent::ReviewRequested {
            self.outcome = "waiting";
        } else if event == ReceiptEvent::Approved {
            self.outcome = "approved";
        } else if matches!(event, ReceiptEvent::Started | ReceiptEvent::Called) {
            self.outcome = "running";
        }
    }
}

/// The digest of the request that a decision put in the place of the one under review. In that phase, a vote may
/// instead have replaced the answer to a form.
fn edited_request(detail: &Detail) -> Option<Digest> {
    let is_request = detail.phase == Some(Phase::Request) && detail.digest_after != detail.answer_digest;
    if is_request { detail.digest_after } else { None }
}
