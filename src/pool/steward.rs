//! Each pool's timers and its decisions to open connections: one job on the housekeeper, asleep
//! until its next deadline.

use std::sync::Arc;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;

use super::meter::Reason;
use super::slots::Link;
use super::state::{GRACE, State};
use super::{Pool, cap};
use crate::db::Cleanup;
use crate::sys::wait::{Interest, Until, earlier};

/// More handshakes at once only slow each other down.
const MOST_OPENING: usize = 32;

static LEAK_ALARM: OnceCell<fn()> = OnceCell::new();

/// `alarm` runs on the housekeeper, and must get PHP's thread to call `Lease::take_leak_reports`.
pub fn set_leak_alarm(alarm: fn()) {
    LEAK_ALARM.get_or_init(|| alarm);
}

impl Pool {
    pub(super) fn hire_steward(self: &Arc<Self>) {
        let (pool, signal, cap) = (Arc::downgrade(self), self.steward.clone(), self.cap.clone());
        self.housekeeper.employ(move |waiter| {
            while let Some(deadline) = pool.upgrade().map(|pool| pool.tend()) {
                let socket = cap.as_ref().map(|cap| (cap.doorbell.fd(), Interest::Read));
                let _any_cause = waiter.wait(Until { socket, signal: Some(&signal), deadline });
                cap.iter().for_each(|cap| cap.doorbell.silence());
            }
        });
    }

    /// Wakes the steward only if it would otherwise sleep past `due`.
    pub(super) fn summon_steward(&self, state: &mut State, due: Option<Instant>) {
        if earlier(due, state.steward_due) != state.steward_due {
            state.steward_due = due;
            self.steward.raise();
        }
    }

    /// When an idle connection next needs a look.
    pub(super) fn next_visit(&self, link: &Link, is_spare: bool) -> Option<Instant> {
        let turn_ends = cap::turn_ends(link.opened(), link.idle_since);
        let is_contended = self.cap.as_ref().is_some_and(|cap| cap.is_wanted());
        [
            link.expires,
            link.is_probed().then(|| link.idle_since + GRACE),
            self.config.keepalive.map(|every| link.checked + every),
            self.config.idle_timeout.filter(|_| is_spare).map(|after| link.idle_since + after),
            // Once the turn is over, a waiter rings for the place.
            (is_contended && Instant::now() < turn_ends).then_some(turn_ends),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// When the steward next has to decide about opening a connection.
    pub(super) fn next_opening(&self, state: &State, now: Instant) -> Option<Instant> {
        let (urgent, background) = self.wanted(state, now);
        match (state.awaits_place, urgent > 0) {
            (true, true) => Some(now + cap::HEARTBEAT),
            (false, true) | (true, false) => Some(now),
            (false, false) => {
                let may_grow = !state.queue.is_empty() && state.slots_taken() < self.config.max;
                let grace_ends =
                    state.returning.iter().map(|since| *since + GRACE).filter(|end| may_grow && now < *end).min();
                earlier(grace_ends, (background > 0).then(|| state.backoff.map_or(now, |(_, until)| until)))
            }
        }
    }

    /// How many connections to open for callers that wait, and how many for `min_idle`.
    fn wanted(&self, state: &State, now: Instant) -> (usize, usize) {
        let room = (self.config.max - state.slots_taken()).min(MOST_OPENING - state.opening);
        let urgent = state.unserved(now).max(state.warm_to.saturating_sub(state.open() + state.opening));
        let min_idle = if state.retirement == Reason::Shutdown { 0 } else { self.config.min_idle };
        let background = min_idle.saturating_sub(state.idle.len() + state.returning.len() + state.opening);
        (urgent.min(room), background.min(room))
    }

    fn tend(self: &Arc<Self>) -> Option<Instant> {
        let now = Instant::now();
        let mut leaked = false;
        let due = self.update(|state| {
            // Nothing in here needs to wake the steward: it works out its own deadline last.
            let asked_for = state.steward_due.replace(now).filter(|due| *due > now);
            self.read_probes(state);
            let visit = self.visit_idle(state, now);
            self.open_wanted(state, now);
            while state.leak_deadlines.first().is_some_and(|(deadline, _)| *deadline <= now) {
                leaked = state.leak_deadlines.pop_first().is_some();
            }
            let leak = state.leak_deadlines.first().map(|(deadline, _)| *deadline);
            // `asked_for` is kept though its connection may be out again, or each return would wake us.
            state.steward_due = [visit, leak, asked_for, self.next_opening(state, now)].into_iter().flatten().min();
            state.steward_due
        });
        LEAK_ALARM.get().filter(|_| leaked).inspect(|alarm| alarm());
        due
    }

    fn visit_idle(self: &Arc<Self>, state: &mut State, now: Instant) -> Option<Instant> {
        let is_due = |since: Instant, timer: Option<Duration>| timer.is_some_and(|timer| since + timer <= now);
        let mut spare = (state.idle.len() + state.returning.len()).saturating_sub(self.config.min_idle);
        let mut next = None;
        for link in std::mem::take(&mut state.idle) {
            let reason = self.unwanted(state, &link, now);
            let reason = reason
                .or_else(|| (spare > 0 && is_due(link.idle_since, self.config.idle_timeout)).then_some(Reason::Idle));
            if let Some(reason) = reason.or_else(|| self.yields_place(&link, now).then_some(Reason::HostMax)) {
                spare = spare.saturating_sub(1);
                self.close(state, link, reason);
            } else if link.is_probed() && is_due(link.idle_since, Some(GRACE)) {
                let since = link.idle_since;
                self.clean(state, link, Cleanup::Nothing, since);
            } else if is_due(link.checked, self.config.keepalive) {
                self.clean(state, link, Cleanup::Keepalive, now);
            } else {
                state.idle.push_back(link);
            }
        }
        for link in &state.idle {
            next = earlier(next, self.next_visit(link, spare > 0));
        }
        next
    }

    fn open_wanted(self: &Arc<Self>, state: &mut State, now: Instant) {
        state.awaits_place = false;
        loop {
            let (urgent, background) = self.wanted(state, now);
            if urgent == 0 && (background == 0 || state.backoff.is_some_and(|(_, until)| now < until)) {
                break;
            }
            // Filling up to min_idle takes no place from anybody.
            match self.cap.as_ref().map(|cap| cap.take(urgent > 0)) {
                Some(None) if urgent > 0 => return state.awaits_place = true,
                Some(None) => state.back_off(now),
                place => self.open(state, place.flatten()),
            }
        }
        self.cap.iter().for_each(|cap| cap.withdraw());
    }
}
