//! One tenant's part of a group's state: the connections that count against its `$max`, and its callers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, LoginError};
use super::counts::Counts;
use super::entry::Generation;
use super::idle::Guard;
use super::need::{MOST_MISSES, Need};
use super::queue::{Queue, Waiter};
use super::tenant::Tenant;
use crate::host::cap::Permit;
use crate::host::wish::Wish;
use crate::stats::listing::Row;
use crate::stats::meter::Stat;
use crate::sys::wait::Signal;

/// How long a returning connection is waited for before a new one is opened.
pub const GRACE: Duration = Duration::from_millis(100);
/// Ends the recursion of a password's closure that borrows from its own pool.
const MOST_STAND_INS: usize = 3;

/// What a new connection is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    Caller,
    MinIdle,
    Replacement,
}

/// A login for which there is room.
pub struct Login {
    pub tenant: Arc<Tenant>,
    pub demand: Demand,
    pub permit: Option<Permit>,
    pub generation: Generation,
}

pub struct Share<B: Backend> {
    pub tenant: Arc<Tenant>,
    pub counts: Counts,
    pub waiters: Queue<Result<Guard<B::Connection>, B::Error>, Need>,
    /// Callers of `warm()`.
    pub warmers: Queue<Result<(), B::Error>>,
    /// How many connections the warmers want open.
    pub warm_to: usize,
    /// It has taken other tenants' connections for its warmers.
    pub has_adopted: bool,
    /// They count as opening, and start once `supplier` has called the password's closure.
    pub logins: Vec<Login>,
    supplier: Option<Waiter>,
    /// Lists the supplier while it is in the closure.
    pub supplier_row: Option<Row>,
    /// How many other callers have stood in for the supplier.
    stand_ins: usize,
    /// Since its gauges were last set.
    pub has_changed: bool,
}

impl<B: Backend> Share<B> {
    pub fn new(tenant: Arc<Tenant>) -> Self {
        Self {
            tenant,
            counts: Counts::default(),
            waiters: Queue::default(),
            warmers: Queue::default(),
            warm_to: 0,
            has_adopted: false,
            logins: Vec::new(),
            supplier: None,
            supplier_row: None,
            stand_ins: 0,
            has_changed: true,
        }
    }

    pub fn has_room(&self) -> bool {
        self.counts.total() < self.tenant.config.max
    }

    pub fn has_callers(&self) -> bool {
        !self.waiters.is_empty() || !self.warmers.is_empty()
    }

    pub fn first_caller(&self) -> Option<(Waiter, &Arc<Signal>)> {
        self.waiters.first().or(self.warmers.first())
    }

    /// What it asks of other processes. A first pin may have to wait for any other caller, and so comes last.
    pub fn wish(&self) -> Option<Wish> {
        let wishes = || self.waiters.needs().map(|(_, need)| need.wish);
        wishes().find(|wish| !wish.pins).or_else(|| wishes().next())
    }

    /// A login has missed the first waiter's server. Fails it if too many have, and gives its signal.
    pub fn note_miss(&mut self) -> Option<Arc<Signal>> {
        let (first, _) = self.waiters.first()?;
        let need = self.waiters.need_mut(first)?;
        need.misses += 1;
        if need.misses < MOST_MISSES { None } else { self.waiters.grant(Err(B::Error::other_server(MOST_MISSES))) }
    }

    /// Whether all its waiters are first pins, which other processes may pass over.
    pub fn wants_only_pins(&self) -> bool {
        self.wish().is_some_and(|wish| wish.pins)
    }

    pub fn is_cold(&self) -> bool {
        self.counts.open() + self.counts.opening < self.warm_to
    }

    /// Then it can be forgotten.
    pub fn is_empty(&self) -> bool {
        self.counts.total() == 0 && self.waiters.is_unused() && self.warmers.is_unused()
    }

    /// The returning connections that are worth waiting for.
    pub fn soon_back(&self, now: Instant) -> usize {
        self.counts.returning.iter().filter(|since| now < **since + GRACE).count()
    }

    /// Waiters for whom no connection of its own is on its way.
    pub fn unserved(&self, now: Instant) -> usize {
        self.waiters.len().saturating_sub(self.counts.opening + self.soon_back(now))
    }

    /// Gives the signals to raise.
    pub fn answer_warmers(&mut self, outcome: &Result<(), B::Error>) -> Vec<Arc<Signal>> {
        self.warm_to = 0;
        std::iter::from_fn(|| self.warmers.grant(outcome.clone())).collect()
    }

    /// Hands a login's error to the callers that it was to serve, and gives their signals.
    pub fn fail_callers(&mut self, error: &B::Error, now: Instant) -> Vec<Arc<Signal>> {
        let mut signals = self.answer_warmers(&Err(error.clone()));
        if self.unserved(now) > 0 {
            signals.extend(self.waiters.grant(Err(error.clone())));
        }
        signals
    }

    /// Makes the first caller the supplier if the last one has left, and gives its signal.
    pub fn appoint_supplier(&mut self) -> Option<Arc<Signal>> {
        if self.supplier.is_some_and(|waiter| self.is_waiting(waiter)) {
            return None;
        }
        self.supplier = self.first_caller().map(|(waiter, _)| waiter);
        self.first_caller().map(|(_, signal)| signal.clone())
    }

    /// Whether this caller is to call the password's closure now. If so, it counts as away.
    pub fn begin_supply(&mut self, waiter: Waiter, blocks: bool) -> bool {
        if self.logins.is_empty() || !self.is_waiting(waiter) {
            return false;
        }
        if self.supplier != Some(waiter) {
            // The supplier cannot run while this one blocks its thread, or after a fatal error.
            if !blocks || self.stand_ins >= MOST_STAND_INS {
                return false;
            }
            self.stand_ins += 1;
        }
        self.set_away(waiter, true);
        true
    }

    fn is_waiting(&self, waiter: Waiter) -> bool {
        self.waiters.has(waiter) || self.warmers.has(waiter)
    }

    pub fn set_away(&mut self, waiter: Waiter, is_away: bool) {
        if let Some(need) = self.waiters.need_mut(waiter) {
            need.is_away = is_away;
        }
    }

    pub fn take_logins(&mut self) -> Vec<Login> {
        self.supplier = None;
        self.supplier_row = None;
        self.stand_ins = 0;
        std::mem::take(&mut self.logins)
    }

    pub fn set_gauges(&mut self) {
        if std::mem::take(&mut self.has_changed) {
            let meter = &self.tenant.meter;
            meter.set(Stat::Idle, self.counts.unused());
            meter.set(Stat::InUse, self.counts.in_use);
            meter.set(Stat::Opening, self.counts.opening);
            meter.set(Stat::Waiting, self.waiters.len());
        }
    }
}
