//! A session's prepared statements. Each is its text and its settings, and may or may not be on a server.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::intent::Intent;
use super::settings::{Scope, Settings};
use crate::protocol::Column;
use crate::sql::{Setting, Variable};

/// Tells the statements of one session apart. A later one has a higher key.
pub type Key = u64;

pub struct Statement {
    pub sql: Arc<[u8]>,
    pub intent: Intent,
    pub parameter_count: usize,
    /// Of its prepare.
    pub warnings: u16,
    /// What it is, with its placeholders, if it can be a setting.
    pub setting: Option<Arc<Setting>>,
    /// Those of its `prepare()`.
    pub settings: Settings,
    pub scope: Scope,
}

impl Statement {
    /// Whether a prepare under these settings gives the statement that its own has given.
    pub fn fits(&self, present: &Settings) -> bool {
        if self.settings == *present {
            return true;
        }
        let depends_on = |variable: &Variable| match (&self.setting, variable) {
            (Some(setting), _) => setting.reads.contains(variable),
            (None, Variable::User(_)) => self.intent.reads.user_variable,
            (None, _) => *variable != Variable::Warnings,
        };
        let has_database = self.settings.database == present.database || !depends_on(&Variable::Database);
        has_database && self.settings.sets_for(depends_on) == present.sets_for(depends_on)
    }

    /// Whether the pool may prepare it while the borrower does something else. A setting is sent as text, and its
    /// prepare would change the collation of a user variable that it writes.
    pub fn may_be_prepared_aside(&self) -> bool {
        self.setting.is_none()
    }

    /// Whether its prepare cannot wait for its execution: it would change what that shows, or MySQL would settle on a
    /// later type of a variable.
    fn needs_early_prepare(&self) -> bool {
        self.intent.reads_diagnostics() || self.intent.reads.user_variable
    }
}

/// The borrower's hold on a statement. It may be dropped at any time, also in the middle of a call.
pub struct Held {
    pub key: Key,
    pub statement: Rc<Statement>,
    dropped: Rc<RefCell<Vec<Key>>>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.dropped.borrow_mut().push(self.key);
    }
}

#[derive(Default)]
pub struct Statements {
    live: BTreeMap<Key, Rc<Statement>>,
    dropped: Rc<RefCell<Vec<Key>>>,
    last_key: Key,
    /// Those whose `prepare()` was answered from memory, and has not been sent yet.
    pub deferred: Vec<Key>,
    /// Those that have long data on the server, or a cursor, and then with its columns. Neither can move.
    pub open: BTreeMap<Key, Arc<[Column]>>,
    /// The borrower can send long data to any of them.
    pub may_get_long_data: bool,
    /// Some may be on an earlier connection only.
    pub have_moved: bool,
    /// Some cannot wait for their execution after a move.
    has_urgent: bool,
}

impl Statements {
    pub fn next_key(&mut self) -> Key {
        self.last_key += 1;
        self.last_key
    }

    pub fn hold(&mut self, statement: Statement) -> Held {
        let key = self.next_key();
        let statement = Rc::new(statement);
        self.has_urgent |= statement.needs_early_prepare();
        self.live.insert(key, statement.clone());
        Held { key, statement, dropped: self.dropped.clone() }
    }

    pub fn get(&self, key: Key) -> Rc<Statement> {
        self.live[&key].clone()
    }

    pub fn keys(&self) -> Vec<Key> {
        self.live.keys().copied().collect()
    }

    /// Those to prepare right after a move, oldest first: the statements of other settings than `present`, and
    /// those whose prepare cannot wait.
    pub fn urgent(&self, present: &Settings) -> Vec<Key> {
        if !self.has_urgent || !self.have_moved {
            return Vec::new();
        }
        let is_urgent = |statement: &Statement| {
            statement.may_be_prepared_aside() && (statement.needs_early_prepare() || !statement.fits(present))
        };
        self.live.iter().filter(|(_, statement)| is_urgent(statement)).map(|(key, _)| *key).collect()
    }

    /// Whether a prepare that has not been sent would warn.
    pub fn has_deferred_warning(&self) -> bool {
        self.deferred.iter().any(|key| self.live[key].warnings > 0)
    }

    /// A setting has run as text, so that its prepare need not be sent.
    pub fn cancel_prepare(&mut self, key: Option<Key>) {
        self.deferred.retain(|deferred| Some(*deferred) != key);
    }

    /// Forgets one statement that the borrower has dropped, if there is any.
    pub fn pop_dropped(&mut self) -> Option<Key> {
        let key = self.dropped.borrow_mut().pop()?;
        self.live.remove(&key);
        self.open.remove(&key);
        self.deferred.retain(|deferred| *deferred != key);
        Some(key)
    }

    pub(super) fn note_setting(&mut self) {
        self.has_urgent |= !self.live.is_empty();
    }

    pub(super) fn leave_connection(&mut self) {
        self.have_moved = !self.live.is_empty();
    }
}
