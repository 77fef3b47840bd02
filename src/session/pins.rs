//! What keeps a session on its connection, beside an open transaction, and until when.

use std::collections::BTreeSet;

use super::intent::Intent;
use super::locks::{LockCall, Locks};
use crate::sql::{Effect, Hold, Pin, Setting, Variable};

#[derive(Default)]
pub struct Pins {
    /// Until the return, for what it has left in the session.
    lasting: Option<Pin>,
    pub has_read_connection_id: bool,
    /// Through the next statement.
    pub(super) passing: Option<Pin>,
    pub named_locks: Locks,
    /// The user variables that a setting's prepare has created, and no setting has replaced since.
    pub(super) unassigned: BTreeSet<Variable>,
    has_table_locks: bool,
    /// `SET TRANSACTION` has run, and no transaction has been seen to end since.
    has_next_transaction: bool,
    may_have_read_only_next: bool,
}

impl Pins {
    /// Those that tend to last longest come first.
    pub(super) fn all(&self, is_in_transaction: bool, has_open_statement: bool) -> [Option<Pin>; 8] {
        [
            self.lasting,
            self.has_read_connection_id.then_some(Pin::ConnectionId),
            self.has_locks().then_some(Pin::Lock),
            (!self.unassigned.is_empty()).then_some(Pin::Variable),
            (is_in_transaction || self.has_next_transaction).then_some(Pin::Transaction),
            self.passing.filter(|pin| *pin == Pin::FoundRows),
            has_open_statement.then_some(Pin::UnreadResult),
            // An error or a warning may be given up to break a deadlock.
            self.passing.filter(|pin| *pin != Pin::FoundRows),
        ]
    }

    pub(super) fn has_lasting(&self) -> bool {
        self.lasting.is_some()
    }

    pub(super) fn has_locks(&self) -> bool {
        self.has_table_locks || self.named_locks.may_hold_any()
    }

    pub(super) fn has_next_transaction(&self) -> bool {
        self.has_next_transaction
    }

    /// Whether the server may refuse a prepare that it would accept at other times.
    pub(super) fn may_restrict_prepares(&self) -> bool {
        self.has_table_locks || self.may_have_read_only_next
    }

    pub(super) fn add_lasting(&mut self, pin: Pin) {
        self.lasting.get_or_insert(pin);
    }

    /// For an error or a warning, which `SHOW WARNINGS` then refuses to show if the session moves.
    pub fn end_passing(&mut self) {
        self.passing = None;
    }

    pub fn note_setting(&mut self, setting: &Setting) {
        self.passing = None;
        self.unassigned.retain(|variable| !setting.writes.contains(variable) || setting.reads.contains(variable));
    }

    /// `calls` are its calls of lock functions, if they are known.
    pub(super) fn will_run(&mut self, intent: Intent, calls: Option<Vec<LockCall>>) {
        self.passing = None;
        match intent.pin {
            Some(Pin::FoundRows) => self.passing = intent.pin,
            Some(pin) => self.add_lasting(pin),
            None => {}
        }
        self.has_read_connection_id |= intent.reads.connection_id;
        if calls.is_none() && intent.reads.takes_lock {
            self.named_locks.lose_count();
        }
        self.named_locks.will_run(calls.unwrap_or_default());
    }

    pub(super) fn note_success(&mut self, intent: Intent, is_in_transaction: bool) {
        self.named_locks.note_success();
        match intent.hold {
            Some(Hold::LockTables) => self.has_table_locks = true,
            Some(Hold::UnlockTables) => self.has_table_locks = false,
            Some(Hold::NextTransaction) => {
                self.has_next_transaction = true;
                self.may_have_read_only_next |= intent.effect == Effect::Unknown;
            }
            None => {}
        }
        // A chained transaction has the traits of the one before.
        if intent.ends_transaction && !is_in_transaction {
            self.has_next_transaction = false;
            self.may_have_read_only_next = false;
        }
    }
}
