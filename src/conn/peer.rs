//! Finds out what answers at an address.

use std::collections::HashMap;

use borsh::{BorshDeserialize, BorshSerialize};
use parking_lot::Mutex;

use super::connection::Connection;
use super::error::{Error, Result};
use super::transport::Address;
use crate::protocol::handshake::Greeting;
use crate::sys::fork::PerProcess;
use crate::sys::wait::Wait;

const MOST_KNOWN: usize = 1024;

/// An address, and the version in its greeting.
type Key = (Address, Vec<u8>);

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
    /// Without TLS it loses a pipelined command.
    Router,
    RdsProxy,
}

impl Peer {
    /// Also tells the connection whether it may pipeline.
    pub fn identify(connection: &mut Connection, greeting: &Greeting, wait: &Wait) -> Result<Self> {
        let known = KNOWN.get_or_init(Mutex::default);
        let key = (connection.address.clone(), greeting.version.clone());
        let remembered = known.lock().get(&key).copied();
        let peer = match remembered
            .or_else(|| by_name(&connection.address, greeting))
            .map_or_else(|| ask(connection, wait), Ok)
        {
            Ok(peer) => peer,
            // Such an account gets no answer to any query, so a later login has to ask again.
            Err(error) if error.code == Error::PASSWORD_EXPIRED => return Ok(Self::Server),
            Err(error) if connection.fault.is_some() => return Err(error),
            Err(_) => Self::Server,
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

fn ask(connection: &mut Connection, wait: &Wait) -> Result<Peer> {
    // ProxySQL answers exactly this text by itself.
    let comment = connection.query(wait, "select @@version_comment limit 1")?;
    if comment.cell(0).is_some_and(|comment| comment.contains("ProxySQL")) {
        return Ok(Peer::ProxySql);
    }
    let found = connection.query(wait, "SHOW VARIABLES WHERE Variable_name IN ('aurora_version', 'wsrep_on')")?;
    Ok(match (found.cell(0), found.cell(1)) {
        (Some("aurora_version"), _) => Peer::Aurora,
        (Some("wsrep_on"), Some("ON")) => Peer::Galera,
        _ => Peer::Server,
    })
}
