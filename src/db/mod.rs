//! One server connection: log in, run statements, and clean it for the next borrower.

mod belongings;
mod change;
mod cleanup;
mod connection;
mod connector;
mod context;
mod kill;
mod leftovers;
mod multiplex;
mod packer;
mod packing;
mod parameters;
mod ping;
mod pipeline;
mod prepare;
mod remembered;
mod reset_cause;
mod session;
mod settings;
mod setup;
mod statements;

pub use crate::conn::channel::Fault;
pub use crate::conn::error::{Error, Result};
pub use crate::conn::infile::set_file_guard;
pub use crate::conn::result::{ResultSet, buffered_bytes, forget_buffered_bytes};
pub use crate::conn::value::Cell;
pub use belongings::{Deposit, Held};
pub use cleanup::{Cleanup, Progress, Unfit};
pub use connection::{Connection, Request};
pub use connector::Connector;
pub use kill::Trace;
pub use packing::Mobility;
pub use pipeline::{NoPlainRead, Read};
pub use reset_cause::{ResetCause, Resets};
pub use setup::Facts;

pub use crate::protocol::{Column, Value};
pub use crate::sql::{Escaping, Pin};

#[cfg(test)]
mod scripted;
#[cfg(test)]
mod tests;
