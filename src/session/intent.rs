//! What a statement's text says that it may do. Pins, `reset => 'auto'` and the metrics all go by this.

use super::reset_cause::ResetCause;
use crate::protocol::Column;
use crate::sql::{self, Dialect, Effect, Escaping, Pin, Reads, Syntax};

#[derive(Clone, Copy)]
pub struct Intent {
    pub effect: Effect,
    pub reads: Reads,
    pub is_setting: bool,
    pub is_rollback: bool,
    /// It may change a global variable, a database or a grant.
    pub may_change_server: bool,
    /// It is sure to set `FOUND_ROWS()` if it succeeds.
    pub(super) is_select: bool,
    pub(super) may_set_found_rows: bool,
    pub(super) ends_transaction: bool,
    pub(super) syntax: Syntax,
    pub(super) pin: Option<Pin>,
}

impl Intent {
    pub fn of(sql: &[u8], escaping: Escaping, dialect: Dialect) -> Self {
        let (effect, reads) = sql::classify(sql, escaping, dialect);
        let is_setting = effect >= Effect::Unknown && sql::setting(sql).is_some();
        let may_set_found_rows = match effect {
            Effect::Transaction => false,
            Effect::Write | Effect::InsertId => sql::may_have_query(sql),
            _ => !is_setting,
        };
        let ends_transaction = effect == Effect::Transaction && sql::ends_transaction(sql);
        Self {
            effect,
            reads,
            is_setting,
            is_rollback: ends_transaction && sql::is_rollback(sql),
            may_change_server: effect >= Effect::Unknown && !is_setting && sql::may_change_server(sql, escaping),
            is_select: effect == Effect::PlainRead || sql::is_select(sql),
            may_set_found_rows,
            ends_transaction,
            syntax: if effect == Effect::Syntax { sql::syntax(sql, escaping) } else { Syntax::default() },
            pin: sql::pin(sql, effect, escaping),
        }
    }

    /// Whether its prepare shows and leaves nothing, and so may come late. That is not so if it would change what
    /// the statement reads, or if MySQL would settle on a variable's type.
    pub fn has_silent_prepare(self) -> bool {
        self.effect < Effect::State && !self.reads_diagnostics()
    }

    pub fn reads_diagnostics(self) -> bool {
        self.reads.warnings || self.reads.counts
    }

    /// Whether the same SQL may mean something else after it.
    pub fn may_change_meanings(self) -> bool {
        self.effect >= Effect::Unknown
    }

    /// Whether its prepare, and so its execution too, is sure to clear the warnings.
    pub(super) fn clears_warnings(self, columns: &[Column]) -> bool {
        // MariaDB clears them only for a statement that uses a table.
        if columns.is_empty() {
            return matches!(self.effect, Effect::Write | Effect::InsertId);
        }
        columns.iter().any(|column| column.has_schema)
    }

    /// Why it calls for a reset, if it does. Without `is_tracked`, nothing would tell of a variable that a trigger sets.
    pub(super) fn reset_cause(self, is_tracked: bool) -> Option<ResetCause> {
        match (self.effect, self.pin) {
            (Effect::PlainRead | Effect::Nothing | Effect::Transaction, _) => None,
            (Effect::Write | Effect::InsertId, _) if is_tracked => None,
            (Effect::Write | Effect::InsertId, _) => Some(ResetCause::NoTracker),
            (_, Some(Pin::Lock | Pin::Variable | Pin::TemporaryTable)) => Some(ResetCause::SessionState),
            _ => Some(ResetCause::Statement),
        }
    }
}
