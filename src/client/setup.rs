//! From a login's OK to a connection that can be lent, in one flight.

use mysql_common::collations::{Collation, CollationId};

use super::check::Check;
use super::proxy::{self, Variables};
use super::server::{Origin, Server};
use super::{replica_setup, start};
use crate::config::{Charset, Config};
use crate::conn::{Connection, Error, Login, Peer, Reply, Result, server_word};
use crate::protocol::handshake::Greeting;
use crate::protocol::{Command, LARGEST_PAYLOAD, Status};
use crate::session::{ConnectionState, Defaults, Tracker};
use crate::sql::{self, Action, Dialect, Escaping, Sql, Variable};
use crate::sys::wait::Wait;

const ORIGIN: &str = "SELECT @@character_set_client, @@collation_connection, \
    COALESCE(/*M! NULLIF(@@max_statement_time, @@global.max_statement_time), */ NULL) LIMIT 1";
/// MariaDB stops counting a connection against these limits at its first reset.
const LIMITS: [&str; 3] = ["MAX_QUERIES_PER_HOUR", "MAX_UPDATES_PER_HOUR", "MAX_USER_CONNECTIONS"];

pub fn set_up(
    connection: &mut Connection,
    login: &Login,
    config: &Config,
    wait: &Wait,
) -> Result<(Server, ConnectionState)> {
    let greeting = &login.greeting;
    let peer = Peer::identify(connection, greeting, wait)?;
    let mut server = from_greeting(connection, greeting, peer);
    let forced_names = start::forced_names(config, greeting.is_mariadb());

    // The last address is taken as it is, as by the stock driver: a node outside the quorum still has to be managed.
    let asks_readiness = peer == Peer::Galera && login.has_alternative;
    if asks_readiness {
        connection.push(Command::Query(b"SHOW STATUS LIKE 'wsrep_ready'"))?;
    }
    let of_replicas = replica_setup::push(connection, config, &server)?;
    let asks_limits = greeting.is_mariadb() && peer.takes_pipelining();
    if asks_limits {
        connection.push(Command::Query(b"SHOW CREATE USER"))?;
    }
    connection.push(Command::Query(if peer.multiplexes() { &proxy::SHOW_VARIABLES } else { ORIGIN }.as_bytes()))?;
    let statements = start::after_login(config, &server, forced_names.as_deref());
    let start_replies = start::push(connection, config, &statements, config.session.multi_statements)?;
    let asks_tracker = start::push_tracker(connection, config, &server, true)?;
    let check = if peer.multiplexes() { &proxy::SHOW_VARIABLES } else { &Check::sql(server.has_old_names) };
    connection.push(Command::Query(check.as_bytes()))?;

    if asks_readiness && connection.optional_reply(wait)?.is_some_and(|status| status.cell(1) == Some("OFF")) {
        return Err(Error::client(Error::NOT_READY, "The Galera node is not ready for queries"));
    }
    if let Some(question) = of_replicas {
        replica_setup::receive(connection, question, &mut server, wait)?;
    }
    let account = if asks_limits { connection.optional_reply(wait)? } else { None };
    let origin = receive_origin(connection, peer, wait);
    let mut last_status = greeting.status.clone();
    for _ in 0..start_replies {
        last_status = connection.reply(wait).map_err(|error| name_charset(error, config))?.result.status;
    }
    let tracker = if asks_tracker { connection.optional_reply(wait)? } else { None };
    let (origin, check) = match (origin, receive_check(connection, &mut server, wait)) {
        (Ok(origin), Ok(check)) => (origin, check),
        (Err(error), _) if error.code == Error::PASSWORD_EXPIRED => {
            return Ok(restricted(server, config, &last_status));
        }
        (Err(error), _) | (_, Err(error)) => return Err(error),
    };

    let unreadable = || Error::client(2000, "The server's settings could not be read");
    let check = check.ok_or_else(unreadable)?;
    if config.writable && check.is_read_only {
        return Err(Error::client(Error::READ_ONLY, "The server is read-only, and the pool is set to writable"));
    }
    let tracker = tracker.as_ref().map(start::read_tracker).unwrap_or_default();
    // MariaDB takes no collation's number for a character set, and those that only speak MySQL's protocol may not.
    let takes_numbers = !greeting.is_mariadb() && tracker != Tracker::Nothing;
    server.origin = read_origin(&origin, forced_names, takes_numbers).ok_or_else(unreadable)?;
    server.dialect = Dialect::of(&check.version);
    server.version.clone_from(&check.version);
    server.max_packet = check.max_packet;
    server.identity.clone_from(&check.identity);
    server.word = server_word(&check.identity);
    server.database.clone_from(&check.database);
    server.role.clone_from(&check.role);
    server.has_init_connect = check.has_init_connect;
    read_init(&mut server, config, check.defaults.escaping);

    let definition = account.as_ref().and_then(|account| account.cell(0)).unwrap_or_default();
    let has_limits = LIMITS.iter().any(|limit| definition.contains(limit));
    let mut state = ConnectionState::new(server.home(config), check.defaults.clone());
    state.multi_statements = config.session.multi_statements;
    state.is_resettable = !has_limits && !loses_login_effects(&server, &check);
    state.keeps_warnings = !matches!(server.dialect, Dialect::MySql(_));
    state.tracker = tracker;
    // MariaDB goes back to the login's character set, and MySQL takes the global one. A check will confirm it.
    state.reset_keeps_names = server.is_mariadb() && has_logins_charset(config, &origin);
    state.statements.room = statement_room(config, &check);
    Ok((server, state))
}

/// Whether a reset undoes what `init_connect` has done, or lifts MariaDB's global limit on an account's connections.
/// On Galera, reads no longer obey `wsrep_sync_wait` after one, whatever that is set to.
pub fn loses_login_effects(server: &Server, check: &Check) -> bool {
    check.has_init_connect || check.has_user_limit && server.is_mariadb() || server.peer == Peer::Galera
}

/// How many executed statements a connection may keep.
pub fn statement_room(config: &Config, check: &Check) -> usize {
    if config.always_reset { 0 } else { config.session.statement_cache.min(check.statement_share) }
}

fn from_greeting(connection: &Connection, greeting: &Greeting, peer: Peer) -> Server {
    let version = String::from_utf8_lossy(&greeting.version);
    // MariaDB 10 puts this before its version.
    let version = version.strip_prefix("5.5.5-").unwrap_or(&version);
    let dialect = Dialect::of(version);
    Server {
        version: version.into(),
        greeting_version: version.into(),
        greeting_collation: greeting.collation,
        transport: connection.address.describe(),
        dialect,
        peer,
        max_packet: LARGEST_PAYLOAD,
        has_old_names: dialect.has_old_names(),
        ..Server::default()
    }
}

/// With the cells of `ORIGIN`. An account's limit is a proxy's to keep.
fn receive_origin(connection: &mut Connection, peer: Peer, wait: &Wait) -> Result<Reply> {
    let mut reply = connection.reply(wait)?;
    if peer.multiplexes() {
        let variables = Variables::read(&reply);
        let cells = ["character_set_client", "collation_connection"].map(|name| variables.get(name).map(String::from));
        reply.rows = vec![cells.into()];
    }
    Ok(reply)
}

/// `None` if it cannot be read.
fn receive_check(connection: &mut Connection, server: &mut Server, wait: &Wait) -> Result<Option<Check>> {
    let reply = connection.reply(wait)?;
    if !server.peer.multiplexes() {
        return Ok(Check::read(&reply, server.has_old_names));
    }
    let variables = Variables::read(&reply);
    // The greeting's version is the proxy's own.
    let dialect = Dialect::of(variables.get("version").unwrap_or_default());
    server.has_old_names = dialect.has_old_names();
    let rest = connection.query(wait, proxy::rest_of_check(dialect))?;
    Ok(variables.to_check(&rest, server.has_old_names))
}

fn read_init(server: &mut Server, config: &Config, escaping: Escaping) {
    server.has_plain_init = true;
    for bytes in &config.session.init {
        let sql = Sql { bytes, escaping, dialect: server.dialect };
        server.init_pin = server.init_pin.or(sql::init_pin(sql));
        let Some(parts) = sql::settings(sql, true) else {
            server.has_plain_init = false;
            continue;
        };
        for setting in parts {
            server.has_plain_init &= setting.action == Action::Set && !setting.reads.contains(&Variable::Database);
            server.init_settings.add(&setting.into(), &Status::default());
        }
    }
}

/// For an expired password on MariaDB, which then takes nothing but SETs.
fn restricted(mut server: Server, config: &Config, status: &Status) -> (Server, ConnectionState) {
    let escaping = Escaping { backslashes: status.has_backslash_escapes(), charset: sql::Charset::Unknown };
    read_init(&mut server, config, escaping);
    let mut state = ConnectionState::new(server.home(config), Defaults::unread(escaping, status));
    state.multi_statements = config.session.multi_statements;
    state.keeps_warnings = true;
    (server, state)
}

fn name_charset(error: Error, config: &Config) -> Error {
    let is_forced = matches!(config.server.charset, Charset::Forced(_));
    if is_forced && error.code == Error::NO_SUCH_CHARSET { Error::unknown_charset() } else { error }
}

fn has_logins_charset(config: &Config, origin: &Reply) -> bool {
    match &config.server.charset {
        Charset::Forced(name) => origin.cell(0) == Some(name),
        _ => true,
    }
}

fn read_origin(reply: &Reply, forced_names: Option<String>, takes_numbers: bool) -> Option<Origin> {
    let quote = |name: &str| String::from_utf8(Escaping::default().quote(name.as_bytes(), "")).ok();
    let mut login_names = format!("{} COLLATE {}", quote(reply.cell(0)?)?, quote(reply.cell(1)?)?);
    // Columns show the login's collation, and after `SET NAMES` the default one. Only its number brings it back.
    let shown = reply.result.columns.first()?.collation;
    if takes_numbers && !Collation::from(CollationId::from(shown)).is_default() {
        login_names += &format!(", character_set_results = {shown}");
    }
    let max_statement_time = reply.cell(2).and_then(|seconds| seconds.parse().ok());
    Some(Origin { names: forced_names.unwrap_or_else(|| login_names.clone()), login_names, max_statement_time })
}
