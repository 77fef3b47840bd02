//! Waiting on a thread of PHP's: suspend the calling coroutine if there is one, and block otherwise.

pub mod fibers;
mod hub;
mod runtime;
pub mod scheduler;

use std::time::{Duration, Instant};

use ext_php_rs::types::Zval;

pub use hub::{HELPER_METHOD, end_request, help};
pub use runtime::{Coroutine, Id, id};

use super::zend::{Php, class, interrupt};
use crate::sys::fork::Process;
use crate::sys::wait::{Blocking, Interrupted, Scheduler, Until, earlier};

/// The longest that a signal's handler waits. A parked thread is not woken by a signal.
const SIGNAL_LAG: Duration = Duration::from_millis(10);

/// Whoever is calling the present method.
pub struct Caller(Option<Coroutine>);

impl Caller {
    pub fn current() -> Php<Self> {
        Coroutine::current().map(Self)
    }

    /// One that blocks the thread, for where no PHP code may run.
    pub fn blocking() -> Self {
        Self(None)
    }

    pub fn coroutine(&self) -> Option<&Coroutine> {
        self.0.as_ref()
    }

    /// Like `wait`, but outside a coroutine it keeps the other waiters running meanwhile.
    pub fn serve_others(&self, until: Until) -> Result<(), Interrupted> {
        match &self.0 {
            Some(me) => hub::wait(Some(me), until),
            None => heeding_signals(until, |until| hub::wait(None, until)),
        }
    }
}

impl Scheduler for Caller {
    fn wait(&self, until: Until) -> Result<(), Interrupted> {
        match (&self.0, until.signal) {
            (Some(_), _) => self.serve_others(until),
            (None, Some(_)) => heeding_signals(until, |until| Blocking.wait(until)),
            // As in pdo_mysql, a signal does not break a query.
            (None, None) => Blocking.wait(until),
        }
    }

    fn blocks(&self) -> bool {
        self.0.is_none()
    }

    fn coroutine(&self) -> Option<usize> {
        self.0.as_ref().map(Coroutine::number)
    }
}

/// Runs the handlers of `pcntl_async_signals()` during a wait that blocks the thread.
fn heeding_signals(until: Until, wait: impl Fn(Until) -> Result<(), Interrupted>) -> Result<(), Interrupted> {
    let deadline = earlier(until.deadline, class::has_extension("pcntl").then(|| Instant::now() + SIGNAL_LAG));
    match wait(Until { deadline, ..until }) {
        // Ends as a spurious wake-up: the signal may have been raised and lowered meanwhile.
        Err(Interrupted::TimedOut) if deadline != until.deadline => {
            // A handler can fork too.
            let process = Process::current();
            interrupt::serve().ok().filter(|()| process.is_current()).ok_or(Interrupted::Cancelled)
        }
        outcome => outcome,
    }
}

pub fn set_scheduler(given: Option<Zval>) -> Php<()> {
    // Made now, while descriptors are low enough for a loop that uses select().
    if given.is_some() {
        hub::stream()?;
    }
    scheduler::set(given);
    Ok(())
}

pub fn register() {
    runtime::detect();
    scheduler::register();
}
