//! Raises signals at a later time. Asking for that wakes no thread.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Instant;

use foldhash::fast::RandomState;
use parking_lot::Mutex;

use super::alarm;
use super::fork::Private;
use super::wait::Signal;

pub struct Reminders {
    timer: Private<OwnedFd>,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    /// By the signal's address, so that each has only its earliest.
    all: HashMap<usize, (Instant, Arc<Signal>), RandomState>,
    first: Option<Instant>,
}

impl Reminders {
    pub fn new() -> io::Result<Self> {
        Ok(Self { timer: alarm::timer()?, pending: Mutex::default() })
    }

    /// Readable when `raise_due` has work.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.timer.as_fd()
    }

    /// The signal's waiter must work out its deadlines anew each time: it is raised once, at the earliest of them.
    pub fn add(&self, signal: Arc<Signal>, due: Instant) {
        let mut pending = self.pending.lock();
        let (own, _) = pending.all.entry(Arc::as_ptr(&signal).addr()).or_insert((due, signal));
        *own = due.min(*own);
        if pending.first.is_none_or(|first| due < first) {
            self.set(&mut pending, Some(due));
        }
    }

    pub fn raise_due(&self) {
        let (mut pending, now) = (self.pending.lock(), Instant::now());
        pending.all.extract_if(|_, (due, _)| *due <= now).for_each(|(_, (_, signal))| signal.raise());
        let first = pending.all.values().map(|(due, _)| *due).min();
        self.set(&mut pending, first);
    }

    fn set(&self, pending: &mut Pending, first: Option<Instant>) {
        pending.first = first;
        let _only_fails_for_bad_arguments = alarm::set(self.fd(), first);
    }
}
