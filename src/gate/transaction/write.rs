//! Performing the writes that the machine asks for.

use crate::flight::{Counted, LedgerWrite};
use crate::gate::report;
use crate::ledger::{Result, Tally, Tx};
use crate::time::Time;

pub fn perform(tx: &Tx<'_>, write: LedgerWrite, now: Time) -> Result<()> {
    match write {
        LedgerWrite::Receipt(receipt) => {
            tx.append(&receipt)?;
            tx.after_commit(move || report::log_receipt(&receipt));
        }
        LedgerWrite::Charge { accounts, from, to } => {
            accounts.all().for_each(|account| tx.recharge(account, from, to, now));
        }
        LedgerWrite::CloseApproval(id, state, ruling) => tx.close_approval(&id, state, ruling, now)?,
        LedgerWrite::ReviseApproval(approval) => tx.revise_approval(&approval)?,
        LedgerWrite::Unpark(id) => tx.unpark_approval(&id, now)?,
        LedgerWrite::EndLoop(session, tool_loop) => tx.end_loop(&session, &tool_loop)?,
        LedgerWrite::AskEnded(session) => tx.ask_ended(&session),
        LedgerWrite::Tally(counted) => {
            let Counted { time, server, principal, kind, model, outcome, reason, asks, cost } = *counted;
            tx.tally(&Tally {
                time,
                server: &server,
                principal: &principal,
                kind,
                model: model.as_deref(),
                outcome,
                reason,
                asks,
                cost,
            });
        }
    }
    Ok(())
}
