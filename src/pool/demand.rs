//! Who needs a login, with which password, and what becomes of one that fails.

use std::sync::Arc;
use std::time::Instant;

use super::backend::{Backend, Pooled};
use super::census::Phase;
use super::idle::{Entry, Idle};
use super::share::{Demand, GRACE, Login, Share};
use super::state::{Action, HostCap, State};
use super::tenant::Tenant;
use crate::config::Secret;
use crate::host::cap::Permit;
use crate::stats::meter::Reason;
use crate::sys::wait::earlier;

/// More logins at once only slow each other down.
const MOST_OPENING: usize = 32;

impl<B: Backend> State<B> {
    /// A tenant that has room and a use for one more connection.
    pub fn demand(&self, now: Instant) -> Option<(&Arc<Tenant>, Demand)> {
        if self.census.opening() >= MOST_OPENING || self.census.total() >= self.config.max {
            return None;
        }
        let spare = |share: &Share<B>| share.soon_back(now).saturating_sub(share.waiters.len());
        let with_room = || self.shares.iter().filter(|share| share.has_room());
        let is_short =
            with_room().map(|share| share.unserved(now)).sum::<usize>() > self.shares.iter().map(spare).sum();
        let needy = with_room().filter(|share| is_short && share.unserved(now) > 0 || share.is_cold());
        if let Some(share) = needy.min_by_key(|share| share.first_caller().map(|(waiter, _)| waiter)) {
            return Some((&share.tenant, Demand::Caller));
        }
        // One at a time, so that a password that has been changed is refused once.
        let refills = self.has_password && self.census.opening() == 0 && self.census.unused() < self.min_idle();
        let tenant = self.refiller.as_ref().filter(|tenant| refills && self.find(tenant).is_none_or(Share::has_room));
        tenant.map(|tenant| (tenant, Demand::MinIdle))
    }

    /// When the timer next has to decide about opening a connection.
    pub fn next_opening(&self) -> Option<Instant> {
        let is_content = !self.shares.iter().any(Share::has_callers) && self.census.unused() >= self.min_idle();
        let attendant = self.contention.attendant;
        if is_content && self.host_cap == HostCap::HasRoom || attendant.is_some_and(|it| it.is_awake) {
            return None;
        }
        let now = Instant::now();
        match (self.host_cap, self.demand(now).map(|(_, demand)| demand)) {
            (HostCap::Full, Some(Demand::Caller)) => self.contention.asks_at.filter(|_| attendant.is_none()),
            (HostCap::Full, _) | (_, Some(Demand::Caller)) => Some(now),
            (HostCap::HasRoom, demand) => {
                let may_grow = self.shares.iter().any(|share| !share.waiters.is_empty() && share.has_room());
                let grace_ends = self.census.returning().iter().map(|since| *since + GRACE);
                let refill = demand.map(|_| self.backoff.map_or(now, |(_, until)| until));
                earlier(grace_ends.filter(|end| may_grow && now < *end).min(), refill)
            }
        }
    }

    /// Takes the room for a login, unless the tenant has lost it to an idle connection of another's.
    pub fn plan_login(&mut self, tenant: Arc<Tenant>, demand: Demand, permit: Option<Permit>) {
        let login = Login { tenant: tenant.clone(), demand, permit, generation: self.generation.clone() };
        if !self.share(&tenant).has_room() {
            return self.actions.push(Action::Cancel(vec![login]));
        }
        self.enter(&tenant, Phase::Opening);
        match demand {
            Demand::MinIdle => self.actions.push(Action::Open(login, None)),
            Demand::Caller if self.config.has_password_closure => {
                let share = self.share(&tenant);
                share.logins.push(login);
                // A caller that blocks the thread is the last to have come.
                let signals = [share.waiters.last_signal(), share.warmers.last_signal()];
                self.actions.extend(signals.into_iter().flatten().map(Action::Wake));
            }
            Demand::Caller => self.actions.push(Action::Open(login, Some(self.config.server.password.clone()))),
        }
    }

    /// Has a caller fetch the password for this tenant's logins, or cancels them if all callers have left.
    pub fn find_supplier(&mut self, tenant: &Arc<Tenant>) {
        let share = self.share(tenant);
        if share.supplier.is_some_and(|waiter| share.waiters.has(waiter) || share.warmers.has(waiter)) {
            return;
        }
        let first = share.first_caller().map(|(waiter, signal)| (waiter, signal.clone()));
        share.supplier = first.as_ref().map(|(waiter, _)| *waiter);
        let Some((_, signal)) = first else {
            let logins = share.take_logins();
            logins.iter().for_each(|_| self.leave(tenant, Phase::Opening));
            return self.actions.push(Action::Cancel(logins));
        };
        self.actions.push(Action::Wake(signal));
    }

    pub fn supply(&mut self, tenant: &Arc<Tenant>, password: Option<Secret>) {
        let logins = self.share(tenant).take_logins();
        self.actions.extend(logins.into_iter().map(|login| Action::Open(login, password.clone())));
    }

    pub fn refill_as(&mut self, tenant: &Arc<Tenant>) {
        if self.config.min_idle > 0 && self.refiller.as_ref() != Some(tenant) {
            self.refiller = Some(tenant.clone());
        }
    }

    /// Gives warmers the idle connections of other tenants, which spares logins and permits.
    pub fn adopt_for_warmers(&mut self) {
        let warming = self.tenants(|share| !share.warmers.is_empty());
        for tenant in &warming {
            while self.share(tenant).is_cold()
                && let Some(entry) = self.take_from_others(tenant, &warming)
            {
                self.share(tenant).has_adopted = true;
                Idle::keep(entry);
            }
        }
    }

    fn tenants(&self, fits: impl Fn(&Share<B>) -> bool) -> Vec<Arc<Tenant>> {
        self.shares.iter().filter(|share| fits(share)).map(|share| share.tenant.clone()).collect()
    }

    /// A tenant that lacks a permit gets that of an idle connection which it cannot share.
    pub fn free_unshared_permit(&mut self) {
        let needy = self.tenants(Share::has_callers);
        let is_unshared = |entry: &Entry<B::Connection>| {
            entry.phase == Phase::Idle && !entry.connection.status().is_shareable && !needy.contains(&entry.tenant)
        };
        if self.census.closing() == 0
            && let Some(entry) = self.idle.take_first(is_unshared)
        {
            self.close(entry, Reason::HostMax);
        }
    }

    /// Hands a login's error to the callers that it was to serve. False if there is none.
    pub fn fail_callers(&mut self, tenant: &Arc<Tenant>, error: &B::Error, now: Instant) -> bool {
        let has_warmers = !self.share(tenant).warmers.is_empty();
        self.answer_warmers(tenant, &Err(error.clone()));
        let share = self.share(tenant);
        let signal = (share.unserved(now) > 0).then(|| share.waiters.grant(Err(error.clone())).ok()).flatten();
        signal.map(|signal| self.actions.push(Action::Wake(signal))).is_some() || has_warmers
    }
}
