//! One flight, and scripts of what happens to it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;

use crate::config::{Source, Terms};
use crate::cost::Tokens;
use crate::flight::*;
use crate::id::{Digest, FlightId, Principal};
use crate::ledger::{Ruling, Scope};
use crate::policy::{self, Asker, Capabilities, CheckedAsk, Findings, Review};
use crate::time::Time;
use crate::wire::{Kind, Reason};

/// What can happen to the flight of a [`Rig`].
#[derive(Clone, Copy, Debug)]
pub enum Does {
    Proceed,
    Approve,
    Decline,
    Reply,
    ReplyForReview,
    ReplyBadly,
    Fail,
    Leave,
    Resume,
    Revoke,
    Block,
    Withdraw,
    /// The server of a tool call gives `input_required`.
    WantInput,
    Return,
    BecomeTask,
    WaitAnHour,
    WaitADay,
}
use Does::*;

/// A flight of one ask.
pub struct Rig {
    pub flight: Flight,
    terms: Arc<Terms>,
    now: Time,
    receipts: Vec<&'static str>,
}

fn waiter() -> Waiter {
    Waiter { owner: "own_1".into(), visit: 1 }
}

impl Rig {
    pub fn admit(kind: Kind, carrier: Carrier, consent: Consent) -> Self {
        let terms = Source::default().parse("{}", &|_| None).unwrap().default_terms;
        let now = "2027-01-31T12:00:00Z".parse().unwrap();
        let params = match kind {
            Kind::Sampling => json!({ "messages": [], "maxTokens": 100 }),
            Kind::Elicitation => {
                json!({ "mode": "url", "message": "Open this.", "url": "https://example.com/" })
            }
            Kind::Tool => json!({ "name": "write_file", "arguments": { "path": "notes.txt" } }),
        };
        let params = Bytes::from(params.to_string());
        let checked = if kind == Kind::Tool {
            let call = policy::read_call(&terms, &params).unwrap();
            CheckedAsk::of_call(call, Some(Digest::of("definition")), Review::Grantable, Findings::default())
        } else {
            policy::check_ask(&terms, Capabilities::ALL, kind, &params).unwrap()
        };
        let new = NewFlight {
            id: FlightId::mint(now),
            asker: Asker {
                server: "docs".into(),
                principal: Principal::local(),
                capabilities: Capabilities::ALL,
                cause: None,
                trace: None,
            },
            session: "ses_1".into(),
            session_budget: "ses_1".into(),
            carrier,
            call: None,
            fingerprint: Some(checked.profile.fingerprint),
            handle: None,
            asks: vec![Ask::new("key".to_owned(), checked.profile, None, &terms, now)],
        };
        let mut rig = Self { flight: Flight::new(new, &terms, now), terms, now, receipts: Vec::new() };
        rig.step(Event::Admitted(vec![consent]));
        rig.play(&[Proceed]);
        rig
    }

    pub fn step(&mut self, event: Event) -> Vec<Effect> {
        let effects = step(&mut self.flight, &self.terms, self.now, event);
        for effect in &effects {
            if let Effect::Write(LedgerWrite::Receipt(receipt)) = effect {
                self.receipts.push(receipt.event.name());
            }
        }
        effects
    }

    /// Returns the effects of the last.
    pub fn play(&mut self, script: &[Does]) -> Vec<Effect> {
        let mut effects = Vec::new();
        for &does in script {
            let event = self.event(does);
            effects = self.step(event);
        }
        effects
    }

    fn event(&mut self, does: Does) -> Event {
        let reply = |consent| {
            Event::Answered(vec![HostAnswer::Valid(Box::new(Answer::own(b"{}")), Tokens(7), consent)])
        };
        match does {
            Proceed => Event::Proceed(Some(waiter())),
            Approve => self.decision(Verdict::Approve(Box::default())),
            Decline => self.decision(Verdict::Decline),
            Reply => reply(Consent::Policy),
            ReplyForReview => reply(Consent::NEEDED),
            ReplyBadly => {
                Event::Answered(vec![HostAnswer::Invalid(Reason::InvalidAnswer.because("bad"), Tokens(7))])
            }
            Fail => Event::HostFailed,
            Leave => Event::Left(waiter()),
            Resume => Event::Resumed(Resumption {
                carrier: self.flight.carrier(),
                call: None,
                handle: None,
                keys: vec!["again".to_owned()],
            }),
            Revoke => Event::Revoked { actor: "ops".to_owned() },
            Block => Event::Blocked(Reason::Blocked.because("an operator has blocked it")),
            Withdraw => Event::Withdrawn,
            WantInput => {
                let token = format!("handle {}", crate::id::random());
                Event::InputRequired(Handle { envelope: Digest::of(&token), token, results: 0 })
            }
            Return => Event::Returned(ToolOutcome::Result { is_error: false }),
            BecomeTask => {
                Event::BecameTask(Handle { token: "task".into(), envelope: Digest::ZERO, results: 0 })
            }
            WaitAnHour => {
                self.now = self.now + Duration::from_hours(1);
                Event::Tick
            }
            WaitADay => {
                self.now = self.now + Duration::from_hours(24);
                Event::Tick
            }
        }
    }

    fn decision(&self, verdict: Verdict) -> Event {
        let approval = self.flight.open_approvals().pop().unwrap_or_else(|| "apr_other".into());
        let ruling = Ruling {
            actor: "ops".to_owned(),
            by: None,
            reason: None,
            scope: Scope::Once,
            content: Digest::ZERO,
            edited: None,
            changes: Vec::new(),
            session_ended: false,
        };
        Event::Decided { approval, verdict, ruling }
    }

    pub fn stage(&self) -> &'static str {
        match self.flight.stage() {
            Stage::Review(phase) => phase.name(),
            Stage::Calling => "calling",
            Stage::Running => "running",
            Stage::Delivered => "delivered",
            Stage::Shown => "shown",
            Stage::Sent => "sent",
            Stage::Suspended => "suspended",
            Stage::Returned => "returned",
            Stage::Refused(refusal) => refusal.reason.name(),
            Stage::Dropped => "dropped",
        }
    }

    fn releases(&self) -> (bool, bool) {
        let content = |_| Ok::<_, ()>(Some(Bytes::new()));
        (self.flight.permits(content).unwrap().is_some(), self.flight.deliveries(content).unwrap().is_some())
    }
}

/// A script, the stage that it leads to, and the receipts that it writes.
pub type Row = (&'static [Does], &'static str, &'static str);

/// Also holds every row to what is true of any flight.
#[track_caller]
pub fn check(kind: Kind, carrier: Carrier, consent: &Consent, rows: &[Row]) {
    for &(script, stage, receipts) in rows {
        let mut rig = Rig::admit(kind, carrier, consent.clone());
        rig.receipts.clear();
        rig.play(script);
        assert_eq!((rig.stage(), rig.receipts.join(" ").as_str()), (stage, receipts), "{script:?}");
        assert_eq!(
            rig.releases(),
            (matches!(stage, "running" | "shown" | "sent"), stage == "delivered"),
            "{script:?}"
        );
        if rig.flight.is_over() {
            assert_eq!(rig.flight.asks()[0].reserved.tokens, Tokens(0), "{script:?} leaves a reservation");
            for late in
                [Approve, Decline, Reply, Fail, Leave, Revoke, Block, Withdraw, WantInput, Return, WaitADay]
            {
                assert!(rig.play(&[late]).is_empty(), "{late:?} has an effect after {script:?}");
            }
        }
    }
}
