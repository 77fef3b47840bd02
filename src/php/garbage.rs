//! A PDO in a garbage cycle keeps its connection until PHP collects it, which may be long after the pool has run out.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::coroutine::Caller;
use super::errors;
use super::zend::{Php, engine};
use crate::client::{Lease, Pool};
use crate::sys::fork::Process;
use crate::sys::scope::{PerThread, Visit};
use crate::sys::wait::{self, Interrupted, Scheduler, Until};

/// How often a waiter looks for what other coroutines have left.
const PERIOD: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Coroutines wait all the time, so after a collection they rest this many times as long as it took.
const REST: u32 = 20;

thread_local! {
    static RESTING_UNTIL: PerThread<Option<Instant>> = const { PerThread::new() };
}

/// A caller that collects cycles before it waits for a connection, and while it does.
pub struct Collector {
    caller: Caller,
    /// One that is not first in line could overtake when it wakes, so it begins late.
    first_pause: Duration,
    next_check: Cell<Option<Instant>>,
}

impl Collector {
    /// For `get()`, which also collects before it would wait.
    pub fn new(caller: Caller, pool: &Pool, timeout: Option<Duration>) -> Php<Self> {
        let (room, waiting) = pool.vacancy();
        let collector = Self::behind(waiting, caller, timeout);
        // What other threads hold is out of this collector's reach.
        if room <= waiting && Lease::is_any_holding() {
            collector.collect()?;
        }
        Ok(collector)
    }

    /// For a statement, which collects only while its PDO is busy: a destructor must not change the session for which
    /// its text has been quoted.
    pub fn for_call(caller: Caller, pool: &Pool, timeout: Option<Duration>) -> Self {
        Self::behind(pool.vacancy().1, caller, timeout)
    }

    fn behind(waiting: usize, caller: Caller, timeout: Option<Duration>) -> Self {
        let first_pause =
            if waiting == 0 { PERIOD } else { timeout.map_or(LONGEST_PAUSE, |it| LONGEST_PAUSE.min(it / 2)) };
        Self { caller, first_pause, next_check: Cell::default() }
    }

    fn collect(&self) -> Php<()> {
        let started = Instant::now();
        if !self.blocks() && RESTING_UNTIL.visit(|until| *until).is_some_and(|until| started < until) {
            return Ok(());
        }
        let process = Process::current();
        engine::collect_cycles()?;
        RESTING_UNTIL.visit(|until| *until = Some(started + started.elapsed() * REST));
        process.is_current().then_some(()).ok_or_else(|| errors::failure("A destructor has forked during a wait"))
    }
}

impl Scheduler for Collector {
    fn wait(&self, until: Until) -> Result<(), Interrupted> {
        // While this thread is blocked, no PDO can come to hold a connection.
        if until.signal.is_none() || self.blocks() && !Lease::is_any_holding() {
            return self.caller.wait(until);
        }
        let check = self.next_check.get().unwrap_or_else(|| Instant::now() + self.first_pause);
        self.next_check.set(Some(check));
        if wait::until_check(&self.caller, until, check)? {
            self.next_check.set(Some(Instant::now() + PERIOD));
            self.collect().map_err(|_| Interrupted::Cancelled)?;
        }
        Ok(())
    }

    fn blocks(&self) -> bool {
        self.caller.blocks()
    }

    fn coroutine(&self) -> Option<usize> {
        Scheduler::coroutine(&self.caller)
    }
}
