//! Lets another thread have a function run on PHP's, between two opcodes.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use ext_php_rs::zend::ExecuteData;

use super::{bindings, engine, guarded};

type Hook = Option<unsafe extern "C" fn(*mut ExecuteData)>;

thread_local! {
    static HOOKS: Cell<(fn(), Hook)> = const { Cell::new((|| {}, None)) };
}

/// At module start-up. `work` runs at every interrupt, also at those of other extensions.
pub fn install(work: fn()) {
    // SAFETY: at start-up no script runs, and the earlier hook is kept and called.
    HOOKS.set((work, unsafe { (&raw mut bindings::zend_interrupt_function).replace(Some(interrupted)) }));
}

/// From any thread.
pub fn request() {
    // SAFETY: the engine treats this flag as atomic, for just this use.
    unsafe { AtomicBool::from_ptr((&raw mut (*engine::globals()).vm_interrupt).cast()) }.store(true, Ordering::SeqCst);
}

unsafe extern "C" fn interrupted(frame: *mut ExecuteData) {
    let (work, earlier) = HOOKS.get();
    let _thrown = guarded(work);
    if let Some(earlier) = earlier {
        // SAFETY: it is called as the engine would have called it.
        unsafe { earlier(frame) };
    }
}
