//! The memory of the admin port, which is apart from that of messages so that neither can starve the other.
//!
//! With the default limits it comes to 64 MiB: 16 for connections, 32 for bodies whose sender is not known yet, and
//! 16 for the bodies and pages of reviewers.

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::StatusCode;

use super::respond::HttpError;
use crate::id::ApprovalId;
use crate::ledger::{self, ScopedLedger};
use crate::memory::{Budget, Lane, Room};
use crate::net::listener::{Bounds, Cap};
use crate::net::{BodyError, Crowd, Gathering, gather_body};

/// Room for the rest of a decision beside its edit.
pub const ENVELOPE: usize = 64 << 10;

/// For those who have shown their credentials. They wait for it, and the oldest always proceeds.
static REVIEWERS: Budget = Budget::new(16 << 20);
/// For strangers, whom the crowd bounds. They never wait, and never make a reviewer wait.
static STRANGERS: Budget = Budget::new(usize::MAX / 2);

pub const BOUNDS: Bounds =
    Bounds { memory: &REVIEWERS, connections: Cap::Strangers(256), buffer: Some(32 << 10) };

/// Reads the body of someone who has shown their credentials.
pub async fn read_from_reviewer(body: Body, limit: usize) -> Result<Bytes, HttpError> {
    Ok(gather_body(body, limit, Gathering::within(&REVIEWERS, Lane::ToAssent)).await?)
}

/// Waits for room to read this much content from the ledger, and to write a response of it.
pub async fn room_to_show(content: usize) -> Room {
    REVIEWERS.room(Lane::ToHost, 2 * content).await
}

/// Waits for room to show one approval.
pub async fn room_for_approval(ledger: &ScopedLedger, id: &ApprovalId) -> ledger::Result<Room> {
    let id = id.clone();
    let size = ledger.read(move |tx| match tx.approval(&id)? {
        Some(approval) => tx.approval_size(&approval),
        None => Ok(0),
    });
    Ok(room_to_show(size.await?).await)
}

/// Reads a body that must be whole before its signature can be checked. The crowd has room for two of the largest.
pub async fn read_from_stranger(strangers: &Crowd, body: Body, limit: usize) -> Result<Bytes, HttpError> {
    let declared = body.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    let weight = match declared {
        // It will be refused unread, so it must not push anyone else out.
        Some(length) if length > limit => 0,
        Some(length) => length,
        None => limit,
    };
    let reading = gather_body(body, limit, Gathering::within(&STRANGERS, Lane::ToAssent));
    let Some(body) = strangers.enter(weight, 2 * limit).keep_for(reading).await else {
        let why = "too many large callbacks are coming in at once; send it again";
        return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, why));
    };
    Ok(body?)
}

/// axum wraps hyper's errors. The only one that it adds to a body is for a limit on its length.
impl From<axum::Error> for BodyError {
    fn from(error: axum::Error) -> Self {
        match error.into_inner().downcast::<hyper::Error>() {
            Ok(cut) => Self::Cut(*cut),
            Err(_) => Self::TooLong,
        }
    }
}
