//! Under `host_max`: finds a caller that holds one connection while it wants another, and a deadlock of such callers.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::pool::Pool;
use crate::host::reserve::Marker;
use crate::pool::{Tenant, Waiter};
use crate::sys::clock::{clock, is_within};
use crate::sys::fork::Process;
use crate::sys::scope::{PerRequest, Visit};
use crate::sys::wait::{self, Interrupted, Scheduler, Until};

const PERIOD: Duration = Duration::from_millis(50);
/// By then a waiter has collected the garbage, in which one of its own connections may be.
const PATIENCE: Duration = Duration::from_millis(250);

/// A connection that stays with its lease between calls.
struct Hold {
    lease: Waiter,
    /// The last to have used it.
    coroutine: Option<usize>,
    tenant: Arc<Tenant>,
    cap: u64,
    marker: Marker,
    blocked_since: Option<u64>,
    process: Process,
}

impl Hold {
    /// What runs outside all coroutines waits for them, or they for it.
    fn is_of(&self, pool: &Pool, coroutine: Option<usize>) -> bool {
        let is_callers =
            self.coroutine.zip(coroutine).is_none_or(|(holder, caller)| with_parents(Some(caller)).contains(&holder));
        is_callers && self.cap == pool.cap_word() && self.process.is_current()
    }

    fn set_blocked(&mut self, since: Option<u64>) {
        let former = std::mem::replace(&mut self.blocked_since, since);
        if former != since {
            let mut blocked = self.tenant.blocked.lock();
            if let Some(former) = former {
                blocked.remove(&(former, self.lease));
            }
            blocked.extend(since.map(|since| (since, self.lease)));
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // In a forked child, the lock may be that of a thread which is gone.
        if self.process.is_current() {
            self.set_blocked(None);
        }
    }
}

thread_local! {
    static HOLDS: PerRequest<Vec<Hold>> = const { PerRequest::new() };
    /// For each worker of a `parallel()`, the coroutine that waits for it.
    static PARENTS: PerRequest<BTreeMap<usize, usize>> = const { PerRequest::new() };
}

pub fn set_parent(worker: usize, parent: Option<usize>) {
    PARENTS.visit(|parents| match parent {
        Some(parent) => parents.insert(worker, parent),
        None => parents.remove(&worker),
    });
}

/// This coroutine, and then each that waits for it.
pub fn with_parents(coroutine: Option<usize>) -> Vec<usize> {
    let mut line = Vec::new();
    let mut next = coroutine;
    // The number of a parent that was cancelled may be in use again, so the line can be a circle.
    while let Some(coroutine) = next.filter(|coroutine| !line.contains(coroutine)) {
        line.push(coroutine);
        next = PARENTS.visit(|parents| parents.get(&coroutine).copied());
    }
    line
}

pub fn note_hold(lease: Waiter, pool: &Pool, marker: &Marker, coroutine: Option<usize>) {
    HOLDS.visit(|holds| match holds.iter_mut().find(|hold| hold.lease == lease) {
        Some(hold) => hold.coroutine = coroutine,
        None => {
            let (cap, marker) = (pool.cap_word(), marker.clone());
            holds.push(Hold {
                lease,
                coroutine,
                tenant: pool.tenant().clone(),
                cap,
                marker,
                blocked_since: None,
                process: Process::current(),
            });
        }
    });
}

pub fn end_hold(lease: Waiter) {
    HOLDS.visit(|holds| holds.retain(|hold| hold.lease != lease));
}

/// Whether the caller holds a connection of another lease under this pool's cap. If so, all processes are told.
pub fn asks_for_second(lease: Waiter, pool: &Pool, scheduler: &dyn Scheduler) -> bool {
    HOLDS.visit(|holds| {
        let first = holds.iter().find(|hold| hold.lease != lease && hold.is_of(pool, scheduler.coroutine()));
        first.inspect(|hold| hold.marker.note_second()).is_some()
    })
}

/// Waits for a second connection, and is cancelled if this caller is the one to break a deadlock.
pub struct Watch<'a> {
    pool: &'a Pool,
    scheduler: &'a dyn Scheduler,
    /// Has the lease give up its connection if it can do without. False if not.
    release: &'a dyn Fn(Waiter) -> bool,
    /// When it has begun to wait, by `clock()`.
    since: Cell<Option<u64>>,
    /// What has been found.
    pub cause: Cell<Option<String>>,
}

impl<'a> Watch<'a> {
    pub fn new(pool: &'a Pool, scheduler: &'a dyn Scheduler, release: &'a dyn Fn(Waiter) -> bool) -> Self {
        Self { pool, scheduler, release, since: Cell::default(), cause: Cell::default() }
    }

    /// Gives the caller's leases.
    fn set_blocked(&self, since: Option<u64>) -> Vec<Waiter> {
        let mut leases = Vec::new();
        HOLDS.visit(|holds| {
            for hold in holds.iter_mut().filter(|hold| hold.is_of(self.pool, self.scheduler.coroutine())) {
                hold.set_blocked(since);
                hold.marker.set_blocked(since);
                leases.push(hold.lease);
            }
        });
        leases
    }

    /// The limit whose connections are all blocked, and whether this caller has been the last to block one.
    fn find(&self, holds: &[Hold]) -> Option<(&'static str, usize, bool)> {
        let config = self.pool.config();
        let own = || holds.iter().filter(|hold| hold.is_of(self.pool, self.scheduler.coroutine()));
        let count = config.host_max?;
        if own().next()?.marker.are_all_blocked(count) {
            // As without host_max, one that has taken all by itself waits for its timeout.
            let is_alone = !config.multiplex && own().count() >= count;
            return (!is_alone).then(|| ("host_max", count, own().any(|hold| hold.marker.is_blocked_last(count))));
        }
        let blocked = self.pool.tenant().blocked.lock();
        let is_last = blocked.last().is_some_and(|(_, last)| own().any(|hold| hold.lease == *last));
        (config.multiplex && blocked.len() >= config.max).then_some(("$max", blocked.len(), is_last))
    }

    fn is_victim(&self) -> bool {
        let since = self.since.get().unwrap_or_else(clock);
        self.since.set(Some(since));
        let leases = self.set_blocked(Some(since));
        let Some((limit, count, is_last)) = HOLDS.visit(|holds| self.find(holds)) else { return false };
        if leases.into_iter().any(self.release) || !is_last || is_within(since, PATIENCE) {
            return false;
        }
        let (held, remedy) = if self.pool.config().multiplex {
            ("pinned", "end the transaction, lock or result of one PDO before you use another")
        } else {
            ("held", "turn on multiplex, or return one PDO before you get another")
        };
        let cause = format!("the {count} of {limit} are all {held} by callers that wait for one more");
        self.cause.set(Some(format!("{cause}. Raise {limit}, or {remedy}")));
        true
    }
}

impl Scheduler for Watch<'_> {
    fn wait(&self, until: Until) -> Result<(), Interrupted> {
        // It has a connection, and waits for the server.
        if until.signal.is_none() {
            return self.scheduler.wait(until);
        }
        if self.is_victim() {
            return Err(Interrupted::Cancelled);
        }
        wait::until_check(self.scheduler, until, Instant::now() + PERIOD).map(drop)
    }

    fn blocks(&self) -> bool {
        self.scheduler.blocks()
    }

    fn coroutine(&self) -> Option<usize> {
        self.scheduler.coroutine()
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if self.since.get().is_some() && !self.pool.is_inherited() {
            self.set_blocked(None);
        }
    }
}
