//! The engine's side of the settings in php.ini.

use std::ffi::{CString, c_int, c_void};
use std::ptr;

use ext_php_rs::error::php_error;
use ext_php_rs::ffi::zend_ini_entry;
use ext_php_rs::flags::ErrorType;
use ext_php_rs::types::{ZendStr, Zval};
use ext_php_rs::zend::IniEntryDef;

use super::bindings::{self, ZEND_INI_STAGE_ACTIVATE, ZEND_INI_STAGE_HTACCESS};
use super::class::find_pointer;
use super::{copy_c_string, entries};
use crate::config::Value;
use crate::sys::scope::PerStartup;

/// Gets a setting's name and new value.
type Watcher = fn(&str, &[u8]);

static WATCHER: PerStartup<Watcher> = PerStartup::new();

/// `watcher` sees the values that the server's configuration gives after start-up, as those of an FPM pool.
pub fn register(mut definitions: Vec<IniEntryDef>, module: c_int, watcher: Watcher) {
    WATCHER.set(watcher);
    // Without a handler, `ini_restore()` would do nothing.
    definitions.iter_mut().for_each(|definition| definition.on_modify = Some(accept));
    definitions.push(IniEntryDef::end());
    IniEntryDef::register(definitions.leak(), module);
}

unsafe extern "C" fn accept(
    entry: *mut zend_ini_entry,
    value: *mut ZendStr,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    stage: c_int,
) -> c_int {
    // SAFETY: the engine passes a registered entry, which has a name, and null or a string that outlives the call.
    let (name, value) = unsafe { (&*(*entry).name, value.as_ref()) };
    if let (Some(value), ZEND_INI_STAGE_ACTIVATE | ZEND_INI_STAGE_HTACCESS) = (value, stage as u32) {
        let watch = || WATCHER.get()(&String::from_utf8_lossy(name.as_bytes()), value.as_bytes());
        let _reported_by_the_hook = std::panic::catch_unwind(std::panic::AssertUnwindSafe(watch));
    }
    0
}

/// The value of a registered setting, if it has one.
pub fn get(name: &str) -> Option<Vec<u8>> {
    // SAFETY: the answer is null or a C string, which is copied before the setting can change.
    unsafe { copy_c_string(bindings::zend_ini_string_ex(name.as_ptr().cast(), name.len(), 0, ptr::null_mut())) }
}

/// Keeps the text that a setting has been given in this request alive, if it is changed again.
pub fn hold(name: &str) -> Option<Zval> {
    let mut held = Zval::new();
    // SAFETY: the table holds pointers to entries. The new hold on the string becomes the value's.
    unsafe {
        let entry = &*find_pointer::<zend_ini_entry>(&*(*super::engine::globals()).ini_directives, name)?;
        let text = entry
            .value
            .as_mut()
            .filter(|text| text.gc.u.type_info & (bindings::GC_IMMUTABLE | bindings::GC_PERSISTENT) == 0)?;
        text.gc.refcount += 1;
        held.set_zend_string(ext_php_rs::boxed::ZBox::from_raw(text));
    }
    Some(held)
}

/// A line of php.ini, whether or not any extension registered it.
pub fn line(name: &[u8]) -> Option<Vec<u8>> {
    let (name, mut value) = (CString::new(name).ok()?, ptr::null_mut());
    // SAFETY: the answer is null or a C string that lives until the engine shuts down.
    unsafe {
        bindings::cfg_get_string(name.as_ptr(), &mut value);
        copy_c_string(value)
    }
}

/// All lines of php.ini. Those written as `name[]` make a list.
pub fn lines() -> Vec<(String, Value)> {
    // SAFETY: the table is filled before modules start, and stays as it is until the engine shuts down.
    let table = unsafe { &*bindings::php_ini_get_configuration_hash() };
    let text = |value: &Zval| value.zend_str().map_or(Value::Other, |text| Value::Text(text.as_bytes().into()));
    let line = |(name, value): (Zval, &Zval)| {
        let list = value.array().map(|items| Value::List(entries(items).map(|(_, item)| text(item)).collect()));
        Some((String::from_utf8_lossy(name.zend_str()?.as_bytes()).into_owned(), list.unwrap_or_else(|| text(value))))
    };
    entries(table).filter_map(line).collect()
}

/// At start-up, whatever `log_errors` says.
pub fn warn(message: &str) {
    // FPM shows no warning of that time if `display_errors` is on and `log_errors` off, as they are with no php.ini.
    if super::engine::is_fpm() {
        super::engine::log(&format!("RustPool: {message}"));
    } else {
        php_error(&ErrorType::CoreWarning, message);
    }
}
