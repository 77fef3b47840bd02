//! The option `replicas`, and the settings of a replica's own pool.

use std::time::Duration;

use super::server::{self, DEFAULT_PORT, Endpoint, Server};
use super::settings::{Config, MAX_NAME_BYTES};
use super::spec::Dialect;
use super::value::{Read, Value};

const MOST_REPLICAS: usize = 32;
/// A read goes to the primary rather than wait longer for a replica's connection.
const TIMEOUT: Duration = Duration::from_millis(100);
/// Stands for a port that was left out.
const NO_PORT: u16 = 0;

/// Commas or white space separate the hosts, also within an item of a list. `complete` has to follow.
pub(super) fn parse(value: &Value) -> Read<Vec<Endpoint>> {
    let allowed = || format!("up to {MOST_REPLICAS} names or addresses, each with an optional :port");
    let items = match value {
        Value::Null | Value::Bool(false) => &[],
        Value::List(items) => items.as_slice(),
        one => std::slice::from_ref(one),
    };
    let mut replicas = Vec::new();
    for item in items {
        let text = item.word().ok_or_else(allowed)?;
        for host in text.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|host| !host.is_empty()) {
            if replicas.len() == MOST_REPLICAS {
                return Err(allowed());
            }
            replicas.push(server::parse_host(host, NO_PORT, Dialect::Strict).map_err(|_| allowed())?);
        }
    }
    Ok(replicas)
}

/// Gives the primary's port to those that have none. Neither their order nor a repeat makes another pool.
pub(super) fn complete(replicas: &mut Vec<Endpoint>, primary: &Server) {
    let primarys_port = match primary.endpoints[0] {
        Endpoint::Tcp { port, .. } => port,
        Endpoint::Socket(_) => DEFAULT_PORT,
    };
    for replica in replicas.iter_mut() {
        if let Endpoint::Tcp { port: port @ NO_PORT, .. } = replica {
            *port = primarys_port;
        }
    }
    replicas.sort();
    replicas.dedup();
}

/// One for each of a pool's replicas.
pub fn of_replicas(primary: &Config) -> impl Iterator<Item = Config> {
    primary.replicas.iter().map(|replica| {
        let mut config = primary.clone();
        config.name = name(&primary.name, replica);
        config.server.endpoints = vec![replica.clone()];
        config.replicas = Vec::new();
        config.is_replica = true;
        config.timeout = Some(TIMEOUT);
        // Nothing but settings and plain reads runs there, and a dead connection costs no error.
        config.always_reset = false;
        config.ping_on_return = false;
        config.session.multi_statements = false;
        config.session.local_infile = false;
        // No login may run `init` before the primary has shown that it has only settings.
        config.min_idle = 0;
        config.writable = false;
        config.multiplex = false;
        config.audit = false;
        config.leak_after = None;
        config
    })
}

/// A long host name loses its middle, and then the pool's name loses its end.
fn name(primary: &str, replica: &Endpoint) -> String {
    const HALF: usize = MAX_NAME_BYTES / 4;
    let mut host = replica.to_string();
    if host.len() > 2 * HALF {
        host.replace_range(HALF..host.len() - HALF, "...");
    }
    let suffix = format!(" replica {host}");
    primary[..primary.floor_char_boundary(MAX_NAME_BYTES - suffix.len())].to_owned() + &suffix
}
