//! A governed call in an exchange: what it must pass before the gate sees it, and how it is sent.

use std::sync::Arc;

use http::{HeaderMap, Method};

use crate::carrier::{self, Call, Link, Next};
use crate::front::session::HostSession;
use crate::net::{GovernedCall, Payload};
use crate::relay::{HeldCall, Released};
use crate::upstream::{Reply, RequestHead, judged_headers};
use crate::wire::{Message, Reason, Refusal};

/// Each governed call of a batch goes to the server in a request of its own, so each may take a connection.
const MAX_IN_BATCH: usize = 100;

/// Waits for the gate's word on a new call. `earlier` is how many governed calls came before it in its batch.
pub async fn released(
    session: Arc<HostSession>,
    head: Arc<RequestHead>,
    mut held: HeldCall,
    earlier: usize,
) -> Released {
    // The child has not seen the call, and would look idle for as long as the review takes.
    let _reserved = session.upstream.reserve();
    if let Err(ending) = check(session.link(), held.call(), &head.headers, earlier).await {
        held = held.ending_in(*ending);
    }
    held.released().await
}

/// This comes before any review, so that no approval is spent on a call that cannot be sent.
async fn check(link: &Link, call: &Call, headers: &HeaderMap, earlier: usize) -> Result<(), Box<Next>> {
    let refused = |refusal| Box::new(carrier::refused(call, &refusal));
    if earlier >= MAX_IN_BATCH {
        let why = format!("a batch may have {MAX_IN_BATCH} tool calls at most");
        return Err(refused(Reason::TooLarge.because(why)));
    }
    let mut definition = None;
    if judged_headers::has_params(headers) {
        definition = link.tool_definition(call).await.map_err(refused)?;
    }
    judged_headers::check(call.request(), definition.as_deref(), headers)
        .map_err(|why| Box::new(carrier::header_mismatch(call, &why)))
}

/// Sends a request that the gate has released for this call.
pub async fn send(
    session: Arc<HostSession>,
    hosts_head: Arc<RequestHead>,
    call: Arc<Call>,
    request: Message,
) -> Result<Reply, Refusal> {
    if session.is_closed() {
        return Err(carrier::host_left());
    }
    let mut headers = hosts_head.headers.clone();
    if call.is_edited() {
        let definition = session.link().tool_definition(&call).await?;
        judged_headers::rewrite(&request, definition.as_deref(), &mut headers);
    }
    // A call is finished when the host cancels it, and when the host's request is dropped.
    let weak_session = Arc::downgrade(&session);
    let governed = GovernedCall::new(move || {
        call.is_finished() || weak_session.upgrade().is_none_or(|session| session.is_closed())
    });
    let head = RequestHead {
        target: hosts_head.target.clone(),
        headers,
        limit: hosts_head.limit,
        governed: Some(governed),
    };
    session.upstream.send(&Method::POST, &head, Some(&Payload::Frame(request.into()))).await
}
