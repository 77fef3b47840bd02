//! A group's state, under its one lock, and the moves between its connections' phases. Nothing here
//! makes a system call: what needs one is left as an `Action`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Pooled, Progress};
use super::census::{Census, Phase};
use super::contention::{Claim, Contention, long_turn_ends};
use super::idle::{Entry, Fate, Generation, Guard, Idle};
use super::queue::Waiter;
use super::recent::Part;
use super::share::{GRACE, Login, Share};
use super::tenant::Tenant;
use crate::config::{Config, Secret};
use crate::host::queue;
use crate::stats::listing;
use crate::stats::meter::Reason;
use crate::sys::alarm::Alarm;
use crate::sys::wait::{Signal, earlier};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Pooling,
    /// Backs one `dedicated()` connection, and keeps nothing.
    Dedicated,
    ShuttingDown,
}

/// What the last try for a permit under `host_max` found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostCap {
    HasRoom,
    Full,
}

/// The housekeeper's job that keeps this group's timers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timer {
    /// While the group has no connection and wants none. It is then not in the cap either.
    Stopped,
    Running,
    AsleepUntil(Option<Instant>),
}

pub enum Action<C: Pooled> {
    Wake(Arc<Signal>),
    /// The timer, at a time that is earlier than it has planned.
    Remind(Arc<Signal>, Instant),
    StartTimer,
    /// To when the timer is asleep until.
    SetAlarm(Arc<Alarm>),
    /// With a caller's password, or none for the last one that worked.
    Open(Login, Option<Secret>),
    /// Frees the permits of logins that nobody waits for any more.
    Cancel(Vec<Login>),
    /// Wait for the replies to the pool's own commands.
    Settle(Guard<C>),
    KeepAlive(Guard<C>),
    /// Ends the borrowing of the one that has offered it.
    Vacate(Guard<C>),
    Send(Box<Entry<C>>, queue::Waiter),
    /// A connection that was last used then has become idle.
    Kept(Part, Instant),
    Close(Box<Entry<C>>, Reason),
}

pub struct State<B: Backend> {
    /// What its tenants have in common.
    pub config: Arc<Config>,
    pub mode: Mode,
    pub host_cap: HostCap,
    pub contention: Contention,
    /// The sum over `shares`.
    pub census: Census,
    /// Of the tenants that have a connection or a caller.
    pub shares: Vec<Share<B>>,
    pub idle: Idle<B::Connection>,
    pub generation: Generation,
    /// The one before, and when it ended. Older connections may still come from other processes.
    pub retired: Option<(Generation, Instant)>,
    /// The tenant that logs in for `min_idle`: the last one that has had a connection.
    pub refiller: Option<Arc<Tenant>>,
    /// There is a password for that, which the server has not refused.
    pub has_password: bool,
    /// The pause before the next login for `min_idle`, and when it ends.
    pub backoff: Option<(Duration, Instant)>,
    pub leak_deadlines: BTreeSet<(Instant, Waiter)>,
    /// When the idle connections next need a look. It stays while one is out again, or each return would wake the timer.
    pub visit_due: Option<Instant>,
    /// The first `idle_timeout` to pass, which matters only once there is a connection beyond `min_idle`.
    pub idle_timeout_due: Option<Instant>,
    pub timer: Timer,
    pub timer_signal: Arc<Signal>,
    pub actions: Vec<Action<B::Connection>>,
}

impl<B: Backend> State<B> {
    pub fn new(config: Arc<Config>, mode: Mode, idle: Idle<B::Connection>, has_password: bool) -> Self {
        Self {
            config,
            mode,
            host_cap: HostCap::HasRoom,
            contention: Contention::default(),
            census: Census::default(),
            shares: Vec::new(),
            idle,
            generation: Generation::default(),
            retired: None,
            refiller: None,
            has_password,
            backoff: None,
            leak_deadlines: BTreeSet::new(),
            visit_due: None,
            idle_timeout_due: None,
            timer: Timer::Stopped,
            timer_signal: Arc::default(),
            actions: Vec::new(),
        }
    }

    pub fn find(&self, tenant: &Tenant) -> Option<&Share<B>> {
        self.shares.iter().find(|share| *share.tenant == *tenant)
    }

    pub fn share(&mut self, tenant: &Arc<Tenant>) -> &mut Share<B> {
        let position = self.shares.iter().position(|share| share.tenant == *tenant).unwrap_or_else(|| {
            self.shares.push(Share::new(tenant.clone()));
            self.shares.len() - 1
        });
        let share = &mut self.shares[position];
        share.has_changed = true;
        share
    }

    pub fn enter(&mut self, tenant: &Arc<Tenant>, phase: Phase) {
        self.census.enter(phase);
        self.share(tenant).census.enter(phase);
    }

    pub fn leave(&mut self, tenant: &Arc<Tenant>, phase: Phase) {
        self.census.leave(phase);
        self.share(tenant).census.leave(phase);
    }

    pub fn shift(&mut self, entry: &mut Entry<B::Connection>, to: Phase) {
        entry.was_lent |= to == Phase::InUse;
        match to {
            Phase::Opening => entry.row.show(listing::State::Opening, Instant::now()),
            Phase::InUse => entry.row.show(listing::State::InUse, Instant::now()),
            Phase::Idle | Phase::Returning(_) => entry.row.show(listing::State::Idle, entry.idle_since),
            Phase::Closing => entry.row.hide(),
        }
        self.share(&entry.tenant).census.shift(&mut { entry.phase }, to);
        self.census.shift(&mut entry.phase, to);
    }

    /// Makes it count against this tenant's `$max`, which must have room.
    pub fn transfer(&mut self, entry: &mut Entry<B::Connection>, tenant: &Arc<Tenant>) {
        if entry.tenant != *tenant {
            self.leave(&entry.tenant, entry.phase);
            self.enter(tenant, entry.phase);
            entry.row.set_pool(&tenant.config.name);
            entry.former = Some(std::mem::replace(&mut entry.tenant, tenant.clone()));
        }
    }

    /// An idle connection, unless others of this tenant wait.
    pub fn lend(&mut self, tenant: &Arc<Tenant>) -> Option<Guard<B::Connection>> {
        let share = self.share(tenant);
        let mut entry = match share.census.idle() {
            _ if !share.waiters.is_empty() => None,
            0 => self.take_from_others(tenant, &[]),
            _ => {
                let unclaimed =
                    self.idle.take_first(|entry| entry.tenant == *tenant && !entry.connection.status().is_parked);
                unclaimed.or_else(|| self.idle.take_first(|entry| entry.tenant == *tenant))
            }
        }?;
        self.shift(&mut entry, Phase::InUse);
        Some(entry)
    }

    /// Another tenant's idle connection, if this one has room for it.
    pub fn take_from_others(&mut self, tenant: &Arc<Tenant>, spared: &[Arc<Tenant>]) -> Option<Guard<B::Connection>> {
        let fits = |entry: &Entry<B::Connection>| {
            entry.tenant != *tenant && !spared.contains(&entry.tenant) && is_for_all(entry)
        };
        let mut entry = self.share(tenant).has_room().then(|| self.idle.take_first(fits))??;
        self.transfer(&mut entry, tenant);
        Some(entry)
    }

    /// Takes in a connection that is clean, or will be once its replies have come.
    pub fn offer(&mut self, mut entry: Guard<B::Connection>, now: Instant) {
        let taker = self.taker(&entry);
        // A new one serves once, however short its life.
        let is_too_old = entry.expires().is_some_and(|expires| expires <= now) && entry.phase != Phase::Opening;
        let unwanted = entry.generation.get().copied().or(is_too_old.then_some(Reason::Lifetime));
        let (progress, is_offered) = (entry.connection.status().progress, entry.connection.status().is_parked);
        let claim = match unwanted {
            // Even if it is unwanted: a close alone would leave its last statement running.
            _ if progress == Progress::Stalled => return self.settle(entry, now),
            Some(reason) => return self.close(entry, reason),
            None if self.owes_permit(&entry, now) => Claim::Close,
            None => self.contention.claim(&mut entry, taker.is_some(), now),
        };
        match claim {
            Claim::From(then) if taker.is_none() => {
                self.contention.lingers_until = earlier(self.contention.lingers_until, Some(then))
            }
            Claim::From(then) => self.visit_due = earlier(self.visit_due, Some(then)),
            _ => {}
        }
        match claim {
            Claim::Close => self.close(entry, Reason::HostMax),
            Claim::Move(waiter) => {
                self.shift(&mut entry, Phase::Closing);
                self.actions.push(Action::Send(self.idle.remove(entry), waiter));
            }
            Claim::Unready if is_offered => self.vacate(entry, now),
            Claim::Unready => self.settle(entry, now),
            // A waiter may not run for a while, and the last borrower would wait for it.
            _ if taker.is_some() && is_offered => self.vacate(entry, now),
            // Granting it now would serve the waiters in the order in which the replies come.
            _ if taker.is_some() && progress == Progress::Awaited && entry.was_lent && self.waiting() > 1 => {
                self.settle(entry, now)
            }
            _ if let Some(tenant) = taker => {
                self.transfer(&mut entry, &tenant);
                self.shift(&mut entry, Phase::InUse);
                let signal = self.share(&tenant).waiters.grant(Ok(entry));
                self.actions.extend(signal.ok().map(Action::Wake));
            }
            _ if self.mode == Mode::Dedicated => self.close(entry, Reason::Dedicated),
            _ => {
                let was_returning = matches!(entry.phase, Phase::Returning(_));
                self.shift(&mut entry, Phase::Idle);
                self.plan_visit(&entry, progress);
                if self.config.min_idle == 0 {
                    self.actions.push(Action::Kept(part(&entry), entry.idle_since));
                }
                if was_returning { self.idle.keep_in_order(entry) } else { Idle::keep(entry) }
            }
        }
    }

    /// Whether an earlier waiter of another tenant, which cannot share this connection, lacks a permit.
    fn owes_permit(&self, entry: &Entry<B::Connection>, now: Instant) -> bool {
        if self.host_cap == HostCap::HasRoom || entry.connection.status().is_shareable || self.census.closing() > 0 {
            return false;
        }
        let may_use = |share: &&Share<B>| share.tenant == entry.tenant || share.has_room() && share.unserved(now) > 0;
        let first = self.shares.iter().filter(may_use).filter_map(|share| Some((share.waiters.first()?.0, share)));
        let is_anothers =
            first.min_by_key(|(waiter, _)| *waiter).is_some_and(|(_, share)| share.tenant != entry.tenant);
        is_anothers && entry.phase != Phase::Opening && now >= long_turn_ends(entry)
    }

    /// The tenant of the first waiter that may have this connection.
    fn taker(&self, entry: &Entry<B::Connection>) -> Option<Arc<Tenant>> {
        // A new connection is for those who had it opened.
        let is_spoken_for = entry.phase == Phase::Opening && self.find(&entry.tenant).is_some_and(Share::has_callers);
        let is_open_to_all = !is_spoken_for && entry.connection.status().is_shareable;
        let may_take = |share: &&Share<B>| share.tenant == entry.tenant || is_open_to_all && share.has_room();
        let firsts = self.shares.iter().filter(may_take).filter_map(|share| Some((share.waiters.first()?.0, share)));
        firsts.min_by_key(|(waiter, _)| *waiter).map(|(_, share)| share.tenant.clone())
    }

    /// Has the housekeeper wait for replies that have been due `since` then.
    pub fn settle(&mut self, mut entry: Guard<B::Connection>, since: Instant) {
        self.shift(&mut entry, Phase::Returning(since));
        self.actions.push(Action::Settle(entry));
    }

    pub fn vacate(&mut self, mut entry: Guard<B::Connection>, now: Instant) {
        self.shift(&mut entry, Phase::Returning(now));
        self.actions.push(Action::Vacate(entry));
    }

    pub fn close(&mut self, mut entry: Guard<B::Connection>, reason: Reason) {
        self.shift(&mut entry, Phase::Closing);
        entry.fate = Fate::Close(reason);
        if reason == Reason::HostMax {
            self.contention.stay();
        }
        // The others lead to the same former primary.
        if reason == Reason::ReadOnly && self.config.writable && entry.generation.get().is_none() {
            self.retire_all(reason);
        }
    }

    /// Closes the idle connections now, and all others when they next pass through.
    pub fn retire_all(&mut self, reason: Reason) {
        self.generation.get_or_init(|| reason);
        self.retired = Some((std::mem::take(&mut self.generation), Instant::now()));
        // r2d2 goes through them all, and finds none valid.
        self.idle.take();
    }

    pub fn answer_warmers(&mut self, tenant: &Arc<Tenant>, outcome: &Result<(), B::Error>) {
        while let Ok(signal) = self.share(tenant).warmers.grant(outcome.clone()) {
            self.actions.push(Action::Wake(signal));
        }
        self.share(tenant).warm_to = 0;
    }

    fn waiting(&self) -> usize {
        self.shares.iter().map(|share| share.waiters.len()).sum()
    }

    pub fn has_spare(&self) -> bool {
        self.census.unused() > self.min_idle()
    }

    pub fn min_idle(&self) -> usize {
        if self.mode == Mode::Pooling { self.config.min_idle } else { 0 }
    }

    fn plan_visit(&mut self, entry: &Entry<B::Connection>, progress: Progress) {
        self.idle_timeout_due =
            earlier(self.idle_timeout_due, self.config.idle_timeout.map(|after| entry.idle_since + after));
        let idle_timeout = if self.has_spare() { self.idle_timeout_due.take() } else { None };
        self.visit_due = [
            self.visit_due,
            entry.expires(),
            (progress != Progress::Done).then(|| entry.idle_since + GRACE),
            self.config.keepalive.map(|every| entry.checked + every),
            idle_timeout,
        ]
        .into_iter()
        .flatten()
        .min();
    }
}

/// Whether any tenant may take this one from r2d2, which holds a new connection for a moment before it is offered.
fn is_for_all<C: Pooled>(entry: &Entry<C>) -> bool {
    entry.phase == Phase::Idle && entry.connection.status().is_shareable
}

pub fn part<C: Pooled>(entry: &Entry<C>) -> Part {
    if entry.connection.status().is_shareable { Part::Shared } else { Part::Of(Arc::as_ptr(&entry.tenant).addr()) }
}
