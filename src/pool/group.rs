//! The pools that share connections. A group has the lock around their state, and carries out what was decided under
//! it: at once if that needs no wait, and otherwise as a job of the housekeeper's.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::backend::{Backend, LoginError, Pooled};
use super::contention::{Delivery, Moves, Watcher};
use super::counts::Phase;
use super::entry::Entry;
use super::housekeeper::Housekeeper;
use super::idle::{Guard, Idle};
use super::lifecycle::{Lifecycle, contain};
use super::queue::Waiter;
use super::recent::{self, Keeper, Part};
use super::share::{Demand, Login, Share};
use super::state::{Action, Mode, State};
use super::tenant::Tenant;
use super::timer::{Activity, jitter};
use crate::config::{Config, Secret};
use crate::host::cap::{Cap, Permit};
use crate::host::fingerprint::{self, Fingerprint};
use crate::host::handover::{Arrival, COLLECTION, HandOver, MOST_STATE_BYTES, Parcel, Sender, Unsent};
use crate::host::queue::HEARTBEAT;
use crate::host::wish::Wish;
use crate::stats::log;
use crate::stats::meter::{Reason, Stat};
use crate::sys::alarm::Alarm;
use crate::sys::fork::Process;
use crate::sys::wait::{self, Interest, Interrupted, Scheduler, Until, earlier};

/// A script often exits after its one borrowing, so a tenant's first replacement waits this long for an exit.
const FIRST_REPLACEMENT_DELAY: Duration = Duration::from_millis(10);
/// A group that asks for permits checks the cap's files this often.
const CHECK_PERIOD: Duration = Duration::from_millis(100);
/// Between two checks for something that raises no signal.
const TICK: Duration = Duration::from_millis(1);

pub struct Group<B: Backend> {
    pub(super) state: Mutex<State<B>>,
    pub(super) lifecycle: Lifecycle<B>,
    pub(super) process: Process,
    pub(super) is_dedicated: bool,
    /// What its tenants have in common.
    config: Arc<Config>,
    /// Of its connections, once there has been contention.
    fingerprint: OnceCell<Arc<Fingerprint>>,
    /// Held by the one thread that acts on the group's place in line under `host_max`.
    asking: Mutex<()>,
    housekeeper: &'static Housekeeper,
}

impl<B: Backend> Group<B> {
    pub fn new(config: Arc<Config>, backend: B, mode: Mode, shared_dir: &Path) -> Result<Arc<Self>, String> {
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
        }))
    }

    pub fn has_connections(&self) -> bool {
        self.state.lock().shares.counts.total() > 0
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
    fn job(self: &Arc<Self>, job: impl FnOnce(&Arc<Self>, &dyn Scheduler) + Send + 'static) {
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
            Ok(entry) => {
                self.update(|state| {
                    state.has_password = has_password;
                    state.timer.end_backoff();
                    state.refill_as(&tenant);
                    let signal = state.shares.of(&tenant).note_login(entry.connection.status().server);
                    state.wake(signal);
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
    fn admit(self: &Arc<Self>, entry: Box<Entry<B::Connection>>, scheduler: &dyn Scheduler) {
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
                let next = contain(|| group.run_timer()).unwrap_or_else(after_panic);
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

    /// Gives what the timer does next.
    fn run_timer(self: &Arc<Self>) -> Activity {
        let mut state = self.state.lock();
        state.timer.activity = Activity::Running;
        let cap = state.contention.cap.clone();
        let moves = state.contention.moves.clone();
        drop(state);
        match (&cap, moves) {
            (Some(cap), Moves::Undecided) if cap.queue.is_wanted() => {
                let _no_other_cap = self.asking.lock();
                let present = self.state.lock().contention.cap.clone();
                present.inspect(|cap| self.decide_moves(cap));
            }
            (_, Moves::By(hand_over, _)) => {
                self.collect_mail(&hand_over, Some(Instant::now()));
                let _one_at_a_time = self.asking.lock();
                if hand_over.is_in_doubt() {
                    hand_over.show(self.lifecycle.route());
                }
            }
            _ => {}
        }
        let now = Instant::now();
        let has_password = self.lifecycle.backend.has_password();
        let has_leaks = self.update(|state| {
            state.has_password = has_password;
            state.visit_idle(now);
            state.timer.take_leaks(now)
        });
        if has_leaks {
            log::raise_alarm();
        }
        self.open_on_demand(now);
        // With a connection that is idle or on its way back, two holders could wake each other for ever.
        let offers_none =
            |state: &State<B>| state.shares.counts.unused() == 0 || state.contention.lingers_until.is_some();
        if let Some(cap) = cap.filter(|_| offers_none(&self.state.lock())) {
            cap.ask_elsewhere();
        }
        // So that no connection arrives in a group that is leaving the cap.
        let _no_arrival = self.asking.lock();
        let mut _closed_outside_the_lock = None;
        self.update(|state| {
            let next = state.rest();
            if next == Activity::Stopped {
                _closed_outside_the_lock = Some(std::mem::take(&mut state.contention));
            }
            next
        })
    }

    /// Starts the logins that are needed, as far as there are permits. For the timer, and for a watcher.
    fn open_on_demand(self: &Arc<Self>, now: Instant) {
        let _one_at_a_time = self.asking.lock();
        let state = self.state.lock();
        let mut cap = state.contention.cap.clone();
        let is_check_due = state.contention.checked.is_some_and(|checked| checked + CHECK_PERIOD <= now);
        drop(state);
        if is_check_due && self.leave_if_damaged(&mut cap) {
            let _a_caller_tries_again = self.join(&mut cap);
        }
        loop {
            let Some((tenant, demand)) = self.state.lock().due_demand(now) else { break };
            // Warming and filling up to min_idle take no permit from anybody.
            let wish =
                self.state.lock().shares.find(&tenant).and_then(Share::wish).filter(|_| demand == Demand::Caller);
            match self.take_permit(&mut cap, &tenant, wish) {
                Ok(None) if cap.is_some() && demand == Demand::Caller && wish.is_none() => {
                    self.update(|state| state.stop_warming_up(&tenant));
                }
                Ok(None) if let (Some(cap), Demand::Caller) = (&cap, demand) => {
                    let asks_at = now + cap.queue.heartbeat();
                    return self.update(|state| {
                        state.contention.is_full = true;
                        state.contention.last_tenant = Some(tenant);
                        state.contention.asks_at = Some(asks_at);
                        state.free_unshared_permit();
                    });
                }
                Ok(None) if cap.is_some() => self.back_off(now),
                Ok(permit) => self.update(|state| state.plan_login(&tenant, demand, permit)),
                Err(why) => {
                    self.back_off(now);
                    let error = B::Error::from_message(why);
                    if !self.update(|state| state.fail_callers(&tenant, &error, now)) {
                        self.lifecycle.log_failure(&tenant, error.to_failure());
                    }
                }
            }
        }
        if let Some(cap) = cap {
            cap.withdraw();
        }
        self.update(|state| state.contention.is_full = false);
    }

    fn back_off(self: &Arc<Self>, now: Instant) {
        let jitter = jitter();
        self.update(|state| state.timer.back_off(now, jitter));
    }

    // Other processes.

    /// Joins the cap if need be. `None` also without `host_max`.
    fn take_permit(
        self: &Arc<Self>,
        cap: &mut Option<Arc<Cap>>,
        tenant: &Tenant,
        wish: Option<Wish>,
    ) -> Result<Option<Permit>, String> {
        loop {
            let Some(joined) = self.join(cap)? else { return Ok(None) };
            let before_asking = || {
                self.decide_moves(&joined);
                let hand_over = self.state.lock().contention.hand_over().cloned();
                if let Some(hand_over) = hand_over {
                    hand_over.show(self.lifecycle.route());
                }
                joined.queue.set_database(fingerprint::database_word(&tenant.config));
            };
            let outcome = joined.take(wish, before_asking);
            if matches!(outcome, Ok(None)) || !self.leave_if_damaged(cap) {
                return outcome.map_err(|why| format!("host_max cannot take a permit: {why}"));
            }
        }
    }

    fn join(self: &Arc<Self>, cap: &mut Option<Arc<Cap>>) -> Result<Option<Arc<Cap>>, String> {
        if cap.is_none() && self.config.host_max.is_some() {
            *cap = self.lifecycle.join_cap()?;
            let now = Instant::now();
            self.update(|state| {
                state.contention.cap.clone_from(cap);
                state.contention.checked = Some(now);
                // Those with the permits of an earlier cap close.
                state.place_idle(now);
                // It has to wait for this cap's pipe.
                state.wake([state.timer.signal.clone()]);
            });
        }
        Ok(cap.clone())
    }

    /// True if it has left the cap, because files of that have been removed or emptied.
    fn leave_if_damaged(self: &Arc<Self>, cap: &mut Option<Arc<Cap>>) -> bool {
        let Some(damaged) = cap.take_if(|cap| !cap.is_intact()) else {
            self.state.lock().contention.checked = cap.as_ref().map(|_| Instant::now());
            return false;
        };
        damaged.withdraw();
        damaged.queue.advertise_idle(false);
        let _closed_outside_the_lock = self.update(|state| {
            state.wake([state.timer.signal.clone()]);
            let contention = &mut state.contention;
            contention.checked = None;
            contention.is_full = false;
            (contention.cap.take(), std::mem::take(&mut contention.moves))
        });
        true
    }

    /// The caller holds `asking`.
    fn decide_moves(&self, cap: &Arc<Cap>) {
        if matches!(self.state.lock().contention.moves, Moves::Undecided) {
            let moves = self.open_mailbox(cap).unwrap_or(Moves::Never);
            self.state.lock().contention.moves = moves;
        }
    }

    fn open_mailbox(&self, cap: &Arc<Cap>) -> Option<Moves> {
        if self.is_dedicated {
            return None;
        }
        let fingerprint = self.fingerprint.get_or_init(|| Fingerprint::of(&self.config).into());
        let alarm = Alarm::beside(cap.queue.wake_pipe.fd()).ok()?;
        let hand_over = HandOver::open(cap, fingerprint.clone()).ok()?;
        hand_over.show(self.lifecycle.route());
        Some(Moves::By(hand_over.into(), alarm.into()))
    }

    /// One wait of a watcher. It ends early, as a spurious wake-up, when it is time to ask for a permit again.
    pub(super) fn watch(
        self: &Arc<Self>,
        waiter: Waiter,
        hand_over: &HandOver,
        scheduler: &dyn Scheduler,
        until: Until,
    ) -> Result<(), Interrupted> {
        let now = Instant::now();
        self.state.lock().contention.watcher = Some(Watcher { waiter, is_awake: true });
        hand_over.set_watching(true);
        hand_over.forget_collected();
        self.open_on_demand(now);
        let asks_at = self.update(|state| {
            state.contention.watcher = Some(Watcher { waiter, is_awake: false });
            state.contention.asks_at.filter(|_| state.contention.is_full)
        });
        let deadline = earlier(until.deadline, asks_at.or(Some(now + HEARTBEAT)));
        let outcome = scheduler.wait(Until { socket: Some((hand_over.fd(), Interest::Read)), deadline, ..until });
        if self.process.is_current() {
            self.stop_watching(hand_over);
        }
        match outcome {
            Err(Interrupted::TimedOut) if deadline != until.deadline => Ok(()),
            outcome => outcome,
        }
    }

    /// Collects what has come meanwhile, as its senders have not woken the timer.
    pub(super) fn stop_watching(self: &Arc<Self>, hand_over: &HandOver) {
        hand_over.set_watching(false);
        self.collect_mail(hand_over, None);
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

    /// Takes in what others have sent, and what was sent to others who have not collected it by `take_back_at`.
    fn collect_mail(self: &Arc<Self>, hand_over: &HandOver, take_back_at: Option<Instant>) {
        while let Some(arrival) = hand_over.receive() {
            self.take_in(arrival);
        }
        for arrival in take_back_at.map(|now| hand_over.take_back(now)).unwrap_or_default() {
            self.take_in(arrival);
        }
    }

    /// At exit, so that a connection which nobody collects still says goodbye and frees its permit.
    fn collect_last_mail(self: &Arc<Self>, scheduler: &dyn Scheduler) {
        let Some(hand_over) = self.state.lock().contention.hand_over().cloned() else { return };
        let give_up = Instant::now() + COLLECTION;
        while hand_over.next_due().is_some() && Instant::now() < give_up {
            let _elapsed = scheduler.wait(Until::elapsed(TICK));
            hand_over.forget_collected();
        }
        self.collect_mail(&hand_over, Some(give_up));
    }

    fn take_in(self: &Arc<Self>, arrival: Arrival) {
        let now = Instant::now();
        let Arrival { parcel, took, sender } = arrival;
        let asking = self.asking.lock();
        let state = self.state.lock();
        let tenant = state.demand(now).map(|(tenant, _)| tenant).or(state.contention.last_tenant.as_ref()).cloned();
        let cap = state.contention.cap.clone();
        drop(state);
        let Some(mut entry) = tenant.and_then(|tenant| self.lifecycle.unpack(tenant, parcel)) else { return };
        let welcome = self.state.lock().receive(&mut entry, now);
        let is_usable = sender == Sender::Own
            || sender == Sender::Alike && entry.connection.status().route == self.lifecycle.route();
        if let Err(reason) = if is_usable { welcome } else { Err(Reason::HostMax) } {
            return self.update(|state| state.dispose(entry, reason));
        }
        if let Some(cap) = cap {
            cap.withdraw();
        }
        if sender == Sender::Alike {
            entry.tenant.meter.add(Stat::HandOvers, 1);
        }
        let placed = self.update(|state| {
            state.contention.is_full = false;
            state.contention.turns.note_move(took);
            state.idle.fill(entry).map(|entry| state.place(entry, now))
        });
        drop(asking);
        if let Err(entry) = placed {
            self.job(move |group, scheduler| group.admit(entry, scheduler));
        }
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
