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

    // Hosts.
    MissingCapability,
    CallerGivesUp,
    HostSilent,
    HostError,
    RepeatedAnswer,
    ReplayedRound,
    ReplayedRoundWithOtherAnswers,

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

    // Operators.
    SessionRevoked,
    GrantRevoked,
    Kill,
    Shutdown,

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
    (Fault::MissingCapability, 80),
    (Fault::CallerGivesUp, 100),
    (Fault::HostSilent, 15),
    (Fault::HostError, 30),
    (Fault::RepeatedAnswer, 80),
    (Fault::ReplayedRound, 80),
    (Fault::ReplayedRoundWithOtherAnswers, 50),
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
    (Fault::SessionRevoked, 8),
    (Fault::GrantRevoked, 200),
    (Fault::Kill, 10),
    (Fault::Shutdown, 10),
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
