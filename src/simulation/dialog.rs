//! The user of a host on stdio, who is shown reviews in the host's own dialog where there is no webhook.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};

use super::faults::Fault;
use super::history::{Seen, Submitted};
use super::inbox;
use super::world::World;
use crate::approval::Reviewer;
use crate::policy::OWN_DIALOG;

/// What the user has answered, by approval. Such a decision has no `by` to tell it from another, so they keep to it.
#[derive(Default)]
pub struct DialogAnswers(RefCell<BTreeMap<String, Value>>);

impl DialogAnswers {
    pub fn repeat(&self, params: &Value) -> Value {
        self.0.borrow().get(approval_in(params)).cloned().unwrap_or_else(no_choice)
    }
}

pub fn is_one(params: &Value) -> bool {
    params["message"].as_str().is_some_and(|message| message.starts_with(OWN_DIALOG))
}

fn approval_in(params: &Value) -> &str {
    params["message"].as_str().unwrap().split_whitespace().find(|word| word.starts_with("apr_")).unwrap()
}

fn no_choice() -> Value {
    json!({ "action": "accept" })
}

/// The user reads all of it, as the dialog suggests, and answers. `None` if they never do.
pub async fn show(world: &Rc<World>, params: &Value) -> Option<Value> {
    let id = approval_in(params);
    let saw = inbox::read(world, id).await;
    world.delay(500).await;
    if let Some(saw) = saw
        && !world.dialogs.0.borrow().contains_key(id)
    {
        let answer = make_up_mind(world, params, saw);
        world.dialogs.0.borrow_mut().insert(id.to_owned(), answer);
    }
    if world.strikes(Fault::HostSilent) { None } else { Some(world.dialogs.repeat(params)) }
}

fn make_up_mind(world: &World, params: &Value, saw: Value) -> Value {
    let is_careless = world.strikes(Fault::CarelessDialog);
    let (answer, decision) = if is_careless && world.one_in(2) {
        return no_choice();
    } else if is_careless || world.one_in(12) {
        // To cancel is to decline, if it takes as long as a person would.
        (
            json!({ "action": if is_careless { "cancel" } else { "decline" } }),
            json!({ "decision": "decline" }),
        )
    } else {
        let scope = world.pick(params["requestedSchema"]["properties"]["scope"]["enum"].as_array().unwrap());
        (
            json!({ "action": "accept", "content": { "scope": scope } }),
            json!({ "decision": "approve", "scope": scope }),
        )
    };
    let reviewer = Reviewer::without_vote("host");
    world.note(Seen::Decided(Rc::new(Submitted { saw, decision, reviewer, is_misplaced: false })));
    answer
}
