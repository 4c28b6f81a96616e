//! A server's side of one tool call: rounds of asks, and tool loops that go on from the answers.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::{Value, json};

use super::catalog::{DELETE, HIDDEN, READ, SYNC, UNLISTED, WRITE};
use super::faults::Fault;
use super::history::Seen;
use super::marks::marked;
use super::plan::{LOOP_ROUNDS, PRINCIPALS, SERVERS};
use super::world::World;
use crate::config::Phase;
use crate::flight::Carrier;
use crate::wire::Kind;

/// An ask, and the truth about it.
#[derive(Clone, Debug)]
pub struct Prompt {
    pub number: u64,
    pub call: u64,
    pub server: &'static str,
    pub principal: &'static str,
    pub carrier: Carrier,
    pub kind: Kind,
    pub params: Value,
    /// Its true place in its loop, whatever its history shows.
    pub round: u32,
    pub is_paired: bool,
    /// Whether the host declared what it takes.
    pub host_can: bool,
    /// Whether anyone may answer it.
    pub is_negotiated: bool,
}

impl Prompt {
    /// As it is listed in `inputRequests`.
    pub fn entry(&self) -> Value {
        json!({ "method": self.kind.method(), "params": self.params })
    }

    pub fn is_valid(&self) -> bool {
        self.is_paired && self.is_negotiated
    }
}

/// The key under which params have their text: `prompt 17`, and then whatever was changed in it.
pub fn text_key(params: &Value) -> &'static str {
    if params.get("messages").is_some() { "systemPrompt" } else { "message" }
}

pub fn text_of(params: &Value) -> &str {
    params[text_key(params)].as_str().unwrap()
}

pub fn number_in(text: &str) -> u64 {
    text.split([' ', '-', ',']).nth(1).and_then(|number| number.parse().ok()).unwrap()
}

/// The same params with more text.
pub fn amended(params: &Value, how: &str) -> Value {
    let mut amended = params.clone();
    amended[text_key(params)] = format!("{}, {how}", text_of(params)).into();
    amended
}

pub struct Tool {
    pub call: u64,
    name: &'static str,
    /// A host that takes no progress is told that its call is pending, and one that does is kept waiting.
    takes_progress: bool,
    pub server: &'static str,
    pub principal: &'static str,
    pub carrier: Carrier,
    /// What the host declares.
    pub capabilities: Value,
    /// The asks of this round that have no answer yet.
    open: RefCell<Vec<Rc<Prompt>>>,
    next: RefCell<Vec<Rc<Prompt>>>,
}

impl Tool {
    pub fn new(world: &World) -> Rc<Self> {
        let mut capabilities = json!({ "sampling": { "tools": {} }, "elicitation": {} });
        if world.strikes(Fault::MissingCapability) {
            let less =
                [json!({ "sampling": {}, "elicitation": {} }), json!({ "elicitation": {} }), json!({})];
            capabilities = world.pick(&less).unwrap();
        }
        let is_varied = world.plan.calls > 1;
        let names: &[&str] =
            if is_varied { &[READ, SYNC, SYNC, WRITE, WRITE, WRITE, DELETE, UNLISTED] } else { &[WRITE] };
        let tool = Self {
            call: world.number(),
            name: if world.strikes(Fault::HiddenTool) { HIDDEN } else { world.pick(names).unwrap() },
            takes_progress: world.one_in(2),
            server: world.pick(&SERVERS).unwrap(),
            principal: world.pick(&PRINCIPALS).unwrap(),
            carrier: world.pick(&world.plan.carriers).unwrap(),
            capabilities,
            open: RefCell::default(),
            next: RefCell::default(),
        };
        let counts: &[usize] = if !is_varied {
            &[1]
        } else if world.plan.policy(tool.server).governs_tools && tool.carrier != Carrier::Task {
            &[0, 0, 0, 1, 1, 2, 3]
        } else {
            &[1, 1, 2, 3]
        };
        let asks = world.pick(counts).unwrap();
        tool.open.replace((0..asks).map(|_| tool.first_ask(world, is_varied)).collect());
        Rc::new(tool)
    }

    /// Those of the call's first request. Its arguments tell it from every other call.
    pub fn params(&self) -> Value {
        let mut params = json!({ "name": self.name, "arguments": { "call": self.call } });
        if self.takes_progress {
            params["_meta"] = json!({ "progressToken": self.call });
        }
        params
    }

    /// The asks to send now. None are left when the call is complete.
    pub fn asks(&self, world: &World) -> Vec<Rc<Prompt>> {
        for prompt in &mut *self.open.borrow_mut() {
            if world.reviewers.have_approved(text_of(&prompt.params))
                && world.strikes(Fault::PromptChangedAfterApproval)
            {
                *prompt =
                    Rc::new(Prompt { params: amended(&prompt.params, "changed"), ..Prompt::clone(prompt) });
                world.note(Seen::Wrote(Rc::clone(prompt)));
            }
        }
        self.open.borrow().clone()
    }

    pub fn receive(&self, world: &World, number: u64, answer: &Value) {
        world.note(Seen::Received { prompt: number, carrier: self.carrier, answer: answer.clone() });
        let mut open = self.open.borrow_mut();
        let Some(prompt) = open.extract_if(.., |prompt| prompt.number == number).next() else { return };
        self.next.borrow_mut().extend(self.next_in_loop(world, &prompt, answer));
        if open.is_empty() {
            *open = self.next.take();
        }
    }

    fn first_ask(&self, world: &World, is_varied: bool) -> Rc<Prompt> {
        if is_varied && world.one_in(4) {
            let schema = json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
            return self.write(world, json!({ "requestedSchema": schema }), 1, true);
        }
        let mut params = json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": "Go." } }], "maxTokens": 60 });
        if is_varied && world.one_in(2) {
            params["tools"] = json!([{ "name": "search", "inputSchema": { "type": "object" } }]);
        }
        if world.plan.policy(self.server).sampler == "provider" && world.strikes(Fault::UnmatchedHints) {
            params["modelPreferences"] = json!({ "hints": [{ "name": "no-such-model" }, {}] });
        } else if world.one_in(2) {
            params["modelPreferences"] = json!({ "hints": [{ "name": "large" }] });
        }
        self.write(world, params, 1, true)
    }

    /// The ask that brings the results of an answer's tool uses.
    fn next_in_loop(&self, world: &World, prompt: &Prompt, answer: &Value) -> Option<Rc<Prompt>> {
        let mut uses: Vec<_> =
            answer["content"].as_array()?.iter().filter(|block| block["type"] == "tool_use").collect();
        if uses.is_empty() || (prompt.round == LOOP_ROUNDS && world.plan.is_calm()) {
            return None;
        }
        let result =
            |tool_use: &&Value| json!({ "type": "tool_result", "toolUseId": tool_use["id"], "content": [] });
        let (mut results, mut is_paired) = (uses.iter().map(result).collect::<Vec<_>>(), false);
        if world.strikes(Fault::MissingToolResult) {
            results.pop();
        } else if world.strikes(Fault::DuplicateIdsInHistory) {
            uses.push(uses[0]);
            results.push(results[0].clone());
        } else {
            // An answer whose ask was forgotten has not been checked, and may have one id twice.
            is_paired = uses.windows(2).all(|pair| pair[0]["id"] != pair[1]["id"]);
            if results.len() > 1 && world.strikes(Fault::ResultsOutOfOrder) {
                results.reverse();
            }
        }
        let mut params = prompt.params.clone();
        let messages = params["messages"].as_array_mut()?;
        if messages.len() > 1 && world.strikes(Fault::TrimmedHistory) {
            messages.truncate(1);
        }
        messages.extend([
            json!({ "role": "assistant", "content": uses }),
            json!({ "role": "user", "content": results }),
        ]);
        Some(self.write(world, params, prompt.round + 1, is_paired))
    }

    fn write(&self, world: &World, mut params: Value, round: u32, is_paired: bool) -> Rc<Prompt> {
        let (number, policy, key) = (world.number(), world.plan.policy(self.server), text_key(&params));
        params[key] = marked(world, Phase::Request, format!("prompt {number}")).into();
        let (kind, needs, answerer) = match (params.get("messages"), params.get("tools")) {
            (None, _) => (Kind::Elicitation, "/elicitation", policy.elicitor),
            (_, None) => (Kind::Sampling, "/sampling", policy.sampler),
            _ => (Kind::Sampling, "/sampling/tools", policy.sampler),
        };
        let host_can = self.capabilities.pointer(needs).is_some();
        let (call, carrier, is_negotiated) = (self.call, self.carrier, host_can || answerer != "host");
        let prompt = Rc::new(Prompt {
            number,
            call,
            server: self.server,
            principal: self.principal,
            carrier,
            kind,
            params,
            round,
            is_paired,
            host_can,
            is_negotiated,
        });
        world.note(Seen::Wrote(Rc::clone(&prompt)));
        prompt
    }
}
