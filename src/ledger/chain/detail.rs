//! What a receipt says beyond who, what and when.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::checkpoint::Checkpoint;
use crate::config::{Period, Phase, Quorum};
use crate::cost::{Metered, Tokens, Usd};
use crate::id::{ApprovalId, AskId, Digest, GrantId, ReceiptId};
use crate::policy::routing::Routed;
use crate::policy::{Action, Cause, Findings, FormReply, Route};
use crate::text::named_enum;
use crate::time::Time;
use crate::wire::{Kind, Reason};

/// The most bytes of one text in a receipt. A reviewer's longest reason fits.
const LONGEST_TEXT: usize = 8 << 10;

named_enum! {
    /// How far an approval reaches.
    #[derive(Default, PartialOrd, Ord)]
    pub enum Scope {
        #[default]
        Once = "once",
        /// Asks of the same class, until the session ends.
        Session = "session",
        /// Asks of the same class, until the grant is revoked.
        Always = "always",
    }
}

/// Each field is optional, and is stored under the name after `as`.
macro_rules! optional_fields {
    ($(#[$meta:meta])* pub struct $type:ident { $($(#[$doc:meta])* $field:ident as $stored:literal: $kind:ty,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        pub struct $type {
            $(
                $(#[$doc])*
                #[serde(rename = $stored, default, skip_serializing_if = "Option::is_none")]
                pub $field: Option<$kind>,
            )+
        }
    };
}

optional_fields! {
    /// The parts of a receipt that only some events have. None holds a prompt, a model's answer or typed text.
    pub struct Detail {
        kind as "kind": Kind,
        /// The tool's name.
        tool as "tool": String,
        phase as "phase": Phase,
        cause as "cause": Cause,
        summary as "summary": String,
        warnings as "warnings": Vec<String>,
        changes as "changes": Vec<String>,
        reason as "reason": Reason,
        /// The refusal's text, or the reason that a reviewer gave.
        message as "message": String,
        /// What let it pass a phase: `policy`, `rule`, `grant`, `approval` or `observed`.
        consent as "consent": String,
        approval as "approval": ApprovalId,
        grant as "grant": GrantId,
        scope as "scope": Scope,
        revision as "revision": u32,
        /// Covers what the approval told its reviewers.
        seal as "seal": Digest,
        /// Who was authenticated.
        actor as "actor": String,
        /// Who the decision claims to be from.
        by as "by": String,
        /// How many people the approval takes.
        quorum as "quorum": Quorum,
        /// Whose votes stand, in the order in which they were cast.
        voters as "voters": Vec<String>,
        digest_before as "digest_before": Digest,
        digest_after as "digest_after": Digest,
        answer_digest as "answer_digest": Digest,
        /// What a person did with a form or a link.
        action as "action": Action,
        /// The values of the form's boolean and enum fields.
        choices as "choices": Map<String, Value>,
        /// Whether a tool call ended in an error, of the tool or of the protocol.
        is_error as "is_error": bool,
        route as "route": Route,
        model as "model": String,
        provider as "provider": String,
        /// Whether the answer came from the cache.
        cached as "cached": bool,
        routing as "routing": Box<Routed>,
        /// What the provider reported.
        usage as "usage": Metered,
        tokens as "tokens": Tokens,
        usd as "usd": Usd,
        round as "round": u32,
        /// The first ask of its loop.
        tool_loop as "loop": AskId,
        /// The receipt of the loop's previous delivery.
        previous as "previous": ReceiptId,
        trace_id as "trace_id": String,
        /// When a block or a session's revocation ends by itself.
        until as "until": Time,
        /// The last receipt that a purge removed.
        through as "through": Checkpoint,
        /// How long the purge kept receipts.
        keep as "keep": Period,
    }
}

impl Detail {
    pub fn with_reply(mut self, reply: Option<&FormReply>) -> Self {
        if let Some(FormReply { action, choices }) = reply {
            self.action = Some(*action);
            self.choices = if choices.is_empty() { None } else { Some(choices.clone()) };
        }
        self
    }

    /// A person's answer in a few words, such as `accept, confirm: false`.
    pub fn reply_in_words(&self) -> Option<String> {
        let mut words = vec![self.action?.to_string()];
        for (field, value) in self.choices.iter().flatten() {
            words.push(format!("{field}: {value}"));
        }
        Some(words.join(", "))
    }

    /// Why a tool call was sent, or how its server responded.
    pub fn call_in_words(&self) -> Option<String> {
        if self.kind != Some(Kind::Tool) {
            return None;
        }
        match self.is_error {
            Some(true) => Some("with an error".to_owned()),
            Some(false) => Some("with no error".to_owned()),
            None => Some(format!("consent: {}", self.consent.as_ref()?)),
        }
    }

    /// Each place that quotes a peer cuts the quote. This holds even if one forgets to.
    pub(super) fn bounded(mut self) -> Self {
        let lists = self.warnings.iter_mut().chain(&mut self.changes).flatten();
        let names = self.model.iter_mut().chain(&mut self.tool);
        for text in lists.chain(names).chain(&mut self.summary).chain(&mut self.message) {
            text.truncate(cut(text).len());
        }
        if let Some(choices) = &mut self.choices {
            let mut bytes = 0;
            choices.retain(|field, value| {
                bytes += field.len() + value.to_string().len();
                bytes <= 2 * LONGEST_TEXT
            });
        }
        self
    }
}

/// As much of a text as a receipt holds.
pub(in crate::ledger) fn cut(text: &str) -> &str {
    text.get(..text.floor_char_boundary(LONGEST_TEXT)).unwrap_or(text)
}

impl From<&Findings> for Detail {
    fn from(findings: &Findings) -> Self {
        let any = |texts: &Vec<String>| if texts.is_empty() { None } else { Some(texts.clone()) };
        Self { warnings: any(&findings.warnings), changes: any(&findings.changes), ..Self::default() }
    }
}
