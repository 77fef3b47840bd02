//! The module entry and PHP's lifecycle hooks.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::panic::catch_unwind;
use std::ptr;

use ext_php_rs::builders::ModuleBuilder;
use ext_php_rs::ffi;
use ext_php_rs::zend::ModuleEntry;

use super::zend::Kept;
use super::zend::bindings::{self, MODULE_DEP_OPTIONAL, MODULE_DEP_REQUIRED, zend_module_dep};
use super::{coroutine, errors, ini, leaks, parallel, pdo, persistent, pool_class, semaphore_class, takeover};
use crate::pool::{Lease, registry};
use crate::sys::reclaim::FramesGone;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The engine starts these before us, whatever the order in php.ini.
const DEPENDENCIES: &[zend_module_dep] = &[
    dependency(c"pdo", MODULE_DEP_REQUIRED),
    dependency(c"pdo_mysql", MODULE_DEP_OPTIONAL),
    dependency(c"swoole", MODULE_DEP_OPTIONAL),
    dependency(c"Swow", MODULE_DEP_OPTIONAL),
    zend_module_dep { name: ptr::null(), ..dependency(c"", 0) },
];

const fn dependency(name: &'static CStr, kind: u32) -> zend_module_dep {
    zend_module_dep { name: name.as_ptr(), rel: ptr::null(), version: ptr::null(), type_: kind as u8 }
}

#[unsafe(no_mangle)]
extern "C" fn get_module() -> *mut ModuleEntry {
    let builder = ModuleBuilder::new("rustpool", VERSION)
        .startup_function(minit)
        .shutdown_function(mshutdown)
        .request_startup_function(rinit)
        .request_shutdown_function(rshutdown)
        .post_deactivate_function(post_deactivate)
        .info_function(minfo);
    let (mut entry, _, strings): (ModuleEntry, _, _) = builder.try_into().expect("the name and version are plain text");
    std::mem::forget(strings);
    entry.deps = DEPENDENCIES.as_ptr().cast();
    Box::into_raw(entry.into())
}

fn status(hook: impl FnOnce() + std::panic::UnwindSafe) -> c_int {
    catch_unwind(hook).map_or(-1, |()| 0)
}

/// Starts no thread and opens no file: FPM's master forks after this.
extern "C" fn minit(_: c_int, module: c_int) -> c_int {
    status(|| {
        ini::register(module);
        errors::register();
        coroutine::register();
        pdo::register();
        pool_class::register();
        semaphore_class::register();
        takeover::register();
        persistent::register();
        leaks::start();
    })
}

extern "C" fn mshutdown(_: c_int, module: c_int) -> c_int {
    // SAFETY: the settings are this module's, and no request is running.
    unsafe { bindings::zend_unregister_ini_entries(module) };
    status(registry::shut_down)
}

extern "C" fn rinit(_: c_int, _: c_int) -> c_int {
    status(takeover::start_request)
}

extern "C" fn rshutdown(_: c_int, _: c_int) -> c_int {
    status(|| {
        leaks::report();
        persistent::forget_ended();
    })
}

extern "C" fn post_deactivate() -> c_int {
    status(|| {
        Kept::end_request();
        parallel::end_request();
        coroutine::end_request();
        // SAFETY: the engine has freed the request's objects and stacks, so none of its frames can run.
        Lease::sweep(&unsafe { FramesGone::assume() });
        persistent::end_request();
        crate::db::forget_buffered_bytes();
    })
}

unsafe extern "C" fn minfo(module: *mut ModuleEntry) {
    let version = std::ffi::CString::new(VERSION).unwrap_or_default();
    let client = std::ffi::CString::new(pdo::CLIENT_VERSION).unwrap_or_default();
    // SAFETY: each row has as many C strings as it says, and the module is the engine's own entry.
    unsafe {
        ffi::php_info_print_table_start();
        ffi::php_info_print_table_row(2, c"RustPool".as_ptr(), c"enabled".as_ptr());
        ffi::php_info_print_table_row(2, c"Version".as_ptr(), version.as_ptr());
        if ini::takeover() == Ok(true) {
            ffi::php_info_print_table_row(2, c"PDO Driver for MySQL".as_ptr(), c"enabled".as_ptr());
            ffi::php_info_print_table_row(2, c"Client API version".as_ptr(), client.as_ptr());
        }
        ffi::php_info_print_table_end();
        bindings::display_ini_entries(module);
    }
}
