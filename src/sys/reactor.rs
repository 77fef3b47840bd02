//! Many waits behind one descriptor, for whoever runs coroutines.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};

use super::alarm::{self, LONGEST_WAIT};
use super::fork::Private;
use super::wait::{Interest, Interrupted, Until};

/// Names one wait. It is never reused, so a late event reaches nobody.
pub type Token = u64;
pub type Event = (Token, Result<(), Interrupted>);

const NOTIFIER: Token = 0;
const ALARM: Token = Token::MAX;
const MOST_EVENTS: usize = 128;

/// Wakes a reactor from any thread.
pub struct Notifier {
    fd: Private<OwnedFd>,
    pending: Mutex<Option<Vec<Token>>>,
}

impl Notifier {
    pub fn notify(&self) {
        self.notify_for(None);
    }

    fn notify_for(&self, token: Option<Token>) {
        let mut pending = self.pending.lock();
        let was_quiet = pending.is_none();
        pending.get_or_insert_default().extend(token);
        drop(pending);
        if was_quiet {
            let _only_fails_when_full = rustix::io::write(&*self.fd, &1_u64.to_ne_bytes());
        }
    }

    fn take_tokens(&self) -> Vec<Token> {
        let _empty_is_fine = rustix::io::read(&*self.fd, &mut [0; 8]);
        self.pending.lock().take().unwrap_or_default()
    }
}

/// Weak, as a fatal error can leave it in a signal that is never dropped, where it must keep no descriptor open.
struct TokenWaker(Weak<Notifier>, Token);

impl Wake for TokenWaker {
    fn wake(self: Arc<Self>) {
        if let Some(notifier) = self.0.upgrade() {
            notifier.notify_for(Some(self.1));
        }
    }
}

pub struct Reactor {
    epoll: Private<OwnedFd>,
    notifier: Arc<Notifier>,
    deadlines: BTreeSet<(Instant, Token)>,
    last_token: Token,
    alarm: Option<Private<OwnedFd>>,
    alarm_due: Option<Instant>,
}

impl Reactor {
    pub fn new() -> io::Result<Self> {
        let epoll = Private::new(epoll::create(epoll::CreateFlags::CLOEXEC)?);
        let fd = Private::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        epoll::add(&*epoll, &*fd, EventData::new_u64(NOTIFIER), EventFlags::IN)?;
        let notifier = Arc::new(Notifier { fd, pending: Mutex::default() });
        Ok(Self { epoll, notifier, deadlines: BTreeSet::new(), last_token: NOTIFIER, alarm: None, alarm_due: None })
    }

    /// Readable when `collect` has something other than a deadline to report.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }

    pub fn notifier(&self) -> &Arc<Notifier> {
        &self.notifier
    }

    pub fn begin(&mut self, until: Until) -> io::Result<Token> {
        self.last_token += 1;
        let token = self.last_token;
        if let Some((fd, interest)) = until.socket {
            let events = match interest {
                Interest::Read => EventFlags::IN,
                Interest::Write => EventFlags::OUT,
                Interest::Either => EventFlags::IN | EventFlags::OUT,
            };
            let (data, events) = (EventData::new_u64(token), events | EventFlags::ONESHOT);
            epoll::modify(self.fd(), fd, data, events).or_else(|_| epoll::add(self.fd(), fd, data, events))?;
        }
        if let Some(signal) = until.signal {
            signal.subscribe(Waker::from(Arc::new(TokenWaker(Arc::downgrade(&self.notifier), token))));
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

    /// Makes `fd` readable at the next deadline too, or sooner.
    pub fn set_alarm(&mut self) -> io::Result<()> {
        let Some(due) = self.next_deadline().filter(|due| self.alarm_due.is_none_or(|set| *due < set)) else {
            return Ok(());
        };
        let alarm = match &self.alarm {
            Some(alarm) => alarm,
            None => {
                let alarm = alarm::timer()?;
                epoll::add(self.fd(), &*alarm, EventData::new_u64(ALARM), EventFlags::IN)?;
                self.alarm.insert(alarm)
            }
        };
        alarm::set(alarm.as_fd(), Some(due))?;
        self.alarm_due = Some(due);
        Ok(())
    }

    /// Appends what happens within `timeout`. Signals come in the order in which they were raised.
    pub fn collect(&mut self, timeout: Option<Duration>, events: &mut VecDeque<Event>) {
        let timeout = timeout.and_then(|timeout| timeout.min(LONGEST_WAIT).try_into().ok());
        let mut room = [MaybeUninit::uninit(); MOST_EVENTS];
        let ready = epoll::wait(self.fd(), &mut room, timeout.as_ref()).map_or(&[][..], |(ready, _)| ready);
        for token in ready.iter().map(|event| { event.data }.u64()) {
            match token {
                NOTIFIER => events.extend(self.notifier.take_tokens().into_iter().map(|token| (token, Ok(())))),
                ALARM => {
                    self.alarm.iter().for_each(|alarm| _ = rustix::io::read(&**alarm, &mut [0; 8]));
                    self.alarm_due = None;
                }
                _ => events.push_back((token, Ok(()))),
            }
        }
        // With more sockets to report, a wait could time out although its event came in time.
        if self.deadlines.is_empty() || ready.len() == MOST_EVENTS {
            return;
        }
        let now = Instant::now();
        while self.next_deadline().is_some_and(|deadline| deadline <= now) {
            events.extend(self.deadlines.pop_first().map(|(_, token)| (token, Err(Interrupted::TimedOut))));
        }
    }
}
