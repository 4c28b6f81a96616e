//! The webhook's receiver and the people behind it. They decide in the reply, by callback, or when polled.
//! Where an approval takes a quorum, they call on the voters of [`inbox`].

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use http::{Method, Request};
use serde_json::{Value, json};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep_until};

use super::faults::Fault;
use super::history::{Seen, Submitted};
use super::server::{amended, text_of};
use super::world::{Reply, World, reply};
use super::{host, inbox, marks};
use crate::approval::{DecideError, Decider, Decision, Reviewer};
use crate::config::Phase;
use crate::id::Digest;
use crate::ledger::ApprovalState;

#[derive(Default)]
pub struct Reviewers {
    /// By approval, so that an event which comes again prompts nobody again.
    cases: RefCell<BTreeMap<String, Rc<Case>>>,
    /// The texts of the requests whose approval was acknowledged.
    approved: RefCell<BTreeSet<String>>,
    /// The approvals for which voters have been called.
    convened: RefCell<BTreeSet<String>>,
}

struct Case {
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

    pub fn know_of(&self, id: &str) -> bool {
        self.cases.borrow().contains_key(id)
    }

    /// Takes up an approval that was found in the queue, unless it is known.
    pub fn notice(&self, world: &Rc<World>, data: &Value) {
        let id = id_of(data);
        if !self.know_of(id) {
            world.note(Seen::Prompted { webhook_id: id.to_owned(), data: data.clone() });
            self.cases.borrow_mut().insert(id.to_owned(), Case::open(world, data.clone(), Way::Callback));
        }
    }

    fn convene(&self, world: &Rc<World>, id: &str) {
        if self.convened.borrow_mut().insert(id.to_owned()) {
            inbox::convene(world, id);
        }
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
        let (id, phase) = (id_of(&data).to_owned(), phase_of(&data));
        if world.strikes(Fault::LostEvent(phase)) {
            return if world.one_in(2) { reply(503, &json!({})) } else { None };
        }
        world.note(Seen::Prompted { webhook_id, data: data.clone() });
        let way = world.pick(&[Way::Reply, Way::Callback, Way::Callback, Way::Poll]).unwrap();
        let open = || Case::open(world, data, way);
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

fn id_of(data: &Value) -> &str {
    data["id"].as_str().unwrap()
}

fn phase_of(data: &Value) -> Phase {
    data["phase"].as_str().unwrap().parse().unwrap()
}

impl Case {
    fn open(world: &Rc<World>, data: Value, usual: Way) -> Rc<Self> {
        let way = if world.strikes(Fault::NobodyDecides) { Way::Never } else { usual };
        let (decision, ready) = (make_up_mind(world, &data), Instant::now() + world.lag(1500));
        let case = Rc::new(Self { data, way, decision, ready });
        let call_back = |decision, is_misplaced| {
            let (world, saw) = (Rc::clone(world), case.data.clone());
            spawn_local(async move {
                sleep_until(ready).await;
                send(&world, Submitted { saw, decision, reviewer: Reviewer::voter("ops"), is_misplaced })
                    .await;
            });
        };
        if way == Way::Callback {
            call_back(case.decision.clone(), false);
        }
        if world.strikes(Fault::RivalDecision) {
            call_back(make_up_mind(world, &case.data), false);
        }
        if world.strikes(Fault::MisplacedDecision) {
            call_back(misplaced(world, "digest", &Digest::ZERO.to_string()), true);
        }
        if way != Way::Never && case.data.get("quorum").is_some() {
            world.reviewers.convene(world, id_of(&case.data));
        }
        case
    }

    /// The decision, as the body of a reply.
    fn reply(&self, world: &World) -> Reply {
        if world.strikes(Fault::LostDecision(phase_of(&self.data))) {
            return None;
        }
        let is_misplaced = world.strikes(Fault::MisplacedDecision);
        let decision = if is_misplaced { misplaced(world, "id", "apr_other") } else { self.decision.clone() };
        let (saw, reviewer) = (self.data.clone(), Reviewer::without_vote("webhook"));
        world.note(Seen::Decided(Rc::new(Submitted {
            saw,
            decision: decision.clone(),
            reviewer,
            is_misplaced,
        })));
        reply(200, &decision)
    }
}

/// Sends a decision to any process, and again while it does not know what came of it.
pub async fn send(world: &Rc<World>, submitted: Submitted) {
    let submitted = Rc::new(submitted);
    let Submitted { saw, decision, reviewer, .. } = &*submitted;
    let (id, phase) = (id_of(saw), phase_of(saw));
    for _ in 0..3 {
        world.delay(200).await;
        if world.strikes(Fault::LostDecision(phase)) {
            continue;
        }
        let sidecar = world.sidecar().await;
        world.note(Seen::Decided(Rc::clone(&submitted)));
        let parsed = Decision::parse(decision.to_string().as_bytes()).unwrap();
        let approval =
            match sidecar.while_alive(sidecar.gate.decide(id.into(), parsed, reviewer.clone())).await {
                None | Some(Err(DecideError::Ledger(_))) => continue,
                _ if world.strikes(Fault::LostDecisionAck(phase)) => continue,
                Some(Err(_)) => return,
                Some(Ok(approval)) => approval,
            };
        if approval.quorum.is_none() || approval.state == ApprovalState::Declined {
            world.note(Seen::DecisionTaken(Rc::clone(&submitted)));
        } else if approval.state == ApprovalState::Open || approval.has_vote_of(&reviewer.name) {
            world.note(Seen::VoteTaken(Rc::clone(&submitted)));
        }
        if approval.state == ApprovalState::Open {
            world.reviewers.convene(world, id);
        } else if approval.state == ApprovalState::Approved
            && phase == Phase::Request
            && saw["kind"] != "tool"
        {
            world.reviewers.approved.borrow_mut().insert(text_of(&saw["request"]).to_owned());
        }
        if !world.strikes(Fault::RepeatedDecision) {
            return;
        }
    }
}

pub fn make_up_mind(world: &World, data: &Value) -> Value {
    let mut decision = json!({ "decision": "approve", "by": format!("reviewer-{}", world.number()), "digest": data["digest"] });
    let (request, phase) = (&data["request"], phase_of(data));
    let edit = || {
        let mut edit = amended(request, &marks::edit(world));
        edit.get_mut("maxTokens").into_iter().for_each(|most| *most = world.pick(&[30, 300]).into());
        edit
    };
    // A grant takes every voter's will, so they often follow the first.
    let follows = data["votes"][0]["scope"].as_str().is_some_and(|scope| scope != "once") && !world.one_in(4);
    if !world.plan.is_calm() && world.one_in(if data.get("quorum").is_some() { 25 } else { 12 }) {
        decision["decision"] = "decline".into();
    } else if data["answer_with"] == "approver" {
        if data.get("answer").is_none() || world.one_in(4) {
            decision["answer"] = host::answer(world, request);
            if world.one_in(8) {
                decision["edit"] = edit();
            }
        } else if world.one_in(2) {
            decision["answer"] = data["answer"].clone();
        }
    } else if follows || world.one_in(if data["kind"] == "tool" { 3 } else { 5 }) {
        decision["scope"] = world.pick(&["session", "always"]).into();
    } else if data["kind"] == "tool" {
        if world.one_in(4) {
            decision["edit"] = request.clone();
            decision["edit"]["arguments"]["edit"] = marks::edit(world).into();
        }
    } else if world.one_in(7) {
        decision["edit"] = if phase == Phase::Response { host::answer(world, request) } else { edit() };
    }
    decision
}

/// An approval that must decide nothing, because `key` names something else.
fn misplaced(world: &World, key: &str, other: &str) -> Value {
    json!({ "decision": "approve", "by": format!("reviewer-{}", world.number()), key: other })
}
