//! A pool as its callers see it: getting a connection, giving it back, and warming up.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Pooled};
use super::census::Phase;
use super::contention::Attendant;
use super::group::Group;
use super::idle::Guard;
use super::queue::Waiter;
use super::share::{GRACE, Share};
use super::state::{HostCap, Mode, State};
use super::tenant::Tenant;
use crate::config::{Config, Secret};
use crate::stats::listing::{Listed, Listing};
use crate::stats::meter::{Meter, Reason, Stat};
use crate::sys::wait::{self, Interrupted, Scheduler, Signal, Until, Wait};

/// Calls the password's closure, which may do anything that PHP code can. `None` stands for the last one that worked.
pub type Passwords<E> = dyn Fn() -> Result<Option<Secret>, BorrowError<E>>;

/// Who waits, and how.
pub struct Caller<'a, E> {
    pub waiter: Waiter,
    pub scheduler: &'a dyn Scheduler,
    pub passwords: &'a Passwords<E>,
}

/// A pool's connections and waiters in this process.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub idle: usize,
    pub in_use: usize,
    /// All that count against `$max`, those that are opening or closing too.
    pub total: usize,
    pub waiting: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum BorrowError<E> {
    /// Holds what the pool was doing.
    TimedOut(String),
    Cancelled,
    Connect(E),
}

/// What a caller is ready to wait for, until its deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Patience {
    Anything,
    /// A timeout of zero: for a ping or a login, but for no other borrower.
    ServerOnly,
}

enum Turn<C: Pooled> {
    Now(Guard<C>),
    Later(Arc<Signal>),
}

/// Why a connection that was taken is not lent.
enum Setback {
    /// Its replies have not come in time.
    Late,
    Cancelled,
    Closes(Reason),
}

pub struct Pool<B: Backend> {
    pub(super) tenant: Arc<Tenant>,
    pub(super) group: Arc<Group<B>>,
}

impl<B: Backend> Pool<B> {
    pub fn new(config: Arc<Config>, group: Arc<Group<B>>, shared_dir: &Path) -> Self {
        let tenant = Tenant::new(config, shared_dir);
        group.update(|state| state.refiller.is_none().then(|| state.refill_as(&tenant)));
        Self { tenant, group }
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

    pub fn tenant(&self) -> &Arc<Tenant> {
        &self.tenant
    }

    pub fn meter(&self) -> &Meter {
        &self.tenant.meter
    }

    pub fn backend(&self) -> &B {
        &self.group.backend
    }

    /// Then it closes what it gets back, so a return trip would be wasted.
    pub fn is_dedicated(&self) -> bool {
        self.group.mode == Mode::Dedicated
    }

    pub fn usage(&self) -> Usage {
        let state = self.group.state.lock();
        let Some(Share { census, waiters, .. }) = state.find(&self.tenant) else { return Usage::default() };
        Usage { idle: census.unused(), in_use: census.in_use(), total: census.total(), waiting: waiters.len() }
    }

    /// The connections that are in use under this pool's `host_max`, in all processes.
    pub fn in_use_under_cap(&self) -> Vec<Listed> {
        let listing = self.config().host_max.and_then(|_| Listing::get(&self.group.shared_dir).ok());
        listing.map(|listing| listing.read(Some(self.group.cap_word))).unwrap_or_default()
    }

    /// Has the log's alarm raised at `deadline`, unless `unwatch_leak` comes first.
    pub fn watch_leak(&self, deadline: (Instant, Waiter)) {
        self.group.update(|state| state.leak_deadlines.insert(deadline));
    }

    pub fn unwatch_leak(&self, deadline: (Instant, Waiter)) {
        self.group.update(|state| state.leak_deadlines.remove(&deadline));
    }

    /// When `acquire` gives up. A timeout of zero waits for no other borrower, but for the server.
    pub fn deadline(&self, started: Instant, timeout: Option<Duration>) -> Option<Instant> {
        let limit = match timeout {
            Some(Duration::ZERO) => self.config().connect_timeout.map(|limit| limit * 2 + GRACE),
            _ => timeout,
        };
        limit.map(|limit| started + limit)
    }

    /// Fills `held` with a connection that is ready, but perhaps in another tenant's database. The caller goes on with
    /// `accept`, `refuse`, `discard` or `set_aside`; after a failure, or if it is cancelled before those, with `withdraw`.
    ///
    /// `held` belongs to the lease, so that no connection is lost if this frame never resumes.
    pub fn acquire(
        &self,
        caller: &Caller<B::Error>,
        held: &mut Option<Guard<B::Connection>>,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError<B::Error>> {
        let Caller { waiter, scheduler, passwords } = *caller;
        let patience = if timeout == Some(Duration::ZERO) { Patience::ServerOnly } else { Patience::Anything };
        let wait = Wait::until(scheduler, self.deadline(started, timeout));
        loop {
            let turn = self.group.update(|state| {
                state.contention.turns.note_use(started);
                self.take_turn(state, waiter, patience, scheduler)
            });
            let entry = held.insert(match turn? {
                Turn::Now(entry) => entry,
                Turn::Later(signal) => self.await_grant(waiter, &signal, &wait, passwords, patience)?,
            });
            if entry.connection.status().is_parked {
                entry.idle_since = Instant::now();
            }
            let outcome = make_ready(entry, &wait);
            let mut take = || held.take().expect("inserted above");
            match outcome {
                Ok(()) => return Ok(()),
                Err(Setback::Cancelled) => return Err(BorrowError::Cancelled),
                Err(Setback::Late) => self.set_aside(take()),
                Err(Setback::Closes(reason)) => self.discard(take(), reason),
            }
        }
    }

    /// The connection has entered this tenant's database, and is lent.
    pub fn accept(&self, entry: &mut Guard<B::Connection>) {
        entry.former = None;
    }

    /// The server has not let this tenant into its database, so the connection is its former tenant's again.
    pub fn refuse(&self, mut entry: Guard<B::Connection>, outcome: Result<(), Reason>) {
        self.tenant.meter.add(Stat::ConnectErrors, 1);
        self.group.update(|state| {
            if let Some(former) = entry.former.take().filter(|former| state.share(former).has_room()) {
                state.transfer(&mut entry, &former);
            }
            match outcome {
                Ok(()) => state.settle(entry, Instant::now()),
                Err(reason) => state.close(entry, reason),
            }
        });
    }

    /// Closes a connection that `acquire` has given. A caller that acquires again keeps its place in the queue.
    pub fn discard(&self, entry: Guard<B::Connection>, reason: Reason) {
        self.group.update(|state| state.close(entry, reason));
    }

    /// As `discard`, for one whose replies are late. The housekeeper goes on waiting for them.
    pub fn set_aside(&self, entry: Guard<B::Connection>) {
        let since = entry.idle_since;
        self.group.update(|state| state.settle(entry, since));
    }

    fn take_turn(
        &self,
        state: &mut State<B>,
        waiter: Waiter,
        patience: Patience,
        scheduler: &dyn Scheduler,
    ) -> Result<Turn<B::Connection>, BorrowError<B::Error>> {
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
    fn may_attend(&self, state: &State<B>, scheduler: &dyn Scheduler) -> bool {
        state.contention.hand_over().is_some() && scheduler.blocks() && !self.config().has_password_closure
    }

    fn await_grant(
        &self,
        waiter: Waiter,
        signal: &Signal,
        wait: &Wait,
        passwords: &Passwords<B::Error>,
        patience: Patience,
    ) -> Result<Guard<B::Connection>, BorrowError<B::Error>> {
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
        (scheduler, passwords): (&dyn Scheduler, &Passwords<B::Error>),
    ) -> Result<(), BorrowError<B::Error>> {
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
    pub fn withdraw(&self, waiter: Waiter, held: Option<Guard<B::Connection>>) {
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

    /// Takes back a connection whose return trip has been written, or closes it. Never waits.
    pub fn give_back(&self, mut entry: Guard<B::Connection>, outcome: Result<(), Reason>, now: Instant) {
        (entry.idle_since, entry.checked) = (now, now);
        self.group.update(|state| {
            state.refill_as(&self.tenant);
            state.contention.turns.note_pause(0, now);
            match outcome {
                Ok(()) => state.offer(entry, now),
                Err(reason) => state.close(entry, reason),
            }
        });
    }

    /// Under `multiplex`, takes back a connection with its borrower's session still on it. `pause` counts the times
    /// that this borrower has done so, from 1.
    pub fn park(&self, mut entry: Guard<B::Connection>, pause: usize, now: Instant) {
        (entry.idle_since, entry.checked) = (now, now);
        self.group.update(|state| {
            state.contention.turns.note_pause(pause, now);
            state.offer(entry, now);
        });
    }

    /// The connection that this borrower has parked, if nobody has wanted it. `is_mine` runs under the pool's lock.
    /// With no `next_use`, it is taken only to be given back.
    pub fn take_parked(
        &self,
        is_mine: impl Fn(&B::Connection) -> bool,
        next_use: Option<Instant>,
    ) -> Option<Guard<B::Connection>> {
        self.group.update(|state| {
            let mut entry = state.idle.take_first(|entry| is_mine(&entry.connection))?;
            // Another tenant has adopted it for its warmers.
            if entry.tenant != self.tenant {
                state.vacate(entry, Instant::now());
                return None;
            }
            next_use.inspect(|now| state.contention.turns.note_use(*now));
            state.shift(&mut entry, Phase::InUse);
            Some(entry)
        })
    }

    /// Runs `work`, which must not wait, on an idle connection that `fits`. That runs under the pool's lock.
    pub fn with_idle(
        &self,
        fits: impl Fn(&B::Connection) -> bool,
        work: impl FnOnce(&mut B::Connection) -> Result<(), Reason>,
    ) {
        // It counts as idle meanwhile, as it will be back before a login could finish.
        let found = self.group.state.lock().idle.take_first(|entry| fits(&entry.connection));
        let Some(mut entry) = found else { return };
        let outcome = work(&mut entry.connection);
        self.group.update(|state| match outcome {
            Ok(()) => state.offer(entry, Instant::now()),
            Err(reason) => state.close(entry, reason),
        });
    }

    /// Returns once `count` connections are open, or as many as the limits allow. Then the caller must `stop_warming`.
    pub fn warm(&self, caller: &Caller<B::Error>, count: usize) -> Result<(), BorrowError<B::Error>> {
        let Caller { waiter, scheduler, passwords } = *caller;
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
    pub fn stop_warming(&self, waiter: Waiter) -> bool {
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

/// Waits for the replies to the last borrower's return trip.
fn make_ready<C: Pooled>(entry: &mut Guard<C>, wait: &Wait) -> Result<(), Setback> {
    let wait = Wait { deadline: wait::earlier(wait.deadline, Some(entry.idle_since + GRACE)), ..*wait };
    loop {
        entry.connection.advance().map_err(Setback::Closes)?;
        let status = entry.connection.status();
        if status.is_ready() {
            return Ok(());
        }
        // This coroutine may not run for a while, and the parked session's borrower would wait for it.
        if status.is_parked && !wait.scheduler.blocks() {
            return Err(Setback::Late);
        }
        match entry.connection.wait(&wait) {
            Ok(()) => {}
            Err(Interrupted::TimedOut) => return Err(Setback::Late),
            Err(Interrupted::Cancelled) => return Err(Setback::Cancelled),
        }
    }
}

fn timed_out<B: Backend>(share: &Share<B>, host_cap: HostCap) -> BorrowError<B::Error> {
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
