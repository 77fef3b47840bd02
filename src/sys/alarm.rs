//! A deadline that any thread can move without waking the one that waits for it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::fork::Private;

/// The most that the kernel takes. Whoever wants longer waits again.
pub(super) const LONGEST_WAIT: Duration = Duration::from_millis(i32::MAX as u64 - 1);

pub struct Alarm {
    either: Private<OwnedFd>,
    timer: Private<OwnedFd>,
    setting: Mutex<()>,
}

impl Alarm {
    /// `other` is what the same wait is for too.
    pub fn beside(other: BorrowedFd) -> io::Result<Self> {
        let (either, timer) = (Private::new(epoll::create(epoll::CreateFlags::CLOEXEC)?), timer()?);
        for fd in [other, timer.as_fd()] {
            epoll::add(&*either, fd, EventData::new_u64(0), EventFlags::IN)?;
        }
        Ok(Self { either, timer, setting: Mutex::default() })
    }

    /// Readable while the other descriptor is, and from the deadline until that is set again.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.either.as_fd()
    }

    /// Threads call `read` one at a time, so the last deadline stands.
    pub fn follow(&self, read: impl FnOnce() -> Option<Instant>) {
        let _one_at_a_time = self.setting.lock();
        let _only_fails_for_bad_arguments = set(self.timer.as_fd(), read());
    }
}

pub(super) fn timer() -> io::Result<Private<OwnedFd>> {
    Ok(Private::new(time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?))
}

/// One that is far off comes early.
pub(super) fn set(timer: BorrowedFd, due: Option<Instant>) -> io::Result<()> {
    // Zero turns it off.
    let left =
        |due: Instant| due.saturating_duration_since(Instant::now()).clamp(Duration::from_nanos(1), LONGEST_WAIT);
    let it_value = due.map_or(Duration::ZERO, left).try_into().expect("bounded above");
    time::timerfd_settime(
        timer,
        TimerfdTimerFlags::empty(),
        &Itimerspec { it_interval: Default::default(), it_value },
    )?;
    Ok(())
}
