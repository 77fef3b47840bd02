//! The few things that we ask of a coroutine, for each kind.

use std::os::fd::RawFd;
use std::time::Duration;

use ext_php_rs::types::Zval;

use super::{fibers, scheduler};
use crate::php::zend::class::{self, Class};
use crate::php::zend::{Kept, Php, Thrown, call_function, call_method, call_static, engine, exception, value};

const SWOOLE_EVENT_READ: i64 = 1 << 9;

static SWOOLE: Class = Class::new();
static SWOOLE_SYSTEM: Class = Class::new();
static SWOW: Class = Class::new();

pub(super) fn detect() {
    SWOOLE.set(class::find("swoole\\coroutine"));
    SWOOLE_SYSTEM.set(class::find("swoole\\coroutine\\system"));
    SWOW.set(class::find("swow\\coroutine"));
}

/// Tells coroutines apart, also from those that have ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Id {
    Swoole(i64),
    /// The address of its object's `WeakReference`. The object's own is soon another's.
    Reference(usize),
}

/// With the value that keeps it unique. `None` in the main flow, and in a Fiber that nothing would run beside it.
pub fn id() -> Php<Option<(Id, Kept)>> {
    if let Some(id) = swoole_id()? {
        return Ok(Some((Id::Swoole(id), Kept::new(Zval::new()))));
    }
    let engines = |name| class::find(name).expect("part of the engine");
    let address = |value: &Zval| value.object().map(|object| std::ptr::from_ref(object).addr());
    let is_fiber = engine::fiber_address().is_some_and(|id| fibers::is_ours(id) || scheduler::current().is_some());
    let Some(kind) = is_fiber.then(|| engines("fiber")).or(SWOW.try_get()) else { return Ok(None) };
    let current = call_static(kind, "getcurrent", &[])?;
    if !is_fiber && address(&current) == address(&call_static(kind, "getmain", &[])?) {
        return Ok(None);
    }
    let reference = call_static(engines("weakreference"), "create", &[current])?;
    Ok(address(&reference).map(|address| (Id::Reference(address), Kept::new(reference))))
}

fn swoole_id() -> Php<Option<i64>> {
    let id = SWOOLE.try_get().map(|swoole| call_static(swoole, "getcid", &[])).transpose()?;
    Ok(id.and_then(|id| id.long()).filter(|id| *id > 0))
}

/// A failure without a pending exception is the runtime's way of cancelling.
#[derive(Clone)]
pub enum Coroutine {
    /// One of `parallel()`'s Fibers, by its address.
    Task(usize),
    Scheduled {
        scheduler: Kept,
        coroutine: Kept,
    },
    Swoole(i64),
    Swow(Kept),
}

impl Coroutine {
    pub(super) fn current() -> Php<Option<Self>> {
        if exception::check().is_err() {
            return Ok(None);
        }
        // First, as Swoole copies the active Fiber into a new coroutine. PHP's ban on switching is
        // for Fibers, and one flag for the process: Swoole and Swow leave it set when a destructor waits.
        if let Some(id) = swoole_id()? {
            return Ok(Some(Self::Swoole(id)));
        }
        let fiber = engine::fiber_address();
        if let Some(id) = fiber.filter(|id| fibers::is_ours(*id)) {
            return Ok(engine::may_switch_fibers().then_some(Self::Task(id)));
        }
        if let Some(scheduler) =
            scheduler::current().filter(|_| engine::may_switch_fibers() && !engine::fiber_is_closing())
        {
            let coroutine = call_method(&scheduler, "current", &[])?;
            if coroutine.is_object() {
                return Ok(Some(Self::Scheduled { scheduler, coroutine: Kept::new(coroutine) }));
            }
        }
        let swow = SWOW.try_get().filter(|_| fiber.is_none());
        swow.map(|swow| Ok(Self::Swow(Kept::new(call_static(swow, "getcurrent", &[])?)))).transpose()
    }

    /// Differs from that of any other that is alive. It must be the one that is running.
    pub(super) fn number(&self) -> usize {
        match self {
            Self::Task(address) => *address,
            Self::Scheduled { .. } => engine::fiber_address().unwrap_or(0),
            Self::Swoole(id) => *id as usize,
            Self::Swow(coroutine) => coroutine.object().map_or(0, |object| std::ptr::from_ref(object).addr()),
        }
    }

    /// Whether an event loop runs while this one waits.
    pub fn has_loop(&self) -> bool {
        if let Self::Task(id) = self { fibers::has_loop(*id) } else { true }
    }

    pub fn can_spawn(&self) -> bool {
        matches!(self, Self::Swoole(_) | Self::Swow(_))
    }

    /// Starts `work` in a new coroutine of this one's runtime, unless that is at its limit.
    pub fn spawn(&self, work: &Zval, arguments: &[Zval]) -> Php<()> {
        let arguments: Vec<_> = [work].into_iter().chain(arguments).map(Zval::shallow_clone).collect();
        match self {
            Self::Swoole(_) => call_static(SWOOLE.get(), "create", &arguments).map(drop),
            Self::Swow(_) => call_static(SWOW.get(), "run", &arguments).map(drop),
            Self::Task(_) | Self::Scheduled { .. } => unreachable!("see can_spawn"),
        }
    }

    pub(super) fn suspend(&self) -> Php<()> {
        match self {
            Self::Task(id) => fibers::suspend(*id),
            Self::Scheduled { scheduler, .. } => call_method(scheduler, "suspend", &[]).map(drop),
            Self::Swoole(_) => call_static(SWOOLE.get(), "yield", &[])?.is_true().then_some(()).ok_or(Thrown),
            Self::Swow(_) => call_static(SWOW.get(), "yield", &[]).map(drop),
        }
    }

    /// The coroutine may run before this returns, or later.
    pub(super) fn resume(&self) -> Php<()> {
        match self {
            Self::Task(id) => fibers::resume(*id),
            Self::Scheduled { scheduler, coroutine } => {
                call_method(scheduler, "resume", &[coroutine.shallow_clone()]).map(drop)
            }
            Self::Swoole(id) => call_static(SWOOLE.get(), "resume", &[value(*id)]).map(drop),
            Self::Swow(coroutine) => call_method(coroutine, "resume", &[]).map(drop),
        }
    }

    /// Whether `poll` works: a task has no event loop of its own.
    pub(super) fn can_poll(&self) -> bool {
        !matches!(self, Self::Task(_))
    }

    /// Suspends until `fd` is readable or `timeout` has passed. `stream` gives it as a resource.
    /// Swoole is given no timeout.
    pub(super) fn poll(&self, fd: RawFd, stream: fn() -> Php<Zval>, timeout: Option<Duration>) -> Php<()> {
        // Rounded up, as these loops count in milliseconds and take zero for "do not suspend".
        let millis = timeout.map(|timeout| timeout.as_millis().min(i32::MAX as u128) as i64 + 1);
        let seconds = millis.map(|millis| millis as f64 / 1e3);
        match self {
            Self::Task(_) => unreachable!("see can_poll"),
            Self::Scheduled { scheduler, .. } => call_method(scheduler, "poll", &[stream()?, value(seconds)]).map(drop),
            Self::Swoole(_) => {
                let arguments = [value(fd), value(SWOOLE_EVENT_READ), value(-1.0)];
                let failed = call_static(SWOOLE_SYSTEM.get(), "waitevent", &arguments)?.is_false();
                if failed && call_static(SWOOLE.get(), "iscanceled", &[])?.is_true() { Err(Thrown) } else { Ok(()) }
            }
            Self::Swow(_) => {
                call_function("stream_poll_one", &[stream()?, value(libc::POLLIN), value(millis.unwrap_or(-1))])
                    .map(drop)
            }
        }
    }
}
