//! The keys that other drivers and hosting services put into a URL, as our own.

use std::ops::Not;

use super::invalid::{Invalid, invalid};
use super::value::Value;

/// These set up another client's own work, and say nothing about the session. Here and below, a key
/// is in lower case and without `_` or `-`.
const IGNORED: [&str; 16] = [
    "allowpublickeyretrieval",
    "autoreconnect",
    "cacheprepstmts",
    "connectionlimit",
    "interpolateparams",
    "loc",
    "parsetime",
    "pool",
    "pooltimeout",
    "reconnect",
    "rewritebatchedstatements",
    "servertimezone",
    "statuscolor",
    "uselegacydatetimecode",
    "useserverprepstmts",
    "useunicode",
];

/// What the keys say about TLS. An option is `None` until one of them speaks of it.
#[derive(Default)]
struct Wishes {
    encrypts: Option<bool>,
    checks_ca: Option<bool>,
    checks_name: Option<bool>,
    checks_by_default: bool,
    prefers: bool,
    is_contradictory: bool,
}

pub(super) fn is_scheme(scheme: &str) -> bool {
    // As in jdbc:mysql and mysql+pymysql.
    let scheme = scheme.strip_prefix("jdbc:").unwrap_or(scheme);
    let (name, driver) = scheme.split_once('+').unwrap_or((scheme, ""));
    ["mysql", "mariadb", "mysql2", "mysqli", "pdo-mysql", "pdo_mysql", "trilogy"].contains(&name)
        && !["ssl", "tls"].iter().any(|word| driver.contains(word))
}

/// Our name for a value of `sslmode`.
pub(super) fn mode(value: &str) -> Option<&'static str> {
    Some(match plain(value).as_str() {
        "disabled" | "disable" | "none" | "false" => "disabled",
        "preferred" | "prefer" | "allow" => "preferred",
        "required" | "require" => "required",
        "verifyca" => "verify_ca",
        "verifyidentity" | "verifyfull" => "verify_identity",
        _ => return None,
    })
}

pub(super) fn translate(scheme: &str, query: Vec<(String, String)>) -> Result<Vec<(String, String)>, Invalid> {
    let (mut pairs, mut tls) = (Vec::new(), Wishes::default());
    let has_key = query.iter().any(|(key, _)| plain(key) == "sslkey");
    for (key, value) in query {
        let ours = match plain(&key).as_str() {
            ignored if IGNORED.contains(&ignored) => continue,
            "username" => "user",
            "socket" | "socketpath" => "unix_socket",
            // Java's name for all of Unicode.
            "characterencoding" if plain(&value) == "utf8" => {
                pairs.push(("charset".into(), "utf8mb4".into()));
                continue;
            }
            "encoding" | "characterencoding" => "charset",
            // Prisma's sslcert, which comes with no key, is the CA.
            "sslcert" if has_key || key.contains(['_', '-']) => "ssl_cert",
            "sslca" | "sslrootcert" | "serversslcert" | "sslcert" => "ssl_ca",
            "sslkey" => "ssl_key",
            _ if tls.read(scheme, &key, &value)? => continue,
            _ => &key,
        };
        pairs.push((ours.to_owned(), value));
    }
    let mode = tls.mode(pairs.iter().any(|(key, _)| key == "ssl_ca"))?;
    // With a CA beside it, `required` would check that.
    pairs.retain(|(key, _)| key != "ssl_ca" || tls.checks_ca != Some(false));
    pairs.extend(mode.map(|mode| ("ssl_mode".into(), mode.into())));
    Ok(pairs)
}

impl Wishes {
    /// False for a key that is not about TLS.
    fn read(&mut self, scheme: &str, key: &str, value: &str) -> Result<bool, Invalid> {
        let flag = || {
            let flag = Value::Text(value.into()).flag().ok().filter(|_| !value.trim().is_empty());
            flag.map(Some).ok_or_else(|| invalid!("{key} in the URL must be true or false"))
        };
        let (yes, no, name, word) = (Some(true), Some(false), plain(key), plain(value));
        let wishes = match (name.as_str(), if name == "sslmode" { mode(value).unwrap_or(&word) } else { &word }) {
            ("sslmode", "") => [None; 3],
            ("sslmode" | "tls", "preferred") => {
                self.prefers = true;
                [None; 3]
            }
            ("sslmode", "disabled") => [no, None, None],
            ("sslmode", "required") => [yes, None, None],
            ("sslmode", "trust") | ("tls", "skipverify") | ("sslaccept", "acceptinvalidcerts") => [yes, no, None],
            ("ssl", r#"{"rejectunauthorized":false}"#) => [yes, no, None],
            ("sslmode", "verify_ca") => [yes, yes, None],
            ("sslmode", "verify_identity") | ("sslaccept", "strict") => [yes; 3],
            ("ssl", "{}" | r#"{"rejectunauthorized":true}"#) => [yes; 3],
            ("sslmode", _) => {
                return Err(invalid!(
                    "{key} in the URL must be disabled, preferred, required, verify_ca or verify_identity"
                ));
            }
            ("tls" | "ssl" | "usessl", _) => {
                // MySQL's Connector/J alone checks nothing unless it is told to.
                self.checks_by_default |= name != "usessl" || scheme.contains("mariadb");
                [flag()?, None, None]
            }
            ("requiressl", _) => [flag()?.filter(|is_on| *is_on), None, None],
            ("ssldisabled", _) => [flag()?.filter(|is_on| *is_on).and(no), None, None],
            ("verifyservercertificate" | "sslverifycert", _) => [None, flag()?, None],
            ("trustservercertificate", _) => [None, flag()?.map(Not::not), None],
            ("sslverify" | "sslverifyservercert", _) => [None, flag()?, flag()?],
            ("sslverifyidentity" | "sslcheckhostname", _) => [None, None, flag()?],
            ("disablesslhostnameverification", _) => [None, None, flag()?.map(Not::not)],
            _ => return Ok(false),
        };
        for (known, wish) in [&mut self.encrypts, &mut self.checks_ca, &mut self.checks_name].into_iter().zip(wishes) {
            self.is_contradictory |= known.zip(wish).is_some_and(|(known, wish)| known != wish);
            *known = known.or(wish);
        }
        Ok(true)
    }

    fn mode(&self, has_ca: bool) -> Result<Option<&'static str>, Invalid> {
        if self.is_contradictory || (self.checks_ca, self.checks_name) == (Some(false), Some(true)) {
            return Err(invalid!("the URL's TLS settings contradict each other"));
        }
        Ok(match (self.encrypts, self.checks_ca, self.checks_name) {
            (Some(false), ..) => Some("disabled"),
            (_, _, Some(true)) => Some("verify_identity"),
            (_, None | Some(true), None) if self.checks_by_default => Some("verify_identity"),
            (_, None, _) if self.checks_by_default => Some("verify_ca"),
            (_, Some(true), _) => Some("verify_ca"),
            (Some(true), ..) => Some("required"),
            _ if self.prefers && !has_ca => Some("preferred"),
            // A CA alone has the name checked too.
            (None, None, None) if !self.prefers => None,
            _ => has_ca.then_some("required"),
        })
    }
}

fn plain(word: &str) -> String {
    word.to_ascii_lowercase().replace(['_', '-', ' '], "")
}
