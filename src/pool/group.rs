//! The pools that share connections: their lock, and the housekeeper's jobs that carry out what was decided under it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::backend::{Backend, Poolable};
use super::census::Phase;
use super::housekeeper::{Counted, Housekeeper};
use super::idle::{Entry, Fate, Guard, Idle};
use super::recent::{self, Keeper, Part};
use super::share::{Demand, Login};
use super::state::{self, Action, HostCap, Mode, State, Timer, reason};
use super::timers::Jitter;
use crate::config::{Config, Secret};
use crate::db::{self, Connector, Error, Progress, Unfit};
use crate::host::cap::{Cap, HEARTBEAT};
use crate::host::meter::{Reason, Stat, Timing};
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

pub struct Group<B: Backend = Connector> {
    /// What its tenants have in common.
    pub config: Arc<Config>,
    pub state: Mutex<State<B::Connection>>,
    /// As it was made. The state has the present one.
    pub mode: Mode,
    pub process: Process,
    shared_dir: PathBuf,
    backend: B,
    housekeeper: &'static Housekeeper,
}

impl<B: Backend> Group<B> {
    pub fn new(config: Arc<Config>, backend: B, mode: Mode, shared_dir: &Path) -> Result<Arc<Self>, String> {
        let housekeeper = Housekeeper::get().map_err(|error| format!("cannot start the housekeeper: {error}"))?;
        let state =
            State::new(config.clone(), mode, Idle::new(config.max, housekeeper.thread.clone()), backend.has_password());
        let (state, process, shared_dir) = (state.into(), Process::current(), shared_dir.into());
        let group = Self { config, state, mode, process, shared_dir, backend, housekeeper };
        // Only to report at once that it cannot be joined.
        group.join_cap().map(|_| group.into())
    }

    pub fn shut_down(self: &Arc<Self>) {
        self.update(|state| {
            state.mode = Mode::ShuttingDown;
            state.retire_all(Reason::Shutdown);
        });
    }

    /// Every change of state goes through here. Its actions are carried out after the lock.
    pub fn update<R>(self: &Arc<Self>, change: impl FnOnce(&mut State<B::Connection>) -> R) -> R {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        state.conclude();
        if let Some(cap) = &state.cap {
            cap.advertise_idle(state.census.idle() > 0);
        }
        let actions = std::mem::take(&mut state.actions);
        drop(state);
        actions.into_iter().for_each(|action| self.perform(action));
        outcome
    }

    fn perform(self: &Arc<Self>, action: Action<B::Connection>) {
        match action {
            Action::Wake(signal) => signal.raise(),
            Action::StartTimer => self.start_timer(),
            Action::Open(login, password) => self.job(move |group, scheduler| group.open(login, password, scheduler)),
            Action::Cancel(logins) => drop(logins),
            Action::Settle(entry) => {
                let before_exit = entry.connection.has_work_running().then(|| self.housekeeper.delay_exit());
                self.job(move |group, scheduler| group.settle(entry, |_| Ok(()), before_exit, scheduler))
            }
            Action::KeepAlive(entry) => {
                self.job(move |group, scheduler| group.settle(entry, Poolable::keep_alive, None, scheduler))
            }
            Action::Kept(part, used) => recent::note(self, part, used),
            Action::Close(entry, reason) => {
                entry.tenant.meter.closed(reason);
                self.job(move |group, scheduler| group.close(*entry, scheduler));
            }
        }
    }

    fn job(self: &Arc<Self>, job: impl FnOnce(&Arc<Self>, &dyn Scheduler) + Send + 'static) {
        let group = self.clone();
        self.housekeeper.spawn_awaited(move |scheduler| job(&group, scheduler));
    }

    fn join_cap(&self) -> Result<Option<Arc<Cap>>, String> {
        let join = |limit| Cap::join(&self.shared_dir, &self.config.server, limit);
        self.config.host_max.map(join).transpose().map_err(|why| format!("host_max {why}"))
    }

    fn start_timer(self: &Arc<Self>) {
        let (weak, signal) = (Arc::downgrade(self), self.state.lock().timer_signal.clone());
        self.housekeeper.spawn(move |scheduler| {
            let run = |group: Arc<Self>| {
                let after_panic = || Timer::AsleepUntil(wait::deadline(Some(HEARTBEAT)));
                (contain(|| group.run_timers()).unwrap_or_else(after_panic), group.state.lock().cap.clone())
            };
            while let Some((Timer::AsleepUntil(deadline), cap)) = weak.upgrade().map(run) {
                let socket = cap.as_ref().map(|cap| (cap.doorbell.fd(), Interest::Read));
                // The kernel can refuse to watch the doorbell, and this job must still yield.
                if scheduler.wait(Until { socket, signal: Some(&signal), deadline }) == Err(Interrupted::Cancelled) {
                    let _elapsed = scheduler.wait(Until::elapsed(HEARTBEAT));
                }
                cap.iter().for_each(|cap| cap.doorbell.silence());
            }
        });
    }

    /// Gives what the timer does next.
    fn run_timers(self: &Arc<Self>) -> Timer {
        let (now, has_password) = (Instant::now(), self.backend.has_password());
        let has_leaks = self.update(|state| {
            (state.timer, state.has_password) = (Timer::Running, has_password);
            state.visit_idle(now);
            state.take_leaks(now)
        });
        LEAK_ALARM.get().filter(|_| has_leaks).inspect(|alarm| alarm());
        let host_cap = self.open_on_demand(now);
        let (timer, _closed_outside_the_lock) = self.update(|state| {
            state.host_cap = host_cap;
            if state.stops_at().is_some_and(|at| at <= Instant::now()) {
                (state.timer, state.visit_due) = (Timer::Stopped, None);
                state.idle.shrink();
                return (Timer::Stopped, state.cap.take());
            }
            state.timer = Timer::AsleepUntil(state.timer_due());
            (state.timer, None)
        });
        timer
    }

    /// Only the timer opens connections, and joins the cap.
    fn open_on_demand(self: &Arc<Self>, now: Instant) -> HostCap {
        let mut cap = self.state.lock().cap.clone();
        while let Some((tenant, demand)) = self.update(|state| state.due_demand(now)) {
            match cap.map_or_else(|| self.join_cap(), |cap| Ok(Some(cap))) {
                Ok(joined) => cap = joined,
                Err(why) => {
                    let (error, jitter) = (Error::client(Error::CANNOT_CONNECT, why), Jitter::draw());
                    self.update(|state| (state.back_off(now, jitter), state.fail_callers(&tenant, error, now)));
                    cap = None;
                    continue;
                }
            }
            self.state.lock().cap.clone_from(&cap);
            // Filling up to min_idle takes no permit from anybody.
            match cap.as_ref().map(|cap| cap.take(demand == Demand::Caller)) {
                Some(None) if demand == Demand::Caller => {
                    self.update(State::free_unshared_permit);
                    return HostCap::Full;
                }
                Some(None) => {
                    let jitter = Jitter::draw();
                    self.update(|state| state.back_off(now, jitter));
                }
                permit => self.update(|state| state.plan_login(tenant, demand, permit.flatten())),
            }
        }
        cap.iter().for_each(|cap| cap.withdraw());
        HostCap::HasRoom
    }

    fn open(self: &Arc<Self>, login: Login, password: Option<Secret>, scheduler: &dyn Scheduler) {
        let (Login { tenant, demand, permit, generation }, started) = (login, Instant::now());
        let panicked = || Err(Error::client(2000, "RustPool hit an internal error; the details are on stderr"));
        let outcome = contain(|| self.log_in(&tenant.config, password.as_ref(), scheduler)).unwrap_or_else(panicked);
        let (now, jitter, has_password) = (Instant::now(), Jitter::draw(), self.backend.has_password());
        let connection = match outcome {
            Ok(connection) => connection,
            Err(error) => {
                drop(permit);
                tenant.meter.add(Stat::ConnectErrors, 1);
                return self.update(|state| {
                    state.leave(&tenant, Phase::Opening);
                    state.back_off(now, jitter);
                    state.has_password = has_password;
                    // The callers' own password may be a newer one.
                    if demand == Demand::Caller || has_password {
                        state.fail_callers(&tenant, error, now);
                    }
                });
            }
        };
        tenant.meter.add(Stat::Created, 1);
        tenant.meter.time(Timing::Connect, now - started);
        let entry = Entry {
            connection,
            tenant: tenant.clone(),
            former: None,
            permit,
            phase: Phase::Opening,
            fate: Fate::Keep,
            generation,
            opened: now,
            expires: self.config.max_lifetime.map(|lifetime| now + jitter.of(lifetime)),
            idle_since: now,
            checked: now,
        };
        self.update(|state| {
            (state.backoff, state.has_password) = (None, has_password);
            state.refill_as(&tenant);
            state.idle.add(entry);
        });
        while self.state.lock().idle.is_adding() {
            let _next_turn = scheduler.wait(Until::elapsed(Duration::ZERO));
        }
        self.update(|state| state.idle.take_all().into_iter().for_each(|entry| state.offer(entry, now)));
    }

    fn log_in(
        &self,
        config: &Arc<Config>,
        password: Option<&Secret>,
        scheduler: &dyn Scheduler,
    ) -> db::Result<B::Connection> {
        let give_up = Instant::now() + ACCOUNT_LAG;
        loop {
            match self.backend.open(config, password, scheduler) {
                // A killed process frees its permit before the server has noticed its death.
                Err(error)
                    if config.host_max.is_some()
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
    fn close(self: &Arc<Self>, entry: Entry<B::Connection>, scheduler: &dyn Scheduler) {
        let Entry { connection, tenant, permit, .. } = entry;
        contain(|| self.backend.close(connection, scheduler));
        drop(permit);
        self.update(|state| state.leave(&tenant, Phase::Closing));
    }
}

impl<B: Backend> Keeper for Group<B> {
    fn keeps(&self, part: Part) -> bool {
        let state = self.state.lock();
        match part {
            Part::Shared => state.census.unused() > 0,
            Part::Of(tenant) => {
                state.shares.iter().any(|it| Arc::as_ptr(&it.tenant).addr() == tenant && it.census.unused() > 0)
            }
        }
    }

    fn give_up(self: Arc<Self>, part: Part) {
        self.update(|state| {
            while let Some(entry) = state.idle.take_first(|it| it.phase == Phase::Idle && state::part(it) == part) {
                state.close(entry, Reason::IdlePools);
            }
        });
    }
}

impl<B: Backend> Drop for Group<B> {
    fn drop(&mut self) {
        self.state.get_mut().timer_signal.raise();
    }
}

/// A panic costs a connection, and not its room in the pool.
fn contain<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
