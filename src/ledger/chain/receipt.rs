//! Receipts: the append-only record of what happened to each ask.

use std::sync::LazyLock;

use serde::Serialize;
use serde::de::IgnoredAny;

use super::checkpoint::{Checkpoint, Head};
use super::detail::Detail;
use super::event::ReceiptEvent;
use crate::id::{AskId, Digest, Principal, ReceiptId, ServerName, SessionId};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::{Row, int, params};
use crate::ledger::{LedgerError, Result, Tx};
use crate::time::Time;
use crate::wire::{Node, Unreadable, splice};

/// The members that a receipt's hash leaves out.
pub(super) const UNHASHED: [&str; 2] = ["hash", "signature"];

/// A receipt that is yet to be chained.
#[derive(Clone, Debug)]
pub struct NewReceipt {
    pub id: ReceiptId,
    pub time: Time,
    pub event: ReceiptEvent,
    pub ask: Option<AskId>,
    pub server: Option<ServerName>,
    pub principal: Option<Principal>,
    pub session: Option<SessionId>,
    pub digest: Option<Digest>,
    pub config: Option<Digest>,
    pub detail: Detail,
}

impl NewReceipt {
    /// A receipt that is about no ask.
    pub fn new(event: ReceiptEvent, time: Time, detail: Detail) -> Self {
        let id = ReceiptId::mint(time);
        Self {
            id,
            time,
            event,
            ask: None,
            server: None,
            principal: None,
            session: None,
            digest: None,
            config: None,
            detail,
        }
    }
}

/// A receipt as the table holds it. Its fields are text, so that one which was tampered with can still be read.
#[derive(Clone, Debug, Serialize)]
pub struct Receipt {
    #[serde(rename = "id")]
    pub id: String,
    #[serde(rename = "seq")]
    pub seq: u64,
    #[serde(rename = "time")]
    pub time: String,
    #[serde(rename = "ask")]
    pub ask: Option<String>,
    #[serde(rename = "event")]
    pub event: String,
    #[serde(rename = "server")]
    pub server: Option<String>,
    #[serde(rename = "principal")]
    pub principal: Option<String>,
    #[serde(rename = "session")]
    pub session: Option<String>,
    #[serde(rename = "digest")]
    pub digest: Option<String>,
    #[serde(rename = "config")]
    pub config: Option<String>,
    #[serde(rename = "prev_hash")]
    pub prev_hash: String,
    #[serde(rename = "hash")]
    pub hash: String,
    #[serde(rename = "signature", skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    #[serde(skip)]
    detail: String,
}

impl Receipt {
    pub(super) const SELECT: &str = "SELECT id, seq, time, ask, event, server, principal, session, digest, config, \
                          prev_hash, hash, detail, signature FROM receipts";

    pub(super) fn read(row: &Row<'_>) -> Result<Self> {
        // assent writes only text. Anything else reads as a mark, which fails the receipt's hash.
        let optional = |column: usize| row.get(column).unwrap_or_else(|_| Some("\u{fffd}".to_owned()));
        let text = |column| optional(column).unwrap_or_default();
        Ok(Self {
            id: text(0),
            seq: row.get::<i64>(1)?.cast_unsigned(),
            time: text(2),
            ask: optional(3),
            event: text(4),
            server: optional(5),
            principal: optional(6),
            session: optional(7),
            digest: optional(8),
            config: optional(9),
            prev_hash: text(10),
            hash: text(11),
            detail: text(12),
            signature: optional(13),
        })
    }

    pub fn detail(&self) -> Detail {
        serde_json::from_str(&self.detail).unwrap_or_default()
    }

    /// What its `hash` should be: the digest of its JSON without the [`UNHASHED`] members.
    fn true_hash(&self) -> Result<Digest, Unreadable> {
        Ok(Node::parse(self.to_json().as_bytes())?.digest_without(&UNHASHED))
    }

    pub(in crate::ledger) fn matches_its_hash(&self) -> bool {
        self.true_hash().is_ok_and(|hash| hash.to_string() == self.hash)
    }

    /// The receipt as one JSON object: what is exported, and what is hashed.
    pub fn to_json(&self) -> String {
        let mut json = serde_json::to_string(self).unwrap_or_default();
        if self.detail == "{}" {
            return json;
        }
        json.pop();
        let is_json = serde_json::from_str::<IgnoredAny>(&self.detail).is_ok();
        match self.detail.strip_prefix("{\"") {
            Some(members) if is_json => json + ",\"" + members,
            // It was tampered with. As a string it still fails the hash, and the rest can be read.
            _ => json + ",\"detail\":" + &splice::quote(&self.detail) + "}",
        }
    }
}

static OF_ASK: LazyLock<Lookup<Receipt>> = LazyLock::new(|| {
    let sql = format!("{} WHERE ask = ?1 AND id > ?2 AND id < ?3 ORDER BY seq", Receipt::SELECT);
    Lookup::formatted(sql, Receipt::read)
});

impl Tx<'_> {
    /// The newest receipt's place in the chain.
    pub fn head(&self) -> Result<Checkpoint> {
        match self.head.get() {
            Some(appended) => Ok(appended),
            None => Ok(self.last_written()?.place),
        }
    }

    /// The newest receipt, unless this transaction has appended any.
    fn last_written(&self) -> Result<Head> {
        static NEWEST: Lookup<Head> = Lookup::new(
            "SELECT seq, hash, signature IS NOT NULL FROM receipts ORDER BY seq DESC LIMIT 1",
            |row| {
                let place = Checkpoint { seq: row.get::<i64>(0)?.cast_unsigned(), hash: row.get(1)? };
                Ok(Head { place, is_signed: row.get(2)? })
            },
        );
        let newest = self.look_up(&NEWEST, params![])?.pop();
        Ok(newest.unwrap_or(Head { place: Checkpoint::START, is_signed: false }))
    }

    /// The receipts of one ask, oldest first.
    pub fn receipts_of(&self, ask: &AskId) -> Result<Vec<Receipt>> {
        self.look_up(&OF_ASK, params![ask, ask.receipt_prefix(), ask.receipt_prefix() + "~"])
    }

    /// Every write begins with this. One unsigned receipt in a signed chain would look like a forgery for ever.
    pub(in crate::ledger) fn check_key(&self) -> Result<()> {
        if !self.worker.signer.has_key() && self.last_written()?.is_signed {
            return Err(LedgerError::NoKey);
        }
        Ok(())
    }

    /// Whether a key that this process trusts has signed the receipt as it is. With no key, it trusts any.
    pub(in crate::ledger) fn trusts(&self, receipt: &Receipt) -> bool {
        let signer = &self.worker.signer;
        !signer.has_key()
            || (receipt.matches_its_hash()
                && signer.trusts_receipt(&receipt.hash, receipt.signature.as_deref()))
    }

    /// Whether the chain has this very receipt.
    pub(in crate::ledger) fn has_receipt(&self, place: Checkpoint) -> Result<bool> {
        let sql = "SELECT 1 FROM receipts WHERE seq = ?1 AND hash = ?2";
        Ok(self.row(sql, params![int(place.seq), place.hash], |_| Ok(()))?.is_some())
    }

    pub fn append(&self, entry: &NewReceipt) -> Result<()> {
        let head = self.head()?;
        let mut receipt = Receipt {
            id: entry.id.to_string(),
            seq: head.seq.saturating_add(1),
            time: entry.time.to_string(),
            ask: entry.ask.as_ref().map(ToString::to_string),
            event: entry.event.to_string(),
            server: entry.server.as_ref().map(ToString::to_string),
            principal: entry.principal.as_ref().map(ToString::to_string),
            session: entry.session.as_ref().map(ToString::to_string),
            digest: entry.digest.map(String::from),
            config: entry.config.map(String::from),
            prev_hash: head.hash.into(),
            hash: String::new(),
            signature: None,
            detail: serde_json::to_string(&entry.detail.clone().bounded())?,
        };
        let hash = receipt.true_hash().map_err(|error| LedgerError::Record(error.to_string()))?;
        receipt.hash = hash.into();
        receipt.signature = self.worker.signer.sign_receipt(hash);
        self.send(
            "INSERT INTO receipts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)",
            params![
                int(receipt.seq),
                receipt.id,
                receipt.time,
                receipt.ask,
                receipt.event,
                receipt.server,
                receipt.principal,
                receipt.session,
                receipt.digest,
                receipt.config,
                receipt.detail,
                receipt.prev_hash,
                receipt.hash,
                receipt.signature
            ],
        )?;
        if let Some(ask) = &entry.ask {
            self.amend(&OF_ASK, params![ask], |receipts| receipts.push(receipt.clone()));
        }
        self.head.set(Some(Checkpoint { seq: receipt.seq, hash }));
        Ok(())
    }
}
