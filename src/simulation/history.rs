//! All that is known of a run: what the actors saw, and what the ledger held at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

use serde_json::Value;

use super::faults::Fault;
use super::plan::Plan;
use super::server::Prompt;
use crate::approval::Reviewer;
use crate::cost::Cost;
use crate::flight::Carrier;
use crate::ledger::{self, Account, Audit, Detail, Receipt, ReceiptEvent, Tx};
use crate::time::Time;
use crate::wire::Kind;

/// Something that an actor did or saw. Prompts and answers are known by the number in their text.
#[derive(Debug)]
pub enum Seen {
    Fault(Fault),
    /// A server wrote a prompt, which it may send many times.
    Wrote(Rc<Prompt>),
    /// A host sent a tool call, or a retry of one.
    Requested {
        exchange: u64,
        params: Value,
    },
    /// The host cancelled that request, disconnected, or was told that the tool did not run.
    Left {
        exchange: u64,
    },
    /// A server got a tool call, or a retry of one, for the request of this exchange.
    Called {
        exchange: u64,
        server: &'static str,
        principal: &'static str,
        params: Value,
    },
    /// A server answered these params with `input_required`, and a `requestState` that it never gives again.
    WantedInput {
        state: String,
        params: Value,
    },
    /// A server's tools are in this version from now on.
    CatalogChanged {
        server: &'static str,
        version: u64,
    },
    /// The ledger has that version.
    CatalogKnown {
        server: &'static str,
        version: u64,
    },
    /// A status of this call's task showed its host this prompt.
    ShownInTask {
        call: u64,
        prompt: u64,
    },
    /// The host put these params to its model or its user.
    HostRan(Value),
    /// `billed` is in tokens, and zero if the provider turned the request down.
    ProviderRan {
        text: String,
        model: String,
        max_tokens: u64,
        billed: u64,
    },
    /// A model, a user or a reviewer wrote an answer.
    Answered {
        prompt: u64,
        text: String,
        is_valid: bool,
    },
    /// The webhook got an `approval.requested`, or a reviewer first found the approval in the queue.
    Prompted {
        webhook_id: String,
        data: Value,
    },
    /// A reviewer sent a decision.
    Decided(Rc<Submitted>),
    /// assent said that this decision stands.
    DecisionTaken(Rc<Submitted>),
    /// assent said that this reviewer's vote is counted.
    VoteTaken(Rc<Submitted>),
    /// assent said that this session or grant is revoked.
    RevocationTaken(String),
    /// A server got an answer.
    Received {
        prompt: u64,
        carrier: Carrier,
        answer: Value,
    },
    /// A server or a host got a JSON-RPC error, or the same `data` in a tool's result.
    Refused(Value),
    /// A legacy server got a response to the request with this id.
    Responded(u64),
    /// A request to a living process had no response, long after every time-out.
    Starved,
}

/// A decision, and the truth about it.
#[derive(Debug)]
pub struct Submitted {
    /// The approval as its reviewer read it.
    pub saw: Value,
    /// Its `by` is unique, but a dialog's has none.
    pub decision: Value,
    pub reviewer: Reviewer,
    pub is_misplaced: bool,
}

impl Submitted {
    pub fn approval(&self) -> &str {
        self.saw["id"].as_str().unwrap()
    }

    /// The request that its reviewer agreed to.
    pub fn request(&self) -> &Value {
        match self.decision.get("edit") {
            Some(edit) if self.saw["phase"] == "request" => edit,
            _ => &self.saw["request"],
        }
    }

    /// The answer that its reviewer agreed to, or null.
    pub fn answer(&self) -> &Value {
        if self.saw["phase"] == "response" {
            self.decision.get("edit").unwrap_or(&self.saw["response"])
        } else {
            self.decision.get("answer").unwrap_or(&self.saw["answer"])
        }
    }
}

#[derive(Debug)]
pub struct Moment {
    /// In true time.
    pub time: Time,
    /// The `seq` of the last receipt that was on the disk.
    pub durable: u64,
    pub seen: Seen,
}

/// A receipt, parsed.
pub struct Row {
    pub receipt: Receipt,
    pub seq: u64,
    pub event: ReceiptEvent,
    pub detail: Detail,
}

impl Row {
    pub fn ask(&self) -> &str {
        self.receipt.ask.as_deref().unwrap_or_default()
    }

    pub fn server(&self) -> &str {
        self.receipt.server.as_deref().unwrap_or_default()
    }

    pub fn is_of_tool_call(&self) -> bool {
        self.detail.kind == Some(Kind::Tool)
    }

    /// Whether it is the one receipt of a tool call that took no review.
    pub fn is_unreviewed_call(&self) -> bool {
        self.event == ReceiptEvent::Called && self.detail.consent.as_deref() == Some("policy")
    }

    /// Whether it releases an answer that a host brought for an ask which the ledger had forgotten.
    pub fn is_stray(&self) -> bool {
        self.event == ReceiptEvent::Delivered && self.receipt.digest.is_none()
    }

    /// The names of the accounts that an ask is charged to, given the receipt that admitted it.
    pub fn accounts(&self) -> Option<[String; 5]> {
        let day = self.receipt.time.split('T').next()?;
        Some([
            format!("loop {}", self.detail.tool_loop.as_ref()?),
            format!("session {}", self.receipt.session.as_ref()?),
            format!("day {day} of {}", self.server()),
            format!("ceiling of {day}"),
            format!("day {day} of the principal {}", self.receipt.principal.as_ref()?),
        ])
    }
}

/// The ledger, once everything has had time to end.
pub struct Books {
    pub rows: Vec<Row>,
    /// By the names that [`Row::accounts`] gives.
    pub spent: BTreeMap<String, Cost>,
    /// The sessions' count of open asks, and the open approvals.
    pub left_open: usize,
    /// Why `receipts verify` would fail the tables beside the chain, if it would.
    pub altered: Option<String>,
}

impl Books {
    pub fn read(tx: &Tx<'_>) -> ledger::Result<Self> {
        let parse = |receipt: Receipt| Row {
            seq: receipt.seq,
            event: receipt.event.parse().unwrap(),
            detail: receipt.detail(),
            receipt,
        };
        let rows: Vec<_> = tx.receipts(1..=u64::MAX, usize::MAX)?.into_iter().map(parse).collect();
        let mut spent = BTreeMap::new();
        for row in &rows {
            let Some((names, tool_loop)) = row.accounts().zip(row.detail.tool_loop.as_ref()) else {
                continue;
            };
            let (session, server) = (row.receipt.session.as_ref().unwrap().into(), row.server().into());
            let time = row.receipt.time.parse().unwrap();
            let principal = row.receipt.principal.as_ref().unwrap().into();
            let accounts = [
                Account::Loop(tool_loop),
                Account::Session(&session),
                Account::Day(&server, time),
                Account::CeilingDay(time),
                Account::PrincipalDay(&principal, time),
            ];
            for (name, account) in names.into_iter().zip(accounts) {
                spent.insert(name, tx.spent(account)?);
            }
        }
        let mut audit = Audit::start(tx)?;
        rows.iter().for_each(|row| audit.note(&row.receipt));
        let altered = audit.finish(tx).err().map(|error| error.to_string());
        Ok(Self { rows, spent, left_open: Self::count_open(tx)?, altered })
    }

    pub fn count_open(tx: &Tx<'_>) -> ledger::Result<usize> {
        let asks: usize = tx.sessions(Time::EPOCH)?.iter().map(|session| session.open_asks as usize).sum();
        Ok(asks + tx.open_approval_ids(Time::EPOCH)?.len())
    }
}

pub struct History {
    pub plan: Rc<Plan>,
    pub moments: Vec<Moment>,
    pub books: Books,
    /// How many commits wrote something while the actors were at work.
    pub commits: u64,
}

impl History {
    pub fn seen(&self) -> impl Iterator<Item = &Seen> {
        self.moments.iter().map(|moment| &moment.seen)
    }

    /// Counts the faults and the outcomes.
    pub fn count_into(&self, counts: &mut BTreeMap<String, usize>) {
        let (of_calls, of_asks): (Vec<_>, Vec<_>) =
            self.books.rows.iter().partition(|row| row.is_of_tool_call());
        for (name, rows) in [("asks", &of_asks), ("tool calls", &of_calls)] {
            let ids: BTreeSet<_> = rows.iter().filter_map(|row| row.receipt.ask.as_ref()).collect();
            *counts.entry(name.to_owned()).or_default() += ids.len();
        }
        let mut count = |name: String| *counts.entry(name).or_default() += 1;
        let mut received = BTreeSet::new();
        for seen in self.seen() {
            match seen {
                Seen::Fault(fault) => count(format!("fault {fault:?}")),
                Seen::Refused(error) if error["data"]["reason"] == "pending" => {
                    count("call pending".to_owned());
                }
                Seen::Received { prompt, carrier, .. } if received.insert(prompt) => {
                    count("received".to_owned());
                    count(format!("received by {carrier:?}"));
                }
                _ => {}
            }
        }
        for row in &self.books.rows {
            let outcome = match (&row.event, &row.detail) {
                (ReceiptEvent::Called, Detail { consent: Some(consent), .. }) => format!("sent by {consent}"),
                (ReceiptEvent::Delivered, Detail { consent: Some(consent), route: Some(route), .. }) => {
                    format!("delivered by {consent} from {route}")
                }
                (ReceiptEvent::Refused, Detail { reason: Some(reason), .. }) => {
                    format!("refused as {reason}")
                }
                (ReceiptEvent::Approved, Detail { digest_after: Some(_), .. }) => "edited".to_owned(),
                (ReceiptEvent::Cancelled, Detail { message: Some(why), .. })
                    if why.contains("task has ended") =>
                {
                    "cancelled with its task".to_owned()
                }
                (ReceiptEvent::Cancelled, Detail { message: Some(why), .. })
                    if why.contains("to another ask") =>
                {
                    "cancelled for another ask".to_owned()
                }
                (event, _) => event.to_string(),
            };
            for outcome in particulars(row).map(str::to_owned).chain([outcome]) {
                count(if row.is_of_tool_call() { format!("call {outcome}") } else { outcome });
            }
        }
    }
}

/// What else a receipt shows to have happened.
fn particulars(Row { event, detail, .. }: &Row) -> impl Iterator<Item = &'static str> {
    let says = |texts: &Option<Vec<String>>, words| texts.iter().flatten().any(|text| text.contains(words));
    let (is_approved, is_vote) = (*event == ReceiptEvent::Approved, *event == ReceiptEvent::Voted);
    let has_voters = detail.voters.as_ref().is_some_and(|voters| voters.len() > 1);
    let is_past_own_ceiling = detail.message.as_ref().is_some_and(|why| why.contains("ceiling.principal"));
    let all = [
        ("approved by several", is_approved && has_voters),
        ("granted by several", is_approved && has_voters && detail.grant.is_some()),
        ("voted with other content", is_vote && detail.digest_after.is_some()),
        ("voted with an answer", is_vote && detail.answer_digest.is_some()),
        ("approved in a dialog", is_approved && detail.actor.as_deref() == Some("host")),
        ("redacted", says(&detail.changes, "redacted")),
        ("reviewed since a rule failed", says(&detail.warnings, "could not be evaluated")),
        ("reviewed for a filter", says(&detail.warnings, "second look")),
        ("refused by a principal's ceiling", is_past_own_ceiling),
    ];
    all.into_iter().filter(|(_, has_happened)| *has_happened).map(|(name, _)| name)
}

/// The trace: each moment, after the receipts that were on the disk by then.
impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.plan)?;
        let mut rows = self.books.rows.iter().peekable();
        for Moment { time, durable, seen } in &self.moments {
            while let Some(row) = rows.next_if(|row| row.seq <= *durable) {
                writeln!(f, "    {}", row.receipt.to_json())?;
            }
            writeln!(f, "{time} {seen:?}")?;
        }
        rows.try_for_each(|row| writeln!(f, "    {}", row.receipt.to_json()))
    }
}
