//! TLS on the system's OpenSSL, which does the handshake, every check of a certificate and all the cryptography.
//!
//! OpenSSL cannot move a live connection to another process. So under `host_max` it gives up the keys after the
//! handshake, and `records` frames what they encrypt.

mod certificate;
mod client;
mod key;
mod records;
mod secrets;

pub use client::{Handshake, Stream, TlsClient, note_configuration};
pub use records::{PackedRecords, Records};

#[cfg(test)]
mod tests;
