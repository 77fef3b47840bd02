//! The borrower's side: getting a connection, giving it back, and warming up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Poolable};
use super::core::Pool;
use super::idle::Guard;
use super::queue::Waiter;
use super::state::{GRACE, HostCap, Mode, State, reason, yields_permit};
use crate::db::{self, Cleanup, Progress};
use crate::host::meter::{Reason, Stat};
use crate::sys::wait::{self, Interrupted, Scheduler, Signal, Until, Wait};

#[derive(Debug, PartialEq, Eq)]
pub enum BorrowError {
    /// Holds what the pool was doing.
    TimedOut(String),
    Cancelled,
    Connect(db::Error),
}

/// What a caller is ready to wait for, until its deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Patience {
    Anything,
    /// A timeout of zero: for a ping or a login, but for no other borrower.
    ServerOnly,
}

enum Turn<C: Poolable> {
    Now(Guard<C>),
    Later(Arc<Signal>),
}

impl<B: Backend> Pool<B> {
    /// Fills `held` with a connection. It belongs to the lease, so that a connection is not lost if
    /// this frame never resumes. After a failure the caller must `withdraw`.
    pub(super) fn acquire(
        self: &Arc<Self>,
        waiter: Waiter,
        held: &mut Option<Guard<B::Connection>>,
        scheduler: &dyn Scheduler,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Result<(), BorrowError> {
        let (patience, limit) = match timeout {
            Some(Duration::ZERO) => (Patience::ServerOnly, self.config.connect_timeout.map(|limit| limit * 2 + GRACE)),
            _ => (Patience::Anything, timeout),
        };
        let deadline = limit.map(|limit| started + limit);
        loop {
            let entry = held.insert(match self.update(|state| take_turn(state, waiter, patience))? {
                Turn::Now(entry) => entry,
                Turn::Later(signal) => {
                    self.await_grant(waiter, &signal, &Wait::until(scheduler, deadline), patience)?
                }
            });
            let since = entry.idle_since;
            let wait = Wait::until(scheduler, wait::earlier(deadline, Some(since + GRACE)));
            let unfit = loop {
                match entry.connection.advance() {
                    Ok(Progress::Done | Progress::Pinging) => return Ok(()),
                    Ok(Progress::Awaited | Progress::Stalled) => match entry.connection.ready(&wait) {
                        Ok(()) => {}
                        Err(Interrupted::TimedOut) => break None,
                        Err(Interrupted::Cancelled) => return Err(BorrowError::Cancelled),
                    },
                    Err(unfit) => break Some(unfit),
                }
            };
            let entry = held.take().expect("inserted above");
            self.update(|state| match unfit {
                Some(unfit) => state.close(entry, reason(unfit)),
                None => state.settle(entry, since),
            });
        }
    }

    fn await_grant(
        &self,
        waiter: Waiter,
        signal: &Signal,
        wait: &Wait,
        patience: Patience,
    ) -> Result<Guard<B::Connection>, BorrowError> {
        // Under host_max the other borrowers are in other processes: only waiting tells.
        let mut look_again = (patience == Patience::ServerOnly && self.cap.is_some()).then(|| Instant::now() + GRACE);
        loop {
            let outcome = wait.scheduler.wait(Until::signal(signal, wait::earlier(wait.deadline, look_again)));
            if outcome == Err(Interrupted::Cancelled) {
                return Err(BorrowError::Cancelled);
            }
            let mut state = self.state.lock();
            if let Some(granted) = state.waiters.collect(waiter) {
                return granted.map_err(BorrowError::Connect);
            }
            let is_late = look_again.is_none() || wait.deadline.is_some_and(|deadline| deadline <= Instant::now());
            if outcome.is_err() && (is_late || state.host_cap == HostCap::Full) {
                return Err(timed_out(&state));
            }
            look_again = look_again.map(|due| if outcome.is_err() { Instant::now() + GRACE } else { due });
        }
    }

    /// Leaves the queue after a failed `acquire`, and passes on what it had or was just granted.
    pub(super) fn withdraw(self: &Arc<Self>, waiter: Waiter, held: Option<Guard<B::Connection>>) {
        self.update(|state| {
            if let Some(entry) = held.or(state.waiters.leave(waiter).and_then(Result::ok)) {
                state.offer(entry, Instant::now());
            }
        });
    }

    /// Writes the connection's cleanup, and never waits for the server.
    pub(super) fn give_back(self: &Arc<Self>, mut entry: Guard<B::Connection>, now: Instant) {
        (entry.idle_since, entry.checked) = (now, now);
        let cleaned = match entry.connection.unfit() {
            Some(unfit) => Err(reason(unfit)),
            None if entry.connection.has_work_running() => entry.connection.clean().map_err(reason),
            None if self.mode == Mode::Dedicated => Err(Reason::Dedicated),
            None if yields_permit(&entry, now) => Err(Reason::HostMax),
            None => entry.connection.clean().map_err(reason),
        };
        self.meter.add(Stat::Resets, (cleaned == Ok(Cleanup::Reset)).into());
        self.update(|state| match cleaned {
            Ok(_) => state.offer(entry, now),
            Err(reason) => state.close(entry, reason),
        });
    }

    /// How many more borrowers `$max` allows, and how many callers wait.
    pub fn vacancy(&self) -> (usize, usize) {
        let state = self.state.lock();
        (self.config.max.saturating_sub(state.census.in_use()), state.waiters.len())
    }

    /// Returns once `count` connections are open, or as many as the limits allow.
    pub fn warm(self: &Arc<Self>, count: usize, scheduler: &dyn Scheduler) -> Result<(), BorrowError> {
        let count = count.min(self.config.max).min(self.config.host_max.unwrap_or(count));
        let waiter = Waiter::next();
        let (signal, mut open) = self.update(|state| {
            state.warm_to = state.warm_to.max(count);
            (state.warmers.join(waiter), state.census.open())
        });
        // The limit is on a pause in progress, not on the whole.
        let timeout = self.config.connect_timeout.map(|limit| limit + GRACE);
        let mut deadline = wait::deadline(timeout);
        loop {
            let outcome = scheduler.wait(Until::signal(&signal, deadline));
            if self.is_inherited() {
                return Err(BorrowError::Cancelled);
            }
            let verdict = self.update(|state| {
                let error = match (state.warmers.collect(waiter), outcome) {
                    (_, Err(Interrupted::Cancelled)) => BorrowError::Cancelled,
                    (Some(answer), _) => return Some(answer.map_err(BorrowError::Connect)),
                    (None, Err(Interrupted::TimedOut)) if state.census.open() <= open => timed_out(state),
                    (None, _) => {
                        if state.census.open() > open {
                            (open, deadline) = (state.census.open(), wait::deadline(timeout));
                        }
                        return None;
                    }
                };
                state.warmers.leave(waiter);
                if state.warmers.is_empty() {
                    state.warm_to = 0;
                }
                Some(Err(error))
            });
            if let Some(verdict) = verdict {
                return verdict;
            }
        }
    }
}

fn take_turn<C: Poolable>(state: &mut State<C>, waiter: Waiter, patience: Patience) -> Result<Turn<C>, BorrowError> {
    if let Some(entry) = state.lend() {
        Ok(Turn::Now(entry))
    } else if patience == Patience::ServerOnly && state.census.in_use() + state.waiters.len() >= state.config.max {
        Err(timed_out(state))
    } else {
        Ok(Turn::Later(state.waiters.join(waiter)))
    }
}

fn timed_out<C: Poolable>(state: &State<C>) -> BorrowError {
    let census = &state.census;
    let mut doing = format!("{} of {} in use, {} waiting", census.in_use(), state.config.max, state.waiters.len());
    if census.opening() > 0 {
        doing += &format!(", {} still connecting", census.opening());
    }
    if let Some(limit) = state.config.host_max.filter(|_| state.host_cap == HostCap::Full) {
        doing += &format!(", all {limit} places of host_max taken");
    }
    BorrowError::TimedOut(doing)
}
