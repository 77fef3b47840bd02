//! One connection: its login, its transport, and the commands and replies that cross it. It knows no borrower.

mod auth;
mod connection;
mod connector;
mod error;
mod hosts;
pub mod infile;
mod kill;
mod login;
mod peer;
mod reply;
mod result;
mod route;
mod tls;
mod transport;
mod value;

pub use connection::{Connection, Fault, Limit};
pub use connector::{Connector, Login};
pub use error::{Error, Result};
pub use kill::{IDENTITY, Trace, server_word};
pub use peer::Peer;
pub use reply::Reply;
pub use result::{ResultSet, buffered_bytes};
pub use tls::note_configuration as note_tls_configuration;
pub use transport::{Address, PackedTransport, Transport};
pub use value::Cell;

#[cfg(test)]
pub mod scripted;
#[cfg(test)]
mod tests;
