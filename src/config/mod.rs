//! The DSN and the options, parsed once into checked types.

mod dsn;
mod options;
mod server;
mod tls;
mod value;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

pub use dsn::opts_out;
pub use options::POOL_OPTIONS;
pub use server::{Endpoint, Secret, Server};
pub use tls::{Tls, Verify};
pub use value::{Value, seconds};

pub const MAX_CONNECTIONS: i64 = 10_000;
pub const MAX_NAME_BYTES: usize = 200;

/// A refusal of the user's input. It names the cause and never holds a password.
#[derive(Debug, PartialEq, Eq)]
pub struct Invalid(pub String);

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

macro_rules! invalid {
    ($($message:tt)*) => { $crate::config::Invalid(format!($($message)*)) };
}
use invalid;

/// How a DSN is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// For `new RustPool`: anything unknown is refused.
    Strict,
    /// For the takeover: as pdo_mysql reads it.
    PdoMysql,
}

/// The arguments of a constructor, unchecked.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Spec {
    pub dsn: Vec<u8>,
    pub dialect: Dialect,
    pub max: i64,
    /// PDO attributes go by their constant's name, as their numbers differ between builds of PHP.
    pub options: Vec<(std::borrow::Cow<'static, str>, Value)>,
}

/// Everything that makes two pools differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    pub name: String,
    pub max: usize,
    pub server: Server,
    pub session: SessionOptions,
    pub driver: DriverOptions,
    pub timeout: Option<Duration>,
    pub connect_timeout: Option<Duration>,
    pub read_timeout: Option<Duration>,
    pub ping_on_return: bool,
    pub always_reset: bool,
    pub min_idle: usize,
    pub keepalive: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub max_lifetime: Option<Duration>,
    pub leak_after: Option<Duration>,
    pub writable: bool,
    pub host_max: Option<usize>,
}

/// What shapes a connection on the server's side.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionOptions {
    pub init: Vec<Vec<u8>>,
    pub statement_cache: usize,
    pub autocommit: bool,
    pub compress: bool,
    pub found_rows: bool,
    pub ignore_space: bool,
    pub multi_statements: bool,
    pub local_infile: bool,
    pub local_infile_directory: Option<PathBuf>,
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
    /// `default_socket` is what `localhost` stands for.
    pub fn parse(spec: &Spec, default_socket: &str) -> Result<Self, Invalid> {
        if !(1..=MAX_CONNECTIONS).contains(&spec.max) {
            return Err(invalid!("$max must be from 1 to {MAX_CONNECTIONS}, not {}", spec.max));
        }
        let mut dsn = dsn::parse(&spec.dsn, spec.dialect)?;
        let mut config = Self::with_defaults(spec.max.unsigned_abs() as usize);
        for (key, value) in &spec.options {
            options::apply(&mut config, &mut dsn, key, value)?;
        }
        if config.min_idle > config.max {
            return Err(invalid!("option \"min_idle\" must not be above $max ({})", config.max));
        }
        config.server = Server::new(dsn, spec.dialect, default_socket)?;
        if config.name.is_empty() {
            config.name = config.server.label();
            config.name.truncate(config.name.floor_char_boundary(MAX_NAME_BYTES));
        }
        Ok(config)
    }

    fn with_defaults(max: usize) -> Self {
        let seconds = |count| Some(Duration::from_secs(count));
        Self {
            name: String::new(),
            max,
            server: Server::default(),
            session: SessionOptions {
                init: Vec::new(),
                statement_cache: 32,
                autocommit: true,
                compress: false,
                found_rows: false,
                ignore_space: false,
                multi_statements: true,
                local_infile: false,
                local_infile_directory: None,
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
            ping_on_return: true,
            always_reset: false,
            min_idle: 0,
            keepalive: seconds(60),
            idle_timeout: seconds(600),
            max_lifetime: seconds(1800),
            leak_after: None,
            writable: false,
            host_max: None,
        }
    }
}

#[cfg(test)]
mod tests;
