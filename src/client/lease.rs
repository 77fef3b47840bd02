//! One borrowing, on PHP's thread. A register owns every lease, because a fatal error skips stack
//! frames and a suspended coroutine may never resume.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, RawFd};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::audit::Observer;
use super::borrower::Borrower;
use super::call::Call;
use super::deadlock::{self, Watch};
use super::holders::{self, Holder};
use super::pool::{BorrowError, Passwords, Pool};
use super::postponed::write_postponed;
use super::server::Server;
use super::snapshot::Snapshot;
use super::source::Source;
use crate::config::Config;
use crate::conn::{self, Error, Fault};
use crate::pool::{self, Caller, Waiter};
use crate::sql::Escaping;
use crate::stats::meter::{Reason, Stat, Timing};
use crate::sys::reclaim::{FramesGone, Reclaimable};
use crate::sys::scope::{PerRequest, Visit};
use crate::sys::wait::{Blocking, Scheduler, Wait};

thread_local! {
    static LEASES: PerRequest<BTreeMap<Waiter, Rc<Lease>>> = const { PerRequest::new() };
}

pub enum LeaseError {
    /// The caller's mistake, to be thrown whatever the error mode.
    Misuse(String),
    /// Under `multiplex`, no connection has come for the call. Holds the limit on the wait.
    NoConnection(BorrowError, Arc<Config>, Option<Duration>),
    Server(Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    Holding {
        since: Instant,
    },
    /// Under `multiplex`: it has a session, and needs no connection just now.
    Between,
    /// The connection had a fault, and has gone back.
    Lost,
    Returned,
}

/// What a stack frame has begun for it. That stays set if the frame never finishes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Task {
    None,
    Running,
    /// The pool is finding a connection, which the borrower has not touched yet.
    Acquiring,
    Warming,
}

pub struct Lease {
    pub(super) source: Source,
    pool: Arc<Pool>,
    /// Its key in the register.
    id: Waiter,
    /// Its place in the queue, when it last asked for a connection.
    waiter: Cell<Waiter>,
    passwords: Option<Rc<Passwords>>,
    borrower: Reclaimable<Borrower>,
    /// For each wait for a connection after the first.
    timeout: Option<Duration>,
    stage: Cell<Stage>,
    task: Cell<Task>,
    /// The last to have used it.
    coroutine: Cell<Option<usize>>,
    ends_after_call: Cell<bool>,
    is_leak_reported: Cell<bool>,
    snapshot: Snapshot,
}

impl Lease {
    pub fn borrow(
        pool: &Arc<Pool>,
        scheduler: &dyn Scheduler,
        passwords: Option<Rc<Passwords>>,
        timeout: Option<Duration>,
        source: Source,
    ) -> Result<Rc<Self>, BorrowError> {
        let is_multiplexed = pool.config().multiplex;
        let later_timeout = if is_multiplexed { timeout } else { pool.config().timeout };
        let lease = Self::new(pool, passwords, later_timeout, source).register();
        lease.coroutine.set(scheduler.coroutine());
        let begin = |borrower: &mut Borrower| {
            if let Some(seen) = pool.last_seen() {
                borrower.begin(pool, seen.server, seen.defaults);
            } else {
                let started = Instant::now();
                let outcome = lease.acquire(borrower, scheduler, started, timeout, false);
                lease.count_wait(started, outcome)?;
            }
            if let Some(account) = pool.audit.as_ref().and_then(|records| records.open(&pool.config().server)) {
                let coroutines = deadlock::with_parents(scheduler.coroutine());
                let observer = Observer::begin(account, &lease.source, coroutines, pool.is_dedicated());
                borrower.observer = Some(observer.into());
            }
            lease.copy_state(borrower);
            Ok(())
        };
        match lease.borrower.with(begin).expect("nobody else knows this lease yet") {
            Ok(()) if is_multiplexed => lease.go_to(Stage::Between, false),
            Ok(()) => {}
            Err(error) => {
                lease.release();
                return Err(error);
            }
        }
        Ok(lease)
    }

    /// One that has ended without having had a connection.
    pub fn returned(pool: &Arc<Pool>, source: Source) -> Rc<Self> {
        let lease = Self::new(pool, None, None, source);
        lease.stage.set(Stage::Returned);
        lease.into()
    }

    /// Returns once `count` connections are open, or as many as the limits allow.
    pub fn warm(
        pool: &Arc<Pool>,
        scheduler: &dyn Scheduler,
        passwords: Option<Rc<Passwords>>,
        count: usize,
        source: Source,
    ) -> Result<(), BorrowError> {
        write_postponed();
        // The password's closure may never return.
        let lease = Self::new(pool, passwords, None, source).register();
        lease.task.set(Task::Warming);
        let mut outcome = pool.warm(&lease.caller(scheduler), count);
        if outcome.is_ok() && pool.stop_warming(lease.id) {
            // A database that a login would fail at must fail here too.
            let enter =
                |borrower: &mut _| lease.acquire(borrower, scheduler, Instant::now(), Some(Duration::ZERO), false);
            outcome = match lease.borrower.with(enter).expect("nobody else knows this lease") {
                Ok(_) | Err(BorrowError::TimedOut(_)) => Ok(()),
                Err(error) => Err(error),
            };
        }
        lease.release();
        outcome
    }

    pub fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub fn is_busy(&self) -> bool {
        self.borrower.is_busy()
    }

    pub fn is_returned(&self) -> bool {
        self.stage.get() == Stage::Returned || self.pool.is_inherited()
    }

    /// Whether its session is alive, as far as it knows.
    pub fn is_connected(&self) -> bool {
        self.is_holding() || self.is_between() && self.borrower.with(|borrower| borrower.is_lost()) != Some(true)
    }

    /// Whether its next call has to take a connection.
    pub fn is_between(&self) -> bool {
        self.stage.get() == Stage::Between
    }

    pub fn server(&self) -> Arc<Server> {
        self.snapshot.server.borrow().clone().unwrap_or_default()
    }

    pub fn in_transaction(&self) -> bool {
        self.snapshot.in_transaction.get()
    }

    /// `None` while the replies leave it in doubt.
    pub fn escaping(&self) -> Option<Escaping> {
        self.snapshot.escaping.get()
    }

    /// It has quoted text by `escaping`, so that the session must go on reading text in that way.
    pub fn note_quoting(&self) {
        self.borrower.with(|borrower| borrower.session.has_quoted = true);
    }

    /// Right after a transaction has begun. From then until the return, a deadlock fails every later statement but a
    /// rollback or a begin.
    pub fn require_all_or_nothing(&self) {
        self.borrower.with(|borrower| borrower.session.transaction.is_all_or_nothing = true);
    }

    /// Right after `borrow`, for a driver that does not go by the pool's option.
    pub fn set_multi_statements(&self, is_on: bool) {
        self.borrower.with(|borrower| borrower.session.multi_statements = is_on);
    }

    /// The id and the socket of the connection that it holds, unless a call is using that.
    pub fn connection(&self) -> Option<(u32, RawFd)> {
        let read = |borrower: &mut Borrower| {
            let connection = &borrower.entry.as_ref()?.connection.connection;
            Some((connection.id, connection.fd().as_raw_fd()))
        };
        self.borrower.with(read).flatten().filter(|_| !self.pool.is_inherited())
    }

    /// Fails if the holder has no right to the server just now.
    pub fn check(&self) -> Result<(), LeaseError> {
        let mistake = if self.pool.is_inherited() {
            "this connection belongs to the parent process; after a fork, get a new one"
        } else if self.stage.get() == Stage::Returned {
            "this connection was returned to the pool; get a new one"
        } else if self.is_busy() {
            "this connection is in use by another coroutine; each needs its own"
        } else {
            return Ok(());
        };
        Err(LeaseError::Misuse(format!("{}: {mistake}", self.pool.config().name)))
    }

    /// Lends the session and a connection to `work`, which may suspend. If the session cannot be attached to that
    /// connection, nothing of the borrower's has been sent, and `work` is called again with another.
    pub fn with<R>(
        &self,
        scheduler: &dyn Scheduler,
        work: impl FnMut(&mut Call) -> conn::Result<R>,
    ) -> Result<R, LeaseError> {
        self.check()?;
        self.coroutine.set(scheduler.coroutine());
        self.call(scheduler, work)
    }

    /// `with`, for work that must not suspend, whichever coroutine it runs in.
    pub fn with_blocking<R>(&self, work: impl FnMut(&mut Call) -> conn::Result<R>) -> Result<R, LeaseError> {
        self.check()?;
        self.call(&Blocking, work)
    }

    fn call<R>(
        &self,
        scheduler: &dyn Scheduler,
        mut work: impl FnMut(&mut Call) -> conn::Result<R>,
    ) -> Result<R, LeaseError> {
        let (outcome, next) = self.borrower.with(|borrower| self.run(borrower, scheduler, &mut work)).expect("checked");
        if self.ends_after_call.get() {
            self.release();
        } else if let Some(next) = next {
            // At once, so that a statement is stopped and its room refilled while the PDO lives on.
            self.go_to(next, false);
        }
        outcome
    }

    /// Gives the connection back: now, or as soon as the call that is using it ends.
    pub fn release(&self) {
        self.go_to(Stage::Returned, false);
    }

    /// `release`, when `write_postponed` is soon to be called.
    pub fn release_before_response(&self) {
        self.go_to(Stage::Returned, true);
    }

    /// Ends every lease, at the end of a request.
    pub fn sweep(proof: &FramesGone) {
        // Newest first, so that nothing is granted to a waiter that is about to be swept.
        while let Some((_, lease)) = LEASES.visit(|leases| leases.pop_last()) {
            lease.borrower.reclaim(proof);
            lease.release();
        }
    }

    pub fn is_any_holding() -> bool {
        LEASES.visit(|leases| leases.values().any(|lease| lease.is_holding()))
    }

    /// Those that have passed `leak_after` since the last call.
    pub(super) fn take_new_leaks() -> Vec<Rc<Self>> {
        let now = Instant::now();
        let is_new_leak = |lease: &&Rc<Self>| {
            let is_due = lease.leak_deadline().is_some_and(|(deadline, _)| deadline <= now);
            is_due && !lease.pool.is_inherited() && !lease.is_leak_reported.replace(true)
        };
        LEASES.visit(|leases| leases.values().filter(is_new_leak).cloned().collect())
    }

    fn new(pool: &Arc<Pool>, passwords: Option<Rc<Passwords>>, timeout: Option<Duration>, source: Source) -> Self {
        let id = Waiter::next();
        Self {
            source,
            pool: pool.clone(),
            id,
            waiter: id.into(),
            passwords,
            borrower: Reclaimable::new(Borrower::default()),
            timeout,
            stage: Stage::Waiting.into(),
            task: Task::None.into(),
            coroutine: Cell::default(),
            ends_after_call: Cell::default(),
            is_leak_reported: Cell::default(),
            snapshot: Snapshot::default(),
        }
    }

    fn register(self) -> Rc<Self> {
        let lease = Rc::new(self);
        LEASES.visit(|leases| leases.insert(lease.id, lease.clone()));
        lease
    }

    fn caller<'a>(&'a self, scheduler: &'a dyn Scheduler) -> Caller<'a, Error> {
        let passwords = self.passwords.as_deref().unwrap_or(&|| Ok(None));
        let holder = self.source.holder();
        Caller { waiter: self.waiter.get(), scheduler, passwords, holder, server: None, pins: false }
    }

    fn is_holding(&self) -> bool {
        matches!(self.stage.get(), Stage::Holding { .. })
    }

    fn leak_deadline(&self) -> Option<(Instant, Waiter)> {
        let Stage::Holding { since } = self.stage.get() else { return None };
        Some((since + self.pool.config().leak_after?, self.id))
    }

    /// Also gives the stage that follows, unless it keeps its connection.
    fn run<R>(
        &self,
        borrower: &mut Borrower,
        scheduler: &dyn Scheduler,
        work: &mut dyn FnMut(&mut Call) -> conn::Result<R>,
    ) -> (Result<R, LeaseError>, Option<Stage>) {
        let config = self.pool.config();
        let wait = Wait { scheduler, deadline: None, timeout: config.read_timeout };
        let gone = || (Err(LeaseError::Server(Error::gone_away())), Some(Stage::Lost));
        let mut first_setback = None;
        let is_shared = config.multiplex && config.host_max.is_some();
        let is_free = self.snapshot.pin.get().is_none() || self.snapshot.is_pinned_by_error_or_warning();
        let mut is_first = is_shared && is_free && !deadlock::asks_for_second(self.id, &self.pool, scheduler);
        let mut held_back_since = None;
        loop {
            if borrower.entry.is_none() {
                match self.find_connection(borrower, scheduler, held_back_since) {
                    Ok(true) => {}
                    Ok(false) => return gone(),
                    // Its server is most likely gone, and a framework has to learn that it needs a new PDO.
                    Err(BorrowError::Connect(error)) if error.is_other_server() => {
                        return (Err(LeaseError::Server(error)), Some(Stage::Lost));
                    }
                    Err(error) if config.multiplex => return (Err(self.failure(error)), Some(Stage::Between)),
                    Err(error) => return (Err(self.failure(error)), Some(Stage::Lost)),
                }
            }
            if self.task.replace(Task::Running) != Task::None {
                borrower.abandon();
            }
            let pool::Entry { connection: pooled, pin, .. } = &mut **borrower.entry.as_mut().expect("it has one");
            let is_bare = pooled.state.is_bare();
            let mut call =
                Call::new(&self.pool, &self.source, &mut borrower.session, &mut borrower.ready, pooled, &wait);
            call.observer = borrower.observer.as_deref_mut();
            if let Some(observer) = &mut call.observer {
                observer.begin_call();
            }
            let mut admit_pin = || {
                let waited = held_back_since.map(|since: Instant| since.elapsed()).unwrap_or_default();
                pin.try_set(self.pool.tenant(), waited >= pool::patience(self.timeout))
            };
            call.admit_pin = if is_first { Some(&mut admit_pin) } else { None };
            let outcome = work(&mut call).map_err(LeaseError::Server);
            let Call { unsuited, is_held_back, would_read_ahead, .. } = call;
            self.task.set(Task::None);
            let fault = pooled.connection.fault;
            let opened = pooled.connection.opened;
            if config.multiplex || config.audit {
                self.snapshot.locate_pins(borrower, self.source.locate, would_read_ahead);
            }
            if is_held_back {
                is_first = self.snapshot.end_passing_pin(borrower);
                if is_first {
                    let now = Instant::now();
                    held_back_since.get_or_insert(now);
                    borrower.leave(&self.pool, now);
                    self.let_go(borrower, Stage::Between, false);
                }
                continue;
            }
            if let Some(reason) = unsuited {
                // A connection that was opened for this call is the last that is tried, unless a preamble was in the way.
                let is_new = opened > *first_setback.get_or_insert_with(Instant::now);
                let is_last = is_new && (is_bare || reason != Reason::Unresettable);
                borrower.discard(&self.pool, reason);
                if is_last {
                    return gone();
                }
                continue;
            }
            self.copy_state(borrower);
            return match fault {
                Some(Fault::TimedOut) if config.is_read_timeout_mysqlnds => gone(),
                Some(_) => (outcome, Some(Stage::Lost)),
                None if config.multiplex && self.snapshot.pin.get().is_none() => (outcome, Some(Stage::Between)),
                None => (outcome, None),
            };
        }
    }

    /// False if the session is lost. A first pin that has been held back goes on with its wait.
    fn find_connection(
        &self,
        borrower: &mut Borrower,
        scheduler: &dyn Scheduler,
        held_back_since: Option<Instant>,
    ) -> Result<bool, BorrowError> {
        if self.stage.get() == Stage::Lost {
            return Ok(false);
        }
        let started = held_back_since.unwrap_or_else(Instant::now);
        let outcome = if borrower.resume(&self.pool, started) {
            self.show_holder(borrower);
            Ok(true)
        } else {
            self.move_on(borrower, scheduler, started, held_back_since.is_some())
        };
        if self.is_between() && outcome != Ok(false) { self.count_wait(started, outcome) } else { outcome }
    }

    fn move_on(
        &self,
        borrower: &mut Borrower,
        scheduler: &dyn Scheduler,
        started: Instant,
        pins: bool,
    ) -> Result<bool, BorrowError> {
        if self.is_between() {
            self.waiter.set(Waiter::next());
        }
        borrower.collect(&self.pool, scheduler, started, self.timeout)?;
        if borrower.is_lost() {
            return Ok(false);
        }
        self.acquire(borrower, scheduler, started, self.timeout, pins)
    }

    /// False if the session cannot go on with the connection that has come.
    fn acquire(
        &self,
        borrower: &mut Borrower,
        scheduler: &dyn Scheduler,
        started: Instant,
        timeout: Option<Duration>,
        pins: bool,
    ) -> Result<bool, BorrowError> {
        write_postponed();
        self.task.set(Task::Acquiring);
        deadlock::end_hold(self.id);
        let watch = Watch::new(&self.pool, scheduler, &Self::yield_connection);
        let scheduler = if deadlock::asks_for_second(self.id, &self.pool, scheduler) { &watch } else { scheduler };
        let caller = Caller { server: borrower.bound_server(), pins, ..self.caller(scheduler) };
        let outcome = self.pool.get(&caller, &mut borrower.entry, started, timeout);
        outcome.map_err(|error| watch.cause.take().map_or(error, BorrowError::Deadlock))?;
        self.task.set(Task::None);
        self.show_holder(borrower);
        Ok(borrower.arrive(&self.pool))
    }

    /// To break a deadlock: has a lease give up a connection that only an error or a warning pins.
    fn yield_connection(id: Waiter) -> bool {
        let lease = LEASES.visit(|leases| leases.get(&id).cloned());
        let Some(lease) = lease.filter(|lease| lease.snapshot.is_pinned_by_error_or_warning()) else { return false };
        if lease.borrower.with(|borrower| lease.snapshot.end_passing_pin(borrower)) != Some(true) {
            return false;
        }
        lease.go_to(Stage::Between, false);
        true
    }

    fn show_holder(&self, borrower: &mut Borrower) {
        if let Some(entry) = &mut borrower.entry {
            entry.row.set_holder(self.source.holder());
        }
    }

    /// Ends a wait for a connection. After a success it holds one.
    fn count_wait(&self, started: Instant, outcome: Result<bool, BorrowError>) -> Result<bool, BorrowError> {
        let meter = self.pool.meter();
        let now = Instant::now();
        match outcome {
            Ok(_) => meter.add(Stat::Acquired, 1),
            Err(BorrowError::TimedOut(_) | BorrowError::Deadlock(_)) => meter.add(Stat::Timeouts, 1),
            Err(_) => return outcome,
        }
        meter.time(Timing::Wait, now - started);
        let holders = || holders::describe(&self.pool, &self.holders(), &self.source.request);
        match outcome {
            Err(BorrowError::TimedOut(doing)) => return Err(BorrowError::TimedOut(doing + &holders())),
            Err(BorrowError::Deadlock(cause)) => return Err(BorrowError::Deadlock(cause + &holders())),
            _ => {}
        }
        self.stage.set(Stage::Holding { since: now });
        if let Some(deadline) = self.leak_deadline() {
            self.pool.watch_leak(deadline);
        }
        outcome
    }

    /// Those of its pool's connections, oldest first.
    fn holders(&self) -> Vec<Holder> {
        let is_holder = |lease: &&Rc<Self>| lease.is_holding() && Arc::ptr_eq(&lease.pool, &self.pool);
        let to_holder =
            |lease: &Rc<Self>| Holder { site: lease.source.site.clone(), pin: lease.snapshot.pin_and_site() };
        // Holders tend to be older than waiters, so this stops before it has walked a long queue.
        let count = self.pool.usage().in_use;
        LEASES.visit(|leases| leases.values().filter(is_holder).take(count).map(to_holder).collect())
    }

    fn failure(&self, error: BorrowError) -> LeaseError {
        let config = self.pool.config();
        match error {
            BorrowError::TimedOut(_) | BorrowError::Deadlock(_) if config.multiplex => {
                LeaseError::NoConnection(error, config.clone(), self.timeout)
            }
            BorrowError::TimedOut(_) | BorrowError::Deadlock(_) => LeaseError::Server(Error::gone_away()),
            BorrowError::Cancelled => LeaseError::Server(Error::cancelled()),
            BorrowError::Connect(error) => LeaseError::Server(error),
        }
    }

    fn copy_state(&self, borrower: &mut Borrower) {
        self.snapshot.take(borrower, &self.pool);
        // Without `multiplex`, a coroutine may have got its connection for another.
        let is_held = if self.pool.config().multiplex {
            self.snapshot.pin.get().is_some()
        } else {
            self.coroutine.get().is_none()
        };
        match borrower.entry.as_ref().and_then(|entry| entry.pin.marker.as_ref()) {
            Some(marker) if is_held => deadlock::note_hold(self.id, &self.pool, marker, self.coroutine.get()),
            Some(_) => deadlock::end_hold(self.id),
            None => {}
        }
    }

    /// Gives up its connection, or its place in the queue.
    fn go_to(&self, next: Stage, may_wait: bool) {
        // The register's copy may be the last, and is dropped after the borrower has been given back.
        let mut registered = None;
        let has_gone = self.borrower.with(|borrower| {
            if next != Stage::Between {
                registered = LEASES.visit(|leases| leases.remove(&self.id));
            }
            self.let_go(borrower, next, may_wait);
        });
        if has_gone.is_none() {
            self.ends_after_call.set(true);
        }
    }

    fn let_go(&self, borrower: &mut Borrower, next: Stage, may_wait: bool) {
        let leak_deadline = self.leak_deadline();
        let stage = self.stage.replace(next);
        deadlock::end_hold(self.id);
        if self.pool.is_inherited() {
            return std::mem::forget((borrower.entry.take(), self.pool.clone()));
        }
        if let Some(deadline) = leak_deadline {
            self.pool.unwatch_leak(deadline);
        }
        let now = Instant::now();
        if let Stage::Holding { since } = stage {
            self.pool.meter().time(Timing::Hold, now - since);
        }
        match self.task.replace(Task::None) {
            Task::Acquiring => self.pool.withdraw(self.waiter.get(), borrower.entry.take()),
            Task::Warming => _ = self.pool.stop_warming(self.id),
            Task::Running => borrower.abandon(),
            Task::None => {}
        }
        if next == Stage::Between {
            borrower.park(&self.pool, now);
        } else {
            borrower.end(&self.pool, now, may_wait);
        }
    }
}
