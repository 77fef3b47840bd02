//! A pool: its lock, and the housekeeper's jobs that carry out what was decided under it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::backend::{Backend, Poolable};
use super::census::Phase;
use super::housekeeper::{Counted, Housekeeper};
use super::idle::{Entry, Fate, Generation, Guard, Idle};
use super::state::{Action, Demand, HostCap, Mode, State, Timer, reason};
use super::timers::Jitter;
use crate::config::Config;
use crate::db::{self, Connector, Error, Progress, Unfit};
use crate::host::cap::{Cap, HEARTBEAT, Permit};
use crate::host::meter::{Meter, Reason, Stat, Timing};
use crate::sys::fork::Process;
use crate::sys::wait::{self, Interest, Interrupted, Scheduler, Until, Wait};

/// How long an account may stay at its limit although `host_max` has a free permit.
const ACCOUNT_LAG: Duration = Duration::from_secs(2);

/// How long the statement of a borrower that has left may go on before it is stopped.
const LONGEST_WORK: Duration = Duration::from_secs(600);

static LEAK_ALARM: OnceCell<fn()> = OnceCell::new();

/// `alarm` runs on the housekeeper, and must get PHP's thread to call `Lease::take_leak_reports`.
pub fn set_leak_alarm(alarm: fn()) {
    LEAK_ALARM.get_or_init(|| alarm);
}

pub struct Pool<B: Backend = Connector> {
    pub(super) config: Arc<Config>,
    pub(super) meter: Meter,
    pub(super) state: Mutex<State<B::Connection>>,
    pub(super) cap: Option<Arc<Cap>>,
    /// As it was made. The state has the present one.
    pub(super) mode: Mode,
    backend: B,
    process: Process,
    housekeeper: &'static Housekeeper,
}

impl<B: Backend> Pool<B> {
    pub(super) fn new(config: Arc<Config>, backend: B, mode: Mode, shared_dir: &Path) -> Result<Arc<Self>, String> {
        let name = &config.name;
        let housekeeper =
            Housekeeper::get().map_err(|error| format!("{name}: cannot start the housekeeper: {error}"))?;
        let join = |limit| Cap::join(shared_dir, &config.server, limit);
        let cap = config.host_max.map(join).transpose().map_err(|why| format!("{name}: host_max {why}"))?;
        let state = State::new(config.clone(), mode, cap.clone(), Idle::new(config.max, housekeeper.thread.clone()));
        let (signal, meter) = (state.timer_signal.clone(), Meter::new(name, shared_dir));
        meter.set(Stat::Max, config.max);
        let (state, process) = (state.into(), Process::current());
        let pool = Arc::new(Self { config, meter, state, cap: cap.clone(), mode, backend, process, housekeeper });
        let weak = Arc::downgrade(&pool);
        housekeeper.spawn(move |scheduler| {
            while let Some(deadline) = weak.upgrade().map(|pool| contain(|| pool.run_timers())) {
                let deadline = deadline.unwrap_or_else(|| wait::deadline(Some(HEARTBEAT)));
                let socket = cap.as_ref().map(|cap| (cap.doorbell.fd(), Interest::Read));
                // The kernel can refuse to watch the doorbell, and this job must still yield.
                if scheduler.wait(Until { socket, signal: Some(&signal), deadline }) == Err(Interrupted::Cancelled) {
                    let _elapsed = scheduler.wait(Until::elapsed(HEARTBEAT));
                }
                cap.iter().for_each(|cap| cap.doorbell.silence());
            }
        });
        Ok(pool)
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    /// True in a forked child, which must find a pool of its own in the registry.
    pub fn is_inherited(&self) -> bool {
        !self.process.is_current()
    }

    pub fn drain(self: &Arc<Self>) {
        self.update(|state| state.retire_all(Reason::Drained));
    }

    pub(super) fn shut_down(self: &Arc<Self>) {
        self.update(|state| {
            state.mode = Mode::ShuttingDown;
            state.retire_all(Reason::Shutdown);
        });
    }

    /// The gauges and counters of this pool in this process, and the seconds spent waiting.
    pub fn stats(&self) -> ([(&'static str, u64); 13], f64) {
        let state = self.state.lock();
        let count = |stat| self.meter.count(stat);
        let counts = [
            ("max", self.config.max as u64),
            ("open", state.census.open() as u64),
            ("idle", state.census.unused() as u64),
            ("in_use", state.census.in_use() as u64),
            ("waiting", state.waiters.len() as u64),
            ("acquired", count(Stat::Acquired)),
            ("created", count(Stat::Created)),
            ("broken", count(Stat::Broken)),
            ("timeouts", count(Stat::Timeouts)),
            ("resets", count(Stat::Resets)),
            ("leaks", count(Stat::Leaks)),
            ("statement_cache_hits", count(Stat::CacheHits)),
            ("statement_cache_misses", count(Stat::CacheMisses)),
        ];
        (counts, self.meter.seconds_waited())
    }

    /// Every change of state goes through here. Its actions are carried out after the lock.
    pub(super) fn update<R>(self: &Arc<Self>, change: impl FnOnce(&mut State<B::Connection>) -> R) -> R {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        state.conclude();
        self.meter.set(Stat::Idle, state.census.unused());
        self.meter.set(Stat::InUse, state.census.in_use());
        self.meter.set(Stat::Opening, state.census.opening());
        self.meter.set(Stat::Waiting, state.waiters.len());
        if let Some(cap) = &self.cap {
            cap.advertise_idle(state.census.unused() > state.census.returning().len());
        }
        let actions = std::mem::take(&mut state.actions);
        drop(state);
        actions.into_iter().for_each(|action| self.perform(action));
        outcome
    }

    fn perform(self: &Arc<Self>, action: Action<B::Connection>) {
        match action {
            Action::Wake(signal) => signal.raise(),
            Action::Open(permit, generation) => {
                self.job(move |pool, scheduler| pool.open(permit, generation, scheduler))
            }
            Action::Settle(entry) => {
                let before_exit = entry.connection.has_work_running().then(|| self.housekeeper.delay_exit());
                self.job(move |pool, scheduler| pool.settle(entry, |_| Ok(()), before_exit, scheduler))
            }
            Action::KeepAlive(entry) => {
                self.job(move |pool, scheduler| pool.settle(entry, Poolable::keep_alive, None, scheduler))
            }
            Action::Close(entry, reason) => {
                self.meter.closed(reason);
                self.job(move |pool, scheduler| pool.close(*entry, scheduler));
            }
        }
    }

    fn job(self: &Arc<Self>, job: impl FnOnce(&Arc<Self>, &dyn Scheduler) + Send + 'static) {
        let pool = self.clone();
        self.housekeeper.spawn_awaited(move |scheduler| job(&pool, scheduler));
    }

    /// Gives the time of its next run.
    fn run_timers(self: &Arc<Self>) -> Option<Instant> {
        let now = Instant::now();
        let has_leaks = self.update(|state| {
            state.timer = Timer::Running;
            state.visit_idle(now);
            state.take_leaks(now)
        });
        LEAK_ALARM.get().filter(|_| has_leaks).inspect(|alarm| alarm());
        let host_cap = self.open_on_demand(now);
        self.update(|state| {
            state.host_cap = host_cap;
            let due = state.timer_due();
            state.timer = Timer::AsleepUntil(due);
            due
        })
    }

    /// Only the timer opens connections, so room that it finds stays free while it takes a permit.
    fn open_on_demand(self: &Arc<Self>, now: Instant) -> HostCap {
        while let Some(demand) = self.update(|state| state.due_demand(now)) {
            // Filling up to min_idle takes no permit from anybody.
            match self.cap.as_ref().map(|cap| cap.take(demand == Demand::Caller)) {
                Some(None) if demand == Demand::Caller => return HostCap::Full,
                Some(None) => {
                    let jitter = Jitter::draw();
                    self.update(|state| state.back_off(now, jitter));
                }
                permit => self.update(|state| {
                    state.census.enter(Phase::Opening);
                    state.actions.push(Action::Open(permit.flatten(), state.generation.clone()));
                }),
            }
        }
        self.cap.iter().for_each(|cap| cap.withdraw());
        HostCap::HasRoom
    }

    fn open(self: &Arc<Self>, permit: Option<Permit>, generation: Generation, scheduler: &dyn Scheduler) {
        let started = Instant::now();
        let panicked = || Err(Error::client(2000, "RustPool hit an internal error; the details are on stderr"));
        let outcome = contain(|| self.log_in(scheduler)).unwrap_or_else(panicked);
        let (now, jitter) = (Instant::now(), Jitter::draw());
        let connection = match outcome {
            Ok(connection) => connection,
            Err(error) => {
                drop(permit);
                self.meter.add(Stat::ConnectErrors, 1);
                return self.update(|state| {
                    state.census.leave(Phase::Opening);
                    state.back_off(now, jitter);
                    state.answer_warmers(&Err(error.clone()));
                    if state.unserved(now) > 0 {
                        state.actions.extend(state.waiters.grant(Err(error)).ok().map(Action::Wake));
                    }
                });
            }
        };
        self.meter.add(Stat::Created, 1);
        self.meter.time(Timing::Connect, now - started);
        let expires = self.config.max_lifetime.map(|lifetime| now + jitter.of(lifetime));
        let (phase, fate) = (Phase::Opening, Fate::Keep);
        let entry =
            Entry { connection, permit, phase, fate, generation, opened: now, expires, idle_since: now, checked: now };
        self.update(|state| state.idle.add(entry));
        while self.state.lock().idle.is_adding() {
            let _next_turn = scheduler.wait(Until::elapsed(Duration::ZERO));
        }
        self.update(|state| {
            state.backoff = None;
            state.idle.take_all().into_iter().for_each(|entry| state.offer(entry, now));
        });
    }

    fn log_in(&self, scheduler: &dyn Scheduler) -> db::Result<B::Connection> {
        let give_up = Instant::now() + ACCOUNT_LAG;
        loop {
            match self.backend.open(scheduler) {
                // A killed process frees its permit before the server has noticed its death.
                Err(error)
                    if self.cap.is_some()
                        && Error::ACCOUNT_LIMITS.contains(&error.code)
                        && Instant::now() < give_up =>
                {
                    let _elapsed = scheduler.wait(Until::elapsed(Duration::from_millis(10)));
                }
                outcome => return outcome,
            }
        }
    }

    /// Runs `first`, and waits for all replies.
    fn settle(
        self: &Arc<Self>,
        mut entry: Guard<B::Connection>,
        first: fn(&mut B::Connection) -> Result<(), Unfit>,
        mut before_exit: Option<Counted>,
        scheduler: &dyn Scheduler,
    ) {
        let (connection, mut deadline) = (&mut entry.connection, None);
        let work_ends = Instant::now() + LONGEST_WORK;
        let outcome = contain(|| {
            first(connection)?;
            while connection.advance()? != Progress::Done {
                let until = if connection.has_work_running() {
                    wait::earlier(wait::deadline(self.config.read_timeout), Some(work_ends))
                } else {
                    drop(before_exit.take());
                    *deadline.get_or_insert_with(|| wait::deadline(self.config.connect_timeout))
                };
                // Rows that keep coming would keep the wait from timing out.
                if until.is_some_and(|until| until <= Instant::now())
                    || connection.ready(&Wait::until(scheduler, until)).is_err()
                {
                    connection.give_up();
                    return Err(Unfit::Broken);
                }
            }
            Ok(())
        });
        let now = Instant::now();
        entry.checked = now;
        self.update(|state| match outcome.unwrap_or(Err(Unfit::Broken)) {
            Ok(()) => state.offer(entry, now),
            Err(unfit) => state.close(entry, reason(unfit)),
        });
    }

    /// Its room and its permit stay taken meanwhile, so a connection that stops its statement passes no limit.
    fn close(self: &Arc<Self>, Entry { connection, permit, .. }: Entry<B::Connection>, scheduler: &dyn Scheduler) {
        contain(|| self.backend.close(connection, scheduler));
        drop(permit);
        self.update(|state| state.census.leave(Phase::Closing));
    }
}

impl<B: Backend> Drop for Pool<B> {
    fn drop(&mut self) {
        self.state.get_mut().timer_signal.raise();
    }
}

/// A panic costs a connection, and not its room in the pool.
fn contain<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
