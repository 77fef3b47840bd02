//! The core: a group's state under its one lock, and every decision about its connections. Nothing here makes a
//! system call. What needs one is left as an `Action`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Pooled, Progress};
use super::contention::{Contention, Delivery, Owed};
use super::counts::Phase;
use super::entry::{Entry, Generation};
use super::idle::{Guard, Idle};
use super::need::{self, Need};
use super::recent::Part;
use super::share::{Demand, GRACE, Login, Share};
use super::shares::{Shares, Taker};
use super::tenant::Tenant;
use super::timer::Timer;
use super::turn;
use crate::config::{Config, Secret};
use crate::host::cap::Permit;
use crate::host::wish::Wish;
use crate::stats::meter::Reason;
use crate::sys::alarm::Alarm;
use crate::sys::wait::{Signal, earlier};

/// More logins at once only slow each other down.
const MOST_OPENING: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Pooling,
    /// Backs one `dedicated()` connection, and keeps nothing.
    Dedicated,
    ShuttingDown,
}

pub enum Action<C: Pooled> {
    Wake(Arc<Signal>),
    /// Wake the timer at a time that is earlier than it has planned.
    Remind(Arc<Signal>, Instant),
    StartTimer,
    /// Set it to when the timer is asleep until.
    SetAlarm(Arc<Alarm>),
    /// With a caller's password, or none for the last one that worked.
    Open(Login, Option<Secret>),
    /// Free the permit of a login that nobody waits for any more.
    Cancel(Login),
    /// Wait for its replies.
    Settle(Guard<C>),
    KeepAlive(Guard<C>),
    /// Move the parked session off it.
    Unpark(Guard<C>),
    Send(Box<Entry<C>>, Delivery),
    /// Tell `rustpool.idle_pools` that a connection which was last used then has become idle.
    NoteIdle(Part, Instant),
    Close(Box<Entry<C>>),
    /// Close it, and log in again with its room and its permit.
    Replace {
        entry: Box<Entry<C>>,
        is_first: bool,
    },
}

pub struct State<B: Backend> {
    /// What its tenants have in common.
    config: Arc<Config>,
    pub mode: Mode,
    pub shares: Shares<B>,
    pub idle: Idle<B::Connection>,
    pub contention: Contention,
    pub timer: Timer,
    generation: Generation,
    /// When the last generation ended, and why. Its connections may still come from other processes.
    retired: Option<(Instant, Reason)>,
    /// The tenant that logs in for `min_idle`: the last one that has had a connection.
    pub refiller: Option<Arc<Tenant>>,
    /// A login that no caller has asked for has a password, which the server has not refused.
    pub has_password: bool,
    pub actions: Vec<Action<B::Connection>>,
}

impl<B: Backend> State<B> {
    pub fn new(config: Arc<Config>, mode: Mode, idle: Idle<B::Connection>, has_password: bool) -> Self {
        Self {
            config,
            mode,
            shares: Shares::new(),
            idle,
            contention: Contention::default(),
            timer: Timer::default(),
            generation: Generation::default(),
            retired: None,
            refiller: None,
            has_password,
            actions: Vec::new(),
        }
    }

    // Lending, and taking back.

    /// An idle connection, unless other callers of this tenant wait.
    pub fn lend(&mut self, tenant: &Arc<Tenant>, need: &Need, now: Instant) -> Option<Guard<B::Connection>> {
        let share = self.shares.of(tenant);
        if !share.waiters.is_empty() {
            return None;
        }
        let has_own = share.counts.idle > 0;
        let may_open = self.may_open(tenant);
        let fits = |entry: &Entry<B::Connection>| need.takes(entry, tenant, may_open, now) && self.is_under_cap(entry);
        let own = |entry: &Entry<B::Connection>| entry.tenant == *tenant && fits(entry);
        let mut entry = if has_own {
            let free = self.idle.take_first(|entry| !entry.connection.status().is_parked && own(entry));
            free.or_else(|| self.idle.take_first(own))?
        } else {
            self.take_from_others(tenant, fits)?
        };
        self.hand_to(&mut entry, tenant, need);
        Some(entry)
    }

    /// Another tenant's idle connection, if this one has room for it.
    fn take_from_others(
        &self,
        tenant: &Arc<Tenant>,
        fits: impl Fn(&Entry<B::Connection>) -> bool,
    ) -> Option<Guard<B::Connection>> {
        if !self.shares.has_room(tenant) {
            return None;
        }
        self.idle.take_first(|it| it.tenant != *tenant && it.is_idle() && it.is_shareable() && fits(it))
    }

    fn hand_to(&mut self, entry: &mut Entry<B::Connection>, tenant: &Arc<Tenant>, need: &Need) {
        self.shares.transfer(entry, tenant);
        self.shares.shift(entry, Phase::InUse);
        // At once, so that no other connection is given to a first pin in the meantime.
        if need.wish.pins {
            entry.pin.set(tenant);
        }
    }

    /// Whether a login for this tenant is under way or could begin, as far as is known.
    fn may_open(&self, tenant: &Tenant) -> bool {
        let has_room = self.shares.has_room(tenant) && self.shares.counts.total() < self.config.max;
        has_room && !self.contention.is_full || self.shares.find(tenant).is_some_and(|share| share.counts.opening > 0)
    }

    /// False if its permit is of a cap whose files have been removed.
    fn is_under_cap(&self, entry: &Entry<B::Connection>) -> bool {
        entry.permit.as_ref().zip(self.contention.cap.as_ref()).is_none_or(|(permit, cap)| permit.is_of(cap))
    }

    /// `place`, or `close` for the reason in `outcome`.
    pub fn take_back(&mut self, entry: Guard<B::Connection>, outcome: Result<(), Reason>, now: Instant) {
        match outcome {
            Ok(()) => self.place(entry, now),
            Err(reason) => self.close(entry, reason),
        }
    }

    /// Decides where a connection with no borrower goes. Every such connection passes through here.
    pub fn place(&mut self, mut entry: Guard<B::Connection>, now: Instant) {
        let status = entry.connection.status();
        // Even if it is to close, as a close alone would leave its last statement running.
        if status.progress == Progress::Stalled {
            return self.settle(entry, now);
        }
        if let Some(&reason) = entry.generation.get() {
            return self.close(entry, reason);
        }
        // A new one serves once, however short its life.
        if entry.has_expired(now) && entry.phase != Phase::Opening {
            return self.close(entry, Reason::Lifetime);
        }
        if !self.is_under_cap(&entry) || self.owes_permit_to_tenant(&entry, now) {
            return self.close(entry, Reason::HostMax);
        }
        let takes =
            |share: &Share<B>, need: &Need| need.takes(&entry, &share.tenant, self.may_open(&share.tenant), now);
        let taker = self.shares.taker(&entry, takes);
        match self.contention.owed(&mut entry, taker.is_some(), now) {
            Owed::Nothing => {}
            Owed::From(then) if taker.is_some() => self.timer.visit_by(Some(then)),
            Owed::From(then) => self.contention.lingers_until = earlier(self.contention.lingers_until, Some(then)),
            Owed::NotYet => {
                entry.unwanted_since.get_or_insert(now);
                self.contention.lingers_until = earlier(self.contention.lingers_until, Some(now + need::RETRY));
            }
            Owed::OnceReady if status.is_parked => return self.unpark(entry, now),
            Owed::OnceReady => return self.settle(entry, now),
            Owed::Connection(delivery) => return self.send(entry, delivery),
            Owed::Permit => return self.close(entry, Reason::HostMax),
        }
        match taker {
            // A waiter may not run for a while, and the parked session's borrower would wait for it.
            Some(_) if status.is_parked => self.unpark(entry, now),
            // Several waiters would be served in the order in which their replies come.
            Some(_) if status.progress == Progress::Awaited && entry.was_lent && self.shares.waiting() > 1 => {
                self.settle(entry, now)
            }
            Some(taker) => self.grant(entry, &taker),
            None if self.mode == Mode::Dedicated => self.close(entry, Reason::Dedicated),
            None if self.shares.waiting() > 0 => self.keep_or_trade(entry, now),
            None => self.keep(entry),
        }
    }

    /// For a connection that none of the waiters can have just now.
    fn keep_or_trade(&mut self, mut entry: Guard<B::Connection>, now: Instant) {
        let status = entry.connection.status();
        let is_stuck = |share: &Share<B>, need: &Need| {
            let may_end_session = !status.closes_without_session
                || need.blocks_session_on(&entry)
                || need::must_yield(&entry, need.wish, now);
            !need.wish.takes_server(status.server) && !self.may_open(&share.tenant) && may_end_session
        };
        if let Some(Taker { need, .. }) = self.shares.taker(&entry, is_stuck) {
            // One at a time, as the login that is under way may be the right one.
            if self.shares.counts.opening + self.shares.counts.closing == 0 && need::must_trade(&entry, need.wish, now)
            {
                return self.close(entry, Reason::OtherServer);
            }
            entry.unwanted_since.get_or_insert(now);
        }
        self.timer.visit_by(Some(now + need::RETRY));
        self.keep(entry);
    }

    /// Places all that r2d2 holds.
    pub fn place_idle(&mut self, now: Instant) {
        for entry in self.idle.take_all() {
            self.place(entry, now);
        }
    }

    /// Whether an earlier waiter of another tenant, which cannot share this connection, lacks a permit.
    fn owes_permit_to_tenant(&self, entry: &Entry<B::Connection>, now: Instant) -> bool {
        self.contention.is_full
            && !entry.is_shareable()
            && entry.phase != Phase::Opening
            && self.shares.counts.closing == 0
            && now >= turn::end_before_close(entry.connection.status().opened, entry.idle_since)
            && self.shares.is_another_ahead(&entry.tenant, now)
    }

    fn grant(&mut self, mut entry: Guard<B::Connection>, taker: &Taker) {
        self.hand_to(&mut entry, &taker.tenant, &taker.need);
        let signal = self.shares.of(&taker.tenant).waiters.grant_to(taker.waiter, Ok(entry));
        self.wake(signal);
    }

    fn keep(&mut self, mut entry: Guard<B::Connection>) {
        let was_returning = matches!(entry.phase, Phase::Returning(_));
        self.shares.shift(&mut entry, Phase::Idle);
        self.timer.plan_visit(&entry, &self.config, self.has_spare());
        if self.config.min_idle == 0 {
            self.actions.push(Action::NoteIdle(entry.part(), entry.idle_since));
        }
        if was_returning { self.idle.keep_in_order(entry) } else { entry.keep() }
    }

    /// Has the housekeeper wait for replies that have been due `since` then.
    pub fn settle(&mut self, mut entry: Guard<B::Connection>, since: Instant) {
        self.shares.shift(&mut entry, Phase::Returning(since));
        self.actions.push(Action::Settle(entry));
    }

    pub fn unpark(&mut self, mut entry: Guard<B::Connection>, now: Instant) {
        self.shares.shift(&mut entry, Phase::Returning(now));
        self.actions.push(Action::Unpark(entry));
    }

    fn send(&mut self, mut entry: Guard<B::Connection>, delivery: Delivery) {
        self.shares.shift(&mut entry, Phase::Closing);
        self.actions.push(Action::Send(self.idle.remove(entry), delivery));
    }

    /// Counts a connection from another process as opening. Fails with the reason if it has to close.
    pub fn receive(&mut self, entry: &mut Entry<B::Connection>, now: Instant) -> Result<(), Reason> {
        let has_room = self.shares.has_room(&entry.tenant) && self.shares.counts.total() < self.config.max;
        self.shares.enter(&entry.tenant, Phase::Opening);
        entry.generation = self.generation.clone();
        match self.retired {
            Some((at, reason)) if self.mode == Mode::ShuttingDown || entry.connection.status().opened < at => {
                Err(reason)
            }
            _ if entry.has_expired(now) => Err(Reason::Lifetime),
            _ if !has_room => Err(Reason::HostMax),
            _ => Ok(()),
        }
    }

    pub fn wake(&mut self, signals: impl IntoIterator<Item = Arc<Signal>>) {
        self.actions.extend(signals.into_iter().map(Action::Wake));
    }

    // Closing.

    /// r2d2 lets go of it as its guard is dropped, and `conclude` passes it on to `dispose`.
    pub fn close(&mut self, mut entry: Guard<B::Connection>, reason: Reason) {
        self.shares.shift(&mut entry, Phase::Closing);
        entry.closes = Some(reason);
        // The others may lead to the same server.
        let is_of_server = reason == Reason::NotReady || reason == Reason::ReadOnly && self.config.writable;
        if is_of_server && entry.generation.get().is_none() {
            self.retire_all(reason);
        }
    }

    /// Closes the idle connections now, and all others when they next pass through.
    pub fn retire_all(&mut self, reason: Reason) {
        std::mem::take(&mut self.generation).get_or_init(|| reason);
        self.retired = Some((Instant::now(), reason));
        // r2d2 goes through them all, and finds none valid.
        self.idle.take();
    }

    /// Closes or replaces a connection that r2d2 does not hold.
    pub fn dispose(&mut self, mut entry: Box<Entry<B::Connection>>, reason: Reason) {
        self.shares.shift(&mut entry, Phase::Closing);
        entry.tenant.meter.closed(reason);
        if reason == Reason::HostMax {
            self.contention.stay();
        }
        let opened = entry.connection.status().opened;
        if entry.is_replacement && !entry.was_lent && entry.generation.get().is_none() {
            let shelf_life_ends = earlier(entry.expires(), self.config.idle_timeout.map(|after| opened + after));
            entry.tenant.replacements.lock().note_waste(shelf_life_ends.map(|end| end - opened));
        }
        if reason == Reason::Unresettable && entry.was_lent {
            let is_first = entry.tenant.replacements.lock().is_first();
            let is_wanted = entry.tenant.replacements.lock().note_close(opened, Instant::now());
            let is_busy = self.shares.counts.opening >= MOST_OPENING;
            if is_wanted && !is_busy && self.may_replace(&entry.generation, entry.permit.as_ref()) {
                // From now on, so that a caller who comes during the close starts no login of its own.
                self.shares.shift(&mut entry, Phase::Opening);
                return self.actions.push(Action::Replace { entry, is_first });
            }
        }
        self.actions.push(Action::Close(entry));
    }

    pub fn may_replace(&self, generation: &Generation, permit: Option<&Permit>) -> bool {
        let is_owed = permit.is_some_and(|permit| permit.first_unserved(true, |_, _| true).is_some());
        self.mode == Mode::Pooling && self.has_password && generation.get().is_none() && !is_owed
    }

    /// `warm()` takes only free room, so it asks for no more than the tenant has.
    pub fn stop_warming_up(&mut self, tenant: &Arc<Tenant>) {
        let share = self.shares.of(tenant);
        share.warm_to = share.counts.open() + share.counts.opening;
    }

    /// A tenant that lacks a permit gets that of an idle connection which it cannot share.
    pub fn free_unshared_permit(&mut self) {
        let needy = self.shares.tenants(Share::has_callers);
        if self.shares.counts.closing == 0
            && let Some(entry) =
                self.idle.take_first(|it| it.is_idle() && !it.is_shareable() && !needy.contains(&it.tenant))
        {
            self.close(entry, Reason::HostMax);
        }
    }

    // Logins.

    /// A tenant that has room and a use for one more connection.
    pub fn demand(&self, now: Instant) -> Option<(&Arc<Tenant>, Demand)> {
        let counts = &self.shares.counts;
        if counts.opening >= MOST_OPENING || counts.total() >= self.config.max {
            return None;
        }
        if let Some(tenant) = self.shares.needy(now) {
            return Some((tenant, Demand::Caller));
        }
        // One at a time, so that a password that has been changed is refused once.
        let refills = self.has_password && counts.opening == 0 && counts.unused() < self.min_idle();
        let tenant = self.refiller.as_ref().filter(|tenant| refills && self.shares.has_room(tenant))?;
        Some((tenant, Demand::MinIdle))
    }

    /// `demand`, but not for `min_idle` during the pause after a failure.
    pub fn due_demand(&self, now: Instant) -> Option<(Arc<Tenant>, Demand)> {
        let (tenant, demand) = self.demand(now)?;
        let is_due = demand == Demand::Caller || self.timer.refills_at(now) <= now;
        is_due.then_some((tenant.clone(), demand))
    }

    /// Takes the room for a login, unless the tenant has lost it to an idle connection of another's.
    pub fn plan_login(&mut self, tenant: &Arc<Tenant>, demand: Demand, permit: Option<Permit>) {
        let login = Login { tenant: tenant.clone(), demand, permit, generation: self.generation.clone() };
        if !self.shares.has_room(tenant) {
            return self.actions.push(Action::Cancel(login));
        }
        self.shares.enter(tenant, Phase::Opening);
        if demand != Demand::Caller {
            self.actions.push(Action::Open(login, None));
        } else if self.config.has_password_closure {
            let share = self.shares.of(tenant);
            share.logins.push(login);
            // A caller that blocks the thread is the last to have come.
            let signals = share.waiters.last_signal().into_iter().chain(share.warmers.last_signal());
            self.wake(signals);
        } else {
            self.actions.push(Action::Open(login, Some(self.config.server.password.clone())));
        }
    }

    /// A login has led to the server of this connection, which may not be that of the first waiter.
    pub fn note_login(&mut self, entry: &mut Entry<B::Connection>, has_own_connection_for: impl Fn(Wish) -> bool) {
        let share = self.shares.of(&entry.tenant);
        let server = entry.connection.status().server;
        let Some((_, &Need { wish, .. })) = share.waiters.needs().next() else { return };
        if wish.takes_server(server) {
            return;
        }
        let cap = self.contention.cap.as_ref();
        if has_own_connection_for(wish) || cap.is_some_and(|cap| cap.has_connection_for(wish)) {
            entry.kept_until = Some(Instant::now() + need::PAUSE_AFTER_MISS);
        } else {
            let signal = share.note_miss();
            self.wake(signal);
        }
    }

    /// Starts the logins that have waited for the password's closure.
    pub fn supply(&mut self, tenant: &Arc<Tenant>, password: Option<Secret>) {
        for login in self.shares.of(tenant).take_logins() {
            self.actions.push(Action::Open(login, password.clone()));
        }
    }

    /// False if no caller hears of the error.
    pub fn fail_callers(&mut self, tenant: &Arc<Tenant>, error: &B::Error, now: Instant) -> bool {
        let signals = self.shares.of(tenant).fail_callers(error, now);
        let is_heard = !signals.is_empty();
        self.wake(signals);
        is_heard
    }

    pub fn refill_as(&mut self, tenant: &Arc<Tenant>) {
        if self.config.min_idle > 0 && self.refiller.as_ref() != Some(tenant) {
            self.refiller = Some(tenant.clone());
        }
    }

    pub fn min_idle(&self) -> usize {
        if self.mode == Mode::Pooling { self.config.min_idle } else { 0 }
    }

    fn has_spare(&self) -> bool {
        self.shares.counts.unused() > self.min_idle()
    }

    // What nobody asks for.

    /// Ends every change, so that none can leave a need unseen.
    pub fn conclude(&mut self) {
        if self.shares.may_serve_waiter() {
            self.place_idle(Instant::now());
        }
        while let Some(entry) = self.idle.next_discarded() {
            let reason = entry.closes.expect("r2d2 discards no other");
            self.dispose(entry, reason);
        }
        self.serve_warmers();
        self.find_suppliers();
        if self.shares.counts.idle == 0 {
            self.contention.lingers_until = None;
        }
        if self.shares.counts.open() == 0 {
            self.timer.visit_due = None;
        }
        if let Some(cap) = &self.contention.cap {
            cap.queue.advertise_idle(self.shares.counts.idle > 0 && self.contention.lingers_until.is_none());
        }
        self.shares.all.iter_mut().for_each(Share::set_gauges);
        self.shares.all.retain(|share| !share.is_empty());
    }

    /// Other tenants' idle connections serve them too, which spares logins and permits.
    fn serve_warmers(&mut self) {
        let warming = self.shares.tenants(|share| !share.warmers.is_empty());
        for tenant in &warming {
            while self.shares.of(tenant).is_cold()
                && let Some(mut entry) = self.take_from_others(tenant, |entry| !warming.contains(&entry.tenant))
            {
                self.shares.transfer(&mut entry, tenant);
                self.shares.of(tenant).has_adopted = true;
                entry.keep();
            }
            let share = self.shares.of(tenant);
            if share.counts.open() >= share.warm_to {
                let signals = share.answer_warmers(&Ok(()));
                self.wake(signals);
            }
        }
    }

    /// Has a caller fetch the password for the logins that wait for one, or cancels them if all callers have left.
    fn find_suppliers(&mut self) {
        for tenant in self.shares.tenants(|share| !share.logins.is_empty()) {
            let share = self.shares.of(&tenant);
            if share.has_callers() {
                let signal = share.appoint_supplier();
                self.wake(signal);
                continue;
            }
            for login in share.take_logins() {
                self.shares.leave(&tenant, Phase::Opening);
                self.actions.push(Action::Cancel(login));
            }
        }
    }

    pub fn visit_idle(&mut self, now: Instant) {
        // Under host_max, another process may have woken the timer for a permit.
        if self.timer.visit_due.take_if(|due| *due <= now).is_none() && self.contention.cap.is_none() {
            return;
        }
        self.timer.idle_timeout_due = None;
        self.contention.lingers_until = None;
        let has_passed = |since: Instant, span: Option<Duration>| span.is_some_and(|span| since + span <= now);
        for mut entry in self.idle.take_all() {
            if entry.phase == Phase::Opening || entry.has_expired(now) {
                self.place(entry, now);
            } else if self.has_spare() && has_passed(entry.idle_since, self.config.idle_timeout) {
                self.close(entry, Reason::Idle);
            } else if entry.connection.status().progress != Progress::Done && entry.idle_since + GRACE <= now {
                // Its replies have most likely come, so a caller should wait for it a moment.
                self.settle(entry, now);
            } else if has_passed(entry.checked, self.config.keepalive) {
                self.shares.shift(&mut entry, Phase::Returning(now));
                self.actions.push(Action::KeepAlive(entry));
            } else {
                self.place(entry, now);
            }
        }
    }
}
