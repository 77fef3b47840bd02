//! Brings a new or just reset connection to the pool's clean state, in one round trip.

use std::io::Write;
use std::sync::Arc;

use mysql::prelude::Queryable;
use mysql::{Row, from_row_opt};

use super::session::Session;
use super::{Connection, Error, Escaping, Result};
use crate::config::Config;
use crate::sys::seam::Io;

const UNKNOWN_CHARSET: u16 = 1115;

const TRACK_AND_LOOK: &str = "SET session_track_state_change = 1, session_track_transaction_info = 'STATE';
SELECT @@version, @@max_allowed_packet, CONCAT(@@hostname, ':', @@port, ':', @@server_id), @@read_only,
LENGTH(@@init_connect) > 0, @@autocommit, @@character_set_client, @@sql_mode, DATABASE(), CURRENT_ROLE() LIMIT 1";

/// What a connection showed when it was set up.
#[derive(Default)]
pub struct Facts {
    pub version: String,
    /// As `PDO::ATTR_CONNECTION_STATUS` words it.
    pub transport: String,
    pub(super) is_mariadb: bool,
    pub(super) max_packet: usize,
    /// Tells the servers behind one address apart.
    pub(super) identity: Vec<u8>,
    pub(super) read_only: bool,
    pub(super) has_init_connect: bool,
    /// What a reset does not bring back.
    pub(super) database_and_role: [Option<Vec<u8>>; 2],
}

/// MariaDB 12 turned this flag into a word.
pub(super) fn is_read_only(setting: &str) -> bool {
    !matches!(setting, "0" | "OFF")
}

impl Connection {
    pub(super) fn set_up(&mut self, io: &Io, after_reset: bool) -> Result<Facts> {
        let script = script(&self.config, after_reset);
        let last_row = self.call(io, |wire| {
            wire.query(&script)?;
            let mut last = None;
            while wire.has_result() {
                last = wire.next_row().transpose()?.or(last);
            }
            Ok(last)
        });
        let last_row = last_row.map_err(|error| match error.code {
            UNKNOWN_CHARSET => Error::client(2019, "Unknown character set"),
            _ => error,
        })?;
        let (facts, session) = last_row
            .and_then(|row| read_facts(row, self.address.transport()))
            .ok_or_else(|| Error::client(2000, "The server's settings could not be read after the init statements"))?;
        self.session = session;
        self.infile_refusal.lock().take();
        Ok(facts)
    }

    pub(super) fn set_up_new(&mut self, io: &Io) -> Result<()> {
        self.facts = Arc::new(self.set_up(io, false)?);
        Ok(())
    }

    /// The text of `PDO::ATTR_SERVER_INFO`. The crate cannot send COM_STATISTICS.
    pub fn server_info(&mut self, io: &Io) -> Result<String> {
        self.ready_for(io, 0)?;
        let sql = "SHOW GLOBAL STATUS WHERE Variable_name IN
            ('Uptime', 'Threads_connected', 'Questions', 'Slow_queries', 'Opened_tables', 'Open_tables', 'Flush_commands')";
        let status: Vec<(String, u64)> = self.call(io, |wire| wire.conn().query(sql))?;
        let of = |name: &str| status.iter().find(|(known, _)| known == name).map_or(0, |(_, value)| *value);
        let flushes =
            if self.facts.is_mariadb { String::new() } else { format!("Flush tables: {}  ", of("Flush_commands")) };
        Ok(format!(
            "Uptime: {}  Threads: {}  Questions: {}  Slow queries: {}  Opens: {}  {flushes}Open tables: {}  Queries per second avg: {:.3}",
            of("Uptime"),
            of("Threads_connected"),
            of("Questions"),
            of("Slow_queries"),
            of("Opened_tables"),
            of("Open_tables"),
            of("Questions") as f64 / of("Uptime").max(1) as f64,
        ))
    }
}

fn script(config: &Config, after_reset: bool) -> Vec<u8> {
    let mut script = Vec::new();
    let mut add = |statement: &[u8]| {
        // The line break ends a trailing comment.
        let _infallible = script.write_all(statement).and(script.write_all(b"\n;"));
    };
    if let Some(database) = config.server.database.as_ref().filter(|_| after_reset) {
        add(b"SET NAMES utf8mb4");
        add(format!("USE `{}`", database.replace('`', "``")).as_bytes());
    }
    let charset = match config.server.charset.as_deref() {
        None => "DEFAULT".into(),
        // As pdo_mysql has it, whatever the server's default collation is.
        Some("utf8mb4") => "utf8mb4 COLLATE utf8mb4_general_ci".into(),
        Some(name) => format!("'{name}'"),
    };
    add(format!("SET NAMES {charset}, autocommit = {}", u8::from(config.session.autocommit)).as_bytes());
    if config.session.ignore_space && after_reset {
        add(b"SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'IGNORE_SPACE')");
    }
    config.session.init.iter().for_each(|statement| add(statement));
    script.extend_from_slice(TRACK_AND_LOOK.as_bytes());
    script
}

fn read_facts(row: Row, transport: String) -> Option<(Facts, Session)> {
    type Name = Option<Vec<u8>>;
    type Columns = (String, usize, Vec<u8>, String, Option<bool>, bool, String, String, Name, Name);
    let (version, max_packet, identity, read_only, init_connect, autocommit, charset, sql_mode, database, role) =
        from_row_opt::<Columns>(row).ok()?;
    let facts = Facts {
        is_mariadb: version.contains("MariaDB"),
        version,
        transport,
        max_packet,
        identity,
        read_only: is_read_only(&read_only),
        has_init_connect: init_connect == Some(true),
        database_and_role: [database, role],
    };
    Some((facts, Session::new(Escaping::new(&charset, &sql_mode), autocommit)))
}
