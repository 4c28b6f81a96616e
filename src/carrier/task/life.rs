//! The beginning and the end of a task, which are also the bounds of its asks.

use std::sync::Arc;
use std::time::Duration;

use super::{names, status};
use crate::carrier::link::{Call, KnownTask, Link, TaskEnding};
use crate::carrier::outgoing::ForHost;
use crate::carrier::verdict::{Job, Next};
use crate::ledger::Result;
use crate::wire::Message;

/// How long a new task that has no asks waits for the ledger. It passes after that, as all such traffic must.
const PATIENCE: Duration = Duration::from_secs(2);
/// The pause between its tries.
const AGAIN: Duration = Duration::from_millis(200);
/// How long after a task's end a status that says otherwise may still be on its way.
const OVERLAP: Duration = Duration::from_secs(30);

/// Notes that a call has become a task. Whatever was known under its id was about another task.
pub fn begin(link: &Link, creation: &Message) {
    link.tasks.update(&status::task_id(creation, None), |known| {
        known.generation = known.generation.saturating_add(1);
        known.may_have_open_asks = false;
        known.ending = None;
    });
}

/// Holds the response that makes a task until the ledger knows of it, since the host's first poll may go to
/// another replica.
pub fn announce(link: &Arc<Link>, creation: ForHost) -> Job {
    let link = Arc::clone(link);
    Box::pin(async move {
        let task = status::task_id(creation.message(), None);
        let recorded = async {
            while record_callers(&link, &task).await.is_err() {
                tokio::time::sleep(AGAIN).await;
            }
        };
        // If this fails, it is tried again before the task's first ask.
        drop(tokio::time::timeout(PATIENCE, recorded).await);
        Ok(Next::Respond(creation))
    })
}

/// Tells the ledger of the calls that have been given this id. Where two such writes overlap, a call is counted
/// twice, which errs on the safe side.
pub async fn record_callers(link: &Link, task: &str) -> Result<()> {
    let KnownTask { generation, recorded, .. } = link.tasks.get(task);
    if generation > recorded {
        link.gate.begin_task(names::task_prefix(link, task), generation - recorded).await?;
        link.tasks.update(task, |known| known.recorded = known.recorded.max(generation));
    }
    Ok(())
}

/// A message with no asks, which may be a task's status. It shows `failed` if assent cancelled the task.
pub fn pass(link: &Link, message: Message, call: Option<&Call>) -> Message {
    if !status::is_task(&message, call) || message.body().is_none() {
        return message;
    }
    let task = status::task_id(&message, call);
    let ending = if status::is_cancelled(&message) {
        // However late the host looks, it learns why.
        link.tasks.get(&task).ending.map(|(ending, _)| ending)
    } else {
        ending(link, &task)
    };
    if status::has_ended(&message) {
        end(link, &task, call.is_some());
    }
    match ending {
        Some(TaskEnding::Refused(refusal)) => status::failed(&message, &refusal),
        Some(TaskEnding::ByServer) | None => message,
    }
}

/// How the task that has this id now has ended, if it has.
pub(super) fn ending(link: &Link, task: &str) -> Option<TaskEnding> {
    let (ending, since) = link.tasks.get(task).ending?;
    // Where replicas share a server's tasks, another may since have seen the id given to a new task.
    if !link.has_own_tasks() && since.elapsed() >= OVERLAP {
        return None;
    }
    Some(ending)
}

/// Notes that the server has said that the task is over.
///
/// A response says so to one caller, which then stops polling. A notification counts no caller out, since the server
/// can send any number of them and the host need not heed one.
pub fn end(link: &Link, task: &str, is_response: bool) {
    if ending(link, task).is_none() {
        link.tasks.note_ending(task, TaskEnding::ByServer);
    }
    let known = link.tasks.get(task);
    if !is_response {
        withdraw_asks(link, task);
    } else if known.generation > known.recorded {
        // The ledger never heard of this caller, and now need not.
        link.tasks.update(task, |known| known.recorded += 1);
        withdraw_asks(link, task);
    } else {
        link.gate.end_task(names::task_prefix(link, task));
    }
}

/// Ends the asks of a task that is over, since nothing can take their answers any more.
pub fn withdraw_asks(link: &Link, task: &str) {
    if link.tasks.update(task, |known| std::mem::take(&mut known.may_have_open_asks)) {
        link.gate.withdraw_task(names::task_prefix(link, task));
    }
}

/// Ends the asks that no other link could take up, when this one is over.
pub fn withdraw_own_asks(link: &Link) {
    if link.has_own_tasks() && !link.tasks.is_empty() {
        link.gate.withdraw_task(names::link_prefix(link));
    }
}
