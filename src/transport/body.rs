//! The body of a host's POST.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

use super::{BodyError, Fault, Inbound, parse, read_body};
use crate::wire::Ends;

/// How long the rest of a body that is over the limit is read, for the id that may stand at its end.
const DRAIN: Duration = Duration::from_secs(2);
const SMALL: usize = 2048;

/// Of a body over the limit only the ends are kept, so that whoever waits for it can be told.
pub async fn read_message(mut body: Incoming, limit: usize) -> Result<Inbound, BodyError> {
    let mut ends = Ends::default();
    match body.size_hint().exact() {
        Some(length) if length <= limit as u64 => {
            // As with the headers, a copy frees the connection's buffer.
            let detached =
                |body: Bytes| if body.len() < SMALL { Bytes::copy_from_slice(&body) } else { body };
            return read_body(body, limit).await.map(detached).map(parse);
        }
        Some(_) => {}
        None => {
            let mut kept = Vec::new();
            while kept.len() <= limit {
                let Some(frame) = body.frame().await else { return Ok(parse(kept.into())) };
                kept.extend_from_slice(&frame?.into_data().unwrap_or_default());
            }
            ends.push(&kept);
        }
    }
    let drain = async {
        while let Some(Ok(frame)) = body.frame().await {
            ends.push(&frame.into_data().unwrap_or_default());
        }
    };
    drop(Box::pin(tokio::time::timeout(DRAIN, drain)).await);
    Ok(Fault::too_long(limit, ends.salvage()))
}
