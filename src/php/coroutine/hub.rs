//! All coroutines that wait, behind one descriptor.
//!
//! One of them, the *listener*, waits for that descriptor through its runtime and resumes the
//! others as their events come. When it leaves, it wakes another to take over. So a waiter costs no
//! descriptor, timer or watcher, and the runtime needs no callback into us.
//!
//! Swoole and Swow run a resumed coroutine on top of the one that resumes it, which cannot be
//! cancelled meanwhile. So there the listener is a *helper* of our own.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use ext_php_rs::types::Zval;

use super::runtime::Coroutine;
use crate::php::errors;
use crate::php::zend::{Kept, Php, Thrown, class, closure, engine, exception};
use crate::sys::fork::Process;
use crate::sys::reactor::{Event, Reactor, Token};
use crate::sys::scope::{PerThread, Visit};
use crate::sys::wait::{Interrupted, Until, earlier};

/// The private method of `RustPool` that calls `help`.
pub const HELPER_METHOD: &str = "listen";

type Outcome = Result<(), Interrupted>;

struct Parked {
    /// `None` for a caller of `parallel()` that blocks the thread.
    coroutine: Option<Coroutine>,
    outcome: Option<Outcome>,
    /// Suspended, and not yet asked to resume.
    is_asleep: bool,
}

impl Parked {
    /// The coroutine to resume, unless it is awake or has been asked already.
    fn wake(&mut self) -> Option<Coroutine> {
        std::mem::take(&mut self.is_asleep).then(|| self.coroutine.clone())?
    }
}

struct Hub {
    process: Process,
    reactor: Reactor,
    stream: Option<Kept>,
    parked: BTreeMap<Token, Parked>,
    events: VecDeque<Event>,
    /// How many of `parked` are Swoole's or Swow's, the helper included.
    native_waiters: usize,
    /// Events of tasks that a helper came across: their Fibers must not run on its stack.
    held_back: Vec<Event>,
    listener: Option<Token>,
    /// While the listener is inside its runtime: when it will come back by itself.
    polling_until: Option<Option<Instant>>,
}

thread_local! {
    static HUB: PerThread<Option<Hub>> = const { PerThread::new() };
}

fn hub<R>(visit: impl FnOnce(&mut Hub) -> R) -> R {
    HUB.visit(|hub| visit(hub.as_mut().expect("opened before any wait")))
}

fn unusable(error: io::Error) -> Thrown {
    errors::failure(&format!("RustPool cannot wait in a coroutine: {error}"))
}

fn open() -> Php<()> {
    if HUB.visit(|hub| hub.as_ref().is_some_and(|hub| hub.process.is_current())) {
        return Ok(());
    }
    let (process, reactor) = (Process::current(), Reactor::new().map_err(unusable)?);
    let (parked, events, held_back) = Default::default();
    // The parent's coroutines must not be destroyed, and so run, in a forked child.
    std::mem::forget(HUB.visit(|slot| {
        slot.replace(Hub {
            process,
            reactor,
            stream: None,
            parked,
            events,
            native_waiters: 0,
            held_back,
            listener: None,
            polling_until: None,
        })
    }));
    Ok(())
}

/// The descriptor as a stream, made once in a request.
pub(super) fn stream() -> Php<Zval> {
    open()?;
    if let Some(stream) = hub(|hub| hub.stream.as_ref().map(|stream| stream.shallow_clone())) {
        return Ok(stream);
    }
    let stream = engine::stream(hub(|hub| hub.reactor.fd().try_clone_to_owned()).map_err(unusable)?);
    hub(|hub| hub.stream = Some(Kept::new(stream.shallow_clone())));
    Ok(stream)
}

/// After the engine has freed the request's values. The descriptors serve the thread's next request.
pub fn end_request() {
    HUB.visit(|slot| match slot {
        Some(hub) if hub.parked.is_empty() => hub.stream = None,
        // A fatal error left waits behind.
        _ => *slot = None,
    });
}

pub(super) fn wait(me: Option<&Coroutine>, until: Until) -> Outcome {
    wait_as(me, until, false)
}

/// The body of a helper: listens until nobody else waits.
pub fn help() -> Php<Zval> {
    if let Some(me) = Coroutine::current()? {
        let _a_waiter_takes_over = wait_as(Some(&me), Until::default(), true);
    }
    exception::check().map(|()| Zval::new())
}

fn wait_as(me: Option<&Coroutine>, until: Until, is_helper: bool) -> Outcome {
    let begun =
        exception::check().and_then(|()| open()).and_then(|()| hub(|hub| hub.park(me, until)).map_err(unusable));
    let (token, process) = (begun.map_err(|_| Interrupted::Cancelled)?, Process::current());
    let step = || {
        if let Some(me) = me.filter(|me| !is_helper && me.can_spawn() && hub(|hub| hub.listener.is_none())) {
            me.spawn(&closure(class::find("rustpool").expect("our own"), HELPER_METHOD)?, &[])?;
        }
        match me {
            Some(me) if !hub(|hub| hub.takes_over_listening(token, me)) => me.suspend(),
            _ => listen(me, token, until.signal.is_some(), process),
        }
    };
    let outcome = loop {
        if let Some(outcome) =
            hub(|hub| hub.parked[&token].outcome.or((is_helper && hub.native_waiters == 1).then_some(Ok(()))))
        {
            break outcome;
        }
        let stepped = step();
        if !process.is_current() {
            return Err(Interrupted::Cancelled);
        }
        hub(|hub| hub.set_asleep(token, false));
        if stepped.is_err() {
            break Err(Interrupted::Cancelled);
        }
    };
    let (_mine, successor) = hub(|hub| hub.leave(token, until));
    match successor.map(|successor| exception::set_aside(|| successor.resume())) {
        Some(Err(Thrown)) => Err(Interrupted::Cancelled),
        _ => outcome,
    }
}

/// Waits for events once, and hands them out. With `in_order`, the listener keeps its place among them.
fn listen(me: Option<&Coroutine>, token: Token, in_order: bool, process: Process) -> Php<()> {
    let (fd, deadline) = hub(|hub| (hub.reactor.fd().as_raw_fd(), hub.reactor.next_deadline()));
    let mut timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    if let Some(me) = me {
        hub(|hub| {
            hub.polling_until = Some(deadline);
            // Polling first lets the coroutines that came before these events go on first.
            if !hub.events.is_empty() {
                hub.reactor.notifier().notify();
            }
        });
        // Swoole resumes a coroutine twice, and crashes, if its event and its timeout fall into one turn of the loop.
        if let Coroutine::Swoole(_) = me {
            hub(|hub| hub.reactor.set_alarm()).map_err(unusable)?;
        }
        me.poll(fd, stream, timeout.replace(Duration::ZERO))?;
        hub(|hub| hub.polling_until = None);
    }
    if process.is_current() {
        hub(|hub| {
            hub.reactor.collect(if hub.events.is_empty() { timeout } else { Some(Duration::ZERO) }, &mut hub.events)
        });
    }
    let mut has_resumed = false;
    while process.is_current()
        && let Some((woken, outcome)) = hub(|hub| hub.events.pop_front())
    {
        let is_my_turn = woken == token && in_order;
        // Those before it may only have been queued to run, and get to while it polls once more.
        if is_my_turn && has_resumed {
            hub(|hub| hub.events.push_front((woken, outcome)));
            break;
        }
        if let Some(coroutine) = hub(|hub| hub.deliver(woken, outcome, me)) {
            has_resumed = true;
            coroutine.resume()?;
        }
        if is_my_turn {
            break;
        }
    }
    Ok(())
}

impl Hub {
    fn park(&mut self, me: Option<&Coroutine>, until: Until) -> io::Result<Token> {
        let token = self.reactor.begin(until)?;
        self.parked.insert(token, Parked { coroutine: me.cloned(), outcome: None, is_asleep: false });
        self.native_waiters += usize::from(me.is_some_and(Coroutine::can_spawn));
        if self.polling_until.is_some_and(|due| earlier(due, until.deadline) != due) {
            self.reactor.notifier().notify();
        }
        Ok(token)
    }

    /// If false, the waiter now counts as asleep.
    fn takes_over_listening(&mut self, token: Token, me: &Coroutine) -> bool {
        let listens = me.can_poll() && *self.listener.get_or_insert(token) == token;
        self.set_asleep(token, !listens);
        listens
    }

    fn set_asleep(&mut self, token: Token, is_asleep: bool) {
        self.parked.entry(token).and_modify(|parked| parked.is_asleep = is_asleep);
    }

    fn deliver(&mut self, token: Token, outcome: Outcome, listener: Option<&Coroutine>) -> Option<Coroutine> {
        let parked = self.parked.get_mut(&token)?;
        if listener.is_some_and(Coroutine::can_spawn) && matches!(parked.coroutine, Some(Coroutine::Task(_))) {
            self.held_back.push((token, outcome));
            return None;
        }
        parked.outcome.get_or_insert(outcome);
        parked.wake()
    }

    /// Gives the entry, to be dropped outside, and a coroutine to wake as the next listener.
    fn leave(&mut self, token: Token, until: Until) -> (Option<Parked>, Option<Coroutine>) {
        self.reactor.end(token, until);
        let mine = self.parked.remove(&token);
        let me = mine.as_ref().and_then(|mine| mine.coroutine.as_ref());
        self.native_waiters -= usize::from(me.is_some_and(Coroutine::can_spawn));
        if self.listener == Some(token) {
            self.events.extend(self.held_back.drain(..));
            (self.listener, self.polling_until) = (None, None);
        }
        if self.listener.is_some() {
            // A caller that blocked the thread may have taken the listener's event, and a helper
            // that is left alone has to end.
            if self.polling_until.is_some() && (me.is_none() || self.native_waiters == 1) {
                self.reactor.notifier().notify();
            }
            return (mine, None);
        }
        // Only a waiter that can poll has a duty to hand on; the newest is likely to stay longest.
        let can_poll = |parked: &Parked| parked.coroutine.as_ref().is_some_and(Coroutine::can_poll);
        if !me.is_some_and(Coroutine::can_poll) {
            return (mine, None);
        }
        let successor = self.parked.values_mut().rev().find(|parked| parked.outcome.is_none() && can_poll(parked));
        (mine, successor.and_then(Parked::wake))
    }
}
