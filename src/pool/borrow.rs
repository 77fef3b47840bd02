//! A pool as its callers see it: getting a connection, giving it back, and warming up.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Poolable};
use super::census::Census;
use super::contention::Attendant;
use super::group::Group;
use super::idle::Guard;
use super::queue::Waiter;
use super::share::{GRACE, Share};
use super::state::{HostCap, Mode, State, reason};
use super::tenant::Tenant;
use crate::config::{Config, Secret};
use crate::db::{self, Connector, Progress, Unfit};
use crate::host::meter::{Reason, Stat};
use crate::sys::wait::{self, Interrupted, Scheduler, Signal, Until, Wait};

/// Calls the password's closure, which may do anything that PHP code can. `None` stands for the last one that worked.
pub type Passwords = dyn Fn() -> Result<Option<Secret>, BorrowError>;

#[derive(Debug, PartialEq, Eq)]
pub enum BorrowError {
    /// Holds what the pool was doing.
    TimedOut(String),
    Cancelled,
    Connect(db::Error),
}

/// What a caller is ready to wait for, until its deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Patience {
    Anything,
    /// A timeout of zero: for a ping or a login, but for no other borrower.
    ServerOnly,
}

enum Turn<C: Poolable> {
    Now(Guard<C>),
    Later(Arc<Signal>),
}

/// Why a connection that was taken is not lent.
enum Setback {
    /// Its replies have not come in time.
    Late,
    Cancelled,
    Unfit(Unfit),
    /// The server does not let this tenant into its database.
    Refused(db::Error, Option<Unfit>),
}

pub struct Pool<B: Backend = Connector> {
    pub(super) tenant: Arc<Tenant>,
    pub(super) group: Arc<Group<B>>,
}

impl<B: Backend> Pool<B> {
    pub(super) fn new(config: Arc<Config>, group: Arc<Group<B>>, shared_dir: &Path) -> Arc<Self> {
        let tenant = Tenant::new(config, shared_dir);
        group.update(|state| state.refiller.is_none().then(|| state.refill_as(&tenant)));
        Arc::new(Self { tenant, group })
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.tenant.config
    }

    /// True in a forked child, which must find a pool of its own in the registry.
    pub fn is_inherited(&self) -> bool {
        !self.group.process.is_current()
    }

    /// The other tenants' connections go too, or the next borrower would get one of those.
    pub fn drain(&self) {
        self.group.update(|state| state.retire_all(Reason::Drained));
    }

    /// The gauges and counters of this pool in this process, and the seconds spent waiting.
    pub fn stats(&self) -> ([(&'static str, u64); 13], f64) {
        let count = |stat| self.tenant.meter.count(stat);
        let counts = self.look(|census, waiting| {
            [
                ("max", self.config().max as u64),
                ("open", census.open() as u64),
                ("idle", census.unused() as u64),
                ("in_use", census.in_use() as u64),
                ("waiting", waiting as u64),
                ("acquired", count(Stat::Acquired)),
                ("created", count(Stat::Created)),
                ("broken", count(Stat::Broken)),
                ("timeouts", count(Stat::Timeouts)),
                ("resets", count(Stat::Resets)),
                ("leaks", count(Stat::Leaks)),
                ("statement_cache_hits", count(Stat::CacheHits)),
                ("statement_cache_misses", count(Stat::CacheMisses)),
            ]
        });
        (counts, self.tenant.meter.seconds_waited())
    }

    pub fn count_slow_statement(&self) {
        self.tenant.meter.add(Stat::SlowStatements, 1);
    }

    /// How many more borrowers `$max` allows, and how many callers wait.
    pub fn vacancy(&self) -> (usize, usize) {
        self.look(|census, waiting| (self.config().max.saturating_sub(census.in_use()), waiting))
    }

    /// Shows its connections, and how many callers wait.
    pub(super) fn look<R>(&self, read: impl FnOnce(&Census, usize) -> R) -> R {
        match self.group.state.lock().find(&self.tenant) {
            Some(share) => read(&share.census, share.waiters.len()),
            None => read(&Census::default(), 0),
        }
    }

    /// Fills `held` with a connection. It belongs to the lease, so that a connection is not lost if
    /// this frame never resumes. After a failure the caller must `withdraw`.
    pub(super) fn acquire(
        &self,
        waiter: Waiter,
        held: &mut Option<Guard<B::Connection>>,
        (scheduler, passwords): (&dyn Scheduler, &Passwords),
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError> {
        let (patience, limit) = match timeout {
            Some(Duration::ZERO) => {
                (Patience::ServerOnly, self.config().connect_timeout.map(|limit| limit * 2 + GRACE))
            }
            _ => (Patience::Anything, timeout),
        };
        let wait = Wait::until(scheduler, limit.map(|limit| started + limit));
        loop {
            let turn = self.group.update(|state| {
                state.contention.turns.note_use(started);
                self.take_turn(state, waiter, patience, scheduler)
            });
            let entry = held.insert(match turn? {
                Turn::Now(entry) => entry,
                Turn::Later(signal) => self.await_grant(waiter, &signal, &wait, passwords, patience)?,
            });
            if entry.connection.is_offered() {
                entry.idle_since = Instant::now();
            }
            let (since, outcome) = (entry.idle_since, self.make_ready(entry, &wait));
            let mut take = || held.take().expect("inserted above");
            match outcome {
                Ok(()) => return Ok(()),
                Err(Setback::Cancelled) => return Err(BorrowError::Cancelled),
                Err(Setback::Late) => self.group.update(|state| state.settle(take(), since)),
                Err(Setback::Unfit(unfit)) => self.group.update(|state| state.close(take(), reason(unfit))),
                Err(Setback::Refused(error, unfit)) => {
                    self.hand_back(take(), unfit);
                    return Err(BorrowError::Connect(error));
                }
            }
        }
    }

    /// After a failed switch, the connection is its last tenant's again.
    fn hand_back(&self, mut entry: Guard<B::Connection>, unfit: Option<Unfit>) {
        self.tenant.note_failed_login();
        self.group.update(|state| {
            if let Some(former) = entry.former.take().filter(|former| state.share(former).has_room()) {
                state.transfer(&mut entry, &former);
            }
            match unfit {
                Some(unfit) => state.close(entry, reason(unfit)),
                None => state.settle(entry, Instant::now()),
            }
        });
    }

    /// Waits for the last borrower's cleanup, and then for the switch to this tenant's database.
    fn make_ready(&self, entry: &mut Guard<B::Connection>, wait: &Wait) -> Result<(), Setback> {
        let (mut limit, mut is_switching) = (Some(entry.idle_since + GRACE), false);
        let connection = &mut entry.connection;
        loop {
            let progress = connection.advance_to_lend();
            if let Some(error) = is_switching.then(|| connection.take_refusal()).flatten() {
                return Err(Setback::Refused(error, progress.err()));
            }
            if matches!(progress.map_err(Setback::Unfit)?, Progress::Awaited | Progress::Stalled) {
                // This coroutine may not run for a while, and the last borrower would wait for it.
                if connection.is_offered() && !wait.scheduler.blocks() {
                    return Err(Setback::Late);
                }
                match connection.ready(&Wait { deadline: wait::earlier(wait.deadline, limit), ..*wait }) {
                    Ok(()) => {}
                    Err(Interrupted::TimedOut) => return Err(Setback::Late),
                    Err(Interrupted::Cancelled) => return Err(Setback::Cancelled),
                }
            } else if connection.switch(self.config()).map_err(Setback::Unfit)? {
                (limit, is_switching) = (wait::deadline(self.config().connect_timeout), true);
            } else {
                entry.former = None;
                return Ok(());
            }
        }
    }

    fn take_turn(
        &self,
        state: &mut State<B::Connection>,
        waiter: Waiter,
        patience: Patience,
        scheduler: &dyn Scheduler,
    ) -> Result<Turn<B::Connection>, BorrowError> {
        if let Some(entry) = state.lend(&self.tenant) {
            return Ok(Turn::Now(entry));
        }
        let (host_cap, share) = (state.host_cap, state.share(&self.tenant));
        if patience == Patience::ServerOnly && share.census.in_use() + share.waiters.len() >= self.config().max {
            return Err(timed_out(share, host_cap));
        }
        let signal = share.waiters.join(waiter);
        if self.may_attend(state, scheduler) {
            state.contention.attendant = Some(Attendant { waiter, is_awake: true });
        }
        Ok(Turn::Later(signal))
    }

    /// A password's closure may run for long, and the timer would not be asking meanwhile.
    fn may_attend(&self, state: &State<B::Connection>, scheduler: &dyn Scheduler) -> bool {
        state.contention.hand_over().is_some() && scheduler.blocks() && !self.config().has_password_closure
    }

    fn await_grant(
        &self,
        waiter: Waiter,
        signal: &Signal,
        wait: &Wait,
        passwords: &Passwords,
        patience: Patience,
    ) -> Result<Guard<B::Connection>, BorrowError> {
        // Under host_max the other borrowers are in other processes: only waiting tells.
        let is_capped = self.config().host_max.is_some();
        let mut look_again = (patience == Patience::ServerOnly && is_capped).then(|| Instant::now() + GRACE);
        loop {
            self.supply_password(waiter, (wait.scheduler, passwords))?;
            let until = Until::signal(signal, wait::earlier(wait.deadline, look_again));
            let attended = is_capped.then(|| self.group.state.lock()).and_then(|state| {
                self.may_attend(&state, wait.scheduler).then(|| state.contention.hand_over().cloned())?
            });
            let outcome = match &attended {
                Some(hand_over) => self.group.attend(waiter, hand_over, wait.scheduler, until),
                None => wait.scheduler.wait(until),
            };
            if outcome == Err(Interrupted::Cancelled) {
                return Err(BorrowError::Cancelled);
            }
            let mut state = self.group.state.lock();
            let (host_cap, share) = (state.host_cap, state.share(&self.tenant));
            match share.waiters.collect(waiter) {
                Some(granted) => {
                    drop(state);
                    attended.inspect(|_| self.group.update(|state| state.contention.attendant = None));
                    return granted.map_err(BorrowError::Connect);
                }
                None if outcome.is_err() => {
                    let is_late = wait.deadline.is_some_and(|deadline| deadline <= Instant::now());
                    if is_late || look_again.is_none() || host_cap == HostCap::Full {
                        return Err(timed_out(share, host_cap));
                    }
                    look_again = Some(Instant::now() + GRACE);
                }
                None => {}
            }
        }
    }

    /// If logins wait for this caller's closure.
    fn supply_password(
        &self,
        waiter: Waiter,
        (scheduler, passwords): (&dyn Scheduler, &Passwords),
    ) -> Result<(), BorrowError> {
        if !self.config().has_password_closure
            || !self.group.update(|state| state.share(&self.tenant).asks(waiter, scheduler.blocks()))
        {
            return Ok(());
        }
        let password = passwords()?;
        if self.is_inherited() {
            return Err(BorrowError::Cancelled);
        }
        self.group.update(|state| state.supply(&self.tenant, password));
        Ok(())
    }

    /// Leaves the queue after a failed `acquire`, and passes on what it had or was just granted.
    pub(super) fn withdraw(&self, waiter: Waiter, held: Option<Guard<B::Connection>>) {
        let attended = self.group.update(|state| {
            if let Some(entry) = held.or(state.share(&self.tenant).waiters.leave(waiter).and_then(Result::ok)) {
                state.offer(entry, Instant::now());
            }
            state
                .contention
                .attendant
                .take_if(|it| it.waiter == waiter)
                .and_then(|_| state.contention.hand_over().cloned())
        });
        // A fatal error may have ended its wait.
        attended.inspect(|hand_over| self.group.stop_watching(hand_over));
    }

    /// Writes the connection's cleanup, and never waits for the server.
    pub(super) fn give_back(&self, mut entry: Guard<B::Connection>, now: Instant) {
        (entry.idle_since, entry.checked) = (now, now);
        let cleaned = match entry.connection.unfit() {
            Some(unfit) => Err(reason(unfit)),
            None if self.group.mode == Mode::Dedicated && !entry.connection.has_work_running() => {
                Err(Reason::Dedicated)
            }
            None => entry.connection.clean().map_err(reason),
        };
        self.group.update(|state| {
            state.refill_as(&self.tenant);
            state.contention.turns.note_pause(0, now);
            match cleaned {
                Ok(_) => state.offer(entry, now),
                Err(reason) => state.close(entry, reason),
            }
        });
    }

    /// Returns once `count` connections are open, or as many as the limits allow. Then the caller must `stop_warming`.
    pub(super) fn warm(
        &self,
        waiter: Waiter,
        count: usize,
        (scheduler, passwords): (&dyn Scheduler, &Passwords),
    ) -> Result<(), BorrowError> {
        let config = self.config();
        let count = count.min(config.max).min(config.host_max.unwrap_or(count));
        let (signal, mut open) = self.group.update(|state| {
            let share = state.share(&self.tenant);
            share.warm_to = share.warm_to.max(count);
            (share.warmers.join(waiter), share.census.open())
        });
        // The limit is on a pause in progress, not on the whole.
        let timeout = config.connect_timeout.map(|limit| limit + GRACE);
        let mut deadline = wait::deadline(timeout);
        loop {
            self.supply_password(waiter, (scheduler, passwords))?;
            let outcome = scheduler.wait(Until::signal(&signal, deadline));
            if self.is_inherited() || outcome == Err(Interrupted::Cancelled) {
                return Err(BorrowError::Cancelled);
            }
            let mut state = self.group.state.lock();
            let (host_cap, share) = (state.host_cap, state.share(&self.tenant));
            match share.warmers.collect(waiter) {
                Some(answer) => return answer.map_err(BorrowError::Connect),
                None if share.census.open() > open => (open, deadline) = (share.census.open(), wait::deadline(timeout)),
                None if outcome.is_err() => return Err(timed_out(share, host_cap)),
                None => {}
            }
        }
    }

    /// Tells whether other tenants' connections were taken, which have not entered this one's database yet.
    pub(super) fn stop_warming(&self, waiter: Waiter) -> bool {
        self.group.update(|state| {
            let share = state.share(&self.tenant);
            share.warmers.leave(waiter);
            if share.warmers.is_empty() {
                share.warm_to = 0;
            }
            std::mem::take(&mut share.has_adopted)
        })
    }
}

fn timed_out<C: Poolable>(share: &Share<C>, host_cap: HostCap) -> BorrowError {
    let (census, config) = (&share.census, &share.tenant.config);
    let mut doing = format!("{} of {} in use, {} waiting", census.in_use(), config.max, share.waiters.len());
    if census.opening() > 0 {
        doing += &format!(", {} still connecting", census.opening());
    }
    if let Some(limit) = config.host_max.filter(|_| host_cap == HostCap::Full) {
        doing += &format!(", all {limit} places of host_max taken");
    }
    BorrowError::TimedOut(doing)
}
