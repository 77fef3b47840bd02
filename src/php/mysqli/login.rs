//! What mysqlnd would log in with, as a pool's DSN and options.

use std::borrow::Cow;
use std::rc::Rc;

use mysql_common::constants::CapabilityFlags as Flags;

use crate::client::registry::Refusal;
use crate::client::{BorrowError, Lease};
use crate::config::{Config, Dialect, Invalid, Spec, Value};
use crate::conn::Error;
use crate::php::lender::Lender;
use crate::php::options::Options;
use crate::php::server_settings::ServerSettings;
use crate::php::zend::site;
use crate::php::{errors, ini, log};
use crate::stats::log::Line;

/// mysqli's own meanings of two bits that no server reads.
const DONT_VERIFY: Flags = Flags::CLIENT_ODBC;
const VERIFY: Flags = Flags::CLIENT_SSL_VERIFY_SERVER_CERT;

/// Those that change a pool, with their options.
const FLAG_OPTIONS: [(Flags, &str); 4] = [
    (Flags::CLIENT_COMPRESS, "PDO::MYSQL_ATTR_COMPRESS"),
    (Flags::CLIENT_FOUND_ROWS, "PDO::MYSQL_ATTR_FOUND_ROWS"),
    (Flags::CLIENT_IGNORE_SPACE, "PDO::MYSQL_ATTR_IGNORE_SPACE"),
    (Flags::CLIENT_INTERACTIVE, "MYSQLI_CLIENT_INTERACTIVE"),
];

/// Those that mysqlnd sets by itself, or that no server looks at.
const PLAIN_FLAGS: [Flags; 12] = [
    Flags::CLIENT_LONG_PASSWORD,
    Flags::CLIENT_LONG_FLAG,
    Flags::CLIENT_CONNECT_WITH_DB,
    Flags::CLIENT_LOCAL_FILES,
    Flags::CLIENT_PROTOCOL_41,
    Flags::CLIENT_IGNORE_SIGPIPE,
    Flags::CLIENT_TRANSACTIONS,
    Flags::CLIENT_SECURE_CONNECTION,
    Flags::CLIENT_MULTI_RESULTS,
    Flags::CLIENT_PLUGIN_AUTH,
    Flags::CLIENT_CONNECT_ATTRS,
    Flags::CLIENT_REMEMBER_OPTIONS,
];

/// A key of a DSN, and its value.
type Pair = (&'static str, Vec<u8>);

#[derive(Clone)]
pub struct Login {
    /// `tcp://host:port` or `unix://path`.
    pub address: Vec<u8>,
    pub user: Vec<u8>,
    pub password: Vec<u8>,
    pub database: Vec<u8>,
    pub flags: u32,
    pub charset: Option<Vec<u8>>,
    /// In seconds. Zero is PHP's default.
    pub connect_timeout: u32,
    pub read_timeout: u32,
    /// The paths and ciphers of TLS, by the names of PDO's attributes.
    pub tls: Vec<(&'static str, Vec<u8>)>,
    pub server_public_key: Option<Vec<u8>>,
}

pub enum Refused {
    /// No pool gives what mysqlnd would, for this reason.
    Unfit(String),
    Failed(Error),
}

impl From<Invalid> for Refused {
    fn from(Invalid(why): Invalid) -> Self {
        Self::Failed(failure(format!("RustPool: {why}")))
    }
}

impl Login {
    /// What php.ini says for its server.
    pub fn settings(&self) -> Result<ServerSettings, Invalid> {
        let dsn = self.place().and_then(|place| to_dsn(vec![place])).unwrap_or_default();
        ServerSettings::find(&dsn)
    }

    pub fn borrow(&self, settings: &ServerSettings, multi_statements: bool) -> Result<Rc<Lease>, Refused> {
        let own = self.spec().map_err(|why| Refused::Unfit(why.into()))?;
        let spec = settings.spec(own.dsn.clone(), own.options.clone(), Some(self.read_timeout.into()))?;
        let lender = Lender::new(spec, Options::default()).map_err(|refusal| match refusal {
            // A mistake in php.ini must not turn the pool off.
            Refusal::Invalid(why) => match Config::parse(&own, &ini::environment()) {
                Ok(_) => why.into(),
                Err(Invalid(why)) => Refused::Unfit(why),
            },
            Refusal::Unavailable(why) => Refused::Failed(failure(why)),
        })?;
        let thrown = |_| Refused::Failed(Error::cancelled());
        let pool = lender.pool().map_err(thrown)?;
        let behind_proxysql = || Refused::Unfit("ProxySQL does not turn multi-statements off again".into());
        if pool.has_met_proxysql() {
            return Err(behind_proxysql());
        }
        let config = pool.config();
        let outcome = lender.try_borrow(&pool, config.timeout, site()).map_err(thrown)?;
        let lease = outcome.map_err(|error| Refused::Failed(borrow_failed(error, config, config.timeout)))?;
        if pool.has_met_proxysql() {
            lease.release();
            return Err(behind_proxysql());
        }
        lease.set_multi_statements(multi_statements);
        Ok(lease)
    }

    /// Without what php.ini adds. On failure, why there is none.
    fn spec(&self) -> Result<Spec, &'static str> {
        let flags = Flags::from_bits_retain(self.flags);
        let served = FLAG_OPTIONS.iter().map(|(flag, _)| *flag).chain(PLAIN_FLAGS);
        if !served.chain([Flags::CLIENT_SSL, VERIFY, DONT_VERIFY]).collect::<Flags>().contains(flags) {
            return Err("its flags are not among those that a pool serves, as is the one for expired passwords");
        }
        let dsn = to_dsn(self.dsn_pairs(flags)?)?;
        Ok(Spec { dsn, dialect: Dialect::PdoMysql, max: 1, options: self.options(flags) })
    }

    fn place(&self) -> Result<Pair, &'static str> {
        if let Some(path) = self.address.strip_prefix(b"unix://") {
            return Ok(("unix_socket", path.to_vec()));
        }
        let (host, port) = host_and_port(&self.address).ok_or("its host or port cannot be read")?;
        // With its port, `localhost` does not stand for the socket.
        Ok(("host", format!("{host}:{port}").into()))
    }

    fn dsn_pairs(&self, flags: Flags) -> Result<Vec<Pair>, &'static str> {
        let mut pairs = vec![self.place()?];
        if !self.database.is_empty() {
            pairs.push(("dbname", self.database.clone()));
        }
        if let Some(charset) = &self.charset {
            pairs.push(("charset", charset.clone()));
        }
        if flags.contains(Flags::CLIENT_SSL) {
            pairs.push(("ssl_mode", "required".into()));
        }
        Ok(pairs)
    }

    fn options(&self, flags: Flags) -> Vec<(Cow<'static, str>, Value)> {
        let text = |bytes: &Vec<u8>| Value::Text(bytes.clone());
        let mut options = vec![("user", text(&self.user)), ("password", text(&self.password))];
        for (flag, name) in FLAG_OPTIONS {
            if flags.contains(flag) {
                options.push((name, Value::Int(1)));
            }
        }
        if self.connect_timeout > 0 {
            options.push(("PDO::ATTR_TIMEOUT", Value::Int(self.connect_timeout.into())));
        }
        if let Some(path) = &self.server_public_key {
            options.push(("PDO::MYSQL_ATTR_SERVER_PUBLIC_KEY", text(path)));
        }
        if flags.contains(Flags::CLIENT_SSL) {
            // mysqlnd goes by the flags alone, and drops MYSQLI_OPT_SSL_VERIFY_SERVER_CERT.
            let verifies = flags.contains(VERIFY) || !flags.contains(DONT_VERIFY) && !self.tls.is_empty();
            options.push(("PDO::MYSQL_ATTR_SSL_VERIFY_SERVER_CERT", Value::Bool(verifies)));
            options.extend(self.tls.iter().map(|(name, value)| (*name, text(value))));
        }
        options.into_iter().map(|(name, value)| (name.into(), value)).collect()
    }
}

fn to_dsn(pairs: Vec<Pair>) -> Result<Vec<u8>, &'static str> {
    let mut dsn = b"mysql:".to_vec();
    for (key, value) in pairs {
        if value.contains(&0) || str::from_utf8(&value).is_ok_and(|text| text.trim() != text) {
            return Err("the name of its database, host or socket has a NUL byte or outer white space");
        }
        let value = value.split(|byte| *byte == b';').collect::<Vec<_>>().join(&b";;"[..]);
        dsn.extend([key.as_bytes(), b"=", &value, b";"].concat());
    }
    Ok(dsn)
}

/// As PHP reads it: a port in the host's name comes first, and wins.
fn host_and_port(address: &[u8]) -> Option<(&str, u16)> {
    let text = str::from_utf8(address).ok()?.strip_prefix("tcp://")?;
    let end = if text.starts_with('[') { text.find("]:")? + 1 } else { text.find(':')? };
    let port = text[end + 1..].split(':').next()?.parse().ok().filter(|port| *port != 0)?;
    // In a DSN, that would separate several hosts.
    Some((&text[..end], port)).filter(|(host, _)| !host.contains(','))
}

/// Says once for each reason that a link is not pooled.
pub fn report_unfit(why: String) {
    log::write_once(&why, || Line::new(format!("RustPool: the mysqli link at {} is not pooled: {why}", site()), true));
}

pub fn borrow_failed(error: BorrowError, config: &Config, waited: Option<std::time::Duration>) -> Error {
    let message = errors::borrow_message(&error, config, waited);
    match error {
        BorrowError::Connect(error) => error,
        BorrowError::TimedOut(_) | BorrowError::Deadlock(_) => Error { state: *b"HYT00", ..failure(message) },
        BorrowError::Cancelled => failure(message),
    }
}

/// With a number that no application takes for a lost connection.
pub fn failure(message: String) -> Error {
    Error::client(2000, message)
}
