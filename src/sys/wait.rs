//! The one place where code waits. Whoever calls down passes a `Scheduler`, which blocks the thread
//! or suspends a coroutine.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{self, EventfdFlags, PollFd, PollFlags, eventfd};

use super::fork::{Private, Process};
use super::scope::{PerThread, Visit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    Read,
    Write,
    Either,
}

/// Why a wait ended without its event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupted {
    TimedOut,
    /// The coroutine was cancelled or destroyed.
    Cancelled,
}

/// What ends a wait.
#[derive(Clone, Copy, Default)]
pub struct Until<'a> {
    pub socket: Option<(BorrowedFd<'a>, Interest)>,
    pub signal: Option<&'a Signal>,
    pub deadline: Option<Instant>,
}

impl<'a> Until<'a> {
    pub fn socket(fd: BorrowedFd<'a>, interest: Interest, deadline: Option<Instant>) -> Self {
        Self { socket: Some((fd, interest)), signal: None, deadline }
    }

    pub fn signal(signal: &'a Signal, deadline: Option<Instant>) -> Self {
        Self { socket: None, signal: Some(signal), deadline }
    }

    pub fn elapsed(pause: Duration) -> Self {
        Self { deadline: Some(Instant::now() + pause), ..Self::default() }
    }
}

pub trait Scheduler {
    /// `Ok` may be spurious: callers look again at what they wait for.
    fn wait(&self, until: Until) -> Result<(), Interrupted>;

    /// True when `wait` is sure to block the thread, so a blocking system call does as well.
    fn blocks(&self) -> bool {
        false
    }

    /// Tells the living coroutines apart. `None` outside all of them.
    fn coroutine(&self) -> Option<usize> {
        None
    }
}

/// Waits as `until` says, but no later than `check`. True if that has ended the wait.
pub fn until_check(scheduler: &dyn Scheduler, until: Until, check: Instant) -> Result<bool, Interrupted> {
    let deadline = earlier(until.deadline, Some(check));
    match scheduler.wait(Until { deadline, ..until }) {
        Err(Interrupted::TimedOut) if deadline != until.deadline => Ok(true),
        outcome => outcome.map(|()| false),
    }
}

/// A wake-up that any thread can send, and that is kept if nobody waits yet.
#[derive(Default)]
pub struct Signal(Mutex<SignalState>);

#[derive(Default)]
struct SignalState {
    raised: bool,
    waker: Option<Waker>,
}

impl Signal {
    pub fn raise(&self) {
        let mut state = self.0.lock();
        state.raised = true;
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Lowers the signal and tells whether it was raised.
    pub fn take(&self) -> bool {
        let mut state = self.0.lock();
        state.waker = None;
        std::mem::take(&mut state.raised)
    }

    /// Has `waker` woken once the signal is raised, which may be now.
    pub fn subscribe(&self, waker: Waker) {
        let mut state = self.0.lock();
        if state.raised {
            drop(state);
            waker.wake();
        } else {
            state.waker = Some(waker);
        }
    }
}

/// Blocks the thread.
pub struct Blocking;

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Wakes a thread that is in `poll`, and so cannot be unparked.
struct Nudge(Private<OwnedFd>, Process);

thread_local! {
    static NUDGE: PerThread<Option<Arc<Nudge>>> = const { PerThread::new() };
}

impl Nudge {
    fn get() -> Option<Arc<Self>> {
        let new = || eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok();
        NUDGE.visit(|own| {
            if own.as_ref().is_none_or(|nudge| !nudge.1.is_current()) {
                *own = new().map(|fd| Arc::new(Self(Private::new(fd), Process::current())));
            }
            own.clone()
        })
    }

    /// Whether the socket is ready.
    fn poll(self: Arc<Self>, socket: (BorrowedFd, Interest), signal: &Signal, timeout: Option<Duration>) -> bool {
        signal.subscribe(self.clone().into());
        let [is_ready, is_nudged] = poll_all([socket, (self.0.as_fd(), Interest::Read)], timeout);
        if is_nudged {
            let _empty_is_fine = rustix::io::read(&*self.0, &mut [0; 8]);
        }
        is_ready
    }
}

impl Wake for Nudge {
    fn wake(self: Arc<Self>) {
        let _only_fails_when_full = rustix::io::write(&*self.0, &1_u64.to_ne_bytes());
    }
}

impl Scheduler for Blocking {
    fn wait(&self, until: Until) -> Result<(), Interrupted> {
        loop {
            let left = until.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let is_ready = match (until.socket, until.signal) {
                (Some((fd, interest)), None) => poll(fd, interest, left),
                (Some(socket), Some(signal)) if let Some(nudge) = Nudge::get() => nudge.poll(socket, signal, left),
                // Also with no descriptor to spare for a nudge. The socket then has to wait for the deadline.
                (_, signal) => {
                    signal.inspect(|signal| signal.subscribe(Arc::new(Unpark(thread::current())).into()));
                    left.map_or_else(thread::park, thread::park_timeout);
                    false
                }
            };
            if until.signal.is_some_and(Signal::take) || is_ready {
                return Ok(());
            }
            if until.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(Interrupted::TimedOut);
            }
        }
    }

    fn blocks(&self) -> bool {
        true
    }
}

/// Whether the descriptor is ready, or closed, within `timeout`. A signal ends the wait early.
pub fn poll(fd: BorrowedFd, interest: Interest, timeout: Option<Duration>) -> bool {
    poll_all([(fd, interest)], timeout)[0]
}

fn poll_all<const N: usize>(sockets: [(BorrowedFd, Interest); N], timeout: Option<Duration>) -> [bool; N] {
    let events = |interest| match interest {
        Interest::Read => PollFlags::IN,
        Interest::Write => PollFlags::OUT,
        Interest::Either => PollFlags::IN | PollFlags::OUT,
    };
    let mut watched = sockets.map(|(fd, interest)| PollFd::from_borrowed_fd(fd, events(interest)));
    let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
    let has_polled = event::poll(&mut watched, timeout.as_ref()).is_ok();
    watched.map(|it| has_polled && !it.revents().is_empty())
}

/// How one operation waits for the server.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub scheduler: &'a dyn Scheduler,
    /// Bounds the whole operation.
    pub deadline: Option<Instant>,
    /// Bounds each wait.
    pub timeout: Option<Duration>,
}

impl<'a> Wait<'a> {
    pub fn until(scheduler: &'a dyn Scheduler, deadline: Option<Instant>) -> Self {
        Self { scheduler, deadline, timeout: None }
    }

    /// Whether a system call that blocks for as long as it takes does as well.
    pub fn may_block(&self) -> bool {
        self.deadline.is_none() && self.timeout.is_none() && self.scheduler.blocks()
    }

    pub fn ready(&self, fd: BorrowedFd, interest: Interest) -> Result<(), Interrupted> {
        self.scheduler.wait(Until::socket(fd, interest, earlier(self.deadline, deadline(self.timeout))))
    }
}

/// The deadline that lies `timeout` from now; `None` is for ever.
pub fn deadline(timeout: Option<Duration>) -> Option<Instant> {
    timeout.and_then(|timeout| Instant::now().checked_add(timeout))
}

/// The earlier of two deadlines.
pub fn earlier(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    a.into_iter().chain(b).min()
}
