//! The gate over a real ledger, on a clock that the tests advance. They cover what takes minutes or days.

mod budgets;
#[path = "../../tests/e2e/rig/database.rs"]
mod database;
mod lifetimes;
mod loops;
mod rates;
mod retention;
mod rollouts;
mod round_trips;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tempfile::TempDir;

use self::database::Database;
use super::{Admission, Gate, NewHandle, RawAsk, Ticket, Turn};
use crate::approval::{DecideError, Decider, Decision, Reviewer};
use crate::config::{Location, Source, Terms};
use crate::flight::Carrier;
use crate::id::{self, ApprovalId, Principal, SessionId};
use crate::ledger::{Account, Approval, Ledger};
use crate::policy::{Asker, Capabilities};
use crate::time::Clock;
use crate::wire::{Kind, Reason, Refusal};

/// What [`prompt`] reserves: 10 tokens of input, and its `maxTokens`.
const CEILING: u64 = 110;
const INPUT: u64 = 10;
/// What [`prompt`] costs with [`text`] as its answer.
const SETTLED: u64 = 12;

fn prompt() -> Value {
    json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": "x".repeat(26) } }], "maxTokens": 100 })
}

fn text() -> Value {
    json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "answer" } })
}

fn form() -> Value {
    json!({ "message": "Name?", "requestedSchema": { "type": "object", "properties": { "name": { "type": "string" } } } })
}

fn bytes(json: &Value) -> Bytes {
    json.to_string().into()
}

async fn pass_minutes(minutes: u64) {
    tokio::time::advance(Duration::from_mins(minutes)).await;
}

#[track_caller]
fn refusal<T>(outcome: Result<T, Refusal>) -> Refusal {
    outcome.err().expect("a refusal")
}

/// The name of the budget that refused.
#[track_caller]
fn exhausted<T>(outcome: Result<T, Refusal>) -> Value {
    let refusal = refusal(outcome);
    assert_eq!(refusal.reason, Reason::BudgetExhausted, "{refusal}");
    refusal.data["budget"].clone()
}

async fn answer(ticket: &mut Ticket, result: &Value) -> Result<Turn, Refusal> {
    ticket.answer(vec![("key".to_owned(), bytes(result))]).await
}

struct Rig {
    gate: Arc<Gate>,
    terms: Arc<Terms>,
    asker: Asker,
    _store: (TempDir, Option<Database>),
}

impl Rig {
    fn new(config: &str) -> Self {
        Self::on(config, |location| Ledger::start(location).unwrap())
    }

    /// It is noon on the last day of a month.
    fn on(config: &str, ledger: impl FnOnce(&Location) -> Ledger) -> Self {
        let (folder, database) = (tempfile::tempdir().unwrap(), Database::from_env());
        let url =
            database.as_ref().map_or_else(|| json!(folder.path().join("ledger.db")), |it| json!(it.url()));
        let config = format!("ledger: {{ url: {url} }}\n{config}");
        let config = Source::default().parse(&config, &|_| None).unwrap();
        let origin = "2027-01-31T12:00:00Z".parse().unwrap();
        let clock = Clock::Virtual { origin, started: tokio::time::Instant::now() };
        let gate = Gate::new(
            ledger(&config.ledger),
            clock,
            crate::offload::Offload::Inline,
            crate::provider::Providers::new(crate::net::tcp()).into(),
        );
        let asker = Asker {
            trace: None,
            server: "docs".into(),
            principal: Principal::local(),
            capabilities: Capabilities::ALL,
            cause: None,
        };
        Self { gate, terms: config.default_terms, asker, _store: (folder, database) }
    }

    async fn admit(&self, carrier: Carrier, params: &Value) -> Result<(Ticket, Turn), Refusal> {
        self.admit_all(carrier, &[("key", params)]).await
    }

    async fn admit_all(&self, carrier: Carrier, asks: &[(&str, &Value)]) -> Result<(Ticket, Turn), Refusal> {
        let raw = |&(key, params): &(&str, &Value)| {
            let kind = if params.get("messages").is_some() { Kind::Sampling } else { Kind::Elicitation };
            RawAsk { key: key.to_owned(), kind, params: bytes(params), baggage: 0 }
        };
        let handle = NewHandle { token: id::random(), envelope: "{}".into(), results: 0 };
        let admission = Admission {
            asker: self.asker.clone(),
            terms: Arc::clone(&self.terms),
            carrier,
            call: None,
            handle: (carrier == Carrier::Result).then_some(handle),
            asks: asks.iter().map(raw).collect(),
        };
        self.gate.admit(admission).await
    }

    /// A legacy ask.
    async fn ask(&self, params: &Value) -> Result<Ticket, Refusal> {
        self.admit(Carrier::Request, params).await.map(|(ticket, _)| ticket)
    }

    /// A legacy ask that nobody reviews, up to its delivery. Returns its session.
    async fn complete(&self, params: &Value, result: &Value) -> Result<SessionId, Refusal> {
        let mut ticket = self.ask(params).await?;
        assert!(matches!(answer(&mut ticket, result).await?, Turn::Deliver(_)));
        Ok(ticket.flight.session().clone())
    }

    async fn find(&self, handle: &str) -> Option<Ticket> {
        self.gate.find(&self.asker, handle.to_owned()).await.unwrap()
    }

    async fn decide(&self, id: &ApprovalId, decision: &Value) -> Result<Approval, DecideError> {
        self.gate.decide(id.clone(), Decision::parse(&bytes(decision)).unwrap(), Reviewer::voter("ops")).await
    }

    /// Approves what the ticket waits for, and takes its next turn.
    async fn approve(&self, ticket: &mut Ticket, scope: &str) -> Turn {
        let decision = json!({ "decision": "approve", "scope": scope });
        self.decide(&ticket.open_approvals()[0], &decision).await.unwrap();
        ticket.proceed().await.unwrap()
    }

    async fn spent_today(&self) -> u64 {
        let (server, now) = (self.asker.server.clone(), self.gate.clock.now());
        self.gate.ledger.read(move |tx| tx.spent(Account::Day(&server, now))).await.unwrap().tokens.0
    }

    async fn events(&self) -> Vec<String> {
        let receipts = self.gate.ledger.read(|tx| tx.receipts(1..=1000, 1000)).await.unwrap();
        receipts.into_iter().map(|receipt| receipt.event).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.gate.ledger.close();
    }
}
