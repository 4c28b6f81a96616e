//! JSON-RPC and SSE as bytes: skim a message, read an ask, splice an edit. No I/O.
//!
//! Pass-through only [skims](Frame): it finds the few keys that decide where a message goes, and builds no
//! tree. An ask is read in full, as a [`Node`]. Edits are [spliced](splice) into the original bytes, so big
//! numbers, key order and unknown fields survive them.
//!
//! - Skimming: `scan` walks JSON, `key` reads a key as any parser might, and `envelope` notes where the deciding ones
//!   are. The outcome is a `message`, with its `id` and `method`. `salvage` reads the ends of one that is too large.
//! - Reading: a `tree`, an `outline` of one, and an ask's `prompt`. `indent` lays a tree out for a person, and
//!   `surrogate` finds what some parsers cannot read. `readable` finds the text that a person would see.
//! - Writing: a `splice`, an `rpc` message of assent's own, and a `refusal`. `sse` frames them all.
//! - Mending: a `repair` of what a server wrote, which is then skimmed like anything else. What is no
//!   message at all may be `prose`.

#[cfg(test)]
pub mod arbitrary;
mod envelope;
mod id;
mod indent;
mod key;
pub mod mcp_headers;
mod message;
pub mod method;
pub mod outline;
mod portable;
pub mod prompt;
pub mod prose;
pub mod readable;
mod refusal;
pub mod repair;
pub mod rpc;
mod salvage;
mod scan;
pub mod splice;
pub mod sse;
mod surrogate;
mod tree;

pub use envelope::ErrorPlace;
pub use id::{Id, IdKey};
pub use indent::indented;
pub use message::{Era, Frame, Kind, Message};
pub use portable::portable;
pub use refusal::{Reason, Refusal};
pub use salvage::{Ends, Salvaged};
pub use surrogate::lone_surrogates;
pub use tree::Node;

/// The `_meta` keys that MCP reserves.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
}

/// Why some bytes cannot be inspected, and so are never forwarded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is not UTF-8")]
    NotUtf8,
    #[error("it is not compressed as its `Content-Encoding` says")]
    Compression,
    #[error("it is not valid JSON (at byte {0})")]
    Syntax(usize),
    #[error("it has a string with a raw control character or an unknown escape")]
    BadString,
    #[error("the key `{0}` appears twice or in another spelling, so parsers would disagree on it")]
    Ambiguous(String),
    #[error("it has a key that starts with `$serde_json::`, so parsers would disagree on it")]
    ReservedKey,
    #[error("it is not a JSON-RPC message: {0}")]
    NotAMessage(&'static str),
    #[error("it is nested more than {} levels deep", tree::MAX_DEPTH)]
    TooDeep,
    #[error("it has more than {} values", tree::MAX_VALUES)]
    TooManyValues,
}
