//! Stops the statement of a connection that has gone, from another one. The server would let it run on.

use std::hash::BuildHasher;
use std::time::Instant;

use foldhash::fast::FixedState;

use super::connection::Connection;
use super::error::Result;
use crate::sys::shared::{from_clock, to_clock};
use crate::sys::socket::local_port;
use crate::sys::wait::Wait;

/// An SQL expression that tells the servers behind one address apart.
pub const IDENTITY: &str = "CONCAT(@@hostname, ':', @@port, ':', @@server_id)";

/// Tells one connection from all others, also to another process.
#[derive(Clone, Copy)]
pub struct Trace {
    id: u32,
    /// At the client's end. Zero for a unix socket.
    port: u16,
    server: u64,
    opened: Instant,
}

impl Trace {
    /// `identity` is the value of `IDENTITY` there.
    pub fn of(connection: &Connection, identity: &str) -> Self {
        let port = local_port(connection.fd()).unwrap_or_default();
        Self { id: connection.id, port, server: hash(identity), opened: connection.opened }
    }

    /// The first is never zero.
    pub fn to_words(self) -> [u64; 4] {
        [to_clock(self.opened).max(1), self.id.into(), self.port.into(), self.server]
    }

    pub fn from_words([opened, id, port, server]: [u64; 4]) -> Option<Self> {
        Some(Self { id: id.try_into().ok()?, port: port.try_into().ok()?, server, opened: from_clock(opened)? })
    }

    /// For a connection of this process.
    pub(super) fn kill(self, from: &mut Connection, wait: &Wait) -> Result<()> {
        // The uptime is in whole seconds, and may be one short.
        if self.is_same_run(from, wait, -1)? {
            from.query(wait, &format!("KILL {}", self.id))?;
        }
        Ok(())
    }

    /// For a connection of a process that has died, if the server still lists it as that one's.
    pub(super) fn kill_orphan(self, from: &mut Connection, user: &str, wait: &Wait) -> Result<()> {
        // With no port to compare, the uptime has to leave no doubt.
        let margin = if self.port == 0 { 2 } else { -1 };
        if !self.is_same_run(from, wait, margin)? {
            return Ok(());
        }
        for row in from.query(wait, "SHOW PROCESSLIST")?.rows {
            let [Some(id), Some(owner), Some(host), ..] = &row[..] else { continue };
            let has_port =
                if self.port == 0 { !host.contains(':') } else { host.ends_with(&format!(":{}", self.port)) };
            if id.parse() == Ok(self.id) && owner == user && has_port {
                from.query(wait, &format!("KILL {}", self.id))?;
            }
        }
        Ok(())
    }

    /// On another server, or after a restart, the same id is somebody else's. The server must have run for `margin`
    /// seconds longer than the connection has existed.
    fn is_same_run(self, from: &mut Connection, wait: &Wait, margin: i64) -> Result<bool> {
        let identity = from.query(wait, &format!("SELECT {IDENTITY} LIMIT 1"))?;
        if identity.cell(0).map(hash) != Some(self.server) {
            return Ok(false);
        }
        let age = self.opened.elapsed().as_secs() as i64;
        let uptime = from.query(wait, "SHOW GLOBAL STATUS LIKE 'Uptime'")?;
        Ok(uptime.cell(1).and_then(|text| text.parse::<i64>().ok()).is_some_and(|uptime| uptime >= age + margin))
    }
}

/// A build that hashes otherwise only fails to kill.
fn hash(identity: &str) -> u64 {
    FixedState::default().hash_one(identity.as_bytes())
}
