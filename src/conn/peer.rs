//! Finds out what answers at an address, as not everything takes a command before it has replied to the last.

use std::collections::HashMap;

use borsh::{BorshDeserialize, BorshSerialize};
use parking_lot::Mutex;

use super::channel::{Channel, Limit};
use super::error::Result;
use super::transport::Address;
use crate::protocol::handshake::Greeting;
use crate::protocol::{Bytes, Command, Event};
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
    /// It hangs up on a pipelined command, and passes on no session tracker.
    ProxySql,
    /// MariaDB's own connectors do not pipeline to it.
    Aurora,
}

/// Also tells the channel whether it may pipeline.
pub fn identify(channel: &mut Channel, address: &Address, greeting: &Greeting, wait: &Wait) -> Result<Peer> {
    let (known, key) = (KNOWN.get_or_init(Mutex::default), (address.clone(), greeting.version.clone()));
    let remembered = known.lock().get(&key).copied();
    let peer = match remembered {
        Some(peer) => peer,
        // ProxySQL answers exactly this text by itself.
        None if shows(channel, wait, "select @@version_comment limit 1", "ProxySQL")? => Peer::ProxySql,
        None if shows(channel, wait, "SHOW VARIABLES LIKE 'aurora_version'", "aurora_version")? => Peer::Aurora,
        None => Peer::Server,
    };
    let mut known = known.lock();
    if known.len() >= MOST_KNOWN {
        known.clear();
    }
    known.insert(key, peer);
    channel.codec.set_pipelining(peer == Peer::Server);
    Ok(peer)
}

/// Whether the word is anywhere in the query's rows.
fn shows(channel: &mut Channel, wait: &Wait, sql: &str, word: &str) -> Result<bool> {
    channel.push(Command::Query(sql.as_bytes()))?;
    let mut rows = Bytes::default();
    while channel.codec.unanswered() > 0 {
        match channel.next(wait, Limit::HEAD) {
            Ok(Event::EndOfRows(_)) => channel.codec.take_rows(&mut rows),
            Err(error) if channel.fault.is_some() => return Err(error),
            _ => {}
        }
    }
    Ok(rows.windows(word.len()).any(|text| text == word.as_bytes()))
}
