//! What can go wrong, and how often.

use crate::config::Phase::{self, Request, Response};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    // Servers.
    UnmatchedHints,
    MissingToolResult,
    DuplicateIdsInHistory,
    ResultsOutOfOrder,
    /// A loop's ask has only its last tool turn, which hides its round.
    TrimmedHistory,
    PromptChangedAfterApproval,
    /// A resumed legacy stream repeats an ask.
    ReplayedAsk,
    /// The server has its answers, and its response is lost.
    LostDeliveryAck,
    /// An `input_required` that has only a state.
    RoundWithNoAsks,
    DefinitionsChange,
    /// A legacy server sends the asks of a round as one batch.
    BatchedAsks,

    // Whoever writes a prompt or an answer.
    Marked(Phase, Mark),

    // Servers' tasks.
    /// The call goes by stdio to a new instance of its server, which numbers its tasks from 1.
    TaskIdsFromOne,
    /// A new task gets the id of one whose callers have left, as after a restart of the server.
    ReusedTaskId,
    /// Several calls get one task's id, and so its asks.
    SharedTaskId,
    /// Every question of a task has the same key.
    ReusedKey,
    /// Another question takes that key before the first has its answer.
    SwappedQuestion,
    TaskEndsEarly,

    // Hosts.
    MissingCapability,
    CallerGivesUp,
    HostSilent,
    HostError,
    RepeatedAnswer,
    ReplayedRound,
    ReplayedRoundWithOtherAnswers,
    RetryWithOtherArguments,
    RetryWithOtherState,
    /// A legacy host sends its call in a batch, behind another.
    BatchedCall,
    HiddenTool,
    /// The host cancels a dialog, or accepts it with no choice.
    CarelessDialog,

    // Models and users.
    DuplicateIdsInAnswer,
    MisfitForm,
    SpoofedModel,
    ProviderBusy,
    ProviderReplyLost,

    // Reviewers and the webhook.
    LostEvent(Phase),
    LostEventAck(Phase),
    LostDecision(Phase),
    LostDecisionAck(Phase),
    RepeatedDecision,
    /// A second reviewer decides the same approval.
    RivalDecision,
    /// An approval that names another approval or another digest.
    MisplacedDecision,
    NobodyDecides,
    RiskyEdit,

    // Voters.
    /// Someone votes again, with their name in other letters.
    SecondVote,
    /// The principal votes.
    OwnVote,
    /// Someone approves with a credential that names no one person.
    NamelessVote,
    VoteWithoutDigest,

    // Operators.
    SessionRevoked,
    GrantRevoked,
    Block,
    Kill,
    Shutdown,

    // Clocks.
    Reboot,
    ClockJump {
        is_forward: bool,
        is_everywhere: bool,
    },
    WrongClockAtStart {
        is_ahead: bool,
    },

    // The network and the ledger.
    LongDelay,
    ConnectionRefused,
    FailedCommit,
    InterruptedCommit {
        is_kept: bool,
    },
    CrashAtCommit {
        is_kept: bool,
    },
}

/// A word that a rule or a filter looks for, on the servers that have those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// In a prompt, a rule refuses it.
    Banned,
    /// In a prompt, a rule fails on it in both phases. That rule has a quorum of 2.
    Odd,
    /// In a prompt or a call's edit, a rule has 3 people review the request.
    Risky,
    /// In a prompt, a rule waives its reviews.
    Trusted,
    /// In an answer, a filter warns of it, and for that warning a rule has 2 people review it.
    Grave,
    /// A filter redacts it.
    Codename,
    /// A filter sends it to review.
    Flagged,
    /// A filter refuses it.
    Toxic,
}

impl Fault {
    pub fn is_of_a_clock(self) -> bool {
        matches!(self, Self::Reboot | Self::ClockJump { .. } | Self::WrongClockAtStart { .. })
    }

    /// A clock that jumps makes the ledger forget early which asks had a key, and which turns a session's loops had.
    /// So the faults that only this memory catches are kept to the runs in which the clocks are right.
    pub fn needs_right_clocks(self) -> bool {
        matches!(self, Self::ReusedTaskId | Self::ReusedKey | Self::TrimmedHistory)
    }
}

/// Each fault, and how many of a thousand chances it usually takes.
pub const FAULTS: &[(Fault, u32)] = &[
    (Fault::UnmatchedHints, 150),
    (Fault::MissingToolResult, 50),
    (Fault::DuplicateIdsInHistory, 50),
    (Fault::ResultsOutOfOrder, 300),
    (Fault::TrimmedHistory, 200),
    (Fault::PromptChangedAfterApproval, 200),
    (Fault::ReplayedAsk, 100),
    (Fault::LostDeliveryAck, 80),
    (Fault::RoundWithNoAsks, 100),
    (Fault::DefinitionsChange, 40),
    (Fault::BatchedAsks, 250),
    (Fault::Marked(Request, Mark::Banned), 20),
    (Fault::Marked(Request, Mark::Odd), 50),
    (Fault::Marked(Request, Mark::Risky), 50),
    (Fault::Marked(Request, Mark::Trusted), 90),
    (Fault::Marked(Request, Mark::Codename), 50),
    (Fault::Marked(Request, Mark::Flagged), 50),
    (Fault::Marked(Request, Mark::Toxic), 20),
    (Fault::Marked(Response, Mark::Grave), 80),
    (Fault::Marked(Response, Mark::Codename), 60),
    (Fault::Marked(Response, Mark::Flagged), 50),
    (Fault::Marked(Response, Mark::Toxic), 20),
    (Fault::TaskIdsFromOne, 300),
    (Fault::ReusedTaskId, 500),
    (Fault::SharedTaskId, 250),
    (Fault::ReusedKey, 400),
    (Fault::SwappedQuestion, 300),
    (Fault::TaskEndsEarly, 40),
    (Fault::MissingCapability, 80),
    (Fault::CallerGivesUp, 100),
    (Fault::HostSilent, 15),
    (Fault::HostError, 30),
    (Fault::RepeatedAnswer, 80),
    (Fault::ReplayedRound, 80),
    (Fault::ReplayedRoundWithOtherAnswers, 50),
    (Fault::RetryWithOtherArguments, 80),
    (Fault::RetryWithOtherState, 80),
    (Fault::BatchedCall, 200),
    (Fault::HiddenTool, 25),
    (Fault::CarelessDialog, 120),
    (Fault::DuplicateIdsInAnswer, 50),
    (Fault::MisfitForm, 40),
    (Fault::SpoofedModel, 60),
    (Fault::ProviderBusy, 150),
    (Fault::ProviderReplyLost, 30),
    (Fault::LostEvent(Request), 60),
    (Fault::LostEvent(Response), 60),
    (Fault::LostEventAck(Request), 60),
    (Fault::LostEventAck(Response), 60),
    (Fault::LostDecision(Request), 60),
    (Fault::LostDecision(Response), 60),
    (Fault::LostDecisionAck(Request), 80),
    (Fault::LostDecisionAck(Response), 80),
    (Fault::RepeatedDecision, 100),
    (Fault::RivalDecision, 80),
    (Fault::MisplacedDecision, 50),
    (Fault::NobodyDecides, 15),
    (Fault::RiskyEdit, 300),
    (Fault::SecondVote, 150),
    (Fault::OwnVote, 80),
    (Fault::NamelessVote, 50),
    (Fault::VoteWithoutDigest, 200),
    (Fault::SessionRevoked, 8),
    (Fault::GrantRevoked, 200),
    (Fault::Block, 25),
    (Fault::Kill, 10),
    (Fault::Shutdown, 10),
    (Fault::ClockJump { is_forward: true, is_everywhere: false }, 50),
    (Fault::ClockJump { is_forward: true, is_everywhere: true }, 50),
    (Fault::ClockJump { is_forward: false, is_everywhere: false }, 50),
    (Fault::ClockJump { is_forward: false, is_everywhere: true }, 50),
    (Fault::Reboot, 200),
    (Fault::WrongClockAtStart { is_ahead: true }, 400),
    (Fault::WrongClockAtStart { is_ahead: false }, 400),
    (Fault::LongDelay, 25),
    (Fault::ConnectionRefused, 30),
    (Fault::FailedCommit, 3),
    (Fault::InterruptedCommit { is_kept: false }, 2),
    (Fault::InterruptedCommit { is_kept: true }, 3),
    (Fault::CrashAtCommit { is_kept: false }, 1),
    (Fault::CrashAtCommit { is_kept: true }, 1),
];

/// A crash at one chosen commit: just before it reaches the disk, or just after.
#[derive(Clone, Copy, Debug)]
pub struct Crash {
    pub commit: u64,
    pub is_kept: bool,
}
