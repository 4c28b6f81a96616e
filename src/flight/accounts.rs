//! Where an ask's cost is counted.

use crate::id::{AskId, Principal, ServerName, SessionId};
use crate::ledger::Account;
use crate::time::Time;

#[derive(Clone, Debug)]
pub struct Accounts {
    pub tool_loop: AskId,
    pub session_budget: SessionId,
    pub server: ServerName,
    /// `None` for an ask that 0.1.0 admitted. That reserved nothing under its principal, so it has nothing to settle.
    pub principal: Option<Principal>,
    /// An ask belongs to the day on which it was admitted, whenever it is settled.
    pub admitted: Time,
}

impl Accounts {
    pub fn all(&self) -> impl Iterator<Item = Account<'_>> {
        let shared = [
            Account::Loop(&self.tool_loop),
            Account::Session(&self.session_budget),
            Account::Day(&self.server, self.admitted),
            Account::CeilingDay(self.admitted),
            Account::CeilingMonth(self.admitted),
        ];
        let own = self.principal.iter().flat_map(|principal| Account::of_principal(principal, self.admitted));
        shared.into_iter().chain(own)
    }
}
