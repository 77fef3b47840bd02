//! Where to connect and as whom.

use std::fmt;
use std::net::Ipv6Addr;

use super::dsn::{self, Dsn, Secret};
use super::invalid::{Invalid, invalid};
use super::spec::{Dialect, Environment};
use super::tls::Tls;

pub(super) const DEFAULT_PORT: u16 = 3306;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Endpoint {
    Tcp { host: String, port: u16 },
    Socket(String),
}

impl Endpoint {
    /// Also with the default one.
    pub fn with_port(&self) -> String {
        match self {
            Self::Tcp { host, port } if host.contains(':') => format!("[{host}]:{port}"),
            Self::Tcp { host, port } => format!("{host}:{port}"),
            Self::Socket(path) => path.clone(),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp { host, port: DEFAULT_PORT } => f.write_str(host),
            _ => f.write_str(&self.with_port()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Charset {
    /// Set with `SET NAMES`, whatever the server would choose. Letters, digits and underscores only.
    Forced(String),
    /// Asked for in the login, as pdo_mysql does. The server's `init_connect` has the last word.
    Asked(String),
    /// The same, with the one in the server's greeting.
    #[default]
    Servers,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Server {
    /// Never empty.
    pub endpoints: Vec<Endpoint>,
    pub user: String,
    pub password: Secret,
    pub database: Option<String>,
    pub charset: Charset,
    pub tls: Option<Tls>,
}

impl Server {
    pub(super) fn new(dsn: Dsn, dialect: Dialect, environment: &Environment) -> Result<Self, Invalid> {
        let mut tls = dsn.tls.resolve(environment)?;
        // pdo_mysql takes localhost for the socket whatever else is said; we let a port or TLS win.
        let wants_tcp = dialect == Dialect::Strict && (dsn.is_url || dsn.port.is_some()) || tls.is_some();
        let endpoints = find_endpoints(&dsn, wants_tcp, dialect, environment)?;
        if matches!(endpoints[0], Endpoint::Socket(_)) && tls.take().is_some_and(|tls| !tls.is_optional) {
            return Err(invalid!("TLS is not possible over unix_socket; use a host, or leave out the TLS settings"));
        }
        if tls.is_none() && matches!(endpoints[0], Endpoint::Tcp { .. }) {
            tls = dsn.tls.implied_by_empty_attributes(environment);
        }
        let charset = match (dsn.charset.map(|name| name.to_ascii_lowercase()), dialect) {
            (name, Dialect::PdoMysql) => name.map_or(Charset::Servers, Charset::Asked),
            (Some(name), _) if name == "server" => Charset::Servers,
            (Some(name), _) if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') => {
                return Err(invalid!("charset in the DSN must be a MySQL character set name, such as utf8mb4"));
            }
            (name, _) => Charset::Forced(name.unwrap_or_else(|| "utf8mb4".into())),
        };
        Ok(Self {
            endpoints,
            user: dsn.user.unwrap_or_default(),
            password: dsn.password.unwrap_or_default(),
            database: dsn.database,
            charset,
            tls,
        })
    }

    /// `user@host/database`
    pub(super) fn label(&self) -> String {
        let host = |endpoint: &Endpoint| match endpoint {
            Endpoint::Socket(_) => "localhost".to_owned(),
            Endpoint::Tcp { .. } => endpoint.to_string(),
        };
        let hosts: Vec<_> = self.endpoints.iter().map(host).collect();
        format!("{}@{}/{}", self.user, hosts.join(","), self.database.as_deref().unwrap_or_default())
    }
}

/// Where a DSN of the takeover's may lead, whatever else it says. None if that cannot be read.
pub fn endpoints(dsn: &[u8], environment: &Environment) -> Vec<Endpoint> {
    let Ok(dsn) = dsn::parse(dsn, Dialect::PdoMysql) else { return Vec::new() };
    // With TLS, which an attribute can ask for, localhost is no socket.
    let both = [false, true].map(|wants_tcp| find_endpoints(&dsn, wants_tcp, Dialect::PdoMysql, environment));
    let mut endpoints: Vec<_> = both.into_iter().flatten().flatten().collect();
    endpoints.dedup();
    endpoints
}

fn find_endpoints(
    dsn: &Dsn,
    wants_tcp: bool,
    dialect: Dialect,
    environment: &Environment,
) -> Result<Vec<Endpoint>, Invalid> {
    let hosts = dsn.hosts.as_deref().unwrap_or("localhost");
    match &dsn.socket {
        Some(path) if hosts.eq_ignore_ascii_case("localhost") => Ok(vec![Endpoint::Socket(path.clone())]),
        None if hosts.eq_ignore_ascii_case("localhost") && !wants_tcp => {
            Ok(vec![Endpoint::Socket(environment.default_socket.clone())])
        }
        _ => {
            let port = dsn.port.as_ref().map_or(Ok(DEFAULT_PORT), |port| parse_port(port, dialect))?;
            hosts.split(',').map(|host| parse_host(host.trim(), port, dialect)).collect()
        }
    }
}

fn parse_port(text: &str, dialect: Dialect) -> Result<u16, Invalid> {
    let port = match dialect {
        Dialect::Strict => text.parse().ok().filter(|port| *port != 0),
        // pdo_mysql reads the leading digits, and takes none or zero for the default.
        Dialect::PdoMysql => match text.split(|letter: char| !letter.is_ascii_digit()).next() {
            Some("" | "0") | None => Some(DEFAULT_PORT),
            Some(digits) => digits.parse().ok(),
        },
    };
    port.ok_or_else(|| invalid!("port in the DSN must be a number from 1 to 65535"))
}

pub(super) fn parse_host(text: &str, default_port: u16, dialect: Dialect) -> Result<Endpoint, Invalid> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') && text.parse::<Ipv6Addr>().is_err() => {
            (host, parse_port(port, dialect)?)
        }
        _ => (text, default_port),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let is_name =
        !host.is_empty() && host.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter));
    if !is_name && host.parse::<Ipv6Addr>().is_err() {
        return Err(invalid!(
            "host in the DSN must be a name or an address, with an optional :port; commas separate hosts"
        ));
    }
    Ok(Endpoint::Tcp { host: host.to_ascii_lowercase(), port })
}
