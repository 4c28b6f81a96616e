//! The things that leave a receipt.

use crate::text::named_enum;

named_enum! {
    /// What a receipt records. Every ask and every tool call has exactly one that ends it.
    pub enum ReceiptEvent {
        /// It passed the checks, and its ceiling is reserved.
        Admitted = "admitted",
        /// A provider's model was chosen for it.
        Routed = "routed",
        ReviewRequested = "review_requested",
        /// An approver has approved, and the quorum needs more.
        Voted = "voted",
        Approved = "approved",
        Declined = "declined",
        /// Its caller gave up while it waited.
        Parked = "parked",
        Resumed = "resumed",
        /// It was sent to the host or to a provider.
        Started = "started",
        Answered = "answered",
        /// Ends it: the answer was released to the server.
        Delivered = "delivered",
        /// Ends it: the host was shown a link that needs no answer.
        Shown = "shown",
        /// A tool call is about to be sent to its server. That ends one that takes no review.
        Called = "called",
        /// Ends a reviewed tool call: the server has responded.
        Returned = "returned",
        /// Ends it.
        Refused = "refused",
        /// Ends it: the host answered with an error.
        Failed = "failed",
        /// Ends it: its caller left, or the host came back without an answer.
        Cancelled = "cancelled",
        /// Ends it, in observe mode.
        WouldRefuse = "would_refuse",
        WouldReview = "would_review",
        GrantRevoked = "grant_revoked",
        SessionRevoked = "session_revoked",
        Blocked = "blocked",
        Unblocked = "unblocked",
        /// A tool was pinned as it was first listed.
        ToolPinned = "tool_pinned",
        /// From now on, only a person pins a tool of this server.
        PinningEnded = "pinning_ended",
        /// A tool is new, or is not as it was pinned.
        ToolChanged = "tool_changed",
        /// A person pinned a new or changed tool.
        ToolAccepted = "tool_accepted",
        /// A tool would have been left out of a list, in observe mode.
        WouldHide = "would_hide",
        /// Receipts past `keep.receipts` were removed, or a person set how long they are kept.
        Purged = "purged",
        /// A process took up another policy for a server than the ledger last knew of.
        PolicyChanged = "policy_changed",
        /// A process took up other approvers, or another issuer, than the ledger last knew of.
        ApproversChanged = "approvers_changed",
        /// A person erased a principal's content.
        Erased = "erased",
    }
}

impl ReceiptEvent {
    /// Whether it ends an ask that has a flight.
    pub const fn ends_ask(self) -> bool {
        matches!(
            self,
            Self::Delivered
                | Self::Shown
                | Self::Returned
                | Self::Refused
                | Self::Failed
                | Self::Cancelled
                | Self::WouldRefuse
        )
    }
}
