//! The pools that share connections. A group has the lock around their state, and carries out what was decided under
//! it: at once if that needs no wait, and otherwise as a job of the housekeeper's.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::backend::{Backend, LoginError, Pooled};
use super::contention::Delivery;
use super::counts::Phase;
use super::entry::Entry;
use super::housekeeper::Housekeeper;
use super::idle::{Guard, Idle};
use super::lifecycle::{Lifecycle, contain};
use super::recent::{self, Keeper, Part};
use super::schedule;
use super::share::{Demand, Login, Share};
use super::state::{Action, Mode, State};
use super::timer::{Activity, jitter};
use crate::config::{Config, Secret};
use crate::host::fingerprint::Fingerprint;
use crate::host::handover::{MOST_STATE_BYTES, Parcel, Unsent};
use crate::host::queue::HEARTBEAT;
use crate::stats::meter::Reason;
use crate::sys::fork::Process;
use crate::sys::wait::{self, Interest, Interrupted, Scheduler, Until};

/// A script often exits after its one borrowing, so a tenant's first replacement waits this long for an exit.
const FIRST_REPLACEMENT_DELAY: Duration = Duration::from_millis(10);
/// Between two checks for something that raises no signal.
pub(super) const TICK: Duration = Duration::from_millis(1);

pub struct Group<B: Backend> {
    pub(super) state: Mutex<State<B>>,
    pub(super) lifecycle: Lifecycle<B>,
    pub(super) process: Process,
    pub(super) is_dedicated: bool,
    /// What its tenants have in common.
    pub(super) config: Arc<Config>,
    /// Of its connections, once there has been contention.
    pub(super) fingerprint: OnceCell<Arc<Fingerprint>>,
    /// Held by the one thread that acts on the group's place in line under `host_max`.
    pub(super) asking: Mutex<()>,
    housekeeper: &'static Housekeeper,
    run_timer: TimerRun<B>,
}

/// Gives what the timer does next.
type TimerRun<B> = fn(&Arc<Group<B>>) -> Activity;

impl<B: Backend> Group<B> {
    pub(super) fn with_timer(
        run_timer: TimerRun<B>,
        config: Arc<Config>,
        backend: B,
        mode: Mode,
        shared_dir: &Path,
    ) -> Result<Arc<Self>, String> {
        let housekeeper = Housekeeper::get().map_err(|error| format!("cannot start the housekeeper: {error}"))?;
        let idle = Idle::new(config.max, housekeeper.thread.clone());
        let state = State::new(config.clone(), mode, idle, backend.has_password());
        let is_dedicated = mode == Mode::Dedicated;
        // The group of a `dedicated()` connection ends with it, and so would log each try.
        let lifecycle = Lifecycle::new(backend, config.clone(), shared_dir, !is_dedicated);
        // Only to report at once that it cannot be joined.
        lifecycle.join_cap()?;
        Ok(Arc::new(Self {
            state: state.into(),
            lifecycle,
            process: Process::current(),
            is_dedicated,
            config,
            fingerprint: OnceCell::new(),
            asking: Mutex::default(),
            housekeeper,
            run_timer,
        }))
    }

    pub fn has_connections(&self) -> bool {
        self.state.lock().shares.counts.total() > 0
    }

    /// Every change of state goes through here. Its actions are carried out after the lock.
    pub(super) fn update<R>(self: &Arc<Self>, change: impl FnOnce(&mut State<B>) -> R) -> R {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        state.conclude();
        schedule::update(&mut state);
        let actions = std::mem::take(&mut state.actions);
        drop(state);
        for action in actions {
            self.perform(action);
        }
        outcome
    }

    fn perform(self: &Arc<Self>, action: Action<B::Connection>) {
        match action {
            Action::Wake(signal) => signal.raise(),
            Action::Remind(signal, due) if due <= Instant::now() => signal.raise(),
            Action::Remind(signal, due) => self.housekeeper.reminders.add(signal, due),
            Action::StartTimer => self.start_timer(),
            Action::SetAlarm(alarm) => alarm.follow(|| match self.state.lock().timer.activity {
                Activity::AsleepUntil(due) => due,
                _ => None,
            }),
            Action::Open(login, password) => self.job(move |group, scheduler| group.open(login, password, scheduler)),
            Action::Cancel(login) => drop(login),
            Action::Settle(entry) => self.settle(entry, |_| Ok(())),
            Action::KeepAlive(entry) => self.settle(entry, Pooled::keep_alive),
            Action::Unpark(entry) => self.unpark(entry),
            Action::Send(entry, delivery) => self.send(*entry, delivery),
            Action::NoteIdle(part, used) => recent::note(self, part, used),
            Action::Close(entry) => self.job(move |group, scheduler| group.close(*entry, scheduler)),
            Action::Replace { entry, is_first } => {
                self.job(move |group, scheduler| group.replace(*entry, is_first, scheduler))
            }
        }
    }

    /// An exit waits a short while for it.
    pub(super) fn job(self: &Arc<Self>, job: impl FnOnce(&Arc<Self>, &dyn Scheduler) + Send + 'static) {
        let group = self.clone();
        self.housekeeper.spawn_awaited(move |scheduler| job(&group, scheduler));
    }

    // Single connections.

    fn open(self: &Arc<Self>, login: Login, password: Option<Secret>, scheduler: &dyn Scheduler) {
        let tenant = login.tenant.clone();
        let demand = login.demand;
        let outcome = self.lifecycle.open(login, password.as_ref(), scheduler);
        let has_password = self.lifecycle.backend.has_password();
        let error = match outcome {
            Ok(mut entry) => {
                self.update(|state| {
                    state.has_password = has_password;
                    state.timer.end_backoff();
                    state.refill_as(&tenant);
                    state.note_login(&mut entry, |wish| self.lifecycle.has_connection_for(wish));
                });
                return self.admit(entry, scheduler);
            }
            Err(error) => error,
        };
        // A caller's own login may still work: its password may be newer, or the server has since seen our close.
        let is_for_callers = match demand {
            Demand::Caller => true,
            Demand::MinIdle => has_password,
            Demand::Replacement => has_password && !error.is_account_limit(),
        };
        let now = Instant::now();
        let jitter = jitter();
        let is_heard = self.update(|state| {
            state.has_password = has_password;
            state.shares.leave(&tenant, Phase::Opening);
            state.timer.back_off(now, jitter);
            is_for_callers && state.fail_callers(&tenant, &error, now)
        });
        if demand == Demand::Replacement {
            tenant.replacements.lock().note_waste(None);
        }
        if !is_heard || demand == Demand::MinIdle {
            self.lifecycle.log_failure(&tenant, error.to_failure());
        }
    }

    /// Has r2d2 take in a connection that counts as opening, and places it.
    pub(super) fn admit(self: &Arc<Self>, entry: Box<Entry<B::Connection>>, scheduler: &dyn Scheduler) {
        let now = Instant::now();
        self.update(|state| match state.idle.fill(entry) {
            Ok(entry) => state.place(entry, now),
            Err(entry) => state.idle.add(entry),
        });
        while self.state.lock().idle.is_adding() {
            let _next_turn = scheduler.wait(Until::elapsed(Duration::ZERO));
        }
        self.update(|state| state.place_idle(now));
    }

    fn settle(self: &Arc<Self>, mut entry: Guard<B::Connection>, first: fn(&mut B::Connection) -> Result<(), Reason>) {
        let before_exit =
            if entry.connection.status().has_work_running { Some(self.housekeeper.delay_exit()) } else { None };
        self.job(move |group, scheduler| {
            let outcome = group.lifecycle.settle(&mut entry, first, before_exit, scheduler);
            group.update(|state| state.take_back(entry, outcome, Instant::now()));
        });
    }

    fn unpark(self: &Arc<Self>, mut entry: Guard<B::Connection>) {
        let outcome = entry.connection.advance();
        let now = Instant::now();
        entry.checked = now;
        if outcome.is_ok() && entry.connection.status().is_parked {
            self.update(|state| state.settle(entry, now));
        } else {
            self.update(|state| state.take_back(entry, outcome, now));
        }
    }

    fn send(self: &Arc<Self>, entry: Entry<B::Connection>, Delivery { by, to, pins }: Delivery) {
        let Entry { connection, tenant, permit, generation, .. } = entry;
        let permit = permit.expect("it is under the cap");
        if pins {
            permit.marker().set_pinned();
        }
        let (socket, state) = connection.pack(MOST_STATE_BYTES);
        let unsent = by.send(to, Parcel { permit, socket, state }).err();
        let unsent = unsent.and_then(|(why, parcel)| Some((why, self.lifecycle.unpack(tenant.clone(), parcel)?)));
        let Some((why, mut entry)) = unsent else {
            return self.update(|state| {
                state.contention.stay();
                state.shares.leave(&tenant, Phase::Closing);
                state.contention.last_tenant = Some(tenant);
            });
        };
        entry.phase = Phase::Closing;
        entry.generation = generation;
        match why {
            // As a job, or a line of dead waiters would fill the stack.
            Unsent::WaiterGone => self.job(move |group, scheduler| {
                group.update(|state| state.shares.shift(&mut entry, Phase::Opening));
                group.admit(entry, scheduler);
            }),
            Unsent::Refused => self.update(|state| state.dispose(entry, Reason::HostMax)),
        }
    }

    fn close(self: &Arc<Self>, entry: Entry<B::Connection>, scheduler: &dyn Scheduler) {
        let tenant = entry.tenant.clone();
        drop(self.lifecycle.close(entry, scheduler));
        self.update(|state| state.shares.leave(&tenant, Phase::Closing));
    }

    /// Closes first, so that no limit on connections is passed.
    fn replace(self: &Arc<Self>, entry: Entry<B::Connection>, is_first: bool, scheduler: &dyn Scheduler) {
        let tenant = entry.tenant.clone();
        let generation = entry.generation.clone();
        let permit = self.lifecycle.close(entry, scheduler);
        let login = Login { tenant, demand: Demand::Replacement, permit, generation };
        let begins = Instant::now() + if is_first { FIRST_REPLACEMENT_DELAY } else { Duration::ZERO };
        let group = self.clone();
        // An exit waits for the close, but not for this.
        self.housekeeper.spawn(move |scheduler| {
            let has_callers = || group.state.lock().shares.find(&login.tenant).is_some_and(Share::has_callers);
            while Instant::now() < begins && !has_callers() {
                let _elapsed = scheduler.wait(Until::elapsed(TICK));
            }
            if group.state.lock().may_replace(&login.generation, login.permit.as_ref()) {
                return group.open(login, None, scheduler);
            }
            drop(login.permit);
            group.update(|state| state.shares.leave(&login.tenant, Phase::Opening));
        });
    }

    // The timer.

    fn start_timer(self: &Arc<Self>) {
        let weak = Arc::downgrade(self);
        let signal = self.state.lock().timer.signal.clone();
        self.housekeeper.spawn(move |scheduler| {
            while let Some(group) = weak.upgrade() {
                let after_panic = || Activity::AsleepUntil(wait::deadline(Some(HEARTBEAT)));
                let next = contain(|| (group.run_timer)(&group)).unwrap_or_else(after_panic);
                let Activity::AsleepUntil(deadline) = next else { return };
                let cap = group.state.lock().contention.cap.clone();
                let alarm = group.state.lock().contention.alarm().cloned();
                // A timer that sleeps does not keep its group alive.
                drop(group);
                let fd = alarm.as_ref().map(|alarm| alarm.fd()).or(cap.as_ref().map(|cap| cap.queue.wake_pipe.fd()));
                let socket = fd.map(|fd| (fd, Interest::Read));
                // The kernel can refuse to watch the wake-up pipe, and this job must still yield.
                if scheduler.wait(Until { socket, signal: Some(&signal), deadline }) == Err(Interrupted::Cancelled) {
                    let _elapsed = scheduler.wait(Until::elapsed(HEARTBEAT));
                }
                if let Some(cap) = cap {
                    cap.queue.wake_pipe.clear();
                }
            }
        });
    }
}

impl<B: Backend> Keeper for Group<B> {
    fn keeps(&self, part: Part) -> bool {
        let is_in_part = |share: &Share<B>| part == Part::Shared || part == Part::of(&share.tenant);
        self.state.lock().shares.all.iter().any(|share| is_in_part(share) && share.counts.unused() > 0)
    }

    fn give_up(self: Arc<Self>, part: Part) {
        self.update(|state| {
            while let Some(entry) = state.idle.take_first(|entry| entry.is_idle() && entry.part() == part) {
                state.close(entry, Reason::IdlePools);
            }
        });
    }
}

impl<B: Backend> Drop for Group<B> {
    fn drop(&mut self) {
        self.state.get_mut().timer.signal.raise();
    }
}
