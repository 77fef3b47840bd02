//! Scanning, classifying and quoting SQL. Pure functions.

mod classify;
mod dialect;
pub mod lex;
mod pin;
mod quote;
mod reach;
mod redact;
mod setting;
mod syntax;

pub use classify::{Effect, Reads, classify, ends_transaction, is_select};
pub use dialect::Dialect;
pub use pin::{Pin, pin};
pub use quote::{Charset, Escaping, identifier};
pub use reach::{init_pin, is_rollback, is_simple, may_change_server, may_have_query};
pub use redact::redact;
pub use setting::{Setting, setting};
pub use syntax::{SqlMode, Syntax, is_one_set, syntax};
