//! What one line, body or event turns out to be: a frame of JSON-RPC, or a fault.

use std::fmt;

use bytes::Bytes;

use super::gathering::Shortage;
use crate::wire::{Frame, Reason, Refusal, Salvaged, Unreadable};

pub type Inbound = Result<Frame, Box<Fault>>;

/// Something that arrived and cannot be inspected.
#[derive(Debug)]
pub struct Fault {
    pub cause: FaultCause,
    pub salvaged: Salvaged,
}

#[derive(Debug)]
pub enum FaultCause {
    Unreadable(Unreadable, Bytes),
    TooLong { limit: usize },
    Shortage(Shortage),
}

impl Fault {
    /// A message that was dropped as it came.
    pub fn dropped(cause: FaultCause, salvaged: Salvaged) -> Box<Self> {
        Box::new(Self { cause, salvaged })
    }

    pub fn unreadable(why: Unreadable, bytes: Bytes) -> Self {
        Self { salvaged: Salvaged::from_whole(&bytes), cause: FaultCause::Unreadable(why, bytes) }
    }

    /// The bytes, unless there were too many to hold.
    pub fn bytes(&self) -> Option<&Bytes> {
        if let FaultCause::Unreadable(_, bytes) = &self.cause { Some(bytes) } else { None }
    }

    /// The refusal of a message from `sender` with this fault.
    pub fn refusal(&self, sender: impl fmt::Display) -> Refusal {
        match &self.cause {
            FaultCause::TooLong { limit } => Refusal::message_too_large(*limit),
            FaultCause::Shortage(Shortage::Full) => Refusal::out_of_memory(),
            FaultCause::Shortage(why) => Reason::Unavailable
                .because(format!("a message from {sender} was dropped: {why}"))
                .key("limits.memory"),
            FaultCause::Unreadable(why, _) => {
                Reason::Malformed.because(format!("a message from {sender} cannot be inspected: {why}"))
            }
        }
    }
}

pub fn parse(bytes: Bytes) -> Inbound {
    Frame::parse(bytes.clone()).map_err(|why| Box::new(Fault::unreadable(why, bytes)))
}

/// What is sent on to the other side.
#[expect(clippy::large_enum_variant, reason = "a box would be an allocation for every message")]
pub enum Payload {
    Frame(Frame),
    /// The bytes of a fault, which pass in observe mode only.
    Uninspected(Bytes),
}

impl Payload {
    pub fn bytes(&self) -> &Bytes {
        match self {
            Self::Frame(frame) => frame.bytes(),
            Self::Uninspected(bytes) => bytes,
        }
    }

    pub fn into_bytes(self) -> Bytes {
        self.bytes().clone()
    }
}
