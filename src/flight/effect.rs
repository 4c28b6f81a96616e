//! What the machine wants done. The gate does it, in the transaction that saves the flight.

use super::{Accounts, Flight};
use crate::cost::Cost;
use crate::id::{ApprovalId, AskId, Digest, Principal, ServerName, SessionId};
use crate::ledger::{Approval, ApprovalState, NewReceipt, ReceiptEvent, Ruling, Spend, ToolTurn};
use crate::time::Time;
use crate::wire::Kind;

#[derive(Debug)]
pub enum Effect {
    Write(LedgerWrite),
    /// Open it, and keep the content that its reviewer is to see.
    OpenApproval(Box<Approval>),
    /// Remember delivered tool uses.
    AddTurn(Digest, Box<ToolTurn>),
    /// The flight has no more use for this content.
    Erase(Digest),
    /// The asks may now be sent to the host.
    Start,
    /// The asks may now be sent to providers.
    Call,
    /// The tool call may now be sent to its server, once.
    Send,
    /// Report the asks that have ended in this copy of the flight, once the transaction is committed.
    Report(Box<Flight>),
    /// The flight has changed in a way that no other effect tells of.
    Save,
}

/// An effect that needs nothing but the ledger, and so can also end an ask that has no flight.
#[derive(Debug)]
pub enum LedgerWrite {
    Receipt(Box<NewReceipt>),
    /// Replace what the budgets count for an ask.
    Charge {
        accounts: Accounts,
        from: Spend,
        to: Spend,
    },
    CloseApproval(ApprovalId, ApprovalState, Option<Ruling>),
    /// The approval has a new vote, and is as that vote left it.
    ReviseApproval(Box<Approval>),
    /// The ask that this approval let through has a caller again.
    Unpark(ApprovalId),
    /// An answer with no tool use was delivered in this loop.
    EndLoop(SessionId, AskId),
    /// The session has one open ask less.
    AskEnded(SessionId),
    Tally(Box<Counted>),
}

/// Asks that have ended, or that would have been reviewed, for the usage totals.
#[derive(Clone, Debug)]
pub struct Counted {
    pub time: Time,
    pub server: ServerName,
    pub principal: Principal,
    pub kind: Kind,
    pub model: Option<String>,
    pub outcome: ReceiptEvent,
    /// The refusal's reason, or the phase that would have been reviewed.
    pub reason: Option<&'static str>,
    pub asks: u32,
    pub cost: Cost,
}

impl Counted {
    /// One ask, with no model, reason or cost.
    pub fn one(
        server: &ServerName,
        principal: &Principal,
        kind: Kind,
        outcome: ReceiptEvent,
        time: Time,
    ) -> Self {
        Self {
            time,
            server: server.clone(),
            principal: principal.clone(),
            kind,
            model: None,
            outcome,
            reason: None,
            asks: 1,
            cost: Cost::default(),
        }
    }
}
