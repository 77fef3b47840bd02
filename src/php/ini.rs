//! The settings in php.ini. They are read at each use, as FPM applies a pool's after start-up.

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsString, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use ext_php_rs::ffi::zend_ini_entry;
use ext_php_rs::flags::IniEntryPermission;
use ext_php_rs::types::ZendStr;
use ext_php_rs::zend::IniEntryDef;
use once_cell::sync::Lazy;

use super::zend::engine;
use crate::config::{Environment, Invalid, POOL_OPTIONS, Value};

const DEBIAN_SOCKET: &str = "/var/run/mysqld/mysqld.sock";

static OPTION_SETTINGS: Lazy<[String; POOL_OPTIONS.len()]> =
    Lazy::new(|| POOL_OPTIONS.map(|key| format!("rustpool.{key}")));

pub fn register(module: i32) {
    let mut entries = vec![
        IniEntryDef::new(c"rustpool.takeover", c"0", IniEntryPermission::All),
        IniEntryDef::new(c"rustpool.max", c"32", IniEntryPermission::All),
        IniEntryDef::new(c"rustpool.idle_pools", c"8", IniEntryPermission::All),
        IniEntryDef::new(c"rustpool.shared_dir", c"/dev/shm", IniEntryPermission::System),
    ];
    for name in OPTION_SETTINGS.iter() {
        let name: &CStr = Box::leak(CString::new(name.as_str()).expect("no NUL").into());
        // No value stands for the option's default; an empty one is php.ini's `off`.
        entries.push(IniEntryDef { value: std::ptr::null(), ..IniEntryDef::new(name, c"", IniEntryPermission::All) });
    }
    entries.iter_mut().for_each(|entry| entry.on_modify = Some(accept));
    entries.push(IniEntryDef::end());
    IniEntryDef::register(entries.leak(), module);
}

/// Without a handler, `ini_restore()` does nothing. Values are checked where they are used.
extern "C" fn accept(
    _: *mut zend_ini_entry,
    _: *mut ZendStr,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    _: c_int,
) -> c_int {
    0
}

pub fn takeover() -> Result<bool, Invalid> {
    let setting = Value::Text(engine::ini("rustpool.takeover").unwrap_or_default());
    setting.flag().map_err(|allowed| Invalid(format!("rustpool.takeover must be {allowed}")))
}

pub fn max() -> Result<i64, Invalid> {
    let setting = Value::Text(engine::ini("rustpool.max").unwrap_or_default());
    let max = setting.count(1..=crate::config::MAX_CONNECTIONS as usize);
    max.map(|max| max as i64).map_err(|allowed| Invalid(format!("rustpool.max must be {allowed}")))
}

/// `None` for no limit.
pub fn idle_pools() -> Result<Option<usize>, Invalid> {
    let Some(text) = engine::ini("rustpool.idle_pools").filter(|text| !is_off(text)) else { return Ok(None) };
    let limit = Value::Text(text).count(1..=crate::config::MAX_CONNECTIONS as usize);
    limit.map(Some).map_err(|allowed| Invalid(format!("rustpool.idle_pools must be {allowed}, or off")))
}

fn is_off(text: &[u8]) -> bool {
    ["", "off", "null", "none"].iter().any(|word| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

/// The options of the takeover's pools.
pub fn options() -> Vec<(Cow<'static, str>, Value)> {
    let read = |(key, setting): (&'static str, &String)| {
        let text = engine::ini(setting)?;
        let is_off = is_off(&text);
        let value = match key {
            "ping_on_return" | "writable" | "multiplex" if is_off => Value::Bool(false),
            "statement_cache" | "min_idle" if is_off => Value::Int(0),
            _ if is_off => Value::Null,
            _ => Value::Text(text),
        };
        Some((key.into(), value))
    };
    // Ours come last, and so win.
    mysqlnd_options().chain(POOL_OPTIONS.into_iter().zip(OPTION_SETTINGS.iter()).filter_map(read)).collect()
}

/// The settings of mysqlnd that change what pdo_mysql does.
fn mysqlnd_options() -> impl Iterator<Item = (Cow<'static, str>, Value)> {
    const TIMEOUT: &str = "mysqlnd.net_read_timeout";
    let seconds = |name| foreign(name).map(|text| Value::Text(text).integer());
    let timeout =
        seconds(TIMEOUT).and_then(|count| if count == 0 { seconds("default_socket_timeout") } else { Some(count) });
    // Its default is a day, which is not worth a call to poll before each read.
    let timeout = timeout.filter(|count| (1..86_400).contains(count)).map(|count| (TIMEOUT.into(), Value::Int(count)));
    let key = foreign("mysqlnd.sha256_server_public_key");
    timeout.into_iter().chain(key.map(|path| ("PDO::MYSQL_ATTR_SERVER_PUBLIC_KEY".into(), Value::Text(path))))
}

/// A setting of another extension, which need not be loaded.
fn foreign(name: &str) -> Option<Vec<u8>> {
    engine::ini(name).or_else(|| engine::ini_line(name.as_bytes())).filter(|text| !text.is_empty())
}

pub fn shared_dir() -> PathBuf {
    OsString::from_vec(engine::ini("rustpool.shared_dir").unwrap_or_default()).into()
}

pub fn environment() -> Environment {
    let socket = foreign("pdo_mysql.default_socket");
    let default_socket = socket.map_or(DEBIAN_SOCKET.into(), |path| String::from_utf8_lossy(&path).into_owned());
    let path = |name| engine::ini(name).filter(|path| !path.is_empty()).map(|path| OsString::from_vec(path).into());
    let (default_ca, default_ca_directory) = (path("openssl.cafile"), path("openssl.capath"));
    Environment { default_socket, default_ca, default_ca_directory, shared_dir: shared_dir() }
}
