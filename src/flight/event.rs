//! What can happen to a flight.

use super::{Answer, Carrier, Change, Consent, Handle, Waiter};
use crate::cost::{Cost, Tokens};
use crate::id::{ApprovalId, Digest, GrantId, OwnerId};
use crate::ledger::{Approval, Ruling, Vote};
use crate::policy::Profile;
use crate::wire::Refusal;

#[derive(Debug)]
pub enum Event {
    /// The asks passed the checks and fit the budgets. Each comes with what consent it has.
    Admitted(Vec<Consent>),
    Decided {
        approval: ApprovalId,
        verdict: Verdict,
        ruling: Ruling,
    },
    /// A caller wants the next step. If it has to wait, the waiter is who waits.
    Proceed(Option<Waiter>),
    /// The host came back. There is one for each ask.
    Answered(Vec<HostAnswer>),
    HostFailed,
    /// This process is the one that calls the providers.
    Launched(OwnerId),
    /// What the ask at this place has cost so far or, with `None`, that a request of its is about to go out.
    Billed(usize, Option<Cost>),
    /// The providers have answered the asks at these places.
    Generated(Vec<(usize, Generated)>),
    /// The process that was calling the providers has died.
    RunnerLost,
    /// The server wants input for the tool call, and the host is being given this handle to come back with.
    InputRequired(Handle),
    /// The tool call goes on as a task, whose result finds the flight by this handle.
    BecameTask(Handle),
    /// The server has given the tool call its final response.
    Returned(ToolOutcome),
    /// The caller was told to come back with the handle: at once, or else after showing a dialog.
    SteppedOut {
        at_once: bool,
    },
    /// This caller gave up, or its process died.
    Left(Waiter),
    /// The same asks have come again.
    Resumed(Resumption),
    /// A poll takes the one showing that an ask gets when several calls have its task's id.
    ShowingClaimed,
    /// A process that has metrics will report the asks that have ended.
    Reported,
    /// The task that asked has ended.
    Withdrawn,
    /// The server has given the task's id to another task, or the ask's key to another question.
    Superseded,
    /// A new ask needs the handle of this flight, which is over.
    Replaced,
    /// A block covers it, or its tool is no longer as it was pinned.
    Blocked(Refusal),
    Revoked {
        actor: String,
    },
    GrantRevoked(GrantId),
    /// An operator is erasing its principal's content.
    Erased,
    /// The clock was set back.
    Rewound,
    /// Nothing happened but that time passed.
    Tick,
}

/// How a server has responded to a tool call.
#[derive(Clone, Copy, Debug)]
pub enum ToolOutcome {
    Result {
        is_error: bool,
    },
    /// The task that the call became has ended.
    TaskResult {
        is_error: bool,
    },
}

/// What came of one ask at the host. The tokens are those that its model wrote.
#[derive(Debug)]
pub enum HostAnswer {
    Valid(Box<Answer>, Tokens, Consent),
    Invalid(Refusal, Tokens),
    /// A program cancelled the form, and the policy has a reviewer answer in its place.
    Unattended,
    Missing,
}

/// What came of one call to a provider.
#[derive(Debug)]
pub enum Generated {
    /// With what it cost, and what consent its delivery has.
    Answer(Box<Answer>, Cost, Consent),
    /// The provider failed at no cost, and another model is proposed. That is a new revision, with its own consent.
    Rerouted(Box<Profile>, Consent),
    Failed(Refusal, Cost),
}

#[derive(Debug)]
pub enum Verdict {
    /// It changes nothing where a quorum is needed.
    Approve(Box<Change>),
    /// An approval that counts toward a quorum. `row` is the approval as the ledger has it.
    Vote {
        vote: Box<Vote>,
        change: Box<Change>,
        row: Box<Approval>,
    },
    Decline,
}

/// How the identical asks came that take a parked flight over.
#[derive(Debug)]
pub struct Resumption {
    pub carrier: Carrier,
    pub call: Option<Digest>,
    pub handle: Option<Handle>,
    /// Their keys, in the order of the flight's asks.
    pub keys: Vec<String>,
}
