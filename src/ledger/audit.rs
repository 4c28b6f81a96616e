//! Holds the other tables to the chain: terms, kept content, approvals, grants, blocks, `pins` and `stretches`.

mod pins;
mod stretches;

use std::collections::{BTreeMap, BTreeSet};

use self::pins::PinAudit;
use super::chain::detail::cut;
use super::store::value::{int, params};
use super::{
    Approval, ApprovalState, Block, Grant, LedgerError, Receipt, ReceiptEvent, Result, Scope, Target, Tx,
};
use crate::config::PublicKey;
use crate::id::{Digest, FlightId, GrantId};
use crate::text::Visible;
use crate::time::Time;

/// How many rows are in memory at once.
const PAGE: usize = 1000;

/// It is shown every receipt of a chain, and then checks the tables. What does not agree is
/// [`LedgerError::Altered`].
#[derive(Default)]
pub struct Audit {
    /// The terms that receipts name.
    named_terms: BTreeSet<String>,
    grants: BTreeMap<GrantId, Grant>,
    /// Those of the grants that a receipt made, and none has taken back.
    granted: BTreeSet<GrantId>,
    /// Those that the auditor's keys have not signed.
    unsigned_grants: Vec<GrantId>,
    /// The newest receipt that blocks or unblocks each target.
    orders: BTreeMap<Target, Receipt>,
    pins: PinAudit,
    /// The `seq` and the time of the oldest receipt.
    first: Option<(u64, Option<Time>)>,
}

/// How many rows agree with the chain.
#[derive(Debug)]
pub struct Audited {
    pub terms: usize,
    pub contents: usize,
    pub approvals: usize,
    pub grants: usize,
    pub pins: usize,
}

impl Audit {
    pub fn start(tx: &Tx<'_>) -> Result<Self> {
        let grants = tx.rows("SELECT id, covers, session, record FROM grants", params![], |row| {
            let id: GrantId = row.get(0)?;
            let grant: Grant = serde_json::from_str(&row.text(3)?)
                .map_err(|_| altered("the grant", id.as_str(), "it cannot be read"))?;
            if grant.id != id || grant.key.digest()? != row.get(1)? || grant.session != row.get(2)? {
                return Err(altered("the grant", id.as_str(), "it covers other asks than it says"));
            }
            Ok((id, grant))
        })?;
        Ok(Self { grants: grants.into_iter().collect(), ..Self::default() })
    }

    /// With keys, a grant that claims to be older than the chain is believed only if one of them has signed it.
    pub fn require_signed_grants(&mut self, tx: &Tx<'_>, keys: &[PublicKey]) -> Result<()> {
        if !keys.is_empty() {
            self.unsigned_grants = tx.unsigned_grants(keys)?;
        }
        Ok(())
    }

    pub fn note(&mut self, receipt: &Receipt) {
        self.first.get_or_insert_with(|| (receipt.seq, receipt.time.parse().ok()));
        self.pins.note(receipt);
        if let Some(terms) = &receipt.config
            && !self.named_terms.contains(terms)
        {
            self.named_terms.insert(terms.clone());
        }
        if receipt.event == ReceiptEvent::Approved.name() {
            let grant = receipt.detail().grant.and_then(|id| self.grants.get(&id));
            if let Some(grant) = grant.filter(|grant| is_made_by(grant, receipt)) {
                self.granted.insert(grant.id.clone());
            }
        } else if receipt.event == ReceiptEvent::GrantRevoked.name()
            && let Some(id) = receipt.detail().grant
        {
            self.granted.remove(&id);
        } else if [ReceiptEvent::Blocked.name(), ReceiptEvent::Unblocked.name()].contains(&&*receipt.event) {
            let server = receipt.server.as_ref().map(Into::into);
            let principal = receipt.principal.as_ref().map(Into::into);
            self.orders.insert(Target { server, principal }, receipt.clone());
        }
    }

    pub fn finish(self, tx: &Tx<'_>) -> Result<Audited> {
        self.check_blocks(tx)?;
        stretches::check(tx)?;
        Ok(Audited {
            terms: self.check_terms(tx)?,
            contents: check_contents(tx)?,
            approvals: self.check_approvals(tx)?,
            grants: self.check_grants(tx)?,
            pins: self.pins.check(tx, |time| self.is_purged(time))?,
        })
    }

    /// Whether the receipts of that time are gone, so that nothing can be said.
    fn is_purged(&self, time: Time) -> bool {
        matches!(self.first, Some((2.., Some(first))) if time <= first)
    }

    fn check_terms(&self, tx: &Tx<'_>) -> Result<usize> {
        let kept = tx.rows("SELECT digest, record FROM terms", params![], |row| {
            let digest: String = row.get(0)?;
            if !row.text(1).is_ok_and(|record| Digest::of(&*record).to_string() == digest) {
                return Err(altered("the row of terms", &digest, "it does not match its digest"));
            }
            Ok(digest)
        })?;
        let kept = BTreeSet::from_iter(kept);
        match self.named_terms.difference(&kept).next() {
            Some(digest) => Err(altered("the row of terms", digest, "receipts name it, and it is gone")),
            None => Ok(kept.len()),
        }
    }

    fn check_approvals(&self, tx: &Tx<'_>) -> Result<usize> {
        let sql = "SELECT id, state, record FROM approvals WHERE id > ?1 ORDER BY id LIMIT ?2";
        let mut last = String::new();
        let mut checked = 0;
        loop {
            let page = tx.rows(sql, params![last, int(PAGE)], |row| {
                let id = row.text(0)?;
                let approval: Approval = serde_json::from_str(&row.text(2)?)
                    .map_err(|_| altered("the approval", &id, "it cannot be read"))?;
                if approval.id.as_str() != id || approval.state.name() != row.text(1)? {
                    return Err(altered("the approval", &id, "its row and its record differ"));
                }
                Ok(approval)
            })?;
            page.iter().try_for_each(|approval| self.check_approval(tx, approval))?;
            checked += page.len();
            let Some(approval) = page.last() else { return Ok(checked) };
            last = approval.id.to_string();
        }
    }

    fn check_approval(&self, tx: &Tx<'_>, approval: &Approval) -> Result<()> {
        let vouched = tx.receipts_about(approval)?;
        if !vouched.has_request() && self.is_purged(approval.created_at) {
            return Ok(());
        }
        if let Some(why) = vouched.contradiction(approval) {
            return Err(altered("the approval", approval.id.as_str(), why));
        }
        if approval.state == ApprovalState::Open {
            let definition = approval.class.tool_definition();
            for digest in [approval.request_digest, approval.digest].into_iter().chain(definition) {
                if !tx.has_content(&approval.flight, digest)? {
                    return Err(altered("the approval", approval.id.as_str(), "its content is gone"));
                }
            }
        }
        Ok(())
    }

    fn check_grants(&self, tx: &Tx<'_>) -> Result<usize> {
        for (id, grant) in &self.grants {
            let has_outlived_receipt = self.is_purged(grant.created_at) && !self.unsigned_grants.contains(id);
            if !self.granted.contains(id) && !has_outlived_receipt {
                return Err(altered("the grant", id.as_str(), "no receipt makes it, or one takes it back"));
            }
            let Some(approval) = tx.approval(&grant.approval)? else { continue };
            // An edit may have changed the class, and the grant is then for the new one.
            let is_edited = approval.ruling.as_ref().is_some_and(|ruling| ruling.edited.is_some());
            if grant.key.model != approval.model
                || (!is_edited && grant.key.class != approval.class.to_string())
            {
                return Err(altered("the grant", id.as_str(), "it covers other asks than were approved"));
            }
        }
        Ok(self.grants.len())
    }

    /// Only `unblock` removes a row, even one that has run out. So the table must have exactly the blocks that the
    /// chain has placed and not lifted, and any whose receipts were purged.
    fn check_blocks(&self, tx: &Tx<'_>) -> Result<()> {
        let blocks = tx.rows("SELECT target, record FROM blocks", params![], |row| {
            let key = row.text(0)?;
            let block: Block = serde_json::from_str(&row.text(1)?)
                .map_err(|_| altered("the block of", &key, "it cannot be read"))?;
            if serde_json::to_string(&block.target)? != key {
                return Err(altered_block(&block.target, "its row and its record differ"));
            }
            Ok((block.target.clone(), block))
        })?;
        let blocks = BTreeMap::from_iter(blocks);
        for (target, block) in &blocks {
            let is_vouched_for = match self.orders.get(target) {
                Some(receipt) => is_placed_by(block, receipt),
                None => self.is_purged(block.created_at),
            };
            if !is_vouched_for {
                return Err(altered_block(target, "no receipt places it on these terms, or one lifts it"));
            }
        }
        for (target, receipt) in &self.orders {
            if receipt.event == ReceiptEvent::Blocked.name() && !blocks.contains_key(target) {
                return Err(altered_block(target, "it is gone, and no receipt lifts it"));
            }
        }
        Ok(())
    }
}

fn is_placed_by(block: &Block, receipt: &Receipt) -> bool {
    let detail = receipt.detail();
    receipt.event == ReceiptEvent::Blocked.name()
        && receipt.id == block.receipt.as_str()
        && receipt.time == block.created_at.to_string()
        && detail.until == block.until
        && detail.actor.as_ref() == Some(&block.actor)
        && detail.message.as_deref().map(cut) == block.reason.as_deref().map(cut)
}

fn is_made_by(grant: &Grant, receipt: &Receipt) -> bool {
    let detail = receipt.detail();
    let session = if grant.scope == Scope::Session { receipt.session.as_ref().map(Into::into) } else { None };
    detail.approval.as_ref() == Some(&grant.approval)
        && detail.actor.as_ref() == Some(&grant.actor)
        && detail.scope == Some(grant.scope)
        && detail.quorum == grant.quorum
        && detail.phase == Some(grant.key.phase)
        && receipt.server.as_deref() == Some(grant.key.server.as_str())
        && receipt.principal.as_deref() == Some(grant.key.principal.as_str())
        && grant.session == session
}

/// Reads one item at a time, since each may be large.
fn check_contents(tx: &Tx<'_>) -> Result<usize> {
    let sql = "SELECT flight, digest FROM contents WHERE (flight, digest) > (?1, ?2) \
               ORDER BY flight, digest LIMIT ?3";
    let mut last = (FlightId::from(""), Digest::ZERO);
    let mut checked = 0;
    loop {
        let page = tx.rows(sql, params![last.0, last.1, int(PAGE)], |row| Ok((row.get(0)?, row.get(1)?)))?;
        for (flight, digest) in &page {
            tx.content(flight, *digest)?;
        }
        checked += page.len();
        let Some(key) = page.last() else { return Ok(checked) };
        last.clone_from(key);
    }
}

fn altered(what: &str, id: &str, why: &str) -> LedgerError {
    LedgerError::Altered(format!("{what} {} was changed in the ledger: {why}", Visible::name(id)))
}

fn altered_block(target: &Target, why: &str) -> LedgerError {
    LedgerError::Altered(format!("the block of {target}, was changed in the ledger: {why}"))
}
