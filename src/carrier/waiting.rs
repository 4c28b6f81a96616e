//! Waiting for people, who are slower than the time-outs of SDKs.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::time::Instant;

use super::{Call, Line, Link, dialog};
use crate::gate::{Ticket, Turn};
use crate::time::Time;
use crate::wire::{Message, Refusal, rpc, splice};

const FIRST_PROGRESS: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Waits until the flight's reviews are over. Meanwhile the call gets progress, and a legacy host its dialogs.
/// Returns [`Turn::Wait`] only when `hold` has passed, the flight has opened another review, or another caller
/// has taken its asks to the host.
pub async fn for_review(
    link: &Arc<Link>,
    ticket: &mut Ticket,
    call: Option<&Call>,
    line: &Arc<dyn Line>,
    hold: Option<Instant>,
) -> Result<Turn, Refusal> {
    let approvals = ticket.open_approvals();
    let posed = if call.is_some_and(Call::is_modern) { Vec::new() } else { approvals.clone() };
    let mut dialogs = Box::pin(dialog::pose_all(link, posed, line));
    let mut progress = pin!(report_progress(link, call, line));
    let mut held = pin!(OptionFuture::from(hold.map(tokio::time::sleep_until)));
    loop {
        tokio::select! {
            biased;
            _ = &mut held, if hold.is_some() => return Ok(Turn::Wait),
            () = ticket.changed() => {}
            never = &mut dialogs => match never {},
            never = &mut progress => match never {},
        }
        match Box::pin(ticket.proceed()).await? {
            Turn::Wait
                if !ticket.is_running()
                    && ticket.open_approvals().iter().all(|open| approvals.contains(open)) => {}
            turn => return Ok(turn),
        }
    }
}

async fn report_progress(link: &Link, call: Option<&Call>, line: &Arc<dyn Line>) -> Infallible {
    if let Some(call) = call.filter(|call| call.request().progress_token().is_some()) {
        tokio::time::sleep(FIRST_PROGRESS).await;
        while let Some(notification) = call.still_waiting(link.gate.clock().now()) {
            line.to_host(notification);
            tokio::time::sleep(PROGRESS_EVERY).await;
        }
    }
    std::future::pending().await
}

/// A value that is too small to disturb the server's own progress, and that grows with the clock, so that it
/// keeps increasing over a call's retries too.
#[expect(clippy::cast_precision_loss, reason = "milliseconds fit in a double")]
pub fn faint_progress(now: Time) -> f64 {
    now.millis() as f64 / 1e15
}

pub fn progress(token: &[u8], value: f64) -> Message {
    let value = value.to_string();
    let members =
        [("progressToken", token), ("progress", value.as_bytes()), ("message", b"\"Waiting for approval\"")];
    rpc::notification(rpc::PROGRESS, &splice::object(members))
}
