//! A task's status: how it is known for one, what its labels say, and how assent rewrites it.

use crate::carrier::link::Call;
use crate::wire::{Era, Message, Reason, Refusal, outline, splice};

/// Whether the message reports on a task. `call` is the call that it responds to.
pub fn is_task(message: &Message, call: Option<&Call>) -> bool {
    match call {
        None => message.is("notifications/tasks") && !message.is_request(),
        Some(call) => {
            call.era() == Era::Modern && (call.request().is("tasks/get") || message.is_task_result())
        }
    }
}

/// Whether the response turns its call into a task.
pub fn is_creation(response: &Message, call: &Call) -> bool {
    response.is_task_result() && call.era() == Era::Modern && !call.request().is("tasks/get")
}

/// The task that a status is about: the one that the host asked for, whatever the status says.
pub fn task_id(status: &Message, call: Option<&Call>) -> String {
    let asked = call.filter(|call| call.request().is("tasks/get")).and_then(|call| call.request().subject());
    asked.map(Into::into).or_else(|| label(status, "taskId")).unwrap_or_default()
}

fn label(status: &Message, name: &str) -> Option<String> {
    splice::text(status.body()?, &[name]).map(Into::into)
}

/// Checks that every host will take this for a status of the task `id`.
///
/// A task's ask is shown again for free until `tasks/update` answers it. A host that took the status for
/// something else would answer in another way, and could be made to run one admitted ask without end.
pub fn check_labels(status: &Message, id: &str) -> Result<(), Refusal> {
    let malformed = |why: &str| Reason::Malformed.because(format!("the task's status is malformed: {why}"));
    let read = |name: &str| {
        let json = outline::deciding(status.body().unwrap_or_default(), name)
            .map_err(|why| malformed(&why.to_string()))?;
        serde_json::from_slice::<Option<String>>(json.unwrap_or(b"null"))
            .map_err(|_| malformed(&format!("`{name}` is not a string of valid Unicode")))
    };
    if !matches!(read("resultType")?.as_deref(), None | Some("complete" | "task")) {
        return Err(malformed("`resultType` is neither `complete` nor `task`"));
    } else if read("taskId")?.as_deref() != Some(id) {
        return Err(malformed("`taskId` is missing, or is not the one that the host asked for"));
    }
    read("status").map(drop)
}

pub fn has_ended(status: &Message) -> bool {
    matches!(label(status, "status").as_deref(), Some("completed" | "failed" | "cancelled"))
}

pub fn is_completed(status: &Message) -> bool {
    label(status, "status").as_deref() == Some("completed")
}

pub fn is_cancelled(status: &Message) -> bool {
    label(status, "status").as_deref() == Some("cancelled")
}

/// The status with none of its asks, and so with no need for input.
pub fn withheld(status: &Message) -> Message {
    let body = status.body_key();
    let status = status.without(&[body, "inputRequests"]);
    if label(&status, "status").is_some_and(|state| state == "input_required") {
        status.with(&[body, "status"], "\"working\"")
    } else {
        status
    }
}

pub fn failed(status: &Message, refusal: &Refusal) -> Message {
    let body = status.body_key();
    status
        .without(&[body, "inputRequests"])
        .with(&[body, "status"], "\"failed\"")
        .with(&[body, "error"], refusal.to_error(Era::Modern))
}
