//! Lets any thread have a function run on those of PHP, between two opcodes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ext_php_rs::zend::ExecuteData;

use super::{Php, bindings, engine, guarded};
use crate::sys::scope::PerStartup;

type Hook = Option<unsafe extern "C" fn(*mut ExecuteData)>;

static HOOKS: PerStartup<(fn(), Hook)> = PerStartup::new();
/// The flags of all listeners. A forked child keeps them, as it goes on with its request. Only the housekeeper can hold
/// the lock beside a script that has no threads, and a fork waits for that.
static FLAGS: Mutex<Vec<&'static AtomicBool>> = Mutex::new(Vec::new());

/// While this lives, `request_all` reaches the thread that has made it.
pub struct Listener(*const AtomicBool);

impl Listener {
    /// # Safety
    /// It must be dropped before the engine frees this thread's globals.
    pub unsafe fn new() -> Self {
        flags().push(flag());
        Self(flag())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        flags().retain(|flag| !std::ptr::eq(*flag, self.0));
    }
}

fn flags() -> MutexGuard<'static, Vec<&'static AtomicBool>> {
    FLAGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// At module start-up. `work` runs at every interrupt, also at those of other extensions.
pub fn install(work: fn()) {
    // SAFETY: at start-up no script runs, and the earlier hook is kept and called.
    HOOKS.set((work, unsafe { (&raw mut bindings::zend_interrupt_function).replace(Some(interrupted)) }));
}

/// From any thread.
pub fn request_all() {
    for flag in flags().iter() {
        flag.store(true, Ordering::SeqCst);
    }
}

pub(super) fn request_own() {
    flag().store(true, Ordering::SeqCst);
}

/// Does now what the engine would before the next opcode, such as running signal handlers. Those may throw.
pub fn serve() -> Php<()> {
    // SAFETY: the hook is called as the engine calls it, on PHP's thread. Its time limit is left to the engine.
    unsafe {
        let timed_out = AtomicBool::from_ptr((&raw mut (*engine::globals()).timed_out).cast());
        if engine::check().is_ok() && !timed_out.load(Ordering::SeqCst) && flag().swap(false, Ordering::SeqCst) {
            bindings::zend_interrupt_function.inspect(|hook| hook((*engine::globals()).current_execute_data));
            flag().fetch_or(timed_out.load(Ordering::SeqCst), Ordering::SeqCst);
        }
    }
    engine::check()
}

fn flag() -> &'static AtomicBool {
    // SAFETY: the engine treats this flag as atomic, for just this use.
    unsafe { AtomicBool::from_ptr((&raw mut (*engine::globals()).vm_interrupt).cast()) }
}

unsafe extern "C" fn interrupted(frame: *mut ExecuteData) {
    let (work, earlier) = *HOOKS.get();
    let _thrown = guarded(work);
    if let Some(earlier) = earlier {
        // SAFETY: it is called as the engine would have called it.
        unsafe { earlier(frame) };
    }
}
