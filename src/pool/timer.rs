//! The deadlines of a group, which one job of the housekeeper's keeps.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Pooled, Progress};
use super::entry::Entry;
use super::queue::Waiter;
use super::share::GRACE;
use crate::config::Config;
use crate::sys::random;
use crate::sys::wait::{Signal, earlier};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Activity {
    /// While the group has no connection and wants none. It is then not in the cap either.
    #[default]
    Stopped,
    Running,
    AsleepUntil(Option<Instant>),
}

#[derive(Default)]
pub struct Timer {
    pub activity: Activity,
    pub signal: Arc<Signal>,
    pub leak_deadlines: BTreeSet<(Instant, Waiter)>,
    /// When the idle connections next need a visit. It stays while one is lent, or each return would wake the timer.
    pub visit_due: Option<Instant>,
    /// The first `idle_timeout` to pass, which matters only once there is a connection beyond `min_idle`.
    pub idle_timeout_due: Option<Instant>,
    /// The pause before the next login for `min_idle`, and when it ends.
    backoff: Option<(Duration, Instant)>,
}

impl Timer {
    pub fn visit_by(&mut self, due: Option<Instant>) {
        self.visit_due = earlier(self.visit_due, due);
    }

    /// For a connection that has become idle. `has_spare` tells that there are more than `min_idle`.
    pub fn plan_visit(&mut self, entry: &Entry<impl Pooled>, config: &Config, has_spare: bool) {
        let idle_timeout = config.idle_timeout.map(|after| entry.idle_since + after);
        self.idle_timeout_due = earlier(self.idle_timeout_due, idle_timeout);
        if has_spare {
            self.visit_due = earlier(self.visit_due, self.idle_timeout_due.take());
        }
        if entry.connection.status().progress != Progress::Done {
            self.visit_by(Some(entry.idle_since + GRACE));
        }
        self.visit_by(entry.expires());
        self.visit_by(config.keepalive.map(|every| entry.checked + every));
    }

    pub fn due(&self) -> Option<Instant> {
        earlier(self.visit_due, self.leak_deadlines.first().map(|(deadline, _)| *deadline))
    }

    /// Whether a lease has just passed `leak_after`.
    pub fn take_leaks(&mut self, now: Instant) -> bool {
        self.leak_deadlines.extract_if(.., |(deadline, _)| *deadline <= now).count() > 0
    }

    /// When the next login for `min_idle` may begin.
    pub fn refills_at(&self, now: Instant) -> Instant {
        self.backoff.map_or(now, |(_, until)| until)
    }

    pub fn back_off(&mut self, now: Instant, jitter: f64) {
        let pause = self.backoff.map_or(FIRST_BACKOFF, |(pause, _)| LONGEST_BACKOFF.min(pause * 2));
        self.backoff = Some((pause, now + pause.mul_f64(jitter)));
    }

    pub fn end_backoff(&mut self) {
        self.backoff = None;
    }
}

/// A factor from 0.9 to 1, so that connections made together do not all act together. Makes a system call.
pub fn jitter() -> f64 {
    1.0 - random::generator().f64() / 10.0
}
