//! Many waits behind one descriptor, for whoever runs coroutines.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::check;
use super::fork::Private;
use super::wait::{Interest, Interrupted, Until};

/// Names one wait. It is never reused, so a late event reaches nobody.
pub type Token = u64;
pub type Event = (Token, Result<(), Interrupted>);

const BELL: Token = 0;

/// Wakes a reactor from any thread.
pub struct Bell {
    fd: Private<OwnedFd>,
    rung: Mutex<Option<Vec<Token>>>,
}

impl Bell {
    pub fn ring(&self) {
        self.ring_for(None);
    }

    fn ring_for(&self, token: Option<Token>) {
        let mut rung = self.rung.lock();
        let silent = rung.is_none();
        rung.get_or_insert_default().extend(token);
        drop(rung);
        if silent {
            // SAFETY: the descriptor is our eventfd.
            unsafe { libc::eventfd_write(self.fd.as_raw_fd(), 1) };
        }
    }

    fn answer(&self) -> Vec<Token> {
        let mut count = 0;
        // SAFETY: the descriptor is our eventfd, and `count` outlives the call.
        unsafe { libc::eventfd_read(self.fd.as_raw_fd(), &mut count) };
        self.rung.lock().take().unwrap_or_default()
    }
}

struct Ringer(Arc<Bell>, Token);

impl Wake for Ringer {
    fn wake(self: Arc<Self>) {
        self.0.ring_for(Some(self.1));
    }
}

pub struct Reactor {
    epoll: Private<OwnedFd>,
    bell: Arc<Bell>,
    deadlines: BTreeSet<(Instant, Token)>,
    last_token: Token,
}

impl Reactor {
    pub fn new() -> io::Result<Self> {
        // SAFETY: each call returns a new descriptor that is ours alone.
        let (epoll, bell) = unsafe {
            (
                OwnedFd::from_raw_fd(check(libc::epoll_create1(libc::EPOLL_CLOEXEC))?),
                OwnedFd::from_raw_fd(check(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK))?),
            )
        };
        let bell = Arc::new(Bell { fd: Private::new(bell), rung: Mutex::default() });
        let reactor = Self { epoll: Private::new(epoll), bell, deadlines: BTreeSet::new(), last_token: BELL };
        reactor.control(libc::EPOLL_CTL_ADD, reactor.bell.fd.as_raw_fd(), libc::EPOLLIN, BELL)?;
        Ok(reactor)
    }

    /// Readable when `collect` has something other than a deadline to report.
    pub fn fd(&self) -> RawFd {
        self.epoll.as_raw_fd()
    }

    pub fn bell(&self) -> &Arc<Bell> {
        &self.bell
    }

    pub fn begin(&mut self, until: Until) -> io::Result<Token> {
        self.last_token += 1;
        let token = self.last_token;
        if let Some((fd, interest)) = until.socket {
            let events = libc::EPOLLONESHOT | if interest == Interest::Read { libc::EPOLLIN } else { libc::EPOLLOUT };
            self.control(libc::EPOLL_CTL_MOD, fd, events, token)
                .or_else(|_| self.control(libc::EPOLL_CTL_ADD, fd, events, token))?;
        }
        if let Some(signal) = until.signal {
            signal.subscribe(Waker::from(Arc::new(Ringer(self.bell.clone(), token))));
        }
        self.deadlines.extend(until.deadline.map(|deadline| (deadline, token)));
        Ok(token)
    }

    pub fn end(&mut self, token: Token, until: Until) {
        if let Some(signal) = until.signal {
            signal.take();
        }
        if let Some(deadline) = until.deadline {
            self.deadlines.remove(&(deadline, token));
        }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    /// Appends what happens within `timeout`. Signals come in the order in which they were raised.
    pub fn collect(&mut self, timeout: Option<Duration>, events: &mut VecDeque<Event>) {
        let millis = timeout.map_or(-1, |timeout| timeout.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX));
        let mut ready = [libc::epoll_event { events: 0, u64: 0 }; 128];
        // SAFETY: the kernel writes at most `ready.len()` entries.
        let count = unsafe { libc::epoll_wait(self.fd(), ready.as_mut_ptr(), ready.len() as i32, millis) };
        let count = usize::try_from(count).unwrap_or(0);
        for token in ready[..count].iter().map(|event| event.u64) {
            match token {
                BELL => events.extend(self.bell.answer().into_iter().map(|token| (token, Ok(())))),
                _ => events.push_back((token, Ok(()))),
            }
        }
        // With more sockets to report, a wait could time out although its event came in time.
        if self.deadlines.is_empty() || count == ready.len() {
            return;
        }
        let now = Instant::now();
        while self.next_deadline().is_some_and(|deadline| deadline <= now) {
            events.extend(self.deadlines.pop_first().map(|(_, token)| (token, Err(Interrupted::TimedOut))));
        }
    }

    fn control(&self, operation: i32, fd: RawFd, events: i32, token: Token) -> io::Result<()> {
        let mut event = libc::epoll_event { events: events.cast_unsigned(), u64: token };
        // SAFETY: `event` outlives the call.
        check(unsafe { libc::epoll_ctl(self.fd(), operation, fd, &mut event) }).map(drop)
    }
}
