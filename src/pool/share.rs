//! One tenant's part of a group's state: the connections that count against its `$max`, and its callers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::Backend;
use super::census::Census;
use super::idle::{Generation, Guard};
use super::queue::{Queue, Waiter};
use super::tenant::Tenant;
use crate::host::cap::Permit;
use crate::stats::meter::Stat;
use crate::sys::wait::Signal;

/// How long a returning connection is waited for before a new one is opened.
pub const GRACE: Duration = Duration::from_millis(100);
/// Ends the recursion of a closure that borrows from its own pool.
const MOST_STAND_INS: usize = 3;

/// Whom a new connection would be for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    Caller,
    MinIdle,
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
    pub census: Census,
    pub waiters: Queue<Result<Guard<B::Connection>, B::Error>>,
    /// Callers of `warm()`, and how many connections they want open.
    pub warmers: Queue<Result<(), B::Error>>,
    pub warm_to: usize,
    /// They count as opening, and start once `supplier` has called the password's closure.
    pub logins: Vec<Login>,
    pub supplier: Option<Waiter>,
    /// How many other callers have stood in for the supplier.
    pub stand_ins: usize,
    /// It has taken other tenants' connections for its warmers.
    pub has_adopted: bool,
    /// Since its gauges were last set.
    pub has_changed: bool,
}

impl<B: Backend> Share<B> {
    pub fn new(tenant: Arc<Tenant>) -> Self {
        Self {
            tenant,
            census: Census::default(),
            waiters: Queue::default(),
            warmers: Queue::default(),
            warm_to: 0,
            logins: Vec::new(),
            supplier: None,
            stand_ins: 0,
            has_adopted: false,
            has_changed: true,
        }
    }

    pub fn has_room(&self) -> bool {
        self.census.total() < self.tenant.config.max
    }

    pub fn has_callers(&self) -> bool {
        !self.waiters.is_empty() || !self.warmers.is_empty()
    }

    pub fn first_caller(&self) -> Option<(Waiter, &Arc<Signal>)> {
        self.waiters.first().or(self.warmers.first())
    }

    /// Whether this caller is to call the password's closure now.
    pub fn asks(&mut self, waiter: Waiter, blocks: bool) -> bool {
        // The supplier cannot run while this one blocks the thread, or after a fatal error.
        let stands_in = blocks && self.supplier != Some(waiter) && self.stand_ins < MOST_STAND_INS;
        let asks = !self.logins.is_empty() && (stands_in || self.supplier == Some(waiter));
        self.stand_ins += usize::from(asks && stands_in);
        asks
    }

    pub fn take_logins(&mut self) -> Vec<Login> {
        (self.supplier, self.stand_ins) = (None, 0);
        std::mem::take(&mut self.logins)
    }

    pub fn is_cold(&self) -> bool {
        self.census.open() + self.census.opening() < self.warm_to
    }

    /// Then it can be forgotten.
    pub fn is_empty(&self) -> bool {
        self.census.total() == 0 && self.waiters.is_unused() && self.warmers.is_unused()
    }

    /// The returning connections that are worth waiting for.
    pub fn soon_back(&self, now: Instant) -> usize {
        self.census.returning().iter().filter(|since| now < **since + GRACE).count()
    }

    /// Waiters for whom no connection of its own is on its way.
    pub fn unserved(&self, now: Instant) -> usize {
        self.waiters.len().saturating_sub(self.census.opening() + self.soon_back(now))
    }

    pub fn set_gauges(&self) {
        let meter = &self.tenant.meter;
        meter.set(Stat::Idle, self.census.unused());
        meter.set(Stat::InUse, self.census.in_use());
        meter.set(Stat::Opening, self.census.opening());
        meter.set(Stat::Waiting, self.waiters.len());
    }
}
