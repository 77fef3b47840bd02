//! What the server remembers for a borrower, as far as the statements and their replies show.

use borsh::{BorshDeserialize, BorshSerialize};
use mysql_common::constants::StatusFlags;

use super::reset_cause::ResetCause;
use crate::conn::error::Error;
use crate::protocol::{Change, Column, Statement, Status};
use crate::sql::{self, Charset, Dialect, Effect, Escaping, Pin, Reads, SqlMode, Syntax};

/// What a statement's text says that it may do.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Intent {
    pub effect: Effect,
    pub reads: Reads,
    pub is_setting: bool,
    pub is_select: bool,
    ends_transaction: bool,
    syntax: Syntax,
    pin: Option<Pin>,
}

impl Intent {
    pub fn of(sql: &[u8], escaping: Escaping, dialect: Dialect) -> Self {
        let (effect, reads) = sql::classify(sql, escaping, dialect);
        Self {
            effect,
            reads,
            ends_transaction: effect == Effect::Transaction && sql::ends_transaction(sql),
            is_select: effect == Effect::PlainRead || sql::is_select(sql),
            is_setting: effect >= Effect::Unknown && sql::setting(sql).is_some(),
            syntax: if effect == Effect::Syntax { sql::syntax(sql, escaping) } else { Syntax::default() },
            pin: sql::pin(sql, effect, escaping),
        }
    }

    /// Whether one prepare serves for all. It does not where it changes what the statement shows, or where
    /// MySQL has settled on a variable's type.
    pub fn is_reusable(self) -> bool {
        self.effect < Effect::State && !self.reads.warnings && !self.reads.counts
    }

    /// For one that calls for a reset.
    fn reset_cause(self) -> ResetCause {
        match self.pin {
            Some(Pin::Lock | Pin::Variable | Pin::TemporaryTable) => ResetCause::SessionState,
            _ if self.effect < Effect::State => ResetCause::NoTracker,
            _ => ResetCause::Statement,
        }
    }

    /// Whether the borrower's statements are to be prepared before it, as their texts may mean something else
    /// afterwards. Not if it would see those prepares.
    pub fn may_change_prepares(self) -> bool {
        self.effect >= Effect::Unknown && !self.reads.warnings && !self.reads.counts
    }
}

/// What has been left on the connection, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Residue {
    #[default]
    Nothing,
    InsertId,
    /// Only a reset is sure to clear it.
    Unknown,
    /// The same, and statements prepared now would not be the next borrower's.
    Syntax,
    /// A reset would not clear it.
    Lasting,
}

/// Whether the server reports changes to the session. Proxies often do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Tracker {
    On,
    #[default]
    Off,
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Session {
    residue: Residue,
    /// An error, or else what first left residue that needs a reset.
    residue_cause: Option<ResetCause>,
    /// Counts the statements after which a prepare may give another outcome than before.
    pub epoch: u32,
    /// MySQL settles a statement's types once. MariaDB does at each execution.
    pub resolves_at_prepare: bool,
    /// The farthest-reaching statement of the present borrower, and its last one.
    pub strongest: Option<Effect>,
    pub last: Option<Effect>,
    /// An earlier borrower has run statements since the login or the reset.
    pub is_inherited: bool,
    /// `ROW_COUNT()` and `FOUND_ROWS()` are not from the pool's or an earlier borrower's statements.
    pub has_own_counts: bool,
    pub escaping: Escaping,
    pub dialect: Dialect,
    /// Nothing has shown whether a backslash is an escape now.
    pub is_mode_in_doubt: bool,
    /// As of the last reply that was no error. So, as with pdo_mysql, a transaction still counts as
    /// open right after the error that undid it, and the usual `catch` with `rollBack()` works.
    pub in_transaction: bool,
    /// With autocommit off, a statement can keep a lock or a savepoint although no reply shows a transaction.
    pub is_autocommit_off: bool,
    has_run_since_commit: bool,
    /// An error does not say what became of the transaction.
    pub has_failed: bool,
    /// A prepare has left a warning, and no execution has replaced it.
    has_prepare_warning: bool,
    pub prepare_warnings: u16,
    /// `SHOW WARNINGS` may show something.
    pub has_diagnostics: bool,
    pub is_read_only_transaction: bool,
    /// An error had a code that a read-only server gives, among others.
    pub saw_read_only: bool,
    /// A deadlock has undone the transaction that `begin` started.
    pub deadlock: Option<Error>,
    /// After that deadlock, statements fail too instead of committing one by one.
    pub is_all_or_nothing: bool,
    /// `LAST_INSERT_ID()` may be another than the borrower has brought along.
    pub has_new_insert_id: bool,
    /// It has been given the one that the borrower has brought along.
    pub has_old_insert_id: bool,
    /// What keeps the borrower here until it ends, and through its next statement.
    lasting_pin: Option<Pin>,
    passing_pin: Option<Pin>,
    tracker: Tracker,
    /// Of the last statement that was sent.
    syntax: Syntax,
}

impl Session {
    pub fn new(escaping: Escaping, tracker: Tracker, resolves_at_prepare: bool, status: &Status) -> Self {
        let in_transaction = status.flags.contains(StatusFlags::SERVER_STATUS_IN_TRANS);
        Self { escaping, tracker, resolves_at_prepare, in_transaction, ..Self::default() }
    }

    /// For the next borrower, if there is no reset.
    pub fn pass_on(&mut self, escaping: Escaping) {
        self.is_inherited |= self.strongest.take().is_some();
        (self.has_run_since_commit, self.has_new_insert_id, self.has_old_insert_id) = (false, false, false);
        (self.residue, self.has_own_counts, self.escaping) = (Residue::Nothing, false, escaping);
        self.residue_cause = None;
    }

    /// Takes back what the last statement has left, as it was a setting. False if it has left more than that.
    pub fn excuse(&mut self, before: &Self, is_opening: bool) -> bool {
        if self.in_transaction || self.is_mode_in_doubt {
            return false;
        }
        (self.residue, self.residue_cause, self.epoch) = (before.residue, before.residue_cause, before.epoch);
        (self.lasting_pin, self.has_new_insert_id) = (before.lasting_pin, before.has_new_insert_id);
        self.has_run_since_commit = before.has_run_since_commit && before.is_autocommit_off;
        if is_opening {
            (self.strongest, self.has_own_counts) = (before.strongest, before.has_own_counts);
        }
        true
    }

    /// Whether its prepare, and so its execution too, is sure to clear the warnings.
    pub fn is_cleared_by(effect: Effect, columns: &[Column]) -> bool {
        // MariaDB clears them only for a statement that uses a table.
        matches!(effect, Effect::Write | Effect::InsertId) && columns.is_empty()
            || columns.iter().any(|column| column.has_schema)
    }

    pub fn has_prepared(&mut self, intent: Intent, statement: &Statement) {
        // MariaDB creates a user variable when it prepares an assignment to it.
        if intent.effect >= Effect::State && !intent.is_setting {
            self.leave(Residue::Unknown, intent.reset_cause());
            let pin = intent.pin.filter(|pin| *pin == Pin::Variable && !self.resolves_at_prepare);
            self.lasting_pin = self.lasting_pin.or(pin);
        }
        self.prepare_warnings = statement.warnings;
        self.has_prepare_warning |= statement.warnings > 0;
        self.has_diagnostics &= !Self::is_cleared_by(intent.effect, &statement.columns);
        if statement.warnings > 0 {
            (self.has_diagnostics, self.passing_pin) = (true, Some(Pin::Warning));
        }
    }

    pub fn will_run(&mut self, intent: Intent, is_prepared: bool) {
        let Intent { effect, syntax, ends_transaction, pin, .. } = intent;
        self.passing_pin = pin.filter(|pin| *pin == Pin::FoundRows);
        self.lasting_pin = self.lasting_pin.or(pin.filter(|pin| *pin != Pin::FoundRows));
        self.has_new_insert_id |= effect >= Effect::InsertId && effect != Effect::Transaction;
        self.has_run_since_commit = !ends_transaction;
        (self.syntax, self.has_own_counts) = (syntax, true);
        (self.last, self.strongest) = (Some(effect), self.strongest.max(Some(effect)));
        self.has_prepare_warning &= !is_prepared;
        self.epoch = self.epoch.wrapping_add((effect >= Effect::Unknown).into());
        self.is_mode_in_doubt |= syntax.sql_mode == SqlMode::Unclear;
        if syntax.may_set_tracker {
            self.tracker = Tracker::Off;
        }
        let residue = match effect {
            _ if syntax.outlasts_reset => Residue::Lasting,
            Effect::Syntax => Residue::Syntax,
            Effect::State | Effect::Unknown => Residue::Unknown,
            // Nothing would tell of a variable that a trigger sets.
            Effect::Write | Effect::InsertId if self.tracker == Tracker::Off => Residue::Unknown,
            Effect::InsertId => Residue::InsertId,
            _ => Residue::Nothing,
        };
        self.leave(residue, intent.reset_cause());
        if (self.tracker == Tracker::Off || syntax.hides_charset) && syntax.charset.is_some() {
            self.escaping.charset = Charset::Unknown;
        }
    }

    /// Whether the rest of the open reply may still change `escaping`.
    pub fn may_change_escaping(&self) -> bool {
        self.syntax != Syntax::default()
    }

    pub fn observe(&mut self, status: &Status) {
        self.in_transaction = status.flags.contains(StatusFlags::SERVER_STATUS_IN_TRANS);
        self.is_autocommit_off = !status.flags.contains(StatusFlags::SERVER_STATUS_AUTOCOMMIT);
        self.is_read_only_transaction = status.flags.contains(StatusFlags::SERVER_STATUS_IN_TRANS_READONLY);
        if status.warnings > 0 {
            (self.has_diagnostics, self.passing_pin) = (true, self.passing_pin.or(Some(Pin::Warning)));
        }
        if !status.changes.is_empty() {
            self.lasting_pin.get_or_insert(Pin::Unknown);
        }
        self.has_new_insert_id |= status.insert_id != 0;
        // A trigger or a view has set something.
        if self.resolves_at_prepare && !status.changes.is_empty() && self.last < Some(Effect::State) {
            self.epoch = self.epoch.wrapping_add(1);
        }
        if status.warnings > 0 {
            self.leave(Residue::Unknown, ResetCause::Warning);
        } else if !status.changes.is_empty() {
            self.leave(Residue::Unknown, ResetCause::SessionState);
        } else if status.insert_id != 0 {
            self.residue = self.residue.max(Residue::InsertId);
        }
        let is_blind = self.tracker == Tracker::Off;
        if is_blind || self.syntax.hides_charset {
            self.escaping.charset = self.syntax.charset.unwrap_or(self.escaping.charset);
        }
        // At other times the flag can lie: it stays as a stored routine has set it, though the mode goes back.
        if (is_blind || self.syntax.hides_sql_mode) && self.syntax.sql_mode == SqlMode::MaySet {
            self.escaping.backslashes = !status.flags.contains(StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES);
            self.is_mode_in_doubt = false;
        }
        for change in &status.changes {
            match change {
                Change::Variable { name, value } if name == b"character_set_client" => {
                    self.escaping.charset = Charset::named(value)
                }
                Change::Variable { name, value } if name == b"sql_mode" && self.syntax.sql_mode <= SqlMode::MaySet => {
                    self.escaping.set_sql_mode(value);
                    self.is_mode_in_doubt = false;
                }
                _ => {}
            }
        }
    }

    pub fn failed(&mut self, error: &Error) {
        (self.residue, self.residue_cause) = (self.residue.max(Residue::Unknown), Some(ResetCause::Error));
        (self.has_failed, self.has_diagnostics, self.has_own_counts) = (true, true, true);
        self.passing_pin = Some(Pin::Error);
        self.saw_read_only |= matches!(error.code, Error::READ_ONLY | Error::READ_ONLY_MODE);
        if error.code == Error::DEADLOCK {
            self.deadlock = Some(error.clone());
        }
    }

    pub fn may_be_in_transaction(&self) -> bool {
        self.in_transaction || self.is_autocommit_off && self.has_run_since_commit
    }

    pub fn pin(&self) -> Option<Pin> {
        let transaction = (self.may_be_in_transaction() || self.is_all_or_nothing).then_some(Pin::Transaction);
        self.lasting_pin.or(transaction).or(self.passing_pin)
    }

    pub fn restore_insert_id(&mut self) {
        self.has_old_insert_id = true;
        self.residue = self.residue.max(Residue::InsertId);
    }

    pub fn residue(&self) -> Residue {
        self.residue
    }

    pub fn needs_reset(&self) -> bool {
        self.reset_cause().is_some()
    }

    pub fn reset_cause(&self) -> Option<ResetCause> {
        let transaction = self.may_be_in_transaction().then_some(ResetCause::Transaction);
        self.residue_cause.or(transaction).or(self.has_prepare_warning.then_some(ResetCause::Warning))
    }

    fn leave(&mut self, residue: Residue, cause: ResetCause) {
        self.residue = self.residue.max(residue);
        self.residue_cause = self.residue_cause.or((residue >= Residue::Unknown).then_some(cause));
    }
}
