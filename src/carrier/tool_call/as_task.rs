//! A governed call that becomes a task. Its outcome comes later, in the reply to another request and perhaps to
//! another replica. So the flight of a reviewed one stays in the ledger under the task's name, until the task ends.

use std::sync::Arc;

use super::edit_note;
use crate::carrier::link::{Call, Link, Side};
use crate::carrier::outgoing::ForHost;
use crate::carrier::task::{names, status};
use crate::id::Digest;
use crate::wire::{Era, Message, rpc, splice};

/// What a message says of how a task has ended.
struct Outcome {
    task: String,
    is_error: bool,
    /// Where the tool's result is in the message, if it has one.
    result_at: Vec<&'static str>,
}

/// Whether the message begins or ends a task that may be a governed call's. `call` is the one that it responds to.
pub fn is_news(link: &Link, message: &Message, call: Option<&Call>) -> bool {
    if !link.governs_tools() {
        return false;
    }
    let begins = call.is_some_and(|call| call.is_governed() && created(message, call).is_some());
    begins || (outcome(message, call).is_some() && !link.observes())
}

/// The id of the task that this response turns its call into.
pub fn created(response: &Message, call: &Call) -> Option<String> {
    match call.era() {
        Era::Modern if status::is_creation(response, call) => Some(status::task_id(response, None)),
        Era::Legacy if call.request().is(rpc::TOOL_CALL) && call.request().param("task").is_some() => {
            splice::text(response.result()?, &["task", "taskId"]).map(Into::into)
        }
        Era::Modern | Era::Legacy => None,
    }
}

/// What the ledger knows the task's call by. Two legacy sessions may each have a task with one id.
pub fn name(link: &Link, task: &str) -> String {
    let session = if let Side::Session(digest) = link.side { digest } else { Digest::ZERO };
    format!("{}call:{}", names::link_prefix(link), Digest::of_parts([session.as_ref(), task.as_bytes()]))
}

/// If the message ends the task of a reviewed call, records that, and adds the note on any edit.
pub async fn settle(link: &Arc<Link>, message: ForHost, call: Option<&Call>) -> ForHost {
    let Some(Outcome { task, is_error, result_at }) = outcome(message.message(), call) else {
        return message;
    };
    match link.gate.task_returned(name(link, &task), is_error).await {
        Some(edited) if !result_at.is_empty() => {
            message.annotated(|message| edit_note::add(message, &result_at, &edited))
        }
        _ => message,
    }
}

fn outcome(message: &Message, call: Option<&Call>) -> Option<Outcome> {
    // A modern task has its result in its last status.
    if status::is_task(message, call) && status::has_ended(message) {
        let has_failed = splice::get(message.body()?, &["result", "isError"]) == Some(b"true");
        return Some(Outcome {
            task: status::task_id(message, call),
            is_error: has_failed || !status::is_completed(message),
            result_at: vec![message.body_key(), "result"],
        });
    }
    let request = call?.request();
    let task = || splice::text(request.params()?, &["taskId"]).map(Into::into);
    if request.is("tasks/result") {
        return Some(Outcome { task: task()?, is_error: is_error(message), result_at: vec!["result"] });
    }
    // A legacy host does not ask for the result of a task that it knows to have failed.
    let is_status = request.is("tasks/get") || request.is("tasks/cancel");
    if is_status && status::has_ended(message) && !status::is_completed(message) {
        return Some(Outcome { task: task()?, is_error: true, result_at: Vec::new() });
    }
    None
}

/// Whether the tool or the protocol gave an error.
pub fn is_error(response: &Message) -> bool {
    response.result().is_none_or(|result| splice::get(result, &["isError"]) == Some(b"true"))
}
