//! The engine's state and services.

use std::ffi::{CStr, CString, OsStr};
use std::mem::offset_of;
use std::os::fd::{IntoRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use ext_php_rs::boxed::ZBox;
use ext_php_rs::ffi;
use ext_php_rs::types::{ZendStr, Zval};

use super::bindings;
use super::thrown::{Php, Thrown};
use super::value::copy_c_string;

pub fn globals() -> *mut ffi::zend_executor_globals {
    // SAFETY: on a thread of PHP's, this only works out an address.
    unsafe { ffi::ext_php_rs_executor_globals() }
}

/// Fails if an exception is pending.
pub fn check() -> Php<()> {
    // SAFETY: a plain read on PHP's thread.
    if unsafe { (*globals()).exception }.is_null() { Ok(()) } else { Err(Thrown) }
}

/// Runs destructors, which may throw.
pub fn collect_cycles() -> Php<()> {
    // SAFETY: the engine sets the pointer at start-up, and any internal function may call it.
    check().map(|()| unsafe { bindings::gc_collect_cycles.map(|collect| collect()) }).and_then(|_| check())
}

pub fn is_shutting_down() -> bool {
    // SAFETY: a plain read on PHP's thread.
    u32::from(unsafe { (*globals()).flags }) & bindings::EG_FLAGS_IN_SHUTDOWN != 0
}

fn sapi_name() -> &'static CStr {
    // SAFETY: the SAPI's entry is a static that is filled in before any module starts.
    unsafe { CStr::from_ptr((*ffi::ext_php_rs_sapi_module()).name) }
}

pub fn is_fpm() -> bool {
    sapi_name() == c"fpm-fcgi"
}

/// Whether several requests may run in this process at once. These SAPIs have one thread in any build.
pub fn is_threaded_server() -> bool {
    cfg!(zts) && ![c"cli", c"cli-server", c"fpm-fcgi", c"cgi-fcgi", c"litespeed", c"phpdbg"].contains(&sapi_name())
}

/// The script's. With threads, each has its own.
pub fn working_directory() -> Option<PathBuf> {
    let mut path = [0; libc::PATH_MAX as usize];
    // SAFETY: the buffer has the size that the engine expects. The answer is null or a C string in it.
    let path = unsafe { copy_c_string(bindings::expand_filepath(c".".as_ptr(), path.as_mut_ptr())) };
    Some(OsStr::from_bytes(&path?).into())
}

/// A variable that the server has set for this request or this thread.
pub fn server_variable(name: &CStr) -> Option<Vec<u8>> {
    // SAFETY: in a request, the SAPI's answer is null or a C string, which is copied at once.
    unsafe { copy_c_string((*ffi::ext_php_rs_sapi_module()).getenv?(name.as_ptr(), name.count_bytes())) }
}

/// As PHP's `getenv()`, which also takes the lock against another thread's `putenv()`.
pub fn environment_variable(name: &str) -> Option<Vec<u8>> {
    let name = CString::new(name).ok()?;
    // SAFETY: the answer is null or a new string, whose one hold becomes ours.
    let of_process = || unsafe {
        let value = bindings::php_getenv(name.as_ptr(), name.count_bytes()).as_mut()?;
        Some(ZBox::from_raw(value).as_bytes().into())
    };
    server_variable(&name).or_else(of_process)
}

/// One of PHP's own, which are there before any module starts.
pub fn path_constant(name: &str) -> Option<PathBuf> {
    // SAFETY: the answer is null or a constant's value, which is copied at once.
    let value = unsafe { bindings::zend_get_constant_str(name.as_ptr().cast(), name.len()).as_ref() };
    Some(OsStr::from_bytes(value?.zend_str()?.as_bytes()).into())
}

/// Bytes left under `memory_limit`.
pub fn memory_room() -> usize {
    // SAFETY: plain reads on PHP's thread.
    let (limit, used) =
        unsafe { ((*ffi::ext_php_rs_process_globals()).memory_limit, bindings::zend_memory_usage(false)) };
    usize::try_from(limit).map_or(usize::MAX, |limit| limit.saturating_sub(used))
}

/// False in destructors (before PHP 8.4), the garbage collector and signal handlers, and after a
/// fatal error, which may have killed the Fiber that would resume the others.
pub fn may_switch_fibers() -> bool {
    // SAFETY: plain reads on PHP's thread.
    unsafe { !bindings::zend_fiber_switch_blocked() && !(*ffi::ext_php_rs_compiler_globals()).unclean_shutdown }
}

/// The address of the running Fiber's object. Swoole can leave a stale one.
pub fn fiber_address() -> Option<usize> {
    // SAFETY: a plain read on PHP's thread; a `zend_fiber` starts with its object.
    Some(unsafe { (*globals()).active_fiber }.addr()).filter(|address| *address != 0)
}

/// After a fatal error the engine destroys no Fiber, and so never unmaps the stack of one that is suspended.
/// This ends such a Fiber without running it. Its frames are not dropped.
pub fn free_stack_after_fatal_error(fiber: &Zval) {
    let Some(object) = fiber.object().filter(|object| object.get_class_entry().name() == Some("Fiber")) else { return };
    let fiber = ptr::from_ref(object).cast_mut().cast::<bindings::zend_fiber>();
    // SAFETY: a `zend_fiber` starts with its object. A suspended one is not on the stack of calls, and the engine
    // neither resumes nor destroys a dead one.
    unsafe {
        let context = &raw mut (*fiber).context;
        let is_suspended = (*context).status == bindings::ZEND_FIBER_STATUS_SUSPENDED;
        if is_suspended && (*ffi::ext_php_rs_compiler_globals()).unclean_shutdown {
            (*context).status = bindings::ZEND_FIBER_STATUS_DEAD;
            // Its PHP frames, which a generator may point to, go with the request's memory.
            (*context).cleanup = None;
            bindings::zend_fiber_destroy_context(context);
        }
    }
}

/// Whether a Fiber is being destroyed, and so cannot suspend.
pub fn fiber_is_closing() -> bool {
    // SAFETY: the Fiber is read only if its own context is the one that runs, so it is not a stale one.
    unsafe {
        let fiber = (*globals()).active_fiber.cast::<bindings::zend_fiber>();
        let is_running =
            fiber.addr() + offset_of!(bindings::zend_fiber, context) == (*globals()).current_fiber_context.addr();
        is_running && u32::from((*fiber).flags) & bindings::ZEND_FIBER_FLAG_DESTROYED != 0
    }
}

pub fn log(line: &str) {
    let line = CString::new(line).unwrap_or_default();
    // SAFETY: the string outlives the call. With threads, the engine opens its log through the thread's working
    // directory, which is null between requests. It frees that again at its shutdown.
    unsafe {
        #[cfg(zts)]
        bindings::virtual_cwd_activate();
        bindings::php_log_err_with_severity(line.as_ptr(), libc::LOG_WARNING);
    }
}

pub fn open_basedir_allows(path: &Path) -> bool {
    // SAFETY: the string outlives the call, which with 0 raises no warning.
    CString::new(path.as_os_str().as_bytes())
        .is_ok_and(|path| unsafe { bindings::php_check_open_basedir_ex(path.as_ptr(), 0) } == 0)
}

/// The rest of a stream, whose code may be the user's. `None` for what is no open stream.
pub fn stream_contents(resource: &Zval) -> Php<Option<Zval>> {
    let mut contents = Zval::new();
    // SAFETY: the engine checks the resource's type, the caller's hold keeps it alive, and the string's one
    // hold becomes the value's.
    unsafe {
        let (plain, persistent) = (bindings::php_file_le_stream(), bindings::php_file_le_pstream());
        let stream = resource.resource().map(|it| bindings::zend_fetch_resource2(it, ptr::null(), plain, persistent));
        let Some(stream) = stream.filter(|stream| !stream.is_null()) else { return Ok(None) };
        let text = bindings::_php_stream_copy_to_mem(stream.cast(), usize::MAX, false as _);
        contents.set_zend_string(if text.is_null() { ZendStr::new("", false) } else { ZBox::from_raw(text) });
    }
    check().map(|()| Some(contents))
}

/// A stream resource that owns the descriptor.
pub fn stream(fd: OwnedFd) -> Zval {
    let mut resource = Zval::new();
    // SAFETY: the call cannot fail but by a fatal error, and its one hold becomes the value's.
    unsafe {
        let stream = bindings::_php_stream_sock_open_from_socket(fd.into_raw_fd(), ptr::null());
        (*stream).set___exposed(1);
        resource.set_resource((*stream).res);
    }
    resource
}
