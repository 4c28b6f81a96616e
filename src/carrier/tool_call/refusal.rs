//! What a host gets for a tool call that is not sent.

use crate::carrier::link::Call;
use crate::carrier::outgoing::ForHost;
use crate::carrier::verdict::Next;
use crate::policy::shown_tool_name;
use crate::wire::{Era, Message, Reason, Refusal, rpc, splice};

/// A result, since a host shows its model a result, and often not an error.
///
/// A legacy call that asks for a task is the exception. SDKs read its result only as a task, and would report a
/// malformed response in place of the reason. They do report an error's message.
pub fn refused(call: &Call, refusal: &Refusal) -> Next {
    if call.era() == Era::Legacy && call.request().param("task").is_some_and(splice::is_object) {
        return Next::Respond(ForHost::plain(call.refused(refusal)));
    }
    respond(call, rpc::result(&call.id(), &refusal.to_tool_result(call.era())))
}

pub fn host_left() -> Refusal {
    Reason::Unavailable
        .because("the call was not sent, since its host has closed its input or ended its session")
}

/// A hidden tool must look like one that does not exist.
pub fn unknown_tool(call: &Call, name: &str) -> Next {
    let why = format!("unknown tool: {}", shown_tool_name(name));
    respond(call, rpc::fault(Some(&call.id()), rpc::INVALID_PARAMS, &why))
}

/// The spec's own error, after which a host lists the tools and tries again.
pub fn header_mismatch(call: &Call, why: &str) -> Next {
    respond(call, rpc::fault(Some(&call.id()), rpc::HEADER_MISMATCH, why))
}

fn respond(call: &Call, response: Message) -> Next {
    call.note_response(&response);
    Next::Respond(ForHost::plain(response))
}
