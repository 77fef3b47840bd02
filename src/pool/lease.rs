//! One borrowing, on PHP's thread. A register owns every lease, because a fatal error skips stack
//! frames and a suspended coroutine may never resume.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::borrow::{BorrowError, Passwords, Pool};
use super::idle::Guard;
use super::queue::Waiter;
use crate::db::{self, Connection, Escaping, Facts, Fault};
use crate::host::meter::{Stat, Timing};
use crate::sys::reclaim::{FramesGone, Reclaimable};
use crate::sys::wait::{Scheduler, Wait};

const SITES_SHOWN: usize = 5;

thread_local! {
    // Never dropped: at exit, a forked child's copy must not touch the parent's pools.
    static LEASES: std::mem::ManuallyDrop<RefCell<BTreeMap<Waiter, Rc<Lease>>>> =
        const { std::mem::ManuallyDrop::new(RefCell::new(BTreeMap::new())) };
}

/// Where in the user's code a connection was taken.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub file: Box<[u8]>,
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
    Db(db::Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tenure {
    Waiting,
    Held {
        since: Instant,
    },
    /// The connection had a fault, and has gone back.
    Lost,
    Returned,
}

/// What is using the connection.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Call {
    None,
    /// Stays set if the call never finishes.
    Running,
    /// The pool is finding a connection, which the borrower has not touched yet.
    Acquiring,
    /// It only stands for a caller of `warm()`, whose closure may never return.
    Warming,
}

pub struct Lease {
    pool: Arc<Pool>,
    waiter: Waiter,
    site: Site,
    passwords: Option<Rc<Passwords>>,
    entry: Reclaimable<Option<Guard<Connection>>>,
    tenure: Cell<Tenure>,
    call: Cell<Call>,
    release_after_call: Cell<bool>,
    leak_reported: Cell<bool>,
    // As of the last call, and so still there when the connection is busy or gone.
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
        LEASES.with(|leases| leases.borrow_mut().insert(lease.waiter, lease.clone()));
        let started = Instant::now();
        let outcome = lease.entry.with(|held| lease.acquire(held, scheduler, started, timeout));
        let now = Instant::now();
        if let Err(error) = outcome.expect("nobody else knows this lease yet") {
            lease.release();
            let BorrowError::TimedOut(doing) = error else { return Err(error) };
            pool.tenant.meter.add(Stat::Timeouts, 1);
            pool.tenant.meter.time(Timing::Wait, now - started);
            return Err(BorrowError::TimedOut(doing + &borrowers(pool)));
        }
        lease.tenure.set(Tenure::Held { since: now });
        pool.tenant.meter.add(Stat::Acquired, 1);
        pool.tenant.meter.time(Timing::Wait, now - started);
        if let Some(deadline) = lease.leak_deadline() {
            pool.group.update(|state| state.leak_deadlines.insert(deadline));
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
        LEASES.with(|leases| leases.borrow_mut().insert(lease.waiter, lease.clone()));
        lease.call.set(Call::Warming);
        let mut outcome = pool.warm(lease.waiter, count, (scheduler, lease.passwords()));
        if outcome.is_ok() && pool.stop_warming(lease.waiter) {
            // A database that a login would fail at must fail here too.
            let enter = |held: &mut _| lease.acquire(held, scheduler, Instant::now(), Some(Duration::ZERO));
            let entered = lease.entry.with(enter).expect("nobody else knows this lease");
            lease.call.set(Call::Acquiring);
            outcome = entered.or_else(|error| if let BorrowError::TimedOut(_) = error { Ok(()) } else { Err(error) });
        }
        lease.release();
        outcome
    }

    fn passwords(&self) -> &Passwords {
        self.passwords.as_deref().unwrap_or(&|| Ok(None))
    }

    fn new(pool: &Arc<Pool>, passwords: Option<Rc<Passwords>>, site: Site, tenure: Tenure) -> Rc<Self> {
        Rc::new(Self {
            pool: pool.clone(),
            waiter: Waiter::next(),
            site,
            passwords,
            entry: Reclaimable::new(None),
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

    pub fn is_busy(&self) -> bool {
        self.entry.is_busy()
    }

    pub fn is_returned(&self) -> bool {
        self.tenure.get() == Tenure::Returned || self.pool.is_inherited()
    }

    pub fn is_connected(&self) -> bool {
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

    /// Lends the connection to `work`, which may suspend. If the connection turns out to have died before
    /// the lease began, or cannot take the borrower's settings, `work` runs again on another.
    pub fn with<R>(
        &self,
        scheduler: &dyn Scheduler,
        mut work: impl FnMut(&mut Connection, &Wait) -> db::Result<R>,
    ) -> Result<R, LeaseError> {
        self.check()?;
        let wait = Wait { scheduler, deadline: None, timeout: self.pool.config().read_timeout };
        let mut is_lost = false;
        let outcome = self.entry.with(|held| {
            let connection = &mut held.as_mut().ok_or_else(db::Error::gone_away)?.connection;
            if self.call.replace(Call::Running) != Call::None {
                connection.abandon();
            }
            let mut outcome = work(connection, &wait);
            if connection.fault().is_some_and(Fault::lets_move) {
                outcome = self.run_on_another(held, &wait, &mut work);
            }
            match held.as_ref().filter(|_| self.call.get() == Call::Running) {
                Some(entry) => {
                    self.note(&entry.connection);
                    is_lost = entry.connection.fault().is_some();
                    if entry.connection.fault() == Some(Fault::TimedOut) && self.pool.config().is_read_timeout_mysqlnds
                    {
                        outcome = Err(db::Error::gone_away());
                    }
                }
                None => is_lost = true,
            }
            outcome
        });
        if self.release_after_call.get() {
            self.release();
        } else if is_lost {
            // At once, so that the statement is stopped and its room refilled while the PDO lives on.
            self.end(Tenure::Lost);
        }
        outcome.expect("checked above").map_err(LeaseError::Db)
    }

    /// Gives the connection back: now, or as soon as the call that is using it ends.
    pub fn release(&self) {
        self.end(Tenure::Returned);
    }

    fn acquire(
        &self,
        held: &mut Option<Guard<Connection>>,
        scheduler: &dyn Scheduler,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError> {
        self.call.set(Call::Acquiring);
        self.pool.acquire(self.waiter, held, (scheduler, self.passwords()), started, timeout)?;
        let connection = &held.as_ref().expect("acquired").connection;
        self.facts.replace(Some(connection.facts().clone()));
        self.note(connection);
        Ok(())
    }

    /// Ends a call.
    fn note(&self, connection: &Connection) {
        self.call.set(Call::None);
        self.in_transaction.set(connection.in_transaction());
        self.escaping.set(connection.escaping());
    }

    /// The borrower has run nothing but settings, which go along, so it loses nothing.
    #[cold]
    fn run_on_another<R>(
        &self,
        held: &mut Option<Guard<Connection>>,
        wait: &Wait,
        work: &mut dyn FnMut(&mut Connection, &Wait) -> db::Result<R>,
    ) -> db::Result<R> {
        let belongings = held.as_ref().expect("it has just failed").connection.belongings();
        loop {
            let now = Instant::now();
            self.pool.give_back(held.take().expect("it has just failed"), now);
            self.acquire(held, wait.scheduler, now, self.pool.config().timeout).map_err(|error| match error {
                BorrowError::Connect(error) => error,
                BorrowError::TimedOut(_) => db::Error::gone_away(),
                BorrowError::Cancelled => db::Error::cancelled(),
            })?;
            self.call.set(Call::Running);
            let connection = &mut held.as_mut().expect("acquired").connection;
            let outcome = connection.take_in(wait, &belongings).and_then(|()| work(connection, wait));
            if !connection.fault().is_some_and(Fault::lets_move) {
                return outcome;
            }
        }
    }

    fn end(&self, next: Tenure) {
        let Some(entry) = self.entry.with(Option::take) else { return self.release_after_call.set(true) };
        let leak_deadline = self.leak_deadline();
        let tenure = self.tenure.replace(next);
        let _registered = LEASES.with(|leases| leases.borrow_mut().remove(&self.waiter));
        if self.pool.is_inherited() {
            return std::mem::forget((entry, self.pool.clone()));
        }
        if let Some(deadline) = leak_deadline {
            self.pool.group.update(|state| state.leak_deadlines.remove(&deadline));
        }
        let now = Instant::now();
        if let Tenure::Held { since } = tenure {
            self.pool.tenant.meter.time(Timing::Hold, now - since);
        }
        match (self.call.replace(Call::None), entry) {
            (Call::Acquiring, entry) => self.pool.withdraw(self.waiter, entry),
            (Call::Warming, _) => _ = self.pool.stop_warming(self.waiter),
            (call, Some(mut entry)) => {
                if call == Call::Running {
                    entry.connection.abandon();
                }
                let (resets, (hits, misses)) = entry.connection.take_counts();
                self.pool.tenant.meter.add(Stat::Resets, resets);
                self.pool.tenant.meter.add(Stat::CacheHits, hits);
                self.pool.tenant.meter.add(Stat::CacheMisses, misses);
                self.pool.give_back(entry, now);
            }
            (_, None) => {}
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

    /// One line for each connection that has now been held for `leak_after`.
    pub fn take_leak_reports() -> Vec<String> {
        let now = Instant::now();
        let report = |lease: &Rc<Self>| {
            let is_due = lease.leak_deadline().is_some_and(|(deadline, _)| deadline <= now);
            if !is_due || lease.pool.is_inherited() || lease.leak_reported.replace(true) {
                return None;
            }
            lease.pool.tenant.meter.add(Stat::Leaks, 1);
            let (name, after) = (&lease.pool.config().name, lease.pool.config().leak_after?.as_secs_f64());
            let line = format!(
                "RustPool {name}: possible leak: the connection taken at {} has been held for over {after} s",
                lease.site
            );
            let escape =
                |letter: char| if letter.is_control() { letter.escape_default().collect() } else { letter.to_string() };
            Some(line.chars().map(escape).collect())
        };
        LEASES.with(|leases| leases.borrow().values().filter_map(report).collect())
    }

    fn leak_deadline(&self) -> Option<(Instant, Waiter)> {
        let Tenure::Held { since } = self.tenure.get() else { return None };
        Some((since + self.pool.config().leak_after?, self.waiter))
    }
}

/// Where this pool's borrowed connections were taken, for a timeout's message.
fn borrowers(pool: &Arc<Pool>) -> String {
    let lent = pool.look(|census, _| census.in_use());
    let mut sites = BTreeMap::<Site, usize>::new();
    LEASES.with(|leases| {
        let is_holder = |lease: &&Rc<Lease>| Arc::ptr_eq(&lease.pool, pool) && lease.tenure.get() != Tenure::Waiting;
        // Holders are older than waiters, so this stops before it has walked a long queue.
        leases
            .borrow()
            .values()
            .filter(is_holder)
            .take(lent)
            .for_each(|lease| *sites.entry(lease.site.clone()).or_default() += 1);
    });
    let describe =
        |(site, count): (&Site, &usize)| if *count == 1 { site.to_string() } else { format!("{site} ({count} times)") };
    let mut shown: Vec<_> = sites.iter().take(SITES_SHOWN).map(describe).collect();
    shown.extend((sites.len() > SITES_SHOWN).then(|| format!("and {} more places", sites.len() - SITES_SHOWN)));
    if shown.is_empty() { String::new() } else { format!("; taken at {}", shown.join(", ")) }
}
