//! Reads one option, or one attribute of the PDO driver.

use super::dsn::{Dsn, Secret};
use super::invalid::{Invalid, invalid};
use super::replicas;
use super::settings::{Config, MAX_CONNECTIONS, MAX_NAME_BYTES};
use super::tls::Attribute;
use super::value::{Read, Value};

/// The options that say nothing about the account, and so can be set in php.ini too.
pub const POOL_OPTIONS: [&str; 21] = [
    "name",
    "timeout",
    "connect_timeout",
    "read_timeout",
    "ping_on_return",
    "reset",
    "init",
    "statement_cache",
    "min_idle",
    "keepalive",
    "idle_timeout",
    "max_lifetime",
    "leak_after",
    "slow_after",
    "writable",
    "balance",
    "replicas",
    "replica_after",
    "host_max",
    "multiplex",
    "audit",
];

const PARAM_STR_NATL: i64 = 0x4000_0000;
const PARAM_STR_CHAR: i64 = 0x2000_0000;

pub(super) fn apply(config: &mut Config, dsn: &mut Dsn, key: &str, value: &Value) -> Result<(), Invalid> {
    let (known, label) = match key.strip_prefix("PDO::") {
        Some(name) => (attribute(config, dsn, name, value), format!("attribute {key}")),
        None => (option(config, dsn, key, value), format!("option {key:?}")),
    };
    match known {
        Ok(true) => Ok(()),
        Ok(false) if key.starts_with("PDO::") => Err(invalid!("{label} cannot be set on a MySQL connection")),
        Ok(false) => Err(invalid!("unknown {label}; the options are user, password, {}", POOL_OPTIONS.join(", "))),
        Err(allowed) => Err(invalid!("{label} must be {allowed}")),
    }
}

/// For one of `POOL_OPTIONS`.
pub fn check_option(key: &str, value: &Value) -> Read<()> {
    option(&mut Config::with_defaults(1), &mut Dsn::default(), key, value).map(drop)
}

/// For the takeover: reads what pdo_mysql reads as it does, and ignores what it ignores.
pub(super) fn apply_as_pdo_mysql(config: &mut Config, dsn: &mut Dsn, key: &str, value: &Value) -> Result<(), Invalid> {
    let name = key.strip_prefix("PDO::");
    let as_integer = || Value::Int(value.integer());
    let value = match name.map(|name| name.strip_prefix("MYSQL_ATTR_").unwrap_or(name)) {
        None if key == "mysqlnd.net_read_timeout" => {
            return apply(config, dsn, "read_timeout", value).map(|()| config.is_read_timeout_mysqlnds = true);
        }
        None if key == "MYSQLI_CLIENT_INTERACTIVE" => {
            config.session.interactive = true;
            return Ok(());
        }
        None => return apply(config, dsn, key, value),
        Some("ATTR_TIMEOUT") if value.timer().is_err() => Value::Int(value.integer().max(0)),
        Some("COMPRESS" | "FOUND_ROWS" | "IGNORE_SPACE" | "MULTI_STATEMENTS" | "LOCAL_INFILE") => as_integer(),
        // A word for yes turns it on, where pdo_mysql would read a zero.
        // To pdo_mysql, -1 is "not given".
        Some("SSL_VERIFY_SERVER_CERT") if value.integer() == -1 => return Ok(()),
        Some("SSL_VERIFY_SERVER_CERT") if *value != Value::Null && value.flag().is_err() => as_integer(),
        Some("ATTR_DEFAULT_STR_PARAM") if value.integer() != PARAM_STR_NATL => Value::Int(PARAM_STR_CHAR),
        Some("ATTR_DEFAULT_STR_PARAM") => as_integer(),
        Some("LOCAL_INFILE_DIRECTORY" | "SERVER_PUBLIC_KEY") => value.bytes().map_or(Value::Other, Value::Text),
        Some(_) => value.clone(),
    };
    let known = attribute(config, dsn, name.unwrap_or_default(), &value);
    known.map(drop).map_err(|allowed| invalid!("attribute {key} must be {allowed}"))
}

fn option(config: &mut Config, dsn: &mut Dsn, key: &str, value: &Value) -> Read<bool> {
    let most = MAX_CONNECTIONS as usize;
    match key {
        "user" | "password" | "name" if *value == Value::Null => {}
        "user" => dsn.user = Some(value.text()?),
        "password" if *value == Value::Closure => (dsn.password, config.has_password_closure) = (None, true),
        "password" => dsn.password = Some(Secret::new(value).map_err(|allowed| allowed + ", or a Closure")?),
        "name" => {
            config.name = value.text()?;
            if config.name.len() > MAX_NAME_BYTES {
                return Err(format!("at most {MAX_NAME_BYTES} bytes long"));
            }
        }
        "timeout" => config.timeout = value.wait()?,
        "connect_timeout" => config.connect_timeout = value.timer()?,
        "read_timeout" => (config.read_timeout, config.is_read_timeout_mysqlnds) = (value.timer()?, false),
        "ping_on_return" => config.ping_on_return = value.flag()?,
        "reset" => {
            config.always_reset = match value.word().as_deref() {
                Some("auto") => false,
                Some("always") => true,
                _ => return Err("'auto' or 'always'".into()),
            }
        }
        "init" => config.session.init.extend(value.statements()?),
        "statement_cache" => config.session.statement_cache = value.count(0..=most)?,
        "min_idle" => config.min_idle = value.count(0..=most)?,
        "keepalive" => config.keepalive = value.timer()?,
        "idle_timeout" => config.idle_timeout = value.timer()?,
        "max_lifetime" => config.max_lifetime = value.timer()?,
        "leak_after" => config.leak_after = value.timer()?,
        "slow_after" => config.slow_after = value.timer()?,
        "writable" => config.writable = value.flag()?,
        "balance" => config.balance = value.flag()?,
        "replicas" => config.replicas = replicas::parse(value)?,
        "replica_after" => {
            config.replica_after = value.wait().ok().flatten().ok_or("a number of seconds, 0 or more")?;
        }
        "host_max" if *value == Value::Null => config.host_max = None,
        "host_max" => config.host_max = Some(value.count(1..=most)?),
        "multiplex" => config.multiplex = value.flag()?,
        "audit" => config.audit = value.flag()?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn attribute(config: &mut Config, dsn: &mut Dsn, name: &str, value: &Value) -> Read<bool> {
    let (session, driver, tls) = (&mut config.session, &mut config.driver, &mut dsn.tls);
    // PDO takes null as false, and any other integer as true.
    let flag = || match value {
        Value::Null => Ok(false),
        Value::Int(number) => Ok(*number != 0),
        _ => value.flag(),
    };
    let is_empty = value.is_unset() || *value == Value::Bool(false);
    match name {
        // PDO itself checks and keeps these; a pooled connection is persistent by nature.
        "ATTR_ERRMODE"
        | "ATTR_CASE"
        | "ATTR_ORACLE_NULLS"
        | "ATTR_STRINGIFY_FETCHES"
        | "ATTR_DEFAULT_FETCH_MODE"
        | "ATTR_STATEMENT_CLASS"
        | "ATTR_PERSISTENT" => {}
        // To pdo_mysql, zero asks for the default.
        "ATTR_TIMEOUT" if value.is_unset() || value.count(0..=0).is_ok() => {}
        "ATTR_TIMEOUT" => config.connect_timeout = value.timer()?,
        "ATTR_AUTOCOMMIT" if value.word().as_deref() == Some("server") => session.autocommit = None,
        "ATTR_AUTOCOMMIT" => session.autocommit = Some(flag()?),
        "ATTR_EMULATE_PREPARES" | "MYSQL_ATTR_DIRECT_QUERY" => driver.emulate_prepares = flag()?,
        "ATTR_FETCH_TABLE_NAMES" => driver.fetch_table_names = flag()?,
        "ATTR_DEFAULT_STR_PARAM" => match value {
            Value::Int(kind @ (PARAM_STR_NATL | PARAM_STR_CHAR)) => driver.national_strings = *kind == PARAM_STR_NATL,
            _ => return Err("PDO::PARAM_STR_CHAR or PDO::PARAM_STR_NATL".into()),
        },
        "MYSQL_ATTR_USE_BUFFERED_QUERY" => driver.buffered = flag()?,
        "MYSQL_ATTR_INIT_COMMAND" => session.init.extend(value.statements()?),
        "MYSQL_ATTR_COMPRESS" => session.compress = flag()?,
        "MYSQL_ATTR_FOUND_ROWS" => session.found_rows = flag()?,
        "MYSQL_ATTR_IGNORE_SPACE" => session.ignore_space = flag()?,
        "MYSQL_ATTR_MULTI_STATEMENTS" => session.multi_statements = flag()?,
        "MYSQL_ATTR_LOCAL_INFILE" => session.local_infile = flag()?,
        "MYSQL_ATTR_LOCAL_INFILE_DIRECTORY" => {
            session.local_infile_directory = value.path()?;
            session.local_infile_directory_text = value.bytes().filter(|_| !is_empty);
        }
        "MYSQL_ATTR_SERVER_PUBLIC_KEY" => session.server_public_key = value.path()?,
        "MYSQL_ATTR_SSL_CA" | "MYSQL_ATTR_SSL_CAPATH" if is_empty => tls.empty.push(Attribute::Ca),
        "MYSQL_ATTR_SSL_CERT" | "MYSQL_ATTR_SSL_CIPHER" if is_empty => tls.empty.push(Attribute::CertOrCipher),
        "MYSQL_ATTR_SSL_KEY" if is_empty => tls.empty.push(Attribute::Key),
        "MYSQL_ATTR_SSL_VERIFY_SERVER_CERT" if *value == Value::Null => tls.empty.push(Attribute::Verify),
        "MYSQL_ATTR_SSL_CA" => tls.ca = as_text(value).path()?,
        "MYSQL_ATTR_SSL_CAPATH" => tls.ca_directory = as_text(value).path()?,
        "MYSQL_ATTR_SSL_CERT" => tls.cert = as_text(value).path()?,
        "MYSQL_ATTR_SSL_KEY" => tls.key = as_text(value).path()?,
        "MYSQL_ATTR_SSL_CIPHER" => tls.ciphers = Some(as_text(value).text()?),
        "MYSQL_ATTR_SSL_VERIFY_SERVER_CERT" => tls.verify = Some(flag()?),
        _ => return Ok(false),
    }
    Ok(true)
}

/// As pdo_mysql reads a TLS attribute. `true` is a common way to ask for TLS with no CA, and names the file `1`.
fn as_text(value: &Value) -> Value {
    value.bytes().map_or(Value::Other, Value::Text)
}
