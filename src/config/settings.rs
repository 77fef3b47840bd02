//! The checked settings of a pool, and their defaults.

use std::path::PathBuf;
use std::time::Duration;

use super::server::{Endpoint, Server};

pub const MAX_CONNECTIONS: i64 = 10_000;
pub const MAX_NAME_BYTES: usize = 200;

/// Everything that makes two pools differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    pub name: String,
    pub max: usize,
    pub server: Server,
    /// Then `server` has no password, and `name` tells accounts apart in its place.
    pub has_password_closure: bool,
    pub session: SessionOptions,
    pub driver: DriverOptions,
    pub timeout: Option<Duration>,
    pub connect_timeout: Option<Duration>,
    pub read_timeout: Option<Duration>,
    /// It comes from `mysqlnd.net_read_timeout`, and ends in the error that pdo_mysql gives.
    pub is_read_timeout_mysqlnds: bool,
    pub ping_on_return: bool,
    pub always_reset: bool,
    pub min_idle: usize,
    pub keepalive: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub max_lifetime: Option<Duration>,
    pub leak_after: Option<Duration>,
    pub slow_after: Option<Duration>,
    pub writable: bool,
    pub balance: bool,
    pub replicas: Vec<Endpoint>,
    pub replica_after: Duration,
    /// It serves the reads of another pool.
    pub is_replica: bool,
    pub host_max: Option<usize>,
    pub multiplex: bool,
    pub audit: bool,
}

/// What shapes a connection on the server's side.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionOptions {
    pub init: Vec<Vec<u8>>,
    pub statement_cache: usize,
    /// `None` leaves it to the server.
    pub autocommit: Option<bool>,
    pub compress: bool,
    pub found_rows: bool,
    pub ignore_space: bool,
    /// `wait_timeout` begins as `interactive_timeout`.
    pub interactive: bool,
    pub multi_statements: bool,
    pub local_infile: bool,
    pub local_infile_directory: Option<PathBuf>,
    /// As it was given, for `getAttribute()`.
    pub local_infile_directory_text: Option<Vec<u8>>,
    pub server_public_key: Option<PathBuf>,
}

/// The driver's attributes that a borrower starts from and may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DriverOptions {
    pub emulate_prepares: bool,
    pub buffered: bool,
    pub fetch_table_names: bool,
    pub national_strings: bool,
}

impl Config {
    /// The same for all pools that may share connections.
    pub fn shared_part(&self) -> Self {
        let mut part = self.clone();
        if let Some(database) = &mut part.server.database {
            database.clear();
            part.max = MAX_CONNECTIONS as usize;
            part.name.retain(|_| self.has_password_closure);
        }
        part
    }

    /// Bounds a wait for the pool's own commands, also when `connect_timeout` is off.
    pub fn reply_timeout(&self) -> Duration {
        self.connect_timeout.unwrap_or(Duration::from_secs(5))
    }

    pub(super) fn with_defaults(max: usize) -> Self {
        let seconds = |count| Some(Duration::from_secs(count));
        Self {
            name: String::new(),
            max,
            server: Server::default(),
            has_password_closure: false,
            session: SessionOptions {
                init: Vec::new(),
                statement_cache: 32,
                autocommit: Some(true),
                compress: false,
                found_rows: false,
                ignore_space: false,
                interactive: false,
                multi_statements: true,
                local_infile: false,
                local_infile_directory: None,
                local_infile_directory_text: None,
                server_public_key: None,
            },
            driver: DriverOptions {
                emulate_prepares: true,
                buffered: true,
                fetch_table_names: false,
                national_strings: false,
            },
            timeout: seconds(5),
            connect_timeout: seconds(5),
            read_timeout: None,
            is_read_timeout_mysqlnds: false,
            ping_on_return: true,
            always_reset: true,
            min_idle: 0,
            keepalive: seconds(60),
            idle_timeout: seconds(600),
            max_lifetime: seconds(1800),
            leak_after: None,
            slow_after: None,
            writable: false,
            balance: false,
            replicas: Vec::new(),
            replica_after: Duration::from_millis(5),
            is_replica: false,
            host_max: None,
            multiplex: false,
            audit: false,
        }
    }
}
