//! What mysqlnd and mysqli export. It is looked up at start-up, so that we load without them.

use std::ffi::{CStr, CString, c_char, c_uint};

use ext_php_rs::ffi::zend_module_entry;

use crate::conn::Error;
use crate::php::zend::bindings::{
    MYSQLND_CHARSET, MYSQLND_CONN_DATA, MYSQLND_ERROR_INFO, MYSQLND_STATS, st_mysqlnd_allocator_methods,
    st_mysqlnd_plugin_methods_xetters, zend_mysqli_globals,
};
use crate::php::zend::class;
use crate::sys::scope::PerStartup;

/// mysqlnd's side of a link.
pub type Conn = *mut MYSQLND_CONN_DATA;

/// All of it lives until the engine shuts down.
pub struct Library {
    pub mysqli: *mut zend_module_entry,
    pub tables: *mut st_mysqlnd_plugin_methods_xetters,
    pub allocator: *mut st_mysqlnd_allocator_methods,
    pub global_stats: *mut *mut MYSQLND_STATS,
    pub charset_by_number: unsafe extern "C" fn(c_uint) -> *const MYSQLND_CHARSET,
    pub charset_by_name: unsafe extern "C" fn(*const c_char) -> *const MYSQLND_CHARSET,
}

// SAFETY: it points to what all of PHP's threads share. Only the statistics change after start-up, under their lock.
unsafe impl Sync for Library {}

static LIBRARY: PerStartup<Library> = PerStartup::new();

/// False without mysqli.
pub fn find() -> bool {
    // SAFETY: each type is that of the symbol in mysqlnd's headers.
    let find = || unsafe {
        Some(Library {
            mysqli: class::extension("mysqli")?,
            tables: symbol(c"mysqlnd_plugin_methods_xetters")?,
            allocator: symbol(c"mysqlnd_allocator")?,
            global_stats: symbol(c"mysqlnd_global_stats")?,
            charset_by_number: symbol(c"mysqlnd_find_charset_nr")?,
            charset_by_name: symbol(c"mysqlnd_find_charset_name")?,
        })
    };
    find().map(|library| LIBRARY.set(library)).is_some()
}

pub fn get() -> &'static Library {
    LIBRARY.get()
}

/// Those of this thread.
pub fn mysqli_globals() -> *mut zend_mysqli_globals {
    // SAFETY: mysqli is loaded, and so has globals for each thread of PHP's.
    unsafe {
        #[cfg(zts)]
        let globals = crate::php::zend::bindings::ts_resource_ex(*(*get().mysqli).globals_id_ptr, std::ptr::null_mut());
        #[cfg(not(zts))]
        let globals = (*get().mysqli).globals_ptr;
        globals.cast()
    }
}

/// # Safety
/// `stats` must be null, a connection's or the process's.
#[inline]
pub unsafe fn add_to_statistic(stats: *mut MYSQLND_STATS, statistic: u32, amount: usize) {
    if stats.is_null() {
        return;
    }
    // SAFETY: it has a value for each statistic. With threads, mysqlnd changes those under this lock.
    unsafe {
        #[cfg(zts)]
        crate::php::zend::bindings::tsrm_mutex_lock((*stats).LOCK_access);
        *(*stats).values.add(statistic as usize) += amount as u64;
        #[cfg(zts)]
        crate::php::zend::bindings::tsrm_mutex_unlock((*stats).LOCK_access);
    }
}

/// # Safety
/// `T` must be a pointer to the symbol's type.
unsafe fn symbol<T>(name: &CStr) -> Option<T> {
    // SAFETY: PHP loads extensions into the global scope, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if address.is_null() { None } else { Some(std::mem::transmute_copy(&address)) }
    }
}

/// Up to its first NUL.
pub fn c_string(text: &[u8]) -> CString {
    CString::new(text.split(|byte| *byte == 0).next().unwrap_or_default()).expect("it has no NUL")
}

/// Leaves an error for mysqli to report, or with `None`, clears the last one.
///
/// # Safety
/// `info` must be a connection's.
pub unsafe fn set_error(info: *mut MYSQLND_ERROR_INFO, error: Option<&Error>) {
    let (code, state, message) = error.map_or((0, &[][..], &[][..]), |it| (it.code, &it.state, &it.message));
    let (state, message) = (c_string(state), c_string(message));
    // SAFETY: a connection always has its error's methods, which copy the strings.
    unsafe {
        (*(*info).m).set_client_error.expect("part of mysqlnd")(info, code.into(), state.as_ptr(), message.as_ptr());
    }
}
