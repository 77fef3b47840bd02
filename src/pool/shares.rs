//! The accounts of a group's tenants: whose each connection is, and who comes next.

use std::sync::Arc;
use std::time::Instant;

use super::backend::Backend;
use super::counts::{Counts, Phase};
use super::entry::Entry;
use super::need::Need;
use super::queue::Waiter;
use super::share::Share;
use super::tenant::Tenant;
use crate::stats::listing;

/// A waiter that can have a connection.
pub struct Taker {
    pub tenant: Arc<Tenant>,
    pub waiter: Waiter,
    pub need: Need,
}

pub struct Shares<B: Backend> {
    /// Of the tenants that have a connection or a caller.
    pub all: Vec<Share<B>>,
    /// The sum over them.
    pub counts: Counts,
}

impl<B: Backend> Shares<B> {
    pub fn new() -> Self {
        Self { all: Vec::new(), counts: Counts::default() }
    }

    pub fn find(&self, tenant: &Tenant) -> Option<&Share<B>> {
        self.all.iter().find(|share| *share.tenant == *tenant)
    }

    pub fn of(&mut self, tenant: &Arc<Tenant>) -> &mut Share<B> {
        let share = match self.all.iter().position(|share| share.tenant == *tenant) {
            Some(position) => &mut self.all[position],
            None => self.all.push_mut(Share::new(tenant.clone())),
        };
        share.has_changed = true;
        share
    }

    pub fn tenants(&self, fits: impl Fn(&Share<B>) -> bool) -> Vec<Arc<Tenant>> {
        self.all.iter().filter(|share| fits(share)).map(|share| share.tenant.clone()).collect()
    }

    pub fn has_room(&self, tenant: &Tenant) -> bool {
        self.find(tenant).is_none_or(Share::has_room)
    }

    pub fn waiting(&self) -> usize {
        self.all.iter().map(|share| share.waiters.len()).sum()
    }

    pub fn enter(&mut self, tenant: &Arc<Tenant>, phase: Phase) {
        self.counts.enter(phase);
        self.of(tenant).counts.enter(phase);
    }

    pub fn leave(&mut self, tenant: &Arc<Tenant>, phase: Phase) {
        self.counts.leave(phase);
        self.of(tenant).counts.leave(phase);
    }

    pub fn shift(&mut self, entry: &mut Entry<B::Connection>, to: Phase) {
        match to {
            Phase::Opening => entry.row.show(listing::State::Opening, Instant::now()),
            Phase::InUse => entry.row.show(listing::State::InUse, Instant::now()),
            Phase::Idle | Phase::Returning(_) => entry.row.show(listing::State::Idle, entry.idle_since),
            Phase::Closing => entry.row.hide(),
        }
        self.leave(&entry.tenant, entry.phase);
        self.enter(&entry.tenant, to);
        entry.phase = to;
        entry.pin.clear();
        if to == Phase::InUse {
            entry.was_lent = true;
            entry.unwanted_since = None;
        }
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

    /// The first waiter that may have this connection, and that it `fits`.
    pub fn taker(&self, entry: &Entry<B::Connection>, fits: impl Fn(&Share<B>, &Need) -> bool) -> Option<Taker> {
        // A new connection is for those who had it opened.
        let is_reserved = entry.phase == Phase::Opening && self.find(&entry.tenant).is_some_and(Share::has_callers);
        let is_for_all = !is_reserved && entry.is_shareable();
        let shares = self.all.iter().filter(|share| share.tenant == entry.tenant || is_for_all && share.has_room());
        let firsts =
            shares.filter_map(|share| Some((share.waiters.needs().find(|(_, need)| fits(share, need))?, share)));
        let ((waiter, need), share) = firsts.min_by_key(|((waiter, _), _)| *waiter)?;
        Some(Taker { tenant: share.tenant.clone(), waiter, need: *need })
    }

    /// Whether another tenant needs a login, and has waited for longer than any caller of this one.
    pub fn is_another_ahead(&self, tenant: &Arc<Tenant>, now: Instant) -> bool {
        let first = self.first_in_line(|share| share.tenant == *tenant || share.has_room() && share.unserved(now) > 0);
        first.is_some_and(|first| first != tenant)
    }

    /// Of the tenants that have room and whose callers need one more connection, the one that has waited longest.
    /// First pins come last, as they may have to wait for any other caller.
    pub fn needy(&self, now: Instant) -> Option<&Arc<Tenant>> {
        let with_room = || self.all.iter().filter(|share| share.has_room());
        let unserved: usize = with_room().map(|share| share.unserved(now)).sum();
        let spare: usize = self.all.iter().map(|share| share.soon_back(now).saturating_sub(share.waiters.len())).sum();
        let needy = with_room().filter(|share| unserved > spare && share.unserved(now) > 0 || share.is_cold());
        let rank = |share: &&Share<B>| (share.wants_only_pins(), share.first_caller().map(|(waiter, _)| waiter));
        needy.min_by_key(rank).map(|share| &share.tenant)
    }

    /// Whether r2d2 may hold a connection that a waiter could have. It takes in a new one outside the lock, and a
    /// tenant may have gained room for another's.
    pub fn may_serve_waiter(&self) -> bool {
        let has_own = |share: &Share<B>| share.counts.idle + share.counts.opening > 0;
        let may_take_other = |share: &Share<B>| share.has_room() && self.counts.idle > 0;
        self.all.iter().any(|share| !share.waiters.is_empty() && (has_own(share) || may_take_other(share)))
    }

    fn first_in_line(&self, fits: impl Fn(&Share<B>) -> bool) -> Option<&Arc<Tenant>> {
        let firsts = self.all.iter().filter_map(|share| Some((share.waiters.first()?.0, share)));
        firsts.filter(|(_, share)| fits(share)).min_by_key(|(waiter, _)| *waiter).map(|(_, share)| &share.tenant)
    }
}
