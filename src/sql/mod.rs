//! Scanning, classifying and quoting SQL. Pure functions.

mod assignment;
mod classify;
mod dialect;
mod expression;
mod lex;
mod list;
mod locking;
mod pin;
#[cfg(any(php84, test))]
pub mod placeholder;
mod quote;
mod reach;
mod read;
mod redact;
mod setting;
mod setting_parser;
mod stored;
mod syntax;
mod variable;

pub use classify::{Effect, Reads, classify, ends_transaction, is_row_count, is_select, only_shows_warnings};
pub use dialect::Dialect;
pub use lex::Sql;
pub use locking::{LockFunction, LockName, lock_calls};
pub use pin::{Hold, Pin, hold, pin};
pub use quote::{Charset, Escaping, identifier};
pub use reach::{has_set_var, init_pin, is_rollback, is_simple, may_change_server, may_have_query};
pub use read::{Shape, depends_on_server, is_system_database};
pub use redact::redact;
pub use setting::{Action, MOST_SETTING_BYTES, Setting};
pub use setting_parser::settings;
pub use stored::{KeptState, kept_state, references};
pub use syntax::{SqlMode, Syntax, is_one_set, syntax};
pub use variable::Variable;

#[cfg(test)]
mod tests;
