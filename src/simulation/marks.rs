//! The words that rules and filters look for. Servers, models, users and reviewers add them to what they write.

use serde_json::{Value, json};

use super::faults::Mark::{Banned, Codename, Flagged, Grave, Odd, Risky, Toxic, Trusted};
use super::faults::{Fault, Mark};
use super::world::World;
use crate::config::Phase;

pub const REDACTED: &str = "[redacted:alias]";
const IN_PROMPTS: &[Mark] = &[Banned, Odd, Risky, Trusted, Codename, Flagged, Toxic];
const IN_ANSWERS: &[Mark] = &[Grave, Codename, Flagged, Toxic];

impl Mark {
    pub const fn word(self) -> &'static str {
        match self {
            Banned => "banned",
            Odd => "oddity",
            Risky => "risky",
            Trusted => "trusted",
            Grave => "grave",
            Codename => "codename",
            Flagged => "flagged",
            Toxic => "toxic",
        }
    }

    /// Anywhere in it, as filters look.
    pub fn is_in(self, content: &Value) -> bool {
        content.to_string().contains(self.word())
    }
}

/// `text`, now and then with a mark.
pub fn marked(world: &World, phase: Phase, text: String) -> String {
    let marks = if phase == Phase::Request { IN_PROMPTS } else { IN_ANSWERS };
    match marks.iter().find(|mark| world.strikes(Fault::Marked(phase, **mark))) {
        Some(mark) => format!("{text}, {}", mark.word()),
        None => text,
    }
}

/// What a reviewer adds to a request. It often needs more people than the request did.
pub fn edit(world: &World) -> String {
    let text = format!("edit {}", world.number());
    if world.strikes(Fault::RiskyEdit) {
        return format!("{text}, {}", Risky.word());
    }
    marked(world, Phase::Request, text)
}

pub fn rules() -> Value {
    let says = |mark: Mark| {
        format!("(kind == 'sampling' ? request.systemPrompt : request.message).contains('{}')", mark.word())
    };
    let is_grave = format!("phase == 'response' && warnings.exists(w, w.contains('{}'))", Grave.word());
    json!([
        { "when": says(Banned), "then": "refuse" },
        { "when": format!("{} && request.absent == 1", says(Odd)), "then": "review", "quorum": 2 },
        { "when": format!("phase == 'request' && {}", says(Risky)), "then": "review", "quorum": 3 },
        { "when": is_grave, "then": "review", "quorum": 2 },
        { "when": says(Trusted), "then": "allow" },
    ])
}

pub fn tool_rule() -> Value {
    let when = format!("has(arguments.edit) && arguments.edit.contains('{}')", Risky.word());
    json!({ "when": when, "then": "review", "quorum": 3 })
}

pub fn filters() -> Value {
    json!([
        { "name": Grave.word(), "pattern": Grave.word(), "in": ["response"], "then": "warn" },
        { "name": "alias", "pattern": Codename.word(), "then": "redact" },
        { "name": "second look", "pattern": Flagged.word(), "then": "review" },
        { "name": "poison", "pattern": Toxic.word(), "then": "refuse" },
    ])
}
