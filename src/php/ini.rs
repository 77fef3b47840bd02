//! The settings in php.ini. They are read at each use, as FPM applies a pool's after start-up.

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ext_php_rs::flags::IniEntryPermission;
use ext_php_rs::zend::IniEntryDef;
use once_cell::sync::Lazy;

use super::zend::{directives, engine};
use super::{fpm_config, log};
use crate::config::per_host::PerHost;
use crate::config::{self, Environment, Invalid, POOL_OPTIONS, Value};
use crate::stats::log::{Line, one_line};
use crate::sys::scope::{PerStartup, PerThread, Visit};

const DEBIAN_SOCKET: &str = "/var/run/mysqld/mysqld.sock";

/// `rustpool.max` where threads share a pool: the most that it can be. Their number already bounds the requests, and
/// with a lower default some would wait where the stock driver would connect.
const MAX_WITH_THREADS: &CStr = c"10000";

/// The settings that are no option of a pool, with their defaults.
const OWN: [(&str, &CStr); 6] = [
    ("takeover", c"0"),
    ("mysqli", c"1"),
    ("max", c"32"),
    ("per_host", c""),
    ("idle_pools", c"8"),
    ("shared_dir", c"/dev/shm"),
];

static OPTION_SETTINGS: Lazy<[String; POOL_OPTIONS.len()]> =
    Lazy::new(|| POOL_OPTIONS.map(|key| format!("rustpool.{key}")));

/// Our lines of php.ini.
static LINES: PerStartup<Vec<(String, Value)>> = PerStartup::new();

pub fn register(module: i32) {
    let is_ours = |(name, _): &(String, Value)| name.to_ascii_lowercase().starts_with("rustpool.");
    LINES.set(directives::lines().into_iter().filter(is_ours).collect());
    // No value stands for the option's default; an empty one is php.ini's `off`.
    let with_default = |(key, default)| {
        (key, Some(if key == "max" && engine::is_threaded_server() { MAX_WITH_THREADS } else { default }))
    };
    let all = OWN.map(with_default).into_iter().chain(POOL_OPTIONS.map(|key| (key, None)));
    let define = |(key, default): (&str, Option<&'static CStr>)| {
        let permission = if key == "shared_dir" { IniEntryPermission::System } else { IniEntryPermission::All };
        // The engine would read a list as if it were a string, and crash.
        let name = Some(format!("rustpool.{key}")).filter(|name| list(name).is_none())?;
        let name: &CStr = Box::leak(CString::new(name).expect("no NUL").into());
        let definition = IniEntryDef::new(name, default.unwrap_or_default(), permission);
        Some(IniEntryDef { value: default.map_or(std::ptr::null(), CStr::as_ptr), ..definition })
    };
    directives::register(all.filter_map(define).collect(), module, report_later_value);
}

fn list(name: &str) -> Option<Value> {
    LINES.get().iter().find(|line| line.0 == name && matches!(line.1, Value::List(_))).map(|line| line.1.clone())
}

/// A bad value is reported and kept, so that its use fails and no default takes its place.
pub fn report_bad_lines() {
    for (name, value) in LINES.get().iter() {
        let Err(Invalid(complaint)) = check(name, value.clone()) else { continue };
        // Pools can work without it, so a script's output must stay as it is.
        if name == "rustpool.shared_dir" {
            log::write(Line::new(format!("RustPool: {complaint}"), true));
        } else if check_name(name).is_ok() {
            directives::warn(&one_line(&format!("{complaint}. Connections that need it will fail")));
        } else {
            directives::warn(&one_line(&complaint));
        }
    }
    for (name, path) in fpm_config::names_of_ours() {
        if let Err(Invalid(complaint)) = check_name(&name) {
            directives::warn(&one_line(&format!("{}: {complaint}", path.display())));
        }
    }
    let min_idle = directives::get("rustpool.min_idle").map(|text| Value::Text(text).integer());
    if let Some(max) = max().ok().filter(|max| min_idle > Some(*max)) {
        directives::warn(&format!("rustpool.min_idle must not be above rustpool.max ({max})"));
    }
}

fn report_later_value(name: &str, text: &[u8]) {
    // Some come anew with each request.
    if let Err(Invalid(complaint)) = check(name, Value::Text(text.into())) {
        log::write_once(&complaint, || Line::new(format!("RustPool: {complaint}"), false));
    }
}

/// Gives what follows `rustpool.`.
fn check_name(name: &str) -> Result<&str, Invalid> {
    let known = [&OWN.map(|(key, _)| key)[..], &POOL_OPTIONS].concat();
    let key = name.strip_prefix("rustpool.").filter(|key| known.contains(key));
    key.ok_or_else(|| Invalid(format!("{name} is not a setting; after \"rustpool.\" come {}", known.join(", "))))
}

fn check(name: &str, value: Value) -> Result<(), Invalid> {
    let key = check_name(name)?;
    let must_be = |allowed| Invalid(format!("{name} must be {allowed}"));
    match (key, value) {
        ("takeover" | "mysqli", Value::Text(text)) => read_switch(name, text).map(drop),
        ("max", Value::Text(text)) => read_max(text).map(drop),
        ("idle_pools", Value::Text(text)) => read_idle_pools(text).map(drop),
        ("per_host", value) => PerHost::parse(&per_host_text(value), check_for_host).map(drop),
        ("shared_dir", Value::Text(text)) if Path::new(OsStr::from_bytes(&text)).is_dir() => Ok(()),
        ("shared_dir", _) => Err(must_be("a directory that exists".into())),
        (key, Value::Text(text)) => config::check_option(key, &option_value(key, text)).map_err(must_be),
        ("init" | "replicas", list) => config::check_option(key, &list).map_err(must_be),
        _ => Err(must_be("one value, not a list".into())),
    }
}

/// For an option in `rustpool.per_host`.
fn check_for_host(key: &str, text: &[u8]) -> Result<(), Invalid> {
    let known = [&["takeover", "max"][..], &POOL_OPTIONS].concat();
    if known.contains(&key) {
        return check(&format!("rustpool.{key}"), Value::Text(text.into()))
            .map_err(|Invalid(why)| Invalid(why.replacen("rustpool.", "", 1)));
    }
    // Anything but a word may be a piece of a password.
    let is_word = key.len() <= 32 && key.chars().all(|letter| letter.is_ascii_alphabetic() || "_-".contains(letter));
    let shown = if is_word { format!("{key:?}") } else { "a key".into() };
    Err(Invalid(format!("{shown} is not an option here; those are {}", known.join(", "))))
}

/// Lines that are written as `rustpool.per_host[]` add up.
fn per_host_text(value: Value) -> Vec<u8> {
    match value {
        Value::List(lines) => lines.iter().filter_map(Value::bytes).collect::<Vec<_>>().join(&b' '),
        value => value.bytes().filter(|text| !is_off(text)).unwrap_or_default(),
    }
}

/// `None` if it has no entry.
pub fn per_host() -> Result<Option<Rc<PerHost>>, Invalid> {
    const NAME: &str = "rustpool.per_host";
    thread_local! {
        static LAST: PerThread<(Vec<u8>, Rc<PerHost>)> = const { PerThread::new() };
    }
    let text = directives::get(NAME).map(Value::Text).or_else(|| list(NAME)).map(per_host_text).unwrap_or_default();
    if text.is_empty() {
        return Ok(None);
    }
    LAST.visit(|(last_text, parsed)| {
        if *last_text != text {
            *parsed = PerHost::parse(&text, check_for_host)?.into();
            *last_text = text;
        }
        Ok(Some(parsed.clone()))
    })
}

/// Whether it is on for any server.
pub fn takeover() -> Result<bool, Invalid> {
    if switch("rustpool.takeover")? {
        return Ok(true);
    }
    let turns_on = |(key, text): &(String, Vec<u8>)| key == "takeover" && Value::Text(text.clone()).flag() == Ok(true);
    Ok(per_host()?.is_some_and(|per_host| per_host.entries().flatten().any(turns_on)))
}

/// Whether the takeover is on, and covers mysqli.
pub fn mysqli() -> Result<bool, Invalid> {
    let is_wanted = switch("rustpool.mysqli");
    if is_wanted == Ok(false) || !takeover()? {
        return Ok(false);
    }
    is_wanted
}

pub fn switch(name: &str) -> Result<bool, Invalid> {
    read_switch(name, directives::get(name).unwrap_or_default())
}

pub fn read_switch(name: &str, text: Vec<u8>) -> Result<bool, Invalid> {
    Value::Text(text).flag().map_err(|allowed| Invalid(format!("{name} must be {allowed}")))
}

pub fn max() -> Result<i64, Invalid> {
    read_max(directives::get("rustpool.max").unwrap_or_default())
}

pub fn read_max(text: Vec<u8>) -> Result<i64, Invalid> {
    let max = Value::Text(text).count(1..=config::MAX_CONNECTIONS as usize);
    max.map(|max| max as i64).map_err(|allowed| Invalid(format!("rustpool.max must be {allowed}")))
}

/// `None` for no limit.
pub fn idle_pools() -> Result<Option<usize>, Invalid> {
    read_idle_pools(directives::get("rustpool.idle_pools").unwrap_or_default())
}

fn read_idle_pools(text: Vec<u8>) -> Result<Option<usize>, Invalid> {
    let limit = (!is_off(&text)).then(|| Value::Text(text).count(1..=config::MAX_CONNECTIONS as usize));
    limit.transpose().map_err(|allowed| Invalid(format!("rustpool.idle_pools must be {allowed}, or off")))
}

pub fn option_value(key: &str, text: Vec<u8>) -> Value {
    match key {
        _ if !is_off(&text) => Value::Text(text),
        "ping_on_return" | "writable" | "balance" | "multiplex" | "audit" => Value::Bool(false),
        "statement_cache" | "min_idle" => Value::Int(0),
        _ => Value::Null,
    }
}

fn is_off(text: &[u8]) -> bool {
    ["", "off", "null", "none"].iter().any(|word| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

/// The options of the takeover's pools. `read_timeout` is a link's own, in the place of mysqlnd's setting.
pub fn options(read_timeout: Option<i64>) -> Vec<(Cow<'static, str>, Value)> {
    let read = |(key, setting): (&'static str, &String)| {
        Some((key.into(), directives::get(setting).map(|text| option_value(key, text)).or_else(|| list(setting))?))
    };
    // Ours come last, and so win.
    mysqlnd_options(read_timeout).chain(POOL_OPTIONS.into_iter().zip(OPTION_SETTINGS.iter()).filter_map(read)).collect()
}

/// The settings of mysqlnd that change what pdo_mysql does.
fn mysqlnd_options(read_timeout: Option<i64>) -> impl Iterator<Item = (Cow<'static, str>, Value)> {
    const TIMEOUT: &str = "mysqlnd.net_read_timeout";
    let seconds = |name| foreign(name).map(|text| Value::Text(text).integer());
    let timeout = read_timeout
        .or_else(|| seconds(TIMEOUT))
        .and_then(|count| if count == 0 { seconds("default_socket_timeout") } else { Some(count) });
    // Its default is a day, which is not worth a call to poll before each read.
    let timeout = timeout.filter(|count| (1..86_400).contains(count)).map(|count| (TIMEOUT.into(), Value::Int(count)));
    let key = foreign("mysqlnd.sha256_server_public_key");
    timeout.into_iter().chain(key.map(|path| ("PDO::MYSQL_ATTR_SERVER_PUBLIC_KEY".into(), Value::Text(path))))
}

/// A setting of another extension, which need not be loaded.
fn foreign(name: &str) -> Option<Vec<u8>> {
    directives::get(name).or_else(|| directives::line(name.as_bytes())).filter(|text| !text.is_empty())
}

pub fn shared_dir() -> PathBuf {
    OsString::from_vec(directives::get("rustpool.shared_dir").unwrap_or_default()).into()
}

pub fn default_socket() -> String {
    let socket = foreign("pdo_mysql.default_socket");
    socket.map_or(DEBIAN_SOCKET.into(), |path| String::from_utf8_lossy(&path).into_owned())
}

pub fn environment() -> Environment {
    let path = |name| directives::get(name).filter(|path| !path.is_empty()).map(|path| OsString::from_vec(path).into());
    let (default_ca, default_ca_directory) = (path("openssl.cafile"), path("openssl.capath"));
    Environment {
        default_socket: default_socket(),
        default_ca,
        default_ca_directory,
        shared_dir: shared_dir(),
        working_directory: Some(engine::working_directory),
    }
}
