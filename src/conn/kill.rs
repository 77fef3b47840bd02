//! Stops the statement of a connection that has gone, from another one. The server would let it run on.

use std::hash::BuildHasher;
use std::time::Instant;

use foldhash::fast::FixedState;

use super::connection::Connection;
use super::error::Result;
use crate::sys::clock::{from_clock, to_clock};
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
        Self { id: connection.id, port, server: server_word(identity), opened: connection.opened }
    }

    /// The first is never zero, and the last tells the server.
    pub fn to_words(self) -> [u64; 4] {
        [to_clock(self.opened).max(1), self.id.into(), self.port.into(), self.server]
    }

    pub fn from_words([opened, id, port, server]: [u64; 4]) -> Option<Self> {
        Some(Self { id: id.try_into().ok()?, port: port.try_into().ok()?, server, opened: from_clock(opened)? })
    }

    /// For a connection of this process.
    pub(super) fn kill(self, from: &mut Connection, wait: &Wait) -> Result<()> {
        if self.head_start(from, wait)?.is_some() {
            from.query(wait, &format!("KILL {}", self.id))?;
        }
        Ok(())
    }

    /// For a connection of a process that has died, if the server still lists it as that one's. False on another server.
    pub(super) fn kill_orphan(self, from: &mut Connection, user: &str, wait: &Wait) -> Result<bool> {
        let Some(head_start) = self.head_start(from, wait)? else { return Ok(false) };
        // A run gives no id twice. But a proxy has ids of its own, and a young server may be in another run.
        let has_servers_ids = from.query(wait, "SELECT CONNECTION_ID() LIMIT 1")?.cell(0) == Some(&from.id.to_string());
        let is_id_enough = has_servers_ids && head_start >= 2;
        for row in from.query(wait, "SHOW PROCESSLIST")?.rows {
            let [Some(id), Some(owner), Some(host), ..] = &row[..] else { continue };
            let has_port = self.port != 0 && host.ends_with(&format!(":{}", self.port));
            if id.parse() == Ok(self.id) && owner == user && (has_port || is_id_enough) {
                from.query(wait, &format!("KILL {}", self.id))?;
            }
        }
        Ok(true)
    }

    /// For how many seconds longer the server has run than the connection has existed. `None` on another server or
    /// after a restart, where the same id is somebody else's.
    fn head_start(self, from: &mut Connection, wait: &Wait) -> Result<Option<i64>> {
        let identity = from.query(wait, &format!("SELECT {IDENTITY} LIMIT 1"))?;
        if identity.cell(0).map(server_word) != Some(self.server) {
            return Ok(None);
        }
        let age = self.opened.elapsed().as_secs() as i64;
        let uptime = from.query(wait, "SHOW GLOBAL STATUS LIKE 'Uptime'")?;
        let uptime = uptime.cell(1).and_then(|text| text.parse::<i64>().ok());
        // The uptime is in whole seconds, and may be one short.
        Ok(uptime.map(|uptime| uptime.saturating_sub(age)).filter(|seconds| *seconds >= -1))
    }
}

/// Of a value of `IDENTITY`. A build that hashes otherwise only fails to kill.
pub fn server_word(identity: &str) -> u64 {
    FixedState::default().hash_one(identity.as_bytes())
}
