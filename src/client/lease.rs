//! One borrowing, on PHP's thread. A register owns every lease, because a fatal error skips stack
//! frames and a suspended coroutine may never resume.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::Connection;
use super::pool::{BorrowError, Passwords, Pool};
use super::postponed;
use crate::config::Config;
use crate::db::{self, Deposit, Escaping, Facts, Pin};
use crate::pool::{Caller, Entry, Guard, Waiter};
use crate::stats::meter::{Caused, Stat, Timing};
use crate::sys::reclaim::{FramesGone, Reclaimable};
use crate::sys::wait::Scheduler;

thread_local! {
    // Never dropped: at exit, a forked child's copy must not touch the parent's pools.
    static LEASES: std::mem::ManuallyDrop<RefCell<BTreeMap<Waiter, Rc<Lease>>>> =
        const { std::mem::ManuallyDrop::new(RefCell::new(BTreeMap::new())) };
}

/// Where in the user's code a connection was taken.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub file: Rc<[u8]>,
    pub line: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", String::from_utf8_lossy(&self.file), self.line)
    }
}

pub enum LeaseError {
    /// The caller's mistake, to be thrown whatever the error mode.
    Misuse(String),
    /// Under `multiplex`, no connection has come for the call. Holds what the pool was doing, and the limit.
    TimedOut(String, Arc<Config>, Option<Duration>),
    Db(db::Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tenure {
    Waiting,
    Held {
        since: Instant,
    },
    /// Under `multiplex`: it has a session, and needs no connection just now.
    Between,
    /// The connection had a fault, and has gone back.
    Lost,
    Returned,
}

/// What is using the connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    None,
    /// Stays set if the call never finishes.
    Running,
    /// The pool is finding a connection, which the borrower has not touched yet.
    Acquiring,
    /// It only stands for a caller of `warm()`, whose closure may never return.
    Warming,
}

pub struct Lease {
    pub(super) site: Site,
    pub(super) leak_reported: Cell<bool>,
    pool: Arc<Pool>,
    /// Its key in the register.
    id: Waiter,
    /// Its place in the queue, when it last asked for a connection.
    pub(super) waiter: Cell<Waiter>,
    passwords: Option<Rc<Passwords>>,
    pub(super) entry: Reclaimable<Option<Guard<Connection>>>,
    /// Where its session waits between two connections.
    deposit: OnceCell<Arc<Deposit>>,
    offers: Cell<usize>,
    /// For each further wait for a connection.
    timeout: Cell<Option<Duration>>,
    pub(super) tenure: Cell<Tenure>,
    pub(super) call: Cell<Call>,
    pub(super) release_after_call: Cell<bool>,
    /// How it has quoted text while it had no connection.
    pub(super) quoted_by: Cell<Option<Escaping>>,
    // As of the last call, and so still there when the connection is busy or gone.
    pub(super) pin: Cell<Option<Pin>>,
    facts: RefCell<Option<Arc<Facts>>>,
    in_transaction: Cell<bool>,
    escaping: Cell<Option<Escaping>>,
}

impl Lease {
    pub fn borrow(
        pool: &Arc<Pool>,
        scheduler: &dyn Scheduler,
        passwords: Option<Rc<Passwords>>,
        timeout: Option<Duration>,
        site: Site,
    ) -> Result<Rc<Self>, BorrowError> {
        let lease = Self::new(pool, passwords, site, Tenure::Waiting);
        LEASES.with(|leases| leases.borrow_mut().insert(lease.id, lease.clone()));
        if pool.config().multiplex {
            lease.timeout.set(timeout);
        }
        if let Some((facts, escaping)) = pool.config().multiplex.then(|| pool.last_seen()).flatten() {
            lease.facts.replace(Some(facts));
            lease.escaping.set(Some(escaping));
            lease.tenure.set(Tenure::Between);
            return Ok(lease);
        }
        let started = Instant::now();
        let acquire = |held: &mut _| lease.acquire(held, scheduler, started, timeout).map(|()| lease.note(held));
        let outcome = lease.entry.with(acquire).expect("nobody else knows this lease yet");
        if outcome.is_err() {
            lease.release();
        }
        lease.count_wait(started, outcome)?;
        if pool.config().multiplex {
            lease.end(Tenure::Between);
        }
        Ok(lease)
    }

    /// One that has ended without having had a connection.
    pub fn returned(pool: &Arc<Pool>, site: Site) -> Rc<Self> {
        Self::new(pool, None, site, Tenure::Returned)
    }

    /// Returns once `count` connections are open, or as many as the limits allow.
    pub fn warm(
        pool: &Arc<Pool>,
        scheduler: &dyn Scheduler,
        passwords: Option<Rc<Passwords>>,
        count: usize,
        site: Site,
    ) -> Result<(), BorrowError> {
        let lease = Self::new(pool, passwords, site, Tenure::Waiting);
        LEASES.with(|leases| leases.borrow_mut().insert(lease.id, lease.clone()));
        lease.call.set(Call::Warming);
        let mut outcome = pool.warm(&lease.caller(scheduler), count);
        if outcome.is_ok() && pool.stop_warming(lease.id) {
            // A database that a login would fail at must fail here too.
            let enter = |held: &mut _| lease.acquire(held, scheduler, Instant::now(), Some(Duration::ZERO));
            let entered = lease.entry.with(enter).expect("nobody else knows this lease");
            outcome = entered.or_else(|error| if let BorrowError::TimedOut(_) = error { Ok(()) } else { Err(error) });
        }
        lease.release();
        outcome
    }

    fn caller<'a>(&'a self, scheduler: &'a dyn Scheduler) -> Caller<'a, db::Error> {
        Caller { waiter: self.waiter.get(), scheduler, passwords: self.passwords.as_deref().unwrap_or(&|| Ok(None)) }
    }

    fn new(pool: &Arc<Pool>, passwords: Option<Rc<Passwords>>, site: Site, tenure: Tenure) -> Rc<Self> {
        let id = Waiter::next();
        Rc::new(Self {
            pool: pool.clone(),
            id,
            waiter: id.into(),
            site,
            passwords,
            entry: Reclaimable::new(None),
            deposit: OnceCell::new(),
            offers: Cell::default(),
            timeout: pool.config().timeout.into(),
            quoted_by: Cell::default(),
            pin: Cell::default(),
            tenure: Cell::new(tenure),
            call: Cell::new(Call::None),
            release_after_call: Cell::new(false),
            leak_reported: Cell::new(false),
            facts: RefCell::default(),
            in_transaction: Cell::default(),
            escaping: Cell::default(),
        })
    }

    pub fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout.get()
    }

    pub fn is_busy(&self) -> bool {
        self.entry.is_busy()
    }

    pub fn is_returned(&self) -> bool {
        self.tenure.get() == Tenure::Returned || self.pool.is_inherited()
    }

    /// Whether its session is alive, as far as it knows.
    pub fn is_connected(&self) -> bool {
        self.is_holding() || self.is_between() && !self.deposit.get().is_some_and(|deposit| deposit.is_lost())
    }

    /// Whether its next call has to take a connection.
    pub fn is_between(&self) -> bool {
        self.tenure.get() == Tenure::Between
    }

    fn is_holding(&self) -> bool {
        matches!(self.tenure.get(), Tenure::Held { .. })
    }

    pub fn facts(&self) -> Arc<Facts> {
        self.facts.borrow().clone().unwrap_or_default()
    }

    pub fn in_transaction(&self) -> bool {
        self.in_transaction.get()
    }

    pub fn escaping(&self) -> Option<Escaping> {
        self.escaping.get()
    }

    /// It has quoted text by `escaping`, so that it must not get a connection that reads text otherwise.
    pub fn note_quoting(&self) {
        self.quoted_by.set(self.quoted_by.get().or(self.escaping()));
    }

    /// Fails if the holder has no right to the server just now.
    pub fn check(&self) -> Result<(), LeaseError> {
        let mistake = if self.pool.is_inherited() {
            "this connection belongs to the parent process; after a fork, get a new one"
        } else if self.tenure.get() == Tenure::Returned {
            "this connection was returned to the pool; get a new one"
        } else if self.is_busy() {
            "this connection is in use by another coroutine; each needs its own"
        } else {
            return Ok(());
        };
        Err(LeaseError::Misuse(format!("{}: {mistake}", self.pool.config().name)))
    }

    /// Gives the connection back: now, or as soon as the call that is using it ends.
    pub fn release(&self) {
        self.end(Tenure::Returned);
    }

    /// `release`, when `write_postponed` is soon to be called.
    pub fn release_before_response(&self) {
        let is_plain_return = self.call.get() == Call::None && !self.pool.is_inherited();
        self.entry.with(|held| {
            if let Some(entry) = held.as_mut().filter(|_| is_plain_return) {
                postponed::postpone(&self.pool, &mut entry.connection);
            }
        });
        self.release();
    }

    pub(super) fn deposit(&self) -> &Arc<Deposit> {
        self.deposit.get_or_init(Arc::default)
    }

    pub(super) fn acquire(
        &self,
        held: &mut Option<Guard<Connection>>,
        scheduler: &dyn Scheduler,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError> {
        self.call.set(Call::Acquiring);
        self.pool.get(&self.caller(scheduler), held, started, timeout)?;
        let Entry { connection, row, .. } = &mut **held.as_mut().expect("acquired");
        row.set_site(&self.site.file, self.site.line);
        self.facts.replace(Some(connection.facts().clone()));
        if self.pool.config().multiplex {
            self.pool.set_last_seen(connection.escaping().map(|it| (connection.facts().clone(), it)));
        }
        Ok(())
    }

    /// Ends a wait for a connection. After a success it holds one.
    pub(super) fn count_wait<R>(&self, started: Instant, outcome: Result<R, BorrowError>) -> Result<R, BorrowError> {
        let (meter, now) = (self.pool.meter(), Instant::now());
        match outcome {
            Ok(_) => meter.add(Stat::Acquired, 1),
            Err(BorrowError::TimedOut(_)) => meter.add(Stat::Timeouts, 1),
            Err(_) => return outcome,
        }
        meter.time(Timing::Wait, now - started);
        if let Err(BorrowError::TimedOut(doing)) = outcome {
            return Err(BorrowError::TimedOut(doing + &Self::describe_holders(&self.pool)));
        }
        self.tenure.set(Tenure::Held { since: now });
        if let Some(deadline) = self.leak_deadline() {
            self.pool.watch_leak(deadline);
        }
        outcome
    }

    /// Ends a call.
    pub(super) fn note(&self, held: &mut Option<Guard<Connection>>) {
        let entry = held.as_mut().expect("the call had one");
        self.call.set(Call::None);
        self.in_transaction.set(entry.connection.in_transaction());
        self.escaping.set(entry.connection.escaping());
        if self.pool.config().multiplex {
            let pin = entry.connection.pin();
            if let (None, Some(pin)) = (self.pin.replace(pin), pin) {
                self.pool.meter().add_cause(Caused::Pin, pin as usize, 1);
            }
            entry.row.set_pin(pin.map_or(0, Pin::number));
        }
    }

    /// Gives up its connection, or its place in the queue.
    pub(super) fn end(&self, next: Tenure) {
        let Some(entry) = self.entry.with(Option::take) else { return self.release_after_call.set(true) };
        let leak_deadline = self.leak_deadline();
        let tenure = self.tenure.replace(next);
        let _registered = (next != Tenure::Between).then(|| LEASES.with(|leases| leases.borrow_mut().remove(&self.id)));
        if self.pool.is_inherited() {
            return std::mem::forget((entry, self.pool.clone()));
        }
        if let Some(deadline) = leak_deadline {
            self.pool.unwatch_leak(deadline);
        }
        let now = Instant::now();
        if let Tenure::Held { since } = tenure {
            self.pool.meter().time(Timing::Hold, now - since);
        }
        match (self.call.replace(Call::None), entry) {
            (Call::Acquiring, entry) => self.pool.withdraw(self.waiter.get(), entry),
            (Call::Warming, _) => _ = self.pool.stop_warming(self.id),
            (call, Some(mut entry)) => {
                if call == Call::Running {
                    entry.connection.abandon();
                }
                let (hits, misses) = entry.connection.take_cache_counts();
                self.pool.meter().add(Stat::CacheHits, hits);
                self.pool.meter().add(Stat::CacheMisses, misses);
                if next == Tenure::Between {
                    self.offers.set(self.offers.get() + 1);
                    return self.pool.offer(entry, self.deposit(), self.offers.get(), now);
                }
                self.pool.put(entry, now);
            }
            (_, None) => {
                let deposit = self.deposit.get().filter(|_| next != Tenure::Between);
                if let Some(entry) = deposit.and_then(|deposit| self.pool.take_back(deposit, None)) {
                    self.pool.put(entry, now);
                }
            }
        }
    }

    /// Ends every lease, at the end of a request.
    pub fn sweep(proof: &FramesGone) {
        // Newest first, so that nothing is granted to a waiter that is about to be swept.
        while let Some((_, lease)) = LEASES.with(|leases| leases.borrow_mut().pop_last()) {
            lease.entry.reclaim(proof);
            lease.release();
        }
    }

    pub(super) fn leak_deadline(&self) -> Option<(Instant, Waiter)> {
        let Tenure::Held { since } = self.tenure.get() else { return None };
        Some((since + self.pool.config().leak_after?, self.id))
    }

    pub fn is_any_holding() -> bool {
        Self::with_holders(|holders| holders.next().is_some())
    }

    /// Shows the leases that hold a connection, oldest first.
    pub(super) fn with_holders<R>(look: impl FnOnce(&mut dyn Iterator<Item = &Rc<Self>>) -> R) -> R {
        LEASES.with(|leases| look(&mut leases.borrow().values().filter(|lease| lease.is_holding())))
    }
}
