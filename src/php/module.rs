//! The module entry and PHP's lifecycle hooks.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int};
use std::panic::catch_unwind;
use std::ptr;

use ext_php_rs::builders::ModuleBuilder;
use ext_php_rs::ffi;
use ext_php_rs::zend::ModuleEntry;

use super::zend::bindings::{self, MODULE_DEP_OPTIONAL, MODULE_DEP_REQUIRED, zend_module_dep};
use super::zend::{Kept, engine, response, thread};
use super::{coroutine, errors, info, ini, log, parallel, pdo, persistent, pool_class, semaphore_class, takeover};
use crate::client::{self, Lease, registry};
use crate::conn::infile::{self, Files};
use crate::sys::reclaim::FramesGone;
use crate::sys::scope;

/// The engine starts these before us, whatever the order in php.ini.
const DEPENDENCIES: &[zend_module_dep] = &[
    dependency(c"pdo", MODULE_DEP_REQUIRED),
    dependency(c"pdo_mysql", MODULE_DEP_OPTIONAL),
    dependency(c"mysqli", MODULE_DEP_OPTIONAL),
    dependency(c"swoole", MODULE_DEP_OPTIONAL),
    dependency(c"Swow", MODULE_DEP_OPTIONAL),
    zend_module_dep { name: ptr::null(), ..dependency(c"", 0) },
];

const fn dependency(name: &'static CStr, kind: u32) -> zend_module_dep {
    zend_module_dep { name: name.as_ptr(), rel: ptr::null(), version: ptr::null(), type_: kind as u8 }
}

#[unsafe(no_mangle)]
extern "C" fn get_module() -> *mut ModuleEntry {
    let builder = ModuleBuilder::new("rustpool", info::VERSION)
        .startup_function(minit)
        .shutdown_function(mshutdown)
        .request_startup_function(rinit)
        .request_shutdown_function(rshutdown)
        .post_deactivate_function(post_deactivate)
        .info_function(minfo)
        .globals(&thread::GLOBALS);
    let (mut entry, _, strings): (ModuleEntry, _, _) = builder.try_into().expect("the name and version are plain text");
    std::mem::forget(strings);
    entry.deps = DEPENDENCIES.as_ptr().cast();
    Box::into_raw(entry.into())
}

fn status(hook: impl FnOnce() + std::panic::UnwindSafe) -> c_int {
    catch_unwind(hook).map_or(-1, |()| 0)
}

/// Starts no thread and leaves no file open: the master of FPM or Apache forks after this.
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
        #[cfg(mysqli)]
        super::mysqli::register();
        response::afterwards(|| _ = status(client::write_postponed));
        crate::conn::note_tls_configuration();
        thread::at_end(end_thread);
        log::start();
        ini::report_bad_lines();
    })
}

extern "C" fn mshutdown(_: c_int, module: c_int) -> c_int {
    // SAFETY: the settings are this module's, and no request is running.
    unsafe { bindings::zend_unregister_ini_entries(module) };
    status(|| {
        log::flush();
        registry::shut_down();
    })
}

extern "C" fn rinit(_: c_int, _: c_int) -> c_int {
    status(|| {
        thread::enter();
        infile::allow_for_request(Files {
            working_directory: engine::working_directory,
            may_read: engine::open_basedir_allows,
        });
        log::flush();
    })
}

extern "C" fn rshutdown(_: c_int, _: c_int) -> c_int {
    status(|| {
        log::flush();
        persistent::forget_ended();
        coroutine::fibers::free_abandoned_stacks();
    })
}

extern "C" fn post_deactivate() -> c_int {
    status(|| {
        // SAFETY: the engine has freed the request's objects and stacks, so none of its frames can run.
        end_request(&unsafe { FramesGone::assume() });
        // A statement that was freed last may have left a line, and the thread's next request may be another site's.
        log::flush();
    })
}

/// Does not use the engine.
fn end_request(proof: &FramesGone) {
    Kept::end_request();
    parallel::end_request();
    coroutine::end_request();
    Lease::sweep(proof);
    #[cfg(mysqli)]
    super::mysqli::sweep(proof);
    scope::end_request();
}

fn end_thread() {
    let _reported_by_the_hook = status(|| {
        // After a fatal error in the engine's own shutdown, a thread may end without having ended its request.
        // SAFETY: the engine is freeing the thread's globals, without which none of its frames can run.
        end_request(&unsafe { FramesGone::assume() });
        client::write_postponed();
        log::end_thread();
        scope::end_thread();
    });
}

unsafe extern "C" fn minfo(module: *mut ModuleEntry) {
    print_table(None, &info::about());
    // SAFETY: the module is the engine's own entry.
    unsafe { bindings::display_ini_entries(module) };
    let pools = catch_unwind(info::pools).unwrap_or_default();
    if !pools.is_empty() {
        print_table(Some(info::POOL_HEADINGS), &pools);
    }
}

/// The engine escapes the cells of rows for HTML.
fn print_table(headings: Option<[&str; 2]>, rows: &[[impl AsRef<str>; 2]]) {
    let text = |cell: &str| CString::new(cell).unwrap_or_default();
    // SAFETY: each call gets as many C strings as it is told, and they outlive it.
    unsafe {
        ffi::php_info_print_table_start();
        if let Some([left, right]) = headings.map(|cells| cells.map(text)) {
            ffi::php_info_print_table_header(2, left.as_ptr(), right.as_ptr());
        }
        for [left, right] in rows {
            ffi::php_info_print_table_row(2, text(left.as_ref()).as_ptr(), text(right.as_ref()).as_ptr());
        }
        ffi::php_info_print_table_end();
    }
}
