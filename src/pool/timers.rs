//! The moves that nobody asks for: what ends each change, what becomes of idle connections, and when the timer runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Pooled, Progress};
use super::census::Phase;
use super::idle::Fate;
use super::share::{Demand, GRACE, Share};
use super::state::{Action, State, Timer};
use super::tenant::Tenant;
use crate::stats::meter::Reason;
use crate::sys::wait::earlier;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// A share of 0.9 to 1, so that connections made together do not all act together.
#[derive(Clone, Copy)]
pub struct Jitter(f64);

impl Jitter {
    pub fn draw() -> Self {
        // Seeded anew: forked workers inherit one generator.
        let seed = crate::sys::shared::clock() ^ u64::from(std::process::id()) << 32;
        Self(1.0 - fastrand::Rng::with_seed(seed).f64() / 10.0)
    }

    pub fn of(self, duration: Duration) -> Duration {
        duration.mul_f64(self.0)
    }
}

impl<B: Backend> State<B> {
    /// Ends every change, so that none can leave a need unseen.
    pub fn conclude(&mut self) {
        // r2d2 takes in a new connection outside the lock, and a tenant may have gained room for another's.
        let may_be_served = |share: &Share<B>| {
            let (own, all) = (&share.census, &self.census);
            !share.waiters.is_empty() && (own.idle() + own.opening() > 0 || share.has_room() && all.idle() > 0)
        };
        if self.shares.iter().any(may_be_served) {
            self.idle.take_all().into_iter().for_each(|entry| self.offer(entry, Instant::now()));
        }
        self.adopt_for_warmers();
        if self.census.idle() == 0 {
            self.contention.lingers_until = None;
        }
        if self.census.open() == 0 {
            self.visit_due = None;
        }
        while let Some(mut entry) = self.idle.next_discarded() {
            let Fate::Close(reason) = entry.fate else { unreachable!("r2d2 discards no other") };
            self.shift(&mut entry, Phase::Closing);
            self.actions.push(Action::Close(entry, reason));
        }
        for position in 0..self.shares.len() {
            let share = &self.shares[position];
            if !share.warmers.is_empty() && share.census.open() >= share.warm_to {
                self.answer_warmers(&share.tenant.clone(), &Ok(()));
            }
            if !self.shares[position].logins.is_empty() {
                self.find_supplier(&self.shares[position].tenant.clone());
            }
        }
        self.shares.retain_mut(|share| {
            std::mem::take(&mut share.has_changed).then(|| share.set_gauges());
            !share.is_empty()
        });
        match self.timer {
            Timer::Stopped if self.next_opening().is_some() => {
                self.timer = Timer::Running;
                self.actions.push(Action::StartTimer);
            }
            Timer::AsleepUntil(until) if let Some(alarm) = self.contention.alarm() => {
                self.timer = Timer::AsleepUntil(self.timer_due());
                if self.timer != Timer::AsleepUntil(until) {
                    self.actions.push(Action::SetAlarm(alarm.clone()));
                }
            }
            Timer::AsleepUntil(until)
                if let Some(due) = earlier(until, self.timer_due())
                    && Some(due) != until =>
            {
                self.timer = Timer::AsleepUntil(Some(due));
                self.actions.push(Action::Remind(self.timer_signal.clone(), due));
            }
            _ => {}
        }
    }

    pub fn timer_due(&self) -> Option<Instant> {
        let leak = self.leak_deadlines.first().map(|(deadline, _)| *deadline);
        let take_back = self.contention.hand_over().and_then(|hand_over| hand_over.next_due());
        let opening = self.next_opening().or_else(|| self.stops_at());
        [self.visit_due, leak, self.contention.lingers_until, take_back, opening].into_iter().flatten().min()
    }

    /// When the timer may stop, if nothing happens until then.
    pub fn stops_at(&self) -> Option<Instant> {
        let is_unused = self.shares.is_empty() && self.next_opening().is_none();
        is_unused.then(|| self.contention.stays_until.unwrap_or_else(Instant::now))
    }

    pub fn visit_idle(&mut self, now: Instant) {
        // Under host_max, another process may have rung for a permit.
        if self.visit_due.take_if(|due| *due <= now).is_none() && self.contention.cap.is_none() {
            return;
        }
        (self.idle_timeout_due, self.contention.lingers_until) = (None, None);
        let is_due = |since: Instant, timer: Option<Duration>| timer.is_some_and(|timer| since + timer <= now);
        for mut entry in self.idle.take_all() {
            if entry.phase == Phase::Opening || entry.expires().is_some_and(|expires| expires <= now) {
                self.offer(entry, now);
            } else if self.has_spare() && is_due(entry.idle_since, self.config.idle_timeout) {
                self.close(entry, Reason::Idle);
            } else if entry.connection.status().progress != Progress::Done && is_due(entry.idle_since, Some(GRACE)) {
                // Its replies have most likely come, so a caller should wait for it a moment.
                self.settle(entry, now);
            } else if is_due(entry.checked, self.config.keepalive) {
                self.shift(&mut entry, Phase::Returning(now));
                self.actions.push(Action::KeepAlive(entry));
            } else {
                self.offer(entry, now);
            }
        }
    }

    /// Whether a lease has just passed `leak_after`.
    pub fn take_leaks(&mut self, now: Instant) -> bool {
        self.leak_deadlines.extract_if(.., |(deadline, _)| *deadline <= now).count() > 0
    }

    /// `demand`, but not for `min_idle` during a pause.
    pub fn due_demand(&self, now: Instant) -> Option<(Arc<Tenant>, Demand)> {
        let (tenant, demand) = self.demand(now)?;
        let is_due = demand == Demand::Caller || self.backoff.is_none_or(|(_, until)| until <= now);
        is_due.then(|| (tenant.clone(), demand))
    }

    pub fn back_off(&mut self, now: Instant, jitter: Jitter) {
        let pause = self.backoff.map_or(FIRST_BACKOFF, |(pause, _)| LONGEST_BACKOFF.min(pause * 2));
        self.backoff = Some((pause, now + jitter.of(pause)));
    }
}
