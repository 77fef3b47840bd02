//! What statements have left on a connection, beside their settings.

use borsh::{BorshDeserialize, BorshSerialize};

use super::reset_cause::ResetCause;
use crate::protocol::Status;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Traces {
    /// A borrower's command has reached the server.
    pub has_run: bool,
    /// An error, or else the first thing that only a reset clears.
    pub cause: Option<ResetCause>,
    /// The role or the database may have changed, and a transaction may be one of XA.
    pub has_unknown: bool,
    pub may_be_in_transaction: bool,
    pub outlasts_reset: bool,
    /// The next OK will report a change that a `SET_VAR` hint has made and undone.
    pub expects_report: bool,
    /// An error had a code that a read-only server gives, among others.
    pub saw_read_only: bool,
    /// One had the code that a Galera node gives outside the quorum.
    pub saw_not_ready: bool,
}

impl Traces {
    pub fn add_cause(&mut self, cause: ResetCause) {
        self.cause.get_or_insert(cause);
    }

    /// Takes in a reply's report, and tells whether that shows a change which needs a reset.
    pub fn note_report(&mut self, status: &Status) -> bool {
        let has_change = !status.changes.is_empty() && !std::mem::take(&mut self.expects_report);
        if has_change {
            self.add_cause(ResetCause::SessionState);
        }
        has_change
    }
}
