//! The terms that each server was last known to be under, and the receipt that a change of them leaves.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::config::Terms;
use crate::id::{Digest, ServerName};
use crate::ledger::{Detail, NewReceipt, ReceiptEvent, Result, Tx};
use crate::time::Time;

/// The most keys that one receipt names.
const MOST_KEYS: usize = 64;

impl Tx<'_> {
    /// Leaves a receipt if the server was last under other terms. Replicas that take up the same change so leave
    /// one between them. A server that the ledger does not know yet is a change only if it `is_added` by a reload.
    pub fn note_terms(&self, server: &ServerName, terms: &Terms, is_added: bool, now: Time) -> Result<()> {
        let name = format!("terms:{server}");
        let before: Option<Digest> = self.setting(&name)?;
        if before == Some(terms.digest()) {
            return Ok(());
        }
        self.save_terms(terms)?;
        self.set_setting(&name, &terms.digest())?;
        if before.is_none() && !is_added {
            return Ok(());
        }

        let mut detail = Detail { digest_before: before, ..Detail::default() };
        if let Some(old) = before.and_then(|digest| self.terms(digest).ok().flatten()) {
            let mut keys = Vec::new();
            differences("", &serde_json::to_value(old)?, &serde_json::to_value(terms)?, &mut keys);
            keys.truncate(MOST_KEYS);
            detail.summary = Some(format!("changed {}", keys.join(", ")));
        }
        let entry = NewReceipt::new(ReceiptEvent::PolicyChanged, now, detail);
        self.append(&NewReceipt { server: Some(server.clone()), config: Some(terms.digest()), ..entry })
    }
}

/// Adds the keys under `path` whose values differ. Values are left out, since a rule or a filter may quote anything.
fn differences(path: &str, old: &Value, new: &Value, keys: &mut Vec<String>) {
    if old == new {
        return;
    }
    let (Value::Object(old_members), Value::Object(new_members)) = (old, new) else {
        return keys.push(path.to_owned());
    };
    for name in old_members.keys().chain(new_members.keys()).collect::<BTreeSet<_>>() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        differences(&path, old.get(name).unwrap_or_default(), new.get(name).unwrap_or_default(), keys);
    }
}
