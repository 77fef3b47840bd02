//! The end of a thread of PHP's. The engine shows it only by freeing the thread's module globals.

use std::cell::Cell;
use std::ptr;

use ext_php_rs::zend::{ModuleGlobal, ModuleGlobals};

use super::interrupt::{self, Listener};
use crate::sys::scope::{PerStartup, PerThread, Visit};

pub static GLOBALS: ModuleGlobals<Globals> = ModuleGlobals::new();
static AT_END: PerStartup<fn()> = PerStartup::new();

thread_local! {
    /// The address of this thread's globals, once it has had a request.
    static OWN: PerThread<usize> = const { PerThread::new() };
}

#[derive(Default)]
pub struct Globals {
    listener: Cell<Option<Listener>>,
}

impl ModuleGlobal for Globals {
    /// At module shutdown, the main thread also frees those of threads that have ended without a word to the engine.
    fn gshutdown(&mut self) {
        self.listener.take();
        if OWN.visit(|own| *own) == ptr::from_ref(self).addr() {
            OWN.visit(std::mem::take);
            AT_END.get()();
        }
    }
}

/// At module start-up. `work` runs on a thread that ends, and on the main one at module shutdown. It must not panic or
/// use the engine.
pub fn at_end(work: fn()) {
    AT_END.set(work);
}

/// Has the interrupt's work run on this thread, unless that is ending or has had no request yet.
pub fn interrupt() {
    if OWN.visit(|own| *own != 0) {
        interrupt::request_own();
    }
}

/// At the start of each request.
pub fn enter() {
    let globals = GLOBALS.get();
    let address = ptr::from_ref(globals).addr();
    if OWN.visit(|own| std::mem::replace(own, address)) != address {
        // SAFETY: the engine frees a thread's module globals no later than its own.
        globals.listener.set(Some(unsafe { Listener::new() }));
    }
}
