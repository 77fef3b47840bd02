//! The statements that a session starts from, after a login and after a reset.

use once_cell::sync::Lazy;

use super::server::Server;
use crate::config::{Charset, Config};
use crate::conn::{Connection, Reply, Result};
use crate::protocol::{Change, Command};
use crate::session::{ConnectionState, Defaults, Home, Tracker};
use crate::sql;

static TRACK_ALL_ON_MYSQL: Lazy<String> = Lazy::new(|| track_all(false));
static TRACK_ALL_ON_MARIADB: Lazy<String> = Lazy::new(|| track_all(true));
/// It changes nothing, and shows whether the server reports a change of the character sets unasked. To set the client's
/// or the results' to itself would change the collation of parameters or of columns.
const PROBE_TRACKER: &str =
    "SET character_set_connection = @@character_set_connection, collation_connection = @@collation_connection";

/// A tracker that works reports that it was turned on. The values are those that a setting may take from a global one.
fn track_all(is_mariadb: bool) -> String {
    const LIST: &str = "session_track_system_variables";
    let mut list = format!("'{},session_track_state_change'", Defaults::tracked_names());
    // MaxScale relies on `last_gtid` in MariaDB's list. MySQL has no such variable, and refuses a name twice.
    if is_mariadb {
        list = format!("IF(@@{LIST} = '*', '*', CONCAT_WS(',', NULLIF(@@{LIST}, ''), {list}))");
    }
    format!("SET {LIST} = {list}, session_track_state_change = 1, session_track_transaction_info = 'OFF'")
}

/// What follows `SET NAMES` for a forced character set.
pub fn forced_names(config: &Config, is_mariadb: bool) -> Option<String> {
    let Charset::Forced(name) = &config.server.charset else { return None };
    // pdo_mysql logs in with this collation. MySQL keeps it, and MariaDB takes it for the default one.
    let collation = if name == "utf8mb4" && !is_mariadb { " COLLATE utf8mb4_general_ci" } else { "" };
    Some(format!("'{name}'{collation}"))
}

pub fn after_login(config: &Config, server: &Server, forced_names: Option<&str>) -> Vec<Vec<u8>> {
    let mut assignments = Vec::from_iter(forced_names.map(|names| format!("NAMES {names}")));
    if config.session.autocommit == Some(true) {
        assignments.push("autocommit = 1".into());
    }
    with_init(Vec::new(), assignments, config, server)
}

/// Sets only what the reset has lost. `is_checked` tells that a check follows, and that the connection may be in any state.
pub fn after_reset(
    config: &Config,
    server: &Server,
    state: &ConnectionState,
    home: &Home,
    is_checked: bool,
) -> Vec<Vec<u8>> {
    let mut first = Vec::new();
    let mut has_names = state.reset_keeps_names;
    if let Some(database) = home.database.as_ref().filter(|_| !home.is_plain) {
        if !database.is_ascii() {
            first.push(format!("SET NAMES {}", server.origin.login_names));
            has_names = false;
        }
        first.push(format!("USE {}", sql::identifier(database)));
    }
    // `init` enters the database, and has to come from another to get its present collation.
    if home.database.is_none() && server.database.is_some() {
        first.push("USE information_schema".into());
    }
    let mut assignments = Vec::new();
    if !has_names {
        assignments.push(format!("NAMES {}", server.origin.names));
    }
    if config.session.autocommit == Some(true) && (is_checked || !state.reset_keeps_autocommit) {
        assignments.push("autocommit = 1".into());
    }
    if let Some(seconds) = server.origin.max_statement_time {
        assignments.push(format!("max_statement_time = {seconds}"));
    }
    if config.session.ignore_space {
        assignments.push("sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'IGNORE_SPACE')".into());
    }
    if config.session.interactive {
        assignments.push("wait_timeout = @@interactive_timeout".into());
    }
    // It changes no value, but makes MySQL forget its optimizer traces, which outlast a reset.
    if is_checked && !server.is_mariadb() && !server.peer.multiplexes() {
        assignments.push("optimizer_trace_offset = @@optimizer_trace_offset".into());
    }
    with_init(first, assignments, config, server)
}

fn with_init(mut first: Vec<String>, assignments: Vec<String>, config: &Config, server: &Server) -> Vec<Vec<u8>> {
    if server.peer.multiplexes() {
        first.extend(assignments.iter().map(|assignment| format!("SET {assignment}")));
    } else if !assignments.is_empty() {
        first.push(format!("SET {}", assignments.join(", ")));
    }
    let mut statements: Vec<_> = first.into_iter().map(String::into_bytes).collect();
    statements.extend_from_slice(&config.session.init);
    // pdo_mysql turns it off last.
    if config.session.autocommit == Some(false) {
        statements.push("SET autocommit = 0".into());
    }
    statements
}

/// Queues the statements, and gives the number of their replies. `multi_statements` is the connection's flag.
pub fn push(
    connection: &mut Connection,
    config: &Config,
    statements: &[Vec<u8>],
    multi_statements: bool,
) -> Result<usize> {
    if config.session.init.iter().all(|statement| sql::is_one_set(statement)) {
        // One by one, as a proxy can follow them.
        for statement in statements {
            connection.push(Command::Query(statement))?;
        }
        return Ok(statements.len());
    }
    // As one, so that none runs after one has failed. The line break ends a trailing comment.
    let script = statements.join(&b"\n;"[..]);
    if multi_statements {
        connection.push(Command::Query(&script))?;
        return Ok(1);
    }
    connection.push(Command::MultiStatements(true))?;
    connection.push(Command::Query(&script))?;
    connection.push(Command::MultiStatements(false))?;
    Ok(3)
}

/// Queues what sets the session tracker up, or finds out what it does. False if there is no need.
pub fn push_tracker(connection: &mut Connection, config: &Config, server: &Server, probes: bool) -> Result<bool> {
    let needs_all = !config.always_reset || config.multiplex;
    if !connection.codec.features().session_tracker || server.peer.multiplexes() || !needs_all && !probes {
        return Ok(false);
    }
    let sql = match (needs_all, server.is_mariadb()) {
        (false, _) => PROBE_TRACKER,
        (true, false) => &TRACK_ALL_ON_MYSQL,
        (true, true) => &TRACK_ALL_ON_MARIADB,
    };
    connection.push(Command::Query(sql.as_bytes()))?;
    Ok(true)
}

/// From the reply to `push_tracker`'s statement.
pub fn read_tracker(reply: &Reply) -> Tracker {
    let changes = &reply.result.status.changes;
    let reports =
        |wanted: &[u8]| changes.iter().any(|change| matches!(change, Change::Variable { name, .. } if name == wanted));
    if reports(b"session_track_state_change") && changes.contains(&Change::Other) {
        Tracker::All
    } else if reports(b"character_set_connection") {
        Tracker::Charset
    } else {
        Tracker::Nothing
    }
}
