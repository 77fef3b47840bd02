//! Which pools may hand connections to each other.

use sha2::{Digest, Sha256};

use super::cap::Cap;
use crate::config::{Config, Server, SessionOptions};

/// scrypt with 4 MiB: a guess at a password costs more here than against either server's own hashes.
const COST: u64 = 1 << 12;
const BLOCK_SIZE: u64 = 8;

/// A slow, salted hash of the credentials, of all that shapes a session, and of this build's source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(pub(super) [u8; 32]);

impl Fingerprint {
    /// Takes about 10 ms. `None` if the pool's connections cannot move.
    pub fn of(config: &Config, cap: &Cap) -> Option<Self> {
        let Config { server, session, always_reset, writable, .. } = config;
        if server.tls.as_ref().is_some_and(|tls| !tls.is_optional) {
            return None;
        }
        // Tenants differ in the name of their database only.
        let server = Server { database: server.database.as_ref().map(|_| String::new()), ..server.clone() };
        let session = SessionOptions { statement_cache: 0, ..session.clone() };
        let name = config.has_password_closure.then_some(&config.name);
        let parts = (env!("SOURCE_HASH"), server.password.reveal(), name, &server, session, always_reset, writable);
        let salt = cap.salt()?.to_le_bytes();
        let mut hash = [0; 32];
        openssl::pkcs5::scrypt(format!("{parts:?}").as_bytes(), &salt, COST, BLOCK_SIZE, 1, 0, &mut hash).ok()?;
        Some(Self(hash))
    }

    /// For a row of the queue. Never zero.
    pub(super) fn word(self) -> u64 {
        u64::from_le_bytes(*self.0.first_chunk().expect("32 bytes")) | 1
    }
}

/// For a row of the queue.
pub fn database_word(config: &Config) -> u64 {
    let digest = Sha256::digest(config.server.database.as_deref().unwrap_or_default());
    u64::from_le_bytes(*digest.first_chunk().expect("32 bytes"))
}
