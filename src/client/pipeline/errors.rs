//! Chooses which of a pipeline's errors is raised.

use super::super::call::Call;
use crate::conn::{Error, Result};
use crate::session::Session;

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
        self.was_in_transaction |= session.transaction.is_open();
        self.may_have_hung_up |= error.may_hang_up();
        if !session.transaction.may_be_open() {
            return;
        }
        if error.code == Error::DEADLOCK {
            self.fatal.get_or_insert_with(|| error.clone());
        } else if error.may_undo_transaction() {
            self.suspect = Some(error.clone());
        }
    }

    pub fn note_success(&mut self, session: &Session) {
        self.may_have_hung_up = false;
        let suspect = self.suspect.take();
        // With autocommit off, the transaction that this read shows may be its own.
        if self.fatal.is_none() && !(session.transaction.is_open() && session.transaction.has_autocommit()) {
            self.fatal = suspect;
        }
    }

    /// After the last reply.
    pub fn raise(self, call: &mut Call) -> Result<()> {
        // A read that was left to a later part has been prepared again, so its error has had no turn.
        let Some(first) = self.first.or_else(|| self.fatal.clone()) else { return Ok(()) };
        let suspect = self.suspect.filter(|suspect| self.fatal.is_none() && *suspect != first);
        if suspect.is_some() || self.may_have_hung_up && !first.may_hang_up() {
            call.ping()?;
        }
        let confirmed = suspect.filter(|_| !call.session.transaction.is_open());
        let error = self.fatal.or(confirmed).unwrap_or(first);
        if !error.is_pdos() {
            // The session is left as after that error alone, whatever later reads have shown.
            call.observe(Err(&error));
            if self.was_in_transaction && error.may_undo_transaction() {
                call.session.transaction.count_as_open();
            }
        }
        Err(error)
    }
}
