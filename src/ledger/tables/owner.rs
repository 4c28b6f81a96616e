//! Which processes are alive. Each holds a lock in its store, which is dropped when the process dies.

use crate::id::OwnerId;
use crate::ledger::store::value::params;
use crate::ledger::{Result, Tx};

impl Tx<'_> {
    /// This process, as rows that it is working on name it.
    pub fn owner(&self) -> Result<OwnerId> {
        self.store.hold(&self.worker.own)?;
        Ok(self.worker.own.clone())
    }

    pub fn is_alive(&self, owner: &OwnerId) -> bool {
        *owner == self.worker.own || self.is_rehearsing() || self.store.is_alive(owner)
    }

    /// The processes that died with work in hand.
    pub fn dead_owners(&self) -> Result<Vec<OwnerId>> {
        // It hops along the index from one owner to the next, so the flights that wait cost nothing.
        let sql = "WITH RECURSIVE owners (owner) AS (SELECT min(owner) FROM flights WHERE owner IS NOT NULL \
                   UNION ALL SELECT (SELECT min(owner) FROM flights WHERE owner > owners.owner) \
                   FROM owners WHERE owner IS NOT NULL) \
                   SELECT owner FROM owners WHERE owner <> ?1 UNION SELECT owner FROM outbox WHERE owner <> ?1";
        Ok(self.store.dead_among(self.rows(sql, params![self.worker.own], |row| row.get(0))?))
    }
}
