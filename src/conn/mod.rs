//! One connection: its login, its transport, and the commands and replies that cross it. It knows no borrower.

mod auth;
mod certificate;
pub mod channel;
pub mod error;
pub mod infile;
pub mod login;
pub mod peer;
pub mod result;
pub mod tls;
pub mod transport;
pub mod value;
