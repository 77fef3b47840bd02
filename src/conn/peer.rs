//! Finds out what answers at an address.

use std::collections::HashMap;

use borsh::{BorshDeserialize, BorshSerialize};
use parking_lot::Mutex;

use super::connection::Connection;
use super::error::Result;
use super::transport::{Address, Transport};
use crate::protocol::Command;
use crate::protocol::handshake::Greeting;
use crate::sys::fork::PerProcess;
use crate::sys::wait::Wait;

const MOST_KNOWN: usize = 1024;

/// An address, the version in its greeting, and whether TLS is on. A router may pass TLS through untouched.
type Key = (Address, Vec<u8>, bool);

/// So that only a process's first login asks.
static KNOWN: PerProcess<Mutex<HashMap<Key, Peer>>> = PerProcess::new();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Peer {
    #[default]
    Server,
    Galera,
    /// It hangs up on a pipelined command, and passes on no session tracker.
    ProxySql,
    /// MariaDB's own connectors do not pipeline to it.
    Aurora,
    /// Without TLS it loses one pipelined command, and runs another twice.
    Router,
    RdsProxy,
}

impl Peer {
    /// Also tells the connection whether it may pipeline.
    pub fn identify(connection: &mut Connection, greeting: &Greeting, wait: &Wait) -> Result<Self> {
        let known = KNOWN.get_or_init(Mutex::default);
        let is_encrypted = matches!(connection.transport, Transport::Tls(_));
        let key = (connection.address.clone(), greeting.version.clone(), is_encrypted);
        let remembered = known.lock().get(&key).copied();
        let peer = match remembered.or_else(|| by_name(&connection.address, greeting)) {
            Some(peer) => peer,
            None => match ask(connection, wait)? {
                Some(peer) => peer,
                None => return Ok(Self::Server),
            },
        };
        let mut known = known.lock();
        if known.len() >= MOST_KNOWN {
            known.clear();
        }
        known.insert(key, peer);
        connection.codec.set_pipelining(peer.takes_pipelining());
        Ok(peer)
    }

    /// Whether it takes a command before it has replied to the last.
    pub fn takes_pipelining(self) -> bool {
        matches!(self, Self::Server | Self::Galera)
    }

    /// Whether it shares server connections among its clients, and stops that for SQL that it cannot follow.
    pub fn multiplexes(self) -> bool {
        matches!(self, Self::ProxySql | Self::RdsProxy)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "a server",
            Self::Galera => "a Galera node",
            Self::ProxySql => "ProxySQL",
            Self::Aurora => "Aurora",
            Self::Router => "MySQL Router",
            Self::RdsProxy => "RDS Proxy",
        }
    }
}

/// Those that need no question.
fn by_name(address: &Address, greeting: &Greeting) -> Option<Peer> {
    if greeting.version.ends_with(b"-router") {
        return Some(Peer::Router);
    }
    match address {
        Address::Tcp { host, .. } if host.contains(".proxy-") && host.contains(".rds.") => Some(Peer::RdsProxy),
        _ => None,
    }
}

/// `None` if the account gets no answer to any query, as with an expired password. A later login has to ask again.
fn ask(connection: &mut Connection, wait: &Wait) -> Result<Option<Peer>> {
    // ProxySQL answers exactly this text by itself.
    connection.push(Command::Query(b"select @@version_comment limit 1"))?;
    let comment = connection.optional_reply(wait)?;
    if comment.as_ref().and_then(|reply| reply.cell(0)).is_some_and(|comment| comment.contains("ProxySQL")) {
        return Ok(Some(Peer::ProxySql));
    }
    connection.push(Command::Query(b"SHOW VARIABLES WHERE Variable_name IN ('aurora_version', 'wsrep_on')"))?;
    let peer = match connection.optional_reply(wait)?.as_ref().map(|found| (found.cell(0), found.cell(1))) {
        Some((Some("aurora_version"), _)) => return Ok(Some(Peer::Aurora)),
        Some((Some("wsrep_on"), Some("ON"))) => Peer::Galera,
        _ => Peer::Server,
    };
    Ok(keeps_order(connection, wait)?.map(|keeps| if keeps { peer } else { Peer::Router }))
}

/// A router that passes the server's greeting on shows only by its mistake: it answers 1, 3, 3. If the three
/// differed in length, it would hang or hang up.
fn keeps_order(connection: &mut Connection, wait: &Wait) -> Result<Option<bool>> {
    const NUMBERS: [&str; 3] = ["1", "2", "3"];
    for number in NUMBERS {
        connection.push(Command::Query(format!("SELECT {number} LIMIT 1").as_bytes()))?;
    }
    let mut answers = Vec::new();
    for _ in NUMBERS {
        answers.extend(connection.optional_reply(wait)?.and_then(|reply| reply.cell(0).map(String::from)));
    }
    Ok((answers.len() == NUMBERS.len()).then(|| answers == NUMBERS))
}
