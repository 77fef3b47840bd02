//! Whether a session is in a transaction.

use mysql_common::constants::StatusFlags;

use crate::protocol::ServerError;

#[derive(Clone, Default)]
pub struct Transaction {
    /// Those of the last reply that was no error.
    pub(super) flags: StatusFlags,
    pub(super) has_run_since_commit: bool,
    /// The error that has undone the transaction.
    pub deadlock: Option<ServerError>,
    /// After a deadlock, statements fail too instead of committing one by one.
    pub is_all_or_nothing: bool,
}

impl Transaction {
    /// As with pdo_mysql, it still counts as open right after the error that undid it, so that the usual `catch`
    /// with `rollBack()` works.
    pub fn is_open(&self) -> bool {
        self.flags.contains(StatusFlags::SERVER_STATUS_IN_TRANS)
    }

    /// With autocommit off, a statement can keep a lock or a savepoint although no reply shows a transaction.
    pub fn may_be_open(&self) -> bool {
        self.is_open() || !self.has_autocommit() && self.has_run_since_commit
    }

    pub fn has_autocommit(&self) -> bool {
        self.flags.contains(StatusFlags::SERVER_STATUS_AUTOCOMMIT)
    }

    pub fn is_read_only(&self) -> bool {
        self.flags.contains(StatusFlags::SERVER_STATUS_IN_TRANS_READONLY)
    }

    /// For an error that is raised after later replies have shown the transaction's end.
    pub fn count_as_open(&mut self) {
        self.flags.insert(StatusFlags::SERVER_STATUS_IN_TRANS);
    }
}
