//! The Fibers that `parallel()` starts: the only ones that we suspend without a scheduler.

use std::collections::BTreeMap;

use ext_php_rs::types::Zval;
use ext_php_rs::zend::{ClassEntry, ce};

use crate::php::zend::{Kept, Php, call_method, call_static, class, engine, instantiate, string, value};
use crate::sys::fork::Process;
use crate::sys::scope::{PerRequest, Visit};

const NO_SCHEDULER: &str = "A task of RustPool::parallel() suspended its Fiber, and nothing would resume it; \
    to use an event loop in a task, call RustPool::setScheduler() first";

struct Entry {
    fiber: Kept,
    process: Process,
    /// Suspended by us, not by the task's own code.
    is_parked: bool,
    /// An event loop runs while the caller of `parallel()` waits.
    has_loop: bool,
}

thread_local! {
    static FIBERS: PerRequest<BTreeMap<usize, Entry>> = const { PerRequest::new() };
}

/// Dropping it unwinds the Fiber, if it has not finished.
pub struct Fiber(usize);

impl Fiber {
    pub fn new(work: &Zval, has_loop: bool) -> Php<Self> {
        let fiber = instantiate(fiber_class())?;
        call_method(&fiber, "__construct", &[work.shallow_clone()])?;
        let id = std::ptr::from_ref(fiber.object().expect("instantiated")).addr();
        FIBERS.visit(|fibers| {
            fibers
                .insert(id, Entry { fiber: Kept::new(fiber), process: Process::current(), is_parked: false, has_loop })
        });
        Ok(Self(id))
    }

    pub fn start(&self, argument: i64) -> Php<()> {
        drive(self.0, "start", &[value(argument)])
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        // The task's `finally` blocks run here, so the map must be free again.
        drop(FIBERS.visit(|fibers| fibers.remove(&self.0)));
    }
}

/// In a forked child it is not: suspending would run the rest of the parent's batch there.
pub(super) fn is_ours(id: usize) -> bool {
    entry(id, |entry| entry.process.is_current()) == Some(true)
}

pub(super) fn has_loop(id: usize) -> bool {
    entry(id, |entry| entry.has_loop) == Some(true)
}

pub(super) fn suspend(id: usize) -> Php<()> {
    entry(id, |entry| entry.is_parked = true);
    let resumed = call_static(fiber_class(), "suspend", &[]);
    entry(id, |entry| entry.is_parked = false);
    resumed.map(drop)
}

pub(super) fn resume(id: usize) -> Php<()> {
    drive(id, "resume", &[])
}

/// At the request's shutdown, while its objects still exist.
pub fn free_abandoned_stacks() {
    FIBERS.visit(|fibers| fibers.values().for_each(|entry| engine::free_stack_after_fatal_error(&entry.fiber)));
}

fn drive(id: usize, method: &str, arguments: &[Zval]) -> Php<()> {
    let Some(fiber) = entry(id, |entry| entry.fiber.clone()) else { return Ok(()) };
    call_method(&fiber, method, arguments)?;
    while entry(id, |entry| !entry.is_parked && !entry.has_loop) == Some(true)
        && call_method(&fiber, "issuspended", &[])?.is_true()
    {
        let error = instantiate(ce::error())?;
        call_method(&error, "__construct", &[string(NO_SCHEDULER)])?;
        call_method(&fiber, "throw", &[error])?;
    }
    Ok(())
}

fn entry<R>(id: usize, visit: impl FnOnce(&mut Entry) -> R) -> Option<R> {
    FIBERS.visit(|fibers| fibers.get_mut(&id).map(visit))
}

fn fiber_class() -> &'static ClassEntry {
    class::find("fiber").expect("part of the engine")
}
