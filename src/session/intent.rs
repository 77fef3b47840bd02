//! What a statement's text says that it may do. Pins, `reset => 'auto'` and the metrics all go by this.

use super::reset_cause::ResetCause;
use crate::sql::{self, Effect, Hold, Pin, Reads, Sql, Syntax};

/// For a setting, this is what it amounts to if it cannot follow its session.
#[derive(Clone, Copy)]
pub struct Intent {
    pub effect: Effect,
    pub reads: Reads,
    pub is_rollback: bool,
    /// It is `SELECT ROW_COUNT()` and no more.
    pub is_row_count: bool,
    /// It may change a global variable, a database or a grant.
    pub may_change_server: bool,
    pub hold: Option<Hold>,
    /// It is sure to set `FOUND_ROWS()` if it succeeds.
    pub(super) is_select: bool,
    pub(super) may_set_found_rows: bool,
    pub(super) only_shows_warnings: bool,
    pub(super) has_set_var: bool,
    pub(super) ends_transaction: bool,
    pub(super) syntax: Syntax,
    pub(super) pin: Option<Pin>,
}

impl Intent {
    pub fn of(sql: Sql) -> Self {
        let (effect, reads) = sql::classify(sql);
        let hold = sql::hold(sql, effect);
        let may_set_found_rows = match effect {
            Effect::Transaction => false,
            Effect::Write | Effect::InsertId => sql::may_have_query(sql.bytes),
            _ => hold.is_none(),
        };
        let ends_transaction = effect == Effect::Transaction && sql::ends_transaction(sql);
        Self {
            effect,
            reads,
            is_rollback: ends_transaction && sql::is_rollback(sql),
            is_row_count: reads.row_count && sql::is_row_count(sql),
            may_change_server: effect >= Effect::Unknown && sql::may_change_server(sql),
            hold,
            is_select: effect == Effect::PlainRead || sql::is_select(sql),
            may_set_found_rows,
            only_shows_warnings: sql::only_shows_warnings(sql, reads),
            has_set_var: sql::has_set_var(sql),
            ends_transaction,
            syntax: if effect == Effect::Syntax { sql::syntax(sql) } else { Syntax::default() },
            pin: sql::pin(sql, effect),
        }
    }

    /// For an execution whose rows are fetched later, when no cell can be replaced any more.
    pub fn with_late_rows(self) -> Self {
        Self { is_row_count: false, ..self }
    }

    /// Whether its prepare shows and leaves nothing, and so may come late. That is not so if it would change what
    /// the statement reads, or if MySQL would settle on a variable's type.
    pub fn has_silent_prepare(self) -> bool {
        self.effect < Effect::State && !self.reads_diagnostics() && !self.reads.user_variable
    }

    /// Whether it may pin a session that is not pinned, even if it succeeds without a warning.
    pub fn may_pin(self) -> bool {
        let begins_hold =
            self.hold.is_some() && (self.hold != Some(Hold::UnlockTables) || self.effect == Effect::Transaction);
        self.pin.is_some() || begins_hold || self.reads.takes_lock || self.reads.connection_id
    }

    pub fn may_pin_at_prepare(self) -> bool {
        self.pin == Some(Pin::Variable)
    }

    pub fn reads_diagnostics(self) -> bool {
        self.reads.warnings || self.reads.counts
    }

    /// Whether the same SQL may mean something else after it.
    pub fn may_change_meanings(self) -> bool {
        self.effect >= Effect::Unknown
    }

    pub(super) fn is_plain_read(self) -> bool {
        self.effect == Effect::PlainRead
    }

    /// Whether it is a plain read that refers neither to an earlier statement nor to its connection.
    pub(super) fn is_independent_read(self) -> bool {
        let refers_back = self.reads_diagnostics() || self.reads.sequence || self.reads.connection_id;
        self.is_plain_read() && !refers_back && !self.has_set_var
    }

    /// Whether it is sure to write to a table.
    pub(super) fn is_write(self) -> bool {
        matches!(self.effect, Effect::Write | Effect::InsertId) && self.reads.table && !self.is_select
    }

    pub(super) fn may_write(self) -> bool {
        self.effect >= Effect::Write && self.effect != Effect::Transaction && self.hold.is_none()
    }

    /// Why it calls for a reset, if it does. Without `is_tracked`, nothing would tell of a variable that a trigger sets.
    pub(super) fn reset_cause(self, is_tracked: bool) -> Option<ResetCause> {
        match (self.effect, self.pin) {
            (Effect::PlainRead | Effect::Nothing | Effect::Transaction, _) => None,
            _ if self.hold.is_some() => None,
            (Effect::Write | Effect::InsertId, _) if is_tracked => None,
            (Effect::Write | Effect::InsertId, _) => Some(ResetCause::NoTracker),
            // Any SELECT sets `FOUND_ROWS()`, and no reset clears it.
            (_, Some(Pin::FoundRows)) if is_tracked => None,
            (_, Some(Pin::Variable | Pin::TemporaryTable)) => Some(ResetCause::SessionState),
            _ => Some(ResetCause::Statement),
        }
    }
}
