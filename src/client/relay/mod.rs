//! Serves a client that speaks the protocol itself, as mysqlnd does. Its commands run as any borrower's do, and their
//! replies go back to it as packets.

mod open;
mod replies;
mod serve;
mod statements;

pub use serve::{Failure, Reading, Relay, Talk};
