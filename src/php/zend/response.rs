//! The moment after php-fpm has sent a response. That is later than any hook of a module.

use std::ffi::c_int;

use ext_php_rs::ffi;

use super::engine::{globals, is_fpm, is_shutting_down};
use crate::sys::scope::PerStartup;

/// FPM's own function, and the work that follows it.
type Hook = (unsafe extern "C" fn() -> c_int, fn());

static HOOK: PerStartup<Hook> = PerStartup::new();

/// At module start-up. Does nothing under another SAPI. `work` must not panic or use the engine.
pub fn afterwards(work: fn()) {
    extern "C" fn deactivate() -> c_int {
        let (original, work) = HOOK.get();
        // SAFETY: it is called as the engine would have called it.
        let status = unsafe { original() };
        work();
        status
    }
    // SAFETY: the SAPI's entry is a static that is filled in before any module starts, and FPM has one thread.
    // The library is never unloaded.
    unsafe {
        let sapi = ffi::ext_php_rs_sapi_module();
        if let Some(original) = (*sapi).deactivate.filter(|_| HOOK.try_get().is_none())
            && is_fpm()
        {
            HOOK.set((original, work));
            (*sapi).deactivate = Some(deactivate);
        }
    }
}

/// Whether the engine itself is freeing the request's objects, and the work for `afterwards` will follow.
pub fn is_about_to_end() -> bool {
    // SAFETY: a plain read on PHP's thread.
    HOOK.try_get().is_some() && is_shutting_down() && unsafe { (*globals()).current_execute_data }.is_null()
}
