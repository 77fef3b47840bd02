//! The steps of a plan.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::defaults::Defaults;
use super::reset_cause::ResetCause;
use super::settings::Applied;
use crate::sql::Setting;

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Step {
    /// Its reply also reports what MySQL has held back of the last borrower's changes.
    Ping,
    Rollback,
    /// With no cause, the connection was only due for a check.
    Reset(Option<ResetCause>),
    /// What a login has set and a reset has not, and `init`. It enters a home that is not plain.
    Start,
    /// Reads the defaults, the role and the database.
    Check,
    /// Reads only what would call for another login. The defaults count as unread afterwards.
    ShortCheck,
    /// Gives the connection the defaults that a session has begun with.
    Restore(Arc<Defaults>),
    Use(Arc<str>),
    /// A setting that a session has run before.
    Set(Applied),
    /// One of a preamble, whose reply is kept for a borrower.
    RunAhead(Arc<Setting>),
    ClearWarnings,
    InsertId(u64),
    MultiStatements(bool),
}
