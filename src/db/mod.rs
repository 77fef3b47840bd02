//! One server connection: log in, run statements, and clean it for the next borrower.

mod auth;
mod belongings;
mod certificate;
mod change;
mod channel;
mod cleanup;
mod connection;
mod connector;
mod context;
mod error;
mod infile;
mod kill;
mod leftovers;
mod login;
mod multiplex;
mod packer;
mod packing;
mod parameters;
mod peer;
mod ping;
mod pipeline;
mod prepare;
mod remembered;
mod reset_cause;
mod result;
mod session;
mod settings;
mod setup;
mod statements;
mod tls;
mod transport;
mod value;

pub use belongings::{Deposit, Held};
pub use channel::Fault;
pub use cleanup::{Cleanup, Progress, Unfit};
pub use connection::{Connection, Request};
pub use connector::Connector;
pub use error::{Error, Result};
pub use infile::set_file_guard;
pub use kill::Trace;
pub use packing::Mobility;
pub use pipeline::{NoPlainRead, Read};
pub use reset_cause::{ResetCause, Resets};
pub use result::{ResultSet, buffered_bytes, forget_buffered_bytes};
pub use setup::Facts;
pub use value::Cell;

pub use crate::protocol::{Column, Value};
pub use crate::sql::{Escaping, Pin};

#[cfg(test)]
mod scripted;
#[cfg(test)]
mod tests;
