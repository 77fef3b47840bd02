//! Chooses which of a pipeline's errors is raised.

use super::super::connection::Connection;
use super::super::session::Session;
use crate::conn::error::{Error, Result};
use crate::sys::wait::Wait;

/// The server may hang up after these.
const MAY_HANG_UP: [u16; 4] = [1053, 1317, 1927, 4031];
/// MariaDB's `max_statement_time`, and MySQL's `max_execution_time`.
const TIMEOUTS: [u16; 2] = [1969, 3024];

/// Whether the same command would meet it again at once.
pub fn is_repeatable(error: &Error) -> bool {
    !error.may_undo_transaction() && !MAY_HANG_UP.contains(&error.code) && !TIMEOUTS.contains(&error.code)
}

#[derive(Default)]
pub struct Errors {
    first: Option<Error>,
    /// A transaction was open when an error came.
    was_in_transaction: bool,
    /// It has undone the transaction.
    fatal: Option<Error>,
    /// It may have, which only a later reply shows.
    suspect: Option<Error>,
    may_have_hung_up: bool,
}

impl Errors {
    /// In the order of the reads.
    pub fn note(&mut self, error: Error, session: &Session) {
        self.note_effect(&error, session);
        self.first.get_or_insert(error);
    }

    /// As it arrives, before a later reply shows that there is no transaction.
    pub fn note_effect(&mut self, error: &Error, session: &Session) {
        self.was_in_transaction |= session.in_transaction;
        self.may_have_hung_up |= MAY_HANG_UP.contains(&error.code);
        if session.may_be_in_transaction() && error.code == Error::DEADLOCK {
            self.fatal.get_or_insert_with(|| error.clone());
        } else if session.may_be_in_transaction() && error.may_undo_transaction() {
            self.suspect = Some(error.clone());
        }
    }

    pub fn note_success(&mut self, session: &Session) {
        // With autocommit off, the transaction that this read shows may be its own.
        let suspect = self.suspect.take().filter(|_| !session.in_transaction || session.is_autocommit_off);
        (self.fatal, self.may_have_hung_up) = (self.fatal.take().or(suspect), false);
    }

    /// After the last reply.
    pub fn raise(mut self, connection: &mut Connection, wait: &Wait) -> Result<()> {
        // A read that was left to a later part has been prepared again, so its error has had no turn.
        let Some(first) = self.first.take().or_else(|| self.fatal.clone()) else { return Ok(()) };
        let suspect = self.suspect.take().filter(|suspect| self.fatal.is_none() && *suspect != first);
        if suspect.is_some() || self.may_have_hung_up && !MAY_HANG_UP.contains(&first.code) {
            connection.ping(wait)?;
        }
        let error = self.fatal.or(suspect.filter(|_| !connection.in_transaction())).unwrap_or(first);
        if error != Error::parameter_count() {
            // The session is left as after that error alone, whatever later reads have shown.
            connection.session.failed(&error);
            connection.session.in_transaction |= self.was_in_transaction;
        }
        Err(error)
    }
}
