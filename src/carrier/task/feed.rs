//! `notifications/tasks` on their way to the host: in order, and in bounded memory.
//!
//! A status with asks, or the last one of a governed call, must wait for the gate, and holds up no call that would slow the server. But each status
//! is the task's whole state, so only the latest matters. A task has one place in the queue, and one worker.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::{Shown, Task, life, status};
use crate::carrier::inputs::{Unusable, has_asks};
use crate::carrier::intake::Intake;
use crate::carrier::link::{Call, Link, QueuedStatus};
use crate::carrier::outgoing::ForHost;
use crate::carrier::senders::MakeSenders;
use crate::carrier::tool_call::as_task;
use crate::carrier::verdict::{FromServer, Next};
use crate::carrier::{request, url_error};
use crate::id::Digest;
use crate::wire::{Message, Refusal};

/// The pause before a task's next status is looked at, so that a flood of them does not keep the ledger busy.
const PACE: Duration = Duration::from_millis(20);

pub fn notified(
    link: &Arc<Link>,
    status: Message,
    subscription: Option<Arc<Call>>,
    senders: MakeSenders<'_>,
) -> FromServer {
    let id = status::task_id(&status, None);
    let task = Digest::of(&id);
    let has_asks = has_asks(&status);
    let needs_gate = has_asks || as_task::is_news(link, &status, None);
    // A queued status leaves through the senders, and one that passed straight on could overtake it there. So once
    // a task has had one queued, all its statuses go that way.
    if !needs_gate && !link.tasks.get(&id).has_queued && !link.tasks.queued.lock().contains_key(&task) {
        return FromServer::Pass(ForHost::plain(life::pass(link, status, None)));
    }
    let latest = QueuedStatus { status, subscription, senders: senders() };
    let most = link.terms().limits.open_asks;
    let mut queued = link.tasks.queued.lock();
    if let Some(place) = queued.get(&task) {
        place.send_replace(latest);
    } else if !needs_gate || (!has_asks && queued.len() >= most) {
        latest.senders.to_host(ForHost::plain(life::pass(link, latest.status, None)));
    } else if queued.len() < most {
        let (place, latest) = watch::channel(latest);
        queued.insert(task, place);
        link.tasks.update(&id, |known| known.has_queued = true);
        tokio::spawn(work(Arc::clone(link), task, latest));
    } else {
        let refusal = Refusal::too_large("the number of tasks whose asks wait", most, "limits.open_asks");
        let intake = Intake::new(link, latest.subscription, Err(Unusable::of_unknown_kind(refusal)));
        request::refuse(intake, None, latest.senders);
    }
    FromServer::Taken
}

/// A response may report that a task is over. A status of it that still waits is then out of date.
pub fn responded(link: &Link, response: &Message, call: &Call) {
    let mut queued = link.tasks.queued.lock();
    if queued.is_empty() || !status::is_task(response, Some(call)) || !status::has_ended(response) {
        return;
    }
    let task = Digest::of(status::task_id(response, Some(call)));
    if queued.get(&task).is_some_and(|place| !status::has_ended(&place.borrow().status)) {
        queued.remove(&task);
    }
}

/// Shows the host a task's latest status, again and again, until no review is left that could change it.
async fn work(link: Arc<Link>, task: Digest, mut latest: watch::Receiver<QueuedStatus>) {
    loop {
        let status = latest.borrow_and_update().clone();
        let shown = show(&link, status).await;
        {
            let mut queued = link.tasks.queued.lock();
            let is_still_latest = latest.has_changed().is_ok_and(|has_changed| !has_changed);
            if is_still_latest {
                let mut is_waiting = false;
                if let Some(shown) = shown {
                    is_waiting = shown.is_waiting;
                    latest.borrow().senders.to_host(shown.status);
                }
                if !is_waiting {
                    queued.remove(&task);
                }
                let Some(place) = queued.get(&task) else { return };
                // A review must not keep the host's stream open. The status is the same, so nobody is woken.
                place.send_if_modified(|status| {
                    status.senders = Arc::clone(&status.senders).detach();
                    false
                });
            }
        }
        tokio::time::sleep(PACE).await;
        if latest.changed().await.is_err() {
            return;
        }
    }
}

async fn show(link: &Arc<Link>, queued: QueuedStatus) -> Option<Shown> {
    let QueuedStatus { status, subscription, senders } = queued;
    if !has_asks(&status) {
        let mut shown = Shown::without_asks(life::pass(link, status, None));
        if as_task::is_news(link, shown.status.message(), None) {
            shown.status = as_task::settle(link, shown.status, None).await;
        }
        return Some(shown);
    }
    if status.elicitations().is_some() {
        return match url_error::intercept(link, subscription, status, senders).await {
            Ok(Next::Respond(status)) => Some(Shown { status, is_waiting: false }),
            Ok(Next::Forward(_)) | Err(_) => None,
        };
    }
    let task = Task::new(link, status::task_id(&status, None), subscription?, senders);
    let shown = task.show(&status).await;
    Some(shown.unwrap_or_else(|refusal| Shown::without_asks(status::failed(&status, &refusal))))
}
