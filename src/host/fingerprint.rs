//! Which pools may hand connections to each other.
//!
//! A quick hash of the credentials goes along with each connection, through the kernel alone. A shared file may hold
//! only a slow one, which takes 10 ms. So a pool shows none until it has met a pool with other credentials.

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::config::{Config, Server, SessionOptions};

/// scrypt with 4 MiB: a guess at a password costs more here than against either server's own hashes.
const COST: u64 = 1 << 12;
const BLOCK_SIZE: u64 = 8;

/// Of a pool's credentials, and of all that shapes its sessions.
pub struct Fingerprint {
    pub(super) quick: [u8; 32],
    /// With its salt.
    slow: Mutex<Option<(u64, u64)>>,
}

impl From<[u8; 32]> for Fingerprint {
    fn from(quick: [u8; 32]) -> Self {
        Self { quick, slow: Mutex::default() }
    }
}

impl Fingerprint {
    pub fn of(config: &Config) -> Self {
        let Config { server, session, always_reset, writable, replicas, is_replica, .. } = config;
        // Tenants differ in the name of their database only.
        let server = Server { database: server.database.as_ref().map(|_| String::new()), ..server.clone() };
        let session = SessionOptions { statement_cache: 0, ..session.clone() };
        let name = config.has_password_closure.then_some(&config.name);
        let parts =
            (server.password.reveal(), name, &server, session, always_reset, writable, replicas.is_empty(), is_replica);
        Self::from(<[u8; 32]>::from(Sha256::digest(format!("{parts:?}"))))
    }

    pub(super) fn slow(&self, salt: u64) -> u64 {
        if let Some(known) = self.known_slow(salt) {
            return known;
        }
        let mut hash = [0; 8];
        // Pools that then seem alike still compare their quick hashes.
        let _stays_zero = openssl::pkcs5::scrypt(&self.quick, &salt.to_le_bytes(), COST, BLOCK_SIZE, 1, 0, &mut hash);
        self.slow.lock().insert((salt, u64::from_le_bytes(hash))).1
    }

    pub(super) fn known_slow(&self, salt: u64) -> Option<u64> {
        self.slow.lock().filter(|(own, _)| *own == salt).map(|(_, hash)| hash)
    }
}

/// The same in all processes of this build.
pub(super) const BUILD: u64 = match u64::from_str_radix(env!("SOURCE_HASH"), 16) {
    Ok(hash) => hash,
    Err(_) => panic!("it is hexadecimal"),
};

/// For a row of the queue.
pub fn database_word(config: &Config) -> u64 {
    let digest = Sha256::digest(config.server.database.as_deref().unwrap_or_default());
    u64::from_le_bytes(*digest.first_chunk().expect("32 bytes"))
}
