//! The webhook's receiver and the people behind it. They decide in the reply, by callback, or when polled.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use http::{Method, Request};
use serde_json::{Value, json};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep_until};

use super::faults::Fault;
use super::history::Seen;
use super::host;
use super::server::{amended, text_of};
use super::world::{Reply, World, reply};
use crate::approval::{DecideError, Decider, Decision, Reviewer};
use crate::config::Phase;
use crate::id::Digest;

#[derive(Default)]
pub struct Reviewers {
    /// By approval, so that an event which comes again prompts nobody again.
    cases: RefCell<BTreeMap<String, Rc<Case>>>,
    /// The texts of the requests whose approval was acknowledged.
    approved: RefCell<BTreeSet<String>>,
}

struct Case {
    id: String,
    phase: Phase,
    data: Value,
    way: Way,
    decision: Value,
    ready: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Reply,
    Callback,
    Poll,
    Never,
}

impl Reviewers {
    pub fn have_approved(&self, text: &str) -> bool {
        self.approved.borrow().contains(text)
    }

    pub async fn serve(&self, world: &Rc<World>, request: Request<Value>) -> Reply {
        let webhook_id = request.headers()["webhook-id"].to_str().unwrap().to_owned();
        if request.method() == Method::GET {
            let case = Rc::clone(&self.cases.borrow()[request.uri().path().trim_start_matches("/poll/")]);
            return if case.ready <= Instant::now() { case.reply(world) } else { reply(404, &json!({})) };
        } else if request.body()["type"] != "approval.requested" {
            return reply(200, &json!({}));
        }
        let data = request.into_body()["data"].take();
        let (id, phase) =
            (data["id"].as_str().unwrap().to_owned(), data["phase"].as_str().unwrap().parse().unwrap());
        if world.strikes(Fault::LostEvent(phase)) {
            return if world.one_in(2) { reply(503, &json!({})) } else { None };
        }
        world.note(Seen::Prompted { webhook_id, data: data.clone() });
        let open = || Case::open(world, id.clone(), phase, data);
        let case = Rc::clone(self.cases.borrow_mut().entry(id.clone()).or_insert_with(open));
        match case.way {
            _ if world.strikes(Fault::LostEventAck(phase)) => None,
            Way::Reply => {
                sleep_until(case.ready).await;
                case.reply(world)
            }
            Way::Poll => {
                let location = format!("/poll/{id}");
                http::Response::builder().status(202).header("location", location).body(String::new()).ok()
            }
            Way::Callback | Way::Never => reply(202, &json!({})),
        }
    }
}

impl Case {
    fn open(world: &Rc<World>, id: String, phase: Phase, data: Value) -> Rc<Self> {
        let usual = world.pick(&[Way::Reply, Way::Callback, Way::Callback, Way::Poll]).unwrap();
        let way = if world.strikes(Fault::NobodyDecides) { Way::Never } else { usual };
        let (decision, ready) = (make_up_mind(world, phase, &data), Instant::now() + world.lag(1500));
        let case = Rc::new(Self { id, phase, data, way, decision, ready });
        let call_back = |decision, is_misplaced| {
            spawn_local(Rc::clone(&case).call_back(Rc::clone(world), decision, is_misplaced));
        };
        if way == Way::Callback {
            call_back(case.decision.clone(), false);
        }
        if world.strikes(Fault::RivalDecision) {
            call_back(make_up_mind(world, phase, &case.data), false);
        }
        if world.strikes(Fault::MisplacedDecision) {
            call_back(misplaced(world, "digest", &Digest::ZERO.to_string()), true);
        }
        case
    }

    /// The decision, as the body of a reply.
    fn reply(&self, world: &World) -> Reply {
        if world.strikes(Fault::LostDecision(self.phase)) {
            return None;
        }
        let is_misplaced = world.strikes(Fault::MisplacedDecision);
        let decision = if is_misplaced { misplaced(world, "id", "apr_other") } else { self.decision.clone() };
        world.note(Seen::Decided { approval: self.id.clone(), decision: decision.clone(), is_misplaced });
        reply(200, &decision)
    }

    /// Sends a decision to any process, and again while it does not know what came of it.
    async fn call_back(self: Rc<Self>, world: Rc<World>, decision: Value, is_misplaced: bool) {
        sleep_until(self.ready).await;
        for _ in 0..3 {
            world.delay(200).await;
            if world.strikes(Fault::LostDecision(self.phase)) {
                continue;
            }
            let (sidecar, approval) = (world.sidecar().await, self.id.clone());
            world.note(Seen::Decided {
                approval: approval.clone(),
                decision: decision.clone(),
                is_misplaced,
            });
            let parsed = Decision::parse(decision.to_string().as_bytes()).unwrap();
            match sidecar
                .while_alive(sidecar.gate.decide(self.id.as_str().into(), parsed, Reviewer::voter("ops")))
                .await
            {
                None | Some(Err(DecideError::Ledger(_))) => continue,
                _ if world.strikes(Fault::LostDecisionAck(self.phase)) => continue,
                Some(Err(_)) => return,
                Some(Ok(_)) => world.note(Seen::DecisionTaken { approval, decision: decision.clone() }),
            }
            let is_prompt = self.phase == Phase::Request && self.data["kind"] != "tool";
            if is_prompt && decision["decision"] == "approve" {
                world.reviewers.approved.borrow_mut().insert(text_of(&self.data["request"]).to_owned());
            }
            if !world.strikes(Fault::RepeatedDecision) {
                return;
            }
        }
    }
}

fn make_up_mind(world: &World, phase: Phase, data: &Value) -> Value {
    let mut decision = json!({ "decision": "approve", "by": format!("reviewer-{}", world.number()), "digest": data["digest"] });
    let request = &data["request"];
    if !world.plan.is_calm() && world.one_in(12) {
        decision["decision"] = "decline".into();
    } else if data["answer_with"] == "approver" {
        decision["answer"] = host::answer(world, request);
    } else if data["kind"] == "tool" {
        if world.one_in(3) {
            decision["scope"] = world.pick(&["session", "always"]).into();
        } else if world.one_in(4) {
            decision["edit"] = request.clone();
            decision["edit"]["arguments"]["edit"] = world.number().into();
        }
    } else if world.one_in(5) {
        decision["scope"] = world.pick(&["session", "always"]).into();
    } else if world.one_in(8) && phase == Phase::Response {
        decision["edit"] = host::answer(world, request);
    } else if world.one_in(8) && phase == Phase::Request {
        let mut edit = amended(request, &format!("edit {}", world.number()));
        edit.get_mut("maxTokens").into_iter().for_each(|most| *most = world.pick(&[30, 300]).into());
        decision["edit"] = edit;
    }
    decision
}

/// An approval that must decide nothing, because `key` names something else.
fn misplaced(world: &World, key: &str, other: &str) -> Value {
    json!({ "decision": "approve", "by": format!("reviewer-{}", world.number()), key: other })
}
