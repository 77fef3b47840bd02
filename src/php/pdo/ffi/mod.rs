//! PDO's C interface. Each callback only translates, and leaves the logic to the files above.
//!
//! PDO calls back on PHP's thread, with structures that live as long as their PHP object, which the
//! calling frame holds. They stay raw pointers: another coroutine may write to them during a wait.
#![allow(unsafe_code)]

pub mod binding;
mod core;
mod dbh;
pub mod hooks;
mod object;
mod parameters;
mod shared;
mod stmt;

pub(super) use core::link;
pub use object::Pdo;
pub use shared::Shared;
pub(super) use stmt::statement_of;
