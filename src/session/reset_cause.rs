//! Why a connection is reset.

use borsh::{BorshDeserialize, BorshSerialize};

/// The metrics' file is laid out by these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ResetCause {
    Always,
    Transaction,
    Error,
    Warning,
    UnreadResult,
    /// A user variable, a lock, a temporary table, or a change that only the server has reported.
    SessionState,
    /// Any other that is not on the allow-list.
    Statement,
    /// A write on a server that would not report what its triggers set.
    NoTracker,
    /// The next borrower's settings or tenant cannot be reached by further settings.
    Settings,
}

impl ResetCause {
    pub const LABELS: [&str; 9] = [
        "always",
        "transaction",
        "error",
        "warning",
        "unread_result",
        "session_state",
        "statement",
        "no_tracker",
        "settings",
    ];
}
