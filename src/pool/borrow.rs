//! A pool as its callers see it: getting a connection, giving it back, and warming up.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Pooled};
use super::counts::Phase;
use super::group::Group;
use super::idle::Guard;
use super::member::Member;
use super::need::Need;
use super::queue::Waiter;
use super::share::{GRACE, Share};
use super::state::State;
use super::tenant::Tenant;
use crate::config::{Config, Secret};
use crate::host::wish::Wish;
use crate::stats::listing::{self, Among, Listed};
use crate::stats::meter::{Meter, Reason, Stat};
use crate::sys::clock::to_clock;
use crate::sys::thread::ThreadId;
use crate::sys::wait::{self, Interrupted, Scheduler, Signal, Until, Wait};

const LONGEST_PATIENCE: Duration = Duration::from_secs(5);

/// Calls the password's closure, which may do anything that PHP code can. `None` stands for the last one that worked.
pub type Passwords<E> = dyn Fn() -> Result<Option<Secret>, BorrowError<E>>;

/// Who waits, and how.
pub struct Caller<'a, E> {
    pub waiter: Waiter,
    pub scheduler: &'a dyn Scheduler,
    pub passwords: &'a Passwords<E>,
    pub holder: listing::Holder<'a>,
    /// The `Status::server` that it needs.
    pub server: Option<u64>,
    /// It needs the connection for the first pin of its request or coroutine.
    pub pins: bool,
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
    /// Holds the cause and the remedy.
    Deadlock(String),
    Cancelled,
    Connect(E),
}

enum Answer<C: Pooled> {
    Lent(Guard<C>),
    Queued(Arc<Signal>),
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
        group.update(|state| {
            if state.refiller.is_none() {
                state.refill_as(&tenant);
            }
        });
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
        &self.group.lifecycle.backend
    }

    /// Then it closes what it gets back, so a return trip would be wasted.
    pub fn is_dedicated(&self) -> bool {
        self.group.is_dedicated
    }

    pub fn usage(&self) -> Usage {
        let state = self.group.state.lock();
        let Some(Share { counts, waiters, .. }) = state.shares.find(&self.tenant) else { return Usage::default() };
        Usage { idle: counts.unused(), in_use: counts.in_use, total: counts.total(), waiting: waiters.len() }
    }

    /// The same for all pools under one `host_max`. Zero without.
    pub fn cap_word(&self) -> u64 {
        self.group.lifecycle.cap_word
    }

    pub fn list_in_use(&self, among: Among) -> Vec<Listed> {
        self.group.lifecycle.list_in_use(among)
    }

    /// Has the log's alarm raised at `deadline`, unless `unwatch_leak` comes first.
    pub fn watch_leak(&self, deadline: (Instant, Waiter)) {
        self.group.update(|state| state.timer.leak_deadlines.insert(deadline));
    }

    pub fn unwatch_leak(&self, deadline: (Instant, Waiter)) {
        self.group.update(|state| state.timer.leak_deadlines.remove(&deadline));
    }

    /// When `acquire` gives up. A timeout of zero waits for no other borrower, but for the server.
    pub fn deadline(&self, started: Instant, timeout: Option<Duration>) -> Option<Instant> {
        let limit = if timeout == Some(Duration::ZERO) { self.longest_login() } else { timeout };
        limit.map(|limit| started + limit)
    }

    /// Fills `held` with a connection that is ready, but perhaps in another tenant's database. The caller goes on with
    /// `accept`, `refuse`, `discard` or `set_aside`. After a failure or a cancellation it must `withdraw`.
    ///
    /// `held` belongs to the lease, so that no connection is lost if this frame never resumes.
    pub fn acquire(
        &self,
        caller: &Caller<B::Error>,
        held: &mut Option<Guard<B::Connection>>,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError<B::Error>> {
        let is_impatient = timeout == Some(Duration::ZERO);
        let wait = Wait::until(caller.scheduler, self.deadline(started, timeout));
        let wish = Wish::new(caller.server, caller.pins, to_clock(started + patience(timeout)));
        let need = Need { wish, blocks: caller.scheduler.blocks().then(ThreadId::current), ..Need::default() };
        loop {
            let answer = self.group.update(|state| {
                state.contention.turns.note_use(started);
                self.lend_or_queue(state, caller, need, started, is_impatient)
            });
            let entry = held.insert(match answer? {
                Answer::Lent(entry) => entry,
                Answer::Queued(signal) => self.await_grant(caller, &signal, wait.deadline, is_impatient)?,
            });
            // Its replies are due from now, when the parked session begins to leave.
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
        self.tenant.meter.follow_file();
        if entry.row.is_outdated() {
            entry.row = self.group.lifecycle.list(&self.tenant);
            let id = entry.connection.status().id;
            entry.row.set_id(id);
            entry.row.show(listing::State::InUse, Instant::now());
        }
    }

    /// The server has not let this tenant into its database, so the connection is its former tenant's again.
    pub fn refuse(&self, mut entry: Guard<B::Connection>, outcome: Result<(), Reason>) {
        self.tenant.meter.add(Stat::ConnectErrors, 1);
        self.group.update(|state| {
            if let Some(former) = entry.former.take().filter(|former| state.shares.of(former).has_room()) {
                state.shares.transfer(&mut entry, &former);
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

    /// A caller that `is_impatient` waits for the server, but for no other borrower.
    fn lend_or_queue(
        &self,
        state: &mut State<B>,
        caller: &Caller<B::Error>,
        need: Need,
        now: Instant,
        is_impatient: bool,
    ) -> Result<Answer<B::Connection>, BorrowError<B::Error>> {
        if let Some(entry) = state.lend(&self.tenant, &need, now) {
            return Ok(Answer::Lent(entry));
        }
        let share = state.shares.of(&self.tenant);
        if is_impatient && share.counts.in_use + share.waiters.len() >= self.config().max {
            return Err(self.timed_out(state, caller.waiter));
        }
        let has_shown_pin = state.shares.all.iter().any(Share::wants_only_pins);
        let signal = state.shares.of(&self.tenant).waiters.join(caller.waiter, need);
        // Other processes pass over a first pin, and have to learn of this caller.
        if has_shown_pin && !need.wish.pins {
            state.contention.asks_at = Some(now);
        }
        if self.may_watch(caller) {
            state.contention.begin_watch(caller.waiter);
        }
        Ok(Answer::Queued(signal))
    }

    /// Not with a password's closure, which may run for long while the timer relies on the watcher to ask.
    fn may_watch(&self, caller: &Caller<B::Error>) -> bool {
        caller.scheduler.blocks() && !self.config().has_password_closure
    }

    fn await_grant(
        &self,
        caller: &Caller<B::Error>,
        signal: &Signal,
        deadline: Option<Instant>,
        is_impatient: bool,
    ) -> Result<Guard<B::Connection>, BorrowError<B::Error>> {
        // Under host_max the other borrowers are in other processes, and only the timer finds out about them.
        let checks_cap = is_impatient && self.config().host_max.is_some();
        let mut next_check = checks_cap.then_some(Instant::now() + GRACE);
        loop {
            self.supply_password(caller)?;
            let until = Until::signal(signal, wait::earlier(deadline, next_check));
            let mut watched = None;
            if self.may_watch(caller) {
                watched = self.group.state.lock().contention.begin_watch(caller.waiter);
            }
            let outcome = match &watched {
                Some(hand_over) => Member(&self.group).watch(hand_over, caller.scheduler, until),
                None => {
                    // It may have lost its mailbox with the cap's files.
                    if self.group.state.lock().contention.watcher.is_some_and(|it| it.waiter == caller.waiter) {
                        self.group.update(|state| state.contention.end_watch(caller.waiter));
                    }
                    caller.scheduler.wait(until)
                }
            };
            if outcome == Err(Interrupted::Cancelled) {
                return Err(BorrowError::Cancelled);
            }
            let mut state = self.group.state.lock();
            if let Some(granted) = state.shares.of(&self.tenant).waiters.collect(caller.waiter) {
                drop(state);
                if watched.is_some() {
                    self.group.update(|state| state.contention.end_watch(caller.waiter));
                }
                return granted.map_err(BorrowError::Connect);
            }
            if outcome.is_err() {
                let is_late = deadline.is_some_and(|deadline| deadline <= Instant::now());
                if is_late || !checks_cap || state.contention.is_full {
                    return Err(self.timed_out(&mut state, caller.waiter));
                }
                next_check = Some(Instant::now() + GRACE);
            }
        }
    }

    /// Calls the password's closure, if logins wait for this caller to do so.
    fn supply_password(&self, caller: &Caller<B::Error>) -> Result<(), BorrowError<B::Error>> {
        let must_supply =
            |state: &mut State<B>| state.shares.of(&self.tenant).begin_supply(caller.waiter, caller.scheduler.blocks());
        if !self.config().has_password_closure || !self.group.update(must_supply) {
            return Ok(());
        }
        let mut row = self.group.lifecycle.list(&self.tenant);
        row.set_holder(caller.holder);
        self.group.update(|state| {
            // A caller on another thread may have supplied it meanwhile.
            let share = state.shares.of(&self.tenant);
            share.supplier_row = Some(row).filter(|_| !share.logins.is_empty());
        });
        let password = (caller.passwords)()?;
        if self.is_inherited() {
            return Err(BorrowError::Cancelled);
        }
        self.group.update(|state| {
            state.shares.of(&self.tenant).set_away(caller.waiter, false);
            state.supply(&self.tenant, password);
        });
        Ok(())
    }

    /// Leaves the queue after a failed `acquire`, and passes on what the caller had or was just granted.
    pub fn withdraw(&self, waiter: Waiter, held: Option<Guard<B::Connection>>) {
        let watched = self.group.update(|state| {
            let granted = state.shares.of(&self.tenant).waiters.leave(waiter).and_then(Result::ok);
            if let Some(entry) = held.or(granted) {
                state.place(entry, Instant::now());
            }
            let has_watched = state.contention.end_watch(waiter);
            state.contention.hand_over().filter(|_| has_watched).cloned()
        });
        // A fatal error may have ended its wait.
        if let Some(hand_over) = watched {
            Member(&self.group).stop_watching(&hand_over);
        }
    }

    /// Takes back a connection whose return trip has been written, or closes it. Never waits.
    pub fn give_back(&self, mut entry: Guard<B::Connection>, outcome: Result<(), Reason>, now: Instant) {
        entry.note_return(now);
        self.group.update(|state| {
            state.refill_as(&self.tenant);
            state.contention.turns.note_pause(0, now);
            state.take_back(entry, outcome, now);
        });
    }

    /// Under `multiplex`, takes back a connection with its borrower's session still on it. `pause` counts the times
    /// that this borrower has done so, from 1.
    pub fn park(&self, mut entry: Guard<B::Connection>, pause: usize, now: Instant) {
        entry.note_return(now);
        self.group.update(|state| {
            state.contention.turns.note_pause(pause, now);
            state.place(entry, now);
        });
    }

    /// `park`, for a session that has to wait, and so must not keep the connection from others.
    pub fn leave(&self, mut entry: Guard<B::Connection>, now: Instant) {
        entry.note_return(now);
        self.group.update(|state| state.unpark(entry, now));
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
                state.unpark(entry, Instant::now());
                return None;
            }
            if let Some(now) = next_use {
                state.contention.turns.note_use(now);
            }
            state.shares.shift(&mut entry, Phase::InUse);
            Some(entry)
        })
    }

    /// Returns once `count` connections are open, or as many as the limits allow. Then the caller must `stop_warming`.
    pub fn warm(&self, caller: &Caller<B::Error>, count: usize) -> Result<(), BorrowError<B::Error>> {
        let config = self.config();
        let count = count.min(config.max).min(config.host_max.unwrap_or(count));
        let (signal, mut open) = self.group.update(|state| {
            let share = state.shares.of(&self.tenant);
            share.warm_to = share.warm_to.max(count);
            (share.warmers.join(caller.waiter, ()), share.counts.open())
        });
        // The limit is on a pause in progress, not on the whole.
        let timeout = self.longest_login();
        let mut deadline = wait::deadline(timeout);
        loop {
            self.supply_password(caller)?;
            let outcome = caller.scheduler.wait(Until::signal(&signal, deadline));
            if self.is_inherited() || outcome == Err(Interrupted::Cancelled) {
                return Err(BorrowError::Cancelled);
            }
            let mut state = self.group.state.lock();
            let share = state.shares.of(&self.tenant);
            if let Some(answer) = share.warmers.collect(caller.waiter) {
                return answer.map_err(BorrowError::Connect);
            }
            if share.counts.open() > open {
                open = share.counts.open();
                deadline = wait::deadline(timeout);
            } else if outcome.is_err() {
                return Err(self.timed_out(&mut state, caller.waiter));
            }
        }
    }

    /// Tells whether other tenants' connections were taken, which have not entered this one's database yet.
    pub fn stop_warming(&self, waiter: Waiter) -> bool {
        self.group.update(|state| {
            let share = state.shares.of(&self.tenant);
            share.warmers.leave(waiter);
            if share.warmers.is_empty() {
                share.warm_to = 0;
            }
            std::mem::take(&mut share.has_adopted)
        })
    }

    /// By then a login has brought a connection or its own error, also if a second one had to stop a statement first.
    fn longest_login(&self) -> Option<Duration> {
        self.config().connect_timeout.map(|limit| limit * 2 + GRACE)
    }

    fn timed_out(&self, state: &mut State<B>, waiter: Waiter) -> BorrowError<B::Error> {
        let Share { counts, waiters, .. } = state.shares.of(&self.tenant);
        let mut doing = format!("{} of {} in use, {} waiting", counts.in_use, self.config().max, waiters.len());
        if counts.opening > 0 {
            doing += &format!(", {} still connecting", counts.opening);
        }
        if let Some(limit) = self.config().host_max.filter(|_| state.contention.is_full) {
            doing += &format!(", all {limit} places of host_max taken");
        }
        let has_first_pin = waiters.needs().any(|(own, need)| own == waiter && need.wish.pins);
        if has_first_pin {
            doing += ", the last one kept for callers that need two";
        }
        BorrowError::TimedOut(doing)
    }
}

/// How long a caller waits before it insists, which can cost another one a login.
pub fn patience(timeout: Option<Duration>) -> Duration {
    timeout.map_or(LONGEST_PATIENCE, |timeout| LONGEST_PATIENCE.min(timeout / 2))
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
