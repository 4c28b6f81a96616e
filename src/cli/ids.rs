//! Ids as people type them: whole, or cut short as tables print them.

use super::outcome::Result;
use crate::ledger::{IdKind, Ledger};

/// The most ids that an error lists.
const LISTED: usize = 5;

/// The whole id that `typed` starts. If it starts none, it comes back as it is, for the command to say what it lacks.
pub async fn whole(ledger: &Ledger, kind: IdKind, typed: &str) -> Result<String> {
    let start = typed.to_owned();
    let ids = ledger.read(move |tx| tx.ids_like(kind, &start, LISTED + 1)).await?;
    match ids.as_slice() {
        [] => Ok(typed.to_owned()),
        [id] => Ok(id.clone()),
        _ => {
            let mut listed: Vec<_> = ids.iter().take(LISTED).map(String::as_str).collect();
            if ids.len() > LISTED {
                listed.push("…");
            }
            let (noun, listed) = (kind.noun(), listed.join(", "));
            Err(format!("{typed} is ambiguous, since more than one {noun} starts so: {listed}").into())
        }
    }
}

/// The same for what names an ask's story: an ask, an approval or a receipt, or else a receipt's `seq`.
pub async fn whole_of_story(ledger: &Ledger, typed: &str) -> Result<String> {
    if typed.parse::<u64>().is_ok() {
        return Ok(typed.to_owned());
    }
    for kind in [IdKind::Approval, IdKind::Ask, IdKind::Receipt] {
        let id = whole(ledger, kind, typed).await?;
        if id != typed {
            return Ok(id);
        }
    }
    Ok(typed.to_owned())
}
