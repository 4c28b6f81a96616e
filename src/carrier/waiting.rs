//! Waiting for people, who are slower than the time-outs of SDKs.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::time::Instant;

use super::dialog;
use super::link::{Call, Link, Side};
use super::outgoing::{ForHost, InputRequests};
use super::senders::Senders;
use crate::gate::{Ticket, Turn};
use crate::wire::{Era, Refusal};

const FIRST_PROGRESS: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Hosts end a modern call after about ten results. Holds may use up this many, and dialogs a few more.
const MOST_FOR_HOLDS: u32 = 4;
const MOST_FOR_DIALOGS: u32 = 8;

/// When a call that begins to wait now has waited for as long as a host can be expected to.
pub fn hold_time(link: &Link) -> Instant {
    Instant::now() + link.config.load().settings.approvals.hold.0
}

/// Whether a modern host may be told once more to come back, which starts its time-out anew.
pub fn may_hold(ticket: &Ticket) -> bool {
    ticket.results() < MOST_FOR_HOLDS
}

/// Whether a modern host is to be told at once to come back, so that another replica takes its call up. A host on
/// stdio has no other process to come to.
pub fn must_hand_over(link: &Link, ticket: &Ticket) -> bool {
    link.side != Side::Stdio && ticket.can_be_handed_over() && ticket.is_interrupted()
}

/// The dialogs to give a modern host in place of waiting, if there are any.
pub async fn modern_dialogs(link: &Link, call: &Call, ticket: &Ticket) -> Option<InputRequests> {
    let dialogs = dialog::input_requests(link, call, ticket.open_approvals()).await;
    if dialogs.is_empty() || ticket.results() >= MOST_FOR_DIALOGS { None } else { Some(dialogs) }
}

/// Waits until the flight's reviews are over. Meanwhile the call gets progress, and a legacy host its dialogs.
/// Returns [`Turn::Wait`] only when `hold_at` has passed, the flight has opened another review, another caller
/// has taken its asks to the host, or it [must be handed over](must_hand_over).
pub async fn for_review(
    link: &Link,
    ticket: &mut Ticket,
    call: Option<&Call>,
    senders: &Arc<dyn Senders>,
    hold_at: Option<Instant>,
) -> Result<Turn, Refusal> {
    let approvals = ticket.open_approvals();
    let with_dialogs = match call.map(Call::era) {
        // A modern host takes no requests. It is shown its dialogs in a result, before the wait.
        Some(Era::Modern) => Vec::new(),
        Some(Era::Legacy) | None => approvals.clone(),
    };
    let mut dialogs = Box::pin(dialog::show_in_turn(link, with_dialogs, senders));
    let mut progress = pin!(report_progress(link, call, senders));
    let mut held = pin!(OptionFuture::from(hold_at.map(tokio::time::sleep_until)));
    loop {
        tokio::select! {
            biased;
            _ = &mut held, if hold_at.is_some() => return Ok(Turn::Wait),
            () = ticket.changed() => {}
            never = &mut dialogs => match never {},
            never = &mut progress => match never {},
        }
        if ticket.is_interrupted() {
            return if must_hand_over(link, ticket) { Ok(Turn::Wait) } else { Err(Refusal::shutting_down()) };
        }
        let turn = Box::pin(ticket.proceed()).await?;
        let is_same_wait = matches!(turn, Turn::Wait)
            && !ticket.is_running()
            && ticket.open_approvals().iter().all(|open| approvals.contains(open));
        if !is_same_wait {
            return Ok(turn);
        }
    }
}

async fn report_progress(link: &Link, call: Option<&Call>, senders: &Arc<dyn Senders>) -> Infallible {
    let Some(call) = call.filter(|call| call.request().progress_token().is_some()) else {
        return std::future::pending().await;
    };
    keep_reporting(|| {
        if let Some(notification) = call.still_waiting(link.clock.now()) {
            senders.to_host(ForHost::plain(notification));
        }
    })
    .await
}

/// Calls `report` each time that progress is due.
pub async fn keep_reporting(report: impl Fn()) -> Infallible {
    tokio::time::sleep(FIRST_PROGRESS).await;
    loop {
        report();
        tokio::time::sleep(PROGRESS_EVERY).await;
    }
}
