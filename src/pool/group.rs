//! The pools that share connections: their lock, and the housekeeper's jobs that carry out what was decided under it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::backend::{Backend, Pooled};
use super::census::Phase;
use super::contention::Moves;
use super::housekeeper::{Counted, Housekeeper};
use super::idle::{Entry, Guard, Idle};
use super::outage::{Failure, Outage};
use super::recent::{self, Keeper, Part};
use super::state::{self, Action, Mode, State, Timer};
use super::tenant::Tenant;
use crate::config::Config;
use crate::host::cap::{self, Cap};
use crate::host::kind::Kind;
use crate::host::queue::HEARTBEAT;
use crate::stats::log;
use crate::stats::meter::Reason;
use crate::sys::fork::Process;
use crate::sys::wait::{self, Interest, Interrupted, Scheduler, Until, Wait};

/// How long the statement of a borrower that has left may go on before it is stopped.
const LONGEST_WORK: Duration = Duration::from_secs(600);

pub struct Group<B: Backend> {
    /// What its tenants have in common.
    pub(super) config: Arc<Config>,
    pub(super) state: Mutex<State<B>>,
    /// As it was made. The state has the present one.
    pub(super) mode: Mode,
    pub(super) process: Process,
    /// Of its connections, once there has been contention.
    pub(super) kind: OnceCell<Option<Kind>>,
    /// Held by the one thread that acts on the group's turn under `host_max`.
    pub(super) asking: Mutex<()>,
    pub(super) outage: Mutex<Outage>,
    /// Marks its connections' rows as those under one cap. Zero without `host_max`.
    pub(super) cap_word: u64,
    pub(super) shared_dir: PathBuf,
    pub(super) backend: B,
    housekeeper: &'static Housekeeper,
}

impl<B: Backend> Group<B> {
    pub fn new(config: Arc<Config>, backend: B, mode: Mode, shared_dir: &Path) -> Result<Arc<Self>, String> {
        let housekeeper = Housekeeper::get().map_err(|error| format!("cannot start the housekeeper: {error}"))?;
        let state =
            State::new(config.clone(), mode, Idle::new(config.max, housekeeper.thread.clone()), backend.has_password());
        let (state, process, shared_dir) = (state.into(), Process::current(), shared_dir.into());
        let (kind, asking, outage) = Default::default();
        let cap_word = config.host_max.map_or(0, |_| cap::account(&config.server) as u64 | 1);
        let group =
            Self { config, state, mode, process, kind, asking, outage, cap_word, shared_dir, backend, housekeeper };
        // Only to report at once that it cannot be joined.
        group.join_cap().map(|_| group.into())
    }

    pub fn has_connections(&self) -> bool {
        self.state.lock().census.total() > 0
    }

    pub fn shut_down(self: &Arc<Self>) {
        self.update(|state| {
            state.mode = Mode::ShuttingDown;
            state.retire_all(Reason::Shutdown);
        });
        self.job(Self::collect_last_mail);
    }

    /// Every change of state goes through here. Its actions are carried out after the lock.
    pub(super) fn update<R>(self: &Arc<Self>, change: impl FnOnce(&mut State<B>) -> R) -> R {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        state.conclude();
        if let Some(cap) = &state.contention.cap {
            cap.queue.advertise_idle(state.census.idle() > 0 && state.contention.lingers_until.is_none());
        }
        let actions = std::mem::take(&mut state.actions);
        drop(state);
        actions.into_iter().for_each(|action| self.perform(action));
        outcome
    }

    fn perform(self: &Arc<Self>, action: Action<B::Connection>) {
        match action {
            Action::Wake(signal) => signal.raise(),
            Action::Remind(signal, due) if due <= Instant::now() => signal.raise(),
            Action::Remind(signal, due) => self.housekeeper.reminders.add(signal, due),
            Action::StartTimer => self.start_timer(),
            Action::SetAlarm(alarm) => {
                alarm.follow(|| if let Timer::AsleepUntil(due) = self.state.lock().timer { due } else { None })
            }
            Action::Open(login, password) => self.job(move |group, scheduler| group.open(login, password, scheduler)),
            Action::Cancel(logins) => drop(logins),
            Action::Settle(entry) => {
                let before_exit = entry.connection.status().has_work_running.then(|| self.housekeeper.delay_exit());
                self.job(move |group, scheduler| group.settle(entry, |_| Ok(()), before_exit, scheduler))
            }
            Action::KeepAlive(entry) => {
                self.job(move |group, scheduler| group.settle(entry, Pooled::keep_alive, None, scheduler))
            }
            Action::Vacate(mut entry) => {
                let (outcome, now) = (entry.connection.advance(), Instant::now());
                entry.checked = now;
                self.update(|state| match outcome {
                    Ok(()) if entry.connection.status().is_parked => state.settle(entry, now),
                    Ok(()) => state.offer(entry, now),
                    Err(reason) => state.close(entry, reason),
                });
            }
            Action::Send(entry, waiter) => self.send(entry, waiter),
            Action::Kept(part, used) => recent::note(self, part, used),
            Action::Close(entry, reason) => {
                entry.tenant.meter.closed(reason);
                self.job(move |group, scheduler| group.close(*entry, scheduler));
            }
        }
    }

    pub(super) fn job(self: &Arc<Self>, job: impl FnOnce(&Arc<Self>, &dyn Scheduler) + Send + 'static) {
        let group = self.clone();
        self.housekeeper.spawn_awaited(move |scheduler| job(&group, scheduler));
    }

    pub(super) fn join_cap(&self) -> Result<Option<Arc<Cap>>, String> {
        let join = |limit| Cap::join(&self.shared_dir, &self.config.server, limit);
        self.config.host_max.map(join).transpose().map_err(|why| format!("host_max {why}"))
    }

    /// The group of a `dedicated()` connection ends with it, and so would log each try.
    pub(super) fn log_failure(&self, tenant: &Tenant, failure: Failure) {
        if self.mode == Mode::Pooling {
            let outage = if failure.is_of_one_tenant { &tenant.outage } else { &self.outage };
            outage.lock().note(&tenant.config.name, failure);
        }
    }

    fn start_timer(self: &Arc<Self>) {
        let (weak, signal) = (Arc::downgrade(self), self.state.lock().timer_signal.clone());
        self.housekeeper.spawn(move |scheduler| {
            let run = |group: Arc<Self>| {
                let after_panic = || Timer::AsleepUntil(wait::deadline(Some(HEARTBEAT)));
                let timer = contain(|| group.run_timers()).unwrap_or_else(after_panic);
                let contention = &group.state.lock().contention;
                (timer, contention.cap.clone(), contention.alarm().cloned())
            };
            while let Some((Timer::AsleepUntil(deadline), cap, alarm)) = weak.upgrade().map(run) {
                let fd = alarm.as_ref().map(|alarm| alarm.fd()).or(cap.as_ref().map(|cap| cap.queue.doorbell.fd()));
                let socket = fd.map(|fd| (fd, Interest::Read));
                // The kernel can refuse to watch the doorbell, and this job must still yield.
                if scheduler.wait(Until { socket, signal: Some(&signal), deadline }) == Err(Interrupted::Cancelled) {
                    let _elapsed = scheduler.wait(Until::elapsed(HEARTBEAT));
                }
                cap.iter().for_each(|cap| cap.queue.doorbell.silence());
            }
        });
    }

    /// Gives what the timer does next.
    fn run_timers(self: &Arc<Self>) -> Timer {
        let contention = {
            let mut state = self.state.lock();
            state.timer = Timer::Running;
            state.contention.cap.clone().map(|cap| (cap, state.contention.moves.clone()))
        };
        match &contention {
            Some((cap, Moves::Undecided)) if cap.queue.is_wanted() => self.decide_moves(cap),
            Some((_, Moves::By(hand_over, _))) => self.collect_mail(hand_over, Some(Instant::now())),
            _ => {}
        }
        let (now, has_password) = (Instant::now(), self.backend.has_password());
        let has_leaks = self.update(|state| {
            state.has_password = has_password;
            state.visit_idle(now);
            state.take_leaks(now)
        });
        has_leaks.then(log::raise_alarm);
        self.open_on_demand(now);
        // With one that is idle or on its way back, two holders could ring each other for ever.
        if let Some((cap, _)) = contention.filter(|_| self.state.lock().census.unused() == 0) {
            cap.ask_elsewhere();
        }
        // So that no connection arrives in a group that is leaving the cap.
        let _no_arrival = self.asking.lock();
        let (timer, _closed_outside_the_lock) = self.update(|state| {
            if state.stops_at().is_some_and(|at| at <= Instant::now()) {
                (state.timer, state.visit_due) = (Timer::Stopped, None);
                state.idle.shrink();
                return (Timer::Stopped, Some(std::mem::take(&mut state.contention)));
            }
            state.timer = Timer::AsleepUntil(state.timer_due());
            let Some(alarm) = state.contention.alarm() else { return (state.timer, None) };
            state.actions.push(Action::SetAlarm(alarm.clone()));
            (Timer::AsleepUntil(None), None)
        });
        timer
    }

    /// Runs `first`, and waits for all replies.
    fn settle(
        self: &Arc<Self>,
        mut entry: Guard<B::Connection>,
        first: fn(&mut B::Connection) -> Result<(), Reason>,
        mut before_exit: Option<Counted>,
        scheduler: &dyn Scheduler,
    ) {
        let (connection, mut deadline) = (&mut entry.connection, None);
        let mut is_logged = true;
        let work_ends = Instant::now() + LONGEST_WORK;
        let outcome = contain(|| {
            first(connection)?;
            connection.advance()?;
            while !connection.status().is_ready() {
                let until = if connection.status().has_work_running {
                    wait::earlier(wait::deadline(self.config.read_timeout), Some(work_ends))
                } else {
                    drop(before_exit.take());
                    *deadline.get_or_insert_with(|| wait::deadline(self.config.connect_timeout))
                };
                // Rows that keep coming would keep the wait from timing out.
                if until.is_some_and(|until| until <= Instant::now())
                    || connection.wait(&Wait::until(scheduler, until)).is_err()
                {
                    is_logged = connection.give_up();
                    return Err(Reason::Broken);
                }
                connection.advance()?;
            }
            Ok(())
        });
        let (outcome, now) = (outcome.unwrap_or(Err(Reason::Broken)), Instant::now());
        entry.checked = now;
        match outcome {
            // The pool has given up on a borrower's statement, not on the server.
            Err(_) if !is_logged => {}
            Err(Reason::Broken) => self.log_failure(
                &entry.tenant,
                Failure::new("an idle connection is lost: the server has closed it, or does not answer"),
            ),
            Err(Reason::ReadOnly) => self.log_failure(&entry.tenant, Failure::new("the server has turned read-only")),
            _ => {}
        }
        self.update(|state| match outcome {
            Ok(()) => state.offer(entry, now),
            Err(reason) => state.close(entry, reason),
        });
    }

    /// Its room and its permit stay taken meanwhile, so a connection that stops its statement passes no limit.
    fn close(self: &Arc<Self>, entry: Entry<B::Connection>, scheduler: &dyn Scheduler) {
        let Entry { connection, tenant, permit, .. } = entry;
        let has_ended = contain(|| self.backend.close(connection, scheduler)) == Some(true);
        (!has_ended).then(|| {
            self.log_failure(
                &tenant,
                Failure::new("no login was possible to stop a closed connection's statement, which may still run"),
            )
        });
        permit.filter(|_| has_ended).inspect(|permit| permit.set_trace(None));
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
pub fn contain<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
