//! Refusals, and the one place where they become JSON-RPC errors.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Era, Id, Message, Unreadable, rpc};
use crate::id::ReceiptId;

crate::text::named_enum! {
    /// Why something was refused. The names are stable: they are `data.reason` of the error.
    pub enum Reason {
        NotNegotiated = "not_negotiated",
        Malformed = "malformed",
        UnpairedTools = "unpaired_tools",
        InvalidAnswer = "invalid_answer",
        InvalidState = "invalid_state",
        Declined = "declined",
        NotAllowed = "not_allowed",
        UnsafeUrl = "unsafe_url",
        SecretField = "secret_field",
        Filtered = "filtered",
        Revoked = "revoked",
        Blocked = "blocked",
        ToolChanged = "tool_changed",
        RateLimited = "rate_limited",
        BudgetExhausted = "budget_exhausted",
        ApprovalExpired = "approval_expired",
        Pending = "pending",
        TimedOut = "timed_out",
        TooLarge = "too_large",
        NoModel = "no_model",
        Unavailable = "unavailable",
    }
}

impl Reason {
    /// A refusal for this reason. The server may read `why`, so it must never quote an answer.
    pub fn because(self, why: impl fmt::Display) -> Refusal {
        Refusal { reason: self, why: why.to_string(), key: None, data: Box::default(), receipt: None }
    }

    pub const fn code(self, era: Era) -> i64 {
        match self {
            Self::NotNegotiated if matches!(era, Era::Modern) => rpc::MISSING_CAPABILITY,
            Self::NotNegotiated
            | Self::Malformed
            | Self::UnpairedTools
            | Self::InvalidAnswer
            | Self::InvalidState => rpc::INVALID_PARAMS,
            Self::Declined => -1,
            Self::NotAllowed
            | Self::UnsafeUrl
            | Self::SecretField
            | Self::Filtered
            | Self::Revoked
            | Self::Blocked
            | Self::ToolChanged => 4030,
            Self::RateLimited => 4290,
            Self::BudgetExhausted => 4020,
            Self::ApprovalExpired | Self::Pending | Self::TimedOut => 4080,
            Self::TooLarge => 4130,
            Self::NoModel | Self::Unavailable => 5030,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    #[serde(rename = "reason")]
    pub reason: Reason,
    #[serde(rename = "why")]
    why: String,
    /// The config key that would change the outcome, if one would.
    #[serde(rename = "key")]
    pub key: Option<Box<str>>,
    #[serde(rename = "data")]
    pub data: Box<Map<String, Value>>,
    #[serde(rename = "receipt")]
    pub receipt: Option<ReceiptId>,
}

impl Refusal {
    pub const REQUIRED_CAPABILITIES: &str = "requiredCapabilities";

    pub fn too_large(what: &str, limit: usize, key: &str) -> Self {
        Reason::TooLarge.because(format!("{what} is over the limit of {limit}")).key(key).with("limit", limit)
    }

    /// A message, in either direction, that is longer than `limits.message`.
    pub fn message_too_large(limit: usize) -> Self {
        Self::too_large("the size of the message in bytes", limit, "limits.message")
    }

    /// Something large that came when the process held all the messages that it may.
    pub fn out_of_memory() -> Self {
        Reason::Unavailable
            .because("the memory for large messages is used up; try again when other calls have ended")
            .key("limits.memory")
    }

    /// For an ask or a tool call that was in review.
    pub fn shutting_down() -> Self {
        Reason::Unavailable
            .because("assent is shutting down; the ask is parked, and the same call will resume it")
    }

    pub fn key(self, key: impl Into<Box<str>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Adds a member to the error's `data`.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.data.insert(name.to_owned(), value.into());
        self
    }

    pub fn with_receipt(self, receipt: Option<ReceiptId>) -> Self {
        Self { receipt, ..self }
    }

    /// The JSON-RPC error object.
    pub fn to_error(&self, era: Era) -> Vec<u8> {
        let code = self.reason.code(era);
        let message = format!("assent: {self}");
        rpc::to_json(&json!({ "code": code, "message": message, "data": self.data(era) }))
    }

    /// The result of a tool call that was not sent. A host shows its model a result, and often not an error.
    pub fn to_tool_result(&self, era: Era) -> Vec<u8> {
        // A host repeats a retry whose response was lost. Told that nothing ran, its model would do the work twice.
        let text = if self.reason == Reason::InvalidState {
            format!("assent: the tool may have run already, and this request was not sent, because {self}.")
        } else {
            format!("assent: the tool did not run, because {self}.")
        };
        let mut result = json!({
            "content": [{ "type": "text", "text": text }],
            "isError": true,
            "_meta": { "assent/refusal": self.data(era) },
        });
        if let Some(members) = result.as_object_mut()
            && era == Era::Modern
        {
            members.insert("resultType".to_owned(), "complete".into());
        }
        rpc::to_json(&result)
    }

    fn data(&self, era: Era) -> Map<String, Value> {
        let mut data = Map::from_iter([("reason".to_owned(), self.reason.name().into())]);
        let shown =
            self.data.iter().filter(|(name, _)| era == Era::Modern || *name != Self::REQUIRED_CAPABILITIES);
        data.extend(shown.map(|(name, value)| (name.clone(), value.clone())));
        data.extend(self.receipt.iter().map(|receipt| ("receipt".to_owned(), receipt.as_str().into())));
        data
    }

    /// The response that refuses the request `id`.
    pub fn to_response(&self, id: Option<&Id>, era: Era) -> Message {
        rpc::error(id, &self.to_error(era))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)?;
        let Some(key) = &self.key else { return Ok(()) };
        let place = if key.starts_with("--") { "command line" } else { "config" };
        write!(f, " (to change this, see `{key}` in assent's {place})")
    }
}

impl std::error::Error for Refusal {}

impl From<Unreadable> for Refusal {
    fn from(error: Unreadable) -> Self {
        Reason::Malformed.because(format!("the ask cannot be inspected: {error}"))
    }
}
