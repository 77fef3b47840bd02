//! What the server remembers for one borrower, as far as its statements and their replies show.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::defaults::Defaults;
use super::earlier::Earlier;
use super::forecast::Preamble;
use super::intent::Intent;
use super::plan::Goal;
use super::quoting::{Quoting, Tracker};
use super::reset_cause::ResetCause;
use super::settings::{Home, Scope, Settings};
use super::state::ConnectionState;
use super::statements::Statements;
use super::traces::Traces;
use super::transaction::Transaction;
use crate::protocol::{self, Event, ServerError, Status};
use crate::sql::{Effect, Pin, Setting};

const DEADLOCK: u16 = 1213;
const READ_ONLY_ERRORS: [u16; 2] = [1290, 1836];

/// So that no two sessions share a scope after an unknown statement.
static LAST_EPOCH: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub struct Session {
    pub home: Home,
    pub settings: Settings,
    pub quoting: Quoting,
    pub transaction: Transaction,
    pub statements: Statements,
    pub earlier: Earlier,
    /// Its connection has its settings and no others.
    pub is_attached: bool,
    /// Text has been quoted for it, so that it must keep its way of quoting.
    pub has_quoted: bool,
    /// `LAST_INSERT_ID()`, unless a statement on the present connection may have changed it.
    pub insert_id: u64,
    pub may_have_new_insert_id: bool,
    defaults: Arc<Defaults>,
    is_multiplexed: bool,
    /// It has sent a setting or a statement.
    has_begun: bool,
    has_use: bool,
    /// Once it has ended.
    preamble: Option<Preamble>,
    epoch: u64,
    scope: Option<Scope>,
    /// Of the statement whose reply comes or came last.
    running: Option<Intent>,
    /// What keeps it on its connection until the return, and through its next statement.
    lasting_pin: Option<Pin>,
    passing_pin: Option<Pin>,
    /// These are of the present connection.
    traces: Traces,
    has_failed_last: bool,
    has_more_than_read: bool,
}

impl Session {
    pub fn new(home: Home, defaults: Arc<Defaults>, is_multiplexed: bool) -> Self {
        let mut session = Self { settings: home.settings(), home, is_multiplexed, ..Self::default() };
        session.set_defaults(defaults);
        session
    }

    /// What its connection has to be.
    pub fn goal(&self) -> Goal<'_> {
        Goal { defaults: Some(&self.defaults), insert_id: self.insert_id, ..Goal::new(&self.home, &self.settings) }
    }

    /// It has been given a connection. It takes that one's defaults, if nothing has depended on those that it has.
    pub fn arrive(&mut self, state: &ConnectionState) {
        let keeps_quoting = !self.has_quoted || self.defaults.escaping == state.defaults.escaping;
        if !self.has_begun && keeps_quoting {
            self.home = state.home.clone();
            self.settings = self.home.settings();
            self.set_defaults(state.defaults.clone());
        }
    }

    /// The plan has succeeded.
    pub fn attach(&mut self, state: &ConnectionState) {
        self.is_attached = true;
        self.quoting.tracker = state.tracker;
    }

    /// Tells its connection what it has left there so far.
    pub fn leave_traces(&self, state: &mut ConnectionState) {
        if !self.traces.has_run {
            return;
        }
        state.is_used = true;
        state.traces = self.traces;
        if self.transaction.may_be_open() {
            state.traces.add_cause(ResetCause::Transaction);
        }
        // An error does not say what has become of the transaction.
        state.traces.may_be_in_transaction = self.transaction.may_be_open() || self.has_failed_last;
        if self.may_have_new_insert_id {
            state.insert_id = None;
        }
    }

    /// Its connection is going to be reset, so that its statements are on no server.
    pub fn detach(&mut self) {
        self.is_attached = false;
        self.statements.leave_connection();
        self.traces = Traces::default();
        self.has_failed_last = false;
        self.has_more_than_read = false;
    }

    /// It goes on with another connection.
    pub fn leave_connection(&mut self) {
        self.detach();
        self.earlier.leave_connection();
        self.may_have_new_insert_id = false;
    }

    /// Why it cannot do without its connection just now.
    pub fn pin(&self) -> Option<Pin> {
        if self.lasting_pin.is_none() && (self.transaction.may_be_open() || self.transaction.is_all_or_nothing) {
            return Some(Pin::Transaction);
        }
        self.lasting_pin.or(self.passing_pin)
    }

    pub fn has_run_here(&self) -> bool {
        self.traces.has_run
    }

    /// Whether a reset of its connection would take nothing from it.
    pub fn survives_reset(&self) -> bool {
        !self.has_more_than_read && self.traces.cause.is_none() && !self.transaction.may_be_open()
    }

    pub fn scope(&mut self) -> Scope {
        *self.scope.get_or_insert_with(|| Scope::of(&self.home, &self.settings, self.quoting.escaping, self.epoch))
    }

    /// Whether it has sent nothing but settings.
    pub fn is_in_preamble(&self) -> bool {
        self.preamble.is_none()
    }

    pub fn end_preamble(&mut self) {
        self.has_begun = true;
        if self.preamble.is_none() {
            let database = self.settings.database.clone().filter(|name| Some(name) != self.home.database.as_ref());
            self.preamble = Some(Preamble { has_use: self.has_use, database, sets: self.settings.sets.clone() });
        }
    }

    /// `None` if it has sent nothing but settings.
    pub fn preamble(&self) -> Option<&Preamble> {
        self.preamble.as_ref()
    }

    /// Whether this setting, if it succeeds, can follow the session. Otherwise it is an unknown statement.
    pub fn takes_setting(&self, sql: &[u8]) -> bool {
        self.lasting_pin.is_none() && !self.transaction.may_be_open() && self.settings.has_room(sql)
    }

    /// The kept reply to a setting, if the connection has run it ahead for a session like this one.
    pub fn kept_reply(&self, state: &ConnectionState, setting: &Setting, sql: &[u8]) -> Option<Status> {
        if !self.defaults.are_met_by(&state.defaults) {
            return None;
        }
        state.reply_to(&self.settings, setting, sql).cloned()
    }

    /// Adds a setting that the server has accepted with this reply, now or ahead of time.
    pub fn add_setting(&mut self, setting: &Setting, sql: &[u8], intent: Intent, reply: &Status, tracker: Tracker) {
        self.has_begun = true;
        self.scope = None;
        self.settings.add(setting, sql);
        self.statements.note_setting();
        self.passing_pin = None;
        self.has_failed_last = false;
        if !self.is_in_preamble() {
            self.earlier.will_run(intent, self.is_multiplexed);
        }
        // A kept reply to a USE has the flags of whichever SETs came before it.
        if matches!(setting, Setting::Use(_)) {
            self.has_use = true;
            return;
        }
        self.transaction.has_run_since_commit = false;
        self.transaction.flags = reply.flags;
        self.quoting.tracker = tracker;
        self.quoting.will_run(intent.syntax);
        self.quoting.observe(reply);
    }

    /// A command of its own goes to the server.
    pub fn note_command(&mut self) {
        self.has_begun = true;
        self.traces.has_run = true;
    }

    /// The next reply is to this statement.
    pub fn will_run(&mut self, intent: Intent) {
        self.end_preamble();
        self.running = Some(intent);
        self.quoting.will_run(intent.syntax);
        self.earlier.will_run(intent, self.is_multiplexed);
        self.transaction.has_run_since_commit = !intent.ends_transaction;
        self.may_have_new_insert_id |= intent.effect >= Effect::InsertId && intent.effect != Effect::Transaction;
        self.has_more_than_read |= intent.effect != Effect::PlainRead;
        self.passing_pin = None;
        match intent.pin {
            Some(Pin::FoundRows) => self.passing_pin = intent.pin,
            pin => self.lasting_pin = self.lasting_pin.or(pin),
        }
        if let Some(cause) = intent.reset_cause(self.quoting.tracker == Tracker::All) {
            self.traces.add_cause(cause);
        }
        self.traces.outlasts_reset |= intent.syntax.outlasts_reset;
        if intent.may_change_meanings() {
            self.traces.has_unknown = true;
            self.begin_epoch();
        }
    }

    pub fn has_run_statement(&self) -> bool {
        self.running.is_some()
    }

    /// A part of the reply to the running statement.
    pub fn observe(&mut self, event: &Event) {
        let Some(intent) = self.running else { return };
        let status = match event {
            Event::Done(status) => {
                self.earlier.note_start(intent, &[]);
                self.earlier.note_warnings(status.warnings);
                status
            }
            Event::Columns(columns, status) => {
                self.earlier.note_start(intent, columns);
                status
            }
            Event::EndOfRows(status) => {
                self.earlier.note_end_of_rows(intent, status);
                status
            }
            _ => return,
        };
        self.quoting.observe(status);
        self.observe_status(status);
    }

    /// The flags, warnings and reported changes of any reply.
    pub fn observe_status(&mut self, status: &Status) {
        self.has_failed_last = false;
        self.transaction.flags = status.flags;
        self.may_have_new_insert_id |= status.insert_id != 0;
        self.note_warnings(status.warnings);
        if !status.changes.is_empty() {
            self.lasting_pin.get_or_insert(Pin::Unknown);
            self.traces.add_cause(ResetCause::SessionState);
            self.begin_epoch();
        }
    }

    /// `creates_variables` tells that the server creates a user variable when it prepares an assignment to it.
    pub fn observe_prepare(&mut self, intent: Intent, reply: &protocol::Statement, creates_variables: bool) {
        if intent.effect >= Effect::State && !intent.is_setting {
            self.traces.cause = self.traces.cause.or(intent.reset_cause(true));
            if creates_variables && intent.pin == Some(Pin::Variable) {
                self.lasting_pin.get_or_insert(Pin::Variable);
            }
        }
        self.earlier.note_start(intent, &reply.columns);
        self.earlier.note_warnings(reply.warnings);
        self.note_warnings(reply.warnings);
    }

    pub fn observe_error(&mut self, error: &ServerError) {
        self.end_preamble();
        self.has_failed_last = true;
        self.traces.cause = Some(ResetCause::Error);
        self.traces.saw_read_only |= READ_ONLY_ERRORS.contains(&error.code);
        self.passing_pin = Some(Pin::Error);
        self.earlier.note_error();
        if error.code == DEADLOCK {
            self.transaction.deadlock = Some(error.clone());
        }
    }

    fn note_warnings(&mut self, count: u16) {
        if count > 0 {
            self.passing_pin.get_or_insert(Pin::Warning);
            self.traces.add_cause(ResetCause::Warning);
        }
    }

    fn begin_epoch(&mut self) {
        self.epoch = LAST_EPOCH.fetch_add(1, Ordering::Relaxed) + 1;
        self.scope = None;
    }

    fn set_defaults(&mut self, defaults: Arc<Defaults>) {
        self.quoting = Quoting::new(defaults.escaping);
        self.transaction.flags = defaults.flags();
        self.defaults = defaults;
        self.scope = None;
    }
}
