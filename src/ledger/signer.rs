//! This process's signing key, and the rows that it signs beside the receipts.
//!
//! A signed receipt shows afterwards that a row was forged. That is too late for a flight, a grant or a webhook's
//! event, since those can release a call. So their records are signed too, and a process with a key acts on no other.

use std::sync::Arc;

use arc_swap::ArcSwapOption;

use crate::config::{LedgerSettings, PublicKey, ReceiptKey};
use crate::id::Digest;

/// How a signed record begins. It is still a JSON object, which a process with no key reads like any other.
const OPENING: &str = r#"{"signature":""#;

/// The workers share it with the handle, so that a reload changes the key for both.
#[derive(Clone, Default)]
pub struct Signer(Arc<ArcSwapOption<Keys>>);

struct Keys {
    own: ReceiptKey,
    /// Every key that this process has signed with, newest first. Its open asks outlast a change of key.
    used: Vec<PublicKey>,
    listed: Vec<PublicKey>,
}

impl Keys {
    fn trusted(&self) -> impl Iterator<Item = &PublicKey> {
        self.used.iter().chain(&self.listed)
    }
}

impl Signer {
    pub fn update(&self, settings: &LedgerSettings) {
        let Some(own) = settings.signing_key.clone() else { return self.0.store(None) };
        let mut used = self.0.load().as_ref().map(|keys| keys.used.clone()).unwrap_or_default();
        used.retain(|key| key != own.public());
        used.insert(0, own.public().clone());
        self.0.store(Some(Arc::new(Keys { own, used, listed: settings.trusted_keys.clone() })));
    }

    pub fn has_key(&self) -> bool {
        self.0.load().is_some()
    }

    /// `None` if this process has no key.
    pub fn sign_receipt(&self, hash: Digest) -> Option<String> {
        Some(self.0.load().as_ref()?.own.sign(&hash.to_string()))
    }

    /// Whether this process may go by a receipt with this hash and signature. With no key, it goes by any.
    pub fn trusts_receipt(&self, hash: &str, signature: Option<&str>) -> bool {
        let keys = self.0.load();
        let Some(keys) = keys.as_ref() else { return true };
        signature.is_some_and(|signature| keys.trusted().any(|key| key.has_signed(hash, signature)))
    }

    /// Adds a signature to `record`, a JSON object, if there is a key. `place` is the table and the columns by which
    /// the row is found. They are signed too, so that no record can be moved into another's row.
    pub fn sign_record(&self, place: &[&str], record: String) -> String {
        let keys = self.0.load();
        let Some(keys) = keys.as_ref() else { return record };
        let members = record.strip_prefix('{').unwrap_or(&record);
        let signature = keys.own.sign(&row_message(place, members));
        format!("{OPENING}{signature}\",{members}")
    }

    /// Whether this process may act on a record. With no key, it acts on any.
    pub fn trusts_record(&self, place: &[&str], record: &str) -> bool {
        self.0.load().as_ref().is_none_or(|keys| is_record_signed(keys.trusted(), place, record))
    }

    /// A secret of the ledger's, made such that reading or writing the database does not give it away.
    pub fn harden(&self, secret: String) -> String {
        match self.0.load().as_ref() {
            // This signature is never stored or shown, so only the key's holders can know it.
            Some(keys) => Digest::of(keys.own.sign(&format!("secret {secret}"))).short(64),
            None => secret,
        }
    }
}

pub fn is_record_signed<'a>(
    keys: impl IntoIterator<Item = &'a PublicKey>,
    place: &[&str],
    record: &str,
) -> bool {
    let Some((signature, members)) = record.strip_prefix(OPENING).and_then(|rest| rest.split_once("\","))
    else {
        return false;
    };
    let message = row_message(place, members);
    keys.into_iter().any(|key| key.has_signed(&message, signature))
}

/// It begins with a word that no hash begins with, so a row's signature cannot pass for a receipt's.
fn row_message(place: &[&str], members: &str) -> String {
    format!("row {}", Digest::of_parts(place.iter().chain([&members])))
}
