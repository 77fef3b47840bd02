//! The keys that other drivers and hosting services put into a URL, as our own.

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

/// What the keys say about TLS. Each is `None` until one of them speaks of it.
#[derive(Default)]
struct Wishes {
    mode: Option<String>,
    encrypts: Option<bool>,
    checks_ca: Option<bool>,
    checks_name: Option<bool>,
}

pub(super) fn is_scheme(scheme: &str) -> bool {
    // As in jdbc:mysql and mysql+pymysql.
    let name = scheme.strip_prefix("jdbc:").unwrap_or(scheme).split('+').next().unwrap_or_default();
    ["mysql", "mariadb", "mysql2", "mysqli", "pdo-mysql", "pdo_mysql", "trilogy"].contains(&name)
}

pub(super) fn translate(scheme: &str, query: Vec<(String, String)>) -> Result<Vec<(String, String)>, Invalid> {
    let (mut pairs, mut tls) = (Vec::new(), Wishes::default());
    let has_key = query.iter().any(|(key, _)| plain(key) == "sslkey");
    for (key, value) in query {
        let flag =
            || Value::Text(value.as_str().into()).flag().map_err(|must| invalid!("{key} in the URL must be {must}"));
        let mut rename = |ours: &str| pairs.push((ours.to_owned(), value.clone()));
        match (plain(&key).as_str(), plain(&value).as_str()) {
            (key, _) if IGNORED.contains(&key) => {}
            ("username", _) => rename("user"),
            ("socket" | "socketpath", _) => rename("unix_socket"),
            // Java's name for all of Unicode.
            ("characterencoding", "utf8") => pairs.push(("charset".into(), "utf8mb4".into())),
            ("encoding" | "characterencoding", _) => rename("charset"),
            // Prisma's sslcert, which comes with no key, is the CA.
            ("sslcert", _) if has_key || key.contains(['_', '-']) => rename("ssl_cert"),
            ("sslca" | "sslrootcert" | "serversslcert" | "sslcert", _) => rename("ssl_ca"),
            ("sslkey", _) => rename("ssl_key"),
            ("sslmode", "") => {}
            ("sslmode", mode) => tls.set_mode(&key, mode)?,
            ("tls" | "ssl", "skipverify") | ("sslaccept", "acceptinvalidcerts") => tls.set_mode(&key, "required")?,
            ("ssl", r#"{"rejectunauthorized":false}"#) => tls.set_mode(&key, "required")?,
            ("sslaccept", "strict") | ("ssl", "{}" | r#"{"rejectunauthorized":true}"#) => {
                tls.set_mode(&key, "verifyfull")?
            }
            ("tls", "preferred") => tls.set_mode(&key, "preferred")?,
            // MySQL's Connector/J checks nothing unless it is told to. MariaDB's checks all.
            ("usessl", _) if !scheme.contains("mariadb") => tls.encrypts = Some(flag()?),
            ("tls" | "ssl" | "usessl", _) => {
                tls.encrypts = Some(flag()?);
                tls.checks_name = tls.checks_name.or(tls.encrypts.filter(|is_on| *is_on));
            }
            ("requiressl", _) => tls.encrypts = tls.encrypts.or(flag()?.then_some(true)),
            ("ssldisabled", _) => tls.encrypts = flag()?.then_some(false).or(tls.encrypts),
            ("verifyservercertificate" | "sslverifycert", _) => tls.checks_ca = Some(flag()?),
            ("trustservercertificate", _) => tls.checks_ca = Some(!flag()?),
            ("sslverify" | "sslverifyservercert", _) => {
                (tls.checks_ca, tls.checks_name) = (Some(flag()?), Some(flag()?))
            }
            ("sslverifyidentity" | "sslcheckhostname", _) => tls.checks_name = Some(flag()?),
            ("disablesslhostnameverification", _) => {
                (tls.checks_ca, tls.checks_name) = (tls.checks_ca.or(Some(true)), Some(!flag()?))
            }
            _ => rename(&key),
        }
    }
    let has_ca = pairs.iter().any(|(key, _)| key == "ssl_ca");
    let mode = tls.into_mode(has_ca)?;
    // With a CA beside it, `required` would check that.
    pairs.retain(|(key, _)| key != "ssl_ca" || mode.as_deref() != Some("unverified"));
    pairs.extend(mode.map(|mode| ("ssl_mode".into(), mode.replace("unverified", "required"))));
    Ok(pairs)
}

impl Wishes {
    fn set_mode(&mut self, key: &str, mode: &str) -> Result<(), Invalid> {
        let ours = match mode {
            "disabled" | "disable" | "none" | "false" => "disabled",
            "preferred" | "prefer" | "allow" => "preferred",
            "required" | "require" if plain(key) == "sslmode" => "required",
            "required" | "trust" => "unverified",
            "verifyca" => "verify_ca",
            "verifyidentity" | "verifyfull" => "verify_identity",
            _ => {
                return Err(invalid!(
                    "{key} in the URL must be disabled, preferred, required, verify_ca or verify_identity"
                ));
            }
        };
        match self.mode.replace(ours.into()) {
            Some(earlier) if earlier != ours => Err(invalid!("{key} in the URL contradicts another TLS setting")),
            _ => Ok(()),
        }
    }

    fn into_mode(self, has_ca: bool) -> Result<Option<String>, Invalid> {
        if let Some(mode) = self.mode {
            let agrees = self.encrypts.is_none_or(|encrypts| encrypts == (mode != "disabled"));
            return agrees
                .then_some(Some(mode))
                .ok_or_else(|| invalid!("the URL's TLS settings contradict each other"));
        }
        Ok(match (self.encrypts, self.checks_ca, self.checks_name) {
            (Some(false), ..) => Some("disabled"),
            (None, None | Some(false), None | Some(false)) if !has_ca => None,
            (_, Some(false), _) => Some("unverified"),
            (_, _, Some(true)) => Some("verify_identity"),
            (_, Some(true), _) => Some("verify_ca"),
            (None, None, None) => None,
            _ => Some("required"),
        }
        .map(String::from))
    }
}

fn plain(word: &str) -> String {
    word.to_ascii_lowercase().replace(['_', '-', ' '], "")
}
