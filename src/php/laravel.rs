//! Laravel's stock configuration passes `MYSQL_ATTR_SSL_CA` on only if pdo_mysql is loaded. Without it, the takeover
//! finds the variable itself, so that the connection is not left in plain text.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;

use super::errors;
use super::zend::{Php, call_method, call_static, class, engine};

const VARIABLE: &str = "MYSQL_ATTR_SSL_CA";
/// Laravel's words for "not set".
const UNSET: [&[u8]; 7] = [b"", b"null", b"(null)", b"false", b"(false)", b"empty", b"(empty)"];

pub fn ssl_ca() -> Php<Option<Vec<u8>>> {
    let value = match engine::environment_variable(VARIABLE) {
        Some(value) => Some(value),
        // With a cached configuration, Laravel does not load the file into the environment.
        None => environment_file()?.and_then(|text| assigned_value(&text)),
    };
    Ok(value.filter(|value| !UNSET.iter().any(|word| value.eq_ignore_ascii_case(word))))
}

/// The content of the running application's `.env`.
fn environment_file() -> Php<Option<Vec<u8>>> {
    let Some(class) = class::find("illuminate\\foundation\\application") else { return Ok(None) };
    let application = call_static(class, "getinstance", &[])?;
    if !application.object().is_some_and(|object| object.instance_of(class)) {
        return Ok(None);
    }
    let path = call_method(&application, "environmentfilepath", &[])?;
    let Some(path) = path.zend_str().map(|path| OsStr::from_bytes(path.as_bytes())) else { return Ok(None) };
    let of_stage =
        engine::environment_variable("APP_ENV").map(|stage| [path, OsStr::from_bytes(&stage)].join(OsStr::new(".")));
    for path in of_stage.as_deref().into_iter().chain([path]) {
        match fs::read(path) {
            Ok(text) => return Ok(Some(text)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => {
                return Err(errors::failure(&format!(
                    "RustPool cannot tell whether {} asks for TLS: {error}; set {VARIABLE} in the environment, \
                     to the CA's path or to null",
                    path.display()
                )));
            }
        }
    }
    Ok(None)
}

/// Of the last assignment. A `${NAME}` stays as it is, and so ends in an error about a missing file.
fn assigned_value(text: &[u8]) -> Option<Vec<u8>> {
    let value = text.rsplit(|byte| *byte == b'\n').find_map(|line| {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        let line = line.strip_prefix(b"export").unwrap_or(line).trim_ascii();
        line.strip_prefix(VARIABLE.as_bytes())?.trim_ascii().strip_prefix(b"=")
    })?;
    let value = match value.trim_ascii() {
        [quote @ (b'"' | b'\''), rest @ ..] => rest.split(|byte| byte == quote).next()?,
        bare => bare.split(|byte| *byte == b'#').next()?.trim_ascii(),
    };
    Some(value.to_vec())
}
