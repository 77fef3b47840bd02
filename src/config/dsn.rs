//! Splits a DSN, in PDO's form or as a URL, into its parts.
//!
//! A mistyped DSN can put a piece of the password anywhere, so messages repeat no values.

use std::collections::HashMap;
use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

use super::foreign;
use super::invalid::{Invalid, invalid};
use super::spec::Dialect;
use super::tls::TlsRequest;
use super::value::Value;

const MAX_BYTES: usize = 8192;
const KEYS: &str = "host, port, dbname, unix_socket, charset, user, password, ssl_mode, ssl_ca, ssl_cert, ssl_key";
const ENCODE_HINT: &str = "in a URL, percent-encode any / ? # @ in the user name and password";

/// A password, which no `Debug` output shows.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Secret(pub(super) String);

impl Secret {
    /// On failure, what a password must be.
    pub fn new(value: &Value) -> Result<Self, String> {
        value.text().map(Self)
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Secret")
    }
}

#[derive(Default)]
pub(super) struct Dsn {
    pub is_url: bool,
    pub hosts: Option<String>,
    pub port: Option<String>,
    pub socket: Option<String>,
    pub database: Option<String>,
    pub charset: Option<String>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub tls: TlsRequest,
}

type Pairs = Vec<(String, String)>;

pub(super) fn parse(dsn: &[u8], dialect: Dialect) -> Result<Dsn, Invalid> {
    if dsn.len() > MAX_BYTES {
        return Err(invalid!("the DSN is {} bytes long; the limit is {MAX_BYTES}", dsn.len()));
    }
    let dsn = if dialect == Dialect::PdoMysql { before_nul(dsn) } else { dsn };
    let text = str::from_utf8(dsn).map_err(|_| invalid!("the DSN is not valid UTF-8"))?;
    let url = text.trim().split_once("://").map(|(scheme, rest)| (scheme.trim().to_ascii_lowercase(), rest));
    let url = url.filter(|(scheme, _)| foreign::is_scheme(scheme));
    let pairs = match (&url, text.trim_start().split_once(':')) {
        (Some((scheme, rest)), _) => url_pairs(scheme, rest)?,
        (_, Some((_, rest))) if dialect == Dialect::PdoMysql => pdo_mysql_pairs(rest),
        (_, Some((scheme, rest))) if ["mysql", "mariadb"].contains(&&*scheme.trim().to_ascii_lowercase()) => {
            strict_pairs(rest.trim_end())?
        }
        _ => return Err(invalid!("the DSN must start with mysql:, mysql:// or mariadb://")),
    };
    let mut parts = Dsn { is_url: url.is_some(), ..Dsn::default() };
    parts.tls.is_from_url = parts.is_url;
    let mut seen = HashMap::new();
    for (key, value) in &pairs {
        let known_as = key.to_ascii_lowercase().replace('-', "_");
        if seen.insert(known_as.clone(), value).is_some_and(|earlier| earlier != value) && dialect == Dialect::Strict {
            return Err(invalid!("the DSN gives {key} twice, with different values"));
        }
        if !parts.set(&known_as, value)? && dialect == Dialect::Strict {
            return Err(unknown_key(key));
        }
    }
    Ok(parts)
}

/// Whether a DSN in PDO's form asks the takeover to leave it alone, with `rustpool=0`.
pub fn opts_out(dsn: &[u8]) -> bool {
    any_pair(dsn, |key, value| key == "rustpool" && Value::Text(value.into()).flag() == Ok(false))
}

/// Whether a DSN in PDO's form has TLS keys, which pdo_mysql would ignore.
pub fn names_tls(dsn: &[u8]) -> bool {
    any_pair(dsn, |key, _| key.starts_with("ssl"))
}

fn any_pair(dsn: &[u8], holds: impl Fn(&str, &str) -> bool) -> bool {
    let text = String::from_utf8_lossy(before_nul(dsn));
    pdo_mysql_pairs(text.split_once(':').unwrap_or_default().1).iter().any(|(key, value)| holds(key, value))
}

fn before_nul(dsn: &[u8]) -> &[u8] {
    dsn.split(|byte| *byte == 0).next().unwrap_or_default()
}

impl Dsn {
    fn set(&mut self, key: &str, value: &str) -> Result<bool, Invalid> {
        if value.contains('\0') {
            return Err(invalid!("the DSN contains a NUL byte"));
        }
        let given = Some(value.trim().to_owned()).filter(|value| !value.is_empty());
        let path = || {
            Value::Text(value.trim().into()).path().map_err(|allowed| invalid!("{key} in the DSN must be {allowed}"))
        };
        match key {
            "host" => self.hosts = given,
            "port" => self.port = given,
            "dbname" => self.database = given,
            "unix_socket" => self.socket = given,
            "charset" => self.charset = given,
            "user" => self.user = given,
            "password" => self.password = Some(Secret(value.to_owned())),
            "ssl_mode" | "sslmode" => self.tls.mode = given,
            "ssl_ca" => self.tls.ca = path()?,
            "ssl_cert" => self.tls.cert = path()?,
            "ssl_key" => self.tls.key = path()?,
            "serverversion" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn unknown_key(key: &str) -> Invalid {
    if key.len() <= 32 && key.chars().all(|letter| letter.is_ascii_alphabetic() || "_-. ".contains(letter)) {
        invalid!("unknown DSN key {key:?}; the keys are {KEYS}")
    } else {
        invalid!("the DSN has a key that is not one of {KEYS}; a ; in a password is written ;;")
    }
}

/// As PDO reads it: a key is all up to the `=`, and counts only if it is spelt exactly. One that is not
/// still says where to connect if no other does, but never changes the character set.
fn pdo_mysql_pairs(mut text: &str) -> Pairs {
    let (mut loose, mut exact) = (Pairs::new(), Pairs::new());
    while let Some((typed, rest)) = text.split_once('=') {
        let (value, rest) = rest.split_at(rest.replace(";;", "..").find(';').unwrap_or(rest.len()));
        text = rest.get(1..).unwrap_or_default().trim_ascii_start();
        let key = typed.rsplit(';').next().unwrap_or_default().trim().to_ascii_lowercase().replace('-', "_");
        let value = if typed.ends_with(char::is_whitespace) { value.trim() } else { value }.replace(";;", ";");
        match key.as_str() {
            "host" | "port" | "dbname" | "unix_socket" | "charset" | "user" | "password" if key == typed => {
                exact.push((key, value))
            }
            "ssl_mode" | "sslmode" => match foreign::mode(&value) {
                // It was written for another driver, and asks for nothing that plain text lacks.
                Some("preferred") => {}
                Some("disabled") if !value.trim().eq_ignore_ascii_case("disabled") => {}
                mode => exact.push((key, mode.map_or(value, String::from))),
            },
            "charset" => {}
            _ => loose.push((key, value)),
        }
    }
    [loose, exact].concat()
}

fn strict_pairs(text: &str) -> Result<Pairs, Invalid> {
    let mut pairs = Pairs::new();
    let mut rest = text;
    while !rest.is_empty() {
        let mut part = String::new();
        loop {
            let (piece, after) = rest.split_once(';').unwrap_or((rest, ""));
            part.push_str(piece);
            rest = after;
            // As in PDO, ;; is a literal semicolon; outside a password it is more likely a slip.
            let in_password = part.split_once('=').is_some_and(|(key, _)| key.trim().eq_ignore_ascii_case("password"));
            match rest.strip_prefix(';') {
                Some(after) if in_password => rest = after,
                _ => break,
            }
            part.push(';');
        }
        match part.split_once('=') {
            // In `password = x` the second space is layout; in `password= x` it may not be.
            Some((key, value)) if key.ends_with(char::is_whitespace) => {
                pairs.push((key.trim().into(), value.trim().into()))
            }
            Some((key, value)) => pairs.push((key.trim().into(), value.into())),
            None if part.trim().is_empty() => {}
            None => {
                return Err(invalid!(
                    "part {} of the DSN is not key=value; a ; in a password is written ;;",
                    pairs.len() + 1
                ));
            }
        }
    }
    Ok(pairs)
}

fn url_pairs(scheme: &str, text: &str) -> Result<Pairs, Invalid> {
    // A list of hosts is no valid URL, so it is lifted out first.
    let (authority, rest) = text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()));
    let (account, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let url = Url::parse(&format!("mysql://{account}hosts{rest}"))
        .map_err(|error| invalid!("the DSN is not a valid URL: {error}"))?;
    let at_in_a_key = url.query_pairs().any(|(key, _)| key.contains('@'));
    if url.fragment().is_some() || url.path().contains('@') || at_in_a_key {
        return Err(invalid!("the DSN is ambiguous: {ENCODE_HINT}"));
    }
    let parts = [
        ("host", hosts),
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
        ("dbname", url.path().trim_matches('/')),
    ];
    let mut pairs = Pairs::new();
    for (key, encoded) in parts.into_iter().filter(|(_, encoded)| !encoded.is_empty()) {
        let value =
            percent_decode_str(encoded).decode_utf8().map_err(|_| invalid!("{key} in the DSN is not valid UTF-8"))?;
        pairs.push((key.into(), value.into()));
    }
    let query = url.query_pairs().map(|(key, value)| (key.trim().into(), value.into()));
    pairs.extend(foreign::translate(scheme, query.collect())?);
    Ok(pairs)
}
