//! Scanning, classifying and quoting SQL. Pure functions.

mod classify;
pub mod lex;
mod quote;
mod settings;

pub use classify::{Effect, Reads, classify};
pub use quote::{Charset, Escaping};
pub use settings::{Settings, SqlMode, is_one_set, settings};
