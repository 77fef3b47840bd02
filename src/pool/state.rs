//! The pool's books, under its one lock, and the moves between its states.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::meter::{Reason, Stat};
use super::queue::{Queue, Ticket};
use super::slots::Link;
use super::{Pool, cap};
use crate::db::{self, Cleanup, Probe};

/// How long a connection on its way back is waited for before a new one is opened.
pub const GRACE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct State {
    /// Longest idle first. Empty whenever somebody waits.
    pub idle: VecDeque<Link>,
    pub queue: Queue<db::Result<Link>>,
    /// Borrowed, or granted and about to be.
    pub lent: usize,
    /// When each connection that the housekeeper is pinging or resetting set out.
    pub returning: Vec<Instant>,
    pub opening: usize,
    pub closing: usize,
    pub generation: u64,
    /// Why connections of earlier generations close.
    pub retirement: Reason,
    pub warmers: Queue<db::Result<()>>,
    pub warm_to: usize,
    pub leak_deadlines: BTreeSet<(Instant, Ticket)>,
    pub awaits_place: bool,
    /// The pause before the next background connect, and when it ends.
    pub backoff: Option<(Duration, Instant)>,
    pub steward_due: Option<Instant>,
}

impl State {
    pub fn open(&self) -> usize {
        self.idle.len() + self.lent + self.returning.len()
    }

    pub fn slots_taken(&self) -> usize {
        self.open() + self.opening + self.closing
    }

    /// Waiters for whom no connection is on its way.
    pub fn unserved(&self, now: Instant) -> usize {
        let soon_back = self.returning.iter().filter(|since| now < **since + GRACE).count();
        self.queue.len().saturating_sub(self.opening + soon_back)
    }

    pub fn answer_warmers(&mut self, outcome: &db::Result<()>) {
        while self.warmers.grant(outcome.clone()).is_none() {}
        self.warm_to = 0;
    }
}

impl Pool {
    /// Every change of state goes through here, so that none can leave a need unseen.
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        if !state.warmers.is_empty() && state.open() >= state.warm_to {
            state.answer_warmers(&Ok(()));
        }
        if !state.queue.is_empty()
            || !state.warmers.is_empty()
            || state.idle.len() < self.config.min_idle
            || state.awaits_place
        {
            let due = self.next_opening(&state, Instant::now());
            self.summon_steward(&mut state, due);
        }
        self.meter.set(Stat::Idle, state.open() - state.lent);
        self.meter.set(Stat::InUse, state.lent);
        self.meter.set(Stat::Opening, state.opening);
        self.meter.set(Stat::Waiting, state.queue.len());
        if let Some(cap) = &self.cap {
            cap.advertise_idle(!state.idle.is_empty());
        }
        outcome
    }

    /// Why a sound connection should close instead of being lent again.
    pub(super) fn unwanted(&self, state: &State, link: &Link, now: Instant) -> Option<Reason> {
        if link.generation != state.generation {
            Some(state.retirement)
        } else if link.expires.is_some_and(|expires| expires <= now) {
            Some(Reason::Lifetime)
        } else {
            None
        }
    }

    /// Whether a process that waits for `host_max` gets this connection's place.
    pub(super) fn yields_place(&self, link: &Link, now: Instant) -> bool {
        link.place
            .as_ref()
            .is_some_and(|place| now >= cap::turn_ends(link.opened(), link.idle_since) && place.promise())
    }

    /// Takes in a connection that is clean, or will be once its probe is answered.
    pub(super) fn offer(self: &Arc<Self>, state: &mut State, link: Link, now: Instant) {
        if let Some(reason) = self.unwanted(state, &link, now) {
            self.close(state, link, reason);
        } else if link.is_probed() && !state.queue.is_empty() {
            // Granting it now would serve the waiters in the order in which their pings come back.
            self.clean(state, link, Cleanup::Nothing, now);
        } else {
            self.lend_or_keep(state, link);
        }
    }

    pub(super) fn lend_or_keep(&self, state: &mut State, link: Link) {
        let Some(Ok(link)) = state.queue.grant(Ok(link)) else { return state.lent += 1 };
        let due = self.next_visit(&link, state.idle.len() >= self.config.min_idle);
        self.summon_steward(state, due);
        // The one before it may only now be beyond min_idle.
        if self.config.min_idle > 0 && state.idle.len() == self.config.min_idle {
            let due = state.idle.front().and_then(|oldest| self.next_visit(oldest, true));
            self.summon_steward(state, due);
        }
        let position = state.idle.partition_point(|other| other.idle_since <= link.idle_since);
        state.idle.insert(position, link);
    }

    /// Closes the idle connections now, and all others when they next pass through.
    pub(super) fn retire_all(self: &Arc<Self>, state: &mut State, reason: Reason) {
        (state.generation, state.retirement) = (state.generation + 1, reason);
        while let Some(link) = state.idle.pop_front() {
            self.close(state, link, reason);
        }
    }

    /// Collects the answers to pings on return that have come. These reads never wait.
    pub(super) fn read_probes(self: &Arc<Self>, state: &mut State) {
        for mut link in std::mem::take(&mut state.idle) {
            match link.read_probe() {
                Probe::Dead => self.close(state, link, Reason::Broken),
                Probe::Alive | Probe::Pending => state.idle.push_back(link),
            }
        }
    }
}
