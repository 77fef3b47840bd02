//! What the server remembers for one borrower, as far as its statements and their replies show.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::defaults::Defaults;
use super::earlier::Earlier;
use super::intent::Intent;
use super::locks::LockCall;
use super::pins::Pins;
use super::plan::Goal;
use super::preamble::Preamble;
use super::quoting::{Quoting, Tracker};
use super::reset_cause::ResetCause;
use super::settings::{self, Home, Scope, Settings};
use super::state::{ConnectionState, Warnings};
use super::statements::Statements;
use super::traces::Traces;
use super::transaction::Transaction;
use crate::protocol::{self, Event, ServerError, Status, WholeResult};
use crate::sql::{self, Action, Effect, Pin, Setting, Variable};

const DEADLOCK: u16 = 1213;
const READ_ONLY_ERRORS: [u16; 3] = [1290, 1792, 1836];
const NOT_READY: u16 = 1047;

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
    pub pins: Pins,
    /// It may send several statements in a call.
    pub multi_statements: bool,
    /// Its connection has its settings and no others.
    pub is_attached: bool,
    /// Text has been quoted for it, so that it must keep its way of quoting.
    pub has_quoted: bool,
    /// `LAST_INSERT_ID()`, unless a statement on the present connection may have changed it.
    pub insert_id: u64,
    pub may_have_new_insert_id: bool,
    /// The tracker is not set up, as each return is a reset. Its pins are to be those that it would have with one.
    pub assumes_tracker: bool,
    /// How many of its commands have gone to a server.
    pub commands: u64,
    defaults: Arc<Defaults>,
    is_multiplexed: bool,
    /// It has sent a setting or a statement.
    has_begun: bool,
    preamble: Preamble,
    has_ended_preamble: bool,
    epoch: u64,
    scope: Option<Scope>,
    /// Of the statement whose reply comes or came last.
    running: Option<Intent>,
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

    /// What its connection has to be. `reads_warnings` tells that its next command may show them.
    pub fn goal(&self, reads_warnings: bool) -> Goal<'_> {
        let may_be_read = reads_warnings || self.earlier.keeps_warnings;
        Goal {
            defaults: Some(&self.defaults),
            insert_id: self.insert_id,
            multi_statements: Some(self.multi_statements),
            shows_warnings: may_be_read.then_some(self.earlier.has_settings_warnings()),
            ..Goal::new(&self.home, &self.settings)
        }
    }

    /// It has been given a connection. It takes that one's defaults, if nothing has depended on those that it has.
    pub fn arrive(&mut self, state: &ConnectionState) {
        self.earlier.keeps_warnings = state.keeps_warnings;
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
        self.traces.expects_report = state.traces.expects_report;
    }

    /// Tells its connection what it has left there so far.
    pub fn leave_traces(&self, state: &mut ConnectionState) {
        if !self.traces.has_run {
            return;
        }
        state.is_used = true;
        state.traces = self.traces;
        if self.transaction.may_be_open() || self.pins.has_next_transaction() {
            state.traces.add_cause(ResetCause::Transaction);
        }
        if self.pins.has_locks() || !self.pins.unassigned.is_empty() {
            state.traces.add_cause(ResetCause::SessionState);
        }
        state.warnings = match (self.earlier.has_settings_warnings(), self.earlier.has_warnings()) {
            (true, _) => Warnings::OfSettings,
            (false, true) => Warnings::Unknown,
            (false, false) => Warnings::None,
        };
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

    /// Each reason why it cannot do without its connection just now.
    pub fn present_pins(&self) -> impl Iterator<Item = Pin> + Clone + use<> {
        let is_in_transaction = self.transaction.may_be_open() || self.transaction.is_all_or_nothing;
        self.pins.all(is_in_transaction, !self.statements.open.is_empty()).into_iter().flatten()
    }

    /// Whether a prepare that has once succeeded in its scope would do so now.
    pub fn may_defer_prepare(&self) -> bool {
        !self.transaction.is_read_only() && !self.pins.may_restrict_prepares()
    }

    /// Whether this statement is a read that needs nothing of its connection but the settings.
    pub fn may_read_elsewhere(&self, intent: Intent) -> bool {
        let is_free = self.transaction.has_autocommit() && self.present_pins().next().is_none();
        let database = self.settings.database.as_ref().or(self.home.database.as_ref());
        let is_in_system_database = database.is_some_and(|name| sql::is_system_database(name.as_bytes()));
        // Only MariaDB itself knows whether the read would clear them.
        let may_keep_warnings = self.earlier.keeps_warnings && self.earlier.has_warnings();
        intent.is_independent_read() && is_free && !is_in_system_database && !may_keep_warnings
    }

    pub fn defaults(&self) -> &Defaults {
        &self.defaults
    }

    pub fn has_run_here(&self) -> bool {
        self.traces.has_run
    }

    /// Whether it has left something that only a reset clears.
    pub fn calls_for_reset(&self) -> bool {
        self.traces.cause.is_some()
    }

    /// Whether a reset of its connection would take nothing from it.
    pub fn survives_reset(&self) -> bool {
        let has_only_read = !self.has_more_than_read && self.statements.open.is_empty();
        has_only_read && self.traces.cause.is_none() && !self.transaction.may_be_open()
    }

    pub fn scope(&mut self) -> Scope {
        *self.scope.get_or_insert_with(|| Scope::of(&self.home, &self.settings, self.quoting.escaping, self.epoch))
    }

    /// Whether it has sent nothing but settings.
    pub fn is_in_preamble(&self) -> bool {
        !self.has_ended_preamble
    }

    pub fn end_preamble(&mut self) {
        self.has_begun = true;
        self.has_ended_preamble = true;
    }

    /// As far as it has been sent.
    pub fn preamble(&self) -> &Preamble {
        &self.preamble
    }

    /// Whether a setting means on any other connection what it means on this one.
    pub fn takes_setting(&self, setting: &Setting) -> bool {
        // Its variables are no longer those of its settings.
        if self.pins.has_lasting() {
            return false;
        }
        let reads_text = setting.reads.contains(&Variable::SQL_MODE);
        let reads_user_variable = setting.reads.iter().any(Variable::is_user);
        !(reads_text && self.quoting.is_in_doubt) && (self.home.is_plain || !reads_user_variable)
    }

    /// The kept replies to the settings of one call, if the connection has run them ahead for a session like this one.
    pub fn kept_replies(&self, state: &ConnectionState, call: &[Arc<Setting>]) -> Option<Vec<WholeResult>> {
        if !self.defaults.are_met_by(&state.defaults) {
            return None;
        }
        let mut before = self.settings.clone();
        let mut replies = Vec::new();
        for setting in call {
            let reply = state.reply_to(&before, setting)?;
            before = self.settings_after(&before, setting, &reply.status)?;
            replies.push(reply);
        }
        Some(replies)
    }

    /// Adds a setting that the server has accepted with this reply: just now if `is_here`, or else ahead of time. False
    /// if it cannot follow the session, and so has to count as an unknown statement.
    pub fn add_setting(&mut self, setting: &Arc<Setting>, reply: &WholeResult, is_here: bool) -> bool {
        let Some(settings) = self.settings_after(&self.settings, setting, &reply.status) else { return false };
        let applied = self.settings.applied(setting, reply.status.warnings > 0);
        if self.is_in_preamble() && !self.preamble.add(applied, &self.home) {
            self.end_preamble();
        }
        self.has_begun = true;
        self.scope = None;
        self.settings = settings;
        self.statements.note_setting();
        self.pins.note_setting(setting);
        self.has_failed_last = false;
        self.earlier.note_setting(setting, reply, is_here);
        // A kept reply to a USE has the flags of whichever SETs came before it.
        if is_here || !matches!(setting.action, Action::Use(_)) {
            self.transaction.has_run_since_commit &= self.transaction.may_be_open();
            self.transaction.flags = reply.status.flags;
        }
        if setting.action == Action::Set {
            self.quoting.will_run(setting.syntax);
            self.quoting.observe(&reply.status);
        }
        true
    }

    /// A command of its own goes to the server.
    pub fn note_command(&mut self) {
        self.has_begun = true;
        self.commands += 1;
        self.traces.has_run = true;
    }

    /// The next reply is to this statement. `lock_calls` are its calls of lock functions, if they are known.
    pub fn will_run(&mut self, intent: Intent, lock_calls: Option<Vec<LockCall>>) {
        self.end_preamble();
        self.running = Some(intent);
        self.quoting.will_run(intent.syntax);
        self.earlier.will_run(intent, self.is_multiplexed);
        self.pins.will_run(intent, lock_calls);
        self.transaction.has_run_since_commit = !intent.ends_transaction;
        self.may_have_new_insert_id |= intent.effect >= Effect::InsertId && intent.may_write();
        self.has_more_than_read |= intent.effect != Effect::PlainRead;
        // `init` or `init_connect` may have given it another value on each connection.
        if intent.reads.user_variable && !self.home.is_plain {
            self.pins.add_lasting(Pin::Variable);
        }
        let least_tracker = if self.assumes_tracker { Tracker::Charset } else { Tracker::All };
        if let Some(cause) = intent.reset_cause(self.quoting.tracker >= least_tracker) {
            self.traces.add_cause(cause);
            // Nothing would tell of a trigger that changes one of its user variables.
            if cause == ResetCause::NoTracker && self.settings.writes(Variable::is_user) {
                self.pins.add_lasting(Pin::Variable);
            }
        }
        self.traces.expects_report |= intent.has_set_var;
        self.traces.outlasts_reset |= intent.syntax.outlasts_reset;
        if intent.may_change_meanings() && intent.hold.is_none() {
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
                self.earlier.note_done(intent, status);
                self.pins.note_success(intent, status.is_in_transaction());
                status
            }
            Event::Columns(columns, status) => {
                self.earlier.note_start(intent, columns);
                status
            }
            Event::EndOfRows(status) => {
                self.earlier.note_end_of_rows(intent);
                self.pins.note_success(intent, status.is_in_transaction());
                status
            }
            _ => return,
        };
        self.quoting.observe(status);
        self.observe_status(status);
        self.traces.expects_report &= !matches!(event, Event::Done(_));
        if !intent.only_shows_warnings {
            self.note_warnings(status.warnings);
        }
    }

    /// Another server has given the whole result of the running statement. A query of the pool's has run here instead.
    pub fn observe_read_elsewhere(&mut self, result: &WholeResult, found_rows: u64) {
        let status = Status { flags: self.transaction.flags, ..Status::default() };
        self.observe(&Event::Columns(result.columns.clone(), status.clone()));
        self.observe(&Event::EndOfRows(status));
        self.earlier.owe_found_rows(found_rows);
    }

    /// The flags and reported changes of any reply.
    fn observe_status(&mut self, status: &Status) {
        self.has_failed_last = false;
        self.transaction.flags = status.flags;
        self.may_have_new_insert_id |= status.insert_id != 0;
        self.note_report(status);
    }

    /// For the reply to a command of its own that runs no statement, and leaves this in `ROW_COUNT()`.
    pub fn observe_command(&mut self, status: &Status, row_count: i64) {
        self.earlier.note_command(row_count, self.is_attached);
        if self.is_attached {
            self.observe_status(status);
        }
    }

    /// For the reply to a ping of the pool's, whose flags the borrower is not to see.
    pub fn observe_ping(&mut self, status: &Status) {
        self.note_report(status);
        self.traces.expects_report = false;
    }

    /// Whether a trigger's change could pass for that of an earlier statement's hint, unless a ping goes between.
    pub fn needs_ping_before(&self, intent: Intent) -> bool {
        self.traces.expects_report && intent.may_write() && !intent.reads.counts
    }

    fn note_report(&mut self, status: &Status) {
        if self.traces.note_report(status) {
            self.pins.add_lasting(Pin::Unknown);
            self.begin_epoch();
        }
    }

    /// A server creates a user variable when it prepares an assignment to it.
    pub fn observe_prepare(&mut self, intent: Intent, setting: Option<&Setting>, reply: &protocol::Statement) {
        self.earlier.note_prepare(intent, &reply.columns);
        if let Some(setting) = setting {
            self.pins.unassigned.extend(setting.writes.iter().filter(|variable| variable.is_user()).cloned());
            if reply.warnings > 0 {
                self.earlier.note_warnings();
                self.pins.passing.get_or_insert(Pin::Warning);
            }
            return;
        }
        if intent.effect >= Effect::State {
            self.traces.cause = self.traces.cause.or(intent.reset_cause(true));
            if intent.may_pin_at_prepare() {
                self.pins.add_lasting(Pin::Variable);
            }
        }
        self.note_warnings(reply.warnings);
    }

    pub fn observe_error(&mut self, error: &ServerError) {
        self.end_preamble();
        self.has_failed_last = true;
        self.traces.cause = Some(ResetCause::Error);
        self.traces.saw_read_only |= READ_ONLY_ERRORS.contains(&error.code);
        self.traces.saw_not_ready |= error.code == NOT_READY;
        self.pins.passing = Some(Pin::Error);
        self.earlier.note_error();
        if error.code == DEADLOCK {
            self.transaction.deadlock = Some(error.clone());
        }
    }

    /// Its last setting has left this many warnings, and not those that its text gives.
    pub fn replace_warnings(&mut self, count: u16) {
        self.earlier.clear_warnings();
        self.note_warnings(count);
    }

    /// Those that no setting would give again.
    fn note_warnings(&mut self, count: u16) {
        if count > 0 {
            self.earlier.note_warnings();
            self.pins.passing.get_or_insert(Pin::Warning);
            self.traces.add_cause(ResetCause::Warning);
        }
    }

    fn settings_after(&self, before: &Settings, setting: &Arc<Setting>, reply: &Status) -> Option<Settings> {
        let is_use = matches!(setting.action, Action::Use(_));
        if self.is_multiplexed && !settings::is_repeatable(setting, reply) || is_use && reply.warnings > 0 {
            return None;
        }
        let mut after = before.clone();
        after.add(setting, reply);
        after.is_within_bound().then_some(after)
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
