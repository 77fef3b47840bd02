//! Stops the statement of a connection that has gone, from another one. The server would let it run on.

use std::hash::{BuildHasher, Hash};
use std::time::Instant;

use foldhash::fast::FixedState;

use super::connection::{Connection, Request};
use crate::conn::error::Result;
use crate::conn::result::ResultSet;
use crate::conn::value::Cell;
use crate::sys::shared::{from_clock, to_clock};
use crate::sys::socket::local_port;
use crate::sys::wait::Wait;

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
    /// The first is never zero.
    pub fn to_words(self) -> [u64; 4] {
        [to_clock(self.opened).max(1), self.id.into(), self.port.into(), self.server]
    }

    pub fn from_words([opened, id, port, server]: [u64; 4]) -> Option<Self> {
        Some(Self { id: id.try_into().ok()?, port: port.try_into().ok()?, server, opened: from_clock(opened)? })
    }
}

impl Connection {
    pub fn trace(&self) -> Trace {
        let port = local_port(self.channel.fd()).unwrap_or_default();
        Trace { id: self.id, port, server: hash(&self.facts.identity), opened: self.opened }
    }

    /// Kills a connection of this process.
    pub(super) fn kill(&mut self, wait: &Wait, trace: Trace) -> Result<()> {
        // The uptime is in whole seconds, and may be one short.
        if self.is_same_run(wait, trace, -1)? { self.send_kill(wait, trace) } else { Ok(()) }
    }

    /// Kills a connection of a process that has died, if the server still lists it as that one's.
    pub(super) fn kill_orphan(&mut self, wait: &Wait, trace: Trace) -> Result<()> {
        let (id, user, port) = (trace.id.to_string(), self.config.server.user.clone(), format!(":{}", trace.port));
        let is_it = |row: &ResultSet| {
            let has_port =
                |host: &[u8]| if trace.port == 0 { !host.contains(&b':') } else { host.ends_with(port.as_bytes()) };
            has(row, 0, |it| it == id.as_bytes()) && has(row, 1, |it| it == user.as_bytes()) && has(row, 2, has_port)
        };
        // With no port to compare, the uptime has to leave no doubt.
        let margin = if trace.port == 0 { 2 } else { -1 };
        if self.is_same_run(wait, trace, margin)? && self.has_row(wait, b"SHOW PROCESSLIST", is_it)? {
            self.send_kill(wait, trace)?;
        }
        Ok(())
    }

    /// On another server, or after a restart, the same id is somebody else's. The server must have run for `margin`
    /// seconds longer than the connection has existed.
    fn is_same_run(&mut self, wait: &Wait, trace: Trace, margin: i64) -> Result<bool> {
        let age = trace.opened.elapsed().as_secs() as i64;
        let is_long_enough = |text: &[u8]| btoi::btou::<i64>(text).is_ok_and(|uptime| uptime >= age + margin);
        Ok(hash(&self.facts.identity) == trace.server
            && self.has_row(wait, b"SHOW GLOBAL STATUS LIKE 'Uptime'", |row| has(row, 1, is_long_enough))?)
    }

    fn send_kill(&mut self, wait: &Wait, trace: Trace) -> Result<()> {
        self.run(wait, format!("KILL {}", trace.id).as_bytes(), |_| {})
    }

    fn has_row(&mut self, wait: &Wait, sql: &[u8], fits: impl Fn(&ResultSet) -> bool) -> Result<bool> {
        self.start(wait, Request::Text(sql))?;
        let (mut result, mut is_found) = (self.next_result(wait)?.unwrap_or_default(), false);
        while self.stream_row(wait, &mut result, 1 << 20)? {
            is_found |= result.advance() && fits(&result);
        }
        Ok(is_found)
    }
}

fn has(row: &ResultSet, index: usize, fits: impl Fn(&[u8]) -> bool) -> bool {
    row.with_cell(index, true, |cell| matches!(cell, Cell::Text(text) if fits(text))) == Some(true)
}

/// A build that hashes otherwise only fails to kill.
fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
